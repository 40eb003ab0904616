// A packet between two simulated NICs: its headers, its real bytes, and where they came from.
//
// It is a plain value, so a network may hold, copy and edit it. One that is used again keeps its
// buffer, so a network that pools datagrams allocates nothing for each packet.

#ifndef MPRUD_SIM_NIC_DATAGRAM_H_
#define MPRUD_SIM_NIC_DATAGRAM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/verbs/address.h"
#include "core/verbs/device.h"

namespace mprud::sim {

// The ECN field, in the low two bits of the traffic class.
inline constexpr uint8_t kEcnCapable = 2;
inline constexpr uint8_t kEcnCongested = 3;

// What the sender's observer said about the bytes of one gather entry when the NIC read them.
struct Label {
  bool user_payload = false;  // They are bytes of a user's message.
  uint32_t connection = 0;    // Which of its flow's connections they are for, from 1; 0 if unknown.
  uint64_t tag = 0;           // The observer's own, such as the message that they belonged to.
  uint32_t flow = 0;          // Whose they are.
  uint32_t copied = 0;        // If they are the transport's own: how many are copies of payload.
};

// One gather entry of a datagram. The memory may since have been freed: compare, never read.
struct Source {
  const std::byte* address = nullptr;
  uint32_t length = 0;
  Label label;
};

// What an RC packet has in place of UD's opcode, DETH and immediate.
struct RcHeaders {
  uint8_t opcode = 0;
  bool ack_request = false;
  uint8_t extension_bytes = 0;
  std::array<std::byte, 20> extension{};  // The headers between the BTH and the payload.
};

struct Datagram {
  uint8_t priority() const { return traffic_class >> 5; }
  size_t size() const { return payload.size() + hollow_bytes; }

  verbs::Gid source{};
  verbs::Gid destination{};
  uint32_t flow_label = 0;
  uint8_t traffic_class = kEcnCapable;
  bool corrupt = false;  // The CRC is wrong.

  uint32_t source_queue_pair = 0;
  uint32_t destination_queue_pair = 0;
  uint32_t q_key = 0;
  uint32_t sequence = 0;  // The 24-bit PSN, which UD receivers ignore.
  uint32_t immediate = 0;
  std::optional<RcHeaders> rc;  // Only between the NICs of a baseline.
  std::vector<std::byte> payload;
  uint32_t hollow_bytes = 0;  // Of its hollow sources, which `payload` leaves out.

  // Not on the wire. The sources cover the payload in order, and unused ones have no length.
  std::array<Source, verbs::kMaxEntries> sources{};
  uint32_t front_bytes = 0;  // Of a seal, which come before the sources.
  uint32_t user_bytes = 0;   // The payload in all its sources.
  bool held = false;         // It was sent during an outage of its port, and left afterwards.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_DATAGRAM_H_
