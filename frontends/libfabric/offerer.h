// The sender's side of offers: it exposes their bytes, or sends them in pieces, as the receiver
// asks. Only so many are registered before they are asked for, so any number can wait.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_OFFERER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_OFFERER_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/links.h"

namespace mprud::fabric {

class Offerer {
 public:
  Offerer(Domain& domain, Links& links) : domain_(domain), links_(links) {}

  // If memory runs out, nothing has changed.
  void Open(Link& link, const Header& header, const Request& request, const Completion& completion);

  // Nothing if there is no such offer.
  std::optional<Completion> Close(Link& link, uint64_t ticket);

  // False if the peer has broken the protocol.
  bool OnWantKey(Link& link, uint64_t ticket);
  static bool OnWantBytes(Link& link, uint64_t ticket, size_t length);

  // False if some have to wait for a slot.
  bool SendPieces(Link& link);

  // Those that were not made for a hold.
  size_t long_offers() const { return long_offers_; }

 private:
  Domain& domain_;
  Links& links_;
  uint64_t last_ticket_ = 0;
  size_t long_offers_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_OFFERER_H_
