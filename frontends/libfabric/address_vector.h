// An address vector. A map is a table too: an fi_addr_t is an index, the lowest that was free.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_VECTOR_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_VECTOR_H_

#include <rdma/fi_domain.h>

#include <set>
#include <unordered_map>
#include <vector>

#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/name.h"

namespace mprud::fabric {

class AddressVector : public fid_av, public Child {
 public:
  using Handle = fid_av;

  static int Open(fid_domain* domain, fi_av_attr* attributes, fid_av** vector, void* context);

  // Null if there is none.
  Peer PeerAt(fi_addr_t address) const {
    return address < peers_.size() ? peers_[address] : nullptr;
  }

  // Of a name that was inserted several times, the lowest.
  fi_addr_t AddressOf(const Peer& peer) const;

 private:
  AddressVector(Domain& domain, void* context);

  static int Insert(fid_av* handle, const void* names, size_t count, fi_addr_t* addresses,
                    uint64_t flags, void* context);
  static int Remove(fid_av* handle, fi_addr_t* addresses, size_t count, uint64_t flags);
  static int Look(fid_av* handle, fi_addr_t address, void* name, size_t* length);

  fi_addr_t Add(const Name& name);

  std::vector<Peer> peers_;
  std::set<fi_addr_t> free_;
  std::unordered_multimap<Peer, fi_addr_t> addresses_;
};

// As fi_getname() does: as much as fits, and the whole length.
int CopyName(const Name& name, void* to, size_t* length);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_VECTOR_H_
