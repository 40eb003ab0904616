#include "sim/fabric/agenda.h"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "sim/fabric/port.h"
#include "sim/fabric/prefetch.h"

namespace mprud::sim {

ns3::TypeId Agenda::GetTypeId() {
  static const ns3::TypeId type =
      ns3::TypeId("mprud::Agenda").SetParent<ns3::Scheduler>().AddConstructor<Agenda>();
  return type;
}

void Agenda::Insert(const Event& event) {
  const Entry entry{event, expected_port_, expected_packet_};
  if (entry.slice() > slice_) return AddToBucket(entry);
  late_.push_back(entry);
  std::push_heap(late_.begin(), late_.end(), IsLater());
}

void Agenda::AddToBucket(const Entry& entry) {
  const auto bucket = std::bit_width(entry.slice() ^ slice_) - 1;
  buckets_[bucket].push_back(entry);
  occupied_ |= uint64_t{1} << bucket;
}

void Agenda::OpenNextSlice() {
  std::vector<Entry>& nearest = buckets_[std::countr_zero(occupied_)];
  occupied_ &= occupied_ - 1;
  slice_ = std::ranges::max_element(nearest, IsLater())->slice();
  for (const Entry& entry : nearest) {
    entry.slice() == slice_ ? front_.push_back(entry) : AddToBucket(entry);  // A lower one.
  }
  nearest.clear();
  std::sort(front_.begin(), front_.end(), IsLater());
}

ns3::Scheduler::Event Agenda::PeekNext() const {
  if (IsLateNext()) return late_.front().event;
  if (!front_.empty()) return front_.back().event;
  return std::ranges::max_element(buckets_[std::countr_zero(occupied_)], IsLater())->event;
}

ns3::Scheduler::Event Agenda::RemoveNext() {
  if (front_.empty() && late_.empty()) OpenNextSlice();
  if (IsLateNext()) {
    std::pop_heap(late_.begin(), late_.end(), IsLater());
    const Event event = late_.back().event;
    late_.pop_back();
    return event;
  }
  const Event event = front_.back().event;
  front_.pop_back();
  Prefetch();
  return event;
}

// In two steps, since a port says where the rest lies.
void Agenda::Prefetch() const {
  constexpr size_t kFar = 4;
  constexpr size_t kNear = 2;
  if (front_.size() < kFar) return;
  const Entry& far = front_[front_.size() - kFar];
  __builtin_prefetch(far.event.impl);
  if (far.port != nullptr) PrefetchObject(*far.port);
  if (far.packet != nullptr) PrefetchObject(*far.packet);
  if (const Port* port = front_[front_.size() - kNear].port) port->PrefetchBeyond();
}

void Agenda::Remove(const Event& event) {
  const auto is_it = [&event](const Entry& entry) { return entry.event.impl == event.impl; };
  std::erase_if(front_, is_it);
  std::erase_if(late_, is_it);
  std::make_heap(late_.begin(), late_.end(), IsLater());
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    std::erase_if(buckets_[bucket], is_it);
    if (buckets_[bucket].empty()) occupied_ &= ~(uint64_t{1} << bucket);
  }
}

}  // namespace mprud::sim
