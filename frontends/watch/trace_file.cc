#include "frontends/watch/trace_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>

#include "core/text/text.h"
#include "frontends/watch/log.h"
#include "frontends/watch/per_process.h"

namespace mprud::watch {
namespace {

constexpr std::string_view kHead =
    R"([{"ph":"M","name":"process_sort_index","pid":0,"args":{"sort_index":0}})";
constexpr std::string_view kTail = "\n]\n";
constexpr int kProcessIdBits = 22;

// Bytes of the file that stand for its locks. All who write it share the first.
constexpr off_t kInUse = 0;
constexpr off_t kWriting = 1;

struct OpenFiles {
  std::mutex mutex;
  std::map<std::string, TraceFile> by_path;
};

// False if another process is in the way. On a file system without locks, none is.
bool Lock(int file, off_t byte, int type, int command = F_SETLKW) {
  struct flock lock {};
  lock.l_type = static_cast<int16_t>(type);
  lock.l_start = byte;
  lock.l_len = 1;
  while (fcntl(file, command, &lock) != 0) {
    if (errno != EINTR) return errno != EAGAIN && errno != EACCES;
  }
  return true;
}

bool WriteAt(int file, std::string_view bytes, off_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return false;
    bytes.remove_prefix(written);
    offset += written;
  }
  return true;
}

std::string Expand(std::string_view pattern) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::string path;
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern.starts_with("%p") || pattern.starts_with("%h")) {
      pattern.remove_prefix(1);
      path += pattern[0] == 'p' ? std::to_string(getpid()) : host.data();
    } else {
      path += pattern[0];
    }
  }
  return path;
}

Result<os::Descriptor> OpenShared(const std::string& path) {
  const auto refuse = [&path](std::string_view why) {
    return Error{Code::kInvalidArgument, fmt::format("MPRUD_TRACE: cannot write '{}': {}; name "
                                                     "another file",
                                                     ShowText(path), why)};
  };
  os::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  struct stat status {};
  if (!file.valid() || fstat(file.get(), &status) != 0) return refuse(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) return refuse("it is not a regular file");
  Lock(file.get(), kWriting, F_WRLCK);
  if (Lock(file.get(), kInUse, F_WRLCK, F_SETLK) &&
      (ftruncate(file.get(), 0) != 0 ||
       !WriteAt(file.get(), std::string(kHead).append(kTail), 0))) {
    return refuse(std::strerror(errno));
  }
  Lock(file.get(), kInUse, F_RDLCK);
  Lock(file.get(), kWriting, F_UNLCK);
  return file;
}

}  // namespace

Result<TraceFile*> TraceFile::OfVariable() {
  const std::string path = Expand(ValueOfVariable("MPRUD_TRACE"));
  if (path.empty()) return static_cast<TraceFile*>(nullptr);
  auto& files = PerProcess<OpenFiles>();
  const std::lock_guard lock(files.mutex);
  if (files.by_path.contains(path)) return &files.by_path.at(path);
  Result<os::Descriptor> file = OpenShared(path);
  if (!file.ok()) return file.error();
  return &files.by_path.try_emplace(path, path, *std::move(file)).first->second;
}

uint32_t TraceFile::TakeNumber() {
  const std::lock_guard lock(mutex_);
  return (static_cast<uint32_t>(getpid()) + (endpoints_++ << kProcessIdBits)) & INT32_MAX;
}

void TraceFile::Append(std::string_view events) {
  const std::lock_guard lock(mutex_);
  if (has_ended_ || events.empty()) return;
  const std::string bytes = std::string(events).append(kTail);
  Lock(file_.get(), kWriting, F_WRLCK);
  const off_t end = lseek(file_.get(), 0, SEEK_END) - static_cast<off_t>(kTail.size());
  const char* trouble = nullptr;
  if (end >= kMostBytes) {
    trouble = "it has reached 256 MiB";
  } else if (!WriteAt(file_.get(), bytes, end)) {
    trouble = std::strerror(errno);
    if (ftruncate(file_.get(), end) == 0) WriteAt(file_.get(), kTail, end);
  }
  Lock(file_.get(), kWriting, F_UNLCK);
  if (trouble == nullptr) return;
  has_ended_ = true;
  std::fprintf(stderr, "mprud: warning: the trace '%s' ends here: %s\n", ShowText(path_).c_str(),
               trouble);
}

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : ShowText(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace mprud::watch
