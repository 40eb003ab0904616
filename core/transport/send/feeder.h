// Sends the granted chunks of a stream, each to the slot that waits for it if it can.
//
// A lane's slots are filled in order of arrival, and only one path keeps datagrams in order. So a
// lane is fed over one path at a time, usually its home path. It may move to another when it has
// nothing in flight. With many paths that is most of the time, and each burst then takes the best
// of them.
//
// A chunk that was lost or passed over is owed. It takes a slot that a loss has left spare. If
// there is none, it goes through the shared queue, in two pieces since it needs a header there.

#ifndef MPRUD_CORE_TRANSPORT_SEND_FEEDER_H_
#define MPRUD_CORE_TRANSPORT_SEND_FEEDER_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/base/counters.h"
#include "core/base/index_set.h"
#include "core/placement/body.h"
#include "core/recovery/backlog.h"
#include "core/recovery/lane_feed.h"
#include "core/recovery/ledger.h"
#include "core/transport/send/outlet.h"
#include "core/wire/report.h"

namespace mprud {

class Feeder {
 public:
  struct Parts {
    const Routes& routes;
    const PathSet& paths;
    Ledger& ledger;
    Outlet& outlet;
    BodyQueue& bodies;
    ConnectionCounters& counters;
    RarePathCounts& rare;
  };

  Feeder(const Parts& parts, wire::Stream stream, uint32_t first_chunk, uint32_t chunk_bytes,
         bool is_forecast);

  ChunkNumber granted() const { return granted_; }
  ChunkNumber known() const { return known_; }  // Includes grants whose messages are yet to come.

  bool has_slots() const { return !active_.empty(); }

  // Whether a chunk that is granted has yet to be sent.
  bool has_unfed() const {
    for (const uint32_t lane : active_) {
      if (lanes_[lane].feed.has_unfed()) return true;
    }
    return !unsent_.empty();
  }

  // After the ledger has taken a report, and before that report's grants and lanes.
  void OnAcknowledged() { unsent_.DropBelow(ledger_.chunks().base()); }

  enum class GrantResult : uint8_t { kTaken, kKnown, kGap, kInvalid };
  GrantResult OnGrant(const wire::Grant& grant);
  void OnLaneState(const wire::LaneState& state);
  void OnMoved(const Body& body);

  // Gives each lane a home among the chosen paths, and writes how many slots it should have.
  void Plan(std::span<uint16_t> slots);

  void Transmit(Time now);

  // For a member of a Rota: repairs, and up to `most` other chunks. Returns whether nothing but
  // that number holds more back.
  bool TransmitPortion(uint32_t most, Time now);

 private:
  struct FedLane {
    LaneFeed feed;

    uint32_t path;  // Of what it has in flight.
  };

  auto Skipper() {
    return [this](ChunkNumber from, ChunkNumber to) {
      rare_.Note("chunks_passed_over");
      unsent_.Add(std::max(from, ledger_.chunks().base()), to);
    };
  }

  // Allocates all that chunks will need, at the first grant.
  [[gnu::cold]] void Reserve();

  bool Fits(const wire::Grant& grant);
  void Take(const wire::Grant& grant);
  IndexSet Repair(Time now);
  bool MakeUp(uint32_t lane, int64_t behind, Time now);
  void SendOwedInPieces(Time now);
  void FeedInOrder(IndexSet& lanes, Time now);
  IndexSet FeedByShares(IndexSet lanes, Time now);
  IndexSet LanesFor(uint32_t path, IndexSet lanes, IndexSet strays) const;
  void FeedBeyondShares(IndexSet lanes, Time now);
  std::optional<uint32_t> SafestLane(IndexSet lanes, Time now) const;
  std::optional<uint32_t> ProvenCarrier(uint32_t lane) const;
  std::optional<uint32_t> CarrierBeyondShare(uint32_t lane) const;
  bool Roams() const;
  bool IsNearTheEnd() const { return granted_ == bodies_.end(); }
  bool IsBusy(uint32_t path) const;
  uint32_t Feed(uint32_t lane, uint32_t path, uint32_t most, Time now);
  std::optional<uint32_t> CarrierOf(uint32_t lane, Time now);

  std::optional<ChunkNumber> LowestOwed();
  bool IsOwed(ChunkNumber chunk) const;
  // Returns where its bytes are, and whether it was sent before.
  std::pair<Memory, bool> TakeOwed(ChunkNumber chunk);

  const Routes& routes_;
  const PathSet& paths_;
  Ledger& ledger_;
  Outlet& outlet_;
  BodyQueue& bodies_;
  ConnectionCounters& counters_;
  RarePathCounts& rare_;
  uint32_t chunk_bytes_;
  bool stamps_bodies_;  // Only an answer may have to be taken from the device before it ends.
  bool is_forecast_;

  ChunkNumber granted_;
  ChunkNumber known_;
  ChunkNumber fed_ = known_;  // The highest that has gone to a slot.
  Ring<wire::Grant, wire::kMaxOpenGrants, wire::kUsualOpenGrants> early_;  // Those between the two.

  IndexSet active_;                      // Lanes with slots not known to be consumed.
  std::vector<FedLane> lanes_;           // From the first grant on.
  std::vector<uint32_t> homes_;          // By lane.
  std::vector<IndexSet> lanes_at_home_;  // By path.
  Ledger::LostChunks unsent_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_FEEDER_H_
