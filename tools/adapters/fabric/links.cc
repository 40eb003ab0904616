#include "tools/adapters/fabric/links.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace mprud::fabric {

int Links::To(const Peer& peer, Link*& link) {
  if (const auto found = sending_.find(peer); found != sending_.end()) {
    link = found->second;
    return 0;
  }
  mprud_connection connection = 0;
  const int error = transport_.Connect(owner_, name_, *peer, connection);
  if (error != 0) return error;
  try {
    link = &Add(connection, peer);
  } catch (const std::bad_alloc&) {
    links_.erase(connection);
    transport_.Abandon(connection);
    throw;
  }
  return 0;
}

Link* Links::Find(mprud_connection connection) {
  const auto found = links_.find(connection);
  return found != links_.end() ? &found->second : nullptr;
}

Link& Links::Add(mprud_connection connection, const Peer& peer) {
  Link& link = links_[connection] = {.connection = connection, .peer = peer};
  sending_.emplace(peer, &link);
  return link;
}

void Links::Remove(const Link& link) {
  const auto found = sending_.find(link.peer);
  if (found != sending_.end() && found->second == &link) sending_.erase(found);
  links_.erase(links_.find(link.connection));
}

Job* Links::Compose(const Link& link, const Header& header, std::span<const std::byte> body) {
  Job* job = transport_.NewJob(owner_, link.connection, sizeof header + body.size());
  if (job == nullptr) return nullptr;
  std::memcpy(job->room(), &header, sizeof header);
  std::ranges::copy(body, job->room() + sizeof header);
  return job;
}

void Links::Tell(const Link& link, const Header& header, std::span<const std::byte> body) {
  static_assert(sizeof(Header) + sizeof(Offer) <= MPRUD_MAX_UNREGISTERED);
  Post(*Compose(link, header, body));
}

void Links::Post(Job& job) {
  transport_.Post(job);
  ++jobs_;
}

void Links::EndAll(mprud_status (*end)(mprud_endpoint*, mprud_connection)) {
  for (const auto& [connection, link] : links_) end(transport_.endpoint(), connection);
}

}  // namespace mprud::fabric
