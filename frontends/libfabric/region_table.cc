#include "frontends/libfabric/region_table.h"

#include <string>
#include <utility>

namespace mprud::fabric {
namespace {

constexpr size_t kMostCopiedToSparePinning = size_t{128} << 10;

// Any number of offers may wait, but pinned memory and the device's regions are limited.
constexpr size_t kMostPinnedAhead = 256;
constexpr size_t kMostExposedAhead = size_t{1} << 19;

// It wraps if the part lies below.
size_t OffsetOf(const Buffer& part, const Buffer& whole) {
  return reinterpret_cast<uintptr_t>(part.data) - reinterpret_cast<uintptr_t>(whole.data);
}

uint32_t FlagOf(const Buffer& buffer) { return buffer.is_gpus ? MPRUD_GPU_MEMORY : 0; }

void CopyWithGpu(void* to, const void* from, size_t count) {
  if (mprud_gpu_copy(to, from, count) == MPRUD_OK) return;
  Complain(mprud_last_error());
  throw GpuFailure();
}

}  // namespace

std::span<const std::byte> Buffer::Read(size_t offset, size_t count,
                                        std::vector<std::byte>& scratch) const {
  const std::span<const std::byte> part = bytes().subspan(offset, count);
  if (!is_gpus) return part;
  scratch.resize(count);
  CopyWithGpu(scratch.data(), part.data(), count);
  return scratch;
}

void Buffer::Write(size_t offset, std::span<const std::byte> from) const {
  std::byte* to = static_cast<std::byte*>(data) + offset;
  if (is_gpus) return CopyWithGpu(to, from.data(), from.size());
  CopyBytes(from, to);
}

int RegionTable::Add(const fi_mr_attr& attributes, fid_mr& handle) {
  const uint64_t access = attributes.access;
  const bool program_has_key = (mode_ & (FI_MR_BASIC | FI_MR_PROV_KEY)) == 0;
  Entry entry = {.buffer = {attributes.mr_iov->iov_base, attributes.mr_iov->iov_len},
                 .writable = (access & (FI_RECV | FI_READ | FI_REMOTE_WRITE)) != 0,
                 .rights = access & (FI_REMOTE_READ | FI_REMOTE_WRITE)};
  const bool is_remote = entry.rights != 0;
  // A program that has not asked for FI_HMEM need not set `iface`.
  if (has_hmem_ && attributes.iface != FI_HMEM_SYSTEM) {
    if (attributes.iface != FI_HMEM_CUDA) return -FI_ENOSYS;
    entry.buffer.is_gpus = true;
  }
  const bool may_go_stale = transport_.pins_memory() && !KeepsPages(mode_) && !entry.buffer.is_gpus;
  if (may_go_stale && is_remote) {
    Complain(
        "an RDMA device pins the pages of a region that peers may reach; add FI_MR_ALLOCATED to "
        "domain_attr->mr_mode");
    return -FI_EINVAL;
  }

  mprud_region_options options{.flags = FlagOf(entry.buffer)};
  if ((access & FI_REMOTE_READ) != 0) options.flags |= MPRUD_REMOTE_READ;
  if ((access & FI_REMOTE_WRITE) != 0) options.flags |= MPRUD_REMOTE_WRITE;
  if (!entry.writable) options.flags |= MPRUD_READ_ONLY;
  if ((mode_ & (FI_MR_BASIC | FI_MR_VIRT_ADDR)) != 0) {
    options.base = entry.base = reinterpret_cast<uintptr_t>(entry.buffer.data);
  }
  if (is_remote && program_has_key) {
    if (attributes.requested_key == FI_KEY_NOTAVAIL) return -FI_EKEYREJECTED;
    if (keys_.contains(attributes.requested_key)) return -FI_ENOKEY;
    options.key = MprudKey(attributes.requested_key);
  }
  if (!may_go_stale) {
    const mprud_status status = transport_.Register(entry.buffer.bytes(), options, entry.region);
    if (status != MPRUD_OK) return Explain(status);
    handle.key = mprud_region_key(entry.region.get()) - MprudKey(0);
  }
  handle.mem_desc = &handle;
  decltype(keys_) key;
  if (is_remote) key[handle.key] = nullptr;
  keys_.reserve(keys_.size() + 1);
  const Entry& added = entries_[&handle] = std::move(entry);
  if (is_remote) key.begin()->second = &added;
  keys_.merge(key);
  return 0;
}

int RegionTable::Remove(const fid_mr& handle) {
  Entry& entry = entries_.at(&handle);
  if (entry.region != nullptr && transport_.IsAwaited(entry.region.get())) return -FI_EBUSY;
  const mprud_status status = mprud_region_deregister(entry.region.get());
  if (status != MPRUD_OK) return status == MPRUD_ERR_BUSY ? -FI_EBUSY : Explain(status);
  std::ignore = entry.region.release();
  if (entry.rights != 0) keys_.erase(handle.key);
  entries_.erase(&handle);
  return 0;
}

const RegionTable::Entry* RegionTable::Find(const Buffer& buffer, bool is_written) const {
  const auto found = entries_.find(buffer.descriptor);
  if (found == entries_.end() || found->second.region == nullptr) return nullptr;
  const Entry& entry = found->second;
  const size_t offset = OffsetOf(buffer, entry.buffer);
  const size_t length = entry.buffer.length;
  const bool covers = offset <= length && buffer.length <= length - offset;
  return covers && (entry.writable || !is_written) ? &entry : nullptr;
}

int RegionTable::Reach(uint64_t key, uint64_t address, size_t length, uint64_t rights,
                       Buffer& part) const {
  const auto found = keys_.find(key);
  if (found == keys_.end()) return FI_EKEYREJECTED;
  const Entry& entry = *found->second;
  const uint64_t offset = address - entry.base;
  const Buffer& whole = entry.buffer;
  if ((rights & ~entry.rights) != 0 || offset > whole.length || length > whole.length - offset) {
    return FI_EACCES;
  }
  part = {static_cast<std::byte*>(whole.data) + offset, length, nullptr, whole.is_gpus};
  return 0;
}

bool RegionTable::IsRegistered(const Buffer& buffer, bool is_written) const {
  return Find(buffer, is_written) != nullptr;
}

mprud_status RegionTable::Lend(const Buffer& buffer, bool is_written, Job& job) {
  mprud_buffer& lent = job.operation.buffer;
  lent = {buffer.data, buffer.length};
  if (buffer.length <= (buffer.is_gpus ? 0 : MPRUD_MAX_UNREGISTERED)) return MPRUD_OK;
  if (const Entry* entry = Find(buffer, is_written)) {
    lent.region = entry->region.get();
    return MPRUD_OK;
  }
  const uint32_t flags = FlagOf(buffer) | (is_written ? 0 : MPRUD_READ_ONLY);
  const mprud_status status = transport_.Register(buffer.bytes(), {.flags = flags}, job.region);
  lent.region = job.region.get();
  return status;
}

Window RegionTable::Share(const Buffer& buffer) {
  if ((!transport_.pins_memory() && !buffer.is_gpus) || !IsRegistered(buffer, false)) return {};
  Entry& entry = entries_.at(buffer.descriptor);
  if (entry.window.region == nullptr) entry.window = Expose(entry.buffer, entry.region.get());
  return {.region = entry.window.region, .address = OffsetOf(buffer, entry.buffer)};
}

Window RegionTable::Expose(const Buffer& buffer, mprud_region* whole) {
  Region region;
  const mprud_region_options options = {.flags =
                                            MPRUD_REMOTE_READ | MPRUD_READ_ONLY | FlagOf(buffer)};
  if (transport_.Register(buffer.bytes(), options, region, whole) != MPRUD_OK) {
    ExplainCopying();
    return {};
  }
  ++exposed_;
  const auto withdraw = [this](mprud_region* exposed) {
    --exposed_;
    Deregister()(exposed);
  };
  return {.region = {region.release(), withdraw}};
}

bool RegionTable::MayExposeAhead(const Buffer& buffer) const {
  return buffer.length > most_copied() &&
         exposed_ < (transport_.pins_memory() ? kMostPinnedAhead : kMostExposedAhead);
}

size_t RegionTable::most_copied() const {
  return transport_.pins_memory() ? kMostCopiedToSparePinning : kMaxWhole;
}

bool RegionTable::PrefersSlot(const Buffer& buffer) const {
  return transport_.pins_memory() && buffer.length <= kSlotBytes && !IsRegistered(buffer, false);
}

void RegionTable::ExplainCopying() {
  copies_.Complain(std::string("some long messages are copied, which is slower: ") +
                   mprud_last_error());
}

}  // namespace mprud::fabric
