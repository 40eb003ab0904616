// Takes up offers. Only so many are under way on a connection, since each may register memory on
// both sides.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_FETCHER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_FETCHER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "frontends/libfabric/links.h"
#include "frontends/libfabric/reporter.h"

namespace mprud::fabric {

class Fetcher {
 public:
  Fetcher(Domain& domain, Links& links, const Reporter& reporter)
      : domain_(domain), links_(links), reporter_(reporter) {}

  void Add(Link& link, Fetch fetch);

  // False if the peer has broken the protocol.
  bool OnKey(Link& link, std::span<const std::byte> body);
  bool OnPiece(Link& link, uint64_t ticket, std::span<const std::byte> piece);

  void OnRead(const Job& job, int status);
  void OnClosed(Link& link, int status);

 private:
  void Advance(Link& link);
  void Begin(const Link& link, Fetch& fetch);
  void Read(const Link& link, Fetch& fetch);
  void AskForBytes(const Link& link, Fetch& fetch);
  void End(Link& link, uint64_t ticket, int status);
  void Conclude(const Link& link, const Fetch& fetch, int status);
  void Report(const Fetch& fetch, int status) const;

  Domain& domain_;
  Links& links_;
  const Reporter& reporter_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_FETCHER_H_
