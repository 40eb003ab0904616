#include "core/placement/placer.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace mprud {

Placer::Placer(ChunkNumber first, uint32_t chunk_bytes, BufferPool& buffers, Copier& copier,
               ConnectionCounters& counters)
    : chunk_bytes_(chunk_bytes),
      span_(wire::ChunkSpan(chunk_bytes)),
      buffers_(buffers),
      counters_(counters),
      parking_(buffers, copier, BufferPool::kParkedChunk),
      bodies_(first),
      settled_(first),
      granted_(first),
      arrived_(first) {}

void Placer::Reserve() {
  arrived_.Reserve();
  for (Bitmap* bitmap : {&guarded_, &front_piece_, &back_piece_}) bitmap->Reserve();
}

void Placer::CheckInvariants() const {
  assert(settled_ <= arrived_.base() && "what is settled has arrived");
  assert(arrived_.base() <= granted_ && "nothing arrives without a grant");
  assert(granted_ <= bodies_.end() && "only chunks that have a buffer are granted");
  assert(granted_ - settled_ <= wire::ChunkSet::kSpan && "the bitmaps cover all open chunks");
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
    parking_.Collect(chunk.value(), [&](const Buffer& parked) {
      CopyHome(chunk, parked.offset, Parked(parked), parked.length);
    });
  }
  for (Fifo<Buffer> kept = std::exchange(fenced_, {}); !kept.empty();) {
    Buffer* buffer = kept.Pop();
    if (ChunkNumber(buffer->name) >= fence) {
      fenced_.Push(buffer);
      continue;
    }
    CopyHome(ChunkNumber(buffer->name), 0, Fresh(*buffer), chunk_bytes_);
    buffers_.Give(BufferPool::kBounce, buffer);
  }
  Settle();
}

void Placer::Abandon() {
  parking_.copier().AwaitAll();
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
  for (Bitmap* bitmap : {&guarded_, &front_piece_, &back_piece_}) {
    bitmap->Widen(settled_, granted_ + count - settled_);
  }
  if (guarded) {
    parking_.copier().AwaitDue();  // An earlier write may still be landing there.
    guarded_.SetRange(granted_, granted_ + count);
  }
  granted_ += count;
}

void Placer::Release(const Slot& slot) {
  if (slot.bounce != nullptr) buffers_.Give(BufferPool::kBounce, slot.bounce);
  if (!slot.guards_home) return;
  guarded_.Clear(slot.chunk);
  parking_.Collect(slot.chunk.value(), [&](const Buffer& parked) {
    Copy(slot.chunk, slot.home + parked.offset, Parked(parked), parked.length);
  });
}

Placer::Outcome Placer::OnChunk(const Slot& slot, uint32_t name) {
  const ChunkNumber chunk = granted_.Nearest(name);
  if (chunk >= fence_ && KeepBehindFence(slot, chunk)) return Outcome::kCopied;
  if (chunk == slot.chunk && !arrived_.Contains(chunk)) {
    const bool in_place = slot.bounce == nullptr;
    if (!in_place) Copy(chunk, slot.home, Fresh(*slot.bounce), chunk_bytes_);
    Release(slot);
    MarkArrived(chunk);
    ++(in_place ? counters_.chunks_in_place : counters_.chunks_copied);
    return in_place ? Outcome::kInPlace : Outcome::kCopied;
  }
  // The payload must leave the slot before the slot's own chunk is brought there.
  const Outcome outcome =
      Rescue(chunk, slot.bounce != nullptr ? Fresh(*slot.bounce) : Source{slot.home, false});
  if (slot.bounce == nullptr && !parking_.copier().HasPassed(latest_copy_)) {
    bodies_.Find(slot.chunk).copied = latest_copy_;
  }
  Release(slot);
  return outcome;
}

Placer::Outcome Placer::Rescue(ChunkNumber chunk, Source payload) {
  if (chunk >= granted_) return Outcome::kInvalid;
  if (arrived_.Contains(chunk)) return Outcome::kDuplicate;
  if (!Store(chunk, 0, payload, chunk_bytes_)) return Outcome::kNoRoom;
  MarkArrived(chunk);
  ++counters_.chunks_copied;
  return Outcome::kCopied;
}

Placer::Outcome Placer::OnPiece(uint32_t name, bool is_back, std::span<const std::byte> bytes) {
  const ChunkNumber chunk = granted_.Nearest(name);
  const uint32_t front_bytes = chunk_bytes_ - wire::kPieceHeaderBytes;
  if (chunk >= granted_ || bytes.size() != (is_back ? chunk_bytes_ - front_bytes : front_bytes)) {
    return Outcome::kInvalid;
  }
  Bitmap& pieces = is_back ? back_piece_ : front_piece_;
  if (arrived_.Contains(chunk)) return Outcome::kDuplicate;
  if (pieces.Test(chunk)) return Outcome::kCopied;
  if (!Store(chunk, is_back ? front_bytes : 0, {Memory(bytes.data()), true}, bytes.size())) {
    return Outcome::kNoRoom;
  }
  parking_.copier().MakeDue(latest_copy_);  // Its buffer goes back to the shared queue.
  pieces.Set(chunk);
  if (front_piece_.Test(chunk) && back_piece_.Test(chunk)) {
    MarkArrived(chunk);
    ++counters_.chunks_copied;
  }
  return Outcome::kCopied;
}

bool Placer::Store(ChunkNumber chunk, uint32_t offset, Source from, size_t bytes) {
  if (!guarded_.Test(chunk) && chunk < fence_) {
    CopyHome(chunk, offset, from, bytes);
    return true;
  }
  const Buffer* parked = parking_.Reserve(chunk.value(), offset, bytes);
  if (parked == nullptr) return false;
  Copy(chunk, buffers_.PayloadOf(*parked), from, bytes);
  ++counters_.parked;
  return true;
}

void Placer::CopyHome(ChunkNumber chunk, uint32_t offset, Source from, size_t bytes) {
  assert(!guarded_.Test(chunk) && chunk >= settled_ && "a slot could overwrite it, or it is final");
  const Body& body = bodies_.Find(chunk);
  const uint64_t at = body.OffsetOf(chunk, chunk_bytes_) + offset;
  if (at >= body.bytes) return;
  Copy(chunk, body.data + at, from, std::min<uint64_t>(bytes, body.bytes - at));
}

// A fresh chunk's home may be a slot that another chunk has yet to leave.
void Placer::Copy(ChunkNumber chunk, Memory to, Source from, size_t bytes) {
  const Copier::Ticket ticket = parking_.copier().CopyLater(
      to, from.place, bytes, from.is_fresh ? latest_in_order_ : latest_copy_);
  if (ticket == 0) return;
  bodies_.Find(chunk).copied = latest_copy_ = ticket;
  if (!from.is_fresh) latest_in_order_ = ticket;
}

void Placer::MarkArrived(ChunkNumber chunk) {
  arrived_.Insert(chunk);
  front_piece_.Clear(chunk);
  back_piece_.Clear(chunk);
}

}  // namespace mprud
