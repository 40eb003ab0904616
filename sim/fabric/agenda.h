// The scheduler that ns-3 is given: a binary heap, like its own, that also fetches into the cache
// what the next event will need. On a large fabric an event's data has left the cache by the time
// it is due, and waiting for it would cost more than running it.

#ifndef MPRUD_SIM_FABRIC_AGENDA_H_
#define MPRUD_SIM_FABRIC_AGENDA_H_

#include <ns3/scheduler.h>
#include <ns3/type-id.h>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "sim/fabric/packet.h"

namespace mprud::sim {

class Agenda final : public ns3::Scheduler {
 public:
  static ns3::TypeId GetTypeId() {
    static const ns3::TypeId type =
        ns3::TypeId("mprud::Agenda").SetParent<ns3::Scheduler>().AddConstructor<Agenda>();
    return type;
  }

  // The packet that the event inserted next is likely to handle. May be null.
  static void Expect(const Packet* packet) { expected_ = packet; }

  void Insert(const Event& event) override {
    heap_.push_back({event, std::exchange(expected_, nullptr)});
    std::push_heap(heap_.begin(), heap_.end(), IsLater());
  }

  bool IsEmpty() const override { return heap_.empty(); }
  Event PeekNext() const override { return heap_.front().event; }

  Event RemoveNext() override {
    const Event event = PeekNext();
    std::pop_heap(heap_.begin(), heap_.end(), IsLater());
    heap_.pop_back();
    // The next, and the two that may follow it.
    for (size_t i = 0; i < std::min<size_t>(3, heap_.size()); ++i) {
      __builtin_prefetch(heap_[i].event.impl);
      if (heap_[i].packet != nullptr) heap_[i].packet->Prefetch();
    }
    return event;
  }

  void Remove(const Event& event) override {
    std::erase_if(heap_, [&](const Entry& entry) { return entry.event.impl == event.impl; });
    std::make_heap(heap_.begin(), heap_.end(), IsLater());
  }

 private:
  struct Entry {
    Event event;
    const Packet* packet;
  };

  struct IsLater {
    bool operator()(const Entry& one, const Entry& other) const {
      return other.event.key < one.event.key;
    }
  };

  static inline const Packet* expected_ = nullptr;

  std::vector<Entry> heap_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_AGENDA_H_
