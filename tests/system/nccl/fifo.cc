#include "tests/system/nccl/fifo.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>

namespace mprud::nccl::driver {

size_t Protocol::BytesFor(size_t values) const {
  if (!is_polled()) return values * sizeof(uint32_t);
  return (values + values_in_line - 1) / values_in_line * line_bytes;
}

size_t Protocol::ValuesInSlot() const {
  return is_polled() ? slot_bytes / line_bytes * values_in_line : slot_bytes / sizeof(uint32_t);
}

Fifo::Fifo(const Net& net, void* comm, const Protocol& protocol, int memory_kind, size_t steps,
           int tag)
    : net_(net),
      comm_(comm),
      protocol_(protocol),
      steps_(steps),
      tag_(tag),
      memory_(protocol.slots * protocol.slot_bytes / sizeof(uint64_t)),
      registration_(net.Register(comm, std::as_writable_bytes(std::span(memory_)), memory_kind)) {}

Fifo::~Fifo() { net_.Deregister(comm_, registration_); }

uint64_t* Fifo::SlotOf(size_t step) {
  return &memory_[step % protocol_.slots * protocol_.slot_bytes / sizeof(uint64_t)];
}

Buffer Fifo::BufferOf(size_t step, size_t bytes) {
  return {{reinterpret_cast<std::byte*>(SlotOf(step)), bytes}, registration_, tag_};
}

bool Fifo::ProgressSends() {
  for (; posted_ < gpu_steps_; ++posted_) {
    const size_t slot = posted_ % protocol_.slots;
    requests_[slot] = net_.Send(comm_, BufferOf(posted_, sizes_[slot]));
    if (requests_[slot] == nullptr) break;
  }
  while (ended_ < posted_ && net_.Test(requests_[ended_ % protocol_.slots])) ++ended_;
  return ended_ == steps_;
}

// The first has the most steps, and keeps the requests.
bool Fifo::ProgressGroup(std::span<Fifo* const> group, bool marks) {
  Fifo& first = *group.front();
  const Protocol& protocol = first.protocol_;
  for (size_t& step = first.posted_; step < first.steps_; ++step) {
    std::array<Buffer, kMostInGroup> buffers;
    size_t count = 0;
    bool are_free = true;
    for (Fifo* fifo : group) {
      if (step >= fifo->steps_) continue;
      are_free &= step < std::min(fifo->ended_.load(), fifo->gpu_steps_.load()) + protocol.slots;
      buffers[count++] = fifo->BufferOf(step, protocol.slot_bytes);
    }
    if (!are_free) break;
    void*& request = first.requests_[step % protocol.slots];
    request =
        first.net_.Receive(first.comm_, {buffers.data(), count}, marks && protocol.is_polled());
    if (request == nullptr) break;
  }
  for (size_t step = first.ended_; step < first.posted_; ++step) {
    const auto sizes = first.net_.TestGroup(first.requests_[step % protocol.slots]);
    if (!sizes) break;
    size_t member = 0;
    for (Fifo* fifo : group) {
      if (step >= fifo->steps_) continue;
      fifo->sizes_[step % protocol.slots] = (*sizes)[member++];
      ++fifo->ended_;
    }
  }
  return first.ended_ == first.steps_;
}

bool Fifo::TryPut(std::span<const uint32_t> values) {
  const size_t step = gpu_steps_;
  if (step >= ended_ + protocol_.slots) return false;
  auto* line = reinterpret_cast<std::byte*>(SlotOf(step));
  if (!protocol_.is_polled()) std::ranges::copy(std::as_bytes(values), line);
  const uint64_t flag = step + 1;
  const size_t data_bytes = protocol_.values_in_line * sizeof(uint32_t);
  for (size_t at = 0; protocol_.is_polled() && at < values.size();
       at += protocol_.values_in_line, line += protocol_.line_bytes) {
    std::memcpy(line, &values[at], std::min(data_bytes, values.subspan(at).size_bytes()));
    std::memcpy(line + data_bytes, &flag, protocol_.line_bytes - data_bytes);
  }
  sizes_[step % protocol_.slots] = protocol_.BytesFor(values.size());
  ++gpu_steps_;
  return true;
}

bool Fifo::TryGet(std::span<uint32_t> values) {
  const size_t step = gpu_steps_;
  if (protocol_.is_polled()) {
    if (!TakeFlaggedLines(values)) return false;
  } else {
    if (step >= ended_) return false;
    if (sizes_[step % protocol_.slots] != values.size_bytes()) {
      throw std::runtime_error("test has told a wrong size");
    }
    std::ranges::copy(BufferOf(step, values.size_bytes()).bytes,
                      std::as_writable_bytes(values).begin());
  }
  ++gpu_steps_;
  return true;
}

// On a GPU each line has a thread that spins on it, so lines are taken in any order.
bool Fifo::TakeFlaggedLines(std::span<uint32_t> values) {
  if (awaited_lines_.empty()) {
    awaited_lines_.resize(protocol_.BytesFor(values.size()) / protocol_.line_bytes);
    std::iota(awaited_lines_.begin(), awaited_lines_.end(), 0);
  }
  const size_t step = gpu_steps_;
  const size_t words = protocol_.line_bytes / sizeof(uint64_t);
  uint64_t* slot = SlotOf(step);
  std::erase_if(awaited_lines_, [&](uint32_t number) {
    uint64_t* line = slot + number * words;
    const uint64_t last = std::atomic_ref(line[words - 1]).load(std::memory_order_acquire);
    if ((words == 1 ? last >> 32 : last) != step + 1) return false;
    const std::span<uint32_t> rest = values.subspan(number * protocol_.values_in_line);
    std::memcpy(rest.data(), words == 1 ? &last : line,
                std::min(rest.size(), protocol_.values_in_line) * sizeof(uint32_t));
    return true;
  });
  return awaited_lines_.empty();
}

}  // namespace mprud::nccl::driver
