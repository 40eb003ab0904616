// A file or stream that is read to its end. A regular file that changes meanwhile is an error,
// because the bytes read would be of no one version of it.

#ifndef MPRUD_TOOLS_PROGRAM_INPUT_FILE_H_
#define MPRUD_TOOLS_PROGRAM_INPUT_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string>

#include "backends/os/descriptor.h"
#include "core/base/result.h"
#include "tools/program/permissions.h"
#include "tools/program/threads.h"

namespace mprud::tool {

inline bool IsSameTime(const timespec& one, const timespec& other) {
  return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

// Either data or a hole. The last may be empty.
struct Piece {
  static constexpr uint64_t kMostHoleBytes = uint64_t{1} << 30;

  size_t data_bytes = 0;
  uint64_t hole_bytes = 0;
  bool is_last = false;
};

class InputFile {
 public:
  // "-" is standard input. It does not wait for a FIFO's writer.
  static Result<InputFile> Open(const std::string& name);

  // For a file that has just been opened and `found` so. The name is only for messages.
  static Result<InputFile> Adopt(os::Descriptor file, const struct stat& found, std::string name);

  // A regular file's, without its folder. Empty for all else, and for standard input.
  std::string own_name() const;

  // What a regular file claims. Those of /proc and /sys hold something else.
  std::optional<uint64_t> size() const;

  mode_t mode() const { return mode_; }
  bool has_holes() const { return has_holes_; }

  // Has Read() pass over long holes. Short ones are always read as zeros.
  void SkipHoles() { skips_holes_ = has_holes_; }

  // Fills `buffer`, unless the input ends or such a hole begins first.
  Result<Piece> Read(std::span<std::byte> buffer, const Cancellation& cancellation);

  // So many bytes from where a regular file was first read.
  Status GoBackTo(uint64_t bytes);

  // For after the last piece. Fails if the file has changed. If its times cannot tell, it goes back
  // to the start and returns true: a second reading must then give the same bytes.
  Result<bool> RewindIfInDoubt();

  // The error for a change that shows in this way.
  Error Changed(const std::string& sign) const;

 private:
  struct Range {
    off_t begin;
    off_t end;
  };

  InputFile() = default;

  Status Survey();
  bool WillShowChanges() const;
  Result<Range> FindLongHole(off_t limit);
  Status Seek(off_t position);
  Result<size_t> Fill(std::span<std::byte> buffer, const Cancellation& cancellation);
  Result<struct stat> CheckUnchanged() const;

  std::string name_;
  os::Descriptor file_;
  struct stat opened_ {};
  bool is_named_ = false;  // So that `name_` leads to it.
  mode_t mode_ = kPlainMode;
  bool has_holes_ = false;
  bool skips_holes_ = false;
  std::optional<bool> shows_changes_;  // Found before the first byte is read.

  off_t start_ = 0;  // Standard input may begin anywhere.
  off_t position_ = 0;
  off_t data_until_ = 0;  // From the position to here there is no long hole.
  bool ended_ = false;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_INPUT_FILE_H_
