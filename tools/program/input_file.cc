#include "tools/program/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

#include "tools/program/file_error.h"

namespace mprud::tool {
namespace {

// A shorter one costs less as zeros than as a message of its own.
constexpr off_t kLongHoleBytes = 65536;

// More than the coarsest step of a file's times, and than one write usually lasts.
constexpr time_t kSecondsToSettle = 3;

}  // namespace

Result<InputFile> InputFile::Open(const std::string& name) {
  InputFile input;
  input.name_ = name;
  input.is_named_ = name != "-" && name != "/dev/stdin";
  input.file_ = os::Descriptor(
      input.is_named_ ? open(name.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                      : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!input.file_.valid() || fstat(input.file_.get(), &input.opened_) != 0) {
    return FileError("read", name, errno);
  }
  if (S_ISDIR(input.opened_.st_mode)) return FileError("read", name, EISDIR);
  if (const Status status = input.Survey(); !status.ok()) return status.error();
  posix_fadvise(input.file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);  // A hint, which a pipe refuses.
  return input;
}

Result<InputFile> InputFile::Adopt(os::Descriptor file, const struct stat& found,
                                   std::string name) {
  InputFile input;
  input.name_ = std::move(name);
  input.file_ = std::move(file);
  input.opened_ = found;
  if (const Status status = input.Survey(); !status.ok()) return status.error();
  posix_fadvise(input.file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return input;
}

std::string InputFile::own_name() const {
  return is_named_ && size() ? name_.substr(name_.rfind('/') + 1) : "";
}

// The permissions of a pipe or terminal say nothing of what comes through it.
Status InputFile::Survey() {
  if (!S_ISREG(opened_.st_mode) && !S_ISBLK(opened_.st_mode)) return {};
  const Result<mode_t> mode = ReadMode(file_.get(), opened_, name_);
  if (!mode.ok()) return mode.error();
  mode_ = *mode;
  if (size().value_or(0) == 0) return {};
  const off_t start = lseek(file_.get(), 0, SEEK_CUR);
  if (start < 0) return errno == ESPIPE ? Status() : FileError("read", name_, errno);
  start_ = position_ = start;
  const off_t hole = lseek(file_.get(), start, SEEK_HOLE);
  // It starts at its end, or its file system knows of no holes.
  if (hole < 0) {
    return errno == ENXIO || errno == EINVAL ? Status() : FileError("read", name_, errno);
  }
  has_holes_ = hole < opened_.st_size;
  return Seek(start);
}

std::optional<uint64_t> InputFile::size() const {
  if (!S_ISREG(opened_.st_mode)) return std::nullopt;
  return opened_.st_size;
}

// Whether every write from here on will change the file's times. One through a mapping does so
// only if it finds its page clean, which a sync sees to, except where files live in memory.
bool InputFile::WillShowChanges() const {
  struct statfs system {};
  if (std::time(nullptr) <= opened_.st_ctim.tv_sec + kSecondsToSettle ||
      fstatfs(file_.get(), &system) != 0 || system.f_type == TMPFS_MAGIC ||
      system.f_type == RAMFS_MAGIC || system.f_type == HUGETLBFS_MAGIC) {
    return false;
  }
  return fdatasync(file_.get()) == 0 || errno == EINVAL || errno == EROFS;
}

Result<Piece> InputFile::Read(std::span<std::byte> buffer, const Cancellation& cancellation) {
  if (!shows_changes_) shows_changes_ = size().value_or(0) == 0 || WillShowChanges();
  if (const int cause = cancellation.Pause(0)) return FileError("read", name_, cause);
  Piece piece;
  if (skips_holes_ && !ended_) {
    const Result<Range> hole = FindLongHole(position_ + static_cast<off_t>(buffer.size()));
    if (!hole.ok()) return hole.error();
    buffer = buffer.first(hole->begin - position_);
    if (buffer.empty()) {
      piece.hole_bytes = std::min<uint64_t>(hole->end - position_, Piece::kMostHoleBytes);
    }
    const Status status = Seek(position_ + static_cast<off_t>(piece.hole_bytes));
    if (!status.ok()) return status.error();
  }
  const Result<size_t> filled = Fill(buffer, cancellation);
  if (!filled.ok()) return filled.error();
  if (const auto unchanged = CheckUnchanged(); !unchanged.ok()) return unchanged.error();
  piece.data_bytes = *filled;
  piece.is_last = ended_;
  return piece;
}

// The first that begins before `limit`, or else an empty range there. It moves the file's offset.
Result<InputFile::Range> InputFile::FindLongHole(off_t limit) {
  const auto find = [this](off_t from, int what) {
    const off_t found = lseek(file_.get(), from, what);
    return found < 0 && errno == ENXIO ? opened_.st_size : found;
  };
  for (data_until_ = std::max(data_until_, position_);
       data_until_ < std::min(limit, opened_.st_size);) {
    const off_t begin = find(data_until_, SEEK_HOLE);
    if (begin < 0) return FileError("read", name_, errno);
    data_until_ = begin;
    if (begin >= limit) break;
    const off_t end = find(begin, SEEK_DATA);
    if (end < 0) return FileError("read", name_, errno);
    if (end - begin >= kLongHoleBytes) return Range{begin, end};
    data_until_ = std::max(end, begin + 1);
  }
  return Range{limit, limit};
}

Status InputFile::Seek(off_t position) {
  position_ = position;
  return lseek(file_.get(), position, SEEK_SET) < 0 ? FileError("read", name_, errno) : Status();
}

Result<size_t> InputFile::Fill(std::span<std::byte> buffer, const Cancellation& cancellation) {
  size_t filled = 0;
  while (filled < buffer.size() && !ended_) {
    if (const int cause = cancellation.AwaitReady(file_.get(), POLLIN)) {
      return FileError("read", name_, cause);
    }
    const ssize_t count = read(file_.get(), &buffer[filled], buffer.size() - filled);
    if (count >= 0) {
      filled += count;
      position_ += count;
      ended_ = count == 0;
    } else if (errno != EINTR && errno != EAGAIN) {
      return FileError("read", name_, errno);
    }
  }
  return filled;
}

// A file that has only lost its name is still the one that was asked for.
Result<struct stat> InputFile::CheckUnchanged() const {
  if (!S_ISREG(opened_.st_mode)) return opened_;
  struct stat now {};
  if (fstat(file_.get(), &now) != 0) return FileError("read", name_, errno);
  if (now.st_size != opened_.st_size) {
    return Changed(fmt::format("it had {} bytes, and has {}", opened_.st_size, now.st_size));
  }
  if (!IsSameTime(now.st_mtim, opened_.st_mtim)) return Changed("it has a new modification time");
  if (!is_named_) return now;
  struct stat named {};
  if (stat(name_.c_str(), &named) != 0) {
    if (errno != ENOENT) return FileError("read", name_, errno);
  } else if (named.st_dev != now.st_dev || named.st_ino != now.st_ino) {
    return Changed("another file has taken its name");
  }
  return now;
}

Result<bool> InputFile::RewindIfInDoubt() {
  if (!S_ISREG(opened_.st_mode)) return false;
  // A network file system would answer from its cache.
  if (struct statx fresh{};
      statx(file_.get(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &fresh) != 0) {
    return FileError("read", name_, errno);
  }
  const Result<struct stat> now = CheckUnchanged();
  if (!now.ok()) return now.error();
  // A file of the kernel's, which is not of the size that it claims, is made anew for each reading.
  if (position_ != opened_.st_size || position_ == start_) return false;
  // A writer may put the modification time back, but not this one, which chmod and ln also move.
  if (shows_changes_ == true && IsSameTime(now->st_ctim, opened_.st_ctim)) return false;
  if (const Status status = GoBackTo(0); !status.ok()) return status.error();
  return true;
}

Status InputFile::GoBackTo(uint64_t bytes) {
  data_until_ = start_;
  ended_ = false;
  return Seek(start_ + static_cast<off_t>(bytes));
}

Error InputFile::Changed(const std::string& sign) const { return ChangedError(name_, sign); }

}  // namespace mprud::tool
