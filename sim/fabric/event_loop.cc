#include "sim/fabric/event_loop.h"

#include <ns3/event-id.h>
#include <ns3/event-impl.h>
#include <ns3/nstime.h>
#include <ns3/object-factory.h>
#include <ns3/simulator.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "sim/fabric/agenda.h"

namespace mprud::sim {
namespace {

bool loop_exists = false;

ns3::Time Delay(Picoseconds delay) { return ns3::TimeStep(std::max<int64_t>(delay.count(), 0)); }

}  // namespace

// The loop keeps the reference that an event is born with, so ns-3 never deletes one.
class alignas(64) EventLoop::Event final : public ns3::EventImpl {
 public:
  explicit Event(EventLoop& loop) : loop_(&loop) {}

  std::function<void()> callback;
  Weight weight = Weight::kWork;

 private:
  void Notify() override { loop_->Fire(*this); }

  EventLoop* loop_;
};

EventLoop::EventLoop() {
  loop_exists = true;
  // ns-3 crashes if the resolution is set a second time.
  if (ns3::Time::GetResolution() != ns3::Time::PS) ns3::Time::SetResolution(ns3::Time::PS);
  ns3::Simulator::SetScheduler(ns3::ObjectFactory(Agenda::GetTypeId().GetName()));
}

EventLoop::~EventLoop() {
  ns3::Simulator::Destroy();
  for (Event* event : events_) std::destroy_at(event);
  loop_exists = false;
}

bool EventLoop::Exists() { return loop_exists; }

void EventLoop::At(Picoseconds time, std::function<void()> callback, Weight weight) {
  if (time >= kForever) return;
  if (free_.empty()) {
    events_.push_back(std::pmr::polymorphic_allocator<>(&memory_).new_object<Event>(*this));
    free_.push_back(events_.back());
  }
  Event* event = free_.back();
  free_.pop_back();
  event->callback = std::move(callback);
  event->weight = weight;
  if (weight == Weight::kWork) ++waiting_work_;
  ns3::Simulator::Schedule(Delay(time - now_), ns3::Ptr<ns3::EventImpl>(event));
}

void EventLoop::At(Picoseconds time, const Port* port, const Packet* packet,
                   std::function<void()> callback) {
  Agenda::Expect(port, packet);
  At(time, std::move(callback));
  Agenda::Expect(nullptr, nullptr);
}

void EventLoop::Fire(Event& event) {
  now_ = Picoseconds(ns3::Simulator::Now().GetTimeStep()) + lead_;
  event.callback();
  event.callback = nullptr;
  free_.push_back(&event);
  if (event.weight == Weight::kWork && --waiting_work_ == 0) ns3::Simulator::Stop();
}

RunEnd EventLoop::Run(Picoseconds limit) {
  if (waiting_work_ == 0) return RunEnd::kIdle;
  end_ = RunEnd::kIdle;
  // One tick late, so that it follows events that are scheduled later for the limit itself.
  ns3::EventId at_limit = ns3::Simulator::Schedule(Delay(limit - now_ + Picoseconds(1)),
                                                   &EventLoop::End, this, RunEnd::kLimit);
  ns3::Simulator::Run();
  at_limit.Cancel();
  now_ = Picoseconds(ns3::Simulator::Now().GetTimeStep()) + lead_;
  return end_;
}

void EventLoop::End(RunEnd end) {
  end_ = end;
  ns3::Simulator::Stop();
}

void EventLoop::RoundClockUp() {
  const Picoseconds step = std::chrono::ceil<Duration>(now_) - now_;
  lead_ += step;
  now_ += step;
}

}  // namespace mprud::sim
