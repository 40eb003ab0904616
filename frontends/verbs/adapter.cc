#include "frontends/verbs/adapter.h"

#include <sched.h>

#include <algorithm>
#include <bit>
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

// A queue pair has a connection, or two if it is its own peer, and questions both ways that linger.
constexpr uint32_t kConnections = 16 * kMaxQueuePairs;

std::nullptr_t CannotOpen(std::string_view reason) {
  Fail(ENODEV, "cannot open the device: {}", reason);
  return nullptr;
}

// libibverbs' own ibv_ack_*() calls count, and signal.
template <typename Object>
void AwaitAcknowledgements(Object& object, const uint32_t& acknowledged, uint32_t taken) {
  pthread_mutex_lock(&object.mutex);
  while (acknowledged < taken) pthread_cond_wait(&object.cond, &object.mutex);
  pthread_mutex_unlock(&object.mutex);
}

}  // namespace

template <typename Done>
void Adapter::Await(Lock& lock, const Done& done, Clock::time_point limit) {
  if (done()) return;
  Pump();
  ++sleepers_;
  if (napping_) hub_.alarm.Ring();
  pumped_.wait_until(lock, limit, done);
  --sleepers_;
}

std::unique_ptr<Adapter> Adapter::Open(uint16_t port) {
  const mprud_endpoint_options options{.struct_size = sizeof options,
                                       .flags = MPRUD_ANSWERS_FIRST | MPRUD_PORT_IF_FREE,
                                       .port = port,
                                       .max_connections = kConnections,
                                       .max_operations = Hub::kOperations,
                                       .adapter = "verbs"};
  mprud_endpoint* opened = nullptr;
  if (mprud_endpoint_open(&options, &opened) != MPRUD_OK) return CannotOpen(mprud_last_error());
  Endpoint endpoint(opened, mprud_endpoint_close);
  mprud_queue* queue = nullptr;
  if (mprud_queue_open(opened, Hub::kOperations, &queue) != MPRUD_OK ||
      mprud_listen(queue) != MPRUD_OK) {
    return CannotOpen(mprud_last_error());
  }
  const char* address = mprud_endpoint_address(opened);
  const std::optional<Identity> identity = Identity::Of(address);
  if (!identity) return CannotOpen(Line("no GID and LID can stand for {}", address).text());

  std::unique_ptr<Adapter> adapter(new Adapter(std::move(endpoint), queue, *identity));
  if (adapter->hub_.alarm.descriptor() < 0) return nullptr;
  const os::SignalBlock block;
  adapter->thread_ = std::thread(&Adapter::Serve, adapter.get());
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
  const auto is_own = [context](auto& entry) { return entry.second->qp_base.context == context; };
  for (auto& entry : queue_pairs_) {
    if (is_own(entry)) entry.second->Discard();
  }
  Await(lock, [&] {
    return std::ranges::all_of(
        queue_pairs_, [&](auto& entry) { return !is_own(entry) || entry.second->quiet(); });
  });
  std::erase_if(queue_pairs_, is_own);
  const auto is_shared_here = [context](auto& entry) { return entry.second->context == context; };
  for (auto& entry : shared_queues_) {
    if (is_shared_here(entry)) entry.second->Discard();
  }
  Await(lock, [&] {
    return std::ranges::all_of(shared_queues_, [&](auto& entry) {
      return !is_shared_here(entry) || entry.second->quiet();
    });
  });
  std::erase_if(shared_queues_, is_shared_here);
  hub_.memory.FreeAll(context);
}

void Adapter::Finish(Lock& lock, Clock::time_point limit) {
  for (auto& [number, queue_pair] : queue_pairs_) queue_pair->Discard();
  const auto is_quiet = [](auto& entry) { return entry.second->quiet(); };
  Await(
      lock, [&] { return std::ranges::all_of(queue_pairs_, is_quiet); }, limit);
  Await(
      lock, [&] { return !hub_.datagrams.has_sends(); }, Clock::now() + Link::kGrace);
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
  const auto first_shared = [&] {
    return region->receivers.lower_bound(SharedQueue::kFirstNumber);
  };
  for (auto user = first_shared(); user != region->receivers.end();) {
    FindShared((user++)->first)->Recall();
  }
  Await(
      lock, [&] { return region->senders.empty() && first_shared() == region->receivers.end(); },
      Clock::now() + Link::kGrace);
  Evict(region->senders);
  Evict(region->receivers);
  Await(lock, [&] { return region->senders.empty() && region->receivers.empty(); });
  hub_.memory.Deregister(*region);
  return 0;
}

// A queue pair may leave the users meanwhile. Nothing tells which one has taken a shared receive.
void Adapter::Evict(const Region::Users& users) {
  const auto end = [](QueuePair& queue_pair) {
    queue_pair.link().Close(
        Line("a region was deregistered while work requests used it, which ended their "
             "connection; let them complete first"));
    queue_pair.Advance();
  };
  for (auto user = users.begin(); user != users.end();) {
    const uint32_t number = user->first;
    if (const SharedQueue* shared = FindShared(number)) {
      for (auto& entry : queue_pairs_) {
        if (entry.second->shared() == shared) end(*entry.second);
      }
    } else {
      end(*Find(number));
    }
    user = users.upper_bound(number);
  }
}

ibv_ah* Adapter::NewAddressHandle(Domain& domain, const ibv_ah_attr& route) {
  const Gid gid = route.is_global != 0 ? std::bit_cast<Gid>(route.grh.dgid) : Gid{};
  const std::optional<Name> peer = identity().Locate(gid, route.dlid, 0);
  if (!peer) {
    Fail(EINVAL,
         "ibv_create_ah: dlid is 0; give the peer's LID, which only the GID of an IPv4 address can "
         "stand in for");
    return nullptr;
  }
  auto* handle = new AddressHandle{{.context = domain.context, .pd = &domain}, *peer};
  const Lock lock(mutex_);
  ++domain.users;
  return handle;
}

int Adapter::Destroy(AddressHandle* handle) {
  const Lock lock(mutex_);
  --static_cast<Domain*>(handle->pd)->users;
  delete handle;
  return 0;
}

int Adapter::Destroy(Channel* channel) {
  const Lock lock(mutex_);
  if (channel->refcnt > 0) return errno = EBUSY;
  channel->self.reset();
  return 0;
}

bool Adapter::AwaitEvent(AsyncEvents& events, ibv_async_event& out) {
  while (events.bell().Await()) {
    const Lock lock(mutex_);
    if (const std::optional<ibv_async_event> event = events.Take()) {
      out = *event;
      return true;
    }
  }
  return false;
}

ibv_cq_ex* Adapter::NewCompletionQueue(const ibv_cq_ex& face) {
  const Lock lock(mutex_);
  return new CompletionQueue(face);
}

int Adapter::Destroy(CompletionQueue* queue) {
  Lock lock(mutex_);
  if (queue->users > 0) return errno = EBUSY;
  if (queue->channel != nullptr) static_cast<Channel*>(queue->channel)->Forget(queue);
  lock.unlock();
  AwaitAcknowledgements(*queue, queue->comp_events_completed, queue->events_taken);
  lock.lock();
  delete queue;
  return 0;
}

ibv_srq* Adapter::NewSharedQueue(ibv_pd* domain, const ibv_srq_init_attr& shape) {
  if (CheckShape(shape.attr) != 0) return nullptr;
  const Lock lock(mutex_);
  if (shared_queues_.size() == kMaxSharedQueues) {
    Fail(ENOMEM, "ibv_create_srq: a process may have {}; destroy some", kMaxSharedQueues);
    return nullptr;
  }
  uint32_t number = SharedQueue::kFirstNumber + 1;  // Pool 0 takes datagrams.
  while (shared_queues_.contains(number)) ++number;
  auto made = std::make_unique<SharedQueue>(hub_, domain, shape, number);
  return shared_queues_.emplace(number, std::move(made)).first->second.get();
}

int Adapter::Destroy(SharedQueue* queue) {
  Lock lock(mutex_);
  if (queue->users > 0) return errno = EBUSY;
  queue->Discard();
  Await(lock, [&] { return queue->quiet(); });
  lock.unlock();
  AwaitAcknowledgements(*queue, queue->events_completed, queue->events_taken());
  lock.lock();
  shared_queues_.erase(uint32_t{queue->handle});
  return 0;
}

int Adapter::Modify(SharedQueue& queue, const ibv_srq_attr& wanted, int mask) {
  const Lock lock(mutex_);
  return queue.Modify(wanted, mask);
}

ibv_srq_attr Adapter::Query(const SharedQueue& queue) {
  const Lock lock(mutex_);
  return queue.Query();
}

ibv_qp* Adapter::NewQueuePair(ibv_pd* domain, ibv_qp_init_attr& shape, bool takes_batches) {
  // NICs round these up, and programs have come to rely on it.
  ibv_qp_cap& cap = shape.cap;
  cap.max_send_sge = std::max(cap.max_send_sge, 1U);
  cap.max_recv_sge = std::max(cap.max_recv_sge, 1U);
  cap.max_inline_data = std::max<uint32_t>(cap.max_inline_data, MPRUD_MAX_UNREGISTERED);
  if (shape.srq != nullptr) cap.max_recv_wr = cap.max_recv_sge = 0;
  if (CheckShape(domain->context, shape) != 0) return nullptr;
  const Lock lock(mutex_);
  if (queue_pairs_.size() == kMaxQueuePairs) {
    Fail(ENOMEM, "ibv_create_qp: a process may have {}; destroy some", kMaxQueuePairs);
    return nullptr;
  }
  if (shape.qp_type == IBV_QPT_UD && hub_.datagrams.Open() != 0) return nullptr;
  // Numbers 0 and 1 are special in InfiniBand.
  while (next_index_ < 2 || Find(identity().NameOf(next_index_).number) != nullptr) ++next_index_;
  const Name name = identity().NameOf(next_index_++);
  auto made = std::make_unique<QueuePair>(hub_, domain, shape, name, takes_batches);
  return &queue_pairs_.emplace(name.number, std::move(made)).first->second->qp_base;
}

int Adapter::Destroy(QueuePair* queue_pair) {
  Lock lock(mutex_);
  queue_pair->Discard();
  Await(lock, [&] { return queue_pair->quiet(); });
  ibv_qp& face = queue_pair->qp_base;
  lock.unlock();
  AwaitAcknowledgements(face, face.events_completed, queue_pair->events_taken());
  lock.lock();
  queue_pairs_.erase(uint32_t{face.qp_num});
  return 0;
}

int Adapter::Modify(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask) {
  Lock lock(mutex_);
  if (const int error = queue_pair.Modify(wanted, mask)) return error;
  if (!(mask & IBV_QP_STATE) || queue_pair.qp_base.state != IBV_QPS_ERR) return 0;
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

SharedQueue* Adapter::FindShared(uint32_t number) {
  return number < SharedQueue::kFirstNumber ? nullptr : shared_queues_.at(number).get();
}

}  // namespace mprud::preload
