#include "tools/program/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <system_error>
#include <utility>

#include "tools/program/draft.h"
#include "tools/program/file_error.h"

namespace mprud::tool {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // As in Linux.
constexpr int kReaderPauseMs = 20;

// Unlike realpath(), this also follows a link to a file that does not exist yet.
fs::path FollowLinks(fs::path path) {
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::string FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path().string() : ".";
}

std::string HiddenNameIn(const std::string& folder) { return folder + "/" + PassingDraftName(); }

// Why a rename over this existing file would fail, or zero.
int CauseAgainstReplacing(const std::string& path, const std::string& folder) {
  struct statx file {};
  struct stat above {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_UID, &file) != 0 ||
      stat(folder.c_str(), &above) != 0) {
    return 0;
  }
  if ((file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return EBUSY;
  const uid_t user = geteuid();
  const bool is_guarded = (above.st_mode & S_ISVTX) != 0 && user != 0;
  return is_guarded && user != file.stx_uid && user != above.st_uid ? EPERM : 0;
}

bool IsOneNode(const std::string& one, const std::string& other) {
  struct stat first {};
  struct stat second {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
}

}  // namespace

bool IsSameFile(const std::string& one, const std::string& other) {
  const fs::path first = FollowLinks(one);
  const fs::path second = FollowLinks(other);
  std::error_code ignored;
  if (fs::exists(one, ignored)) return IsOneNode(one, other);
  return first.filename() == second.filename() && IsOneNode(FolderOf(first), FolderOf(second));
}

Result<std::unique_ptr<OutputFile>> OutputFile::Open(const std::string& name, Draft draft) {
  auto output = std::make_unique<OutputFile>(name, draft);
  struct stat found {};
  const bool exists = stat(name.c_str(), &found) == 0;
  if (!exists && (errno != ENOENT || name.empty())) return output->Failure(errno);
  if (S_ISDIR(found.st_mode) || name.ends_with('/')) return output->Failure(EISDIR);
  if (exists && faccessat(AT_FDCWD, name.c_str(), W_OK, AT_EACCESS) != 0) {
    return output->Failure(errno);
  }
  output->is_fifo_ = S_ISFIFO(found.st_mode);
  const Status status =
      exists && !S_ISREG(found.st_mode) ? output->OpenStream() : output->OpenDraft();
  if (!status.ok()) return status.error();
  return output;
}

// Only making a draft shows that one can be made.
Result<std::unique_ptr<OutputFile>> OutputFile::Reserve(const std::string& name, Draft draft) {
  Result<std::unique_ptr<OutputFile>> output = Open(name, draft);
  if (!output.ok() || (*output)->target_.empty()) return output;
  if (const Status status = (*output)->DropDraft(); !status.ok()) return status.error();
  return output;
}

Result<std::unique_ptr<OutputFile>> OutputFile::ReserveEntry(const std::string& name) {
  auto output = std::make_unique<OutputFile>(name, Draft::kUnnamedIfPossible);
  output->follows_links_ = false;
  output->target_ = name;
  struct stat found {};
  if (lstat(name.c_str(), &found) != 0) return output;
  if (!S_ISREG(found.st_mode)) {
    return Error{Code::kDeviceFailure,
                 fmt::format("cannot replace '{}', which is not a file; move it away", name)};
  }
  if (faccessat(AT_FDCWD, name.c_str(), W_OK, AT_EACCESS) != 0) return output->Failure(errno);
  return output;
}

Status OutputFile::Begin(mode_t source_mode, bool source_has_holes, uint64_t source_bytes) {
  if (target_.empty()) return {};
  source_mode_ = source_mode;
  makes_holes_ = source_has_holes;
  if (Status status = OpenDraft(); !status.ok()) return status;
  if (IsResumable(source_bytes)) return MakeDraftLast(source_bytes);
  RemoveLastingDraft(AT_FDCWD, LastingPath());
  return {};
}

std::string OutputFile::LastingPath() const {
  return folder_ + "/" + LastingDraftName(fs::path(target_).filename().string());
}

// The plain draft shows what mode the umask or the folder gives a new file. It serves on if another
// copy or user has the lasting one.
Status OutputFile::MakeDraftLast(uint64_t source_bytes) {
  struct stat plain {};
  if (fstat(file_.get(), &plain) != 0) return Failure(errno);
  const std::string path = LastingPath();
  os::Descriptor lasting = FindLastingDraft(AT_FDCWD, path);
  if (!lasting.valid()) lasting = MakeLastingDraft(AT_FDCWD, path);
  if (!lasting.valid()) return {};
  Status status = DropDraft();
  file_ = std::move(lasting);
  hidden_ = path;
  new_mode_ = plain.st_mode & ACCESSPERMS;
  struct stat found {};
  if (fstat(file_.get(), &found) != 0) return Failure(errno);
  earlier_bytes_ = std::min<uint64_t>(found.st_size, source_bytes);
  return status;
}

Status OutputFile::KeepFirst(uint64_t bytes) {
  earlier_bytes_ = 0;
  return Skip(bytes);
}

bool OutputFile::LeaveDraft() {
  if (!new_mode_ || hidden_.empty() || length_ + earlier_bytes_ == 0) return false;
  hidden_.clear();
  return true;
}

OutputFile::OutputFile(std::string name, Draft draft) : name_(std::move(name)), draft_(draft) {}

OutputFile::~OutputFile() {
  const Status status = DropDraft();
  if (!status.ok()) std::cerr << "warning: " + status.error().message + "\n";
}

// A lasting draft stays locked until it is gone.
Status OutputFile::DropDraft() {
  const os::Descriptor file = std::move(file_);
  const std::string hidden = std::exchange(hidden_, {});
  if (hidden.empty() || unlink(hidden.c_str()) == 0 || errno == ENOENT) return {};
  return FileError("remove the draft", hidden, errno);
}

Error OutputFile::Failure(int cause) const { return FileError("write", name_, cause); }

std::string OutputFile::DescriptorPath() const {
  return fmt::format("/proc/self/fd/{}", file_.get());
}

Status OutputFile::OpenDraft() {
  if (follows_links_) target_ = FollowLinks(name_);
  folder_ = FolderOf(target_);
  struct stat old {};
  const bool replaces = lstat(target_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) return Failure(errno);
  if (const int cause = replaces ? CauseAgainstReplacing(target_, folder_) : 0) {
    return Error{
        Failure(cause).code,
        fmt::format("cannot replace {}, which {}; name a new file", name_,
                    cause == EBUSY ? "is a mount point" : "is another user's, in a sticky folder")};
  }
  // The draft of a private file must not be open to others meanwhile.
  const mode_t mode = replaces ? 0600 : source_mode_;
  if (draft_ == Draft::kUnnamedIfPossible) {
    file_ = os::Descriptor(open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    // Only through /proc can it be given a name.
    if (file_.valid() && access(DescriptorPath().c_str(), F_OK) == 0) return {};
  }
  file_ = {};
  const std::string hidden = HiddenNameIn(folder_);
  const int file = open(hidden.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  if (file < 0) return Failure(errno);
  file_ = os::Descriptor(file);
  hidden_ = hidden;
  return {};
}

Status OutputFile::OpenStream() {
  file_ = os::Descriptor(open(name_.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  const bool lacks_reader = is_fifo_ && errno == ENXIO;
  if (!file_.valid() && !lacks_reader) return Failure(errno);
  return {};
}

Status OutputFile::AwaitStream(const Cancellation& cancellation) {
  while (!file_.valid()) {
    if (const int cause = cancellation.Pause(kReaderPauseMs)) return Failure(cause);
    if (Status status = OpenStream(); !status.ok()) return status;
  }
  return {};
}

Status OutputFile::Write(std::span<const std::byte> bytes, const Cancellation& cancellation) {
  if (!makes_holes_) return WriteAll(bytes, cancellation);
  while (!bytes.empty()) {
    const auto [run, is_hole] = FirstPageRun(bytes, length_);
    Status status = is_hole ? Skip(run) : WriteAll(bytes.first(run), cancellation);
    if (!status.ok()) return status;
    bytes = bytes.subspan(run);
  }
  return {};
}

Status OutputFile::Skip(uint64_t bytes) {
  length_ += bytes;
  const auto end = static_cast<off_t>(length_);
  while (ftruncate(file_.get(), end) != 0) {
    if (errno != EINTR) return Failure(errno);
  }
  return lseek(file_.get(), end, SEEK_SET) < 0 ? Failure(errno) : Status();
}

Status OutputFile::WriteAll(std::span<const std::byte> bytes, const Cancellation& cancellation) {
  if (Status status = AwaitStream(cancellation); !status.ok()) return status;
  while (!bytes.empty()) {
    const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
    if (count > 0) {
      bytes = bytes.subspan(count);
      if (syncs_ && !target_.empty()) WriteBehind(file_.get(), length_, length_ + count);
      length_ += count;
    } else if (count == 0) {
      return Failure(ENOSPC);
    } else if (errno != EAGAIN && errno != EINTR) {
      return Failure(errno);
    } else if (const int cause = cancellation.AwaitReady(file_.get(), POLLOUT)) {
      return Failure(cause);
    }
  }
  return {};
}

Status OutputFile::Sync(const Cancellation& cancellation) {
  if (Status status = AwaitStream(cancellation); !status.ok()) return status;
  if (!syncs_) return {};
  // EINVAL comes from what has no disk behind it.
  if (fsync(file_.get()) != 0 && errno != EINVAL) return Failure(errno);
  synced_ = true;
  return {};
}

Status OutputFile::PrepareToReplace() {
  if (const int cause = CauseOfLateFailure(file_.get())) return Failure(cause);
  struct stat old {};
  if (lstat(target_.c_str(), &old) != 0) {
    if (errno != ENOENT) return Failure(errno);
    return new_mode_ ? SetMode(file_.get(), name_, *new_mode_) : Status();
  }
  if (!S_ISREG(old.st_mode)) {
    return Error{Code::kDeviceFailure,
                 fmt::format("'{}' has become something other than a file; move it away", name_)};
  }
  return InheritPermissions(file_.get(), target_, old, source_mode_);
}

Status OutputFile::Commit() {
  if (target_.empty()) {
    file_ = {};
    return {};
  }
  if (Status status = PrepareToReplace(); !status.ok()) return status;
  if (hidden_.empty()) {
    // A link cannot replace a file, as a rename does.
    const std::string hidden = HiddenNameIn(folder_);
    const std::string draft = DescriptorPath();
    if (linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, hidden.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return Failure(errno);
    }
    hidden_ = hidden;
  }
  if (std::rename(hidden_.c_str(), target_.c_str()) != 0) return Failure(errno);
  hidden_.clear();
  return synced_ ? SyncFolder() : Status();
}

// A folder that may not be read cannot be synced, and some file systems have no need to.
Status OutputFile::SyncFolder() const {
  const os::Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.valid() ? fsync(folder.get()) == 0 || errno == EINVAL : errno == EACCES) return {};
  Error error = FileError("sync the folder", folder_, errno);
  error.message += fmt::format("; '{}' is complete, but a crash may undo that", name_);
  return error;
}

}  // namespace mprud::tool
