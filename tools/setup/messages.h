// What the frames of the exchange hold. Decode() returns only values within the bounds given here.

#ifndef MPRUD_TOOLS_SETUP_MESSAGES_H_
#define MPRUD_TOOLS_SETUP_MESSAGES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/placement/placement.h"
#include "core/verbs/address.h"
#include "tools/setup/channel.h"
#include "tools/setup/secrets.h"

namespace mprud::setup {

inline constexpr size_t kMostCandidates = 128;
inline constexpr size_t kMostNameBytes = 80;
inline constexpr size_t kMostDetailBytes = 16384;
inline constexpr uint32_t kMostSamples = 1000;

// What one side could use. It is the whole of the server's welcome.
struct Offer {
  std::vector<os::Candidate> rdma;  // Not both empty.
  std::vector<os::Candidate> udp;
  bool named_device = false;
  bool named_addresses = false;  // The lists are the user's own, in order.
  verbs::Gid tcp_address{};      // Its end of the TCP connection.
};

// What the client asks for.
struct Terms {
  std::string command;
  std::string details;
  uint32_t paths = 0;  // Zero for the default of CountPaths().
  Placement placement = Placement::kAuto;
  uint64_t peer_timeout_ns = 0;  // Zero for the default.
  uint32_t samples = 0;          // Full-size datagrams on each path, to measure its loss.
  uint64_t nonce = 0;            // Tells this client's connection from a stale one.
};

// What a client with a key says first. The challenge is the server's share.
struct Greeting {
  std::string command;
  Share share{};
};

struct Hello {
  Terms terms;
  Offer offer;
};

// Where one path's probes go, and the longest that may.
struct ProbeContact {
  verbs::Address address;
  uint32_t queue_pair = 0;
  uint32_t q_key = 0;
  uint32_t mtu = 0;
};
using ProbeContacts = std::vector<ProbeContact>;

// For each path, the largest datagram that crossed from the sender of this message. Zero for none.
using Sizes = std::vector<uint32_t>;

// For Greeting, Share, Hello, Offer, ProbeContacts, Sizes, and an endpoint's address as text.
template <typename Message>
std::string Encode(const Message& message);

// An error blames the peer on `channel`.
template <typename Message>
Result<Message> Decode(const Channel& channel, std::string_view body);

template <typename Message>
Result<Message> Await(Channel& channel, Kind kind, Duration patience) {
  const Result<std::string> body = channel.Receive(kind, patience);
  if (!body.ok()) return body.error();
  return Decode<Message>(channel, *body);
}

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_MESSAGES_H_
