#include "backends/udp/sender.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <span>
#include <utility>

#include "backends/os/clock.h"

namespace mprud::udp {
namespace {

using verbs::CompletionStatus;

constexpr int kMostTries = 64;
constexpr Duration kLongestCrowding = std::chrono::milliseconds(50);

// What ICMP said of an earlier datagram fails the socket's next send, wherever that is going.
bool MayBeOfAnother(int error) {
  return error != EAGAIN && error != ENOBUFS && error != ENOMEM && error != EPERM &&
         error != EINVAL && error != EIO;
}

// EIO is an interface with no checksum offload, and the others a route with a smaller MTU.
bool MayBeOfBundling(int error) { return error == EIO || error == EINVAL || error == EMSGSIZE; }

// ENOBUFS comes from a queue that is full, and also from a link that drops everything. Waiting is
// of use only if this host still holds datagrams of ours, and only for a while.
Obstacle AwaitQueue(const AddressHandle& handle, const SourcePorts& ports) {
  const Time now = os::Now();
  handle.crowded_since = std::min(handle.crowded_since, now);
  const Time until = handle.crowded_since + kLongestCrowding;
  if (now >= until) return {};
  std::shared_ptr<SourcePort> queued =
      handle.source->socket().QueuedBytes() > 0 ? handle.source : ports.FindQueued();
  if (queued == nullptr) return {};
  return {queued, queued->socket().QueuedBytes(), until};
}

template <typename Value>
void AddControl(msghdr& message, int level, int type, Value value) {
  std::byte* const next = static_cast<std::byte*>(message.msg_control) + message.msg_controllen;
  const cmsghdr control{CMSG_LEN(sizeof(value)), level, type};
  std::memcpy(next, &control, sizeof(control));
  std::memcpy(next + CMSG_LEN(0), &value, sizeof(value));
  message.msg_controllen += CMSG_SPACE(sizeof(value));
}

}  // namespace

bool Obstacle::MayHaveGone() const {
  return queued_bytes == 0 || source->socket().QueuedBytes() != queued_bytes || os::Now() >= until;
}

Obstacle Sender::Drain(soft::QueuePair& queue_pair, const Source& source) {
  uint32_t singles = 0;  // Left of a bundle that was refused.
  while (!queue_pair.sends().empty()) {
    const verbs::SendRequest& first = queue_pair.sends()[0];
    const size_t count = Gather(queue_pair, source, singles > 0 ? 1 : kMostDatagrams);
    if (count == 0) {
      const bool forbidden = queue_pair.keys().CheckedLength(first) == soft::KeyTable::kForbidden;
      queue_pair.FinishSend(forbidden ? CompletionStatus::kProtection : CompletionStatus::kTooLong);
      continue;
    }
    const AddressHandle& handle = HandleOf(first);
    int done = Transmit(handle, count);
    if (const int error = -done; error > 0 && bundles_[0].datagrams > 1 && MayBeOfBundling(error)) {
      singles = bundles_[0].datagrams;
      done = Transmit(handle, Gather(queue_pair, source, 1));
      if (done > 0) handle.takes_bundles = false;  // Its size was not the cause.
    }
    if (done > 0) {
      handle.crowded_since = kNever;
    } else {
      const int error = -std::exchange(done, 1);
      if (error == EAGAIN) return {handle.source};
      if (error == ENOBUFS) {
        if (Obstacle obstacle = AwaitQueue(handle, source.ports)) return obstacle;
      }
      if (error != EMSGSIZE) mishaps_.OnUnsent(first, error);
    }
    if (singles > 0) --singles;
    for (const Bundle& bundle : std::span(bundles_).first(done)) {
      for (uint32_t i = 0; i < bundle.datagrams; ++i) queue_pair.FinishSend(CompletionStatus::kOk);
    }
  }
  return {};
}

// Returns how many of the bundles have gone, or the negated errno that the first one met.
int Sender::Transmit(const AddressHandle& handle, size_t bundles) {
  for (int tries = 1;; ++tries) {
    const int done = sendmmsg(handle.source->socket().descriptor(), messages_.data(),
                              static_cast<unsigned>(bundles), 0);
    if (done > 0) return done;
    const int error = errno;
    if (!MayBeOfAnother(error)) return -error;
    // The failed call may have used up all that there was to see, so it is repeated once anyway.
    const bool was_of_another = mishaps_.Collect(*handle.source) || tries == 1;
    if (!was_of_another || tries == kMostTries) return -error;
  }
}

// Makes bundles of the oldest sends, as far as they are sound and share a route.
size_t Sender::Gather(const soft::QueuePair& queue_pair, const Source& source, size_t most) {
  const auto& sends = queue_pair.sends();
  const AddressHandle& handle = HandleOf(sends[0]);
  const bool bundles = handle.takes_bundles && handle.source->socket().can_bundle();
  iovec* stretch = stretches_.data();
  size_t count = 0;
  bool is_open = false;  // The last bundle can take another.
  for (size_t i = 0; i < std::min(sends.size(), most); ++i) {
    const verbs::SendRequest& send = sends[i];
    const int64_t payload = queue_pair.keys().CheckedLength(send);
    if (send.handle != &handle || payload < 0 || payload > source.mtu) break;
    const uint32_t bytes = kHeaderBytes + static_cast<uint32_t>(payload);

    if (!is_open || send.remote_queue_pair != sends[i - 1].remote_queue_pair ||
        send.remote_q_key != sends[i - 1].remote_q_key ||
        bytes > bundles_[count - 1].datagram_bytes) {
      if (count == kMostBundles) break;
      bundles_[count].datagrams = 0;
      bundles_[count].datagram_bytes = bytes;
      messages_[count++].msg_hdr = {.msg_iov = stretch};
    }
    Bundle& bundle = bundles_[count - 1];
    ++bundle.datagrams;
    is_open = bundles && bundle.datagrams < kMostBundleDatagrams &&
              bytes == bundle.datagram_bytes && (bundle.datagrams + 1) * bytes <= kMostBundleBytes;

    // Nobody has the number zero, so one that does not fit the header reaches nobody.
    const uint32_t target = send.remote_queue_pair <= UINT16_MAX ? send.remote_queue_pair : 0;
    headers_[i] = {.magic = Header::kVersion1,
                   .source_lid = source.lid,
                   .queue_pair = static_cast<uint16_t>(target),
                   .source_queue_pair = static_cast<uint16_t>(queue_pair.number()),
                   .q_key = send.remote_q_key,
                   .immediate = send.immediate};
    *stretch++ = {&headers_[i], kHeaderBytes};
    for (const verbs::SendEntry& entry : std::span(send.entries).first(send.entry_count)) {
      *stretch++ = {const_cast<std::byte*>(entry.address), entry.length};
    }
    messages_[count - 1].msg_hdr.msg_iovlen += 1 + send.entry_count;
  }
  for (size_t bundle = 0; bundle < count; ++bundle) Describe(bundle, handle);
  return count;
}

void Sender::Describe(size_t bundle, const AddressHandle& handle) {
  msghdr& message = messages_[bundle].msg_hdr;
  message.msg_name = const_cast<os::SocketAddress*>(&handle.destination);
  message.msg_namelen = handle.destination.size();
  message.msg_control = bundles_[bundle].control.data();
  const bool is_ipv4 = handle.destination.is_ipv4();
  AddControl(message, is_ipv4 ? SOL_IP : SOL_IPV6, is_ipv4 ? IP_TOS : IPV6_TCLASS,
             int{handle.traffic_class});
  if (bundles_[bundle].datagrams == 1) return;
  AddControl(message, SOL_UDP, UDP_SEGMENT, static_cast<uint16_t>(bundles_[bundle].datagram_bytes));
  if (handle.stays_here) static_cast<Header*>(message.msg_iov->iov_base)->magic |= Header::kUnmixed;
}

}  // namespace mprud::udp
