// An endpoint's connections. One is made when a peer is first sent to, unless that peer has
// connected already. If both connect at once there are two, and each side keeps sending on its
// own, so what one endpoint sends another always stays in order.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_LINKS_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_LINKS_H_

#include <cstddef>
#include <span>
#include <unordered_map>

#include "tools/adapters/fabric/name.h"
#include "tools/adapters/fabric/protocol.h"
#include "tools/adapters/fabric/transport.h"

namespace mprud::fabric {

struct Link {
  mprud_connection connection = 0;
  Peer peer;

  // Of what we send.
  size_t credit = kCreditBytes;
  bool is_held = false;

  // Of what we receive, as CostOf() counts.
  size_t owed = 0;  // Spent, and not renewed.
  size_t kept = 0;  // Waiting for receives.
  bool is_holding = false;
};

class Links {
 public:
  Links(Transport& transport, Owner& owner, const Name& name)
      : transport_(transport), owner_(owner), name_(name) {}

  // The link to send on.
  int To(const Peer& peer, Link*& link);

  // Null once it has closed.
  Link* Find(mprud_connection connection);

  Link& Add(mprud_connection connection, const Peer& peer);
  void Remove(const Link& link);

  // A job that sends the header and then the body. Null if there is no room for it now.
  Job* Compose(const Link& link, const Header& header, std::span<const std::byte> body = {});

  // A message of the provider's own. If it fails, so does the connection.
  void Tell(const Link& link, const Header& header, std::span<const std::byte> body = {});

  void Post(Job& job);
  void NoteDone() { --jobs_; }

  // With mprud_disconnect() or mprud_abort().
  void EndAll(mprud_status (*end)(mprud_endpoint*, mprud_connection));

  bool empty() const { return links_.empty(); }
  bool has_jobs() const { return jobs_ != 0; }

 private:
  Transport& transport_;
  Owner& owner_;
  const Name& name_;
  std::unordered_map<mprud_connection, Link> links_;
  std::unordered_map<Peer, Link*> sending_;
  size_t jobs_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_LINKS_H_
