// What two runs of `mprud` say to each other between their data messages.
//
// A note is a message like any other, so it keeps its place in the order, and data needs no header.
// It is known by its size and by a random key from the client's request, which no data can foresee.

#ifndef MPRUD_TOOLS_PROGRAM_NOTE_H_
#define MPRUD_TOOLS_PROGRAM_NOTE_H_

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "tools/program/figures.h"

namespace mprud::tool {

using NoteKey = std::array<uint64_t, 2>;

// XXH3's 128 bits.
struct Digest {
  uint64_t high;
  uint64_t low;

  bool operator==(const Digest&) const = default;
};

struct Note {
  enum class Kind : uint32_t {
    kReady,    // Receives are posted.
    kStop,     // Please send no more data.
    kEnd,      // No more data follows.
    kResult,   // Everything that came before kEnd has been dealt with.
    kFailure,  // The sender of the note gives up.
    kHole,     // The file goes on with a hole.
    kStored,   // The draft is right, and on the disk.
    kKeep,     // The source has not changed, so give the draft its name.
    kResume,   // The file begins with so many bytes of the draft.
  };

  NoteKey key{};
  Kind kind = Kind::kReady;
  uint16_t verify = 0;            // kReady: every byte is to be checked.
  uint16_t is_last = 0;           // kResult: no round is to follow.
  uint64_t receives = 0;          // kResult: how many were ever posted.
  uint64_t region_key = 0;        // kReady: of the memory that the peer may reach,
  uint64_t slots = 0;             // which has room for so many messages.
  Digest digest{};                // kEnd.
  Figures figures;                // kEnd and kResult.
  std::array<char, 704> cause{};  // kFailure. In kReady, the digests of the draft's marks.
  uint64_t source_changed = 0;    // kFailure.
  uint64_t takes_holes = 0;       // kReady.
  uint64_t bytes = 0;             // kHole and kResume. In kReady, the length of the marks.
};

static_assert(std::endian::native == std::endian::little && std::is_trivially_copyable_v<Note> &&
              sizeof(Note) == 1016);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_NOTE_H_
