// What the ranks' buffers hold while a collective runs.
//
// Element i of a rank's input is x(i) times a factor of that rank, in 32-bit integers. Any sum of
// inputs is then x(i) times the sum of their factors, so a buffer of any size is a few stretches
// with a factor each. A message's bytes are made from its sender's factor, and once the checkers
// have compared every one, its receiver adds that. So the result is checked element by element,
// with no memory for it.

#ifndef MPRUD_SIM_COLLECTIVE_VALUES_H_
#define MPRUD_SIM_COLLECTIVE_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sim/collective/plan.h"
#include "sim/nic/byte_ranges.h"
#include "sim/scenario/job.h"

namespace mprud::sim {

// The bytes from `offset` on of a buffer with that factor.
void FillElements(uint32_t factor, uint64_t offset, std::span<std::byte> out);

class Values {
 public:
  // `seed` tells the inputs of one collective from those of another.
  Values(const Collective& collective, uint32_t ranks, uint64_t seed);

  uint32_t InputOf(uint32_t rank) const;
  uint32_t total() const { return total_; }  // Of all inputs.

  // The factor of what `rank` would send, or nothing if that is not ready.
  std::optional<uint32_t> Read(uint32_t rank, const Transfer& transfer) const;
  void Write(uint32_t rank, const Transfer& transfer, uint32_t factor);

  // The first offset at which the rank does not have the collective's result, if any.
  std::optional<uint64_t> FindWrong(uint32_t rank) const;

 private:
  struct Sum {
    Sum& operator+=(const Sum& more) {
      factor += more.factor;
      ranks += more.ranks;
      return *this;
    }
    friend bool operator==(const Sum&, const Sum&) = default;

    uint32_t factor = 0;
    uint32_t ranks = 0;
  };

  ByteRange ShareOf(uint32_t rank) const;
  std::optional<Sum> Find(uint32_t rank, ByteRange range) const;

  CollectiveKind kind_;
  uint64_t bytes_;
  uint64_t seed_;
  uint32_t total_ = 0;
  std::vector<ByteMap<Sum>> buffers_;  // By rank.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_COLLECTIVE_VALUES_H_
