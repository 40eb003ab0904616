#include "frontends/verbs/device.h"

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>
#include <memory>

#include "frontends/verbs/extended_queue.h"
#include "frontends/verbs/forward.h"
#include "frontends/verbs/guard.h"
#include "frontends/verbs/limits.h"
#include "frontends/verbs/process.h"
#include "frontends/verbs/refusals.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constinit PaddedDevice the_device{{.node_type = IBV_NODE_CA,
                                   .transport_type = IBV_TRANSPORT_IB,
                                   .name = "mprud0",
                                   .dev_name = "mprud0"}};

struct Context : verbs_context {
  std::shared_ptr<Adapter> adapter;
  AsyncEvents events;
};

Context& ContextOf(ibv_context* context) { return *static_cast<Context*>(verbs_get_ctx(context)); }

int PollQueue(ibv_cq* queue, int count, ibv_wc* out) {
  if (CheckOwner("ibv_poll_cq", queue->context) != 0) return -1;
  return AdapterOf(queue->context)
      .Poll(*CompletionQueue::Of(queue), {out, static_cast<size_t>(std::max(count, 0))});
}

// The solicited bit is not carried, so every completion counts as solicited.
int ArmQueue(ibv_cq* queue, int /*solicited_only*/) {
  if (const int error = CheckOwner("ibv_req_notify_cq", queue->context)) return error;
  AdapterOf(queue->context).Arm(*CompletionQueue::Of(queue));
  return 0;
}

QueuePair& OwnOf(ibv_qp* queue_pair) { return *QueuePair::Of(queue_pair); }
SharedQueue& OwnOf(ibv_srq* queue) { return *static_cast<SharedQueue*>(queue); }

template <typename Queue, typename WorkRequest>
int Post(Queue* queue, WorkRequest* first, WorkRequest** bad) {
  if (const int error = CheckOwner("posting a work request", queue->context)) {
    if (bad != nullptr) *bad = first;
    return error;
  }
  return AdapterOf(queue->context).Post(OwnOf(queue), first, bad);
}

ibv_qp* NewExtendedPair(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
  uint32_t rest = wanted->comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
  if ((rest & IBV_QP_INIT_ATTR_CREATE_FLAGS) && wanted->create_flags == 0) {
    rest &= ~IBV_QP_INIT_ATTR_CREATE_FLAGS;
  }
  if (rest != 0) return RefuseToMake(Line("the attributes {:#x} of ibv_create_qp_ex", rest).text());
  if (!(wanted->comp_mask & IBV_QP_INIT_ATTR_PD) || wanted->pd == nullptr) {
    Fail(EINVAL, "ibv_create_qp_ex needs a protection domain; add IBV_QP_INIT_ATTR_PD");
    return nullptr;
  }
  const bool takes_batches = (wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  if (takes_batches && Batch::CheckOperations(wanted->send_ops_flags) != 0) return nullptr;
  ibv_qp_init_attr shape{wanted->qp_context, wanted->send_cq, wanted->recv_cq,   wanted->srq,
                         wanted->cap,        wanted->qp_type, wanted->sq_sig_all};
  ibv_qp* made = Guarded("ibv_create_qp", context, [&](Adapter& adapter) {
    return adapter.NewQueuePair(wanted->pd, shape, takes_batches);
  });
  wanted->cap = shape.cap;
  return made;
}

int DescribeExtensions(ibv_context* /*context*/, const ibv_query_device_ex_input* input,
                       ibv_device_attr_ex* out, size_t size) {
  if (input != nullptr && input->comp_mask != 0) return EINVAL;
  const ibv_device_attr_ex attributes{.orig_attr = DescribeDevice(), .phys_port_cnt_ex = 1};
  std::memset(out, 0, size);
  std::memcpy(out, &attributes, std::min(size, sizeof attributes));
  return 0;
}

int CheckPort(uint32_t port) {
  return port == kPort ? 0 : Fail(EINVAL, "mprud0 has no port {}; use 1", port);
}

}  // namespace

ibv_device* TheDevice() { return &the_device.device; }

// Locally administered, and the same for all processes of a host.
__be64 DeviceGuid() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return htobe64(uint64_t{2} << 56 | std::hash<std::string_view>()(host.data()) >> 8);
}

ibv_context* OpenContext() {
  std::unique_ptr<Context> made;
  try {
    made = std::make_unique<Context>();
    if (made->events.bell().descriptor() >= 0) made->adapter = ShareAdapter();
  } catch (const std::exception&) {
    FailWithException("ibv_open_device");
  }
  if (made == nullptr || made->adapter == nullptr) return nullptr;
  made->priv = RefusingOperations();
  made->sz = sizeof(verbs_context);
  made->context = {.device = TheDevice(),
                   .ops = {.poll_cq = PollQueue,
                           .req_notify_cq = ArmQueue,
                           .post_srq_recv = Post,
                           .post_send = Post,
                           .post_recv = Post},
                   .cmd_fd = -1,
                   .async_fd = made->events.bell().descriptor(),
                   .num_comp_vectors = kVectors,
                   .mutex = PTHREAD_MUTEX_INITIALIZER,
                   .abi_compat = __VERBS_ABI_IS_EXTENDED};
  made->query_device_ex = DescribeExtensions;
  made->query_port = DescribePort;
  made->create_cq_ex = NewExtendedQueue;
  made->create_qp_ex = NewExtendedPair;
  RefuseExtensions(*made);
  return &made.release()->context;
}

void CloseContext(ibv_context* context) {
  if (!AdapterOf(context).is_inherited()) AdapterOf(context).Close(context);
  delete &ContextOf(context);
}

Adapter& AdapterOf(ibv_context* context) { return *ContextOf(context).adapter; }

std::shared_ptr<Adapter> HoldAdapterOf(ibv_context* context) { return ContextOf(context).adapter; }

AsyncEvents& EventsOf(ibv_context* context) { return ContextOf(context).events; }

ibv_device_attr DescribeDevice() {
  constexpr int kMany = 1 << 20;
  constexpr int kReads = 128;  // Nothing is limited by it.
  ibv_device_attr device{.node_guid = DeviceGuid(),
                         .sys_image_guid = DeviceGuid(),
                         .max_mr_size = kMaxRegionBytes,
                         .page_size_cap = static_cast<uint64_t>(getpagesize()),
                         .vendor_id = 0xff'ffff,  // Nobody's, as with Soft-RoCE.
                         .max_qp = kMaxQueuePairs,
                         .max_qp_wr = kMaxRequests,
                         .max_sge = kMaxEntries,
                         .max_sge_rd = kMaxEntries,
                         .max_cq = kMany,
                         .max_cqe = kMaxCompletions,
                         .max_mr = kMaxRegions,
                         .max_pd = kMany,
                         .max_qp_rd_atom = kReads,
                         .max_res_rd_atom = kReads * kMaxQueuePairs,
                         .max_qp_init_rd_atom = kReads,
                         .atomic_cap = IBV_ATOMIC_HCA,
                         .max_ah = kMany,
                         .max_srq = kMaxSharedQueues,
                         .max_srq_wr = kMaxRequests,
                         .max_srq_sge = kMaxEntries,
                         .max_pkeys = 1,
                         .phys_port_cnt = 1};
  std::snprintf(device.fw_ver, sizeof device.fw_ver, "%s", mprud_version());
  return device;
}

// It calls itself Ethernet, since on that programs exchange GIDs unasked.
int DescribePort(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size) {
  if (const int error = CheckPort(port)) return error;
  constexpr uint8_t kLinkUp = 5;
  const ibv_port_attr attributes{.state = IBV_PORT_ACTIVE,
                                 .max_mtu = IBV_MTU_4096,
                                 .active_mtu = IBV_MTU_4096,
                                 .gid_tbl_len = 1,
                                 .max_msg_sz = kMaxMessage,
                                 .pkey_tbl_len = 1,
                                 .lid = AdapterOf(context).identity().lid(),
                                 .max_vl_num = 1,
                                 .active_width = 1,
                                 .active_speed = 1,
                                 .phys_state = kLinkUp,
                                 .link_layer = IBV_LINK_LAYER_ETHERNET};
  std::memset(out, 0, size);
  std::memcpy(out, &attributes, std::min(size, sizeof attributes));
  return 0;
}

int DescribeSpeed(uint32_t port, uint64_t& out) {
  if (const int error = CheckPort(port)) return error;
  out = 25;  // As the port's width and speed say.
  return 0;
}

int DescribeGid(ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry& out) {
  if (const int error = CheckPort(port)) return error;
  if (index != 0) return Fail(EINVAL, "mprud0 has no GID index {}; use 0", index);
  out = {.gid = std::bit_cast<ibv_gid>(AdapterOf(context).identity().gid()),
         .port_num = kPort,
         .gid_type = IBV_GID_TYPE_ROCE_V2};
  return 0;
}

}  // namespace mprud::preload
