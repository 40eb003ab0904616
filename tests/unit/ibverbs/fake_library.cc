// The calls of libibverbs that the backend makes, answered by the fake fabric.

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>

#include "tests/unit/ibverbs/fake.h"

#undef ibv_query_port
#undef ibv_reg_mr

namespace mprud::fake {
namespace {

// The fabric, locked for the length of a call.
struct Locked {
  Fabric* operator->() { return &fabric; }

  template <typename T>
  T* Make() {
    ++fabric.objects;
    return new T();
  }
  template <typename T>
  int Destroy(T* object) {
    --fabric.objects;
    delete object;
    return 0;
  }

  Fabric& fabric = Fabric::Current();
  std::unique_lock<std::mutex> lock{fabric.mutex};
};

std::nullptr_t Refuse(int error) {
  errno = error;
  return nullptr;
}

int PollQueue(ibv_cq* queue, int most, ibv_wc* out) {
  Locked fabric;
  fabric->LandWrites();
  std::deque<ibv_wc>& completions = static_cast<CompletionQueue*>(queue)->completions;
  const int count = std::min(most, static_cast<int>(completions.size()));
  std::copy_n(completions.begin(), count, out);
  completions.erase(completions.begin(), completions.begin() + count);
  return count;
}

int ArmQueue(ibv_cq* queue, int /*solicited_only*/) {
  const Locked fabric;
  static_cast<CompletionQueue*>(queue)->armed = queue->channel != nullptr;
  return 0;
}

int PostSends(ibv_qp* target, ibv_send_wr* request, ibv_send_wr** refused) {
  Locked fabric;
  auto& queue_pair = *static_cast<QueuePair*>(target);
  Nic& nic = NicOf(target->context);
  ++nic.posts;
  fabric->posting_threads.insert(std::this_thread::get_id());
  if (fabric->refused_posts > 0) {
    --fabric->refused_posts;
    *refused = request;
    return ENOMEM;
  }
  for (; request != nullptr; request = request->next) {
    QueuePair::Send send{*request, {request->sg_list, request->sg_list + request->num_sge}};
    if ((request->send_flags & IBV_SEND_INLINE) != 0) {
      ++nic.inline_sends;
      send = {*request, {}, fabric->Gather(send, /*by_processor=*/true)};
    }
    if (queue_pair.state < IBV_QPS_RTS || request->opcode != IBV_WR_SEND_WITH_IMM ||
        send.inline_bytes.size() > queue_pair.cap.max_inline_data ||
        queue_pair.sends.size() + queue_pair.unsignalled == queue_pair.cap.max_send_wr) {
      fabric->misuses.emplace_back("a send had to be refused");
      *refused = request;
      return EINVAL;
    }
    nic.signalled_sends += (request->send_flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
    ++static_cast<Handle*>(request->wr.ud.ah)->sends;
    queue_pair.sends.push_back(std::move(send));
  }
  fabric->Transmit(queue_pair);
  return 0;
}

int PostReceives(ibv_qp* target, ibv_recv_wr* request, ibv_recv_wr** refused) {
  Locked fabric;
  auto& queue_pair = *static_cast<QueuePair*>(target);
  for (; request != nullptr; request = request->next) {
    if (queue_pair.state == IBV_QPS_RESET ||
        queue_pair.receives.size() == queue_pair.cap.max_recv_wr) {
      fabric->misuses.emplace_back("a receive had to be refused");
      *refused = request;
      return EINVAL;
    }
    queue_pair.receives.push_back(
        {request->wr_id, {request->sg_list, request->sg_list + request->num_sge}});
  }
  return 0;
}

bool MayMove(const QueuePair& queue_pair, ibv_qp_state to, int mask) {
  const ibv_qp_state from = queue_pair.state;
  const int others = mask & ~IBV_QP_STATE;
  switch (to) {
    case IBV_QPS_INIT:
      return from == IBV_QPS_RESET && others == (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    case IBV_QPS_RTR:
      return from == IBV_QPS_INIT && others == 0;
    case IBV_QPS_RTS:
      return (from == IBV_QPS_RTR && others == IBV_QP_SQ_PSN) ||
             (from == to && others == IBV_QP_QKEY && NicOf(queue_pair.context).changes_q_key);
    default:
      return others == 0;
  }
}

}  // namespace

// The names, of parameters too, are the library's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  Locked fabric;
  if (fabric->list_error != 0) return Refuse(fabric->list_error);
  auto* list = new ibv_device*[fabric->nics.size() + 1]();
  *count = 0;
  for (Nic& nic : fabric->nics) list[(*count)++] = &nic;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  Locked fabric;
  if (const int error = static_cast<Nic*>(device)->open_error; error != 0) return Refuse(error);
  auto* context = fabric.Make<Context>();
  context->device = device;
  context->async_fd = context->mailbox.bell.descriptor();
  context->ops.poll_cq = PollQueue;
  context->ops.req_notify_cq = ArmQueue;
  context->ops.post_send = PostSends;
  context->ops.post_recv = PostReceives;
  fabric->contexts.insert(context);
  return context;
}

int ibv_close_device(ibv_context* context) {
  Locked fabric;
  fabric->contexts.erase(static_cast<Context*>(context));
  return fabric.Destroy(static_cast<Context*>(context));
}

int ibv_query_device(ibv_context* context, ibv_device_attr* limits) {
  *limits = NicOf(context).limits;
  limits->phys_port_cnt = static_cast<uint8_t>(NicOf(context).ports.size());
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t port, _compat_ibv_port_attr* attributes) {
  const Locked fabric;
  *reinterpret_cast<ibv_port_attr*>(attributes) = NicOf(context).ports.at(port - 1).attributes;
  return NicOf(context).query_error;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t most,
                             uint32_t /*flags*/, size_t /*entry_size*/) {
  const Locked fabric;
  size_t count = 0;
  uint32_t number = 0;
  for (const Port& port : NicOf(context).ports) {
    ++number;
    for (const auto& [index, entry] : port.gids) {
      if (count == most) return -EINVAL;
      entries[count++] = {std::bit_cast<ibv_gid>(entry.gid), index, number, entry.type,
                          port.interface};
    }
  }
  return static_cast<ssize_t>(count);
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  Locked fabric;
  errno = EAGAIN;
  if (!static_cast<Context*>(context)->mailbox.Take(*event)) return -1;
  ++fabric->unacknowledged_events;
  return 0;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) { --Locked()->unacknowledged_events; }

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  auto* domain = Locked().Make<ibv_pd>();
  domain->context = context;
  return domain;
}

int ibv_dealloc_pd(ibv_pd* domain) { return Locked().Destroy(domain); }

static ibv_mr* MakeRegion(ibv_pd* domain, void* address, size_t length, unsigned access) {
  Locked fabric;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (length == 0) return Refuse(EINVAL);
  const Nic& nic = NicOf(domain->context);
  if (nic.region_error != 0) return Refuse(nic.region_error);
  if (nic.heeds_memlock && length > limit.rlim_cur) return Refuse(ENOMEM);
  if (nic.refuses_relaxed_ordering && (access & IBV_ACCESS_RELAXED_ORDERING) != 0) {
    return Refuse(EOPNOTSUPP);
  }
  if ((access & ~(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING)) != 0) {
    fabric->misuses.emplace_back("a region has remote access");
  }
  auto* region = fabric.Make<Region>();
  *region = {{domain->context, domain, address, length, 0, ++fabric->last_number}, access};
  return fabric->regions[region->lkey] = region;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* address, size_t length, uint64_t /*iova*/,
                         unsigned access) {
  const Fabric& fabric = Fabric::Current();
  if (fabric.is_of_gpu(address) && !fabric.has_peer_memory) return Refuse(EFAULT);
  return MakeRegion(domain, address, length, access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, uint64_t offset, size_t length, uint64_t iova, int fd,
                          int access) {
  if (Fabric::Current().start_of_dma_buf(fd) + offset != iova) return Refuse(EINVAL);
  return MakeRegion(domain, reinterpret_cast<void*>(iova), length, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* address, size_t length, int access) {
  return ibv_reg_mr_iova2(domain, address, length, 0, access);
}

int ibv_dereg_mr(ibv_mr* region) {
  Locked fabric;
  fabric->LandWrites();
  fabric->regions.erase(region->lkey);
  return fabric.Destroy(static_cast<Region*>(region));
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* /*context*/) {
  auto* channel = Locked().Make<Channel>();
  channel->fd = channel->mailbox.bell.descriptor();
  return channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return Locked().Destroy(static_cast<Channel*>(channel));
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** queue, void** /*context*/) {
  const Locked fabric;
  if (!static_cast<Channel*>(channel)->mailbox.Take(*queue)) return -1;
  ++static_cast<CompletionQueue*>(*queue)->unacknowledged;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* queue, unsigned count) {
  static_cast<CompletionQueue*>(queue)->unacknowledged -= count;
}

ibv_cq* ibv_create_cq(ibv_context* context, int depth, void* /*cq_context*/,
                      ibv_comp_channel* channel, int /*vector*/) {
  if (depth > NicOf(context).limits.max_cqe) return Refuse(EINVAL);
  auto* queue = Locked().Make<CompletionQueue>();
  queue->context = context;
  queue->channel = channel;
  queue->cqe = depth;
  return queue;
}

int ibv_destroy_cq(ibv_cq* target) {
  Locked fabric;
  auto* queue = static_cast<CompletionQueue*>(target);
  if (queue->unacknowledged > 0) fabric->misuses.emplace_back("an event was not acknowledged");
  if (auto* channel = static_cast<Channel*>(queue->channel)) {
    channel->mailbox.Remove([&](const ibv_cq* other) { return other == queue; });
  }
  return fabric.Destroy(queue);
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  Locked fabric;
  const Nic& nic = NicOf(domain->context);
  if (nic.queue_pair_error != 0) return Refuse(nic.queue_pair_error);
  if (!nic.has_datagrams) return Refuse(EOPNOTSUPP);
  if (wanted->cap.max_inline_data > nic.max_inline || wanted->cap.max_send_wr == 0 ||
      wanted->send_cq->context != domain->context || wanted->recv_cq->context != domain->context) {
    return Refuse(EINVAL);
  }
  auto* queue_pair = fabric.Make<QueuePair>();
  static_cast<ibv_qp&>(*queue_pair) = {.context = domain->context,
                                       .qp_context = wanted->qp_context,
                                       .pd = domain,
                                       .send_cq = wanted->send_cq,
                                       .recv_cq = wanted->recv_cq,
                                       .qp_num = ++fabric->last_number};
  queue_pair->cap = wanted->cap;
  return fabric->queue_pairs[queue_pair->qp_num] = queue_pair;
}

int ibv_modify_qp(ibv_qp* target, ibv_qp_attr* attributes, int mask) {
  Locked fabric;
  auto& queue_pair = *static_cast<QueuePair*>(target);
  if (!MayMove(queue_pair, attributes->qp_state, mask)) return EINVAL;
  if ((mask & IBV_QP_PORT) != 0) queue_pair.port = attributes->port_num;
  if ((mask & IBV_QP_QKEY) != 0) queue_pair.q_key = attributes->qkey;
  queue_pair.state = attributes->qp_state;
  if (queue_pair.state == IBV_QPS_RESET && NicOf(target->context).takes_reset_for_error) {
    queue_pair.state = IBV_QPS_ERR;
  }
  if (queue_pair.state == IBV_QPS_RESET) fabric->Clear(queue_pair);
  if (queue_pair.state == IBV_QPS_ERR) fabric->Fail(queue_pair);
  return 0;
}

int ibv_query_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes, int /*mask*/,
                 ibv_qp_init_attr* /*made_with*/) {
  const Locked fabric;
  attributes->qp_state = queue_pair->state;
  return 0;
}

int ibv_destroy_qp(ibv_qp* target) {
  Locked fabric;
  auto* queue_pair = static_cast<QueuePair*>(target);
  fabric->Clear(*queue_pair);
  fabric->queue_pairs.erase(target->qp_num);
  static_cast<Context*>(target->context)->mailbox.Remove([&](const ibv_async_event& event) {
    return event.event_type == IBV_EVENT_QP_FATAL && event.element.qp == target;
  });
  return fabric.Destroy(queue_pair);
}

ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* route) {
  Locked fabric;
  Nic& nic = NicOf(domain->context);
  const Port& port = nic.ports.at(route->port_num - 1);
  if (port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET) {
    ++fabric->blocked_calls;
    fabric->changed.wait(fabric.lock, [&] { return !nic.is_making_handle; });
    nic.is_making_handle = nic.makes_handles_in_turn;
    fabric->changed.wait_for(fabric.lock, std::chrono::seconds(40), [&] {
      return !fabric->neighbours_block || fabric->Reach(nic, *route) != nullptr;
    });
    if (std::exchange(nic.is_making_handle, false)) fabric->changed.notify_all();
    --fabric->blocked_calls;
    if (fabric->Reach(nic, *route) == nullptr) return Refuse(ETIMEDOUT);
  }
  if (nic.handle_error != 0) return Refuse(nic.handle_error);
  if (nic.handles == nic.limits.max_ah) return Refuse(ENOMEM);
  if (route->is_global == 0 || !port.gids.contains(route->grh.sgid_index)) return Refuse(EINVAL);
  auto* handle = fabric.Make<Handle>();
  *handle = {{domain->context, domain}, *route, port.gids.at(route->grh.sgid_index).gid};
  ++nic.handles;
  ++nic.handles_made;
  return handle;
}

int ibv_destroy_ah(ibv_ah* target) {
  Locked fabric;
  auto* handle = static_cast<Handle*>(target);
  if (handle->sends > 0) {
    fabric->misuses.emplace_back("a handle was destroyed before its sends");
    return EBUSY;
  }
  --NicOf(handle->context).handles;
  return fabric.Destroy(handle);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace mprud::fake
