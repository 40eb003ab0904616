#include "frontends/verbs/adapter.h"

#include <poll.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <random>
#include <utility>

#include "backends/os/signals.h"
#include "frontends/verbs/attributes.h"
#include "frontends/verbs/limits.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr int kNapMs = 1;

// A program that spins would otherwise keep the engine's thread from a core that they share.
constexpr uint32_t kEmptyPollsPerYield = 16;

// A queue pair has a connection, or two if it is its own peer, and questions both ways that linger.
constexpr uint32_t kConnections = 16 * kMaxQueuePairs;

std::nullptr_t CannotOpen(std::string_view reason) {
  Fail(ENODEV, "cannot open the device: {}", reason);
  return nullptr;
}

int MillisecondsUntil(Clock::time_point time) {
  if (time == kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now());
  return static_cast<int>(std::max<int64_t>(left.count(), 0));
}

}  // namespace

template <typename Done>
void Adapter::Await(Lock& lock, const Done& done, Clock::time_point limit) {
  if (done()) return;
  ++sleepers_;
  if (napping_) hub_.alarm.Ring();
  pumped_.wait_until(lock, limit, done);
  --sleepers_;
}

std::unique_ptr<Adapter> Adapter::Open(uint16_t port) {
  const mprud_endpoint_options options{.struct_size = sizeof options,
                                       .flags = MPRUD_ENGINE_THREAD | MPRUD_PORT_IF_FREE,
                                       .port = port,
                                       .max_connections = kConnections,
                                       .max_operations = Hub::kOperations,
                                       .adapter = "verbs"};
  mprud_endpoint* opened = nullptr;
  if (mprud_endpoint_open(&options, &opened) != MPRUD_OK) return CannotOpen(mprud_last_error());
  Endpoint endpoint(opened, mprud_endpoint_close);
  mprud_queue* queue = nullptr;
  int descriptor = -1;
  if (mprud_queue_open(opened, Hub::kOperations, &queue) != MPRUD_OK ||
      mprud_queue_descriptor(queue, &descriptor) != MPRUD_OK || mprud_listen(queue) != MPRUD_OK) {
    return CannotOpen(mprud_last_error());
  }
  const char* address = mprud_endpoint_address(opened);
  const std::optional<Identity> identity = Identity::Of(address);
  if (!identity) return CannotOpen(Line("no GID and LID can stand for {}", address).text());

  std::unique_ptr<Adapter> adapter(new Adapter(std::move(endpoint), queue, *identity));
  if (adapter->hub_.alarm.descriptor() < 0) return nullptr;
  const os::SignalBlock block;
  adapter->thread_ = std::thread(&Adapter::Serve, adapter.get(), descriptor);
  return adapter;
}

// Numbers start at random, or a peer on another host that gave no GID might pass for a local one.
Adapter::Adapter(Endpoint endpoint, mprud_queue* queue, const Identity& identity)
    : endpoint_(std::move(endpoint)),
      hub_(endpoint_.get(), queue, identity),
      next_index_(static_cast<uint16_t>(std::random_device()())) {}

Adapter::~Adapter() {
  if (!thread_.joinable()) return;
  Lock lock(mutex_);
  Finish(lock);
  stopping_ = true;
  hub_.alarm.Ring();
  lock.unlock();
  thread_.join();
}

void Adapter::Leave() {
  // A signal handler may have called exit() while its own thread held the lock.
  const Clock::time_point limit = Clock::now() + Link::kGrace;
  Lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock()) {
    if (Clock::now() > limit) return;
    sched_yield();
  }
  // The program's other threads still run, and what they connect meanwhile never becomes quiet.
  Finish(lock, Clock::now() + 2 * Link::kGrace);
  mprud_append_counters(hub_.endpoint);
}

void Adapter::Close(const ibv_context* context) {
  Lock lock(mutex_);
  const auto is_own = [context](auto& entry) { return entry.second->context == context; };
  for (auto& entry : queue_pairs_) {
    if (is_own(entry)) entry.second->Discard();
  }
  Await(lock, [&] {
    return std::ranges::all_of(
        queue_pairs_, [&](auto& entry) { return !is_own(entry) || entry.second->quiet(); });
  });
  std::erase_if(queue_pairs_, is_own);
  hub_.memory.FreeAll(context);
}

void Adapter::Finish(Lock& lock, Clock::time_point limit) {
  for (auto& [number, queue_pair] : queue_pairs_) queue_pair->Discard();
  const auto is_quiet = [](auto& entry) { return entry.second->quiet(); };
  Await(
      lock, [&] { return std::ranges::all_of(queue_pairs_, is_quiet); }, limit);
}

ibv_pd* Adapter::NewDomain(ibv_context* context) {
  const Lock lock(mutex_);
  return hub_.memory.NewDomain(context);
}

int Adapter::Destroy(Domain* domain) {
  const Lock lock(mutex_);
  if (domain->users > 0) return errno = EBUSY;
  hub_.memory.Free(*domain);
  return 0;
}

ibv_mr* Adapter::Register(Domain& domain, void* data, size_t length, uint64_t iova,
                          uint32_t access) {
  const Lock lock(mutex_);
  return hub_.memory.Register(domain, data, length, iova, access);
}

// Verbs let a region go while work requests name it. MPRUD cannot take those back one by one, so
// their connections end. A send is waited for first: the program may know that it has arrived.
int Adapter::Destroy(Region* region) {
  Lock lock(mutex_);
  region->leaving = true;
  Await(
      lock, [&] { return region->senders.empty(); }, Clock::now() + Link::kGrace);
  Evict(region->senders);
  Evict(region->receivers);
  Await(lock, [&] { return region->senders.empty() && region->receivers.empty(); });
  hub_.memory.Deregister(*region);
  return 0;
}

// A queue pair may leave the users meanwhile.
void Adapter::Evict(const Region::Users& users) {
  for (auto user = users.begin(); user != users.end();) {
    const uint32_t number = user->first;
    QueuePair& queue_pair = *Find(number);
    queue_pair.link().Close(
        Line("a region was deregistered while work requests used it, which ended their "
             "connection; let them complete first"));
    queue_pair.Advance();
    user = users.upper_bound(number);
  }
}

int Adapter::Destroy(Channel* channel) {
  const Lock lock(mutex_);
  if (channel->refcnt > 0) return errno = EBUSY;
  delete channel;
  return 0;
}

CompletionQueue* Adapter::AwaitEvent(Channel& channel) {
  while (channel.bell().Await()) {
    const Lock lock(mutex_);
    if (CompletionQueue* queue = channel.Take()) return queue;
  }
  return nullptr;
}

ibv_cq* Adapter::NewCompletionQueue(const ibv_cq& face) {
  const Lock lock(mutex_);
  return new CompletionQueue(face, sleepers_);
}

int Adapter::Destroy(CompletionQueue* queue) {
  Lock lock(mutex_);
  if (queue->users > 0) return errno = EBUSY;
  if (queue->channel != nullptr) static_cast<Channel*>(queue->channel)->Forget(queue);
  lock.unlock();
  // libibverbs' own ibv_ack_cq_events() counts, and signals.
  pthread_mutex_lock(&queue->mutex);
  while (queue->comp_events_completed < queue->events_taken) {
    pthread_cond_wait(&queue->cond, &queue->mutex);
  }
  pthread_mutex_unlock(&queue->mutex);
  lock.lock();
  delete queue;
  return 0;
}

int Adapter::Poll(CompletionQueue& queue, std::span<ibv_wc> out) {
  Lock lock(mutex_);
  polled_ = true;
  int count = queue.Poll(out);
  if (std::cmp_less(count, out.size())) {
    Pump();
    count += queue.Poll(out.subspan(count));
  }
  empty_polls_ = count > 0 ? 0 : empty_polls_ + 1;
  const bool yields = count == 0 && empty_polls_ % kEmptyPollsPerYield == 0;
  lock.unlock();
  if (yields) sched_yield();
  return count;
}

void Adapter::Arm(CompletionQueue& queue) {
  const Lock lock(mutex_);
  queue.Arm();
  if (napping_ && sleepers_ > 0) hub_.alarm.Ring();
}

ibv_qp* Adapter::NewQueuePair(ibv_pd* domain, const ibv_qp_init_attr& shape) {
  if (CheckShape(domain->context, shape) != 0) return nullptr;
  const Lock lock(mutex_);
  if (queue_pairs_.size() == kMaxQueuePairs) {
    Fail(ENOMEM, "ibv_create_qp: a process may have {}; destroy some", kMaxQueuePairs);
    return nullptr;
  }
  // Numbers 0 and 1 are special in InfiniBand.
  while (next_index_ < 2 || Find(identity().NameOf(next_index_).number) != nullptr) ++next_index_;
  const Name name = identity().NameOf(next_index_++);
  auto made = std::make_unique<QueuePair>(hub_, domain, shape, name);
  return queue_pairs_.emplace(name.number, std::move(made)).first->second.get();
}

int Adapter::Destroy(QueuePair* queue_pair) {
  Lock lock(mutex_);
  queue_pair->Discard();
  Await(lock, [&] { return queue_pair->quiet(); });
  queue_pairs_.erase(uint32_t{queue_pair->qp_num});
  return 0;
}

int Adapter::Modify(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask) {
  Lock lock(mutex_);
  if (const int error = queue_pair.Modify(wanted, mask)) return error;
  if (!(mask & IBV_QP_STATE) || queue_pair.state != IBV_QPS_ERR) return 0;
  Await(lock, [&] { return queue_pair.quiet(); });
  if (wanted.qp_state == IBV_QPS_RESET) queue_pair.Reset();
  return 0;
}

void Adapter::Query(const QueuePair& queue_pair, ibv_qp_attr& attributes, ibv_qp_init_attr& shape) {
  const Lock lock(mutex_);
  queue_pair.Query(attributes, shape);
}

QueuePair* Adapter::Find(uint32_t number) {
  const auto found = queue_pairs_.find(number);
  return found == queue_pairs_.end() ? nullptr : found->second.get();
}

// It goes on until none is left, since only then does the queue's descriptor tell of the next.
void Adapter::Pump() {
  if (has_stopped_) return;
  std::array<mprud_event, 32> events;
  bool any = false;
  int count = 0;
  while ((count = mprud_poll(hub_.queue, events.data(), events.size(), 0)) > 0) {
    for (const mprud_event& event : std::span(events).first(count)) Dispatch(event);
    any = true;
  }
  if (count < 0) OnStopped();
  if (any || count < 0) pumped_.notify_all();
}

void Adapter::Dispatch(const mprud_event& event) {
  if (event.kind < MPRUD_CONNECT_REQUEST) return Find(Request::Of(event).number())->OnEvent(event);
  if (event.kind != MPRUD_CONNECT_REQUEST) {
    if (QueuePair* queue_pair = Find(static_cast<uint32_t>(event.context))) {
      queue_pair->OnEvent(event);
    }
    return;
  }
  const std::optional<Call> call = Call::Of(event);
  QueuePair* queue_pair = call ? Find(call->to) : nullptr;
  if (queue_pair == nullptr) {
    return Decline(hub_.endpoint, event.connection, call, Standing::kGone, 0);
  }
  queue_pair->link().OnCall(event.connection, *call);
  queue_pair->Advance();
}

void Adapter::OnStopped() {
  has_stopped_ = true;
  const Line cause("{}", mprud_last_error());
  Say(cause);
  for (auto& [number, queue_pair] : queue_pairs_) {
    queue_pair->link().Lose(cause);
    queue_pair->Advance();
  }
}

void Adapter::Serve(int descriptor) {
  Lock lock(mutex_);
  while (!stopping_) {
    // Events first, since this process may have been stopped while they came in time.
    Pump();
    if (const Clock::time_point now = Clock::now(); now >= hub_.next_tick) {
      hub_.next_tick = kNever;
      for (auto& [number, queue_pair] : queue_pairs_) {
        queue_pair->link().Tick(now);
        queue_pair->Advance();
      }
      pumped_.notify_all();
    }
    hub_.alarm.Clear();
    napping_ = std::exchange(polled_, false) && sleepers_ == 0;
    std::array<pollfd, 2> awaited{
        {{hub_.alarm.descriptor(), POLLIN}, {napping_ || has_stopped_ ? -1 : descriptor, POLLIN}}};
    const int timeout_ms = napping_ ? kNapMs : MillisecondsUntil(hub_.next_tick);
    lock.unlock();
    if (poll(awaited.data(), awaited.size(), timeout_ms) < 0 && errno != EINTR) {
      FailWithErrno("cannot wait for events");
      std::this_thread::sleep_for(std::chrono::milliseconds(kNapMs));
    }
    lock.lock();
  }
}

}  // namespace mprud::preload
