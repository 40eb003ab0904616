#include "backends/udp/sender.h"

#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <new>
#include <span>
#include <utility>

#include "backends/os/clock.h"

namespace mprud::udp {
namespace {

using verbs::CompletionStatus;

constexpr int kMostTries = 64;
constexpr uint32_t kSendsWorthTwin = 64;  // They would have saved what it costs to make.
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

// Only within the host. The kernel gives a connected socket a random hash, and from that come
// IPv6's flow label and a tunnel's source port. So between hosts a twin would take another path.
void ConnectIfBusy(const AddressHandle& handle, SourcePorts& ports) {
  if (!handle.stays_here || handle.source->is_connected() || ++handle.sends < kSendsWorthTwin ||
      !std::has_single_bit(handle.sends)) {
    return;
  }
  try {
    if (std::shared_ptr<SourcePort> twin = ports.TwinOf(handle.source, handle.destination)) {
      twin->Prefer(handle.traffic_class, handle.destination.is_ipv4());
      handle.source = std::move(twin);
    }
  } catch (const std::bad_alloc&) {
    // Sending needs no memory, and goes on as it is.
  }
}

// As sendmmsg(). The plainer call is quicker.
int Send(int socket, std::span<mmsghdr> messages) {
  const msghdr& first = messages.front().msg_hdr;
  if (messages.size() > 1 || first.msg_iovlen > 1 || first.msg_controllen > 0) {
    return sendmmsg(socket, messages.data(), static_cast<unsigned>(messages.size()), 0);
  }
  const ssize_t bytes = sendto(socket, first.msg_iov->iov_base, first.msg_iov->iov_len, 0,
                               static_cast<const sockaddr*>(first.msg_name), first.msg_namelen);
  return bytes < 0 ? -1 : 1;
}

}  // namespace

bool Obstacle::MayHaveGone() const {
  return queued_bytes == 0 || source->socket().QueuedBytes() != queued_bytes || os::Now() >= until;
}

Obstacle Sender::Drain(QueuePairs queue_pairs, const Source& source) {
  soft::QueuePair& queue_pair = *queue_pairs.front();
  uint32_t singles = 0;  // Left of a bundle that was refused.
  while (!queue_pair.sends().empty()) {
    const verbs::SendRequest& first = queue_pair.sends()[0];
    if (const int64_t payload = queue_pair.keys().CheckedLength(first);
        payload < 0 || payload > source.mtu) {
      queue_pair.FinishSend(payload < 0 ? CompletionStatus::kProtection
                                        : CompletionStatus::kTooLong);
      continue;
    }
    const AddressHandle& handle = HandleOf(first);
    Gather(queue_pairs, source, singles > 0 ? 1 : Packer::kMostDatagrams);
    int done = Transmit(handle);
    const Packer::Bundle& front = packer_.bundles().front();
    // Loopback's MTU has shrunk, or it has a queue or a filter that may not take so much at once.
    if (done < 0 && done != -EAGAIN && front.has_long_pack) {
      handle.pack_bytes = kSafePackBytes;
      continue;
    }
    if (done < 0 && front.packs > 1 && MayBeOfBundling(-done)) {
      singles = front.datagrams;
      Gather(queue_pairs, source, 1);
      done = Transmit(handle);
      if (done > 0) handle.takes_bundles = false;  // Its size was not the cause.
    }
    if (done > 0) {
      handle.crowded_since = kNever;
      busy_.OnSent(handle.source);
      ConnectIfBusy(handle, source.ports);
    } else {
      const int error = -std::exchange(done, 1);
      if (error == EAGAIN) return {handle.source};
      if (error == ENOBUFS) {
        if (Obstacle obstacle = AwaitQueue(handle, source.ports)) return obstacle;
      }
      // A pack is lost whole, and each of its datagrams may be another connection's.
      for (uint32_t i = 0; error != EMSGSIZE && i < front.datagrams; ++i) {
        mishaps_.OnUnsent(*gathered_[i].send, error);
      }
    }
    if (singles > 0) --singles;
    const Gathered* next = gathered_.data();
    for (const Packer::Bundle& bundle : packer_.bundles().first(done)) {
      for (uint32_t i = 0; i < bundle.datagrams; ++i) {
        next++->owner->FinishSend(CompletionStatus::kOk);
      }
    }
  }
  return {};
}

// Returns how many of the bundles have gone, or the negated errno that the first one met.
int Sender::Transmit(const AddressHandle& handle) {
  const std::span<mmsghdr> messages = packer_.Finish();
  for (int tries = 1;; ++tries) {
    const int done = Send(handle.source->socket().descriptor(), messages);
    if (done > 0) return done;
    const int error = errno;
    if (!MayBeOfAnother(error)) return -error;
    // The failed call may have used up all that there was to see, so it is repeated once anyway.
    const bool was_of_another = mishaps_.Collect(*handle.source) || tries == 1;
    if (!was_of_another || tries == kMostTries) return -error;
  }
}

// Packs the oldest sends, as far as they are sound and take the route of the very first.
void Sender::Gather(QueuePairs queue_pairs, const Source& source, size_t most) {
  const AddressHandle& handle = HandleOf(queue_pairs.front()->sends()[0]);
  packer_.Begin(handle);
  for (soft::QueuePair* const queue_pair : queue_pairs) {
    for (size_t i = 0; i < queue_pair->sends().size(); ++i) {
      const verbs::SendRequest& send = queue_pair->sends()[i];
      const int64_t payload = queue_pair->keys().CheckedLength(send);
      if (payload < 0 || payload > source.mtu || !handle.GoesWith(HandleOf(send))) break;
      // Nobody has the number zero, so one that does not fit the header reaches nobody.
      const uint32_t target = send.remote_queue_pair <= UINT16_MAX ? send.remote_queue_pair : 0;
      const Header header{.magic = Header::kVersion1,
                          .source_lid = source.lid,
                          .queue_pair = static_cast<uint16_t>(target),
                          .source_queue_pair = static_cast<uint16_t>(queue_pair->number()),
                          .q_key = send.remote_q_key,
                          .immediate = send.immediate};
      const size_t index = packer_.datagrams();
      if (index == most || !packer_.Add(header, send, static_cast<uint32_t>(payload))) return;
      gathered_[index] = {queue_pair, &send};
    }
  }
}

}  // namespace mprud::udp
