#include "sim/check/flow_checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/random.h"
#include "sim/check/ring_target.h"
#include "sim/check/strays.h"
#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

// After each turn so many writes are looked at, to catch one that lands out of its turn.
constexpr size_t kLookahead = 8;

const char* Name(Role role) { return role == Role::kSend ? "send" : "receive"; }

// Of a receive that is too short for `size` bytes.
uint64_t ShortLength(uint64_t message, uint64_t size) {
  Random random(Mix(message) + size);
  return random.Below(2) == 0 ? size - 1 : random.Below(size);
}

}  // namespace

uint64_t FlowChecker::BytesNeeded(const Content& content, uint32_t depth, const Ops& ops,
                                  bool overlap) {
  uint64_t bytes = BufferRing::BytesNeeded(content, depth, Role::kSend);
  if (ops.has(Op::kSend)) bytes += BufferRing::BytesNeeded(content, depth, Role::kReceive);
  if (!ops.has_one_sided()) return bytes;
  return bytes + (overlap ? SharedRegion::BytesNeeded(content, depth)
                          : BufferRing::BytesNeeded(content, depth, Role::kExposed));
}

Result<std::unique_ptr<FlowChecker>> FlowChecker::Create(const Setting& setting) {
  const auto make_ring = [&](Role role) {
    Result<BufferRing> ring = BufferRing::Create(setting.flow, setting.content, setting.depth, role,
                                                 setting.memory, setting.findings);
    if (ring.ok() && role != Role::kExposed) {
      for (Buffer& buffer : ring->buffers()) buffer.receives = setting.terms.posted();
    }
    return ring;
  };
  Result<BufferRing> sends = make_ring(Role::kSend);
  if (!sends.ok()) return sends.error();
  std::unique_ptr<FlowChecker> checker(new FlowChecker(setting, *std::move(sends)));
  if (setting.ops.has(Op::kSend)) {
    Result<BufferRing> receives = make_ring(Role::kReceive);
    if (!receives.ok()) return receives.error();
    checker->receives_ = std::make_unique<BufferRing>(*std::move(receives));
    setting.receiver.Watch(checker->receives_->buffers());
  }
  const bool reads = setting.ops.has(Op::kRead);
  if (setting.shared != nullptr) {
    checker->target_ = setting.shared->TargetFor(setting.flow, setting.content, reads,
                                                 setting.terms.zero_copy_writes);
    setting.receiver.Watch(*setting.shared);
  } else if (setting.ops.has_one_sided()) {
    Result<BufferRing> exposed = make_ring(Role::kExposed);
    if (!exposed.ok()) return exposed.error();
    checker->target_ =
        std::make_unique<RingTarget>(*std::move(exposed), reads, setting.terms.zero_copy_writes,
                                     setting.content, setting.receiver, setting.findings);
  }
  return checker;
}

FlowChecker::FlowChecker(const Setting& setting, BufferRing sends)
    : setting_(setting),
      fates_(setting_.ops, setting_.terms, setting.content.sizes()),
      sends_(std::move(sends)),
      ledger_(setting.flow, setting.content.count(), setting.findings) {
  setting_.sender.Watch(sends_.buffers());
}

std::span<std::byte> FlowChecker::memory(Role role) {
  if (role == Role::kSend) return sends_.memory();
  if (role == Role::kReceive && receives_ != nullptr) return receives_->memory();
  if (role == Role::kExposed && target_ != nullptr) return target_->memory();
  return {};
}

bool FlowChecker::HasRoom(Role role, uint64_t message) const {
  return opened(role).empty() || message - opened(role)[0] < setting_.depth;
}

bool FlowChecker::NeedsReceive(uint64_t message) const {
  const Op op = OpOf(message);
  return op == Op::kSend || (op == Op::kWriteImm && !IsRefusal(FateOf(message)));
}

bool FlowChecker::Post(Role role, uint64_t message, const Poster& post) {
  return role == Role::kSend ? PostSend(message, post) : PostReceive(message, post);
}

bool FlowChecker::PostSend(uint64_t message, const Poster& post) {
  const Op op = OpOf(message);
  if (IsAtomic(op)) return PostAtomic(message, post);
  Buffer& buffer = sends_.Lend(message, senders_connection_, /*is_sink=*/op == Op::kRead);
  if (op != Op::kRead && !IsHollow(buffer.bytes)) setting_.content.Fill(message, 0, buffer.bytes);
  const uint64_t offset = op == Op::kSend ? 0 : target_->Aim(message);
  if (!post(buffer.bytes, offset)) {
    sends_.TakeBack(buffer);
    return false;
  }
  open_sends_.Push(message);
  const bool must_fail = FateOf(message) != Code::kOk;
  if (op == Op::kRead) {
    buffer.is_forbidden = must_fail;
    target_->BeginRead(buffer, offset);
  } else if (must_fail && IsWrite(op)) {
    target_->Forbid(buffer, offset);
  }
  if (op == Op::kRead || must_fail) {
    ledger_.PostAside(message, setting_.clock.now());
    return true;
  }
  // On a connection that the receiver has closed, a write may touch nothing.
  if (IsWrite(op) && accepted_) {
    target_->BeginWrite(buffer, offset);
    writes_.insert(writes_.end(), message);
  }
  ledger_.Post(message, setting_.clock.now());
  return true;
}

bool FlowChecker::PostAtomic(uint64_t message, const Poster& post) {
  const uint64_t guess = least_count_ + guesses_.size();
  if (!post({}, guess)) return false;
  open_sends_.Push(message);
  guesses_[message] = guess;
  if (FateOf(message) == Code::kOk) setting_.counter->OnPosted();
  ledger_.PostAside(message, setting_.clock.now());
  return true;
}

bool FlowChecker::PostReceive(uint64_t message, const Poster& post) {
  if (OpOf(message) == Op::kSend) {
    Buffer& buffer = receives_->Lend(message, receivers_connection_, /*is_sink=*/true);
    buffer.source = sends_.BytesOf(message).data();
    buffer.is_forbidden = FateOf(message) == Code::kCancelled;
    if (FateOf(message) == Code::kTruncated) {
      buffer.covered = ShortLength(message, SizeOf(message));
      buffer.bytes = buffer.bytes.first(buffer.covered);
    }
    if (!post(buffer.bytes, 0)) {
      receives_->TakeBack(buffer);
      return false;
    }
  } else if (!post({}, 0)) {
    return false;
  }
  open_receives_.Push(message);
  return true;
}

void FlowChecker::CompleteSend(uint64_t message, bool success, uint64_t found) {
  if (!IsDue(Role::kSend, message)) return;
  success = success && MaySucceed(message);
  if (success) {
    Succeed(message, found);
  } else {
    ledger_.Fail(message);
  }
  ReleaseOldestSend(success);
}

bool FlowChecker::MaySucceed(uint64_t message) {
  const Code fate = FateOf(message);
  if (fate == Code::kOk) return true;
  const char* cause = fate == Code::kNotAllowed ? "its connection denies it" : "it is invalid";
  if (fate == Code::kCancelled) cause = "it is behind a failure that stops its connection";
  setting_.findings.Add(Rule::kRefusal, fmt::format("flow {}, message {} succeeded, though {}",
                                                    setting_.flow, message, cause));
  return false;
}

void FlowChecker::Succeed(uint64_t message, uint64_t found) {
  const Op op = OpOf(message);
  if (IsAtomic(op)) {
    ledger_.Deliver(message, setting_.clock.now());
    const bool has_counted = op == Op::kFetchAdd || found == guesses_[message];
    least_count_ =
        setting_.counter->OnSucceeded(setting_.flow, message, found, has_counted, least_count_);
    return;
  }
  if (op == Op::kRead) {
    ledger_.Deliver(message, setting_.clock.now());
    bytes_ += target_->CheckRead(sends_.BufferOf(message));
    return;
  }
  if (op == Op::kWrite && message >= next_delivery()) {
    if (writes_.contains(message)) {
      if (target_->LookAtLastByte(message) != Target::Sight::kMissing) DeliverWrite(message);
    } else if (setting_.shared != nullptr || SizeOf(message) == 0) {
      // The receiver has closed since, and this one could have landed unseen.
      ledger_.Deliver(message, setting_.clock.now());
      bytes_.delivered += SizeOf(message);
    }
  }
  ledger_.Succeed(message);
}

void FlowChecker::CompleteReceive(uint64_t message, bool success, uint64_t size) {
  if (!IsDue(Role::kReceive, message)) return;
  success = success && MaySucceed(message);
  if (success) {
    DeliverWritesBelow(message);
    if (writes_.contains(message)) {
      DeliverWrite(message);
    } else {
      ledger_.Deliver(message, setting_.clock.now());
    }
    if (OpOf(message) == Op::kSend) {
      bytes_ +=
          CheckDelivery(setting_.content, receives_->BufferOf(message), size, setting_.findings);
    } else if (size != SizeOf(message)) {
      setting_.findings.Add(
          Rule::kContent,
          fmt::format("flow {}, message {} was announced with {} bytes in place of {}",
                      setting_.flow, message, size, SizeOf(message)));
    }
  }
  ReleaseOldestReceive(success);
}

void FlowChecker::CompleteShared(uint64_t message, bool success, uint64_t size, ReceivePool& pool,
                                 size_t index) {
  PostReceive(message, [&](std::span<std::byte> bytes, uint64_t /*offset*/) {
    pool.Move(index, bytes.first(std::min(bytes.size(), SizeOf(message))));
    return true;
  });
  CompleteReceive(message, success, size);
}

uint64_t FlowChecker::Scan(Role role) {
  uint64_t scanned = 0;
  if (open_sends_.empty()) return scanned;
  const Fifo<uint64_t>& open = opened(role);
  for (size_t i = 0; i < std::min(open.size(), kLookahead); ++i) {
    const uint64_t message = open[i];
    const bool has_sink = OpOf(message) == (role == Role::kSend ? Op::kRead : Op::kSend);
    if (!has_sink || SizeOf(message) > kMostScannedBytes) continue;
    BufferRing& ring = role == Role::kSend ? sends_ : *receives_;
    scanned += CheckForStrays(setting_.content, ring.BufferOf(message), setting_.findings);
  }
  if (role == Role::kSend) return scanned;
  size_t left = kLookahead;
  for (auto at = writes_.begin(); at != writes_.end() && left-- > 0; ++at) {
    if (SizeOf(*at) <= kMostScannedBytes) scanned += target_->Scan(*at);
  }
  return scanned;
}

void FlowChecker::OnAccepted(uint32_t connection) {
  accepted_ = true;
  receivers_connection_ = connection;
}

void FlowChecker::OnResumed(uint32_t connection, uint64_t message) {
  senders_connection_ = connection;
  ledger_.ResumeAt(message);
}

void FlowChecker::LookForWrites() {
  while (DeliverLatestVisible(kLookahead)) continue;
}

// With it go all the writes before it. Returns whether there was one.
bool FlowChecker::DeliverLatestVisible(size_t lookahead) {
  std::optional<uint64_t> latest;
  for (auto at = writes_.begin(); at != writes_.end() && lookahead-- > 0; ++at) {
    if (OpOf(*at) == Op::kWrite && target_->LookAtLastByte(*at) == Target::Sight::kThere) {
      latest = *at;
    }
  }
  if (latest) DeliverWritesBelow(*latest + 1);
  return latest.has_value();
}

// Something at or after `end` has taken effect. The ledger objects to what is left out here.
void FlowChecker::DeliverWritesBelow(uint64_t end) {
  for (auto at = writes_.begin(); at != writes_.end() && *at < end;) {
    const uint64_t message = *at++;
    if (OpOf(message) == Op::kWrite &&
        target_->LookAtLastByte(message) != Target::Sight::kMissing) {
      DeliverWrite(message);
    }
  }
}

void FlowChecker::DeliverWrite(uint64_t message) {
  writes_.erase(message);
  ledger_.Deliver(message, setting_.clock.now());
  bytes_ += target_->FinishWrite(message);
}

void FlowChecker::OnClosed(Role role) {
  if (open(role) > 0) {
    setting_.findings.Add(
        Rule::kCompletion,
        fmt::format("flow {}: the connection closed, but the {} of message {} never completed",
                    setting_.flow, Name(role), opened(role)[0]));
  }
  OnEndpointGone(role);
}

void FlowChecker::OnEndpointGone(Role role) {
  if (role == Role::kSend) {
    while (!open_sends_.empty()) ReleaseOldestSend(/*is_whole=*/false);
    return;
  }
  while (!open_receives_.empty()) ReleaseOldestReceive(/*is_whole=*/false);
  DeliverLatestVisible(writes_.size());
  for (const uint64_t message : std::exchange(writes_, {})) target_->AbandonWrite(message);
  accepted_ = false;
}

void FlowChecker::CheckResting() {
  sends_.CheckResting();
  if (receives_ != nullptr) receives_->CheckResting();
  if (target_ != nullptr) target_->CheckResting();
}

bool FlowChecker::IsDue(Role role, uint64_t message) {
  const Fifo<uint64_t>& open = opened(role);
  size_t place = 0;
  while (place < open.size() && open[place] != message) ++place;
  const bool is_open = place < open.size();
  if (is_open && place == 0) return true;
  setting_.findings.Add(
      is_open ? Rule::kOrder : Rule::kCompletion,
      fmt::format("flow {}: the {} of message {} completed {}", setting_.flow, Name(role), message,
                  is_open ? "before an earlier one" : "twice, or was never posted"));
  return false;
}

// The message in a whole one has been compared already.
void FlowChecker::CheckSink(const Buffer& sink, bool is_whole) {
  if (is_whole) return CheckUntouched(sink, setting_.findings);
  CheckForStrays(setting_.content, sink, setting_.findings);
}

void FlowChecker::ReleaseOldestSend(bool is_whole) {
  const uint64_t message = open_sends_.Pop();
  if (guesses_.erase(message) > 0) return;
  Buffer& buffer = sends_.BufferOf(message);
  setting_.sender.CheckReleased(buffer);
  if (buffer.is_sink) {
    CheckSink(buffer, is_whole);
    target_->EndRead(buffer.message);
  } else {
    CheckUnchanged(setting_.content, buffer, setting_.findings);
    if (IsWrite(OpOf(buffer.message)) && FateOf(buffer.message) != Code::kOk) {
      target_->EndForbidden(buffer);
    }
  }
  sends_.TakeBack(buffer);
}

void FlowChecker::ReleaseOldestReceive(bool is_whole) {
  const uint64_t message = open_receives_.Pop();
  if (OpOf(message) != Op::kSend) return;
  Buffer& buffer = receives_->BufferOf(message);
  setting_.receiver.CheckReleased(buffer);
  CheckSink(buffer, is_whole);
  receives_->TakeBack(buffer);
}

}  // namespace mprud::sim
