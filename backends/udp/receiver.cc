#include "backends/udp/receiver.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/udp/numbers.h"

namespace mprud::udp {

using verbs::kGrhBytes;

Receiver::Receiver(Socket socket, const verbs::Gid& local, uint32_t port,
                   std::vector<Target>& targets)
    : socket_(std::move(socket)),
      local_(local),
      port_(port),
      targets_(targets),
      spare_(std::make_unique_for_overwrite<std::byte[]>(kBatchBytes)) {
  // The kernel is given pointers into these, so they never move.
  datagrams_.reserve(kMostDatagrams);
  stretches_.reserve(kMostDatagrams * (1 + verbs::kMaxEntries));
  for (size_t i = 0; i < kMostBundles; ++i) {
    peek_stretches_[i] = {&bundles_[i].header, kHeaderBytes};
    peeks_[i].msg_hdr = {.msg_name = &bundles_[i].source,
                         .msg_namelen = sizeof(SocketAddress),
                         .msg_iov = &peek_stretches_[i],
                         .msg_iovlen = 1,
                         .msg_control = bundles_[i].control.data(),
                         .msg_controllen = bundles_[i].control.size()};
  }
}

void Receiver::Receive() {
  if (unseen_left_ > 0 && small_in_a_row_ == kSmallToTrust) return ReceiveUnseen();
  if (peeked_.empty()) Peek();
  if (peeked_.empty()) return;
  const size_t planned = Plan();
  const size_t read = Read(planned);
  std::span<Datagram> datagrams = datagrams_;
  if (read == planned) {
    peeked_ = peeked_.subspan(planned);
  } else {
    // This kernel's peeks do not move on as they should. The rest of the batch is lost.
    for (; !datagrams.empty() && datagrams.back().bundle >= &peeked_[read];
         datagrams = datagrams.first(datagrams.size() - 1)) {
      if (datagrams.back().guess != nullptr) --datagrams.back().guess->guesses;
    }
    socket_.StopPeekingAhead();
    peeked_ = {};
  }
  Settle(datagrams);
}

void Receiver::ReceiveUnseen() {
  const std::span<std::byte> bytes(spare_.get(), kLongestBundle);
  iovec whole{bytes.data(), bytes.size()};
  mmsghdr read = peeks_.front();
  read.msg_hdr.msg_iov = &whole;
  const ssize_t length = recvmsg(socket_.descriptor(), &read.msg_hdr, MSG_TRUNC);
  unseen_left_ = length < 0 ? kUnseenInARow : unseen_left_ - 1;
  if (length < 0) return;
  read.msg_len = static_cast<uint32_t>(length);
  Bundle& bundle = bundles_.front();
  Digest(bundle, read);

  datagrams_.clear();
  for (size_t i = 0, count = CountDatagrams(bundle); i < count; ++i) {
    const std::span<std::byte> rest = bytes.first(bundle.bytes).subspan(i * bundle.datagram_bytes);
    if (rest.size() < kHeaderBytes) break;
    const std::span<std::byte> own =
        rest.first(std::min<size_t>(rest.size(), bundle.datagram_bytes));
    datagrams_.push_back({.bundle = &bundle, .spare = own.subspan(kHeaderBytes)});
    std::memcpy(&datagrams_.back().header, own.data(), kHeaderBytes);
  }
  Settle(datagrams_);
}

void Receiver::Peek() {
  // With MSG_TRUNC the peek offset moves by a bundle's whole length, and so to the next header.
  const int count =
      recvmmsg(socket_.descriptor(), peeks_.data(), socket_.peeks_ahead() ? kMostBundles : 1,
               MSG_PEEK | MSG_TRUNC, nullptr);
  for (int i = 0; i < count; ++i) Digest(bundles_[i], peeks_[i]);
  peeked_ = std::span(bundles_).first(std::max(count, 0));
  unseen_left_ = peeked_.empty() ? kUnseenInARow : 0;
}

void Receiver::Digest(Bundle& bundle, mmsghdr& peeked) {
  bundle.bytes = bundle.datagram_bytes = peeked.msg_len;
  small_in_a_row_ = bundle.bytes > kSmallBytes ? 0 : std::min(small_in_a_row_ + 1, kSmallToTrust);
  if (bundle.bytes < kHeaderBytes) bundle.header = {};
  verbs::Grh grh{.source = bundle.source.gid(), .destination = local_};
  msghdr& message = peeked.msg_hdr;
  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr;
       control = CMSG_NXTHDR(&message, control)) {
    int value = 0;  // IPv4's traffic class is one byte, and the others are ints.
    std::memcpy(&value, CMSG_DATA(control), std::min(control->cmsg_len - CMSG_LEN(0), sizeof(int)));
    if (control->cmsg_level != SOL_UDP) {
      grh.traffic_class = static_cast<uint8_t>(value);
    } else if (value > 0) {
      bundle.datagram_bytes = std::min<uint32_t>(value, bundle.bytes);
    }
  }
  verbs::WriteGrh(grh, std::max(bundle.datagram_bytes, kHeaderBytes) - kHeaderBytes, bundle.grh);
  message.msg_namelen = sizeof(SocketAddress);
  message.msg_controllen = bundle.control.size();
}

// None if it cannot be ours.
size_t Receiver::CountDatagrams(const Bundle& bundle) {
  const uint32_t each = bundle.datagram_bytes;
  if (each < kHeaderBytes || bundle.bytes > kLongestBundle) return 0;
  const size_t count = (bundle.bytes + each - 1) / each;
  return count <= kMostInBundle ? count : 0;
}

// Lays out where the next bundles will be read to, and returns how many: at least one.
size_t Receiver::Plan() {
  datagrams_.clear();
  stretches_.clear();
  spare_used_ = 0;
  size_t planned = 0;
  for (const Bundle& bundle : peeked_) {
    const uint32_t each = bundle.datagram_bytes;
    const size_t count = CountDatagrams(bundle);
    Target* guess = Find(bundle.header);
    // The caller may yet post more receives, when it has seen the completions so far.
    const bool fits =
        datagrams_.size() + count <= kMostDatagrams && spare_used_ + bundle.bytes <= kBatchBytes &&
        (guess == nullptr || guess->guesses + count <= guess->queue_pair->receives().size());
    if (planned > 0 && !fits) break;

    const size_t first = stretches_.size();
    for (uint32_t i = 0; i < count; ++i) {
      PlanDatagram(bundle, std::min(each, bundle.bytes - i * each), guess);
    }
    reads_[planned++].msg_hdr = {.msg_iov = stretches_.data() + first,
                                 .msg_iovlen = stretches_.size() - first};
  }
  return planned;
}

void Receiver::PlanDatagram(const Bundle& bundle, uint32_t bytes, Target* guess) {
  if (bytes < kHeaderBytes) return;
  const uint32_t payload = bytes - kHeaderBytes;
  Datagram& datagram = datagrams_.emplace_back(
      Datagram{.bundle = &bundle, .spare = {spare_.get() + spare_used_, payload}});
  spare_used_ += payload;
  stretches_.push_back({&datagram.header, kHeaderBytes});
  const auto read_to = [this](std::span<std::byte> to) {
    stretches_.push_back({to.data(), to.size()});
  };
  if (guess == nullptr || guess->guesses == guess->queue_pair->receives().size()) {
    return read_to(datagram.spare);
  }
  const verbs::ReceiveRequest& receive = guess->queue_pair->receives()[guess->guesses];
  if (guess->queue_pair->keys().CheckedLength(receive) < kGrhBytes + payload) {
    return read_to(datagram.spare);
  }
  ++guess->guesses;
  datagram.guess = guess;
  datagram.receive = &receive;
  // The GRH goes first, so that the next payload may overwrite it, as reverse placement needs.
  soft::Scatter(bundle.grh, 0, receive);
  soft::ForEachStretch(receive, kGrhBytes, payload, read_to);
}

// Returns how many bundles came as the peek had promised.
size_t Receiver::Read(size_t bundles) {
  const int count = recvmmsg(socket_.descriptor(), reads_.data(), static_cast<unsigned>(bundles),
                             MSG_TRUNC, nullptr);
  size_t read = 0;
  while (std::cmp_less(read, count) && reads_[read].msg_len == peeked_[read].bytes) ++read;
  return read;
}

void Receiver::Settle(std::span<Datagram> datagrams) {
  for (; !datagrams.empty(); datagrams = datagrams.subspan(1)) {
    Datagram& datagram = datagrams.front();
    Target* const target = Find(datagram.header);
    if (target != datagram.guess) [[unlikely]] {
      // Whatever follows on either queue pair is one receive off.
      if (datagram.guess != nullptr) Evacuate(*datagram.guess, datagrams);
      if (target != nullptr) Evacuate(*target, datagrams);
    }
    if (target == nullptr || target->queue_pair->receives().empty()) continue;

    const auto length = static_cast<uint32_t>(kGrhBytes + datagram.spare.size());
    if (datagram.guess != nullptr) --target->guesses;
    const verbs::ReceiveRequest* receive = target->queue_pair->TakeReceive(length);
    if (receive == nullptr) continue;
    if (datagram.guess == nullptr) {
      soft::Scatter(datagram.bundle->grh, 0, *receive);
      soft::Scatter(datagram.spare, kGrhBytes, *receive);
    }
    target->queue_pair->receive_completions().Append() = {
        .id = receive->id,
        .length = length,
        .immediate = datagram.header.immediate,
        .source_queue_pair = datagram.header.source_queue_pair,
        .source_lid = datagram.header.source_lid,
        .has_immediate = true,
        .status = verbs::CompletionStatus::kOk};
  }
}

// Takes the payloads that were guessed into the target's receives out again.
void Receiver::Evacuate(Target& target, std::span<Datagram> datagrams) {
  for (Datagram& datagram : datagrams) {
    if (target.guesses == 0) return;
    if (datagram.guess != &target) continue;
    std::byte* next = datagram.spare.data();
    soft::ForEachStretch(
        *datagram.receive, kGrhBytes, datagram.spare.size(),
        [&next](std::span<std::byte> from) { next = std::ranges::copy(from, next).out; });
    datagram.guess = nullptr;
    --target.guesses;
  }
}

Target* Receiver::Find(const Header& header) const {
  const uint32_t number = header.queue_pair == kFirstReceiver ? first_ : header.queue_pair;
  if (header.magic != Header::kVersion1 || number >= targets_.size()) return nullptr;
  Target& target = targets_[number];
  const bool takes_it = target.queue_pair != nullptr && target.port == port_ &&
                        target.queue_pair->q_key() == header.q_key;
  return takes_it ? &target : nullptr;
}

}  // namespace mprud::udp
