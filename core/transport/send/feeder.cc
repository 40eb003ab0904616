#include "core/transport/send/feeder.h"

#include <algorithm>
#include <array>
#include <functional>

namespace mprud {
namespace {

// Slots cover the window in flight and the run being topped up. Spare ones let the window grow,
// but a slow path gets fewer, or it would still be working through them when the others are done.
constexpr double kLeastSlotsPerWindow = 1.5;
constexpr double kSpareWindows = 1.5;
constexpr double kSpareSlots = 2;

constexpr double kFewSlots = 12;

// Datagrams in flight on each path, up to which a lane drains about once a round trip.
constexpr uint32_t kMostRoaming = 8;
constexpr double kMostOverEven = 2;

// Paths that are compared for each run. The best of a few is nearly as good as the best of all.
constexpr uint32_t kChoices = 12;

constexpr uint32_t kLagsInWindow = 8;
constexpr uint32_t kRunsInPortion = 2;

}  // namespace

Feeder::Feeder(const Parts& parts, wire::Stream stream, uint32_t first_chunk, uint32_t chunk_bytes,
               bool is_forecast)
    : routes_(parts.routes),
      paths_(parts.paths),
      ledger_(parts.ledger),
      outlet_(parts.outlet),
      bodies_(parts.bodies),
      counters_(parts.counters),
      rare_(parts.rare),
      chunk_bytes_(chunk_bytes),
      stamps_bodies_(stream == wire::kAnswers),
      is_forecast_(is_forecast),
      granted_(ChunkNumber::First(first_chunk)),
      known_(granted_),
      homes_(wire::LaneCount(paths_.size())),
      lanes_at_home_(paths_.size()) {}

void Feeder::Reserve() {
  ledger_.ReserveForChunks();
  unsent_.Reserve();
  if (is_forecast_) early_.Reserve();
  lanes_.reserve(homes_.size());
  while (lanes_.size() < homes_.size()) {
    lanes_.push_back({LaneFeed(SlotNumber::First(known_.wire()), chunk_bytes_)});
    lanes_.back().feed.Reserve();
  }
}

Feeder::GrantResult Feeder::OnGrant(const wire::Grant& grant) {
  const ChunkNumber lowest = known_.Nearest(grant.chunk);
  if (lowest != known_) return lowest < known_ ? GrantResult::kKnown : GrantResult::kGap;
  const bool has_lane = grant.lane != wire::Grant::kNoLane;
  if (grant.count == 0 ||
      (has_lane && (grant.lane >= homes_.size() || !wire::IsLaneKey(grant.q_key)))) {
    return GrantResult::kInvalid;
  }
  const bool is_early = !early_.empty() || !Fits(grant);
  if (is_early && !is_forecast_) return GrantResult::kInvalid;

  // The report that made room for it has been overtaken or lost.
  if (lowest + grant.count > ledger_.chunks().limit() || early_.full()) return GrantResult::kGap;
  if (lanes_.empty()) Reserve();
  known_ += grant.count;
  if (is_early) {
    rare_.Note("grant_before_message");
    early_.Push(grant);
  } else {
    Take(grant);
  }
  return GrantResult::kTaken;
}

// One for a message that was guessed wrong may never fit. The receiver then asks for a new epoch.
bool Feeder::Fits(const wire::Grant& grant) {
  if (granted_ == bodies_.end()) return false;
  const Body& body = bodies_.Find(granted_);
  return granted_ + grant.count <= body.end &&
         (body.is_awaited || (grant.flags & wire::Grant::kInAdvance) == 0);
}

void Feeder::Take(const wire::Grant& grant) {
  const ChunkNumber lowest = granted_;
  const ChunkNumber end = lowest + grant.count;
  if (grant.lane == wire::Grant::kNoLane) {
    unsent_.Add(lowest, end);
  } else {
    const Body& body = bodies_.Find(lowest);
    LaneFeed& feed = lanes_[grant.lane].feed;
    if (grant.slot != feed.end().wire()) {
      rare_.Note("slots_renumbered");
      feed.Renumber(SlotNumber::First(grant.slot), Skipper());
    }
    const bool descends = (grant.flags & wire::Grant::kDescending) != 0;
    const ChunkNumber first = descends ? end - 1 : lowest;
    feed.Add({feed.end(), first, body.data + body.OffsetOf(first, chunk_bytes_), grant.count,
              static_cast<int16_t>(descends ? -1 : 1)},
             grant.queue_pair, grant.q_key, Skipper());
    active_.Insert(grant.lane);
  }
  granted_ = end;
}

void Feeder::OnLaneState(const wire::LaneState& state) {
  if (state.lane >= lanes_.size()) return;
  LaneFeed& feed = lanes_[state.lane].feed;
  feed.OnTold(state.consumed, (state.flags & wire::LaneState::kEmpty) != 0, Skipper());
  if (feed.drained()) active_.Erase(state.lane);
}

void Feeder::OnMoved(const Body& body) {
  for (FedLane& lane : lanes_) lane.feed.OnMoved(body.first, body.end, body.data);
}

void Feeder::Plan(std::span<uint16_t> slots) {
  // With every path down there is nothing to choose between, and no reason to flush anything.
  const IndexSet usable = paths_.chosen().empty() ? paths_.all() : paths_.chosen();

  std::ranges::fill(lanes_at_home_, IndexSet{});
  std::ranges::fill(slots, 0);
  uint32_t host = 0;
  for (uint32_t lane = 0; lane < homes_.size(); ++lane) {
    const uint32_t own = lane % paths_.size();
    const IndexSet reaching = usable & routes_.ToSamePortAs(own);
    homes_[lane] = own;
    if (reaching.empty()) continue;
    if (!reaching.Contains(own)) homes_[lane] = host = reaching.After(host);
    lanes_at_home_[homes_[lane]].Insert(lane);
  }
  const double usual = 1 + kSpareSlots +
                       (kLeastSlotsPerWindow + kSpareWindows) * paths_.load().window().bytes() /
                           (chunk_bytes_ + kDatagramOverhead) / static_cast<double>(homes_.size());
  for (const uint32_t path : usable) {
    const IndexSet lanes = lanes_at_home_[path];
    const double pace = paths_.Pace(path);
    const double chunks =
        paths_.load().share(path) / (chunk_bytes_ + kDatagramOverhead) / lanes.size();
    const double wanted =
        1 + chunks * kLeastSlotsPerWindow + pace * (kSpareWindows * chunks + kSpareSlots);
    // Lanes that hardly differ get the same, or the wish would change with every weight.
    for (const uint32_t lane : lanes) {
      slots[lane] = static_cast<uint16_t>(wanted < kFewSlots && usual < kFewSlots &&
                                                  (pace > 0.5 || paths_.is_sprayed())
                                              ? usual
                                              : std::min<double>(wanted, UINT16_MAX));
    }
  }
}

// Returns the lanes that are aligned, and have slots to feed.
inline IndexSet Feeder::Repair(Time now) {
  for (; !early_.empty() && Fits(early_.front()); early_.Pop()) Take(early_.front());
  IndexSet aligned;
  for (const uint32_t lane : active_) {
    LaneFeed& feed = lanes_[lane].feed;
    // The report with its count of slots was lost, and an old count would look like a loss.
    const int64_t behind = ledger_.untold_lanes().Contains(lane)
                               ? 0
                               : feed.Realign(ledger_.expected_on(lane), Skipper());
    if ((behind == 0 || MakeUp(lane, behind, now)) && feed.has_unfed()) aligned.Insert(lane);
  }
  if (!unsent_.empty() || !ledger_.lost_chunks().empty()) SendOwedInPieces(now);
  return aligned;
}

void Feeder::Transmit(Time now) {
  IndexSet aligned = Repair(now);
  if (aligned.empty()) return;
  if (paths_.load().window().is_paced() || paths_.size() > kManyPaths) FeedInOrder(aligned, now);
  FeedBeyondShares(FeedByShares(aligned, now), now);
}

bool Feeder::TransmitPortion(uint32_t most, Time now) {
  const uint32_t run = (most + kRunsInPortion - 1) / kRunsInPortion;
  for (IndexSet lanes = Repair(now); paths_.load().Room(now) > 0;) {
    const std::optional<uint32_t> lane = SafestLane(lanes, now);
    if (!lane || most == 0) return lane.has_value();
    const std::optional<uint32_t> path = ProvenCarrier(*lane);
    const uint32_t room = path ? outlet_.ChunksWithin(paths_.load().Room(now), *path) : 0;
    const uint32_t fed =
        path && room > 0 ? Feed(*lane, *path, std::min({room, run, most}), now) : 0;
    most -= fed;
    if (fed == 0 || !lanes_[*lane].feed.has_unfed()) lanes.Erase(*lane);
  }
  return false;
}

// An idle lane can take any path. A busy one adds to what is at stake on its own.
std::optional<uint32_t> Feeder::SafestLane(IndexSet lanes, Time now) const {
  enum class Risk : uint8_t { kNone, kOnProvenPath, kOnUntriedPath, kOnHotPath };
  const IndexSet good = paths_.good();
  const IndexSet proven = paths_.proven();
  const Time overdue = now - 2 * paths_.round_trip();  // A crowd's queues are restless.
  std::optional<uint32_t> safest;
  std::pair<Risk, ChunkNumber> least;
  for (const uint32_t lane : lanes) {
    std::pair rank(Risk::kNone, lanes_[lane].feed.next_chunk());
    if (ledger_.expected_on(lane) > 0) {
      const uint32_t path = lanes_[lane].path;
      if (!paths_.open().Contains(path) || ledger_.HoldsOlder(path, overdue)) continue;
      rank.first = proven.Contains(path) ? Risk::kOnProvenPath : Risk::kOnUntriedPath;
      if (!good.Contains(path)) rank.first = Risk::kOnHotPath;
    }
    if (safest && rank >= least) continue;
    safest = lane;
    least = rank;
  }
  return safest;
}

// With so little in flight, a few paths are enough. One that has just delivered is known to work,
// while each that is tried afresh may cross a slow or dead link.
std::optional<uint32_t> Feeder::ProvenCarrier(uint32_t lane) const {
  if (ledger_.expected_on(lane) > 0) return lanes_[lane].path;
  const IndexSet reaching = paths_.open() & routes_.ToSamePortAs(homes_[lane]);
  if (reaching.empty()) return std::nullopt;
  const IndexSet good = (reaching & paths_.good()).empty() ? reaching : reaching & paths_.good();
  IndexSet free;
  for (const uint32_t path : good& paths_.proven()) {
    if (paths_.load().in_flight(path) == 0) free.Insert(path);
  }
  return paths_.load().Emptiest(free.empty() ? good : free, kChoices);
}

// Fills the slots that losses have left behind, and returns whether the lane is aligned again.
bool Feeder::MakeUp(uint32_t lane, int64_t behind, Time now) {
  const std::optional<uint32_t> path = CarrierOf(lane, now);
  if (!path) return false;
  const LaneFeed& feed = lanes_[lane].feed;
  lanes_[lane].path = *path;
  for (; behind > 0; --behind) {
    const ChunkNumber own = feed.ChunkBehind(behind);
    if (const std::optional<ChunkNumber> chunk = IsOwed(own) ? own : LowestOwed()) {
      if (outlet_.ChunksWithin(paths_.load().Room(now), *path) == 0) return false;
      const auto [bytes, is_repair] = TakeOwed(*chunk);
      rare_.Note("chunk_into_spare_slot");
      outlet_.SendChunks(*path, lane, feed, {{}, *chunk, bytes, 1, 1}, is_repair, now);
    } else {
      if (outlet_.QueueRoom(*path) == 0) return false;
      outlet_.SendFiller(*path, lane, feed, now);
      ++counters_.fillers_sent;
    }
  }
  return true;
}

void Feeder::SendOwedInPieces(Time now) {
  while (const std::optional<ChunkNumber> chunk = LowestOwed()) {
    std::optional<uint32_t> path = outlet_.PickPath(paths_.proven(), now);
    if (!path) path = outlet_.PickPath(paths_.open(), now);
    if (!path) return;
    const auto [bytes, is_repair] = TakeOwed(*chunk);
    outlet_.SendPieces(*path, *chunk, bytes, is_repair, now);
    ++counters_.chunks_split;
    rare_.Note("chunk_in_pieces");
  }
}

// With many paths, or a window that is spread over a long round trip, most paths have room. The
// emptiest would run ahead, and the first message would end only with the last. So the lowest chunk
// goes first.
void Feeder::FeedInOrder(IndexSet& lanes, Time now) {
  const Load& load = paths_.load();
  if (load.Room(now) <= 0) return;
  const bool is_paced = load.window().is_paced();
  const bool has_many = paths_.size() > kManyPaths;

  // The share of one among many long paths may be far less than its lane was granted.
  const IndexSet unbound = is_paced && has_many ? paths_.good() : IndexSet{};
  const int64_t most_lag = paths_.window_datagrams() / kLagsInWindow;
  const Time overdue = now - paths_.round_trip() * 3 / 2;

  // A heap of next chunks, each with its lane in the low bits.
  std::array<uint64_t, wire::kMaxPaths> heap;  // NOLINT(*-member-init): read only where set.
  const auto key = [this](uint32_t lane) {
    return lanes_[lane].feed.next_chunk().value() * wire::kMaxPaths + lane;
  };
  auto end = heap.begin();
  for (const uint32_t lane : lanes) *end++ = key(lane);
  std::make_heap(heap.begin(), end, std::greater());
  while (end != heap.begin() && load.Room(now) > 0) {
    std::pop_heap(heap.begin(), end--, std::greater());
    const auto lane = static_cast<uint32_t>(*end % wire::kMaxPaths);
    const bool is_idle = ledger_.expected_on(lane) == 0;
    uint32_t path = is_idle ? homes_[lane] : lanes_[lane].path;
    if (is_idle && has_many && !unbound.Contains(path)) {
      path = CarrierBeyondShare(lane).value_or(path);
    }
    // Within a small share it would trickle, and its message would end long after later ones.
    const bool lags = has_many && fed_ - lanes_[lane].feed.next_chunk() > most_lag &&
                      paths_.bearable().Contains(path) && !ledger_.HoldsOlder(path, overdue);
    const double bytes = unbound.Contains(path) || lags ? load.Room(now) : load.Room(path, now);
    const uint32_t room = paths_.open().Contains(path) ? outlet_.ChunksWithin(bytes, path) : 0;
    if (room == 0 || Feed(lane, path, room, now) == 0) continue;
    if (lanes_[lane].feed.has_unfed()) {
      *end++ = key(lane);
      std::push_heap(heap.begin(), end, std::greater());
    } else {
      lanes.Erase(lane);
    }
  }
}

// Returns the lanes that still have slots to feed.
IndexSet Feeder::FeedByShares(IndexSet lanes, Time now) {
  const Load& load = paths_.load();
  if (load.Room(now) <= 0) return lanes;
  const bool roams = Roams();
  IndexSet strays;  // They have nothing in flight, and are not bound to their homes.
  for (const uint32_t lane : lanes) {
    if (ledger_.expected_on(lane) == 0 && (roams || IsBusy(homes_[lane]))) strays.Insert(lane);
  }
  IndexSet paths = paths_.open();

  // Near the end, a chunk on a hot path would be the one that everything waits for.
  if (IsNearTheEnd() && !(paths & paths_.good()).empty()) paths = paths & paths_.good();
  while (!paths.empty() && !lanes.empty() && !(roams && strays.empty())) {
    const uint32_t path = load.Emptiest(paths);
    paths.Erase(path);
    uint32_t room = outlet_.ChunksWithin(load.Room(path, now), path);
    if (load.Room(path, now) <= 0) break;
    IndexSet own = LanesFor(path, roams ? strays : lanes, strays);
    while (room > 0 && !own.empty()) {
      // The lane with least in flight goes first, so that a loss misplaces as little as it can.
      // Under a small window they are all idle, and the lowest chunk must not be left behind.
      const auto rank = [this](uint32_t one) {
        return std::pair(ledger_.expected_on(one), lanes_[one].feed.next_chunk());
      };
      uint32_t lane = *own.begin();
      uint32_t sharing = 1;
      for (const uint32_t other : own - IndexSet::Of(lane)) {
        if (rank(other) < rank(lane)) lane = other;
        ++sharing;
      }
      room -= Feed(lane, path, (room + sharing - 1) / sharing, now);
      strays.Erase(lane);
      if (!lanes_[lane].feed.has_unfed()) lanes.Erase(lane);
      if (roams || !lanes.Contains(lane)) own.Erase(lane);
    }
  }
  return lanes;
}

// The path's own lanes, unless a stray one has a lower chunk to send.
IndexSet Feeder::LanesFor(uint32_t path, IndexSet lanes, IndexSet strays) const {
  IndexSet own;
  ChunkNumber lowest{UINT64_MAX};
  for (const uint32_t lane : lanes& lanes_at_home_[path]) {
    if (ledger_.expected_on(lane) > 0 && lanes_[lane].path != path) continue;
    own.Insert(lane);
    lowest = std::min(lowest, lanes_[lane].feed.next_chunk());
  }
  const IndexSet same_port = routes_.ToSamePortAs(path);
  for (const uint32_t lane : strays) {
    const FedLane& fed = lanes_[lane];
    if (fed.feed.next_chunk() >= lowest || !same_port.Contains(homes_[lane])) continue;
    own = IndexSet::Of(lane);
    lowest = fed.feed.next_chunk();
  }
  return own;
}

// The window has room that no path can use within its share, for want of a lane with slots. It
// goes to the lanes that have least in flight for what they still have to send.
void Feeder::FeedBeyondShares(IndexSet lanes, Time now) {
  const Load& load = paths_.load();
  if (load.Room(now) <= 0) return;
  const auto open_on = [this](uint32_t lane) {
    return static_cast<double>(lanes_[lane].feed.unfed() + ledger_.expected_on(lane));
  };
  double open = 0;
  double in_flight = 0;
  IndexSet carried;
  for (const uint32_t lane : lanes) {
    if (!CarrierBeyondShare(lane)) continue;
    carried.Insert(lane);
    open += open_on(lane);
    in_flight += ledger_.expected_on(lane);
  }
  const double datagram_bytes = chunk_bytes_ + kDatagramOverhead;
  const double part = (in_flight + load.Room(now) / datagram_bytes) / open;

  // A loss misplaces all that follows it on its lane, so a few must not stand in for many.
  // Nor must one long path take it all, while the others await the answer to a probe.
  const double most = Roams() || load.window().is_paced()
                          ? 1 + kMostOverEven * paths_.window_datagrams() / active_.size()
                          : open;
  std::array<double, wire::kMaxPaths> due;  // NOLINT(*-member-init): read only where set.
  for (const uint32_t lane : carried) due[lane] = std::min(part * open_on(lane), most);

  // One run at a time, so that a later message does not hold up an earlier one.
  while (!carried.empty()) {
    for (const uint32_t lane : IndexSet(carried)) {
      const uint32_t path = CarrierBeyondShare(lane).value_or(0);
      const double bytes = (due[lane] - ledger_.expected_on(lane)) * datagram_bytes;
      const uint32_t room = outlet_.ChunksWithin(std::min(bytes, load.Room(now)), path);
      const uint32_t fed = room > 0 ? Feed(lane, path, room, now) : 0;
      if (fed == 0 || fed == room || !lanes_[lane].feed.has_unfed()) carried.Erase(lane);
    }
  }
}

std::optional<uint32_t> Feeder::CarrierBeyondShare(uint32_t lane) const {
  const FedLane& fed = lanes_[lane];
  if (ledger_.expected_on(lane) == 0) {
    const IndexSet same_port = routes_.ToSamePortAs(homes_[lane]);
    IndexSet good = paths_.good() & same_port;

    // No other port can take these chunks, so they must not wait for a good path to this one.
    if (good.empty() && !paths_.good().empty()) good = paths_.open() & same_port;
    // A crowd has few datagrams in flight, and each counts.
    const uint32_t choices = paths_.load().is_crowded() ? IndexSet::kCapacity : kChoices;
    return good.empty() ? std::nullopt : std::optional(paths_.load().Emptiest(good, choices));
  }

  // A lane that is away stays there only while its home has no need of it.
  const bool may_stay =
      fed.path == homes_[lane] || Roams() || IsNearTheEnd() || IsBusy(homes_[lane]);
  // It cannot move before it has drained, and its last chunks must not trickle.
  const IndexSet carriers = IsNearTheEnd() ? paths_.open() : paths_.bearable();
  return may_stay && carriers.Contains(fed.path) ? std::optional(fed.path) : std::nullopt;
}

// Homes mean nothing to lanes that are few, or that drain every round trip.
bool Feeder::Roams() const {
  return paths_.size() > kManyPaths && (2 * active_.size() <= paths_.size() ||
                                        paths_.window_datagrams() <= kMostRoaming * paths_.size());
}

bool Feeder::IsBusy(uint32_t path) const {
  return !paths_.open().Contains(path) || 2 * paths_.load().Shortfall(path) < chunk_bytes_;
}

// Returns how many chunks it sent.
uint32_t Feeder::Feed(uint32_t lane, uint32_t path, uint32_t most, Time now) {
  LaneFeed& feed = lanes_[lane].feed;
  const LaneFeed::Stretch chunks = feed.Feed(most);
  // Only a peer that acknowledges what was never sent gets here, and the buffer may be gone.
  if (chunks.highest() < ledger_.chunks().base()) [[unlikely]] {
    return 0;
  }
  lanes_[lane].path = path;
  fed_ = std::max(fed_, chunks.highest());
  if (stamps_bodies_) bodies_.Find(chunks.chunk).ticket = routes_.ticket();
  outlet_.SendChunks(path, lane, feed, chunks, false, now);
  return chunks.count;
}

// The path that may add to the lane now. An idle lane gets one with room in its window.
std::optional<uint32_t> Feeder::CarrierOf(uint32_t lane, Time now) {
  const FedLane& fed = lanes_[lane];
  if (ledger_.expected_on(lane) > 0) {
    const bool may_stay = fed.path == homes_[lane] || Roams() || IsBusy(homes_[lane]);
    if (!may_stay || !paths_.open().Contains(fed.path)) return std::nullopt;
    return fed.path;
  }
  if (paths_.proven().Contains(homes_[lane]) && outlet_.CanSendShared(homes_[lane], now)) {
    return homes_[lane];
  }
  const IndexSet same_port = routes_.ToSamePortAs(homes_[lane]);
  const std::optional<uint32_t> path = outlet_.PickPath(paths_.proven() & same_port, now);
  return path ? path : outlet_.PickPath(paths_.open() & same_port, now);
}

std::optional<ChunkNumber> Feeder::LowestOwed() {
  // Something lost may have turned up since.
  const auto lowest = [this](auto& backlog) -> std::optional<ChunkNumber> {
    while (!backlog.empty()) {
      const ChunkNumber chunk = backlog.Lowest();
      if (!ledger_.chunks().Contains(chunk)) return chunk;
      backlog.Remove(chunk);
    }
    return std::nullopt;
  };
  const std::optional<ChunkNumber> lost = lowest(ledger_.lost_chunks());
  return lost ? lost : lowest(unsent_);
}

bool Feeder::IsOwed(ChunkNumber chunk) const {
  return (ledger_.lost_chunks().Contains(chunk) || unsent_.Contains(chunk)) &&
         !ledger_.chunks().Contains(chunk);
}

std::pair<Memory, bool> Feeder::TakeOwed(ChunkNumber chunk) {
  Body& body = bodies_.Find(chunk);
  body.ticket = routes_.ticket();
  const bool is_repair = ledger_.lost_chunks().Contains(chunk);
  if (is_repair) {
    ledger_.lost_chunks().Remove(chunk);
    body.is_repaired = true;
    ++counters_.retransmissions;
  } else {
    unsent_.Remove(chunk);
  }
  return {body.data + body.OffsetOf(chunk, chunk_bytes_), is_repair};
}

}  // namespace mprud
