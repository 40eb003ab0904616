#include "sim/check/receive_pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sim/check/poisoned_memory.h"

namespace mprud::sim {
namespace {

constexpr uint64_t kPoolGuardBytes = 67;  // Wider than a GRH, and odd so that alignments vary.

}  // namespace

uint64_t ReceivePool::BytesNeeded(uint32_t count, uint64_t buffer_bytes) {
  return PoisonedMemory::InPages(count * (buffer_bytes + 2 * kPoolGuardBytes));
}

ReceivePool::ReceivePool(uint32_t count, uint64_t buffer_bytes, std::span<std::byte> memory,
                         MemoryWatch& watch, Findings& findings)
    : buffer_bytes_(buffer_bytes),
      memory_(memory),
      watch_(watch),
      findings_(findings),
      writes_(count) {
  watch.Watch(*this);
}

size_t ReceivePool::stride() const { return buffer_bytes_ + 2 * kPoolGuardBytes; }

std::span<std::byte> ReceivePool::BufferAt(size_t index) const {
  return memory_.subspan(index * stride() + kPoolGuardBytes, buffer_bytes_);
}

bool ReceivePool::Note(const NicWrite& write) {
  const size_t index = (reinterpret_cast<uintptr_t>(write.destination.data()) -
                        reinterpret_cast<uintptr_t>(memory_.data())) /
                       stride();
  if (index < size()) writes_[index].push_back(write);
  return index < size();
}

void ReceivePool::Move(size_t index, std::span<std::byte> sink) {
  const std::span<std::byte> room = memory_.subspan(index * stride(), stride());
  const std::span<std::byte> used = BufferAt(index).first(sink.size());
  if (watch_.ReceivePointsInto(room)) {
    findings_.Add(Rule::kOwnership,
                  "a shared receive was given back with a receive still posted into it");
  }
  bool is_within = IsPoison({room.begin(), used.begin()}) && IsPoison({used.end(), room.end()});
  for (NicWrite write : std::exchange(writes_[index], {})) {
    const auto offset = static_cast<size_t>(write.destination.data() - used.data());
    is_within &= offset <= used.size() && write.destination.size() <= used.size() - offset;
    if (!is_within) break;
    write.destination = sink.subspan(offset, write.destination.size());
    watch_.OnWrite(write);
  }
  if (!is_within) {
    findings_.Add(Rule::kBounds,
                  fmt::format("a shared receive was written outside the {} bytes of its message",
                              sink.size()));
  }
  std::ranges::copy(used, sink.begin());
  FillWithPoison(used);
}

void ReceivePool::Clear() {
  FillWithPoison(memory_);
  for (std::vector<NicWrite>& writes : writes_) writes.clear();
}

}  // namespace mprud::sim
