#include "tools/adapters/verbs/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "tools/adapters/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr uint32_t kKnownAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                                  IBV_ACCESS_OPTIONAL_RANGE;

uint32_t FlagsOf(uint32_t access) {
  uint32_t flags = 0;
  if (access & IBV_ACCESS_REMOTE_READ) flags |= MPRUD_REMOTE_READ;
  if (access & IBV_ACCESS_REMOTE_WRITE) flags |= MPRUD_REMOTE_WRITE;
  if (access & IBV_ACCESS_REMOTE_ATOMIC) flags |= MPRUD_REMOTE_ATOMIC;
  if (!(access & IBV_ACCESS_LOCAL_WRITE)) flags |= MPRUD_READ_ONLY;
  // Programs watch memory for a write to arrive, and a wrong guess would mislead them.
  if ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_RELAXED_ORDERING)) {
    flags |= MPRUD_COPY_ONLY;
  }
  return flags;
}

// Over UDP nothing is pinned, so nothing else would notice.
bool IsMapped(void* data, size_t length) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t offset = start % getpagesize();
  return start + length >= start &&
         msync(reinterpret_cast<void*>(start - offset), length + offset, MS_ASYNC) == 0;
}

int Check(void* data, size_t length, uint32_t access) {
  if (access & IBV_ACCESS_ON_DEMAND) return Refuse("on-demand paging");
  if (access & ~kKnownAccess) {
    return Refuse(fmt::format("the access flags {:#x}", access & ~kKnownAccess));
  }
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
      !(access & IBV_ACCESS_LOCAL_WRITE)) {
    return Fail(EINVAL, "ibv_reg_mr: peers may write to the region; add IBV_ACCESS_LOCAL_WRITE");
  }
  if (!IsMapped(data, length)) {
    return Fail(EFAULT, fmt::format("ibv_reg_mr: {} bytes at {} are not all mapped", length, data));
  }
  return 0;
}

}  // namespace

Domain* Memory::NewDomain(ibv_context* context) { return new Domain{{.context = context}, Draw()}; }

Region* Memory::Register(Domain& domain, void* data, size_t length, uint64_t iova,
                         uint32_t access) {
  if (Check(data, length, access) != 0) return nullptr;
  uint32_t key = Draw();
  while (regions_.contains(key)) key = Draw();
  const mprud_region_options options{.struct_size = sizeof options,
                                     .flags = FlagsOf(access),
                                     .base = access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
                                     .key = KeyOf(domain.secret, key)};
  mprud_region* registered = nullptr;
  const mprud_status status = mprud_region_register(endpoint_, data, length, &options, &registered);
  if (status != MPRUD_OK) {
    Fail(status == MPRUD_ERR_INVALID ? EINVAL : ENOMEM,
         fmt::format("ibv_reg_mr: {}", mprud_last_error()));
    return nullptr;
  }
  ++domain.users;
  const ibv_mr face{domain.context, &domain, data, length, key, key, key};
  regions_[key] = std::make_unique<Region>(
      Region{face, registered, options.base, (access & IBV_ACCESS_LOCAL_WRITE) != 0});
  return regions_[key].get();
}

int Memory::Deregister(Region& region) {
  if (mprud_region_deregister(region.registered) != MPRUD_OK) {
    return Fail(EBUSY, fmt::format("ibv_dereg_mr: {}", mprud_last_error()));
  }
  --static_cast<Domain*>(region.pd)->users;
  regions_.erase(uint32_t{region.handle});
  return 0;
}

void Memory::DeregisterAll(const ibv_context* context) {
  for (auto next = regions_.begin(); next != regions_.end();) {
    Region& region = *(next++)->second;
    if (region.context == context) Deregister(region);
  }
}

std::optional<mprud_buffer> Memory::Find(const ibv_pd* domain, const ibv_sge& entry,
                                         bool writes) const {
  const auto found = regions_.find(entry.lkey);
  if (found == regions_.end()) return std::nullopt;
  const Region& region = *found->second;
  const uint64_t offset = entry.addr - region.iova;
  if (region.pd != domain || (writes && !region.writable) || offset > region.length ||
      entry.length > region.length - offset) {
    return std::nullopt;
  }
  return mprud_buffer{static_cast<std::byte*>(region.addr) + offset, entry.length,
                      region.registered};
}

uint32_t Memory::Draw() { return std::uniform_int_distribution<uint32_t>(1)(random_); }

}  // namespace mprud::preload
