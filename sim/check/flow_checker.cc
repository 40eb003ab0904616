#include "sim/check/flow_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace mprud::sim {
namespace {

// How far to either side a wrong message is looked for, to name the fault better.
constexpr uint64_t kNeighbours = 4;

const char* Name(Role role) { return role == Role::kSend ? "send" : "receive"; }

}  // namespace

Result<std::unique_ptr<FlowChecker>> FlowChecker::Create(const Setting& setting) {
  const auto make_ring = [&](Role role) {
    return BufferRing::Create(setting.flow, setting.content, setting.depth, role, setting.memory,
                              setting.findings);
  };
  Result<BufferRing> sends = make_ring(Role::kSend);
  if (!sends.ok()) return sends.error();
  Result<BufferRing> receives = make_ring(Role::kReceive);
  if (!receives.ok()) return receives.error();
  return std::unique_ptr<FlowChecker>(
      new FlowChecker(setting, *std::move(sends), *std::move(receives)));
}

FlowChecker::FlowChecker(const Setting& setting, BufferRing sends, BufferRing receives)
    : setting_(setting),
      sends_{std::move(sends), setting.sender},
      receives_{std::move(receives), setting.receiver},
      ledger_(setting.flow, setting.content.count(), setting.findings) {
  sends_.watch.Watch(sends_.ring.buffers());
  receives_.watch.Watch(receives_.ring.buffers());
}

bool FlowChecker::Post(Role role, uint64_t message,
                       const std::function<bool(std::span<std::byte>)>& post) {
  End& own = end(role);
  Buffer& buffer = own.ring.Lend(message);
  if (role == Role::kSend) {
    setting_.content.Fill(message, 0, buffer.bytes);
  } else {
    buffer.source = sends_.ring.BytesOf(message).data();
  }
  if (!post(buffer.bytes)) {
    own.ring.TakeBack(buffer);
    return false;
  }
  if (own.open++ == 0) own.oldest = message;
  if (role == Role::kSend) ledger_.Post(message, setting_.clock.now());
  return true;
}

void FlowChecker::CompleteSend(uint64_t message, bool success) {
  if (!IsDue(Role::kSend, message)) return;
  if (success) {
    ledger_.Succeed(message);
  } else {
    ledger_.Fail(message);
  }
  ReleaseOldest(Role::kSend);
}

void FlowChecker::CompleteReceive(uint64_t message, bool success, uint64_t size) {
  if (!IsDue(Role::kReceive, message)) return;
  if (success) {
    ledger_.Deliver(message, setting_.clock.now());
    CheckDelivery(receives_.ring.BufferOf(message), size);
  }
  ReleaseOldest(Role::kReceive);
}

void FlowChecker::OnClosed(Role role) {
  if (open(role) == 0) return;
  setting_.findings.Add(
      Rule::kCompletion,
      fmt::format("flow {}: the connection closed, but the {} of message {} never completed",
                  setting_.flow, Name(role), end(role).oldest));
  OnEndpointGone(role);
}

void FlowChecker::OnEndpointGone(Role role) {
  while (open(role) > 0) ReleaseOldest(role);
}

void FlowChecker::CheckResting() {
  sends_.ring.CheckResting();
  receives_.ring.CheckResting();
}

bool FlowChecker::IsDue(Role role, uint64_t message) {
  const End& own = end(role);
  const bool is_open = message - own.oldest < own.open;
  if (is_open && message == own.oldest) return true;
  setting_.findings.Add(
      is_open ? Rule::kOrder : Rule::kCompletion,
      fmt::format("flow {}: the {} of message {} completed {}", setting_.flow, Name(role), message,
                  is_open ? "before an earlier one" : "twice, or was never posted"));
  return false;
}

void FlowChecker::CheckDelivery(const Buffer& buffer, uint64_t size) {
  const uint64_t right_size = setting_.content.SizeOf(buffer.message);
  const auto bytes = buffer.bytes.first(std::min(size, right_size));
  const Difference difference = Compare(setting_.content, buffer.message, bytes);
  bytes_.delivered += bytes.size();
  bytes_.in_place += std::min<uint64_t>(buffer.in_place.CountBytes(), bytes.size());
  bytes_.wrong += difference.bytes + (right_size - bytes.size());

  if (size == right_size && difference.bytes == 0) {
    setting_.content.OnDelivered(buffer.message, bytes);
    return;
  }
  if (size <= buffer.bytes.size() &&
      ObjectIfAnotherMessage(buffer.message, buffer.bytes.first(size))) {
    return;
  }
  const std::string fault = size != right_size
                                ? fmt::format("{} bytes in place of {}", size, right_size)
                                : fmt::format("{} of its {} bytes wrong, the first at offset {}",
                                              difference.bytes, size, difference.first_offset);
  setting_.findings.Add(Rule::kContent, fmt::format("flow {}, message {} was delivered with {}",
                                                    setting_.flow, buffer.message, fault));
}

bool FlowChecker::ObjectIfAnotherMessage(uint64_t message, std::span<const std::byte> bytes) {
  const Content& content = setting_.content;
  const uint64_t last = std::min(message + kNeighbours, content.count() - 1);
  for (uint64_t other = message - std::min(message, kNeighbours); other <= last; ++other) {
    if (content.SizeOf(other) != bytes.size() || Compare(content, other, bytes).bytes > 0) continue;
    setting_.findings.Add(
        Rule::kOrder,
        fmt::format("flow {}, message {} was delivered {}, in place of message {}", setting_.flow,
                    other, other < message ? "again" : "early", message));
    return true;
  }
  return false;
}

void FlowChecker::ReleaseOldest(Role role) {
  End& own = end(role);
  Buffer& buffer = own.ring.BufferOf(own.oldest);
  own.watch.CheckReleased(buffer);
  if (role == Role::kSend && Compare(setting_.content, buffer.message, buffer.bytes).bytes > 0) {
    setting_.findings.Add(Rule::kOwnership, Describe(buffer) + " was changed while it was posted");
  }
  own.ring.TakeBack(buffer);
  ++own.oldest;
  --own.open;
}

}  // namespace mprud::sim
