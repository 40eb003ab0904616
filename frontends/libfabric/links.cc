#include "frontends/libfabric/links.h"

#include <cstring>
#include <new>

namespace mprud::fabric {

int Links::To(const Peer& peer, Link*& link) {
  const auto found = peers_.find(peer);
  if (found != peers_.end() && found->second.preferred != nullptr) MoveIfAtRest(found->second);
  link = found != peers_.end() ? found->second.sending : nullptr;
  if (link != nullptr) return 0;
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

size_t Links::CountOf(const Peer& peer) const {
  const auto found = peers_.find(peer);
  return found != peers_.end() ? found->second.count : 0;
}

Link& Links::Add(mprud_connection connection, const Peer& peer) {
  Link& link = links_[connection];
  link.connection = connection;
  link.peer = peer;
  Ties& ties = peers_[peer];
  ++ties.count;
  if (ties.sending == nullptr) ties.sending = &link;
  return link;
}

void Links::Remove(const Link& link) {
  const auto found = peers_.find(link.peer);
  if (found->second.sending == &link) found->second.sending = nullptr;
  found->second.preferred = nullptr;
  if (--found->second.count == 0) peers_.erase(found);
  links_.erase(links_.find(link.connection));
}

void Links::Prefer(Link& link) {
  Ties& ties = peers_.at(link.peer);
  if (ties.sending != nullptr && ties.sending != &link && *link.peer < name_) {
    ties.preferred = &link;
  }
}

// A send that has ended is among the peer's events, which are in order across its connections.
void Links::MoveIfAtRest(Ties& ties) const {
  const Link& own = *ties.sending;
  if (own.awaits_peer() || own.out.is_held || transport_.HasJobs(own.connection)) return;
  ties.sending = std::exchange(ties.preferred, nullptr);
}

Job* Links::Compose(const Link& link, const Header& header, std::span<const std::byte> body,
                    size_t earlier_parts) {
  Job* job = NewJob(link, sizeof header + body.size(), earlier_parts);
  if (job == nullptr) return nullptr;
  std::memcpy(job->room(), &header, sizeof header);
  CopyBytes(body, job->room() + sizeof header);
  return job;
}

void Links::Tell(const Link& link, const Header& header, std::span<const std::byte> body) {
  static_assert(sizeof(Header) + sizeof(Offer) <= MPRUD_MAX_UNREGISTERED);
  Job& job = *Compose(link, header, body);
  if (header.type == Header::Type::kTaken || header.type == Header::Type::kDelivered ||
      header.type == Header::Type::kAccessed) {
    job.purpose = Job::Purpose::kReceipt;
  } else if (header.type == Header::Type::kCredit && header.data <= kCreditBytes * 3 / 4) {
    job.purpose = Job::Purpose::kUnhurried;  // The peer has some left.
  }
  Post(job);
}

void Links::Post(Job& job) {
  ++jobs_;
  if (job.purpose == Job::Purpose::kReceipt) ++receipts_;
  transport_.Post(job);
}

void Links::NoteDone(const Job& job) {
  --jobs_;
  ++jobs_done_;
  if (job.purpose == Job::Purpose::kReceipt) --receipts_;
}

void Links::SetPatient(Link& link, bool is_patient) {
  if (link.is_patient == is_patient) return;
  link.is_patient = is_patient;
  // It fails only for a connection that has ended, and the event of that is on its way.
  mprud_set_flags(transport_.endpoint(), link.connection, is_patient ? MPRUD_PATIENT : 0);
}

void Links::EndAll(mprud_status (*end)(mprud_endpoint*, mprud_connection)) {
  for (const auto& [connection, link] : links_) end(transport_.endpoint(), connection);
}

}  // namespace mprud::fabric
