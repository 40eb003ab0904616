#include "backends/udp/receiver.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include "backends/os/clock.h"
#include "backends/udp/numbers.h"

namespace mprud::udp {

using verbs::kGrhBytes;

namespace {

constexpr Duration kSpinning = std::chrono::microseconds(20);  // The most between two calls.
constexpr int kLongPacksToPeek = 2;
constexpr int kMostLongPacks = 5;

bool HasRoomFor(const soft::QueuePair& queue_pair, size_t payload) {
  return !queue_pair.receives().empty() &&
         std::cmp_greater_equal(queue_pair.keys().CheckedLength(queue_pair.receives()[0]),
                                kGrhBytes + payload);
}

// As recvmmsg(). A caller that spins waits for one, and the plainer call is quicker.
int Read(int socket, std::span<mmsghdr> reads) {
  if (reads.size() > 1) {
    return recvmmsg(socket, reads.data(), static_cast<unsigned>(reads.size()), MSG_TRUNC, nullptr);
  }
  const ssize_t bytes = recvmsg(socket, &reads.front().msg_hdr, MSG_TRUNC);
  if (bytes < 0) return -1;
  reads.front().msg_len = static_cast<unsigned>(bytes);
  return 1;
}

}  // namespace

Receiver::Receiver(std::unique_ptr<Socket> socket, const verbs::Gid& local, uint32_t port,
                   const std::vector<Target>& targets)
    : socket_(std::move(socket)),
      local_(local),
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

// To a caller that spins, what ends a silence is most likely a lone request. Looking for more would
// only delay the answer, so that is left out, in this call and in the next.
void Receiver::Receive() {
  const Time now = os::Now();
  Found last = std::exchange(last_read_, Found::kSome);
  if (now - std::exchange(read_at_, now) > kSpinning) last = Found::kSome;
  completed_ = 0;
  bool may_be_more = last != Found::kOneAfterNothing;
  // Rubbish completes nothing, so the calls are counted too.
  for (size_t calls = 0; DeliverBacklog(); ++calls) {
    if (!may_be_more || std::max(completed_, calls) >= kBatchDatagrams) return;
    if (long_packs_ >= kLongPacksToPeek) {
      may_be_more = ReadInPlace();
    } else if (last == Found::kNothing) {
      if (!recent_.empty()) WarmReceives();
      // A long one is more likely the front of a message.
      may_be_more = ReadWhole(1) && bundles_.front().later.size() >= kWorthPlacing;
      if (has_backlog() && !may_be_more) last_read_ = Found::kOneAfterNothing;
      last = Found::kSome;
    } else {
      may_be_more = ReadWhole(kBundlesInCall);
    }
  }
}

void Receiver::WarmReceives() {
  const std::span<const size_t> lengths = recent_.Take();
  const soft::QueuePair* queue_pair = targets_[first_].queue_pair;
  if (queue_pair == nullptr) return;
  for (size_t i = 0; i < std::min<size_t>(queue_pair->receives().size(), lengths.size()); ++i) {
    const verbs::ReceiveRequest& receive = queue_pair->receives()[i];
    if (receive.entry_count > 0) PrefetchBytes(receive.entries[0].address, lengths[i]);
  }
}

bool Receiver::Worked(ssize_t result) {
  failure_ = result >= 0 || errno == EAGAIN || errno == EINTR ? 0 : errno;
  if (result < 0 && completed_ == 0) last_read_ = Found::kNothing;
  return result >= 0;
}

[[gnu::always_inline]] inline bool Receiver::ReadWhole(size_t most) {
  const int count = Read(socket_->descriptor(), std::span(reads_).first(most));
  if (!Worked(count)) return false;
  backlog_ = std::span(bundles_).first(count);
  for (int i = 0; i < count; ++i) {
    Digest(bundles_[i], reads_[i]);
    NoteLength(bundles_[i]);
  }
  return backlog_.size() == most;
}

// Nobody else reads the socket, so the read gets the very pack that the peek saw.
bool Receiver::ReadInPlace() {
  Bundle& bundle = bundles_.front();
  auto* const space = static_cast<std::byte*>(bundle.space.iov_base);
  iovec front{space, kFrontBytes};
  mmsghdr peek = reads_.front();
  peek.msg_hdr.msg_iov = &front;
  const ssize_t bytes = recvmsg(socket_->descriptor(), &peek.msg_hdr, MSG_PEEK | MSG_TRUNC);
  if (!Worked(bytes)) return false;
  peek.msg_len = static_cast<uint32_t>(bytes);
  Digest(bundle, peek);
  if (!IsLongPack(bundle)) return ReadWhole(1);
  NoteLength(bundle);
  bundle.pack = std::exchange(bundle.later, {});

  // Long payloads come off the pack's end, so their stretches are laid out from the back.
  constexpr size_t kMostPlaced = kLongestBundle / kMostShortBytes;
  std::array<Delivered, kMostPlaced> placed;                   // NOLINT(*-member-init)
  std::array<iovec, 1 + kMostPlaced * verbs::kMaxEntries> to;  // NOLINT(*-member-init)
  size_t count = 0;
  iovec* first = to.end();
  const std::byte* unplaced_end = space + bytes;
  while (!bundle.pack.empty() && bundle.pack.data() + kHeaderBytes <= space + kFrontBytes) {
    const std::optional<Unpacked> one = Unpack(bundle.pack);
    soft::QueuePair* const queue_pair = one && !one->is_cut ? Find(one->header) : nullptr;
    if (queue_pair == nullptr || !HasRoomFor(*queue_pair, one->payload.size())) break;
    const bool is_long = one->payload.size() > kMostShortBytes;
    if (!is_long && one->payload.data() + one->payload.size() > space + kFrontBytes) break;
    bundle.pack = one->rest;
    const Delivered delivered = Complete(*queue_pair, *one, bundle);
    if (!is_long) {
      soft::Scatter(one->payload, kGrhBytes, *delivered.receive);
      continue;
    }
    iovec* const end = first;
    soft::ForEachStretch(*delivered.receive, kGrhBytes, one->payload.size(),
                         [&](std::span<std::byte> part) {
                           *--first = {part.data(), part.size()};
                         });
    std::reverse(first, end);
    placed[count++] = delivered;
    unplaced_end = one->payload.data();
  }
  *--first = {space, static_cast<size_t>(unplaced_end - space)};
  msghdr read{.msg_iov = first, .msg_iovlen = static_cast<size_t>(to.end() - first)};
  if (Worked(recvmsg(socket_->descriptor(), &read, 0))) {
    backlog_ = std::span(bundles_).first(1);
    return true;
  }
  // A receive's memory has gone.
  for (const Delivered& one : std::span(placed).first(count)) {
    one.completion->status = verbs::CompletionStatus::kProtection;
    one.queue_pair->Break();
  }
  return false;
}

bool Receiver::IsLongPack(const Bundle& bundle) {
  return bundle.later.size() >= kWorthPlacing && bundle.pack_bytes >= bundle.later.size();
}

void Receiver::NoteLength(const Bundle& bundle) {
  long_packs_ = std::clamp(long_packs_ + (IsLongPack(bundle) ? 1 : -1), 0, kMostLongPacks);
}

void Receiver::Digest(Bundle& bundle, mmsghdr& read) const {
  const uint32_t bytes = read.msg_len <= kLongestBundle ? read.msg_len : 0;
  bundle.pack = {};
  bundle.later = {static_cast<const std::byte*>(bundle.space.iov_base), bytes};
  bundle.pack_bytes = bytes;
  bundle.written_for = SIZE_MAX;
  bundle.grh = {.source = bundle.source.gid(), .destination = local_};
  msghdr& message = read.msg_hdr;
  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr;
       control = CMSG_NXTHDR(&message, control)) {
    int value = 0;  // IPv4's traffic class is one byte, and the others are ints.
    std::memcpy(&value, CMSG_DATA(control), std::min(control->cmsg_len - CMSG_LEN(0), sizeof(int)));
    if (control->cmsg_level != SOL_UDP) {
      bundle.grh.traffic_class = static_cast<uint8_t>(value);
    } else if (value > 0) {
      bundle.pack_bytes = value;
    }
  }
  message.msg_namelen = sizeof(os::SocketAddress);
  message.msg_controllen = bundle.control.size();
}

// False if some of it is left.
bool Receiver::DeliverBacklog() {
  while (!backlog_.empty() && Deliver(backlog_.front())) backlog_ = backlog_.subspan(1);
  return backlog_.empty();
}

bool Receiver::Deliver(Bundle& bundle) {
  while (!bundle.pack.empty() || !bundle.later.empty()) {
    if (bundle.pack.empty()) {
      bundle.pack = bundle.later.first(std::min<size_t>(bundle.later.size(), bundle.pack_bytes));
      bundle.later = bundle.later.subspan(bundle.pack.size());
    }
    const std::optional<Unpacked> one = Unpack(bundle.pack);
    if (!one || one->is_cut) {
      bundle.pack = {};
      continue;
    }
    soft::QueuePair* const queue_pair = Find(one->header);
    const bool has_receive = queue_pair != nullptr && !queue_pair->receives().empty();
    // The caller may yet post more receives, when it has seen the completions so far.
    if (queue_pair != nullptr && !has_receive && completed_ > 0) return false;
    bundle.pack = one->rest;
    if (!has_receive) continue;
    if (const verbs::ReceiveRequest* receive = Complete(*queue_pair, *one, bundle).receive) {
      soft::Scatter(one->payload, kGrhBytes, *receive);
    }
  }
  return true;
}

// Takes the oldest receive, and leaves only its payload to be written. That comes after the GRH,
// and may overwrite the one before, as reverse placement needs. No receive if it has failed.
Receiver::Delivered Receiver::Complete(soft::QueuePair& queue_pair, const Unpacked& one,
                                       Bundle& bundle) {
  const auto payload = static_cast<uint32_t>(one.payload.size());
  const verbs::ReceiveRequest* receive = queue_pair.TakeReceive(kGrhBytes + payload);
  if (receive == nullptr) return {};
  if (std::exchange(bundle.written_for, payload) != payload) {
    verbs::WriteGrh(bundle.grh, payload, bundle.written_grh);
  }
  soft::Scatter(bundle.written_grh, 0, *receive);
  ++completed_;
  if (queue_pair.number() == first_) recent_.Add(kGrhBytes + payload);
  verbs::Completion& completion = queue_pair.receive_completions().Append();
  completion = {.id = receive->id,
                .length = kGrhBytes + payload,
                .immediate = one.header.immediate,
                .source_queue_pair = one.header.source_queue_pair,
                .source_lid = one.header.source_lid,
                .has_immediate = true,
                .status = verbs::CompletionStatus::kOk};
  return {&queue_pair, receive, &completion};
}

soft::QueuePair* Receiver::Find(const Header& header) const {
  const uint32_t number = header.queue_pair == kFirstReceiver ? first_ : header.queue_pair;
  if (number >= targets_.size()) return nullptr;
  const Target& target = targets_[number];
  const bool takes_it = target.queue_pair != nullptr && target.port == port_ &&
                        target.queue_pair->q_key() == header.q_key;
  return takes_it ? target.queue_pair : nullptr;
}

}  // namespace mprud::udp
