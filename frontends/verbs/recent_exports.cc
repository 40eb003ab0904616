// The calls that libibverbs has gained since rdma-core 44: its versions IBVERBS_1.15 to 1.18.
//
// The header may be older or newer than they are, so they have names of their own here. Those that
// take a DMA handle, device memory or a completion counter are left out, as none can be made.

#include <infiniband/verbs.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#include "frontends/verbs/device.h"
#include "frontends/verbs/forward.h"
#include "frontends/verbs/guard.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

// ibv_mr_init_attr, as far as it is read.
struct RegionShape {
  static constexpr uint64_t kIova = 1;
  static constexpr uint64_t kAddress = 2;
  static constexpr uint64_t kFile = 4 | 8;
  static constexpr uint64_t kBuffer = 32;  // Ours are ordinary memory, so it adds nothing.

  size_t length;
  int access;
  uint64_t mask;
  uint64_t iova;
  void* data;
};

// ibv_buf, which programs do not look into. That of libibverbs begins with its memory's address.
struct Allocation {
  const ibv_device* device;
  void* data;
};

ibv_mr* RegisterShape(ibv_pd* domain, const RegionShape* shape) __asm__("ibv_reg_mr_ex");
void* Allocate(ibv_pd* domain, size_t size, Allocation** out) __asm__("ibv_alloc_buf");
void FreeAllocation(Allocation* buffer) __asm__("ibv_free_buf");
int ExportAllocation(Allocation* buffer) __asm__("ibv_export_buf_dmabuf_fd");
ibv_mr* RegisterAllocation(ibv_pd* domain, Allocation* buffer, void* data, size_t length,
                           int access) __asm__("ibv_reg_buf_mr");
int QuerySpeed(ibv_context* context, uint32_t port, uint64_t* out) __asm__("ibv_query_port_speed");
void* NewDmaHandle(ibv_context* context, void* shape) __asm__("ibv_alloc_dmah");
int QueryCounters(ibv_context* context, void* out,
                  size_t size) __asm__("_ibv_query_comp_cntr_caps");
void* NewCounter(ibv_context* context, void* shape) __asm__("ibv_create_comp_cntr");
int AttachCounter(ibv_qp* queue_pair, void* counter,
                  void* shape) __asm__("ibv_qp_attach_comp_cntr");

namespace {

constexpr const char* kCounters = "completion counters";

}  // namespace

ibv_mr* RegisterShape(ibv_pd* domain, const RegionShape* shape) {
  if (IsForeign(domain)) return CallRecent<RegisterShape>("ibv_reg_mr_ex", domain, shape);
  if (shape->mask & RegionShape::kFile) return RefuseToMake("dma-buf regions");
  if (const uint64_t rest =
          shape->mask & ~(RegionShape::kIova | RegionShape::kAddress | RegionShape::kBuffer)) {
    return RefuseToMake(Line("the attributes {:#x} of ibv_reg_mr_ex", rest).text());
  }
  if (!(shape->mask & RegionShape::kAddress)) {
    Fail(EINVAL, "ibv_reg_mr_ex: the region has no address; add IBV_REG_MR_MASK_ADDR");
    return nullptr;
  }
  const uint64_t iova =
      shape->mask & RegionShape::kIova ? shape->iova : reinterpret_cast<uintptr_t>(shape->data);
  return Register(domain, shape->data, shape->length, iova, shape->access);
}

void* Allocate(ibv_pd* domain, size_t size, Allocation** out) {
  if (IsForeign(domain)) return CallRecent<Allocate>("ibv_alloc_buf", domain, size, out);
  return Guarded("ibv_alloc_buf", domain->context, [&](Adapter&) {
    auto made = std::make_unique<Allocation>(Allocation{TheDevice(), nullptr});
    if (posix_memalign(&made->data, getpagesize(), size) != 0) throw std::bad_alloc();
    *out = made.release();
    return (*out)->data;
  });
}

void FreeAllocation(Allocation* buffer) {
  if (IsForeign(buffer->device)) return CallRecent<FreeAllocation>("ibv_free_buf", buffer);
  std::free(buffer->data);
  delete buffer;
}

int ExportAllocation(Allocation* buffer) {
  if (IsForeign(buffer->device)) {
    return CallRecent<ExportAllocation>("ibv_export_buf_dmabuf_fd", buffer);
  }
  errno = ENODATA;  // It is no dma-buf.
  return -1;
}

ibv_mr* RegisterAllocation(ibv_pd* domain, Allocation* buffer, void* data, size_t length,
                           int access) {
  if (IsForeign(domain)) {
    return CallRecent<RegisterAllocation>("ibv_reg_buf_mr", domain, buffer, data, length, access);
  }
  return Register(domain, data, length, reinterpret_cast<uintptr_t>(data), access);
}

int QuerySpeed(ibv_context* context, uint32_t port, uint64_t* out) {
  if (IsForeign(context)) return CallRecent<QuerySpeed>("ibv_query_port_speed", context, port, out);
  return DescribeSpeed(port, *out);
}

void* NewDmaHandle(ibv_context* context, void* shape) {
  if (IsForeign(context)) return CallRecent<NewDmaHandle>("ibv_alloc_dmah", context, shape);
  return RefuseToMake("DMA handles");
}

int QueryCounters(ibv_context* context, void* out, size_t size) {
  if (IsForeign(context)) {
    return CallRecent<QueryCounters>("_ibv_query_comp_cntr_caps", context, out, size);
  }
  return errno = EOPNOTSUPP;  // That answers the question, so nothing is said.
}

void* NewCounter(ibv_context* context, void* shape) {
  if (IsForeign(context)) return CallRecent<NewCounter>("ibv_create_comp_cntr", context, shape);
  return RefuseToMake(kCounters);
}

int AttachCounter(ibv_qp* queue_pair, void* counter, void* shape) {
  if (IsForeign(queue_pair)) {
    return CallRecent<AttachCounter>("ibv_qp_attach_comp_cntr", queue_pair, counter, shape);
  }
  return Refuse(kCounters);
}

}  // namespace mprud::preload
