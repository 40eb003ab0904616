// An endpoint's connections. One is made when a peer is first sent to or waited for, unless that
// peer has connected already. If both connect at once there are two, and each side sends on its
// own. One is cheaper to serve, so the side with the greater name moves to the other's. It does so
// only when nothing is open on its own, so what one endpoint sends another always stays in order.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_LINKS_H_
#define MPRUD_FRONTENDS_LIBFABRIC_LINKS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>

#include "frontends/libfabric/link.h"
#include "frontends/libfabric/transport.h"

namespace mprud::fabric {

class Links {
 public:
  Links(Transport& transport, Owner& owner, const Name& name)
      : transport_(transport), owner_(owner), name_(name) {}

  // The link to send on.
  int To(const Peer& peer, Link*& link);

  // Null once it has closed.
  Link* Find(mprud_connection connection);

  size_t CountOf(const Peer& peer) const;
  std::unordered_map<mprud_connection, Link>& all() { return links_; }

  Link& Add(mprud_connection connection, const Peer& peer);
  void Remove(const Link& link);

  // A message has come over it.
  void NoteHeard(Link& link) {
    if (!std::exchange(link.is_heard, true)) Prefer(link);
  }

  // As Transport::NewJob().
  Job* NewJob(const Link& link, size_t bytes = 0, size_t earlier_parts = 0) {
    return transport_.NewJob(owner_, link.connection, bytes, earlier_parts);
  }

  // A job that sends the header and then the body. Null if there is no room for it now.
  Job* Compose(const Link& link, const Header& header, std::span<const std::byte> body = {},
               size_t earlier_parts = 0);

  // A message of the provider's own. If it fails, so does the connection.
  void Tell(const Link& link, const Header& header, std::span<const std::byte> body = {});

  void Post(Job& job);
  void NoteDone(const Job& job);

  void AskForTurns() { transport_.AskForTurns(owner_); }
  void SetPatient(Link& link, bool is_patient);

  // With mprud_disconnect() or mprud_abort().
  void EndAll(mprud_status (*end)(mprud_endpoint*, mprud_connection));

  bool empty() const { return links_.empty(); }
  bool has_jobs() const { return jobs_ != 0; }
  bool has_receipts() const { return receipts_ != 0; }
  uint64_t jobs_done() const { return jobs_done_; }

 private:
  struct Ties {
    Link* sending = nullptr;
    Link* preferred = nullptr;  // To send on in its place.
    size_t count = 0;
  };

  void Prefer(Link& link);
  void MoveIfAtRest(Ties& ties) const;

  Transport& transport_;
  Owner& owner_;
  const Name& name_;
  std::unordered_map<mprud_connection, Link> links_;
  std::unordered_map<Peer, Ties> peers_;
  size_t jobs_ = 0;
  size_t receipts_ = 0;
  uint64_t jobs_done_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_LINKS_H_
