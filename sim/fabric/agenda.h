// The scheduler that ns-3 is given. On a large fabric an event's data has left the cache by the
// time it is due, and waiting for it would cost more than running it.
//
// So events wait unsorted, in the buckets of a radix heap, until their slice of time comes. That
// slice is sorted, which shows what the next few events will need in time to fetch it.

#ifndef MPRUD_SIM_FABRIC_AGENDA_H_
#define MPRUD_SIM_FABRIC_AGENDA_H_

#include <ns3/scheduler.h>
#include <ns3/type-id.h>

#include <array>
#include <cstdint>
#include <vector>

#include "sim/fabric/packet.h"

namespace mprud::sim {

class Port;

class Agenda final : public ns3::Scheduler {
 public:
  static ns3::TypeId GetTypeId();

  // What the event inserted next is likely to handle. Either may be null.
  static void Expect(const Port* port, const Packet* packet) {
    expected_port_ = port;
    expected_packet_ = packet;
  }

  void Insert(const Event& event) override;
  bool IsEmpty() const override { return front_.empty() && late_.empty() && occupied_ == 0; }
  Event PeekNext() const override;
  Event RemoveNext() override;
  void Remove(const Event& event) override;

 private:
  struct Entry {
    uint64_t slice() const { return event.key.m_ts >> 14; }  // 16 ns.

    Event event;
    const Port* port;
    const Packet* packet;
  };

  struct IsLater {
    bool operator()(const Entry& one, const Entry& other) const {
      return other.event.key < one.event.key;
    }
  };

  void AddToBucket(const Entry& entry);
  void OpenNextSlice();
  bool IsLateNext() const {
    return !late_.empty() && (front_.empty() || IsLater()(front_.back(), late_.front()));
  }
  [[gnu::always_inline]] inline void Prefetch() const;

  static inline const Port* expected_port_ = nullptr;
  static inline const Packet* expected_packet_ = nullptr;

  uint64_t slice_ = 0;
  std::vector<Entry> front_;  // Of the present slice, with the next at the back.
  std::vector<Entry> late_;   // A heap of those inserted since it was sorted.

  // By the highest bit in which an entry's slice differs from the present one.
  std::array<std::vector<Entry>, 64> buckets_;
  uint64_t occupied_ = 0;  // A bit for each.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_AGENDA_H_
