// The calls of libibverbs that `mprud0` supports.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <memory>

#include "frontends/verbs/attributes.h"
#include "frontends/verbs/device.h"
#include "frontends/verbs/extended_queue.h"
#include "frontends/verbs/forward.h"
#include "frontends/verbs/guard.h"
#include "frontends/verbs/limits.h"
#include "frontends/verbs/process.h"
#include "frontends/verbs/say.h"

// The header hides these functions behind macros.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace mprud::preload {
namespace {

constexpr __be16 kDefaultPartition = 0xffff;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

// Some programs pass the list to free().
ibv_device** ibv_get_device_list(int* count) {
  auto* list = static_cast<ibv_device**>(std::calloc(2, sizeof(ibv_device*)));
  if (count != nullptr) *count = list != nullptr ? 1 : 0;
  if (list != nullptr) list[0] = TheDevice();
  return list;
}

void ibv_free_device_list(ibv_device** list) {
  if (list == nullptr || list[0] == nullptr || !IsForeign(list[0])) return std::free(list);
  reinterpret_cast<decltype(&ibv_free_device_list)>(FindReal("ibv_free_device_list"))(list);
}

__be64 ibv_get_device_guid(ibv_device* device) {
  MPRUD_FORWARD(ibv_get_device_guid, device);
  return DeviceGuid();
}

int ibv_get_device_index(ibv_device* device) {
  MPRUD_FORWARD(ibv_get_device_index, device);
  return -1;  // The kernel does not know it.
}

ibv_context* ibv_open_device(ibv_device* device) {
  MPRUD_FORWARD(ibv_open_device, device);
  return OpenContext();
}

int ibv_close_device(ibv_context* context) {
  MPRUD_FORWARD(ibv_close_device, context);
  CloseContext(context);
  return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  MPRUD_FORWARD(ibv_get_async_event, context, event);
  if (CheckOwner("ibv_get_async_event", context) != 0) return -1;
  return AdapterOf(context).AwaitEvent(EventsOf(context), *event) ? 0 : -1;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* out) {
  MPRUD_FORWARD(ibv_query_device, context, out);
  *out = DescribeDevice();
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t port, _compat_ibv_port_attr* out) {
  MPRUD_FORWARD(ibv_query_port, context, port, out);
  return DescribePort(context, port, reinterpret_cast<ibv_port_attr*>(out),
                      offsetof(ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(ibv_context* context, uint8_t port, int index, ibv_gid* out) {
  MPRUD_FORWARD(ibv_query_gid, context, port, index, out);
  ibv_gid_entry entry{};
  if (DescribeGid(context, port, index, entry) != 0) return -1;
  *out = entry.gid;
  return 0;
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry* out,
                      uint32_t flags, size_t size) {
  MPRUD_FORWARD(_ibv_query_gid_ex, context, port, index, out, flags, size);
  if (flags != 0 || size < sizeof *out) return errno = EINVAL;
  return DescribeGid(context, port, index, *out);
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* out, size_t count, uint32_t flags,
                             size_t size) {
  MPRUD_FORWARD(_ibv_query_gid_table, context, out, count, flags, size);
  if (count == 0 || flags != 0 || size < sizeof *out) return -EINVAL;
  DescribeGid(context, kPort, 0, *out);
  return 1;
}

// Private to rdma-core, whose ibv_devinfo calls it.
int ibv_query_gid_type(ibv_context* context, uint8_t port, unsigned index, int* type) {
  MPRUD_FORWARD(ibv_query_gid_type, context, port, index, type);
  constexpr int kRoceV2 = 1;
  ibv_gid_entry entry{};
  if (DescribeGid(context, port, index, entry) != 0) return -1;
  *type = kRoceV2;
  return 0;
}

int ibv_query_pkey(ibv_context* context, uint8_t port, int index, __be16* out) {
  MPRUD_FORWARD(ibv_query_pkey, context, port, index, out);
  if (port != kPort || index != 0) {
    errno = EINVAL;
    return -1;
  }
  *out = kDefaultPartition;
  return 0;
}

int ibv_get_pkey_index(ibv_context* context, uint8_t port, __be16 key) {
  MPRUD_FORWARD(ibv_get_pkey_index, context, port, key);
  if (port == kPort && key == kDefaultPartition) return 0;
  errno = ENOENT;
  return -1;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  MPRUD_FORWARD(ibv_alloc_pd, context);
  return Guarded("ibv_alloc_pd", context,
                 [&](Adapter& adapter) { return adapter.NewDomain(context); });
}

int ibv_dealloc_pd(ibv_pd* domain) {
  MPRUD_FORWARD(ibv_dealloc_pd, domain);
  return DestroyAs<Domain>(domain);
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* data, size_t length, int access) {
  MPRUD_FORWARD(ibv_reg_mr, domain, data, length, access);
  return Register(domain, data, length, reinterpret_cast<uintptr_t>(data), access);
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* domain, void* data, size_t length, uint64_t iova, int access) {
  MPRUD_FORWARD(ibv_reg_mr_iova, domain, data, length, iova, access);
  return Register(domain, data, length, iova, access);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* data, size_t length, uint64_t iova,
                         unsigned access) {
  MPRUD_FORWARD(ibv_reg_mr_iova2, domain, data, length, iova, access);
  return Register(domain, data, length, iova, access);
}

int ibv_dereg_mr(ibv_mr* region) {
  MPRUD_FORWARD(ibv_dereg_mr, region);
  return DestroyAs<Region>(region);
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  MPRUD_FORWARD(ibv_create_comp_channel, context);
  return Guarded("ibv_create_comp_channel", context, [&](Adapter&) {
    const auto channel = std::make_shared<Channel>(context);
    if (channel->fd >= 0) channel->self = channel;
    return channel->self.get();
  });
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  MPRUD_FORWARD(ibv_destroy_comp_channel, channel);
  if (AdapterOf(channel->context).is_inherited()) static_cast<Channel*>(channel)->bell().Close();
  return DestroyAs<Channel>(channel);
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** queue, void** queue_context) {
  MPRUD_FORWARD(ibv_get_cq_event, channel, queue, queue_context);
  if (CheckOwner("ibv_get_cq_event", channel->context) != 0) return -1;
  // Programs destroy the channel and close the device while a thread of theirs is still in here.
  const std::shared_ptr<Adapter> adapter = HoldAdapterOf(channel->context);
  const std::shared_ptr<Channel> held = static_cast<Channel*>(channel)->self;
  ibv_cq_ex* announced = adapter->AwaitEvent(*held);
  if (announced == nullptr) return -1;
  *queue = ibv_cq_ex_to_cq(announced);
  *queue_context = announced->cq_context;
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int size, void* queue_context,
                      ibv_comp_channel* channel, int vector) {
  MPRUD_FORWARD(ibv_create_cq, context, size, queue_context, channel, vector);
  if (CheckQueueSize(size) != 0) return nullptr;
  ibv_cq_init_attr_ex shape{.cqe = static_cast<uint32_t>(size),
                            .cq_context = queue_context,
                            .channel = channel,
                            .comp_vector = static_cast<uint32_t>(vector)};
  return ibv_cq_ex_to_cq(NewExtendedQueue(context, &shape));
}

int ibv_resize_cq(ibv_cq* queue, int size) {
  MPRUD_FORWARD(ibv_resize_cq, queue, size);
  if (const int error = CheckQueueSize(size)) return error;
  queue->cqe = size;
  return 0;
}

int ibv_destroy_cq(ibv_cq* queue) {
  MPRUD_FORWARD(ibv_destroy_cq, queue);
  return DestroyAs<CompletionQueue>(queue);
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* shape) {
  MPRUD_FORWARD(ibv_create_qp, domain, shape);
  return Guarded("ibv_create_qp", domain->context, [&](Adapter& adapter) {
    return adapter.NewQueuePair(domain, *shape, /*takes_batches=*/false);
  });
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* queue_pair) {
  MPRUD_FORWARD(ibv_qp_to_qp_ex, queue_pair);
  QueuePair* own = QueuePair::Of(queue_pair);
  return own->batch() != nullptr ? own : nullptr;
}

int ibv_modify_qp(ibv_qp* queue_pair, ibv_qp_attr* wanted, int mask) {
  MPRUD_FORWARD(ibv_modify_qp, queue_pair, wanted, mask);
  return Guarded("ibv_modify_qp", queue_pair->context, [&](Adapter& adapter) {
    return adapter.Modify(*QueuePair::Of(queue_pair), *wanted, mask);
  });
}

int ibv_query_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* shape) {
  MPRUD_FORWARD(ibv_query_qp, queue_pair, attributes, mask, shape);
  if (const int error = CheckOwner("ibv_query_qp", queue_pair->context)) return error;
  AdapterOf(queue_pair->context).Query(*QueuePair::Of(queue_pair), *attributes, *shape);
  return 0;
}

int ibv_query_qp_data_in_order(ibv_qp* queue_pair, ibv_wr_opcode opcode, uint32_t flags) {
  MPRUD_FORWARD(ibv_query_qp_data_in_order, queue_pair, opcode, flags);
  return 0;  // Only a write's end lands in order.
}

int ibv_destroy_qp(ibv_qp* queue_pair) {
  MPRUD_FORWARD(ibv_destroy_qp, queue_pair);
  return DestroyAs<QueuePair>(queue_pair);
}

ibv_srq* ibv_create_srq(ibv_pd* domain, ibv_srq_init_attr* shape) {
  MPRUD_FORWARD(ibv_create_srq, domain, shape);
  shape->attr.max_sge = std::max(shape->attr.max_sge, 1U);
  return Guarded("ibv_create_srq", domain->context,
                 [&](Adapter& adapter) { return adapter.NewSharedQueue(domain, *shape); });
}

int ibv_modify_srq(ibv_srq* queue, ibv_srq_attr* wanted, int mask) {
  MPRUD_FORWARD(ibv_modify_srq, queue, wanted, mask);
  if (const int error = CheckOwner("ibv_modify_srq", queue->context)) return error;
  return AdapterOf(queue->context).Modify(*static_cast<SharedQueue*>(queue), *wanted, mask);
}

int ibv_query_srq(ibv_srq* queue, ibv_srq_attr* out) {
  MPRUD_FORWARD(ibv_query_srq, queue, out);
  if (const int error = CheckOwner("ibv_query_srq", queue->context)) return error;
  *out = AdapterOf(queue->context).Query(*static_cast<SharedQueue*>(queue));
  return 0;
}

int ibv_destroy_srq(ibv_srq* queue) {
  MPRUD_FORWARD(ibv_destroy_srq, queue);
  return DestroyAs<SharedQueue>(queue);
}

ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* route) {
  MPRUD_FORWARD(ibv_create_ah, domain, route);
  return Guarded("ibv_create_ah", domain->context, [&](Adapter& adapter) {
    return adapter.NewAddressHandle(*static_cast<Domain*>(domain), *route);
  });
}

int ibv_init_ah_from_wc(ibv_context* context, uint8_t port, ibv_wc* completion, ibv_grh* grh,
                        ibv_ah_attr* route) {
  MPRUD_FORWARD(ibv_init_ah_from_wc, context, port, completion, grh, route);
  *route = {.dlid = completion->slid, .port_num = port};
  if (completion->wc_flags & IBV_WC_GRH) {
    route->is_global = 1;
    route->grh = {.dgid = grh->sgid, .hop_limit = UINT8_MAX};
  }
  return 0;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* domain, ibv_wc* completion, ibv_grh* grh, uint8_t port) {
  MPRUD_FORWARD(ibv_create_ah_from_wc, domain, completion, grh, port);
  ibv_ah_attr route{};
  ibv_init_ah_from_wc(domain->context, port, completion, grh, &route);
  return ibv_create_ah(domain, &route);
}

int ibv_destroy_ah(ibv_ah* handle) {
  MPRUD_FORWARD(ibv_destroy_ah, handle);
  return DestroyAs<AddressHandle>(handle);
}

// UCX's own test of a device, which looks for a file in /dev/infiniband.
int uct_ib_device_is_accessible(ibv_device* device) { return IsForeign(device) ? 0 : 1; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace mprud::preload
