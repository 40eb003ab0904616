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
    : workload_(workload), pair_(workload.verify ? memory::Bulk::kCopy : memory::Bulk::kSkip) {}

// The endpoints give the buffers back first, and the regions go before their devices.
Transfer::~Transfer() {
  pair_.sender().endpoint.reset();
  pair_.receiver().endpoint.reset();
}

Status Transfer::Open() {
  EndpointConfig config{.paths = workload_.paths, .placement = workload_.placement};
  config.operations = std::max(config.operations, workload_.depth);
  Status status = pair_.Connect(config);
  if (status.ok()) status = OpenSide(sending_, *pair_.sender().device, verbs::Access::kReadOnly);
  if (!status.ok()) return status;
  return OpenSide(receiving_, *pair_.receiver().device, verbs::Access::kWritable);
}

Status Transfer::OpenSide(Side& side, verbs::Device& device, verbs::Access access) const {
  const size_t bytes = workload_.size * workload_.depth;
  side.memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
  auto region = device.Register({side.memory.get(), bytes}, access);
  if (!region.ok()) return region.error();
  side.region = *std::move(region);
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
  figures.packets = pair_.counters().datagrams;
  if (const auto info = pair_.sender().endpoint->Inspect(pair_.sender().connection); info.ok()) {
    for (const PathCounters& path : info->paths) figures.data_packets += path.datagrams_sent;
    figures.retransmissions = info->counters.retransmissions;
  }
  if (const auto info = pair_.receiver().endpoint->Inspect(pair_.receiver().connection);
      info.ok()) {
    figures.chunks_in_place = info->counters.chunks_in_place;
    figures.chunks_copied = info->counters.chunks_copied;
  }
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
  if (Status status = Drive(pair_.sender(), sending_); !status.ok()) return status;
  figures_.sender += stopwatch.Lap();
  if (Status status = Drive(pair_.receiver(), receiving_); !status.ok()) return status;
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

Status Transfer::Drive(Pair::End& end, Side& side) {
  Endpoint& endpoint = *end.endpoint;
  for (const uint64_t limit = PostLimit(side); side.posted < limit; ++side.posted) {
    const std::span<std::byte> buffer = BufferOf(side, side.posted);
    const Status status =
        &side == &sending_
            ? endpoint.Send(end.connection, buffer, side.region.get(), side.posted)
            : endpoint.Receive(end.connection, buffer, side.region.get(), side.posted);
    if (!status.ok()) return status.error();
  }
  endpoint.Progress(pair_.now());
  for (size_t count = events_.size(); count == events_.size();) {
    count = endpoint.Poll(events_);
    for (const Event& event : std::span(events_).first(count)) {
      if (event.code != Code::kOk || event.tag != side.completed || event.size != workload_.size) {
        return Unexpected(event, side.completed);
      }
      ++side.completed;
    }
  }
  return {};
}

}  // namespace mprud::bench
