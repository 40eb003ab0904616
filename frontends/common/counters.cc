#include "frontends/common/counters.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace mprud::adapters {
namespace {

constexpr std::array kCounters = {"messages_sent",     "bytes_sent",     "retransmissions",
                                  "messages_received", "bytes_received", "chunks_in_place",
                                  "chunks_copied",     "duplicates",     "lanes_flushed"};

std::string WithProcessId(std::string path) {
  for (size_t at = path.find("%p"); at != std::string::npos; at = path.find("%p", at)) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  return path;
}

std::string LineOf(mprud_endpoint* endpoint, std::string_view adapter) {
  std::string line = R"({"adapter":")";
  line.append(adapter).append(R"(","pid":)").append(std::to_string(getpid()));
  line.append(R"(,"address":")").append(mprud_endpoint_address(endpoint)).append("\"");
  for (const char* name : kCounters) {
    uint64_t value = 0;
    const bool known = mprud_counter(endpoint, 0, name, &value) == MPRUD_OK;
    line.append(",\"").append(name).append("\":").append(known ? std::to_string(value) : "null");
  }
  return line.append("}\n");
}

// Zero or an errno. The line goes in one write, so that those of processes that share the file do
// not mix. After a short write, the next tells why.
int Append(const std::string& path, std::string_view line) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  int error = 0;
  while (!line.empty() && error == 0) {
    const ssize_t written = write(file, line.data(), line.size());
    if (written >= 0) {
      line.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  return close(file) != 0 && error == 0 ? errno : error;
}

}  // namespace

void AppendCounters(mprud_endpoint* endpoint, std::string_view adapter) {
  const char* pattern = std::getenv("MPRUD_COUNTERS");
  if (pattern == nullptr || *pattern == '\0') return;
  const std::string path = WithProcessId(pattern);
  if (const int error = Append(path, LineOf(endpoint, adapter)); error != 0) {
    std::fprintf(stderr, "mprud: cannot append to '%s': %s; set MPRUD_COUNTERS to another file\n",
                 path.c_str(), std::strerror(error));
  }
}

}  // namespace mprud::adapters
