#include "tools/program/marks.h"

#include <unistd.h>

#include <algorithm>

namespace mprud::tool {

Held::Held(int file, uint64_t length, size_t steps, std::span<std::byte> scratch,
           const Cancellation& cancellation) {
  Marks marks{length, std::vector<Digest>(steps)};
  Checksum checksum;
  uint64_t position = 0;
  for (size_t mark = 0; mark < steps; ++mark) {
    for (const uint64_t end = marks.EndOf(mark); position < end;) {
      const size_t wanted = std::min<uint64_t>(end - position, scratch.size());
      const ssize_t count = pread(file, scratch.data(), wanted, static_cast<off_t>(position));
      if (count <= 0 || (wanted == scratch.size() && cancellation.Pause(0) != 0)) return;
      checksum.Add(scratch.first(count));
      position += count;
    }
    marks.digests[mark] = checksum.digest();
    checksums_.push_back(checksum);
  }
  marks_ = std::move(marks);
}

std::optional<Checksum> Held::ChecksumOfFirst(uint64_t bytes) const {
  if (bytes == 0) return Checksum();
  for (size_t mark = 0; mark < marks_.digests.size(); ++mark) {
    if (marks_.EndOf(mark) == bytes) return checksums_[mark];
  }
  return std::nullopt;
}

Result<uint64_t> MatchMarks(InputFile& input, const Marks& marks, Checksum& checksum,
                            std::span<std::byte> scratch, const Cancellation& cancellation) {
  // A stream could not go back.
  if (marks.digests.empty() || !input.size()) return uint64_t{0};
  Checksum running;
  uint64_t position = 0;
  uint64_t agreed = 0;
  bool ended = false;
  for (size_t mark = 0; mark < marks.digests.size(); ++mark) {
    const uint64_t end = marks.EndOf(mark);
    while (position < end && !ended) {
      const size_t wanted = std::min<uint64_t>(end - position, scratch.size());
      const Result<Piece> piece = input.Read(scratch.first(wanted), cancellation);
      if (!piece.ok()) return piece.error();
      running.Add(scratch.first(piece->data_bytes));
      position += piece->data_bytes;
      ended = piece->is_last;
    }
    if (position < end || running.digest() != marks.digests[mark]) break;
    agreed = end;
    checksum = running;
  }
  if (const Status status = input.GoBackTo(agreed); !status.ok()) return status.error();
  return agreed;
}

Status Recheck(InputFile& input, const Digest& digest, std::span<std::byte> scratch,
               const Cancellation& cancellation) {
  const Result<bool> is_in_doubt = input.RewindIfInDoubt();
  if (!is_in_doubt.ok()) return is_in_doubt.error();
  if (!*is_in_doubt) return {};
  Checksum again;
  for (bool ended = false; !ended;) {
    const Result<Piece> piece = input.Read(scratch, cancellation);
    if (!piece.ok()) return piece.error();
    again.Add(scratch.first(piece->data_bytes));
    again.AddZeros(piece->hole_bytes);
    ended = piece->is_last;
  }
  if (again.digest() == digest) return {};
  return input.Changed("a second reading gave other bytes");
}

}  // namespace mprud::tool
