#include "core/recovery/ledger.h"

#include <algorithm>
#include <utility>

namespace mprud {
namespace {

constexpr int kMostReorderRoundTrips = 8;
constexpr int kMostTurnUps = 8;
constexpr uint32_t kMostFollowed = 8;  // Paths.

}  // namespace

Ledger::Ledger(uint32_t first_segment, uint32_t first_chunk, PathSet& paths,
               Pool<Transmission>& pool)
    : paths_(paths),
      pool_(pool),
      flights_(paths.size()),
      lanes_(wire::LaneCount(paths.size()), {.fillers_sent = static_cast<uint16_t>(first_chunk),
                                             .fillers_seen = static_cast<uint16_t>(first_chunk)}),
      race_(paths.size() > kManyPaths ? std::make_unique<Race>() : nullptr),
      segments_(SegmentNumber::First(first_segment)),
      chunks_(ChunkNumber::First(first_chunk)) {}

void Ledger::ReserveForChunks() {
  segments_.Reserve();
  lost_segments_.Reserve();
  chunks_.Reserve();
  lost_chunks_.Reserve();
}

void Ledger::Enter(Transmission& record) {
  // A datagram's time is rounded up, and a busy port would fall ever further behind the estimate.
  const Duration length = paths_.TimeToSend(record.bytes * record.count);
  const Race::Start start =
      race_->OnSent(length - length / paths_.datagram_time().count(), record.time);
  const auto ticks = [](Duration time) {
    return static_cast<uint16_t>(std::min<int64_t>(time / Transmission::Ticks(1), UINT16_MAX));
  };
  record.in_burst = ticks(start.in_burst);
  record.wait = ticks(start.wait);
}

bool Ledger::OnReport(const wire::ReportPart& part, SegmentNumber segments_end,
                      ChunkNumber chunks_end, const ReportTracker& report, Time now) {
  const int64_t arrivals = Merge(part, segments_end, chunks_end);
  unexplained_ += arrivals;
  if (unproven_repairs_ > 0 && now > repairs_expire_) unproven_repairs_ = unproven_outrun_ = 0;
  if (part.summary.duplicates != duplicates_) OnDuplicates(part.summary.duplicates);

  if (unexplained_ > 0) {
    for (const uint32_t path : busy_) unexplained_ -= RetireArrived(path, now);
    if (!overtaken_.empty()) RetireOvertakenThatArrived();
  }
  if (report.has_all_words()) {
    // Only an arrival behind a gap calls for a search of the queues.
    if (std::exchange(unexplained_, 0) > 0) {
      for (const uint32_t path : busy_) FindOvertaken(path, now);
    }
    ApplyEchoes(now);
  }
  for (size_t i = 0; i < part.lanes.size(); ++i) {
    if (part.lanes[i].lane < lanes_.size()) untold_lanes_.Erase(part.lanes[i].lane);
  }
  if (heard_.empty()) return arrivals > 0;
  SampleDelays(part, now);
  if (!report.has_last_part()) return arrivals > 0;
  if (paths_.is_sprayed()) TellRace(now);
  for (const uint32_t path : std::exchange(heard_, {})) {
    const Transmission& latest = flights_[path].latest;
    paths_.OnArrival(path, latest.time, latest.bytes, !latest.is_repair, now);
  }
  if (paths_.is_sprayed() && report.has_all_words()) FindOutrun(now);
  return arrivals > 0;
}

int64_t Ledger::Merge(const wire::ReportPart& part, SegmentNumber segments_end,
                      ChunkNumber chunks_end) {
  const SegmentNumber segment_gap = segments_.base().Nearest(part.summary.segments);
  const ChunkNumber chunk_gap = chunks_.base().Nearest(part.summary.chunks);
  int64_t arrivals = segments_.InsertBelow(segment_gap) + chunks_.InsertBelow(chunk_gap);
  arrivals += wire::MergeWords(part.segment_words, segment_gap, segments_end, segments_);
  arrivals += wire::MergeWords(part.chunk_words, chunk_gap, chunks_end, chunks_);
  arrived_ += arrivals;
  lost_segments_.DropBelow(segments_.base());
  lost_chunks_.DropBelow(chunks_.base());

  for (size_t i = 0; i < part.lanes.size(); ++i) {
    const wire::LaneState state = part.lanes[i];
    if (state.lane >= lanes_.size()) continue;
    LaneTally& lane = lanes_[state.lane];
    const auto fillers = static_cast<uint16_t>(state.fillers - lane.fillers_seen);
    if (fillers > static_cast<uint16_t>(lane.fillers_sent - lane.fillers_seen)) continue;
    lane.fillers_seen = state.fillers;
    arrivals += fillers;
  }
  return arrivals;
}

// Counted from its first datagram.
inline uint32_t Ledger::ArrivedInARow(const Transmission& record) const {
  if (!HasArrived(record)) return 0;
  if (record.count == 1) return 1;
  const ChunkNumber first(record.name);
  const ChunkNumber lowest = record.step > 0 ? first : first - (record.count - 1);
  int64_t arrived = chunks_.FirstMissing(lowest, lowest + record.count) - lowest;
  if (record.step < 0 && arrived < record.count) {
    arrived = 1;
    while (chunks_.Contains(first - arrived)) ++arrived;
  }
  return static_cast<uint32_t>(arrived);
}

// Takes some of its datagrams, but not all, off the front of a run.
inline void Ledger::Shorten(Transmission& run, uint32_t count) {
  run.name += int64_t{run.step} * count;
  run.count = static_cast<uint16_t>(run.count - count);
  pool_.Unreserve(count);
}

// Leaves a record in flight with one datagram, and puts the rest of its run behind it.
void Ledger::SplitOffFirst(Transmission& record) {
  if (record.count == 1) return;
  Transmission rest = record;
  Shorten(rest, 1);
  record.count = 1;
  flights_[record.path].queue.InsertAfter(&record, &(*pool_.Take() = rest));
}

// Takes what has arrived off the front of the path's queue, and returns how many of those this
// report can have been the first to tell of.
int64_t Ledger::RetireArrived(uint32_t path, Time now) {
  Flight& flight = flights_[path];
  int64_t count = 0;
  uint64_t bytes = 0;
  while (!flight.queue.empty()) {
    Transmission& record = *flight.queue.front();
    const uint32_t arrived = ArrivedInARow(record);
    if (arrived == 0) break;
    bytes += uint64_t{record.bytes} * arrived;
    count += record.is_repair ? 0 : arrived;
    if (record.lane != Transmission::kNoLane) {
      untold_lanes_.Insert(record.lane);
      lanes_[record.lane].expected -= arrived;
    }
    if (IsEvidence(record, now)) {
      flight.latest = record;
      flight.latest.name += int64_t{record.step} * (arrived - 1);
      heard_.Insert(path);
    }
    if (arrived < record.count) {
      Shorten(record, arrived);
      break;
    }
    pool_.Unreserve(arrived - 1);
    pool_.Give(flight.queue.Pop());
  }
  if (bytes == 0) return 0;
  paths_.OnLeftFlight(path, bytes);
  if (flight.queue.empty()) busy_.Erase(path);
  return count;
}

void Ledger::RetireOvertakenThatArrived() {
  Transmission* previous = nullptr;
  for (Transmission* record = overtaken_.front(); record != nullptr;) {
    Transmission* next = record->next;
    if (HasArrived(*record)) {
      turn_ups_ = std::min(turn_ups_ + 1, kMostTurnUps);
      Retire(overtaken_.RemoveAfter(previous));
    } else {
      previous = record;
    }
    record = next;
  }
}

void Ledger::FindOvertaken(uint32_t path, Time now) {
  Fifo<Transmission>& queue = flights_[path].queue;
  uint32_t position = 0;
  uint32_t settled = 0;
  Transmission* previous = nullptr;
  for (Transmission* record = queue.front(); record != nullptr;) {
    SplitOffFirst(*record);
    Transmission* next = record->next;
    if (!HasArrived(*record)) {
      ++position;
      previous = record;
    } else {
      if (IsEvidence(*record, now)) {
        settled = position;
        flights_[path].latest = *record;
        heard_.Insert(path);
      }
      if (record->lane != Transmission::kNoLane) untold_lanes_.Insert(record->lane);
      paths_.OnLeftFlight(path, record->bytes);
      Retire(queue.RemoveAfter(previous));
    }
    record = next;
  }
  for (; settled > 0; --settled) Overtake(path, now);
}

void Ledger::TellRace(Time now) {
  race_->OnReport();
  for (const uint32_t path : heard_) {
    if (!flights_[path].latest.is_repair) race_->OnArrival(flights_[path].latest.left(), now);
  }
}

IndexSet Ledger::OnFollowed(Time now) {
  race_->OnFollowed(now);
  if (!race_->is_lossy()) return {};
  IndexSet waiting;
  for (const uint32_t path : busy_) {
    if (!flights_[path].queue.empty()) waiting.Insert(path);
  }
  return waiting.size() <= kMostFollowed ? waiting : IndexSet{};
}

// Other connections' datagrams can fill one of the port's queue pairs far more than the rest.
bool Ledger::IsOutrun(const Transmission& record) const {
  const Duration queued = paths_.load().is_crowded()
                              ? record.queued * paths_.datagram_time() * race_->caution() / 2
                              : Duration{};
  return race_->IsOutrun(std::max(record.left(), record.time + queued));
}

void Ledger::FindOutrun(Time now) {
  race_->Review(paths_.load().least_round_trip(), paths_.load().usual_queue());
  for (const uint32_t path : busy_) {
    const Fifo<Transmission>& queue = flights_[path].queue;
    if (queue.empty() || !IsOutrun(*queue.front())) continue;
    // A path that fails twice in a row is likely to be dead, and a few more are cheap to repeat.
    uint32_t strikes = paths_.suspect().Contains(path) ? 1 : 0;
    do {
      Overtake(path, now);
      ++unproven_outrun_;
      ++strikes;
    } while (!queue.empty() &&
             (IsOutrun(*queue.front()) || (strikes > 1 && paths_.HoldsFew(path))));
    paths_.Doubt(path, now);
  }
}

void Ledger::OnEcho(uint32_t path, Time sent) {
  flights_[path].echo = std::max(flights_[path].echo, sent);
  echoed_.Insert(path);
}

void Ledger::ApplyEchoes(Time now) {
  if (echoed_.empty()) return;
  for (const uint32_t path : std::exchange(echoed_, {})) {
    const Flight& flight = flights_[path];
    while (!flight.queue.empty() && flight.queue.front()->time < flight.echo) Overtake(path, now);
    if (race_ != nullptr) race_->OnEcho(flight.echo);
  }
  if (paths_.is_sprayed()) FindOutrun(now);
}

// The oldest transmission in flight on the path has been overtaken.
void Ledger::Overtake(uint32_t path, Time now) {
  SplitOffFirst(*flights_[path].queue.front());
  Transmission* record = flights_[path].queue.Pop();
  paths_.OnLeftFlight(path, record->bytes);
  record->time = now;
  // Its lane misses until it turns up or is replaced, so the lane waits only if most do turn up.
  if (turn_ups_ <= 0 && record->lane != Transmission::kNoLane) {
    record->is_written_off = true;
    --lanes_[record->lane].expected;
  }
  overtaken_.Push(record);
}

// Gives each path that was heard the one-way delay of its latest datagram, if the report has the
// arrival time of that same one.
void Ledger::SampleDelays(const wire::ReportPart& part, Time now) {
  const auto sample = [&](uint32_t path, Transmission::Kind kind, uint32_t name, uint32_t stamp,
                          uint8_t marked) {
    const Transmission& latest = flights_[path].latest;
    if (latest.is_repair || latest.kind != kind || static_cast<uint32_t>(latest.name) != name ||
        !paths_.HasSoundDelay(latest.time, now)) {
      return;
    }
    paths_.OnDelay(path, stamp - wire::Stamp(latest.time), Transmission::Ticks(latest.in_burst),
                   latest.bytes, marked != 0);
  };
  std::array<uint8_t, IndexSet::kCapacity> path_of;  // NOLINT(*-member-init): read only where set.
  IndexSet lanes;
  for (const uint32_t path : heard_) {
    const uint8_t lane = flights_[path].latest.lane;
    if (lane == Transmission::kNoLane) continue;
    lanes.Insert(lane);
    path_of[lane] = static_cast<uint8_t>(path);
  }
  for (size_t i = 0; i < part.lanes.size(); ++i) {
    const wire::LaneState state = part.lanes[i];
    if (state.lane >= lanes_.size() || !lanes.Contains(state.lane)) continue;
    sample(path_of[state.lane], Transmission::Kind::kChunk, state.chunk, state.stamp,
           state.flags & wire::LaneState::kMarked);
  }
  for (size_t i = 0; i < part.arrivals.size(); ++i) {
    const wire::Arrival arrival = part.arrivals[i];
    if (arrival.type == wire::Type::kProbe || arrival.path >= flights_.size() ||
        !heard_.Contains(arrival.path)) {
      continue;
    }
    const bool is_segment = arrival.type == wire::Type::kSegment;
    sample(arrival.path, is_segment ? Transmission::Kind::kSegment : Transmission::Kind::kChunk,
           arrival.name, arrival.stamp, arrival.marked);
  }
}

void Ledger::OnDuplicates(uint8_t count) {
  const uint32_t needless =
      std::min<uint32_t>(static_cast<uint8_t>(count - duplicates_), unproven_repairs_);
  duplicates_ = count;
  unproven_repairs_ -= needless;
  const Duration round_trip = paths_.round_trip();
  const uint32_t outrun = std::min(needless, unproven_outrun_);
  unproven_outrun_ -= outrun;
  if (outrun > 0) race_->OnMistake(round_trip);
  for (uint32_t i = outrun; i < needless; ++i) {
    reorder_window_ = std::min(reorder_window_ + reorder_window_ / 4 + round_trip / 8,
                               kMostReorderRoundTrips * round_trip);
  }
}

void Ledger::OnPathFailed(uint32_t path, Time now) {
  Fifo<Transmission>& queue = flights_[path].queue;
  while (!queue.empty()) {
    SplitOffFirst(*queue.front());
    paths_.OnLeftFlight(path, queue.front()->bytes);
    Lose(queue.Pop(), now);
  }
}

void Ledger::OnDeadline(Time now) {
  uint32_t lost = 0;
  for (; now >= deadline(); ++lost) Lose(overtaken_.Pop(), now);
  turn_ups_ = std::max(turn_ups_ - static_cast<int>(lost), -kMostTurnUps);
  // Real losses narrow the window again; needless repairs widen it by more.
  for (; lost > 0; --lost) reorder_window_ -= reorder_window_ / 8;
  repairs_expire_ = now + kMostReorderRoundTrips * paths_.round_trip();
}

void Ledger::Retire(Transmission* record) {
  if (record->lane != Transmission::kNoLane && !record->is_written_off) {
    --lanes_[record->lane].expected;
  }
  pool_.Give(record);
}

void Ledger::Lose(Transmission* record, Time now) {
  if (!HasArrived(*record)) {
    paths_.OnLoss(record->path, record->bytes, now);

    if (record->kind == Transmission::Kind::kChunk) {
      lost_chunks_.Add(ChunkNumber(record->name), ChunkNumber(record->name + 1));
    } else if (record->kind == Transmission::Kind::kSegment) {
      lost_segments_.Add(SegmentNumber(record->name), SegmentNumber(record->name + 1));
    }
  }
  Retire(record);
}

void Ledger::Clear() {
  for (uint32_t path = 0; path < flights_.size(); ++path) {
    while (!flights_[path].queue.empty()) Overtake(path, {});
  }
  while (!overtaken_.empty()) Retire(overtaken_.Pop());
}

}  // namespace mprud
