// An ordered set of a vector's addresses, which names the members of a group.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_SET_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_SET_H_

#include <rdma/fi_collective.h>

#include <vector>

#include "frontends/libfabric/address_vector.h"

namespace mprud::fabric {

class AddressSet : public fid_av_set, public Child {
 public:
  using Handle = fid_av_set;

  static int Open(fid_av* vector, fi_av_set_attr* attributes, fid_av_set** set, void* context);

  const std::vector<fi_addr_t>& members() const { return members_; }

 private:
  AddressSet(Domain& domain, std::vector<fi_addr_t> members, void* context);

  static int Unite(fid_av_set* set, const fid_av_set* other);
  static int Insert(fid_av_set* set, fi_addr_t address);
  static int Remove(fid_av_set* set, fi_addr_t address);

  template <bool keeps_shared>
  static int Filter(fid_av_set* set, const fid_av_set* other);

  bool Has(fi_addr_t address) const;

  std::vector<fi_addr_t> members_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_SET_H_
