#include "tools/bench/transfer.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>
#include <utility>

#include "core/base/random.h"

namespace mprud::bench {
namespace {

class Stopwatch {
 public:
  Duration Lap() {
    const auto now = std::chrono::steady_clock::now();
    return now - std::exchange(last_, now);
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// Every message has bytes of its own, so that a stale or misplaced chunk cannot pass.
void Fill(uint64_t message, std::span<std::byte> bytes) {
  Random random(message);
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    const uint64_t word = random.Next();
    std::memcpy(&bytes[at], &word, std::min(sizeof(word), bytes.size() - at));
  }
}

Status Compare(uint64_t message, std::span<const std::byte> sent,
               std::span<const std::byte> received) {
  if (std::memcmp(sent.data(), received.data(), sent.size()) == 0) return {};
  const auto offset = std::ranges::mismatch(sent, received).in1 - sent.begin();
  return Error{Code::kProtocolError, "message " + std::to_string(message) + " is wrong at byte " +
                                         std::to_string(offset)};
}

Error Unexpected(const Event& event, uint64_t message) {
  const std::string name = "message " + std::to_string(message);
  if (event.code != Code::kOk) {
    return {event.code, name + " failed: " + std::string(Describe(event.code))};
  }
  return {Code::kProtocolError, name + " was due, but message " + std::to_string(event.tag) +
                                    " completed, with " + std::to_string(event.size) + " bytes"};
}

}  // namespace

Transfer::Transfer(const Workload& workload)
    : workload_(workload),
      pair_(workload.verify || workload.has_key ? memory::Bulk::kCopy : memory::Bulk::kSkip) {}

// The endpoints give the buffers back first, and the regions go before their devices.
Transfer::~Transfer() {
  pair_.sender().endpoint.reset();
  pair_.receiver().endpoint.reset();
}

Status Transfer::Open() {
  EndpointConfig config{.paths = workload_.paths, .placement = workload_.placement};
  if (workload_.cores > 1) crew_ = std::make_unique<os::Crew>(workload_.cores);
  config.copier = crew_.get();
  config.operations = std::max(config.operations, workload_.depth);
  Status status = pair_.Connect(config, workload_.peers, workload_.has_key);
  packets_of_set_up_ = pair_.counters().datagrams;
  if (status.ok()) status = OpenSide(sending_, *pair_.sender().device, verbs::Access::kReadOnly);
  if (!status.ok()) return status;
  return OpenSide(receiving_, *pair_.receiver().device, verbs::Access::kWritable);
}

Status Transfer::OpenSide(Side& side, verbs::Device& device, verbs::Access access) const {
  const size_t bytes = workload_.size * workload_.depth;
  side.memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
  // Pages that were never written would all be one, and stay in the cache.
  if (workload_.has_key) Fill(0, {side.memory.get(), bytes});
  auto region = device.Register({side.memory.get(), bytes}, access);
  if (!region.ok()) return region.error();
  side.region = *std::move(region);
  side.is_early.resize(workload_.depth);
  return {};
}

Status Transfer::RunUntil(uint64_t messages) {
  while (sending_.completed < std::min(messages, workload_.count)) {
    if (Status status = Turn(); !status.ok()) return status;
  }
  return {};
}

Figures Transfer::figures() {
  Figures figures = figures_;
  figures.messages = std::min(sending_.completed, receiving_.completed);
  figures.packets = pair_.counters().datagrams - packets_of_set_up_;
  const uint64_t heap = HeapBytes();
  figures.heap_bytes = heap - std::min(heap, 2 * workload_.size * workload_.depth);
  figures.queue_pairs_max = pair_.counters().queue_pairs_max;
  const Endpoint& sender = *pair_.sender().endpoint;
  for (const ConnectionId id : pair_.sender().connections) {
    const Result<ConnectionInfo> info = sender.Inspect(id);
    if (!info.ok()) continue;
    for (const PathCounters& path : info->paths) figures.data_packets += path.datagrams_sent;
  }
  figures.retransmissions = sender.totals().retransmissions;
  const ConnectionCounters received = pair_.receiver().endpoint->totals();
  figures.chunks_in_place = received.chunks_in_place;
  figures.chunks_copied = received.chunks_copied;
  return figures;
}

std::span<std::byte> Transfer::BufferOf(const Side& side, uint64_t message) const {
  return {side.memory.get() + message % workload_.depth * workload_.size, workload_.size};
}

uint64_t Transfer::PostLimit(const Side& side) const {
  return std::min(workload_.count, side.completed + workload_.depth);
}

Status Transfer::Turn() {
  for (uint64_t n = sending_.posted; workload_.verify && n < PostLimit(sending_); ++n) {
    Fill(n, BufferOf(sending_, n));
  }
  const uint64_t checked = receiving_.completed;

  Stopwatch stopwatch;
  if (Status status = Drive<&Endpoint::Send>(pair_.sender(), sending_); !status.ok()) return status;
  figures_.sender += stopwatch.Lap();
  if (Status status = Drive<&Endpoint::Receive>(pair_.receiver(), receiving_); !status.ok()) {
    return status;
  }
  figures_.receiver += stopwatch.Lap();
  pair_.EndTurn();
  figures_.device += stopwatch.Lap();
  ++figures_.turns;

  // A send completes after its receive, so its buffer still holds the message.
  for (uint64_t n = checked; workload_.verify && n < receiving_.completed; ++n) {
    Status status = Compare(n, BufferOf(sending_, n), BufferOf(receiving_, n));
    if (!status.ok()) return status;
  }
  return {};
}

template <auto kPost>
Status Transfer::Drive(Pair::End& end, Side& side) {
  Endpoint& endpoint = *end.endpoint;
  const uint64_t size = workload_.size;
  for (const uint64_t limit = PostLimit(side); side.posted < limit; ++side.posted) {
    const std::span buffer(side.memory.get() + side.next_buffer * size, size);
    const Status status =
        (endpoint.*kPost)(end.connections[side.next_peer], buffer, side.region.get(), side.posted);
    if (!status.ok()) return status.error();
    if (++side.next_buffer == workload_.depth) side.next_buffer = 0;
    if (++side.next_peer == workload_.peers) side.next_peer = 0;
  }
  endpoint.Progress(pair_.now());
  for (size_t count = events_.size(); count == events_.size();) {
    count = endpoint.Poll(events_);
    for (const Event& event : std::span(events_).first(count)) {
      if (event.code != Code::kOk || event.size != size) return Unexpected(event, side.completed);
      if (event.tag == side.completed && side.early == 0) {
        ++side.completed;
      } else if (Status status = TakeOutOfTurn(event, side); !status.ok()) {
        return status;
      }
    }
  }
  return {};
}

Status Transfer::TakeOutOfTurn(const Event& event, Side& side) const {
  const auto is_early = [&](uint64_t message) { return side.is_early[message % workload_.depth]; };
  // It may overtake the messages of other connections only.
  const bool follows_its_own =
      event.tag < side.completed + workload_.peers || is_early(event.tag - workload_.peers);
  if (event.tag < side.completed || event.tag >= side.posted || is_early(event.tag) ||
      !follows_its_own) {
    return Unexpected(event, side.completed);
  }
  is_early(event.tag) = true;
  for (++side.early; is_early(side.completed); --side.early) is_early(side.completed++) = false;
  return {};
}

}  // namespace mprud::bench
