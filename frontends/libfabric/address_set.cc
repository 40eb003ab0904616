#include "frontends/libfabric/address_set.h"

#include <algorithm>
#include <utility>

namespace mprud::fabric {

int AddressSet::Open(fid_av* vector, fi_av_set_attr* attributes, fid_av_set** set, void* context) {
  auto& addresses = *static_cast<AddressVector*>(vector);
  const bool is_all = (attributes->flags & FI_UNIVERSE) != 0;
  const bool has_range = !is_all && attributes->start_addr != FI_ADDR_NOTAVAIL;
  return addresses.domain().Locked([&] {
    std::vector<fi_addr_t> members;
    if (has_range && (attributes->stride == 0 || attributes->end_addr >= addresses.limit())) {
      return -FI_EINVAL;
    }
    for (fi_addr_t address = 0; address < addresses.limit(); ++address) {
      const bool is_in_range = has_range && address >= attributes->start_addr &&
                               address <= attributes->end_addr &&
                               (address - attributes->start_addr) % attributes->stride == 0;
      if (is_in_range || (is_all && addresses.PeerAt(address))) members.push_back(address);
    }
    *set = new AddressSet(addresses.domain(), std::move(members), context);
    return 0;
  });
}

AddressSet::AddressSet(Domain& domain, std::vector<fi_addr_t> members, void* context)
    : Child(domain), members_(std::move(members)) {
  static fi_ops basic = BasicCalls(CloseChild<AddressSet>);
  static fi_ops_av_set calls = {.size = sizeof calls,
                                .set_union = Unite,
                                .intersect = Filter<true>,
                                .diff = Filter<false>,
                                .insert = Insert,
                                .remove = Remove,
                                // A join needs no parent group.
                                .addr = [](fid_av_set*, fi_addr_t* address) {
                                  *address = FI_ADDR_NOTAVAIL;
                                  return 0;
                                }};
  fid = {FI_CLASS_AV_SET, context, &basic};
  ops = &calls;
}

bool AddressSet::Has(fi_addr_t address) const {
  return std::ranges::find(members_, address) != members_.end();
}

int AddressSet::Unite(fid_av_set* set, const fid_av_set* other) {
  auto& self = *static_cast<AddressSet*>(set);
  return self.domain().Locked([&] {
    for (const fi_addr_t address : static_cast<const AddressSet*>(other)->members_) {
      if (!self.Has(address)) self.members_.push_back(address);
    }
    return 0;
  });
}

template <bool keeps_shared>
int AddressSet::Filter(fid_av_set* set, const fid_av_set* other) {
  auto& self = *static_cast<AddressSet*>(set);
  return self.domain().Locked([&] {
    std::vector<fi_addr_t> kept;
    for (const fi_addr_t address : self.members_) {
      if (static_cast<const AddressSet*>(other)->Has(address) == keeps_shared) {
        kept.push_back(address);
      }
    }
    self.members_ = std::move(kept);
    return 0;
  });
}

int AddressSet::Insert(fid_av_set* set, fi_addr_t address) {
  auto& self = *static_cast<AddressSet*>(set);
  return self.domain().Locked([&] {
    if (self.Has(address)) return -FI_EINVAL;
    self.members_.push_back(address);
    return 0;
  });
}

int AddressSet::Remove(fid_av_set* set, fi_addr_t address) {
  auto& self = *static_cast<AddressSet*>(set);
  return self.domain().Locked(
      [&] { return std::erase(self.members_, address) != 0 ? 0 : -FI_EINVAL; });
}

}  // namespace mprud::fabric
