#include "tools/host/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "tools/host/file_error.h"

namespace mprud::tool {

Result<InputFile> InputFile::Open(const std::string& name) {
  InputFile input;
  input.name_ = name;
  input.file_ =
      host::Descriptor(name == "-" || name == "/dev/stdin"
                           ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(name.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!input.file_.valid() || fstat(input.file_.get(), &input.opened_) != 0) {
    return FileError("read", name, errno);
  }
  if (S_ISDIR(input.opened_.st_mode)) return FileError("read", name, EISDIR);
  posix_fadvise(input.file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return input;
}

std::optional<uint64_t> InputFile::size() const {
  if (!S_ISREG(opened_.st_mode)) return std::nullopt;
  return opened_.st_size;
}

Result<size_t> InputFile::Read(std::span<std::byte> buffer, const Cancellation& cancellation) {
  size_t filled = 0;
  while (filled < buffer.size() && !ended_) {
    if (!cancellation.AwaitReady(file_.get(), POLLIN)) return FileError("read", name_, ECANCELED);
    const ssize_t count = read(file_.get(), &buffer[filled], buffer.size() - filled);
    if (count >= 0) {
      filled += count;
      ended_ = count == 0;
    } else if (errno != EINTR && errno != EAGAIN) {
      return FileError("read", name_, errno);
    }
  }
  if (const Status status = CheckUnchanged(); !status.ok()) return status.error();
  return filled;
}

Status InputFile::CheckUnchanged() const {
  if (!S_ISREG(opened_.st_mode)) return {};
  struct stat now {};
  if (fstat(file_.get(), &now) != 0) return FileError("read", name_, errno);
  if (now.st_size == opened_.st_size && now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
      now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec) {
    return {};
  }
  return Error{Code::kDeviceFailure,
               fmt::format("'{}' changed while it was read (it had {} bytes, and has {}); copy it "
                           "again once nothing writes to it",
                           name_, opened_.st_size, now.st_size)};
}

}  // namespace mprud::tool
