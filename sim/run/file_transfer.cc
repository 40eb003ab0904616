#include "sim/run/file_transfer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

namespace mprud::sim {
namespace {

namespace fs = std::filesystem;

// Smaller messages are gathered to this size before they are written.
constexpr size_t kWriteBytes = size_t{256} << 10;

std::string SystemFailure(std::string_view verb, const std::string& path) {
  return fmt::format("cannot {} '{}': {}", verb, path, std::generic_category().message(errno));
}

Error BadInput(std::string message) { return {Code::kInvalidArgument, std::move(message)}; }

fs::path Resolve(const std::string& path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : resolved;
}

}  // namespace

bool SameFile(const std::string& one, const std::string& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing) || Resolve(one) == Resolve(other);
}

Result<std::unique_ptr<FileTransfer>> FileTransfer::Open(const std::string& input,
                                                         const std::optional<std::string>& output,
                                                         std::vector<uint64_t> sizes) {
  std::unique_ptr<FileTransfer> transfer(new FileTransfer);
  Status status = transfer->OpenInput(input);
  if (status.ok()) status = transfer->Cut(std::move(sizes));
  if (status.ok() && output) status = transfer->OpenOutput(*output);
  if (!status.ok()) return status.error();
  return transfer;
}

FileTransfer::~FileTransfer() {
  if (input_ >= 0) close(input_);
  if (output_ >= 0) close(output_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

Status FileTransfer::OpenInput(const std::string& path) {
  input_path_ = path;
  input_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // A pipe must not block here.
  struct stat status {};
  if (input_ < 0 || fstat(input_, &status) != 0) {
    return BadInput(SystemFailure("read the input", path) + "; name a file that you can read");
  }
  if (!S_ISREG(status.st_mode)) {
    return BadInput(fmt::format(
        "the input '{}' is {}; name a regular file, which the checkers can read a second time",
        path, S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device"));
  }
  length_ = static_cast<uint64_t>(status.st_size);
  return {};
}

Status FileTransfer::Cut(std::vector<uint64_t> sizes) {
  sizes_ = std::move(sizes);
  starts_ = {0};
  for (uint64_t& size : sizes_) {
    size = std::min(size, length_);
    starts_.push_back(starts_.back() + size);
  }
  if (length_ == 0) return {};
  if (starts_.back() == 0) {
    return BadInput(fmt::format(
        "messages of size 0 cannot carry the {} bytes of '{}'; raise the first flow's size",
        length_, input_path_));
  }
  const uint64_t last = length_ - 1;
  const auto turns = std::ranges::upper_bound(starts_, last % starts_.back()) - starts_.begin();
  count_ = last / starts_.back() * sizes_.size() + turns;
  return {};
}

Status FileTransfer::OpenOutput(const std::string& path) {
  output_path_ = path;
  if (SameFile(input_path_, path)) {
    return BadInput(fmt::format(
        "the input '{}' and the output '{}' are one file; name another output", input_path_, path));
  }
  struct stat existing {};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    output_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (exists ? access(path.c_str(), W_OK) == 0 : errno == ENOENT && !path.empty()) {
    final_path_ = Resolve(path);
    const std::string temporary =
        fs::path(final_path_).replace_filename(fmt::format(".mprud-sim-{}.partial", getpid()));
    output_ = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output_ >= 0) temporary_path_ = temporary;
    if (output_ >= 0 && exists) fchmod(output_, existing.st_mode & 0777);
  }
  if (output_ >= 0) return {};
  return BadInput(SystemFailure("write the output", path) + "; name a file that you can write");
}

uint64_t FileTransfer::OffsetOf(uint64_t message) const {
  return message / sizes_.size() * starts_.back() + starts_[message % sizes_.size()];
}

uint64_t FileTransfer::SizeOf(uint64_t message) const {
  return std::min(sizes_[message % sizes_.size()], length_ - OffsetOf(message));
}

void FileTransfer::Fill(uint64_t message, uint64_t offset, std::span<std::byte> out) const {
  auto position = static_cast<off_t>(OffsetOf(message) + offset);
  while (!out.empty() && error_.empty()) {
    const ssize_t got = pread(input_, out.data(), out.size(), position);
    if (got > 0) {
      out = out.subspan(got);
      position += got;
    } else if (got == 0) {
      error_ = fmt::format("the input '{}' became shorter during the run", input_path_);
    } else if (errno != EINTR) {
      error_ = SystemFailure("read the input", input_path_);
    }
  }
  std::ranges::fill(out, std::byte{0});
}

void FileTransfer::OnDelivered(uint64_t message, std::span<const std::byte> bytes) {
  if (OffsetOf(message) != arrived_) return;
  arrived_ += bytes.size();
  if (output_ < 0) return;
  if (unwritten_.size() + bytes.size() > kWriteBytes) Flush();
  if (bytes.size() > kWriteBytes) {
    Write(bytes);
  } else {
    unwritten_.insert(unwritten_.end(), bytes.begin(), bytes.end());
  }
}

void FileTransfer::Flush() {
  Write(unwritten_);
  unwritten_.clear();
}

void FileTransfer::Write(std::span<const std::byte> bytes) {
  while (!bytes.empty() && error_.empty()) {
    const ssize_t put = write(output_, bytes.data(), bytes.size());
    if (put >= 0) {
      bytes = bytes.subspan(put);
    } else if (errno != EINTR) {
      error_ = SystemFailure("write the output", output_path_);
    }
  }
}

Status FileTransfer::Finish() {
  if (output_ >= 0) {
    Flush();
    if (close(std::exchange(output_, -1)) != 0 && error_.empty()) {
      error_ = SystemFailure("write the output", output_path_);
    }
    if (error_.empty() && arrived_ < length_) {
      error_ = fmt::format("only the first {} of the {} bytes of '{}' arrived without a gap",
                           arrived_, length_, input_path_);
    }
  }
  if (!temporary_path_.empty()) {
    if (error_.empty() && std::rename(temporary_path_.c_str(), final_path_.c_str()) != 0) {
      error_ = SystemFailure("write the output", output_path_);
    }
    if (error_.empty()) {
      temporary_path_.clear();
    } else {
      error_ += fmt::format(", so '{}' was left as it was", output_path_);
    }
  }
  if (error_.empty()) return {};
  return Error{Code::kCancelled, error_};
}

}  // namespace mprud::sim
