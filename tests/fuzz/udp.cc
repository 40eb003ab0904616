// The UDP device's headers and packs. The input makes datagrams, which the real packer lays out,
// and may then spoil the packs and merge them as a NIC does. The real receiver reads them, from
// functions here in place of a socket.
//
// Packs that were not spoiled must give the datagrams that were sent. Of any others, the receiver
// must deliver what a plain walk finds, also where it reads in place, and write nothing else.

#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/udp/numbers.h"
#include "backends/udp/packer.h"
#include "backends/udp/receiver.h"
#include "tests/fuzz/input.h"

namespace mprud::fuzz {
namespace {

constexpr uint32_t kMostDatagrams = 256;
constexpr uint32_t kQKey = 7;

// Numbers 2 and 3 are served, and 4 is of another port.
constexpr size_t kNumbers = 5;

struct Datagram {
  bool operator==(const Datagram&) const = default;

  uint16_t queue_pair;
  uint32_t q_key;
  uint32_t immediate;
  std::string payload;
};

struct Bundle {
  std::string bytes;
  int pack_bytes;
};

std::deque<Bundle> arrived;

ssize_t Read(msghdr& message, int flags) {
  errno = EAGAIN;
  if (arrived.empty()) return -1;
  const auto [bytes, pack_bytes] = arrived.front();
  if ((flags & MSG_PEEK) == 0) arrived.pop_front();
  size_t copied = 0;
  for (const iovec& part : std::span(message.msg_iov, message.msg_iovlen)) {
    copied += bytes.copy(static_cast<char*>(part.iov_base), part.iov_len, copied);
  }
  if (message.msg_control != nullptr) {
    message.msg_controllen = CMSG_SPACE(sizeof pack_bytes);
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    *control = {CMSG_LEN(sizeof pack_bytes), SOL_UDP, UDP_GRO};
    std::memcpy(CMSG_DATA(control), &pack_bytes, sizeof pack_bytes);
  }
  return static_cast<ssize_t>((flags & MSG_TRUNC) != 0 ? bytes.size() : copied);
}

std::vector<Datagram> DrawDatagrams(Input& input) {
  static const std::string noise = [] {
    std::string bytes(2 * udp::kMostMtu, 0);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * i / 7);
    return bytes;
  }();
  std::vector<Datagram> datagrams;
  for (uint32_t runs = input.Below(8); runs > 0; --runs) {
    const auto number = input.OneOf<uint16_t>({2, 3, udp::kFirstReceiver, 4, 0, kNumbers});
    const uint32_t q_key = input.Below(8) == 7 ? 0 : kQKey;
    const uint32_t length = input.Flag() ? input.Below(udp::kMostMtu + 1)
                                         : input.OneOf({udp::kMostMtu, 0U, 40U, 2048U, 2049U});
    for (uint32_t count = input.OneOf({1, 2, 5, 12, 32}); count > 0; --count) {
      const auto serial = static_cast<uint32_t>(datagrams.size());
      datagrams.push_back({number, q_key, serial, noise.substr(serial, length)});
    }
  }
  return datagrams;
}

std::vector<std::string> Pack(const std::vector<Datagram>& datagrams, uint32_t pack_bytes) {
  static udp::Packer packer;
  static const os::UnsharedDescriptor no_poller([] { return -1; });
  udp::AddressHandle handle;
  handle.source = std::make_shared<udp::SourcePort>(std::make_unique<udp::Socket>(AF_UNSPEC), 0,
                                                    no_poller, /*is_extra=*/false);
  handle.pack_bytes = pack_bytes;
  handle.takes_bundles = false;
  std::vector<std::string> packs;
  std::deque<verbs::SendRequest> sends;
  for (auto next = datagrams.begin(); next != datagrams.end();) {
    for (packer.Begin(handle); next != datagrams.end(); ++next) {
      const auto length = static_cast<uint32_t>(next->payload.size());
      verbs::SendRequest& send = sends.emplace_back();
      send.entry_count = length == 0 ? 0 : 1;
      send.entries[0] = {reinterpret_cast<const std::byte*>(next->payload.data()), length};
      const udp::Header header{udp::Header::kVersion1, 0, next->queue_pair, 0, next->q_key,
                               next->immediate};
      if (!packer.Add(header, send, length)) break;
    }
    for (const mmsghdr& message : packer.Finish()) {
      std::string& pack = packs.emplace_back();
      for (const iovec& part : std::span(message.msg_hdr.msg_iov, message.msg_hdr.msg_iovlen)) {
        pack.append(static_cast<char*>(part.iov_base), part.iov_len);
      }
    }
  }
  return packs;
}

void Walk(const std::string& pack, std::vector<Datagram>& found) {
  for (auto one = udp::Unpack(std::as_bytes(std::span(pack))); one && !one->is_cut;
       one = udp::Unpack(one->rest)) {
    found.push_back({one->header.queue_pair,
                     one->header.q_key,
                     one->header.immediate,
                     {reinterpret_cast<const char*>(one->payload.data()), one->payload.size()}});
  }
}

void Arrive(const std::string& pack, bool may_merge) {
  Bundle* last = may_merge && !arrived.empty() ? &arrived.back() : nullptr;
  if (last != nullptr && std::ssize(pack) <= last->pack_bytes &&
      last->bytes.size() % last->pack_bytes == 0 &&
      last->bytes.size() + pack.size() <= udp::kMostBundleBytes) {
    last->bytes += pack;
  } else {
    arrived.push_back({pack, static_cast<int>(pack.size())});
  }
}

// Each of its receives has two entries, with just the room for the datagram that is due.
class Station final : public soft::QueuePair {
 public:
  Station(uint32_t number, const soft::KeyTable& keys, soft::CompletionQueue& completions)
      : QueuePair(number, keys, {0, kQKey, 1, kMostDatagrams, &completions, &completions}) {}

  size_t PostSends(std::span<const verbs::SendRequest> /*requests*/) override { return 0; }
};

struct Receive {
  const Datagram& due;
  std::vector<std::byte> front;
  std::vector<std::byte> back;
};

void RequireDelivery(const std::vector<Datagram>& datagrams, size_t front_bytes) {
  static soft::KeyTable keys;
  static const auto everything = *keys.Register(
      {static_cast<std::byte*>(nullptr), size_t{PTRDIFF_MAX}}, verbs::Access::kWritable);
  uint64_t lost = 0;
  soft::CompletionQueue completions(kMostDatagrams, lost);
  std::deque<Station> stations;
  std::vector<udp::Target> targets(kNumbers);
  for (const uint32_t number : {2, 3, 4}) {
    targets[number] = {&stations.emplace_back(number, keys, completions), number / 4};
  }
  std::deque<Receive> receives;
  for (const Datagram& datagram : datagrams) {
    const uint32_t number = datagram.queue_pair == udp::kFirstReceiver ? 2 : datagram.queue_pair;
    if (datagram.q_key != kQKey || (number != 2 && number != 3)) continue;
    const size_t room = verbs::kGrhBytes + datagram.payload.size();
    const size_t first = std::min(room, front_bytes);
    receives.push_back(
        {datagram, std::vector<std::byte>(first), std::vector<std::byte>(room - first)});
    auto& [due, front, back] = receives.back();
    const verbs::ReceiveRequest request{
        receives.size(),
        back.empty() ? 1U : 2U,
        {{{front.data(), static_cast<uint32_t>(front.size()), everything->key()},
          {back.data(), static_cast<uint32_t>(back.size()), everything->key()}}}};
    targets[number].queue_pair->PostReceives({&request, 1});
  }

  udp::Receiver receiver(std::make_unique<udp::Socket>(AF_UNSPEC), {}, 0, targets);
  receiver.OnReceivingQueuePair(2);
  while (!arrived.empty() || receiver.has_backlog()) receiver.Receive();
  verbs::Completion done{};
  for (size_t id = 1; id <= receives.size(); ++id) {
    auto& [due, whole, back] = receives[id - 1];
    Require(completions.Poll({&done, 1}) == 1 && done.id == id, "one is lost, or out of turn");
    whole.insert(whole.end(), back.begin(), back.end());
    const std::string_view bytes(reinterpret_cast<char*>(whole.data()), whole.size());
    Require(done.status == verbs::CompletionStatus::kOk && done.length == whole.size() &&
                done.immediate == due.immediate && bytes.substr(verbs::kGrhBytes) == due.payload,
            "one has changed");
  }
  Require(completions.empty() && lost == 0, "one is made up");
}

}  // namespace

bool Try(std::string_view bytes) {
  Input input(bytes);
  const std::vector<Datagram> sent = DrawDatagrams(input);
  const std::vector<std::string> packs =
      Pack(sent, input.OneOf({udp::kMostBundleBytes, udp::kSafePackBytes, 1472U, 8972U, 40'000U}));
  const bool may_merge = input.Flag();
  const auto front_bytes = input.OneOf<size_t>({verbs::kGrhBytes, 1, 100, 3000, SIZE_MAX});
  std::vector<Datagram> found;
  for (const std::string& pack : packs) Walk(pack, found);
  Require(found == sent, "the packs do not hold what was sent");

  found.clear();
  arrived.clear();
  for (const std::string& pack : packs) {
    const std::string spoiled = Spoiled(input, pack);
    if (spoiled.empty()) continue;
    Walk(spoiled, found);
    Arrive(spoiled, may_merge);
  }
  if (found.size() > kMostDatagrams) return false;
  RequireDelivery(found, front_bytes);
  return true;
}

// NOLINTBEGIN(readability-identifier-naming): the linker sends the receiver's calls here.
extern "C" ssize_t __wrap_recvmsg(int /*socket*/, msghdr* message, int flags) {
  return Read(*message, flags);
}

extern "C" int __wrap_recvmmsg(int /*socket*/, mmsghdr* messages, unsigned most, int flags,
                               timespec* /*timeout*/) {
  int count = 0;
  for (; std::cmp_less(count, most) && !arrived.empty(); ++count) {
    messages[count].msg_len = static_cast<unsigned>(Read(messages[count].msg_hdr, flags));
  }
  errno = EAGAIN;
  return count > 0 ? count : -1;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace mprud::fuzz
