// How the ends of a copy find out which bytes the receiver already has, without trusting a size or
// a time. The receiver reads what it holds, and the sender reads as much of its source.

#ifndef MPRUD_TOOLS_PROGRAM_MARKS_H_
#define MPRUD_TOOLS_PROGRAM_MARKS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/result.h"
#include "tools/program/checksum.h"
#include "tools/program/input_file.h"
#include "tools/program/threads.h"

namespace mprud::tool {

// Checksums of ever longer beginnings of a file, in even steps up to `length`.
struct Marks {
  static constexpr size_t kMostDigests = 32;

  uint64_t EndOf(size_t mark) const {
    return mark + 1 == digests.size() ? length : length / digests.size() * (mark + 1);
  }

  uint64_t length = 0;
  std::vector<Digest> digests;
};

// What a receiver holds. It has no marks if the file could not be read that far.
class Held {
 public:
  Held() = default;
  Held(int file, uint64_t length, size_t steps, std::span<std::byte> scratch,
       const Cancellation& cancellation);

  const Marks& marks() const { return marks_; }

  // To go on from there. Nothing unless `bytes` is zero, or a mark's end.
  std::optional<Checksum> ChecksumOfFirst(uint64_t bytes) const;

 private:
  Marks marks_;
  std::vector<Checksum> checksums_;
};

// Reads a new input for as long as it agrees with the marks. Returns the end of the last mark that
// did, and leaves the input and the checksum there.
Result<uint64_t> MatchMarks(InputFile& input, const Marks& marks, Checksum& checksum,
                            std::span<std::byte> scratch, const Cancellation& cancellation);

// For an input that has been read to its end, with this result. Fails if it has changed since.
Status Recheck(InputFile& input, const Digest& digest, std::span<std::byte> scratch,
               const Cancellation& cancellation);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_MARKS_H_
