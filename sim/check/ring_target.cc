#include "sim/check/ring_target.h"

#include <utility>

#include "sim/check/strays.h"
#include "sim/nic/hollow.h"

namespace mprud::sim {

RingTarget::RingTarget(BufferRing ring, bool serves_reads, bool zero_copy_writes, Content& content,
                       MemoryWatch& watch, Findings& findings)
    : ring_(std::move(ring)), content_(content), watch_(watch), findings_(findings) {
  for (Buffer& buffer : ring_.buffers()) {
    buffer.serves_reads = serves_reads;
    buffer.is_watched = !zero_copy_writes;
  }
  watch_.Watch(ring_.buffers());
}

void RingTarget::BeginWrite(const Buffer& source, uint64_t /*offset*/) {
  Buffer& sink = ring_.Lend(source.message, source.connection, /*is_sink=*/true);
  sink.source = source.bytes.data();
  if (sink.bytes.empty() || IsHollow(sink.bytes)) return;
  sink.awaited = source.bytes.back();
  if (sink.awaited != kPoison) return;
  sink.bytes.back() = ~kPoison;  // A file may hold any byte.
  sink.misplaced += ByteRange(sink.bytes.size() - 1, sink.bytes.size());
}

void RingTarget::Forbid(const Buffer& source, uint64_t /*offset*/) {
  ring_.Lend(source.message, source.connection, /*is_sink=*/true).is_forbidden = true;
}

uint64_t RingTarget::Scan(uint64_t message) {
  return CheckForStrays(content_, ring_.BufferOf(message), findings_);
}

Target::Sight RingTarget::LookAtLastByte(uint64_t message) {
  const Buffer& sink = ring_.BufferOf(message);
  if (sink.bytes.empty()) return Sight::kCannotTell;
  const bool is_there =
      IsHollow(sink.bytes) ? sink.has_last_byte : sink.bytes.back() == sink.awaited;
  return is_there ? Sight::kThere : Sight::kMissing;
}

ByteFigures RingTarget::FinishWrite(uint64_t message) {
  Buffer& sink = ring_.BufferOf(message);
  const ByteFigures figures = CheckDelivery(content_, sink, sink.bytes.size(), findings_);
  TakeBack(sink);
  return figures;
}

void RingTarget::AbandonWrite(uint64_t message) {
  Scan(message);
  TakeBack(ring_.BufferOf(message));
}

void RingTarget::TakeBack(Buffer& sink) {
  watch_.CheckReleased(sink);
  ring_.TakeBack(sink);
}

void RingTarget::BeginRead(Buffer& sink, uint64_t /*offset*/) {
  const Buffer& source = ring_.Lend(sink.message, sink.connection, /*is_sink=*/false);
  if (!IsHollow(source.bytes)) content_.Fill(sink.message, 0, source.bytes);
  sink.source = source.bytes.data();
}

ByteFigures RingTarget::CheckRead(const Buffer& sink) {
  return CheckDelivery(content_, sink, sink.bytes.size(), findings_);
}

void RingTarget::EndRead(uint64_t message) {
  Buffer& source = ring_.BufferOf(message);
  CheckUnchanged(content_, source, findings_);
  ring_.TakeBack(source);
}

}  // namespace mprud::sim
