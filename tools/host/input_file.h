// A file or stream that is read once to its end. A regular file that changes meanwhile is an
// error, because the bytes read would be of no one version of it.

#ifndef MPRUD_TOOLS_HOST_INPUT_FILE_H_
#define MPRUD_TOOLS_HOST_INPUT_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "backends/host/descriptor.h"
#include "core/base/result.h"
#include "tools/host/threads.h"

namespace mprud::tool {

class InputFile {
 public:
  // "-" is standard input. It does not wait for a FIFO's writer.
  static Result<InputFile> Open(const std::string& name);

  // What a regular file claims. Those of /proc and /sys hold something else.
  std::optional<uint64_t> size() const;

  // Fills `buffer`, unless the input ends first, and returns how many bytes it read.
  Result<size_t> Read(std::span<std::byte> buffer, const Cancellation& cancellation);

 private:
  InputFile() = default;

  Status CheckUnchanged() const;

  std::string name_;
  host::Descriptor file_;
  struct stat opened_ {};
  bool ended_ = false;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_HOST_INPUT_FILE_H_
