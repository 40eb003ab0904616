// MPRUD_TRACE: a file in the Trace Event Format, which Perfetto opens.
//
// It is a JSON array, and is whole after each write, so a process that is killed leaves a good
// one. Processes that run at the same time share it. One that finds it unused empties it.

#ifndef MPRUD_FRONTENDS_WATCH_TRACE_FILE_H_
#define MPRUD_FRONTENDS_WATCH_TRACE_FILE_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "backends/os/descriptor.h"
#include "core/base/result.h"

namespace mprud::watch {

class TraceFile {
 public:
  static constexpr int64_t kMostBytes = int64_t{256} << 20;

  // Null if the variable is not set. The file stays open for as long as the process lives.
  static Result<TraceFile*> OfVariable();

  TraceFile(std::string path, os::Descriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  // A number for an endpoint's tracks, which no other endpoint on this host has.
  uint32_t TakeNumber();

  // Each event begins with ",\n". Any thread may call it. A failure is told once, and ends the
  // trace.
  void Append(std::string_view events);

 private:
  std::string path_;
  os::Descriptor file_;
  std::mutex mutex_;
  uint32_t endpoints_ = 0;
  bool has_ended_ = false;
};

// The text as a JSON string.
std::string JsonString(std::string_view text);

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_TRACE_FILE_H_
