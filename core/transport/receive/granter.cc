#include "core/transport/receive/granter.h"

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <utility>

#include "core/congestion/tuning.h"
#include "core/wire/message.h"

namespace mprud {
namespace {

constexpr uint32_t kMostRun = 256;
constexpr uint32_t kSlotsPerWindow = 3;
constexpr uint64_t kChunksWorthKey = 256;  // For each lane held, before another may cost a Q_Key.

// A connection that gets so few lanes for its first message is likely to be one of a crowd, whose
// first flights are short.
constexpr uint32_t kFewLanes = 4;
constexpr uint32_t kFirstOfFew = 8;

constexpr uint32_t kSlotsForCrowd = 128;  // In a turn, beyond those that have been used.
constexpr uint32_t kSparingPart = 4;
constexpr uint64_t kChunksOfNewcomer = 32;

constexpr uint64_t kLanesOfPort = 8;
constexpr uint64_t kMissesWorthLane = 16;
constexpr uint32_t kFirstWanted = 12;  // Until the sender's wish has come.

// A lane that has had no chunk names one that is too old to be open. After an idle time the sender
// may still await news of the last, and would take the lane's empty stamp for its time of arrival.
constexpr uint32_t kLongAgo = wire::kChunkWindow + 1;

// With fewer in the device, a burst could find no slot.
constexpr uint32_t kLeastAmple = 32;

// With one scatter entry, each reverse run costs a copy.
constexpr uint32_t kLeastRunWithBouncedEdge = 64;

bool IsWhole(const verbs::Completion& completion, uint32_t length) {
  return completion.status == verbs::CompletionStatus::kOk && completion.length == length &&
         completion.has_immediate;
}

}  // namespace

Granter::Granter(const Parts& parts, const Setting& setting, Random& random, uint32_t first_chunk,
                 uint32_t chunk_bytes)
    : pool_(parts.pool),
      buffers_(parts.buffers),
      rare_(parts.rare),
      routes_(parts.routes),
      placer_(parts.placer),
      reporter_(parts.reporter),
      counters_(parts.counters),
      chunk_bytes_(chunk_bytes),
      choice_(setting.config.placement, setting.device.max_receive_entries >= 2),
      least_run_(choice_.placement() == Placement::kReverse &&
                         setting.device.max_receive_entries < 2
                     ? kLeastRunWithBouncedEdge
                     : 1),
      stream_(parts.stream),
      lanes_(wire::LaneCount(routes_.size()), {.end = SlotNumber::First(first_chunk),
                                               .wanted = kFirstWanted,
                                               .latest_chunk = first_chunk - kLongAgo,
                                               .fillers = static_cast<uint16_t>(first_chunk)}) {
  const auto lanes = static_cast<uint32_t>(lanes_.size());
  wanted_ = IndexSet::Below(lanes);
  if (setting.device.max_receive_entries >= 2) {
    ample_ = std::min(pool_.slots() / lanes, pool_.depth()) / 2;
  }
  // Those that are used at one time, where there are several.
  if (routes_.LocalPorts(routes_.all()).size() > 1) {
    ports_ = routes_.LocalPorts(routes_.all() - routes_.standby()).size();
  }
  total_wanted_ = lanes * kFirstWanted;
  // Connections that get only a few lanes should not all choose the same paths.
  turn_ = static_cast<uint32_t>(random.Below(lanes));
}

void Granter::CheckInvariants() const {
  [[maybe_unused]] uint32_t posted = 0;
  for (const uint32_t lane : held_) {
    assert(lanes_[lane].lease->holder == this && lanes_[lane].lease->number == lane);
    assert(!lanes_[lane].lease->needs_key && "no other peer knows a held lane's Q_Key");
    assert((lanes_[lane].lease->lane.deferred() == 0 || lanes_[lane].lease->lane.in_device() > 0) &&
           "a datagram will come for it, and bring deferred slots on");
    posted += lanes_[lane].posted();
  }
  assert(posted == posted_ && "every slot is on a lane that it holds");
}

size_t Granter::OnCompletions(std::span<const verbs::Completion> completions, Time now) {
  IndexSet touched;
  Tally tally;
  size_t handled = 0;
  while (handled < completions.size() && !ReceiveId(completions[handled].id).is_shared()) {
    const verbs::Completion& completion = completions[handled];
    Lease* lease = pool_.Find(completion.id);
    if (lease == nullptr || lease->holder != this) break;
    touched.Insert(lease->number);
    const uint32_t in_place = TakeStreak(*lease, completions.subspan(handled), now);
    tally.chunks += in_place;
    handled += std::max(in_place, 1U);
    if (in_place > 0) [[likely]] {
      continue;
    }
    if (IsWhole(completion, chunk_bytes_ + verbs::kGrhBytes)) {
      TakeChunk(*lease, completion.immediate, tally, now);
    } else {
      OnOther(lease->number, completion);
    }
  }
  choice_.OnChunks(tally.chunks, tally.misses);
  chunks_ += tally.chunks;
  misses_ += tally.misses;
  posted_ -= tally.chunks;
  pool_.OnSlotsGone(tally.chunks);
  changed_[0] |= touched;
  for (const uint32_t lane : touched& held_) {
    lanes_[lane].lease->last_used = now;
    if (lanes_[lane].lease->lane.deferred() > 0) PostDeferred(lane);
  }
  reporter_.OnDatagrams(static_cast<uint32_t>(handled), now);
  return handled;
}

// Takes the completions at the front that are chunks in their own slots of this lane, and returns
// how many. That is nearly all of them, and they are accounted for together.
inline uint32_t Granter::TakeStreak(Lease& lease, std::span<const verbs::Completion> completions,
                                    Time now) {
  if (!placer_.takes_streaks()) return 0;
  Streak streak = lease.lane.NextStreak();
  const auto candidates = completions.first(std::min<size_t>(completions.size(), streak.count));
  uint32_t name = streak.chunk.wire();
  auto next = candidates.begin();
  const uint64_t id = lease.id.value();
  const uint32_t length = chunk_bytes_ + verbs::kGrhBytes;
  const uint32_t step = streak.step;
  for (; next != candidates.end(); ++next, name += step) {
    if (next->id != id || next->immediate != name || !IsWhole(*next, length)) break;
  }
  streak.count = static_cast<uint32_t>(next - candidates.begin());
  if (streak.count == 0) return 0;
  lease.lane.Skip(streak.count);
  placer_.OnStreak(streak);
  HeldLane& lane = lanes_[lease.number];
  lane.is_missing = false;
  lane.latest_chunk = name - streak.step;
  lane.latest_stamp = wire::Stamp(now);
  return streak.count;
}

void Granter::TakeChunk(Lease& lease, uint32_t name, Tally& tally, Time now) {
  HeldLane& lane = lanes_[lease.number];
  const Slot slot = lease.lane.Consume();
  const uint64_t parked = counters_.parked;
  const Placer::Outcome outcome = placer_.OnChunk(slot, name);
  // Every datagram sent until the sender hears of a miss will miss too.
  const bool missed = name != slot.chunk.wire();
  if (missed) {
    rare_.Note("chunk_misplaced");
    if (counters_.parked != parked) rare_.Note("chunk_parked");
  }
  if (missed && !lane.is_missing && !choice_.mostly_misses()) reporter_.ReportAtOnce();
  lane.is_missing = missed;
  ++tally.chunks;
  tally.misses += missed ? 1 : 0;
  if (outcome != Placer::Outcome::kInPlace && outcome != Placer::Outcome::kCopied) {
    return OnOutcome(outcome);
  }
  lane.latest_chunk = name;
  lane.latest_stamp = wire::Stamp(now);
}

// A failure, a filler, or rubbish.
void Granter::OnOther(uint32_t lane, const verbs::Completion& completion) {
  if (completion.status != verbs::CompletionStatus::kOk) {
    rare_.Note("lane_broke");
    return Flush(lane);
  }
  placer_.Release(lanes_[lane].lease->lane.Consume());
  --posted_;
  pool_.OnSlotsGone(1);
  if (completion.length != verbs::kGrhBytes || !completion.has_immediate) {
    ++counters_.malformed;
    if (routes_.seals() != nullptr) choice_.OnUnopened();
    return;
  }
  rare_.Note("filler_received");
  lanes_[lane].fillers = static_cast<uint16_t>(completion.immediate + 1);
}

void Granter::OnOutcome(Placer::Outcome outcome) {
  if (outcome == Placer::Outcome::kDuplicate) {
    ++counters_.duplicates;
    rare_.Note("chunk_doubled");
    reporter_.OnDuplicate();
  } else if (outcome == Placer::Outcome::kNoRoom) {
    ++counters_.no_room;
    rare_.Note("chunk_without_room");
  } else if (outcome == Placer::Outcome::kInvalid) {
    ++counters_.malformed;
  }
}

void Granter::Flush(uint32_t lane) {
  Lease& lease = *lanes_[lane].lease;
  pool_.Flush(lease);
  posted_ -= lease.lane.posted();
  pool_.OnSlotsGone(lease.lane.in_device());
  lease.lane.ForgetDeferred();
  while (lease.lane.posted() > 0) placer_.Release(lease.lane.Consume());
  OnLaneTaken(lane);
  changed_[0].Insert(lane);
  ++counters_.lanes_flushed;
  reporter_.ReportAtOnce();
}

void Granter::OnLaneTaken(uint32_t lane) {
  lanes_[lane].lease = nullptr;
  held_.Erase(lane);
}

void Granter::FlushAll() {
  for (const uint32_t lane : held_) {
    if (lanes_[lane].posted() > 0) Flush(lane);
  }
}

void Granter::ReleaseAll() {
  FlushAll();
  for (const uint32_t lane : held_) {
    pool_.Release(*lanes_[lane].lease);
    OnLaneTaken(lane);
  }
  SetActive(false);
}

void Granter::OnWish(const wire::Records<uint16_t>& slots, uint32_t window) {
  has_wish_ = true;
  window_ = window;
  wanted_ = {};
  total_wanted_ = 0;
  for (uint32_t lane = 0; lane < lanes_.size(); ++lane) {
    lanes_[lane].wanted = slots[lane];
    total_wanted_ += slots[lane];
    if (slots[lane] > 0) {
      wanted_.Insert(lane);
    } else if (lanes_[lane].posted() > 0) {
      rare_.Note("lane_unwished");
      Flush(lane);
    }
  }
}

void Granter::OnProbe(const wire::Probe& probe) {
  is_paced_ = probe.is_paced != 0;
  log_.Confirm(std::min(placer_.granted().Nearest(probe.granted), placer_.granted()));
  if (probe.wants_all == 0) return;
  log_.RepeatAll();
  changed_[0] = all();
}

void Granter::SetActive(bool active) {
  if (active == std::exchange(active_, active)) return;
  pool_.CountActive(active ? 1 : -1);
}

void Granter::TopUp(Time now) {
  SetActive(placer_.bodies().has_announced());
  if (placer_.grantable() == 0) return;
  placer_.Reserve();
  was_foreseen_ |= !active_;
  log_.Reserve();
  if (log_.full()) {
    rare_.Note("grant_log_full");
    log_.Confirm(placer_.arrived().base());
  }

  uint32_t lane = turn_;
  IndexSet hungry = LanesToFill();
  const Round round = PlanRound(hungry);
  while (!hungry.empty() && placer_.grantable() > 0 && placer_.granted() < round.end) {
    lane = hungry.After(lane);
    if (PostRun(lane, round, now)) {
      turn_ = lane;
    } else {
      hungry.Erase(lane);
    }
  }
  if (posted_ == 0) GrantWithoutLane();
}

inline Granter::Round Granter::PlanRound(IndexSet lanes) {
  Round round{.grantable = placer_.bodies().end() - placer_.granted(),
              .total_wanted = total_wanted_,
              .end = placer_.bodies().end()};
  const uint64_t used = chunks_ - std::exchange(chunks_topped_, chunks_);
  // The first of a crowd cannot know that it is one. Half of the connections may only send.
  const uint32_t senders =
      std::max(pool_.active(), chunks_ < kChunksOfNewcomer ? pool_.awake() / 2 : 0);
  if (senders > kFewSenders) {
    round.is_sparing = lanes != wanted_ && !is_paced_;
    // Slots for a whole crowd would take so long to post that the link stood idle meanwhile.
    const uint32_t added = std::max(kFirstOfFew, kSlotsForCrowd / senders);
    if (posted_ > 0) {
      round.end = placer_.granted() + used + (round.is_sparing ? added / kSparingPart : added);
    }
    if (round.is_sparing && active_) {
      round.end = std::min(round.end, placer_.bodies().announced() + kFirstWanted);
    }
  }
  if (lanes == wanted_ || lanes.empty()) return round;

  // More lanes may be had once a message is announced, and those should find chunks left.
  const uint32_t windows = active_ || chunks_ > 0 ? kSlotsPerWindow : 1;
  const uint32_t part = window_ / lanes.size();
  round.least_wanted = round.is_sparing ? part + std::max(part / 2, kSlotsPerWindow)
                                        : windows * window_ / lanes.size() + kSlotsPerWindow;
  if (windows == 1 && lanes.size() <= kFewLanes) {
    round.least_wanted = std::min(round.least_wanted, kFirstOfFew);
  }
  round.total_wanted = 0;
  for (const uint32_t one : lanes) {
    round.total_wanted += std::max(lanes_[one].wanted, round.least_wanted);
  }
  return round;
}

// Lanes beyond the connection's share are left to drain, so that others can take them.
IndexSet Granter::LanesToFill() const {
  uint32_t share = active_ ? pool_.Share(chunks_, was_foreseen_)
                           : pool_.ShareInAdvance(chunks_, held_.size(), posted_);

  // The first of a crowd cannot know that it is one, so it takes no more than its message needs.
  if (!active_ && chunks_ == 0) {
    share = static_cast<uint32_t>(std::min<int64_t>(share, placer_.grantable() / 4 + 1));
  }

  // If one of several ports dies, each of its lanes costs a reset, during which the others stand
  // still. So they have few, until losses call for more.
  const uint64_t needed = kLanesOfPort * ports_ + misses_ / kMissesWorthLane;
  if (ports_ > 0 && needed < share) share = static_cast<uint32_t>(needed);
  if (share >= lanes_.size()) return wanted_;
  IndexSet lanes;
  uint32_t count = 0;
  for (const uint32_t lane : held_& wanted_) {
    if (count++ < share) lanes.Insert(lane);
  }
  IndexSet others = wanted_ - held_;
  for (uint32_t lane = turn_; count < share && !others.empty(); ++count, others.Erase(lane)) {
    lane = others.After(lane);
    lanes.Insert(lane);
  }
  return lanes;
}

bool Granter::PostRun(uint32_t lane, const Round& round, Time now) {
  HeldLane& held = lanes_[lane];
  const uint32_t asked = std::max(held.wanted, round.least_wanted);
  const bool defers = Defers(held, asked);
  const uint32_t slots_left = defers ? kMostRun : pool_.slots_left();
  const uint32_t wanted = defers ? asked : std::min(std::max(asked, 2 * least_run_), pool_.depth());
  const uint32_t usual = std::min({std::max(least_run_, wanted / 3), kMostRun, wanted});
  if (held.posted() + usual > wanted || log_.full()) return false;

  // Grants must not crumble where the slots or the numbers run short, and come free a few at a
  // time.
  const int64_t ungranted = placer_.bodies().end() - placer_.granted();
  if (std::min<int64_t>(placer_.grantable(), slots_left) <
      std::min<int64_t>({usual, ungranted, posted_ / 8})) {
    return false;
  }

  const ChunkNumber lowest = placer_.granted();
  const Body& body = placer_.bodies().Find(lowest);
  const uint64_t offset = body.OffsetOf(lowest, chunk_bytes_);
  // The last chunks are spread over the lanes, so that they all finish together.
  const int64_t part =
      (std::min<int64_t>(round.grantable, round.total_wanted) * asked + round.total_wanted - 1) /
      round.total_wanted;
  const int64_t fitting =
      offset < body.bytes ? static_cast<int64_t>((body.bytes - offset) / chunk_bytes_) : 0;
  auto count = static_cast<uint32_t>(
      std::min<int64_t>({usual, std::max<int64_t>(std::min(part, round.end - lowest), least_run_),
                         fitting, placer_.grantable(), slots_left}));
  const uint32_t bounces = buffers_.available(BufferPool::kBounce);
  const Placement placement = body.is_copy_only || body.data.is_staged()
                                  ? Placement::kCopy
                                  : choice_.PlacementOfRun(bounces >= count);
  if (placement == Placement::kCopy) count = defers ? 0 : std::min(count, bounces);
  if (count == 0 || (least_run_ > 1 && bounces == 0)) return false;
  if (held.lease == nullptr) Acquire(lane, now);
  if (held.lease == nullptr) return false;
  Lease& lease = *held.lease;
  if (!lease.lane.can_take_run()) {
    rare_.Note("lane_out_of_runs");
    return false;
  }
  if (placement == Placement::kCopy && choice_.placement() != placement) {
    rare_.Note("placement_fell_back");
  }

  // A lane that is running low cannot wait for the next report.
  if (round.is_sparing ? 2 * posted_ < window_ : 2 * held.posted() < wanted) {
    reporter_.ReportAtOnce();
  }
  reporter_.ReportSoon(now);
  placer_.Grant(count, placement != Placement::kCopy);
  log_.Add({lowest.wire(), held.end.wire(), lease.queue_pair->number(), lease.q_key,
            static_cast<uint16_t>(count), static_cast<uint8_t>(lane), FlagsOf(lowest, placement)});
  held.end += count;
  posted_ += count;
  const Run run{lowest, body.data + offset, count, chunk_bytes_, placement};
  if (defers) {
    rare_.Note("slots_deferred");
    lease.lane.Defer(run);
    return true;
  }
  std::array<verbs::ReceiveRequest, kMostRun> requests;  // NOLINT(*-member-init): Post() fills it.
  lease.lane.Post(run, lease.id.value(), requests);
  return GiveToDevice(lane, std::span(requests).first(count));
}

inline bool Granter::Defers(const HeldLane& lane, uint32_t asked) const {
  if (lane.lease == nullptr) return false;
  if (lane.lease->lane.deferred() > 0) return true;
  return is_paced_ && ample_ >= kLeastAmple && lane.posted() >= ample_ && asked > 2 * ample_;
}

// It takes no more of the pool's slots than the lane has just given back.
void Granter::PostDeferred(uint32_t lane) {
  Lease& lease = *lanes_[lane].lease;
  std::array<verbs::ReceiveRequest, kMostRun> room;  // NOLINT(*-member-init): filled before use.
  while (lease.lane.deferred() > 0 && lease.lane.in_device() < ample_) {
    const auto requests = std::span(room).first(
        std::min({lease.lane.deferred(), ample_ - lease.lane.in_device(), kMostRun}));
    lease.lane.PostDeferred(lease.id.value(), requests);
    if (!GiveToDevice(lane, requests)) return;
  }
}

inline bool Granter::GiveToDevice(uint32_t lane, std::span<const verbs::ReceiveRequest> requests) {
  pool_.OnSlotsPosted(static_cast<uint32_t>(requests.size()));
  if (lanes_[lane].lease->queue_pair->PostReceives(requests) == requests.size()) return true;
  rare_.Note("lane_post_refused");
  Flush(lane);
  return false;
}

uint8_t Granter::FlagsOf(ChunkNumber lowest, Placement placement) const {
  return (placement == Placement::kReverse ? wire::Grant::kDescending : 0) |
         (lowest >= placer_.bodies().announced() ? wire::Grant::kInAdvance : 0);
}

void Granter::Acquire(uint32_t lane, Time now) {
  const uint32_t path = lane % routes_.size();
  Lease* lease =
      routes_.is_port_up(path)
          ? pool_.Acquire(routes_.local_port(path), *this,
                          active_ && (held_.empty() || chunks_ >= kChunksWorthKey * held_.size()),
                          now)
          : nullptr;
  if (lease == nullptr) return;
  lease->connection = routes_.local().index;
  if (verbs::Seals* seals = routes_.seals()) seals->Lend(*lease->queue_pair, lease->connection);
  lease->stream = stream_;
  lease->number = lane;
  lanes_[lane].lease = lease;
  held_.Insert(lane);
}

void Granter::GrantWithoutLane() {
  const int64_t ahead = std::max(kSlotsPerWindow * window_, 4 * kFirstWanted);
  while (placer_.grantable() > 0 && !log_.full()) {
    const ChunkNumber lowest = placer_.granted();
    const int64_t room = ahead - (lowest - placer_.arrived().base());
    if (4 * room < ahead) return;
    const Body& body = placer_.bodies().Find(lowest);

    // By the time that a large message is announced, there may be a lane for it.
    if (lowest >= placer_.bodies().announced() && body.bytes > wire::kMaxSmallBytes) return;
    const auto count =
        std::min<int64_t>({room, placer_.grantable(), body.end - lowest, UINT16_MAX});
    rare_.Note("granted_without_lane");
    placer_.Grant(static_cast<uint32_t>(count), false);
    log_.Add({.chunk = lowest.wire(),
              .count = static_cast<uint16_t>(count),
              .lane = wire::Grant::kNoLane,
              .flags = FlagsOf(lowest, Placement::kCopy)});
    reporter_.ReportAtOnce();
  }
}

uint8_t Granter::LaneFlags() const {
  if (changed_[0] == all()) return wire::Summary::kAllLanes;
  const IndexSet repeats = (changed_[1] | changed_[2]) - changed_[0];
  return repeats.size() <= wire::kMostRepeats ? wire::Summary::kRepeatsLanes : 0;
}

void Granter::WriteLanes(wire::ReportWriter& report) {
  ChunkNumber known = placer_.arrived().base();
  const IndexSet repeats = LaneFlags() != 0 ? changed_[1] | changed_[2] : IndexSet{};
  for (const uint32_t index : changed_[0] | repeats) {
    const HeldLane& lane = lanes_[index];
    const std::byte* grh = lane.lease != nullptr ? lane.lease->lane.grh() : nullptr;
    const bool is_marked =
        grh != nullptr && verbs::HasEcnMark(grh, routes_.is_ipv4(index % routes_.size()));
    const auto flags = static_cast<uint8_t>((is_marked ? wire::LaneState::kMarked : 0) |
                                            (lane.posted() == 0 ? wire::LaneState::kEmpty : 0));
    report.Add(wire::kLanes, wire::LaneState{static_cast<uint8_t>(index), flags, lane.fillers,
                                             (lane.end - lane.posted()).wire(), lane.latest_chunk,
                                             lane.latest_stamp});
    // An idle lane's latest chunk can be laps old.
    const ChunkNumber latest = known.Nearest(lane.latest_chunk);
    if (latest >= known && latest < placer_.granted() && placer_.arrived().Contains(latest)) {
      known = latest + 1;
    }
  }
  changed_ = {IndexSet{}, changed_[0], changed_[1]};
  log_.Confirm(known);
}

}  // namespace mprud
