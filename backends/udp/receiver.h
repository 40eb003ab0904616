// Brings one socket's datagrams to the receives that they are meant for, and to no other.
//
// Every queue pair of a port shares the socket, so that datagrams keep their order and a firewall
// needs one hole. A NIC merges one route's datagrams into a bundle (UDP_GRO) whichever queue pairs
// they are for, and only the first header can be seen before the bundle is read. So bundles are
// read whole, and each payload is then copied to where its own header says.
//
// Within a host nothing is merged. While large datagrams come from there, the first header of each
// bundle is peeked at, and the payloads are read straight into their receives.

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
#include "backends/udp/here.h"
#include "backends/udp/socket.h"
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
  Receiver(std::unique_ptr<Socket> socket, const verbs::Gid& local, Here here, uint32_t port,
           const std::vector<Target>& targets);

  const Here& here() const { return here_; }

  // The first one that is named, or the next after it has gone, is also kFirstReceiver.
  void OnReceivingQueuePair(uint32_t number) {
    if (targets_[first_].queue_pair == nullptr) first_ = number;
  }

  // Takes a bounded batch of what has arrived.
  void Receive();

  // Whether datagrams that have been read wait for the next Receive().
  bool has_backlog() const { return !backlog_.empty(); }

  // The errno of the last read, unless it worked or only found nothing.
  int failure() const { return failure_; }

 private:
  // As many as the core polls for at once, or a full batch would look like an empty socket.
  static constexpr size_t kBatchDatagrams = 64;
  static constexpr size_t kBundlesInCall = 4;  // They stay in the cache until they are copied.
  static constexpr size_t kLongestBundle = 1 << 16;
  static constexpr size_t kSmallBytes = 2048;  // Costs less to copy than to place.
  static constexpr uint32_t kPeeksInVain = 8;

  struct Bundle {
    os::SocketAddress source;
    alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> control;
    iovec space;
    std::span<const std::byte> rest;  // What is still to be delivered.
    uint32_t datagram_bytes;
    std::array<std::byte, verbs::kGrhBytes> grh;
  };

  // Each returns whether the socket may hold more.
  bool ReadWhole();
  bool ReadInPlace();

  bool Worked(ssize_t result);
  void Digest(Bundle& bundle, mmsghdr& read) const;
  bool IsWorthPlacing(const Bundle& bundle, const Header& first) const;
  size_t Place(const Bundle& bundle, const soft::QueuePair& queue_pair);
  bool DeliverBacklog();
  bool Deliver(Bundle& bundle);
  void Complete(soft::QueuePair& queue_pair, uint64_t id, const Header& header, size_t bytes);
  soft::QueuePair* Find(const Header& header) const;

  std::unique_ptr<Socket> socket_;
  verbs::Gid local_;
  Here here_;
  uint32_t port_;
  const std::vector<Target>& targets_;
  uint32_t first_ = 0;
  uint32_t peeks_left_ = 0;
  size_t completed_ = 0;  // In this Receive().
  int failure_ = 0;

  std::unique_ptr<std::byte[]> space_;
  std::array<Bundle, kBundlesInCall> bundles_{};
  std::array<mmsghdr, kBundlesInCall> reads_{};
  std::span<Bundle> backlog_;

  // Of the bundle that is read in place.
  static constexpr size_t kMostPlaced = kLongestBundle / kSmallBytes;
  std::array<Header, kMostPlaced> headers_{};
  std::array<iovec, kMostPlaced * (1 + verbs::kMaxEntries)> stretches_{};
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_RECEIVER_H_
