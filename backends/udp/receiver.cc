#include "backends/udp/receiver.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "backends/udp/numbers.h"

namespace mprud::udp {

using verbs::kGrhBytes;

Receiver::Receiver(std::unique_ptr<Socket> socket, const verbs::Gid& local, Here here,
                   uint32_t port, const std::vector<Target>& targets)
    : socket_(std::move(socket)),
      local_(local),
      here_(std::move(here)),
      port_(port),
      targets_(targets),
      space_(std::make_unique_for_overwrite<std::byte[]>(kBundlesInCall * kLongestBundle)) {
  for (size_t i = 0; i < kBundlesInCall; ++i) {
    bundles_[i].space = {&space_[i * kLongestBundle], kLongestBundle};
    reads_[i].msg_hdr = {.msg_name = &bundles_[i].source,
                         .msg_namelen = sizeof(os::SocketAddress),
                         .msg_iov = &bundles_[i].space,
                         .msg_iovlen = 1,
                         .msg_control = bundles_[i].control.data(),
                         .msg_controllen = bundles_[i].control.size()};
  }
}

void Receiver::Receive() {
  completed_ = 0;
  bool may_be_more = true;
  // Rubbish completes nothing, so the calls are counted too.
  for (size_t calls = 0; DeliverBacklog(); ++calls) {
    if (!may_be_more || std::max(completed_, calls) >= kBatchDatagrams) return;
    may_be_more = peeks_left_ > 0 ? ReadInPlace() : ReadWhole();
  }
}

bool Receiver::Worked(ssize_t result) {
  failure_ = result >= 0 || errno == EAGAIN || errno == EINTR ? 0 : errno;
  return result >= 0;
}

bool Receiver::ReadWhole() {
  // A bundle that is worth placing may follow, and must not be taken along.
  const int most = peeks_left_ > 0 ? 1 : kBundlesInCall;
  const int count = recvmmsg(socket_->descriptor(), reads_.data(), most, MSG_TRUNC, nullptr);
  if (!Worked(count)) return false;
  backlog_ = std::span(bundles_).first(count);
  for (int i = 0; i < count; ++i) Digest(bundles_[i], reads_[i]);
  return count == most;
}

// Nobody else reads the socket, so the read gets the very bundle that the peek saw.
bool Receiver::ReadInPlace() {
  iovec first{headers_.data(), kHeaderBytes};
  mmsghdr peek = reads_.front();
  peek.msg_hdr.msg_iov = &first;
  const ssize_t bytes = recvmsg(socket_->descriptor(), &peek.msg_hdr, MSG_PEEK | MSG_TRUNC);
  if (!Worked(bytes)) return false;
  peek.msg_len = static_cast<uint32_t>(bytes);
  Bundle& bundle = bundles_.front();
  Digest(bundle, peek);
  soft::QueuePair* queue_pair = IsWorthPlacing(bundle, headers_[0]) ? Find(headers_[0]) : nullptr;
  const size_t stretches = queue_pair != nullptr ? Place(bundle, *queue_pair) : 0;
  if (stretches == 0) {
    --peeks_left_;
    return ReadWhole();
  }
  msghdr read{.msg_iov = stretches_.data(), .msg_iovlen = stretches};
  if (!Worked(recvmsg(socket_->descriptor(), &read, 0))) return false;
  peeks_left_ = kPeeksInVain;
  for (size_t i = 0, left = bundle.rest.size(); left > 0; ++i) {
    const size_t own = std::min<size_t>(left, bundle.datagram_bytes);
    Complete(*queue_pair, queue_pair->TakeReceive(0)->id, headers_[i], own);
    left -= own;
  }
  return true;
}

void Receiver::Digest(Bundle& bundle, mmsghdr& read) const {
  const uint32_t bytes = read.msg_len <= kLongestBundle ? read.msg_len : 0;
  bundle.rest = {static_cast<const std::byte*>(bundle.space.iov_base), bytes};
  bundle.datagram_bytes = bytes;
  verbs::Grh grh{.source = bundle.source.gid(), .destination = local_};
  msghdr& message = read.msg_hdr;
  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr;
       control = CMSG_NXTHDR(&message, control)) {
    int value = 0;  // IPv4's traffic class is one byte, and the others are ints.
    std::memcpy(&value, CMSG_DATA(control), std::min(control->cmsg_len - CMSG_LEN(0), sizeof(int)));
    if (control->cmsg_level != SOL_UDP) {
      grh.traffic_class = static_cast<uint8_t>(value);
    } else if (value > 0) {
      bundle.datagram_bytes = std::min<uint32_t>(value, bytes);
    }
  }
  if (bundle.datagram_bytes < kHeaderBytes) bundle.rest = {};
  verbs::WriteGrh(grh, std::max(bundle.datagram_bytes, kHeaderBytes) - kHeaderBytes, bundle.grh);
  message.msg_namelen = sizeof(os::SocketAddress);
  message.msg_controllen = bundle.control.size();
}

bool Receiver::IsWorthPlacing(const Bundle& bundle, const Header& first) const {
  return bundle.datagram_bytes > kSmallBytes && (first.magic & Header::kUnmixed) != 0 &&
         here_.Has(bundle.source.gid());
}

// Lays out the read, and returns its number of stretches. Zero unless every datagram has a receive
// that can hold it.
size_t Receiver::Place(const Bundle& bundle, const soft::QueuePair& queue_pair) {
  size_t stretches = 0;
  for (size_t i = 0, left = bundle.rest.size(); left > 0; ++i) {
    const size_t own = std::min<size_t>(left, bundle.datagram_bytes);
    left -= own;
    if (own < kHeaderBytes || i == queue_pair.receives().size()) return 0;
    const verbs::ReceiveRequest& receive = queue_pair.receives()[i];
    const size_t payload = own - kHeaderBytes;
    if (std::cmp_less(queue_pair.keys().CheckedLength(receive), kGrhBytes + payload)) return 0;
    // The GRH goes first, so that the next payload may overwrite it, as reverse placement needs.
    soft::Scatter(bundle.grh, 0, receive);
    stretches_[stretches++] = {&headers_[i], kHeaderBytes};
    soft::ForEachStretch(receive, kGrhBytes, payload, [&](std::span<std::byte> to) {
      stretches_[stretches++] = {to.data(), to.size()};
    });
  }
  return stretches;
}

// False if some of it is left.
bool Receiver::DeliverBacklog() {
  while (!backlog_.empty() && Deliver(backlog_.front())) backlog_ = backlog_.subspan(1);
  return backlog_.empty();
}

bool Receiver::Deliver(Bundle& bundle) {
  while (bundle.rest.size() >= kHeaderBytes) {
    const std::span<const std::byte> own =
        bundle.rest.first(std::min<size_t>(bundle.rest.size(), bundle.datagram_bytes));
    Header header;  // NOLINT(*-member-init): it is filled at once.
    std::memcpy(&header, own.data(), kHeaderBytes);
    soft::QueuePair* const queue_pair = Find(header);
    const bool has_receive = queue_pair != nullptr && !queue_pair->receives().empty();
    // The caller may yet post more receives, when it has seen the completions so far.
    if (queue_pair != nullptr && !has_receive && completed_ > 0) return false;
    bundle.rest = bundle.rest.subspan(own.size());
    if (!has_receive) continue;
    if (IsWorthPlacing(bundle, header)) peeks_left_ = kPeeksInVain;

    const std::span<const std::byte> payload = own.subspan(kHeaderBytes);
    const verbs::ReceiveRequest* receive =
        queue_pair->TakeReceive(static_cast<uint32_t>(kGrhBytes + payload.size()));
    if (receive == nullptr) continue;
    soft::Scatter(bundle.grh, 0, *receive);
    soft::Scatter(payload, kGrhBytes, *receive);
    Complete(*queue_pair, receive->id, header, own.size());
  }
  return true;
}

// `bytes` are the datagram's, with its header.
void Receiver::Complete(soft::QueuePair& queue_pair, uint64_t id, const Header& header,
                        size_t bytes) {
  ++completed_;
  queue_pair.receive_completions().Append() = {
      .id = id,
      .length = static_cast<uint32_t>(kGrhBytes + bytes - kHeaderBytes),
      .immediate = header.immediate,
      .source_queue_pair = header.source_queue_pair,
      .source_lid = header.source_lid,
      .has_immediate = true,
      .status = verbs::CompletionStatus::kOk};
}

soft::QueuePair* Receiver::Find(const Header& header) const {
  const uint32_t number = header.queue_pair == kFirstReceiver ? first_ : header.queue_pair;
  if (!header.is_ours() || number >= targets_.size()) return nullptr;
  const Target& target = targets_[number];
  const bool takes_it = target.queue_pair != nullptr && target.port == port_ &&
                        target.queue_pair->q_key() == header.q_key;
  return takes_it ? target.queue_pair : nullptr;
}

}  // namespace mprud::udp
