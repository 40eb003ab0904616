#include "backends/udp/sender.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

namespace mprud::udp {
namespace {

using verbs::CompletionStatus;

const AddressHandle& HandleOf(const verbs::SendRequest& send) {
  return static_cast<const AddressHandle&>(*send.handle);
}

}  // namespace

const Socket* Sender::Drain(soft::QueuePair& queue_pair, const Source& source) {
  while (!queue_pair.sends().empty()) {
    const verbs::SendRequest& first = queue_pair.sends()[0];
    const size_t count = Gather(queue_pair, source);
    if (count == 0) {
      const bool forbidden = queue_pair.keys().CheckedLength(first) == soft::KeyTable::kForbidden;
      queue_pair.FinishSend(forbidden ? CompletionStatus::kProtection : CompletionStatus::kTooLong);
      continue;
    }
    const AddressHandle& handle = HandleOf(first);
    handle.socket->SetFragmenting(handle.has_shrunk && IsTrusted(bundles_[0]));
    int done = sendmmsg(handle.socket->descriptor(), messages_.data(),
                        handle.has_shrunk ? 1 : static_cast<unsigned>(count), 0);
    if (done < 0) {
      if (errno == EAGAIN) return handle.socket.get();
      done = CanTryAgain(handle, errno) ? 0 : 1;
    }
    for (const Bundle& bundle : std::span(bundles_).first(done)) {
      for (uint32_t i = 0; i < bundle.datagrams; ++i) queue_pair.FinishSend(CompletionStatus::kOk);
    }
  }
  return nullptr;
}

// Makes bundles of the oldest sends, as far as they are sound and share a route.
size_t Sender::Gather(const soft::QueuePair& queue_pair, const Source& source) {
  const auto& sends = queue_pair.sends();
  const AddressHandle& handle = HandleOf(sends[0]);
  const bool bundles = handle.takes_bundles && handle.socket->can_bundle();
  iovec* stretch = stretches_.data();
  size_t count = 0;
  bool is_open = false;  // The last bundle can take another.
  for (size_t i = 0; i < std::min(sends.size(), kMostDatagrams); ++i) {
    const verbs::SendRequest& send = sends[i];
    const int64_t payload = queue_pair.keys().CheckedLength(send);
    if (send.handle != &handle || payload < 0 || payload > source.mtu) break;
    const uint32_t bytes = kHeaderBytes + static_cast<uint32_t>(payload);

    if (!is_open || send.remote_queue_pair != sends[i - 1].remote_queue_pair ||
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
  message.msg_name = const_cast<SocketAddress*>(&handle.destination);
  message.msg_namelen = handle.destination.size();
  if (bundles_[bundle].datagrams == 1) return;
  message.msg_control = bundles_[bundle].control.data();
  message.msg_controllen = bundles_[bundle].control.size();
  const auto bytes = static_cast<uint16_t>(bundles_[bundle].datagram_bytes);
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  control->cmsg_len = CMSG_LEN(sizeof(bytes));
  control->cmsg_level = SOL_UDP;
  control->cmsg_type = UDP_SEGMENT;
  std::memcpy(CMSG_DATA(control), &bytes, sizeof(bytes));
}

// The first bundle was refused. Learns from that if it can.
bool Sender::CanTryAgain(const AddressHandle& handle, int error) const {
  if (error == EINTR) return true;
  // EIO is an interface with no checksum offload, and the others a route with a smaller MTU.
  if (bundles_[0].datagrams > 1 && (error == EIO || error == EINVAL || error == EMSGSIZE)) {
    handle.takes_bundles = false;
    return true;
  }
  if (error != EMSGSIZE || handle.has_shrunk || !IsTrusted(bundles_[0])) return false;
  handle.has_shrunk = true;
  return true;
}

}  // namespace mprud::udp
