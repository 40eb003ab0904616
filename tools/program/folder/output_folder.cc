#include "tools/program/folder/output_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "tools/program/draft.h"
#include "tools/program/file_error.h"
#include "tools/program/folder/tally.h"
#include "tools/program/folder/walker.h"

namespace mprud::tool::folder {
namespace {

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
constexpr int kLookFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

bool IsRoot() {
  static const bool is_root = geteuid() == 0;
  return is_root;
}

bool MaySetAttributes(const struct stat& found) { return IsRoot() || found.st_uid == geteuid(); }

// The access time is left alone.
std::array<timespec, 2> TimesOf(const Attributes& attributes) {
  return {{{0, UTIME_OMIT}, {attributes.seconds, attributes.nanoseconds}}};
}

bool HasOwner(const struct stat& found, const Attributes& attributes) {
  return !IsRoot() || (found.st_uid == attributes.user && found.st_gid == attributes.group);
}

bool HasMode(const struct stat& found, const Attributes& attributes) {
  return (found.st_mode & ALLPERMS) == attributes.mode;
}

bool HasTime(const struct stat& found, const Attributes& attributes) {
  return IsSameTime(found.st_mtim, TimesOf(attributes)[1]);
}

// Setting attributes would also set those of its other names, which may be outside the output.
bool MayStay(const struct stat& found, const Attributes& attributes) {
  return found.st_nlink == 1 ||
         (HasOwner(found, attributes) && HasMode(found, attributes) && HasTime(found, attributes));
}

// A container's root lacks most owners, and a file server may deny root all of them.
bool MeansNoSuchOwner(int cause) { return cause == EPERM || cause == EINVAL || cause == ENOTSUP; }

// An earlier copy may have closed it to its owner. If this fails, so will the work in it.
void OpenToOwner(int parent, const std::string& name, const struct stat& found, int flags) {
  if (!S_ISDIR(found.st_mode) || (found.st_mode & S_IRWXU) == S_IRWXU || IsRoot()) return;
  std::ignore = fchmodat(parent, name.c_str(), (found.st_mode & ALLPERMS) | S_IRWXU, flags);
}

}  // namespace

OutputFolder::OutputFolder(os::Descriptor descriptor, std::string path, std::string passing_name)
    : descriptor_(std::move(descriptor)),
      path_(std::move(path)),
      passing_name_(std::move(passing_name)) {
  flock(descriptor_.get(), LOCK_SH | LOCK_NB);
}

std::string OutputFolder::PathOf(const std::string& name) const {
  return name.empty() ? path_ : ShownPath(path_, name);
}

Error OutputFolder::Failure(const char* verb, const std::string& name, int cause) const {
  Error error = FileError(verb, PathOf(name), cause);
  const bool is_of_disk = cause == ENOSPC || cause == EDQUOT || cause == EROFS || cause == EIO;
  if (is_of_disk) error.code = kDiskFailure;
  return error;
}

Result<std::unique_ptr<OutputFolder>> OutputFolder::OpenTop(const std::string& name,
                                                            bool is_inbox) {
  const bool is_new = mkdir(name.c_str(), S_IRWXU) == 0;
  if (!is_new && errno != EEXIST) return FileError("make the folder", name, errno);
  struct stat found {};
  if (!is_inbox && stat(name.c_str(), &found) == 0) OpenToOwner(AT_FDCWD, name, found, 0);
  os::Descriptor opened(open(name.c_str(), kFolderFlags));
  if (!opened.valid() || fstat(opened.get(), &found) != 0) return FileError("open", name, errno);
  auto top =
      std::make_unique<OutputFolder>(std::move(opened), ShownPath("", name), PassingDraftName());
  top->identity_ = IdentityOf(found);
  // Such a folder, as /tmp is, is not this copy's alone.
  top->keeps_attributes_ = is_inbox || (found.st_mode & S_ISVTX) != 0 || !MaySetAttributes(found);
  if (const Status status = is_new ? Status() : top->TakeOver(); !status.ok()) {
    return status.error();
  }
  return top;
}

Result<std::unique_ptr<OutputFolder>> OutputFolder::Enter(const std::string& name) {
  struct stat found {};
  const bool exists = fstatat(descriptor(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) == 0;
  const bool is_new = !exists || !S_ISDIR(found.st_mode);
  if (is_new && ((exists && unlinkat(descriptor(), name.c_str(), 0) != 0) ||
                 mkdirat(descriptor(), name.c_str(), S_IRWXU) != 0)) {
    return Failure("make the folder", name, errno);
  }
  OpenToOwner(descriptor(), name, found, AT_SYMLINK_NOFOLLOW);
  os::Descriptor opened(openat(descriptor(), name.c_str(), kFolderFlags | O_NOFOLLOW));
  if (!opened.valid()) return Failure("open", name, errno);
  auto inner = std::make_unique<OutputFolder>(std::move(opened), PathOf(name), passing_name_);
  inner->keeps_attributes_ = !is_new && !MaySetAttributes(found);
  if (const Status status = is_new ? Status() : inner->TakeOver(); !status.ok()) {
    return status.error();
  }
  return inner;
}

// For a folder that was there, in which a killed copy may have left drafts.
Status OutputFolder::TakeOver() {
  is_new_ = false;
  std::vector<std::string> names;
  if (const int cause = ReadNames(descriptor(), names)) return Failure("read", "", cause);
  has_lasting_drafts_ = std::ranges::any_of(names, IsLastingDraftName);
  std::erase_if(names, std::not_fn(IsPassingDraftName));
  if (names.empty() || HasAnotherWriter()) return {};
  for (const std::string& name : names) unlinkat(descriptor(), name.c_str(), 0);
  return {};
}

// Every copy holds a shared lock on the folders that it has open, where there are locks.
bool OutputFolder::HasAnotherWriter() {
  const bool is_held = flock(descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  flock(descriptor(), LOCK_SH | LOCK_NB);
  return is_held;
}

Status OutputFolder::Close(const Attributes& attributes) {
  return keeps_attributes_ ? Status() : Apply(descriptor(), "", attributes);
}

Status OutputFolder::Apply(int file, const std::string& name, const Attributes& attributes) const {
  struct stat found {};
  if (fstat(file, &found) != 0) return Failure("examine", name, errno);
  if (!HasOwner(found, attributes) && fchown(file, attributes.user, attributes.group) != 0 &&
      !MeansNoSuchOwner(errno)) {
    return Failure("set the owner of", name, errno);
  }
  if (!HasTime(found, attributes) && futimens(file, TimesOf(attributes).data()) != 0) {
    return Failure("set the time of", name, errno);
  }
  if (!HasMode(found, attributes) && fchmod(file, attributes.mode) != 0) {
    return Failure("set the permissions of", name, errno);
  }
  return {};
}

// The draft is gone afterwards, either way.
Status OutputFolder::Place(const std::string& draft, const std::string& name) {
  const auto move = [&] {
    return renameat(descriptor(), draft.c_str(), descriptor(), name.c_str()) == 0;
  };
  if (move() ||
      (errno == EISDIR && unlinkat(descriptor(), name.c_str(), AT_REMOVEDIR) == 0 && move())) {
    if (has_lasting_drafts_) RemoveLastingDraft(descriptor(), LastingDraftName(name));
    return {};
  }
  const int cause = errno;
  unlinkat(descriptor(), draft.c_str(), 0);
  if (cause != ENOTEMPTY && cause != EEXIST) return Failure("write", name, cause);
  return Error{Code::kDeviceFailure,
               fmt::format("cannot replace '{}', which is a folder with entries; move it away",
                           PathOf(name))};
}

Status OutputFolder::MakeLink(const std::string& name, const std::string& target,
                              const Attributes& attributes) {
  const char* const draft = passing_name_.c_str();
  if (symlinkat(target.c_str(), descriptor(), draft) != 0) {
    return Failure("make the link", name, errno);
  }
  Status status;
  if (IsRoot() &&
      fchownat(descriptor(), draft, attributes.user, attributes.group, AT_SYMLINK_NOFOLLOW) != 0 &&
      !MeansNoSuchOwner(errno)) {
    status = Failure("set the owner of", name, errno);
  } else if (utimensat(descriptor(), draft, TimesOf(attributes).data(), AT_SYMLINK_NOFOLLOW) != 0) {
    status = Failure("set the time of", name, errno);
  }
  const Status placed = Place(passing_name_, name);
  return placed.ok() ? status : placed;
}

Status OutputFolder::MakeFifo(const std::string& name, const Attributes& attributes) {
  if (mkfifoat(descriptor(), passing_name_.c_str(), 0600) != 0) {
    return Failure("make the FIFO", name, errno);
  }
  const os::Descriptor fifo(openat(descriptor(), passing_name_.c_str(), kLookFlags));
  const Status status =
      fifo.valid() ? Apply(fifo.get(), name, attributes) : Failure("open", name, errno);
  const Status placed = Place(passing_name_, name);
  return placed.ok() ? status : placed;
}

os::Descriptor OutputFolder::FindComplete(const std::string& name, uint64_t size,
                                          const Attributes& attributes, struct stat& found) const {
  const auto fits = [&] {
    return S_ISREG(found.st_mode) && std::cmp_equal(found.st_size, size) &&
           MayStay(found, attributes) && MaySetAttributes(found);
  };
  // Even opening a device may do something.
  if (is_new_ || fstatat(descriptor(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0 || !fits()) {
    return {};
  }
  os::Descriptor file(openat(descriptor(), name.c_str(), kLookFlags));
  if (!file.valid() || fstat(file.get(), &found) != 0 || !fits()) return {};
  return file;
}

Status OutputFolder::KeepComplete(const std::string& name, const struct stat& found,
                                  const Attributes& attributes) {
  struct stat now {};
  const os::Descriptor file = FindComplete(name, found.st_size, attributes, now);
  // The change time also moves when the copy replaces another name of the file.
  if (!file.valid() || now.st_ino != found.st_ino || !IsSameTime(now.st_mtim, found.st_mtim) ||
      (now.st_nlink == found.st_nlink && !IsSameTime(now.st_ctim, found.st_ctim))) {
    return ChangedError(PathOf(name), "it is not as it was when it was compared");
  }
  if (has_lasting_drafts_) RemoveLastingDraft(descriptor(), LastingDraftName(name));
  return Apply(file.get(), name, attributes);
}

os::Descriptor OutputFolder::FindDraft(const std::string& name) const {
  if (!has_lasting_drafts_) return {};
  return FindLastingDraft(descriptor(), LastingDraftName(name));
}

Status OutputFolder::Sync() const {
  return syncfs(descriptor()) == 0 ? Status() : Failure("sync", "", errno);
}

FolderDraft::FolderDraft(OutputFolder& folder, std::string name, bool has_holes, bool writes_behind)
    : folder_(folder),
      name_(std::move(name)),
      has_holes_(has_holes),
      writes_behind_(writes_behind) {}

FolderDraft::~FolderDraft() {
  if (!lasts_ || length_ == 0) Drop();
}

void FolderDraft::Drop() {
  if (!hidden_.empty()) unlinkat(folder_.descriptor(), std::exchange(hidden_, {}).c_str(), 0);
}

Status FolderDraft::Open(os::Descriptor earlier, uint64_t kept, bool lasts) {
  const int folder = folder_.descriptor();
  file_ = std::move(earlier);
  if (lasts && !file_.valid()) file_ = MakeLastingDraft(folder, LastingDraftName(name_));
  if (file_.valid()) {
    lasts_ = true;
    hidden_ = LastingDraftName(name_);
    return Skip(kept);
  }
  const std::string& hidden = folder_.passing_name_;
  const int file = openat(folder, hidden.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return Failure(errno);
  file_ = os::Descriptor(file);
  hidden_ = hidden;
  return {};
}

Status FolderDraft::Write(std::span<const std::byte> bytes) {
  const uint64_t before = length_;
  while (!bytes.empty()) {
    const PageRun run = has_holes_ ? FirstPageRun(bytes, length_) : PageRun{bytes.size(), false};
    if (run.is_hole) {
      if (Status status = Skip(run.bytes); !status.ok()) return status;
      bytes = bytes.subspan(run.bytes);
      continue;
    }
    const ssize_t count = pwrite(file_.get(), bytes.data(), run.bytes, static_cast<off_t>(length_));
    if (count <= 0) return Failure(count == 0 ? ENOSPC : errno);
    length_ += count;
    bytes = bytes.subspan(count);
  }
  if (writes_behind_) WriteBehind(file_.get(), before, length_);
  return {};
}

Status FolderDraft::Skip(uint64_t bytes) {
  length_ += bytes;
  return ftruncate(file_.get(), static_cast<off_t>(length_)) == 0 ? Status() : Failure(errno);
}

// A file that lacks only an attribute is still put in place.
Status FolderDraft::Commit(const Attributes& attributes) {
  if (const int cause = CauseOfLateFailure(file_.get())) return Failure(cause);
  const Status status = folder_.Apply(file_.get(), name_, attributes);
  const Status placed = folder_.Place(std::exchange(hidden_, {}), name_);
  return placed.ok() ? status : placed;
}

}  // namespace mprud::tool::folder
