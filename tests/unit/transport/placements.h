// Runs a test once for each way in which a receiver can post its slots.

#ifndef MPRUD_TESTS_UNIT_TRANSPORT_PLACEMENTS_H_
#define MPRUD_TESTS_UNIT_TRANSPORT_PLACEMENTS_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <ostream>

#include "core/transport/config.h"
#include "tests/support/host.h"

namespace mprud::test {

// Sizes of messages. Only the large ones have chunks.
inline constexpr size_t kSmall = 100;
inline constexpr size_t kLarge = 40 * kMtu + 77;
inline constexpr size_t kHuge = 1000 * kMtu + 77;

struct Posting {
  const char* name;
  Placement placement;
  uint32_t receive_entries;
};

inline void PrintTo(const Posting& posting, std::ostream* out) { *out << posting.name; }

inline auto EveryPosting() {
  return testing::Values(
      Posting{"Scatter", Placement::kScatter, 2}, Posting{"Reverse", Placement::kReverse, 2},
      Posting{"Copy", Placement::kCopy, 2}, Posting{"OneEntry", Placement::kScatter, 1});
}

class PlacementTest : public testing::TestWithParam<Posting> {
 protected:
  PlacementTest() {
    config.endpoint.placement = GetParam().placement;
    config.receive_entries = GetParam().receive_entries;
  }

  HostConfig config;
};

}  // namespace mprud::test

#endif  // MPRUD_TESTS_UNIT_TRANSPORT_PLACEMENTS_H_
