#include "frontends/c/router.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "frontends/c/errors.h"

namespace mprud::library {
namespace {

static_assert(MPRUD_MAX_PARTS == kMaxParts && MPRUD_MAX_UNREGISTERED == kMaxUnregistered &&
              MPRUD_MAX_PRIVATE_DATA == Endpoint::kMaxPrivateData);

uint64_t TagOf(const Entry& entry) { return reinterpret_cast<uintptr_t>(&entry); }

Part PartOf(const mprud_buffer& buffer) {
  const bool has_region = buffer.region != nullptr && buffer.length > 0;
  return {{static_cast<const std::byte*>(buffer.data), buffer.length},
          has_region ? RegionOf(buffer.region)->memory.get() : nullptr};
}

// Of an operation that the core takes in one piece.
Part OnlyPartOf(const Entry& entry) {
  if (entry.staged) return {{entry.staged.bytes, entry.staged.length}, entry.staged.memory};
  const mprud_operation& operation = entry.operation;
  return PartOf(operation.part_count > 0 ? *operation.parts : operation.buffer);
}

bool Scatter(std::span<const std::byte> bytes, std::span<const mprud_buffer> parts) {
  for (const mprud_buffer& part : parts) {
    const size_t count = std::min(part.length, bytes.size());
    if (!CopyFor(part, const_cast<void*>(part.data), bytes.data(), count).ok()) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

uint16_t PoolOf(const Entry& entry) { return static_cast<uint16_t>(entry.operation.pool); }

Work::Kind WorkKindOf(uint16_t kind) {
  switch (kind) {
    case MPRUD_SEND:
      return Work::Kind::kSend;
    case MPRUD_WRITE:
      return Work::Kind::kWrite;
    case MPRUD_READ:
      return Work::Kind::kRead;
    case MPRUD_FETCH_ADD:
      return Work::Kind::kFetchAdd;
    default:
      return Work::Kind::kCompareSwap;
  }
}

void CountUses(const Entry& entry, int change) {
  entry.queue->usage().operations += change;
  const auto count = [change](const mprud_buffer& buffer) {
    if (buffer.region != nullptr) RegionOf(buffer.region)->uses += change;
  };
  if (entry.operation.part_count > 0) [[unlikely]] {
    std::ranges::for_each(BuffersOf(entry.operation), count);
  } else if (entry.operation.buffer.length > 0) {
    count(entry.operation.buffer);
  }
}

}  // namespace

[[gnu::flatten]] void Router::Admit(Entry* entry) {
  CountUses(*entry, 1);
  entry->older = newest_;
  entry->newer = nullptr;
  (newest_ != nullptr ? newest_->newer : oldest_) = entry;
  newest_ = entry;
  Attempt([&] {
    if (const Status status = Post(*entry); !status.ok()) Refuse(entry, status.code());
  });
  if (core_ == nullptr) [[unlikely]] {
    FailOperations();
    NotifyQueues();
  }
}

Status Router::Post(const Entry& entry) {
  const mprud_operation& operation = entry.operation;
  const bool is_receive = operation.kind == MPRUD_RECEIVE;
  if (!is_receive && (operation.kind != MPRUD_SEND || operation.part_count > 1 ||
                      (operation.flags & MPRUD_IMMEDIATE) != 0)) {
    return PostWork(entry);
  }
  const ConnectionId id = IdOf(operation.connection);
  const Part part = OnlyPartOf(entry);
  if (is_receive) {
    const std::span buffer(const_cast<std::byte*>(part.bytes.data()), part.bytes.size());
    return operation.connection == 0
               ? core_->ReceiveShared(buffer, part.region, TagOf(entry), PoolOf(entry))
               : core_->Receive(id, buffer, part.region, TagOf(entry));
  }
  return core_->Send(id, part.bytes, part.region, TagOf(entry));
}

[[gnu::noinline, gnu::flatten]] Status Router::PostWork(const Entry& entry) {
  const mprud_operation& operation = entry.operation;
  const ConnectionId id = IdOf(operation.connection);
  const bool has_immediate = (operation.flags & MPRUD_IMMEDIATE) != 0;
  const auto post = [&](std::span<const Part> parts) {
    return core_->Post(
        id, {.kind = WorkKindOf(operation.kind),
             .parts = parts,
             .key = operation.key,
             .address = operation.address,
             .immediate = has_immediate ? std::optional(operation.immediate) : std::nullopt,
             .operand = operation.operand,
             .expected = operation.expected,
             .tag = TagOf(entry)});
  };
  const std::span<const mprud_buffer> buffers = BuffersOf(operation);
  if (entry.staged || buffers.size() == 1) return post(std::array{OnlyPartOf(entry)});
  if (buffers.empty()) return post({});
  std::array<Part, kMaxParts> parts;
  std::ranges::transform(buffers, parts.begin(), PartOf);
  return post(std::span(parts).first(buffers.size()));
}

[[gnu::noinline]] void Router::Refuse(Entry* entry, Code code) {
  const ConnectionId id = IdOf(entry->operation.connection);
  const Link* link = Find(id);
  if (code == Code::kNotConnected && link != nullptr && link->role != Link::Role::kRequested) {
    return refused_[id.index].Push(entry);
  }
  entry->is_late = link == nullptr;
  Finish(entry, {.code = code, .connection = id});
}

[[gnu::noinline]] Code Router::FinishParts(const Entry& entry, const Event& event) {
  const bool has_failed = entry.staged && event.kind == Event::Kind::kReceived &&
                          event.code == Code::kOk &&
                          !Scatter({entry.staged.bytes, event.size}, BuffersOf(entry.operation));
  CountUses(entry, -1);
  budget_.Give(CostOf(entry.operation));
  return has_failed ? Code::kDeviceFailure : event.code;
}

void Router::Finish(Entry* entry, const Event& event) {
  Code code = event.code;
  if (entry->operation.part_count == 0) [[likely]] {
    CountUses(*entry, -1);
    budget_.Give(1);
  } else {
    code = FinishParts(*entry, event);
  }
  (entry->older != nullptr ? entry->older->newer : oldest_) = entry->newer;
  (entry->newer != nullptr ? entry->newer->older : newest_) = entry->older;
  const bool notified = event.kind == Event::Kind::kNotified;
  entry->event = {.kind = notified ? uint16_t{MPRUD_NOTIFIED} : entry->operation.kind,
                  .flags = static_cast<uint16_t>(event.has_immediate ? MPRUD_IMMEDIATE : 0),
                  .status = StatusOf(code),
                  .connection = NameOf(event.connection),
                  .context = entry->operation.context,
                  .length = event.size,
                  .value = event.value};
  Deliver(*entry->queue, entry);
}

void Router::Deliver(Queue& queue, Entry* entry) {
  if (!queue.usage().has_news && !entry->is_silent()) {
    queue.usage().has_news = true;
    queue.usage().next_with_news = std::exchange(with_news_, &queue);
  }
  queue.Deliver(entry);
}

bool Router::Turn(Time now) {
  core_->Progress(now);
  const bool any = Dispatch();
  courtesy_.OnTurn(now, any);
  if (lookout_ != nullptr) [[unlikely]] {
    lookout_->AfterTurn(*core_, any, now);
  }
  return any;
}

// A yield can cost a whole time slice on a busy machine, so there is none while data moves.
void Router::YieldIfIdle() {
  if (courtesy_.is_early()) return;
  const Time due = deadline();
  const EndpointCounters counters = core_->counters();
  const std::tuple pulse(due, counters.transmissions_in_flight, counters.slots_posted);
  if (std::exchange(pulse_, pulse) != pulse || due <= turned_at()) courtesy_.OnWork();
  if (courtesy_.Offers()) sched_yield();
}

[[gnu::flatten]] bool Router::Dispatch() {
  bool any = false;
  for (size_t count = core_->Poll(events_); count > 0; count = core_->Poll(events_)) {
    any = true;
    for (const Event& event : std::span(events_).first(count)) {
      if (event.ends_operation()) [[likely]] {
        Finish(reinterpret_cast<Entry*>(event.tag), event);
      } else if (event.kind == Event::Kind::kConnectRequest) {
        OnRequest(event);
      } else {
        OnConnectionEvent(event);
      }
    }
  }
  NotifyQueues();
  return any;
}

// Once for each queue, so that a sleeper wakes to all its events.
void Router::NotifyQueues() {
  while (Queue* queue = with_news_) {
    with_news_ = queue->usage().next_with_news;
    queue->usage().has_news = false;
    queue->Notify();
  }
}

[[gnu::noinline]] void Router::FailOperations() {
  while (Entry* entry = oldest_) {
    Finish(entry, {.code = Code::kDeviceFailure, .connection = IdOf(entry->operation.connection)});
  }
}

[[gnu::noinline]] void Router::Stop() {
  core_.reset();
  refused_.clear();
  FailOperations();
  try {
    for (uint32_t index = 0; index < links_.size(); ++index) {
      const Link& link = links_[index];
      if (link.role == Link::Role::kRequested) continue;
      Announce(
          *link.queue, MPRUD_CLOSED,
          {.code = Code::kDeviceFailure, .connection = {index, link.token}, .tag = link.context},
          false);
    }
  } catch (const std::bad_alloc&) {
    // Even the core's memory was not enough. Polls will fail all the same.
  }
  NotifyQueues();
  has_stopped_ = true;
  on_stop_();
}

[[gnu::noinline]] void Router::OnRequest(const Event& event) {
  // Strangers must not be able to fill the memory of a listener that does not poll.
  if (listener_ == nullptr || listener_->unread_notices() > most_notices_) {
    static_cast<void>(core_->Reject(event.connection));
    return;
  }
  Bind(event.connection, listener_, Link::Role::kRequested);
  Announce(*listener_, MPRUD_CONNECT_REQUEST, event, true);
}

[[gnu::noinline]] void Router::OnConnectionEvent(const Event& event) {
  const Link* link = Find(event.connection);
  if (link == nullptr) return;
  const bool is_connecting = link->role == Link::Role::kConnecting;
  if (event.kind == Event::Kind::kConnected) {
    return Announce(*link->queue, MPRUD_CONNECTED, event, is_connecting);
  }
  if (auto refused = refused_.extract(event.connection.index)) {
    while (!refused.mapped().empty()) {
      Finish(refused.mapped().Pop(), {.code = Code::kNotConnected, .connection = event.connection});
    }
  }
  Announce(*link->queue, MPRUD_CLOSED, event, is_connecting && event.code == Code::kRejected);
  Bind(event.connection, nullptr, {});
}

void Router::Announce(Queue& queue, mprud_kind kind, const Event& event, bool with_private_data) {
  auto entry = std::make_unique<Entry>();
  if (with_private_data) {
    Result<ConnectionInfo> info = core_->Inspect(event.connection);
    if (info.ok()) entry->private_data = std::move(info->private_data);
  }
  entry->event = {
      .kind = static_cast<uint16_t>(kind),
      .flags = static_cast<uint16_t>(event.code == Code::kDataLost ? MPRUD_DATA_LOST : 0),
      .status = StatusOf(event.code),
      .connection = NameOf(event.connection),
      .context = event.tag,
      .length = entry->private_data.size(),
      .value = event.value,
      .data = entry->private_data.data()};
  queue.OnNotice();
  Deliver(queue, entry.release());
}

Router::Link* Router::Find(ConnectionId id) {
  if (id.index >= links_.size()) return nullptr;
  Link& link = links_[id.index];
  return link.queue != nullptr && link.token == id.token ? &link : nullptr;
}

// An unanswered request does not count as a use, or strangers could keep a queue from closing.
void Router::Bind(ConnectionId id, Queue* queue, Link::Role role, uint64_t context) {
  if (id.index >= links_.size()) links_.resize(id.index + 1);
  Link& link = links_[id.index];
  if (link.role != Link::Role::kRequested) --link.queue->usage().connections;
  link = {queue, id.token, role, context};
  if (link.role != Link::Role::kRequested) ++link.queue->usage().connections;
}

Result<ConnectionId> Router::Connect(Queue& queue, const EndpointAddress& peer,
                                     std::span<const std::byte> private_data,
                                     const ConnectionOptions& options) {
  Result<ConnectionId> id = core_->Connect(peer, private_data, options);
  if (id.ok()) Bind(*id, &queue, Link::Role::kConnecting, options.tag);
  return id;
}

Status Router::Accept(Queue& queue, ConnectionId id, std::span<const std::byte> private_data,
                      const ConnectionOptions& options) {
  Status status = core_->Accept(id, private_data, options);
  if (status.ok()) Bind(id, &queue, Link::Role::kAccepted, options.tag);
  return status;
}

Status Router::Reject(ConnectionId id, std::span<const std::byte> private_data) {
  Status status = core_->Reject(id, private_data);
  if (status.ok()) Bind(id, nullptr, {});
  return status;
}

bool Router::TryCancel(const Entry& entry) {
  const mprud_connection connection = entry.operation.connection;
  return entry.operation.kind == MPRUD_RECEIVE &&
         core_->CancelReceive(connection != 0 ? std::optional(IdOf(connection)) : std::nullopt,
                              TagOf(entry), PoolOf(entry));
}

bool Router::Cancel(const Queue& queue, mprud_connection connection, uint64_t context) {
  for (const Entry* entry = oldest_; entry != nullptr; entry = entry->newer) {
    if (entry->queue == &queue && entry->operation.connection == connection &&
        entry->operation.context == context && TryCancel(*entry)) {
      Dispatch();
      return true;
    }
  }
  return false;
}

std::vector<ConnectionId> Router::EvictIf(Eviction eviction,
                                          const std::function<bool(const Entry&)>& uses) {
  Dispatch();
  std::vector<ConnectionId> ids;
  std::vector<uint64_t> taken;
  for (const Entry* entry = oldest_; entry != nullptr; entry = entry->newer) {
    if (!uses(*entry) || TryCancel(*entry)) continue;
    if (entry->operation.connection != 0) {
      ids.push_back(IdOf(entry->operation.connection));
    } else if (eviction == Eviction::kForced) {
      taken.push_back(TagOf(*entry));
    }
  }
  if (!taken.empty()) {
    std::ranges::sort(taken);
    std::ranges::copy(core_->TakersOf(taken), std::back_inserter(ids));
  }
  Dispatch();
  return ids;
}

std::vector<ConnectionId> Router::Evict(const Queue& queue, Eviction eviction) {
  std::vector<ConnectionId> ids =
      EvictIf(eviction, [&queue](const Entry& entry) { return entry.queue == &queue; });
  for (uint32_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    if (link.queue == &queue && link.role != Link::Role::kRequested) {
      ids.push_back({index, link.token});
    }
  }
  return ids;
}

std::vector<ConnectionId> Router::Evict(const Region& region, Eviction eviction) {
  return EvictIf(eviction, [&region](const Entry& entry) {
    return std::ranges::any_of(BuffersOf(entry.operation), [&region](const mprud_buffer& buffer) {
      return RegionOf(buffer.region) == &region;
    });
  });
}

bool Router::Release(Queue& queue) {
  Dispatch();
  if (queue.usage().operations > 0 || queue.usage().connections > 0) return false;
  if (listener_ == &queue) listener_ = nullptr;
  for (uint32_t index = 0; index < links_.size(); ++index) {
    if (links_[index].queue != &queue) continue;
    static_cast<void>(core_->Reject({index, links_[index].token}));
    links_[index] = {};
  }
  return true;
}

std::vector<ConnectionId> Router::ListConnections() const {
  std::vector<ConnectionId> ids;
  for (uint32_t index = 0; index < links_.size(); ++index) {
    if (links_[index].queue != nullptr) ids.push_back({index, links_[index].token});
  }
  return ids;
}

}  // namespace mprud::library
