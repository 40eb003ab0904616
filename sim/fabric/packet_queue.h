// The packets that wait at a switch port: one queue for each priority, measured in bytes on the
// wire.

#ifndef MPRUD_SIM_FABRIC_PACKET_QUEUE_H_
#define MPRUD_SIM_FABRIC_PACKET_QUEUE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/verbs/device.h"
#include "sim/fabric/packet.h"
#include "sim/nic/fifo.h"

namespace mprud::sim {

class PacketQueue {
 public:
  bool empty() const { return occupied_ == 0; }
  uint64_t bytes() const { return bytes_; }
  uint64_t bytes_at(uint8_t priority) const { return classes_[priority].bytes; }

  uint64_t BytesBelow(uint8_t priority) const {
    uint64_t sum = 0;
    for (uint8_t lower = 0; lower < priority; ++lower) sum += bytes_at(lower);
    return sum;
  }

  void Push(Packet* packet) {
    const uint8_t priority = packet->datagram.priority();
    classes_[priority].packets.Push(packet);
    classes_[priority].bytes += packet->wire_bytes();
    bytes_ += packet->wire_bytes();
    occupied_ |= 1U << priority;
  }

  // The packet that would leave first, and the one that would leave last. There must be one.
  const Packet* first() const { return classes_[std::bit_width(occupied_) - 1].packets[0]; }
  Packet* PopFirst() { return Forget(classes_[std::bit_width(occupied_) - 1].packets.Pop()); }
  Packet* PopLast() { return Forget(classes_[std::countr_zero(occupied_)].packets.PopNewest()); }

  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (const Class& one : classes_) {
      for (size_t i = 0; i < one.packets.size(); ++i) visit(*one.packets[i]);
    }
  }

 private:
  struct Class {
    Fifo<Packet*> packets;
    uint64_t bytes = 0;
  };

  Packet* Forget(Packet* packet) {
    const uint8_t priority = packet->datagram.priority();
    classes_[priority].bytes -= packet->wire_bytes();
    bytes_ -= packet->wire_bytes();
    if (classes_[priority].packets.empty()) occupied_ &= ~(1U << priority);
    return packet;
  }

  uint32_t occupied_ = 0;  // A bit for each priority.
  uint64_t bytes_ = 0;
  std::array<Class, verbs::kPriorities> classes_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_PACKET_QUEUE_H_
