// Reads one socket's datagrams straight into the receives that they are meant for.
//
// Every queue pair of a port shares the socket, so that datagrams keep their order and a firewall
// needs one hole. One call peeks at the headers of many bundles, and a second reads them. Only a
// bundle's first header is seen beforehand; the rest are guessed to go the same way. Where that is
// wrong, as when a NIC merges one route's datagrams (UDP_GRO), they are moved afterwards.
//
// A small datagram costs less to copy than to peek at. So while they come one at a time, each is
// read unseen, in one call.

#ifndef MPRUD_BACKENDS_UDP_RECEIVER_H_
#define MPRUD_BACKENDS_UDP_RECEIVER_H_

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/soft/queues.h"
#include "backends/udp/header.h"
#include "backends/udp/socket.h"
#include "core/verbs/address.h"

namespace mprud::udp {

// A queue pair, as datagrams find it.
struct Target {
  soft::QueuePair* queue_pair = nullptr;  // Null if the number is free.
  uint32_t port = 0;
  uint32_t guesses = 0;  // Its oldest receives, which hold datagrams not yet settled.
};

class Receiver {
 public:
  // `targets` are by number, and those of `port` are served.
  Receiver(Socket socket, const verbs::Gid& local, uint32_t port, std::vector<Target>& targets);

  const Socket& socket() const { return socket_; }

  // The first one that is named, or the next after it has gone, is also kFirstReceiver.
  void OnReceivingQueuePair(uint32_t number) {
    if (targets_[first_].queue_pair == nullptr) first_ = number;
  }

  // Takes a bounded batch of what has arrived.
  void Receive();

 private:
  // As many as the core polls for at once, or a full batch would look like an empty socket.
  static constexpr size_t kMostBundles = 64;
  static constexpr size_t kMostInBundle = 128;  // What Linux allows a sender.
  static constexpr size_t kMostDatagrams = 512;
  static constexpr size_t kLongestBundle = 1 << 16;
  static constexpr size_t kBatchBytes = 4 * kLongestBundle;
  static constexpr size_t kSmallBytes = 2048;
  static constexpr uint32_t kSmallToTrust = 8;
  static constexpr uint32_t kUnseenInARow = 2;  // A message and a report. More are worth a batch.

  struct Bundle {
    Header header;
    SocketAddress source;
    alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> control;
    uint32_t bytes;
    uint32_t datagram_bytes;
    std::array<std::byte, verbs::kGrhBytes> grh;
  };

  struct Datagram {
    Header header;
    const Bundle* bundle;
    Target* guess;                         // Null if the payload is in `spare`.
    const verbs::ReceiveRequest* receive;  // Otherwise it is here.
    std::span<std::byte> spare;            // As long as the payload.
  };

  void ReceiveUnseen();
  void Peek();
  void Digest(Bundle& bundle, mmsghdr& peeked);
  static size_t CountDatagrams(const Bundle& bundle);
  size_t Plan();
  void PlanDatagram(const Bundle& bundle, uint32_t bytes, Target* guess);
  size_t Read(size_t bundles);
  void Settle(std::span<Datagram> datagrams);
  static void Evacuate(Target& target, std::span<Datagram> datagrams);
  Target* Find(const Header& header) const;

  Socket socket_;
  verbs::Gid local_;
  uint32_t port_;
  std::vector<Target>& targets_;
  uint32_t first_ = 0;
  uint32_t small_in_a_row_ = 0;  // Bundles.
  uint32_t unseen_left_ = 0;     // Until the socket is next found empty.

  std::array<Bundle, kMostBundles> bundles_{};
  std::array<iovec, kMostBundles> peek_stretches_{};
  std::array<mmsghdr, kMostBundles> peeks_{};
  std::span<const Bundle> peeked_;  // Those not yet read.

  std::array<mmsghdr, kMostBundles> reads_{};
  std::vector<Datagram> datagrams_;
  std::vector<iovec> stretches_;
  std::unique_ptr<std::byte[]> spare_;
  size_t spare_used_ = 0;
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_RECEIVER_H_
