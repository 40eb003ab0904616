// An address vector. A map is a table too: an fi_addr_t is an index, the lowest that was free.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_VECTOR_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_VECTOR_H_

#include <rdma/fi_domain.h>

#include <set>
#include <unordered_map>
#include <vector>

#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/event_queue.h"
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

  // All addresses lie below it.
  fi_addr_t limit() const { return peers_.size(); }

  int PrepareToClose();

 private:
  AddressVector(Domain& domain, bool tells_by_events, void* context);

  static int BindEvents(fid_t handle, fid_t other, uint64_t flags);
  static const char* Describe(fid_av* handle, const void* name, char* buffer, size_t* length);
  static int Insert(fid_av* handle, const void* names, size_t count, fi_addr_t* addresses,
                    uint64_t flags, void* context);
  static int Remove(fid_av* handle, fi_addr_t* addresses, size_t count, uint64_t flags);
  static int Look(fid_av* handle, fi_addr_t address, void* name, size_t* length);

  fi_addr_t Add(const Name& name);

  bool tells_by_events_;
  EventQueue* events_ = nullptr;
  std::vector<Peer> peers_;
  std::set<fi_addr_t> free_;
  std::unordered_multimap<Peer, fi_addr_t> addresses_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_VECTOR_H_
