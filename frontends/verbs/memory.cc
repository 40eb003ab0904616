#include "frontends/verbs/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr uint32_t kKnownAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                                  IBV_ACCESS_OPTIONAL_RANGE;

// Programs watch memory for a write to arrive, also with IBV_ACCESS_RELAXED_ORDERING, so no access
// flag stands for MPRUD_ZERO_COPY_WRITES.
uint32_t FlagsOf(uint32_t access) {
  uint32_t flags = 0;
  if (access & IBV_ACCESS_REMOTE_READ) flags |= MPRUD_REMOTE_READ;
  if (access & IBV_ACCESS_REMOTE_WRITE) flags |= MPRUD_REMOTE_WRITE;
  if (access & IBV_ACCESS_REMOTE_ATOMIC) flags |= MPRUD_REMOTE_ATOMIC;
  if (!(access & IBV_ACCESS_LOCAL_WRITE)) flags |= MPRUD_READ_ONLY;
  return flags;
}

// Over UDP nothing is pinned, so nothing else would notice.
int CheckMapped(void* data, size_t length) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t offset = start % getpagesize();
  if (start + length >= start) {
    if (msync(reinterpret_cast<void*>(start - offset), length + offset, MS_ASYNC) == 0) return 0;
    if (errno != ENOMEM) return FailWithErrno("ibv_reg_mr: msync() failed");
  }
  return Fail(EFAULT, "ibv_reg_mr: {} bytes at {} are not all mapped", length, data);
}

// A peer's write to a constant would kill the process. Only the two ends are tried, since trying a
// page gives it memory. Linux before 5.14 cannot tell.
int CheckWritable(void* data, size_t length) {
  constexpr int kPopulateWrite = 23;
  static const bool can_tell = madvise(nullptr, 0, kPopulateWrite) == 0;
  if (!can_tell || length == 0) return 0;
  const auto start = reinterpret_cast<uintptr_t>(data);
  for (const uintptr_t byte : {start, start + length - 1}) {
    if (madvise(reinterpret_cast<void*>(byte - byte % getpagesize()), 1, kPopulateWrite) == 0) {
      continue;
    }
    if (errno != EINVAL) return FailWithErrno("ibv_reg_mr: cannot back the memory");
    return Fail(EFAULT, "ibv_reg_mr: {} bytes at {} cannot be written; drop IBV_ACCESS_LOCAL_WRITE",
                length, data);
  }
  return 0;
}

int Check(void* data, size_t length, uint32_t access) {
  if (access & IBV_ACCESS_ON_DEMAND) return Refuse("on-demand paging");
  if (access & ~kKnownAccess) {
    return Refuse(Line("the access flags {:#x}", access & ~kKnownAccess).text());
  }
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
      !(access & IBV_ACCESS_LOCAL_WRITE)) {
    return Fail(EINVAL, "ibv_reg_mr: peers may write to the region; add IBV_ACCESS_LOCAL_WRITE");
  }
  if (const int error = CheckMapped(data, length)) return error;
  return access & IBV_ACCESS_LOCAL_WRITE ? CheckWritable(data, length) : 0;
}

}  // namespace

template <typename Object>
uint32_t Memory::DrawFor(const std::unordered_map<uint32_t, Object>& taken) {
  uint32_t number = 0;
  while (number == 0 || taken.contains(number)) number = random_();
  return number;
}

Domain* Memory::NewDomain(ibv_context* context) {
  const uint32_t secret = DrawFor(domains_);
  return &(domains_[secret] = {{.context = context}, secret});
}

Region* Memory::Register(Domain& domain, void* data, size_t length, uint64_t iova,
                         uint32_t access) {
  if (Check(data, length, access) != 0) return nullptr;
  const uint32_t key = DrawFor(regions_);
  Region& region = regions_[key];
  region = {.iova = access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
            .writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0};
  static_cast<ibv_mr&>(region) = {domain.context, &domain, data, length, key, key, key};
  const mprud_region_options options{.struct_size = sizeof options,
                                     .flags = FlagsOf(access),
                                     .base = region.iova,
                                     .key = KeyOf(domain.secret, key)};
  if (const mprud_status status =
          mprud_region_register(endpoint_, data, length, &options, &region.registered)) {
    regions_.erase(key);
    Fail(status == MPRUD_ERR_INVALID ? EINVAL : ENOMEM, "ibv_reg_mr: {}", mprud_last_error());
    return nullptr;
  }
  ++domain.users;
  return &region;
}

void Memory::Deregister(Region& region) {
  mprud_region_destroy(region.registered);
  --static_cast<Domain*>(region.pd)->users;
  regions_.erase(uint32_t{region.handle});
}

void Memory::FreeAll(const ibv_context* context) {
  for (auto next = regions_.begin(); next != regions_.end();) {
    Region& region = (next++)->second;
    if (region.context == context) Deregister(region);
  }
  std::erase_if(domains_, [context](auto& entry) { return entry.second.context == context; });
}

Region* Memory::Find(const ibv_pd* domain, const ibv_sge& entry, bool writes) {
  const auto found = regions_.find(entry.lkey);
  if (found == regions_.end()) return nullptr;
  Region& region = found->second;
  const uint64_t offset = entry.addr - region.iova;
  const bool is_allowed = region.pd == domain && !region.leaving && (region.writable || !writes);
  return is_allowed && offset <= region.length && entry.length <= region.length - offset ? &region
                                                                                         : nullptr;
}

}  // namespace mprud::preload
