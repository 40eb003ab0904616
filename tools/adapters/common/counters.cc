#include "tools/adapters/common/counters.h"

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

}  // namespace

void AppendCounters(mprud_endpoint* endpoint, std::string_view adapter) {
  const char* pattern = std::getenv("MPRUD_COUNTERS");
  if (pattern == nullptr || *pattern == '\0') return;
  const std::string path = WithProcessId(pattern);
  const std::string line = LineOf(endpoint, adapter);

  // One write, so that the lines of processes that share the file do not mix.
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0 || write(file, line.data(), line.size()) != std::ssize(line)) {
    std::fprintf(stderr, "mprud: cannot append to '%s': %s; set MPRUD_COUNTERS to another file\n",
                 path.c_str(), std::strerror(errno));
  }
  if (file >= 0) close(file);
}

}  // namespace mprud::adapters
