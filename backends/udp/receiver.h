// Brings one socket's datagrams to the receives that they are meant for, and to no other.
//
// Every queue pair of a port shares the socket, so that datagrams keep their order and a firewall
// needs one hole. A pack may hold datagrams for any of them, and so may the packs that a NIC merges
// into a bundle (UDP_GRO). So bundles are read whole, and each payload is then copied to where its
// own header says.
//
// While long packs keep coming, which is only within a host, the front of each is peeked at, and
// its long payloads are read straight into their receives.

#ifndef MPRUD_BACKENDS_UDP_RECEIVER_H_
#define MPRUD_BACKENDS_UDP_RECEIVER_H_

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/os/socket_address.h"
#include "backends/soft/queues.h"
#include "backends/udp/header.h"
#include "backends/udp/socket.h"
#include "core/base/prefetch.h"
#include "core/base/units.h"
#include "core/verbs/address.h"

namespace mprud::udp {

// A queue pair, as datagrams find it.
struct Target {
  soft::QueuePair* queue_pair = nullptr;  // Null if the number is free.
  uint32_t port = 0;
};

class Receiver {
 public:
  // `targets` are by number, and those of `port` are served.
  Receiver(std::unique_ptr<Socket> socket, const verbs::Gid& local, uint32_t port,
           const std::vector<Target>& targets);

  // The first one that is named, or the next after it has gone, is also kFirstReceiver.
  void OnReceivingQueuePair(uint32_t number) {
    if (targets_[first_].queue_pair == nullptr) first_ = number;
  }

  // Takes a bounded batch of what has arrived.
  void Receive();

  // The next Receive() falls short of a batch only if the socket is empty.
  void BeThorough() { last_read_ = Found::kSome; }

  // Whether datagrams that have been read wait for the next Receive().
  bool has_backlog() const { return !backlog_.empty(); }

  // The errno of the last read, unless it worked or only found nothing.
  int failure() const { return failure_; }

 private:
  // As many as the core polls for at once, or a full batch would look like an empty socket.
  static constexpr size_t kBatchDatagrams = 64;
  static constexpr size_t kBundlesInCall = 4;  // They stay in the cache until they are copied.
  static constexpr size_t kLongestBundle = 1 << 16;
  static constexpr size_t kFrontBytes = 1024;
  static constexpr size_t kWorthPlacing = 32 << 10;  // Less is copied faster than peeked at.

  enum class Found : uint8_t { kNothing, kOneAfterNothing, kSome };

  struct Bundle {
    os::SocketAddress source;
    alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> control;
    iovec space;
    std::span<const std::byte> pack;   // What is still to be delivered of one pack,
    std::span<const std::byte> later;  // and the packs behind it.
    uint32_t pack_bytes;
    verbs::Grh grh;
    std::array<std::byte, verbs::kGrhBytes> written_grh;
    size_t written_for;  // A length of payload.
  };

  struct Delivered {
    soft::QueuePair* queue_pair;
    const verbs::ReceiveRequest* receive;
    verbs::Completion* completion;
  };

  // Each returns whether the socket may hold more.
  bool ReadWhole(size_t most);
  bool ReadInPlace();

  void WarmReceives();
  bool Worked(ssize_t result);
  void Digest(Bundle& bundle, mmsghdr& read) const;
  static bool IsLongPack(const Bundle& bundle);
  void NoteLength(const Bundle& bundle);
  bool DeliverBacklog();
  bool Deliver(Bundle& bundle);
  Delivered Complete(soft::QueuePair& queue_pair, const Unpacked& one, Bundle& bundle);
  soft::QueuePair* Find(const Header& header) const;

  std::unique_ptr<Socket> socket_;
  verbs::Gid local_;
  uint32_t port_;
  const std::vector<Target>& targets_;
  uint32_t first_ = 0;
  Found last_read_ = Found::kSome;
  Time read_at_;
  int long_packs_ = 0;    // Of the last few reads, less the others.
  size_t completed_ = 0;  // In this Receive().
  int failure_ = 0;

  RecentLengths recent_;  // Of the datagrams for the first receiver.

  std::unique_ptr<std::byte[]> space_;
  std::array<Bundle, kBundlesInCall> bundles_{};
  std::array<mmsghdr, kBundlesInCall> reads_{};
  std::span<Bundle> backlog_;
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_RECEIVER_H_
