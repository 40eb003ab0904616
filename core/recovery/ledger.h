// The sender's account of what is in flight, what has arrived and what is lost. Loss is decided
// here and nowhere else.
//
// Datagrams on different paths overtake each other all the time, so a gap in the numbers proves
// nothing. Within one path they keep their order, give or take. So each path has a queue of
// transmissions, and one that is overtaken on its own path, by later data or by a probe, counts as
// lost unless it turns up within the reorder window. That window starts at nothing, and widens when
// the receiver says that it got a repair twice.
//
// Time alone never declares a loss, so a slow or stopped peer causes no retransmission.

#ifndef MPRUD_CORE_RECOVERY_LEDGER_H_
#define MPRUD_CORE_RECOVERY_LEDGER_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <ratio>
#include <vector>

#include "core/base/fifo.h"
#include "core/base/pool.h"
#include "core/base/prefetch.h"
#include "core/base/sequence.h"
#include "core/base/units.h"
#include "core/path/path_set.h"
#include "core/recovery/backlog.h"
#include "core/recovery/race.h"
#include "core/recovery/report_tracker.h"
#include "core/wire/format.h"
#include "core/wire/report.h"

namespace mprud {

// One datagram, or a run of chunks that left together. Whatever goes wrong splits a run up.
struct Transmission {
  enum class Kind : uint8_t { kChunk, kSegment, kFiller };
  static constexpr uint8_t kNoLane = wire::Grant::kNoLane;

  Transmission* next;
  Time time;       // When it was sent; once overtaken, when that became known.
  uint64_t name;   // The number of the chunk, segment or filler.
  uint16_t bytes;  // With kDatagramOverhead.
  Kind kind;
  uint8_t lane;
  uint8_t path;
  bool is_repair;
  bool is_written_off;  // Overtaken, and no longer expected to take a slot.
  int8_t step = 0;      // From the name of one datagram to that of the next.
  uint16_t count = 1;

  // For the last datagram of a run, among many paths.
  uint16_t queued = 0;    // The most datagrams that the device may send before it.
  uint16_t in_burst = 0;  // These two are its Race::Start, in Ticks.
  uint16_t wait = 0;

  using Ticks = std::chrono::duration<int64_t, std::ratio<64, 1'000'000'000>>;
  Time left() const { return time + Ticks(wait); }
};

class Ledger {
 public:
  using LostSegments = Backlog<SegmentNumber, wire::kSegmentWindow, wire::kUsualSegments>;
  using LostChunks = Backlog<ChunkNumber, wire::kChunkWindow, wire::kUsualChunks>;

  Ledger(uint32_t first_segment, uint32_t first_chunk, PathSet& paths, Pool<Transmission>& pool);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { Clear(); }

  void ReserveForChunks();

  // What the receiver has.
  const wire::SegmentSet& segments() const { return segments_; }
  const wire::ChunkSet& chunks() const { return chunks_; }
  uint64_t arrived() const { return arrived_; }  // How many of either.

  // Whoever sends one again takes it out. They may have arrived after all.
  LostSegments& lost_segments() { return lost_segments_; }
  LostChunks& lost_chunks() { return lost_chunks_; }

  // Datagrams that are still expected to consume a slot of the lane.
  uint32_t expected_on(uint32_t lane) const { return lanes_[lane].expected; }
  // Lanes where something has arrived since a report last told their state.
  IndexSet untold_lanes() const { return untold_lanes_; }
  uint16_t NextFiller(uint32_t lane) { return lanes_[lane].fillers_sent++; }

  // Whether something that was sent before then is still in flight on the path.
  bool HoldsOlder(uint32_t path, Time sent) const {
    return !flights_[path].queue.empty() && flights_[path].queue.front()->time < sent;
  }

  // Datagrams that can be recorded now.
  uint32_t room() const { return pool_.available(); }

  void Record(const Transmission& sent) {
    Transmission* record = pool_.Take();
    *record = sent;
    pool_.Reserve(sent.count - 1);
    flights_[sent.path].queue.Push(record);
    busy_.Insert(sent.path);
    if (sent.lane != Transmission::kNoLane) lanes_[sent.lane].expected += sent.count;
    if (sent.is_repair) ++unproven_repairs_;
    if (paths_.is_sprayed()) Enter(*record);
  }

  // Takes in a part of the newest report. `segments_end` and `chunks_end` bound what the
  // receiver can have. Returns whether anything new has arrived.
  bool OnReport(const wire::ReportPart& part, SegmentNumber segments_end, ChunkNumber chunks_end,
                const ReportTracker& report, Time now);

  // A probe has arrived. Once all arrivals up to then are known, whatever was sent before it on
  // that path and is still in flight has been overtaken.
  void OnEcho(uint32_t path, Time sent);
  void ApplyEchoes(Time now);

  // When a probe should follow what is in flight. See Race.
  Time FollowAt() const {
    const uint64_t bytes = paths_.load().in_flight();
    return bytes > 0 ? race_->FollowAt(bytes <= kFewInFlight * paths_.datagram_bytes()) : kNever;
  }
  void set_lossy(bool is_lossy) { race_->set_lossy(is_lossy); }
  // Returns the paths that should get such a probe themselves, since its echo there is proof.
  IndexSet OnFollowed(Time now);

  void OnPathFailed(uint32_t path, Time now);

  Time deadline() const {
    return overtaken_.empty() ? kNever : overtaken_.front()->time + reorder_window_;
  }
  void OnDeadline(Time now);

  // Forgets all that is in flight.
  void Clear();

  void Prefetch(uint32_t path) const { PrefetchObject(&flights_[path]); }

 private:
  static constexpr uint64_t kFewInFlight = 4;  // Datagrams.

  struct Flight {
    Fifo<Transmission> queue;
    Time echo = kAtOnce;
    Transmission latest{};  // To arrive, if the path is in `heard_`.
  };

  struct LaneTally {
    uint32_t expected = 0;
    uint16_t fillers_sent = 0;
    uint16_t fillers_seen = 0;
  };

  // Of its first datagram.
  bool HasArrived(const Transmission& record) const {
    if (record.kind == Transmission::Kind::kChunk) [[likely]] {
      return chunks_.Contains(ChunkNumber(record.name));
    }
    if (record.kind == Transmission::Kind::kSegment) {
      return segments_.Contains(SegmentNumber(record.name));
    }
    return static_cast<int16_t>(lanes_[record.lane].fillers_seen - record.name) > 0;
  }

  // A repair that is acknowledged sooner than it could have been says nothing of its path.
  bool IsEvidence(const Transmission& record, Time now) const {
    return !record.is_repair || now - record.time >= paths_.least_round_trip(record.path);
  }

  int64_t Merge(const wire::ReportPart& part, SegmentNumber segments_end, ChunkNumber chunks_end);
  uint32_t ArrivedInARow(const Transmission& record) const;
  void Shorten(Transmission& run, uint32_t count);
  void SplitOffFirst(Transmission& record);
  int64_t RetireArrived(uint32_t path, Time now);
  void RetireOvertakenThatArrived();
  void FindOvertaken(uint32_t path, Time now);
  void Overtake(uint32_t path, Time now);
  [[gnu::noinline]] void Enter(Transmission& record);
  bool IsOutrun(const Transmission& record) const;
  [[gnu::noinline]] void TellRace(Time now);
  [[gnu::noinline]] void FindOutrun(Time now);
  void SampleDelays(const wire::ReportPart& part, Time now);
  void OnDuplicates(uint8_t count);
  void Retire(Transmission* record);
  void Lose(Transmission* record, Time now);

  PathSet& paths_;
  Pool<Transmission>& pool_;
  std::vector<Flight> flights_;  // By path.
  std::vector<LaneTally> lanes_;
  IndexSet busy_;  // Paths that may have something in flight.
  IndexSet untold_lanes_;
  IndexSet echoed_;
  IndexSet heard_;  // Paths with arrivals in the report at hand.
  Fifo<Transmission> overtaken_;
  std::unique_ptr<Race> race_;  // If there are many paths.

  uint64_t arrived_ = 0;
  int64_t unexplained_ = 0;  // New arrivals not yet found at the front of a queue.
  Duration reorder_window_{};
  int turn_ups_ = 0;  // Recent overtaken datagrams that came within that window, less the others.
  uint32_t unproven_repairs_ = 0;  // Recent ones that may yet turn out needless.
  uint32_t unproven_outrun_ = 0;   // Those of them that say nothing of the order within a path.
  Time repairs_expire_ = kAtOnce;
  uint8_t duplicates_ = 0;
  wire::SegmentSet segments_;
  LostSegments lost_segments_;
  wire::ChunkSet chunks_;
  LostChunks lost_chunks_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_LEDGER_H_
