#include "frontends/libfabric/address_vector.h"

#include <algorithm>
#include <cstdio>
#include <span>
#include <string>

#include "frontends/libfabric/address_set.h"

namespace mprud::fabric {

int AddressVector::Open(fid_domain* domain, fi_av_attr* attributes, fid_av** vector,
                        void* context) {
  if (attributes->name != nullptr || attributes->rx_ctx_bits != 0) return -FI_ENOSYS;
  if ((attributes->flags & ~(FI_SYMMETRIC | FI_EVENT)) != 0) return -FI_ENOSYS;
  if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
  auto& parent = *static_cast<Domain*>(domain);
  return parent.Locked([&] {
    *vector = new AddressVector(parent, (attributes->flags & FI_EVENT) != 0, context);
    return 0;
  });
}

AddressVector::AddressVector(Domain& domain, bool tells_by_events, void* context)
    : Child(domain), tells_by_events_(tells_by_events) {
  static fi_ops basic = BasicCalls(CloseChild<AddressVector>, BindEvents);
  static fi_ops_av calls = {.size = sizeof calls,
                            .insert = Insert,
                            .insertsvc = Unsupported,
                            .insertsym = Unsupported,
                            .remove = Remove,
                            .lookup = Look,
                            .straddr = Describe,
                            .av_set = AddressSet::Open};
  fid = {FI_CLASS_AV, context, &basic};
  ops = &calls;
}

int AddressVector::BindEvents(fid_t handle, fid_t other, uint64_t flags) {
  auto& self = ObjectOf<AddressVector>(handle);
  return self.domain().Locked([&] {
    if (flags != 0 || other->fclass != FI_CLASS_EQ || self.events_ != nullptr) return -FI_EINVAL;
    self.events_ = &ObjectOf<EventQueue>(other);
    self.events_->Bind();
    return 0;
  });
}

int AddressVector::PrepareToClose() {
  const int error = Child::PrepareToClose();
  if (error == 0 && events_ != nullptr) events_->Unbind();
  return error;
}

const char* AddressVector::Describe(fid_av* handle, const void* name, char* buffer,
                                    size_t* length) {
  const AddressFormat& format = static_cast<AddressVector*>(handle)->domain().format();
  const int error = Guarded([&] {
    const std::string text = format.ReadName(name).value_or(Name()).Describe();
    std::snprintf(buffer, *length, "%s", text.c_str());
    *length = text.size() + 1;
    return 0;
  });
  return error == 0 ? buffer : nullptr;
}

fi_addr_t AddressVector::AddressOf(const Peer& peer) const {
  fi_addr_t lowest = FI_ADDR_NOTAVAIL;
  for (auto [entry, end] = addresses_.equal_range(peer); entry != end; ++entry) {
    lowest = std::min(lowest, entry->second);
  }
  return lowest;
}

fi_addr_t AddressVector::Add(const Name& name) {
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
    if (self.tells_by_events_ && self.events_ == nullptr) return -FI_ENOEQ;
    const AddressFormat& format = self.domain().format();
    size_t inserted = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto name = format.ReadName(static_cast<const char*>(names) + i * format.size());
      const fi_addr_t address = name ? self.Add(*name) : FI_ADDR_NOTAVAIL;
      if (addresses != nullptr) addresses[i] = address;
      if ((flags & FI_SYNC_ERR) != 0) static_cast<int*>(context)[i] = name ? 0 : FI_EINVAL;
      if (name) {
        ++inserted;
      } else if (self.tells_by_events_) {
        self.events_->Add(FI_AV_COMPLETE, {&self.fid, context, i}, FI_EINVAL);
      }
    }
    if (!self.tells_by_events_) return static_cast<int>(inserted);
    self.events_->Add(FI_AV_COMPLETE, {&self.fid, context, inserted});
    return 0;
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
    self.domain().format().Write(*peer, name, length);  // Here a short buffer is no error.
    return 0;
  });
}

}  // namespace mprud::fabric
