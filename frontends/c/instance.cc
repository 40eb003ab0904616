#include "frontends/c/instance.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "backends/os/crew.h"
#include "backends/os/sleep.h"
#include "frontends/c/checks.h"
#include "frontends/c/errors.h"

namespace mprud::library {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// A caller that is working through a backlog of events still turns the loop this often.
constexpr Duration kLongestNeglect = microseconds(100);

// A receiver holds a report back for up to half of this.
constexpr Duration kTimeToReport = milliseconds(2);
constexpr Duration kTimeToSend = microseconds(200);

// For a message that has taken a shared receive whose region or queue is to go.
constexpr Duration kTimeToFinish = milliseconds(500);

constexpr size_t kAbortsInTurn = 8;  // So that their resets find room in the send queues.

static_assert(EndpointConfig().peer_timeout == milliseconds(MPRUD_DEFAULT_PEER_TIMEOUT_MS));

Time After(Time now, int64_t timeout_us) {
  constexpr int64_t kCenturyUs = int64_t{100} * 365 * 24 * 3600 * 1'000'000;
  return timeout_us < 0 || timeout_us > kCenturyUs ? kNever : now + microseconds(timeout_us);
}

uint8_t RightsOf(uint32_t flags) {
  uint8_t rights = 0;
  if ((flags & MPRUD_REMOTE_READ) != 0) rights |= Exposure::kRead;
  if ((flags & MPRUD_REMOTE_WRITE) != 0) rights |= Exposure::kWrite;
  if ((flags & MPRUD_REMOTE_ATOMIC) != 0) rights |= Exposure::kAtomic;
  return rights;
}

const char* TextOf(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

Result<PlatformOptions> ForPlatform(const mprud_endpoint_options& options) {
  Defaults given{.device = TextOf(options.device)};
  if (options.paths != 0) given.paths = options.paths;
  if (options.mtu != 0) given.mtu = options.mtu;
  if (options.peer_timeout_ms != 0) given.peer_timeout = milliseconds(options.peer_timeout_ms);
  Result<Defaults> with_settings = ReadSettings(TextOf(options.settings), std::move(given));
  if (!with_settings.ok()) return with_settings.error();
  return PlatformOptions{.given = *std::move(with_settings),
                         .addresses = TextOf(options.addresses),
                         .port = static_cast<uint16_t>(options.port),
                         .port_if_free = (options.flags & MPRUD_PORT_IF_FREE) != 0,
                         .busy_poll = (options.flags & MPRUD_BUSY_POLL) != 0,
                         .bulk_connections = static_cast<uint32_t>(options.bulk_connections)};
}

Result<std::unique_ptr<Instance>> Instance::Open(const mprud_endpoint_options& options) {
  const Result<PlatformOptions> wanted = ForPlatform(options);
  if (!wanted.ok()) return wanted.error();
  Result<Lookout::Wishes> wishes = Lookout::Wishes::Read();
  if (!wishes.ok()) return wishes.error();
  auto platform = OpenPlatform(*wanted);
  if (!platform.ok()) return platform.error();
  const Result<uint64_t> seed = (*platform)->Random();
  if (!seed.ok()) return seed.error();
  EndpointConfig config;
  config.seed = *seed;
  config.answers_first = (options.flags & MPRUD_ANSWERS_FIRST) != 0;
  config.prompts_one_sided = (options.flags & MPRUD_PROMPT_ONE_SIDED) != 0;
  config.connections = options.max_connections;
  config.operations = 2 * options.max_operations;
  auto core = (*platform)->CreateEndpoint(config);
  if (!core.ok()) return core.error();
  return std::make_unique<Instance>(*std::move(platform), *std::move(core), options,
                                    *std::move(wishes));
}

Instance::Instance(std::unique_ptr<Platform> platform, std::unique_ptr<Endpoint> core,
                   const mprud_endpoint_options& options, Lookout::Wishes wishes)
    : platform_(std::move(platform)),
      address_(FormatAddress(platform_->scheme(), platform_->Publish(core->address().contacts))),
      adapter_(TextOf(options.adapter)),
      mtu_(core->address().mtu),
      patience_(platform_->patience()),
      busy_poll_((options.flags & MPRUD_BUSY_POLL) != 0),
      yields_((options.flags & MPRUD_YIELD_WHEN_IDLE) != 0),
      budget_(options.max_operations),
      router_(std::move(core), budget_, options.max_connections, [this] { WakeQueues(); }) {
  if (wishes.any()) {
    lookout_ = std::make_unique<Lookout>(std::move(wishes), router_.core(), address_, adapter_);
    router_.set_lookout(lookout_.get());
  }
  const auto turn = [this] {
    return router_.Attempt([this] { router_.Turn(platform_->Now()); }) ? router_.deadline()
                                                                       : kNever;
  };
  if ((options.flags & MPRUD_ENGINE_THREAD) == 0 || platform_->Adopt(turn)) return;
  spare_cores_ = static_cast<int>(os::CountCores()) - 1;
  budget_.ShareAmongThreads();
  engine_ = std::make_unique<Engine>(*platform_, router_, budget_.size(), yields_);
}

Instance::~Instance() { engine_.reset(); }

void Instance::FinishLogAndTrace() {
  if (lookout_ == nullptr) return;
  TryCall([this] {
    lookout_->SumUpOpenConnections(core(), platform_->Now());
    lookout_->Flush();
  });
}

void Instance::TakeLeave() {
  engine_.reset();
  router_.Attempt([this] {
    router_.Listen(nullptr);
    if (core().counters().connections == 0) return;
    // A peer's send succeeds only once it hears that our receive has completed.
    WorkFor(kTimeToReport);
    Abort(router_.ListConnections());
    WorkFor(kTimeToSend);
  });
}

void Instance::WakeQueues() {
  const std::lock_guard lock(owned_mutex_);
  for (const auto& [name, queue] : queues_) queue->Notify();
}

void Instance::Abort(std::vector<ConnectionId> ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  size_t aborted = 0;
  for (const ConnectionId id : ids) {
    static_cast<void>(core().Abort(id));
    if (++aborted % kAbortsInTurn == 0 || aborted == ids.size()) router_.Turn(platform_->Now());
  }
}

void Instance::WorkFor(Duration time) {
  router_.Turn(platform_->Now());
  Time now = platform_->Now();
  for (const Time until = now + time; now < until;) {
    platform_->Wait(std::min(until, router_.deadline()));
    now = platform_->Now();
    router_.Turn(now);
  }
}

Result<EndpointAddress> Instance::Resolve(std::string_view address) const {
  Result<std::vector<Contact>> contacts =
      ParseAddress(platform_->scheme(), address,
                   [this](const std::string& host) { return platform_->LookUp(host); });
  if (!contacts.ok()) return contacts.error();
  // The handshake tells the peer's MTU.
  if (!verbs::IsWildcard(contacts->back().address.gid)) {
    return EndpointAddress{mtu_, *std::move(contacts)};
  }
  contacts->pop_back();
  for (Contact& contact : *contacts) contact.port = 0;
  EndpointAddress choice{mtu_, platform_->OrderByReach(*std::move(contacts))};
  choice.is_choice = choice.contacts.size() > 1;
  return choice;
}

template <typename Object>
Object* Instance::Keep(std::unique_ptr<Object> object, Owned<Object>& owned) {
  const std::lock_guard lock(owned_mutex_);
  Object* kept = object.get();
  owned.emplace(kept, std::move(object));
  return kept;
}

template <typename Object>
void Instance::Destroy(const Object& object, Owned<Object>& owned) {
  std::unique_lock lock(owned_mutex_);
  const auto last = owned.extract(&object);
  lock.unlock();
}

// Pinning a large region takes long, so the caller's thread does it, and unpins it too.
Result<Region*> Instance::Register(std::span<const std::byte> bytes,
                                   const mprud_region_options& options, const Region* whole) {
  const Result<uint64_t> key = options.key != 0 ? options.key : platform_->Random();
  if (!key.ok()) return key.error();
  const bool writable = (options.flags & MPRUD_READ_ONLY) == 0;
  std::shared_ptr<verbs::MemoryRegion> memory = whole != nullptr ? whole->memory : nullptr;
  if (memory == nullptr) {
    const auto access = writable ? verbs::Access::kWritable : verbs::Access::kReadOnly;
    auto pinned = (options.flags & MPRUD_GPU_MEMORY) != 0
                      ? platform_->RegisterGpu(bytes, access)
                      : platform_->device().Register(bytes, access);
    if (!pinned.ok()) return pinned.error();
    memory = *std::move(pinned);
  }
  Region* region = Keep(
      std::make_unique<Region>(Region{this, std::move(memory), bytes, *key, writable}), regions_);
  Status status;
  const bool works = TryCall([&] {
    if (region->is_staged()) status = core().OpenStages();
    if (!status.ok()) return;
    status = core().Expose({region->memory.get(), *key, options.base, RightsOf(options.flags),
                            (options.flags & MPRUD_ZERO_COPY_WRITES) != 0, bytes});
  });
  if (works && status.ok()) return region;
  Destroy(*region, regions_);
  if (!works) router_.ThrowStopped();
  return status.error();
}

Result<Queue*> Instance::OpenQueue(uint32_t depth) {
  if (router_.has_stopped()) router_.ThrowStopped();
  std::function<void()> catch_up;
  if (has_engine()) catch_up = [this] { engine_->Call([] {}); };
  auto made = std::make_unique<Queue>(*this, platform_->device(), depth, std::move(catch_up));
  if (const Status status = has_engine() ? made->MakeBell() : Status(); !status.ok()) {
    return status.error();
  }
  Queue* queue = Keep(std::move(made), queues_);
  --spare_cores_;
  return queue;
}

// A router that has stopped uses nothing.
template <typename Release>
bool Instance::Insist(IfBusy if_busy, const Release& release) {
  Time waits_until = kNever;
  Eviction eviction = Eviction::kGentle;
  for (bool is_free = false; TryCall([&] { is_free = release(eviction); }) && !is_free;) {
    if (if_busy == IfBusy::kRefuse) return false;
    waits_until = std::min(waits_until, platform_->Now() + kTimeToFinish);
    LetWork(kTimeToSend);
    if (platform_->Now() >= waits_until) eviction = Eviction::kForced;
  }
  return true;
}

bool Instance::Free(Region& region, IfBusy if_busy) {
  const bool is_free = Insist(if_busy, [&](Eviction eviction) {
    if (if_busy == IfBusy::kEvict && region.uses > 0) Abort(router_.Evict(region, eviction));
    if (region.uses == 0) core().Withdraw(region.key);
    return region.uses == 0;
  });
  if (is_free) Destroy(region, regions_);
  return is_free;
}

bool Instance::Free(Queue& queue, IfBusy if_busy) {
  // As when the endpoint closes, peers are first told what has been received.
  bool has_peers = false;
  if (if_busy == IfBusy::kEvict) TryCall([&] { has_peers = queue.usage().connections > 0; });
  if (has_peers) LetWork(kTimeToReport);
  const bool is_free = Insist(if_busy, [&](Eviction eviction) {
    if (if_busy == IfBusy::kEvict) Abort(router_.Evict(queue, eviction));
    return router_.Release(queue);
  });
  if (!is_free) return false;
  if (queue.is_watched() && !has_engine() && --watched_ == 0) is_armed_ = false;
  Destroy(queue, queues_);
  ++spare_cores_;
  return true;
}

void Instance::LetWork(Duration time) {
  if (has_engine()) std::this_thread::sleep_for(time);
  // An engine may not have had a processor meanwhile, so it gets one more turn.
  TryCall([&] { WorkFor(has_engine() ? Duration{} : time); });
}

mprud_status Instance::Post(Queue& queue, const mprud_operation& operation) {
  Entry* entry = queue.Prepare(operation);
  if (entry == nullptr) [[unlikely]] {
    return FailAsFull("the queue's depth", queue.depth());
  }
  if (IsStaged(operation)) {
    if (const Status status = queue.Stage(entry); !status.ok()) return Fail(status.error());
  }
  if (!budget_.Take(CostOf(operation))) [[unlikely]] {
    queue.Give(entry);
    if (CostOf(operation) > budget_.size()) {
      return CheckRange("this read's part_count", operation.part_count, 0, budget_.size());
    }
    return FailAsFull("the endpoint's max_operations", budget_.size());
  }
  Submit(queue, entry);
  return MPRUD_OK;
}

bool Instance::TryPostPlain(Queue& queue, const mprud_operation& operation) {
  if (!queue.has_room() || !budget_.Take(1)) return false;
  Submit(queue, queue.Copy(operation));
  return true;
}

void Instance::Submit(Queue& queue, Entry* entry) {
  if (has_engine()) {
    queue.OnSubmitted();
    engine_->Submit(entry);
  } else {
    router_.Admit(entry);
    if (is_armed_) [[unlikely]] {
      is_armed_ = false;
      platform_->Arm(kAtOnce);
    }
  }
}

size_t Instance::Poll(Queue& queue, std::span<mprud_event> out, int64_t timeout_us) {
  queue.ForgetTaken();
  size_t count = 0;
  if (has_engine()) {
    if (!out.empty()) count = PollEngine(queue, out, timeout_us);
  } else {
    if (queue.is_watched()) queue.Disarm();
    router_.Attempt([&] {
      PollAndWork(queue, out, out.empty() ? 0 : timeout_us, count);
      if (watched_ > 0) ArmAfterPoll(queue, count);
    });
  }
  return count == 0 && router_.has_stopped() ? PollStopped(queue, out) : count;
}

// Whoever has been given events from a watched queue polls it again before waiting.
void Instance::ArmAfterPoll(Queue& queue, size_t count) {
  is_armed_ = false;
  if (queue.is_watched() && count > 0) return;
  if (queue.is_watched() && !queue.Arm()) queue.Notify();
  ArmPlatform();
}

void Instance::ArmPlatform() {
  platform_->Arm(router_.deadline());
  is_armed_ = true;
}

Status Instance::Watch(Queue& queue) {
  if (queue.is_watched()) return {};
  if (has_engine()) return queue.Watch({});
  Result<std::vector<int>> others = platform_->Watch();
  if (!others.ok()) return others.error();
  if (Status status = queue.Watch(*std::move(others)); !status.ok()) return status;
  ++watched_;
  router_.Attempt([this] { ArmPlatform(); });
  return {};
}

void Instance::Wake(Queue& queue) {
  queue.Wake();
  if (!has_engine() && !busy_poll_) platform_->Wake();
}

size_t Instance::PollStopped(Queue& queue, std::span<mprud_event> out) {
  if (has_engine()) engine_->Call([] {});
  const size_t count = queue.Take(out);
  if (count == 0) router_.ThrowStopped();
  return count;
}

// What it has taken is in `count` even if a turn throws.
[[gnu::always_inline]] inline void Instance::PollAndWork(Queue& queue, std::span<mprud_event> out,
                                                         int64_t timeout_us, size_t& count) {
  count = queue.Take(out);
  if (yields_ && count == 0) router_.YieldIfIdle();
  Time now = platform_->Now();
  if (count > 0 && count == out.size() && now - router_.turned_at() < kLongestNeglect) return;
  const Time until = After(now, timeout_us);
  for (Time busy_at = now;;) {
    if (router_.Turn(now)) busy_at = now;
    count += queue.Take(out.subspan(count));
    if (count > 0 || (!out.empty() && queue.TakeWake()) || now >= until) return;
    const bool waits = now - busy_at >= patience_;
    if (waits) platform_->Wait(std::min(until, router_.deadline()));
    if (yields_) router_.YieldIfIdle();
    now = platform_->Now();
    if (waits) busy_at = now;
  }
}

size_t Instance::PollEngine(Queue& queue, std::span<mprud_event> out, int64_t timeout_us) {
  size_t count = queue.Take(out);
  if (count > 0) return count;
  if (queue.TakeWake()) timeout_us = 0;
  if (timeout_us == 0 && !queue.is_watched()) return 0;
  const Time start = platform_->Now();
  Time until = After(start, timeout_us);
  // A thread that spins without a core of its own only keeps the engine from its work.
  const bool has_core = spare_cores_.load(std::memory_order_relaxed) >= 0;
  const Duration patience = has_core || busy_poll_ ? patience_ : Duration{};
  for (Time now = start; count == 0; count = queue.Take(out), now = platform_->Now()) {
    if (queue.TakeWake()) until = now;
    if (now < until && now - start < patience && !router_.has_stopped()) {
      if (!has_core) std::this_thread::yield();
    } else if (queue.Arm()) {
      if (now >= until || router_.has_stopped()) break;
      pollfd watched{queue.descriptor(), POLLIN, 0};
      os::SleepOnEvents({&watched, 1}, until);
    }
  }
  return count;
}

}  // namespace mprud::library
