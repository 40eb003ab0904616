// The lanes of one incoming stream: leases them, keeps slots posted there, and hands what lands to
// the Placer.
//
// A datagram that finds no receive is dropped, so the sender may send a chunk only once it has been
// granted. The granter posts a run of slots on whichever lane has drained, and logs the grant for
// the next report. So a faster path gets more of a message. With no lane to be had, it grants
// chunks for the shared queue.
//
// Posted receives cannot be cancelled one by one. To take a buffer back, the whole lane is flushed.
// Its slots then count as used, which is all that the sender needs to know.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_GRANTER_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_GRANTER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/counters.h"
#include "core/base/index_set.h"
#include "core/placement/placement_choice.h"
#include "core/placement/placer.h"
#include "core/recovery/grant_log.h"
#include "core/recovery/reporter.h"
#include "core/transport/queues/lane_pool.h"
#include "core/transport/queues/routes.h"
#include "core/transport/setting.h"
#include "core/wire/report.h"

namespace mprud {

class Granter final : public LaneHolder {
 public:
  struct Parts {
    LanePool& pool;
    const BufferPool& buffers;
    const Routes& routes;
    Placer& placer;
    Reporter& reporter;
    ConnectionCounters& counters;
    RarePathCounts& rare;
    wire::Stream stream;
  };

  Granter(const Parts& parts, const Setting& setting, Random& random, uint32_t first_chunk,
          uint32_t chunk_bytes);

  // Handles completions from the front for as long as they are this connection's, and returns
  // how many.
  size_t OnCompletions(std::span<const verbs::Completion> completions, Time now);

  // Counts a chunk or piece that did not simply arrive.
  void OnOutcome(Placer::Outcome outcome);

  void OnWish(const wire::Records<uint16_t>& slots, uint32_t window);

  void OnProbe(const wire::Probe& probe);

  // Chunks are coming, many in a round trip.
  bool is_streaming() const { return active_ && window_ >= 16; }

  void TopUp(Time now);

  // About as many chunks as it would grant if it had them.
  int64_t appetite() const { return std::max<int64_t>(int64_t{total_wanted_} - posted_, 1); }

  // For the Summary of the report that WriteLanes() is about to add to.
  uint8_t LaneFlags() const;
  void WriteLanes(wire::ReportWriter& report);
  void WriteGrants(wire::ReportWriter& report) { log_.WriteTo(report); }
  const GrantLog& log() const { return log_; }

  // Afterwards no slot is posted, and the chunks that had one go as pieces.
  void FlushAll();

  uint32_t posted() const { return posted_; }
  bool has_slots() const { return posted_ > 0; }
  bool lacks_wish() const { return active_ && !has_wish_; }

  // Gives all lanes back. Afterwards no slot points into any buffer.
  void ReleaseAll();

  void OnLaneTaken(uint32_t lane) override;

  void CheckInvariants() const;

 private:
  struct HeldLane {
    Lease* lease = nullptr;
    SlotNumber end;  // One past the last slot ever posted.
    uint32_t wanted = 0;
    uint32_t latest_chunk = 0;
    uint32_t latest_stamp = 0;
    uint16_t fillers = 0;
    bool is_missing = false;  // The latest chunk was not the one that its slot expected.

    uint32_t posted() const { return lease != nullptr ? lease->lane.posted() : 0; }
  };

  // One topping up of the lanes.
  struct Round {
    int64_t grantable;          // When it began.
    uint32_t least_wanted = 0;  // On each lane, to make up for those that cannot be had.
    uint32_t total_wanted;
    ChunkNumber end;  // It grants no further.
    // A crowd that is short of lanes keeps the processor busy, so slots are posted just in time.
    bool is_sparing = false;
  };

  struct Tally {
    uint32_t chunks = 0;
    uint32_t misses = 0;
  };

  IndexSet all() const { return IndexSet::Below(static_cast<uint32_t>(lanes_.size())); }
  uint32_t TakeStreak(Lease& lease, std::span<const verbs::Completion> completions, Time now);
  void TakeChunk(Lease& lease, uint32_t name, Tally& tally, Time now);
  void OnOther(uint32_t lane, const verbs::Completion& completion);
  void Flush(uint32_t lane);
  IndexSet LanesToFill() const;
  Round PlanRound(IndexSet lanes);
  bool PostRun(uint32_t lane, const Round& round, Time now);
  bool Defers(const HeldLane& lane, uint32_t asked) const;
  void PostDeferred(uint32_t lane);
  bool GiveToDevice(uint32_t lane, std::span<const verbs::ReceiveRequest> requests);

  uint8_t FlagsOf(ChunkNumber lowest, Placement placement) const;
  void Acquire(uint32_t lane, Time now);
  void GrantWithoutLane();
  void SetActive(bool active);

  LanePool& pool_;
  const BufferPool& buffers_;
  RarePathCounts& rare_;
  const Routes& routes_;
  Placer& placer_;
  Reporter& reporter_;
  ConnectionCounters& counters_;
  uint32_t chunk_bytes_;
  PlacementChoice choice_;
  uint32_t least_run_;
  uint32_t ample_ = 0;  // Slots of a lane in the device, beyond which others may be deferred.
  uint32_t total_wanted_ = 0;
  uint32_t window_ = 0;  // The sender's, in chunks.
  uint32_t posted_ = 0;
  uint64_t chunks_ = 0;         // That have come by lanes,
  uint64_t misses_ = 0;         // and into a wrong slot.
  uint64_t chunks_topped_ = 0;  // chunks_ at the last topping up.
  uint32_t ports_ = 0;
  uint32_t turn_;
  wire::Stream stream_;
  bool active_ = false;
  bool was_foreseen_ = false;
  bool has_wish_ = false;
  bool is_paced_ = false;
  IndexSet held_;
  IndexSet wanted_;
  std::array<IndexSet, 3> changed_{};  // Lanes whose state has been in 0, 1 and 2 reports.
  std::vector<HeldLane> lanes_;
  GrantLog log_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_GRANTER_H_
