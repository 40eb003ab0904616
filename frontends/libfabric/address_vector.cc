#include "frontends/libfabric/address_vector.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <span>
#include <string>

namespace mprud::fabric {
namespace {

Name NameAt(const void* names, size_t index) {
  Name name;
  std::memcpy(&name, static_cast<const char*>(names) + index * sizeof name, sizeof name);
  return name;
}

const char* DescribeName(fid_av*, const void* name, char* buffer, size_t* length) {
  const int error = Guarded([&] {
    const std::string text = NameAt(name, 0).Describe();
    std::snprintf(buffer, *length, "%s", text.c_str());
    *length = text.size() + 1;
    return 0;
  });
  return error == 0 ? buffer : nullptr;
}

}  // namespace

int CopyName(const Name& name, void* to, size_t* length) {
  const size_t room = *length;
  *length = sizeof name;
  if (room > 0) std::memcpy(to, &name, std::min(room, sizeof name));
  return room < sizeof name ? -FI_ETOOSMALL : 0;
}

int AddressVector::Open(fid_domain* domain, fi_av_attr* attributes, fid_av** vector,
                        void* context) {
  if (attributes->name != nullptr || attributes->rx_ctx_bits != 0) return -FI_ENOSYS;
  if ((attributes->flags & ~FI_SYMMETRIC) != 0) return -FI_ENOSYS;
  if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
  auto& parent = *static_cast<Domain*>(domain);
  return parent.Locked([&] {
    *vector = new AddressVector(parent, context);
    return 0;
  });
}

AddressVector::AddressVector(Domain& domain, void* context) : Child(domain) {
  static fi_ops basic = BasicCalls(CloseChild<AddressVector>);
  static fi_ops_av calls = {.size = sizeof calls,
                            .insert = Insert,
                            .insertsvc = Unsupported,
                            .insertsym = Unsupported,
                            .remove = Remove,
                            .lookup = Look,
                            .straddr = DescribeName,
                            .av_set = Unsupported};
  fid = {FI_CLASS_AV, context, &basic};
  ops = &calls;
}

fi_addr_t AddressVector::AddressOf(const Peer& peer) const {
  fi_addr_t lowest = FI_ADDR_NOTAVAIL;
  for (auto [entry, end] = addresses_.equal_range(peer); entry != end; ++entry) {
    lowest = std::min(lowest, entry->second);
  }
  return lowest;
}

fi_addr_t AddressVector::Add(const Name& name) {
  if (!name.Address()) return FI_ADDR_NOTAVAIL;
  if (free_.empty()) {
    free_.insert(peers_.size());
    peers_.emplace_back();
  }
  const fi_addr_t address = free_.extract(free_.begin()).value();
  peers_[address] = domain().Intern(name);
  addresses_.emplace(peers_[address], address);
  return address;
}

int AddressVector::Insert(fid_av* handle, const void* names, size_t count, fi_addr_t* addresses,
                          uint64_t flags, void* context) {
  if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0) return -FI_EBADFLAGS;
  auto& self = *static_cast<AddressVector*>(handle);
  return self.domain().Locked([&] {
    int inserted = 0;
    for (size_t i = 0; i < count; ++i) {
      const fi_addr_t address = self.Add(NameAt(names, i));
      const bool is_good = address != FI_ADDR_NOTAVAIL;
      if (addresses != nullptr) addresses[i] = address;
      if ((flags & FI_SYNC_ERR) != 0) static_cast<int*>(context)[i] = is_good ? 0 : FI_EINVAL;
      inserted += is_good ? 1 : 0;
    }
    return inserted;
  });
}

int AddressVector::Remove(fid_av* handle, fi_addr_t* addresses, size_t count, uint64_t flags) {
  if (flags != 0) return -FI_EBADFLAGS;
  auto& self = *static_cast<AddressVector*>(handle);
  return self.domain().Locked([&] {
    const std::span all(addresses, count);
    const auto is_unknown = [&](fi_addr_t address) { return self.PeerAt(address) == nullptr; };
    if (std::ranges::any_of(all, is_unknown)) return -FI_EINVAL;
    for (const fi_addr_t address : all) {
      Peer& peer = self.peers_[address];
      const auto [first, end] = self.addresses_.equal_range(peer);
      const auto own =
          std::find_if(first, end, [&](const auto& entry) { return entry.second == address; });
      if (own != end) self.addresses_.erase(own);
      peer = nullptr;
      self.free_.insert(address);
    }
    return 0;
  });
}

int AddressVector::Look(fid_av* handle, fi_addr_t address, void* name, size_t* length) {
  auto& self = *static_cast<AddressVector*>(handle);
  return self.domain().Locked([&] {
    const Peer peer = self.PeerAt(address);
    if (peer == nullptr) return -FI_EINVAL;
    CopyName(*peer, name, length);  // Here a short buffer is no error.
    return 0;
  });
}

}  // namespace mprud::fabric
