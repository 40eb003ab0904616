#include "sim/check/buffer_ring.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "core/base/random.h"

namespace mprud::sim {
namespace {

constexpr uint64_t kGuardBytes = 64;  // Wider than a GRH.
constexpr uint64_t kAlignments = 64;
constexpr uint64_t kMaxSpareBytes = uint64_t{64} << 20;
constexpr uint64_t kTooManyBytes = uint64_t{1} << 50;

// How much longer than its message a receive buffer may be: over an MTU, unless rooms are many.
uint64_t MaxSlack(Role role, size_t rooms) {
  if (role != Role::kReceive) return 0;
  return rooms <= 1024 ? 6000 : 64;
}

std::vector<uint64_t> RoomSizes(const Content& content, uint32_t depth, Role role) {
  const std::vector<uint64_t>& sizes = content.sizes();
  // A spare room lets each buffer rest for a turn, in which a late access cannot pass as current.
  const bool spare = std::ranges::max(sizes) <= kMaxSpareBytes;
  const uint64_t count = content.count();
  const uint64_t rooms = std::clamp<uint64_t>(count, 1, uint64_t{depth} + (spare ? 1 : 0));
  const uint64_t turns = sizes.size() / std::gcd<uint64_t>(rooms, sizes.size());

  std::vector<uint64_t> room_sizes(rooms);
  for (uint64_t room = 0; room < rooms; ++room) {
    uint64_t longest = 0;
    for (uint64_t turn = 0; turn < turns && room + turn * rooms < count; ++turn) {
      longest = std::max(longest, content.SizeOf(room + turn * rooms));
    }
    room_sizes[room] =
        std::min(longest, kTooManyBytes) + MaxSlack(role, rooms) + kAlignments + 2 * kGuardBytes;
  }
  return room_sizes;
}

uint64_t Total(const std::vector<uint64_t>& room_sizes) {
  uint64_t total = 0;
  for (const uint64_t bytes : room_sizes) total = std::min(total + bytes, kTooManyBytes);
  return PoisonedMemory::InPages(total);
}

std::span<std::byte> WithGuards(std::span<std::byte> bytes) {
  return {bytes.data() - kGuardBytes, bytes.size() + 2 * kGuardBytes};
}

}  // namespace

uint64_t TagOf(uint32_t flow, uint64_t message) {
  constexpr int kMessageBits = 40;
  return uint64_t{flow} << kMessageBits | message % (uint64_t{1} << kMessageBits);
}

bool IsForeign(const Label& label, uint32_t flow, uint32_t connection) {
  return (label.user_payload || label.connection != 0) &&
         (label.tag == kSharedTag || label.flow != flow || label.connection != connection);
}

std::string Describe(const Buffer& buffer) {
  const char* role = buffer.role == Role::kReceive ? "receive" : "exposed";
  if (buffer.role == Role::kSend) role = buffer.is_sink ? "read" : "send";
  if (!buffer.used) return fmt::format("an unused {} buffer of flow {}", role, buffer.flow);
  return fmt::format("the {} buffer of flow {}, message {}", role, buffer.flow, buffer.message);
}

uint64_t BufferRing::BytesNeeded(const Content& content, uint32_t depth, Role role) {
  return Total(RoomSizes(content, depth, role));
}

Result<BufferRing> BufferRing::Create(uint32_t flow, const Content& content, uint32_t depth,
                                      Role role, PoisonedMemory& memory, Findings& findings) {
  const std::vector<uint64_t> room_sizes = RoomSizes(content, depth, role);
  const uint64_t total = Total(room_sizes);
  const std::span<std::byte> pages = memory.Take(total);
  if (pages.empty()) {
    return Error{Code::kExhausted,
                 fmt::format("there is no room for the {} bytes of the buffers of flow {}; "
                             "lower its size or depth",
                             total, flow)};
  }

  std::vector<Buffer> buffers;
  buffers.reserve(room_sizes.size());
  std::byte* next = pages.data();
  for (const uint64_t bytes : room_sizes) {
    buffers.push_back({.flow = flow, .role = role, .room = {next, bytes}});
    next += bytes;
  }
  buffers.back().room = {buffers.back().room.data(), std::to_address(pages.end())};
  return BufferRing(content, memory, pages, std::move(buffers), findings);
}

BufferRing::BufferRing(const Content& content, const PoisonedMemory& source,
                       std::span<std::byte> memory, std::vector<Buffer> buffers, Findings& findings)
    : content_(&content),
      source_(&source),
      memory_(memory),
      buffers_(std::move(buffers)),
      findings_(&findings) {}

std::span<std::byte> BufferRing::BytesOf(uint64_t message) const {
  const Buffer& buffer = buffers_[message % buffers_.size()];
  Random random(Mix(message) + 2 * uint64_t{buffer.flow} + static_cast<uint64_t>(buffer.role));
  const uint64_t offset = kGuardBytes + random.Below(kAlignments);
  const uint64_t slack = buffer.receives != Receives::kExact && random.Below(3) == 0
                             ? random.Below(MaxSlack(buffer.role, buffers_.size()) + 1)
                             : 0;
  return buffer.room.subspan(offset, content_->SizeOf(message) + slack);
}

Buffer& BufferRing::Lend(uint64_t message, uint32_t connection, bool is_sink) {
  Buffer& buffer = BufferOf(message);
  if (buffer.used) {
    CheckResting(buffer);
  } else if (!is_sink) {
    source_->Prepare(BytesOf(message));
  }
  buffer.used = true;
  buffer.lent = true;
  buffer.is_sink = is_sink;
  buffer.source_tag = TagOf(buffer.flow, message);
  buffer.message = message;
  buffer.bytes = BytesOf(message);
  buffer.connection = connection;
  buffer.covered = content_->SizeOf(message);
  buffer.is_forbidden = false;
  buffer.has_last_byte = false;
  buffer.in_place.clear();
  buffer.misplaced.clear();
  return buffer;
}

void BufferRing::TakeBack(Buffer& buffer) {
  const std::span<std::byte> guarded = WithGuards(buffer.bytes);
  if (!IsPoison(guarded.first(kGuardBytes))) {
    findings_->Add(Rule::kBounds, "bytes were written just before " + Describe(buffer));
  }
  if (!IsPoison(guarded.last(kGuardBytes))) {
    findings_->Add(Rule::kBounds, "bytes were written just after " + Describe(buffer));
  }
  if (content_->count() - buffer.message <= buffers_.size()) {
    source_->Restore(buffer.room);  // No later message needs it.
    buffer.in_place.clear();
    buffer.misplaced.clear();
  } else {
    FillWithPoison(guarded);
  }
  buffer.lent = false;
}

void BufferRing::CheckResting() {
  for (const Buffer& buffer : buffers_) {
    if (!buffer.used || buffer.lent) continue;
    CheckResting(buffer);
    source_->Restore(buffer.room);  // Even pages that were only read count as memory in use.
  }
}

void BufferRing::CheckResting(const Buffer& buffer) {
  if (IsPoison(WithGuards(buffer.bytes))) return;
  findings_->Add(Rule::kOwnership, Describe(buffer) + " was written after it was given back");
}

}  // namespace mprud::sim
