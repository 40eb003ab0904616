// A UDP device with one queue pair, for tests that send through the device itself.

#ifndef MPRUD_TESTS_UNIT_UDP_STATION_H_
#define MPRUD_TESTS_UNIT_UDP_STATION_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/udp/udp.h"

namespace mprud::udp {

template <typename Done>
bool Eventually(const Done& done) {
  for (const Time end = os::Now() + std::chrono::seconds(20); os::Now() < end;) {
    if (done()) return true;
  }
  return false;
}

struct Station {
  static constexpr uint32_t kKey = 0x77;
  static constexpr uint32_t kSlots = 256;
  static constexpr uint32_t kSlotBytes = 8192;

  explicit Station(std::string_view ip = "127.0.0.1")
      : device(*Open({.addresses = {os::ParseGid(ip).value()}, .can_sleep = true})) {
    for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(i % 251);
    for (uint32_t slot = 0; slot < kSlots; ++slot) {
      const verbs::ReceiveRequest receive{slot, 1, {{{Slot(slot), kSlotBytes, slots_key->key()}}}};
      EXPECT_EQ(queue_pair->PostReceives({&receive, 1}), 1U);
    }
  }

  verbs::Address address() const { return device->info().ports[0].addresses[0]; }
  std::byte* Slot(uint64_t slot) { return &slots[slot * kSlotBytes]; }

  std::unique_ptr<verbs::AddressHandle> WayTo(const verbs::Address& to, uint32_t label = 1,
                                              uint8_t priority = 0) const {
    return *device->CreateAddressHandle({0, address(), to, label, priority});
  }

  // In one burst. Each one's immediate is its size, and its bytes are the first of `source`.
  void Send(const verbs::AddressHandle& way, const std::vector<uint32_t>& sizes,
            bool has_sequel = false) const {
    std::vector<verbs::SendRequest> burst;
    burst.reserve(sizes.size());
    for (const uint32_t size : sizes) {
      burst.push_back({.handle = &way,
                       .remote_queue_pair = queue_pair->number(),
                       .remote_q_key = kKey,
                       .immediate = size,
                       .entry_count = 1,
                       .signalled = true,
                       .has_sequel = has_sequel,
                       .entries = {{{source.data(), size, source_key->key()}}}});
    }
    EXPECT_EQ(queue_pair->PostSends(burst), burst.size());
  }

  // Adds to `sent`, `received` and `events`.
  void Poll() {
    std::array<verbs::Completion, 64> burst{};
    for (const verbs::Completion& one : std::span(burst).first(sends->Poll(burst))) {
      EXPECT_EQ(one.status, verbs::CompletionStatus::kOk);
      ++sent;
    }
    for (const verbs::Completion& one : std::span(burst).first(receives->Poll(burst))) {
      EXPECT_EQ(one.length, verbs::kGrhBytes + one.immediate);
      EXPECT_TRUE(std::equal(source.begin(), source.begin() + one.immediate,
                             Slot(one.id) + verbs::kGrhBytes));
      received.push_back(one.immediate);
    }
    for (verbs::DeviceEvent event{}; device->PollEvents({&event, 1}) == 1;) events.push_back(event);
  }

  std::unique_ptr<os::Device> device;
  std::vector<std::byte> source = std::vector<std::byte>(kSlotBytes);
  std::vector<std::byte> slots = std::vector<std::byte>(size_t{kSlots} * kSlotBytes);
  std::unique_ptr<verbs::MemoryRegion> source_key =
      *device->Register(source, verbs::Access::kReadOnly);
  std::unique_ptr<verbs::MemoryRegion> slots_key =
      *device->Register(slots, verbs::Access::kWritable);
  std::unique_ptr<verbs::CompletionQueue> sends = *device->CreateCompletionQueue(kSlots);
  std::unique_ptr<verbs::CompletionQueue> receives = *device->CreateCompletionQueue(kSlots);
  std::unique_ptr<verbs::QueuePair> queue_pair =
      *device->CreateQueuePair({0, kKey, kSlots, kSlots, sends.get(), receives.get()});

  size_t sent = 0;
  std::vector<uint32_t> received;
  std::vector<verbs::DeviceEvent> events;
};

// Polls both until `to` has received so many in all.
inline bool Cross(Station& from, Station& to, size_t count) {
  return Eventually([&] {
    from.Poll();
    to.Poll();
    return to.received.size() >= count;
  });
}

}  // namespace mprud::udp

#endif  // MPRUD_TESTS_UNIT_UDP_STATION_H_
