#include "tools/adapters/fabric/region_table.h"

#include <utility>

namespace mprud::fabric {

int RegionTable::Add(const fi_mr_attr& attributes, fid_mr& handle) {
  const uint64_t access = attributes.access;
  const bool is_remote = (access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0;
  const bool program_has_key = (mode_ & (FI_MR_BASIC | FI_MR_PROV_KEY)) == 0;
  Entry entry = {.start = reinterpret_cast<uintptr_t>(attributes.mr_iov->iov_base),
                 .length = attributes.mr_iov->iov_len,
                 .writable = (access & (FI_RECV | FI_READ | FI_REMOTE_WRITE)) != 0};

  mprud_region_options options{};
  if ((access & FI_REMOTE_READ) != 0) options.flags |= MPRUD_REMOTE_READ;
  if ((access & FI_REMOTE_WRITE) != 0) options.flags |= MPRUD_REMOTE_WRITE;
  if (!entry.writable) options.flags |= MPRUD_READ_ONLY;
  if ((mode_ & (FI_MR_BASIC | FI_MR_VIRT_ADDR)) != 0) options.base = entry.start;
  if (is_remote && program_has_key) {
    if (attributes.requested_key == FI_KEY_NOTAVAIL) return -FI_EKEYREJECTED;
    if (keys_.contains(attributes.requested_key)) return -FI_ENOKEY;
    options.key = MprudKey(attributes.requested_key);
  }
  const int error =
      transport_.Register(attributes.mr_iov->iov_base, entry.length, options, entry.region);
  if (error != 0) return error;

  handle.mem_desc = &handle;
  handle.key = mprud_region_key(entry.region.get()) - MprudKey(0);
  if (is_remote) keys_.insert(handle.key);
  entries_[&handle] = std::move(entry);
  return 0;
}

int RegionTable::Remove(const fid_mr& handle) {
  Region& region = entries_.at(&handle).region;
  if (transport_.IsAwaited(region.get())) return -FI_EBUSY;
  const mprud_status status = mprud_region_deregister(region.get());
  if (status != MPRUD_OK) return -ErrorOf(status);
  std::ignore = region.release();
  entries_.erase(&handle);
  keys_.erase(handle.key);
  return 0;
}

mprud_region* RegionTable::Find(const Buffer& buffer, bool is_written) const {
  const auto found = entries_.find(buffer.descriptor);
  if (found == entries_.end()) return nullptr;
  const Entry& entry = found->second;
  const size_t offset = reinterpret_cast<uintptr_t>(buffer.data) - entry.start;
  const bool covers = offset <= entry.length && buffer.length <= entry.length - offset;
  return covers && (entry.writable || !is_written) ? entry.region.get() : nullptr;
}

int RegionTable::Lend(const Buffer& buffer, bool is_written, Job& job) {
  mprud_buffer& lent = job.operation.buffer;
  lent = {buffer.data, buffer.length};
  if (buffer.length <= MPRUD_MAX_UNREGISTERED) return 0;
  lent.region = Find(buffer, is_written);
  if (lent.region != nullptr) return 0;
  const uint32_t flags = is_written ? 0 : MPRUD_READ_ONLY;
  const int error = transport_.Register(buffer.data, buffer.length, {.flags = flags}, job.region);
  lent.region = job.region.get();
  return error;
}

}  // namespace mprud::fabric
