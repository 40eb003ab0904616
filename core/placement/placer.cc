#include "core/placement/placer.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mprud {

Placer::Placer(ChunkNumber first, uint32_t mtu, BufferPool& buffers, ConnectionCounters& counters)
    : mtu_(mtu),
      buffers_(buffers),
      counters_(counters),
      parking_(buffers, BufferPool::kParkedChunk),
      bodies_(first),
      settled_(first),
      granted_(first),
      arrived_(first) {}

void Placer::Reserve() {
  arrived_.Reserve();
  for (Bitmap* bitmap : {&guarded_, &front_piece_, &back_piece_}) bitmap->Reserve();
}

void Placer::Settle() {
  arrived_.Advance();
  settled_ = guarded_.FindSet(settled_, std::min(arrived_.base(), fence_));
}

void Placer::SetFence(ChunkNumber fence) {
  const ChunkNumber end = std::min(fence, granted_);
  for (ChunkNumber chunk = std::exchange(fence_, fence); chunk < end && !parking_.empty();
       ++chunk) {
    if (guarded_.Test(chunk)) continue;
    parking_.Collect(chunk.value(), [&](uint32_t offset, std::span<const std::byte> bytes) {
      CopyHome(chunk, offset, bytes);
    });
  }
  for (Fifo<Buffer> kept = std::exchange(fenced_, {}); !kept.empty();) {
    Buffer* buffer = kept.Pop();
    if (ChunkNumber(buffer->name) >= fence) {
      fenced_.Push(buffer);
      continue;
    }
    CopyHome(ChunkNumber(buffer->name), 0, {buffer->data, mtu_});
    buffers_.Give(BufferPool::kBounce, buffer);
  }
  Settle();
}

void Placer::Abandon() {
  parking_.Clear();
  while (!fenced_.empty()) buffers_.Give(BufferPool::kBounce, fenced_.Pop());
}

bool Placer::KeepBehindFence(const Slot& slot, ChunkNumber chunk) {
  if (slot.bounce == nullptr || slot.guards_home || chunk >= granted_ || arrived_.Contains(chunk) ||
      guarded_.Test(chunk)) {
    return false;
  }
  slot.bounce->name = chunk.value();
  fenced_.Push(slot.bounce);
  MarkArrived(chunk);
  ++counters_.chunks_copied;
  return true;
}

void Placer::Grant(uint32_t count, bool guarded) {
  assert(count <= grantable());
  if (guarded) guarded_.SetRange(granted_, granted_ + count);
  granted_ += count;
}

void Placer::Release(const Slot& slot) {
  if (slot.bounce != nullptr) buffers_.Give(BufferPool::kBounce, slot.bounce);
  if (!slot.guards_home) return;
  guarded_.Clear(slot.chunk);
  parking_.Collect(slot.chunk.value(), [&](uint32_t offset, std::span<const std::byte> bytes) {
    std::memcpy(slot.home + offset, bytes.data(), bytes.size());
  });
}

Placer::Outcome Placer::OnChunk(const Slot& slot, uint32_t name) {
  const ChunkNumber chunk = granted_.Nearest(name);
  if (chunk >= fence_ && KeepBehindFence(slot, chunk)) return Outcome::kCopied;
  if (chunk == slot.chunk && !arrived_.Contains(chunk)) {
    const bool in_place = slot.bounce == nullptr;
    if (!in_place) std::memcpy(slot.home, slot.bounce->data, mtu_);
    Release(slot);
    MarkArrived(chunk);
    ++(in_place ? counters_.chunks_in_place : counters_.chunks_copied);
    return in_place ? Outcome::kInPlace : Outcome::kCopied;
  }
  // The payload must leave the slot before the slot's own chunk is brought there.
  const Outcome outcome = Rescue(chunk, slot.bounce != nullptr ? slot.bounce->data : slot.home);
  Release(slot);
  return outcome;
}

Placer::Outcome Placer::Rescue(ChunkNumber chunk, const std::byte* payload) {
  if (chunk >= granted_) return Outcome::kInvalid;
  if (arrived_.Contains(chunk)) return Outcome::kDuplicate;
  if (!Store(chunk, 0, {payload, mtu_})) return Outcome::kNoRoom;
  MarkArrived(chunk);
  ++counters_.chunks_copied;
  return Outcome::kCopied;
}

Placer::Outcome Placer::OnPiece(uint32_t name, bool is_back, std::span<const std::byte> bytes) {
  const ChunkNumber chunk = granted_.Nearest(name);
  const uint32_t front_bytes = mtu_ - wire::kPieceHeaderBytes;
  if (chunk >= granted_ || bytes.size() != (is_back ? mtu_ - front_bytes : front_bytes)) {
    return Outcome::kInvalid;
  }
  Bitmap& pieces = is_back ? back_piece_ : front_piece_;
  if (arrived_.Contains(chunk)) return Outcome::kDuplicate;
  if (pieces.Test(chunk)) return Outcome::kCopied;
  if (!Store(chunk, is_back ? front_bytes : 0, bytes)) return Outcome::kNoRoom;
  pieces.Set(chunk);
  if (front_piece_.Test(chunk) && back_piece_.Test(chunk)) {
    MarkArrived(chunk);
    ++counters_.chunks_copied;
  }
  return Outcome::kCopied;
}

bool Placer::Store(ChunkNumber chunk, uint32_t offset, std::span<const std::byte> bytes) {
  if (!guarded_.Test(chunk) && chunk < fence_) {
    CopyHome(chunk, offset, bytes);
    return true;
  }
  if (!parking_.Park(chunk.value(), offset, bytes)) return false;
  ++counters_.parked;
  return true;
}

void Placer::CopyHome(ChunkNumber chunk, uint32_t offset, std::span<const std::byte> bytes) {
  const Body& body = bodies_.Find(chunk);
  const uint64_t at = body.OffsetOf(chunk, mtu_) + offset;
  if (at >= body.bytes) return;
  std::memcpy(body.data + at, bytes.data(), std::min<uint64_t>(bytes.size(), body.bytes - at));
}

void Placer::MarkArrived(ChunkNumber chunk) {
  arrived_.Insert(chunk);
  front_piece_.Clear(chunk);
  back_piece_.Clear(chunk);
}

}  // namespace mprud
