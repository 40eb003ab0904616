// The gather or scatter entries of one posted request: the only way in which the simulated NIC
// reaches host memory. An entry is in the NIC's range index for exactly as long as it is held
// here, and is read or written only while its region is registered.

#ifndef MPRUD_SIM_NIC_POSTED_ENTRIES_H_
#define MPRUD_SIM_NIC_POSTED_ENTRIES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/verbs/device.h"
#include "sim/nic/datagram.h"
#include "sim/nic/nic_state.h"
#include "sim/nic/range_index.h"

namespace mprud::sim {

// `Byte` is const for a send.
template <typename Byte>
class PostedEntries {
 public:
  // Reports an entry that its key does not allow. The request then fails when its turn comes.
  void Add(NicState& nic, std::span<Byte> bytes, uint32_t key);

  // Must be called once before the request is forgotten.
  void Release(NicState& nic);

  bool accessible() const;
  uint64_t total_bytes() const;

  size_t size() const { return count_; }
  std::span<Byte> operator[](size_t index) const { return entries_[index].bytes; }

 private:
  struct Entry {
    std::span<Byte> bytes;
    std::shared_ptr<const RegionRecord> region;  // Null if the key does not allow the access.
    RangeIndex::Id range = RangeIndex::kNone;
  };

  std::array<Entry, verbs::kMaxEntries> entries_;
  uint32_t count_ = 0;
};

using GatherList = PostedEntries<const std::byte>;
using ScatterList = PostedEntries<std::byte>;

// Fills the datagram's payload, sources and count of user bytes. The list must be accessible.
void Gather(NicState& nic, const GatherList& list, Datagram& out);

// Writes as much of a GRH and the payload as fits. The list must be accessible.
void Scatter(NicState& nic, const Datagram& datagram, const ScatterList& list);

// Where those bytes of a send are from, which are read now.
Source SourceOf(NicState& nic, std::span<const std::byte> bytes);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_POSTED_ENTRIES_H_
