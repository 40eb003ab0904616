#include "frontends/libfabric/memory_region.h"

#include <memory>

#include "frontends/libfabric/domain.h"

namespace mprud::fabric {
namespace {

class MemoryRegion : public fid_mr, public Child {
 public:
  using Handle = fid_mr;

  MemoryRegion(Domain& domain, void* context) : Child(domain) {
    static fi_ops basic = BasicCalls(CloseChild<MemoryRegion>);
    fid = {FI_CLASS_MR, context, &basic};
  }

  int PrepareToClose() { return domain().regions().Remove(*this); }
};

int RegisterWithAttributes(fid_t handle, const fi_mr_attr* attributes, uint64_t flags,
                           fid_mr** region) {
  if (flags != 0) return -FI_EBADFLAGS;
  if (attributes->iov_count != 1 || attributes->offset != 0) return -FI_EINVAL;
  auto& domain = ObjectOf<Domain>(handle);
  return domain.Locked([&] {
    auto made = std::make_unique<MemoryRegion>(domain, attributes->context);
    const int error = domain.regions().Add(*attributes, *made);
    if (error == 0) *region = made.release();
    return error;
  });
}

int RegisterVector(fid_t handle, const iovec* parts, size_t count, uint64_t access, uint64_t offset,
                   uint64_t key, uint64_t flags, fid_mr** region, void* context) {
  const fi_mr_attr attributes = {parts, count, access, offset, key, context};
  return RegisterWithAttributes(handle, &attributes, flags, region);
}

int RegisterBuffer(fid_t handle, const void* data, size_t length, uint64_t access, uint64_t offset,
                   uint64_t key, uint64_t flags, fid_mr** region, void* context) {
  const iovec part = {const_cast<void*>(data), length};
  return RegisterVector(handle, &part, 1, access, offset, key, flags, region, context);
}

}  // namespace

fi_ops_mr* RegistrationCalls() {
  static fi_ops_mr calls = {sizeof calls, RegisterBuffer, RegisterVector, RegisterWithAttributes};
  return &calls;
}

}  // namespace mprud::fabric
