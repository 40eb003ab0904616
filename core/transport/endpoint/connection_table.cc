#include "core/transport/endpoint/connection_table.h"

#include <algorithm>

namespace mprud {
namespace {

// A repeat of a request older than these is offered to the caller again. If it is accepted, the
// peer resets it before it can carry anything.
constexpr size_t kRememberedRequests = 1024;

constexpr size_t kWokenAtOnce = 16;

void AddTo(ConnectionCounters& sum, const ConnectionCounters& one) {
  using C = ConnectionCounters;
  for (const auto count : {&C::messages_sent, &C::bytes_sent, &C::retransmissions, &C::fillers_sent,
                           &C::chunks_split, &C::messages_received, &C::bytes_received,
                           &C::chunks_in_place, &C::chunks_copied, &C::parked, &C::no_room,
                           &C::duplicates, &C::reports_sent, &C::lanes_flushed, &C::malformed}) {
    sum.*count += one.*count;
  }
  sum.limited += one.limited;
}

}  // namespace

// By an eighth, since doubling would add a fifth to what an idle peer costs.
void ConnectionTable::Grow() {
  const uint32_t room = size() + size() / 8 + 1;
  timers_.MakeRoomFor(room - 1);
  for (auto* list : {&awake_, &blocked_, &doomed_, &resources_.peers.woken()}) list->reserve(room);
  entries_.reserve(room);
}

Connection* ConnectionTable::Add(std::optional<uint64_t> nonce) {
  if (free_.empty()) {
    if (entries_.size() == resources_.setting.config.connections) return nullptr;
    if (entries_.size() == entries_.capacity()) Grow();
    free_.push_back(size());
    entries_.emplace_back();
    ++size_;
  }
  const ConnectionId id{free_.front(), resources_.random.Secret32() | 1};
  free_.pop_front();
  Entry& entry = entries_[id.index];
  entry.connection = std::make_unique<Connection>(resources_.connections, id);
  entry.token = id.token;
  entry.nonce = nonce.value_or(0);
  entry.has_nonce = nonce.has_value();
  if (nonce) requests_[*nonce] = id.index;
  ++resources_.counters.connections;
  Wake(id.index);
  return entry.connection.get();
}

void ConnectionTable::Remove(uint32_t index) {
  Entry& entry = entries_[index];
  if (entry.has_nonce && entry.connection->paths() == 0) {
    requests_.erase(entry.nonce);  // The caller never heard of it, so it may well be made again.
  } else if (entry.has_nonce) {
    requests_[entry.nonce] = kOver;
    old_requests_.push_back(entry.nonce);
    if (old_requests_.size() > kRememberedRequests) {
      requests_.erase(old_requests_.front());
      old_requests_.pop_front();
    }
  }
  half_open_.Release(entry.half_open, false);
  AddTo(removed_, entry.connection->counters());
  if (entry.connection->counters().bytes_sent > busiest_removed_.counters.bytes_sent) {
    busiest_removed_ = entry.connection->Inspect();
  }
  entry.connection.reset();
  if (resources_.ports.seals != nullptr) resources_.ports.seals->End(index);
  entry.streams = nullptr;
  timers_.Cancel(index);
  free_.push_back(index);
  --resources_.counters.connections;
}

std::optional<Connection*> ConnectionTable::FindRequest(uint64_t nonce) const {
  const auto found = requests_.find(nonce);
  if (found == requests_.end()) return std::nullopt;
  return found->second != kOver ? at(found->second) : nullptr;
}

bool ConnectionTable::MayHear(std::optional<Connection*> request) const {
  if (!request) return half_open_.TakesRequest(now_);
  const Connection* connection = *request;
  if (connection == nullptr) return true;
  if (connection->paths() == 0) return half_open_.TakesOffer(now_);
  return !connection->answers_repeats() || half_open_.MayAnswer(now_);
}

void ConnectionTable::ChargeForConnect(uint32_t index) {
  const Connection& connection = *at(index);
  if (connection.has_opened()) return;
  half_open_.Charge(entries_[index].half_open, connection.paths(), connection.answers_repeats(),
                    now_);
}

ConnectionCounters ConnectionTable::totals() const {
  ConnectionCounters sum = removed_;
  for (const Entry& entry : entries_) {
    if (entry.connection != nullptr) AddTo(sum, entry.connection->counters());
    if (entry.idle != nullptr) AddTo(sum, entry.idle->Unpack().facts.counters);
  }
  return sum;
}

ConnectionInfo ConnectionTable::Inspect(uint32_t index) const {
  const Entry& entry = entries_[index];
  if (entry.connection != nullptr) return entry.connection->Inspect();
  const auto [facts, contacts] = entry.idle->Unpack();
  return {.counters = facts.counters,
          .priority = facts.options.priority,
          .peer = contacts,
          .id = entry.idle->id()};
}

std::vector<ConnectionInfo> ConnectionTable::Busiest(size_t most) const {
  std::vector<std::pair<uint64_t, uint32_t>> ranked;  // Bytes and index.
  if (const uint64_t bytes = busiest_removed_.counters.bytes_sent) {
    ranked.emplace_back(bytes, size());
  }
  for (uint32_t index = 0; index < size(); ++index) {
    const Entry& entry = entries_[index];
    if (entry.idle != nullptr) {
      ranked.emplace_back(entry.idle->Unpack().facts.counters.bytes_sent, index);
    } else if (entry.connection != nullptr && entry.connection->has_opened()) {
      ranked.emplace_back(entry.connection->counters().bytes_sent, index);
    }
  }
  std::ranges::sort(ranked, std::greater());
  ranked.resize(std::min(ranked.size(), most));
  std::vector<ConnectionInfo> busiest;
  busiest.reserve(ranked.size());
  for (const auto& [bytes, index] : ranked) {
    busiest.push_back(index == size() ? busiest_removed_ : Inspect(index));
  }
  return busiest;
}

void ConnectionTable::Defer(Operation* operation) {
  resources_.counters.rare.Note("post_deferred");
  entries_[operation->event.connection.index].Prefetch();
  deferred_.Push(operation);
}

void ConnectionTable::HandOver() {
  while (!deferred_.empty()) {
    Operation* operation = deferred_.Pop();
    const uint32_t index = operation->event.connection.index;
    if (operation->event.kind == Event::Kind::kReceived) {
      at(index)->receives().Push(operation);
    } else {
      at(index)->Post(operation);
    }
    Wake(index);
  }
}

Connection* ConnectionTable::Unpack(uint32_t index) {
  Entry& entry = entries_[index];
  entry.connection = std::make_unique<Connection>(resources_.connections, *entry.idle, now_);
  entry.idle.reset();
  --resources_.counters.idle_connections;
  Wake(index);
  return entry.connection.get();
}

// The first to be served may take all the room, so they are drawn at random.
void ConnectionTable::WakeSomeBlocked() {
  for (size_t left = std::min(owed_a_turn_, kWokenAtOnce); left > 0; --left, --owed_a_turn_) {
    if (blocked_.size() > 1) {
      std::swap(blocked_.back(), blocked_[resources_.random.Below(blocked_.size())]);
    }
    entries_[blocked_.back()].is_blocked = false;
    Wake(blocked_.back());
    blocked_.pop_back();
  }
}

void ConnectionTable::Serve(uint32_t index, Time now) {
  Entry& entry = entries_[index];
  if (entry.idle != nullptr) {
    if (const std::optional<Time> deadline = entry.idle->Service(resources_.connections, now)) {
      return timers_.RingBy(index, *deadline, now);
    }
    Unpack(index);
  }
  Connection* connection = entry.connection.get();
  if (connection == nullptr) return;
  const Time deadline = connection->Service(now);
  if (entry.half_open.is_counted && connection->has_opened()) {
    half_open_.Release(entry.half_open, true);
  }
  if (connection->may_pack()) {
    entry.idle = connection->Pack();
    entry.connection.reset();
    entry.streams = nullptr;
    ++resources_.counters.idle_connections;
    return timers_.RingBy(index, entry.idle->Service(resources_.connections, now).value_or(now),
                          now);
  }
  entry.streams = connection->open_streams();
  timers_.RingBy(index, deadline, now);
  if (connection->has_vanished()) {
    Remove(index);
  } else if (connection->is_blocked() && !std::exchange(entry.is_blocked, true)) {
    blocked_.push_back(index);
  }
}

// An address handle is three pointers away, so a connection is fetched in steps while the three
// before it are served.
void ConnectionTable::PrefetchAfter(size_t turn) const {
  const auto cold = [&](size_t ahead) -> const Entry* {
    if (turn + ahead >= awake_.size()) return nullptr;
    const Entry& entry = entries_[awake_[turn + ahead]];
    return IsCold(entry) && entry.streams != nullptr ? &entry : nullptr;
  };
  if (const Entry* entry = cold(3)) entry->Prefetch();
  if (const Entry* entry = cold(2)) entry->streams->PrefetchPaths();
  if (const Entry* entry = cold(1)) entry->streams->PrefetchHandles();
}

// An answer on another connection goes ahead of their reports too.
void ConnectionTable::ServicePostponed(Time now) {
  std::ranges::rotate(awake_, awake_.begin() + std::exchange(postponed_, 0));
  resources_.receiving.has_caller_answered = true;
  Service(now);
  resources_.receiving.has_caller_answered = false;
}

void ConnectionTable::Service(Time now) {
  for (const uint32_t index : doomed_) Remove(index);
  doomed_.clear();
  while (timers_.earliest() <= now) Wake(timers_.Pop());
  const size_t blocked_before = blocked_.size();
  WakeSomeBlocked();

  for (std::vector<uint32_t>* woken :
       {&resources_.receiving.regions.claims.woken(), &resources_.peers.woken()}) {
    for (const uint32_t index : *woken) Wake(index);
    woken->clear();
  }
  resources_.connections.has_many_half_open =
      half_open_.has_many() || 2 * half_open_.requests() > resources_.setting.config.connections;
  for (size_t turn = 0; turn < awake_.size(); ++turn) {
    if (turn + 1 < awake_.size()) PrefetchAfter(turn);
    const uint32_t index = awake_[turn];
    Serve(index, now);
    entries_[index].is_awake = false;
    entries_[index].served_at = ++served_;
  }
  awake_.clear();
  if (blocked_.size() >= blocked_before) owed_a_turn_ = 0;
}

}  // namespace mprud
