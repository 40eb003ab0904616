// A target where each operation has a buffer of its own. A write's buffer is taken back as soon as
// its last byte shows, as a program that polls that byte would use it.

#ifndef MPRUD_SIM_CHECK_RING_TARGET_H_
#define MPRUD_SIM_CHECK_RING_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "sim/check/buffer_ring.h"
#include "sim/check/findings.h"
#include "sim/check/memory_watch.h"
#include "sim/check/target.h"
#include "sim/measure/content.h"

namespace mprud::sim {

class RingTarget final : public Target {
 public:
  RingTarget(BufferRing ring, bool serves_reads, bool zero_copy_writes, Content& content,
             MemoryWatch& watch, Findings& findings);

  std::span<std::byte> memory() override { return ring_.memory(); }
  uint64_t Aim(uint64_t message) override {
    return ring_.BytesOf(message).data() - memory().data();
  }
  void BeginWrite(const Buffer& source, uint64_t offset) override;
  Sight LookAtLastByte(uint64_t message) override;
  ByteFigures FinishWrite(uint64_t message) override;
  void AbandonWrite(uint64_t message) override;
  void Forbid(const Buffer& source, uint64_t offset) override;
  void EndForbidden(const Buffer& source) override { AbandonWrite(source.message); }
  uint64_t Scan(uint64_t message) override;
  void BeginRead(Buffer& sink, uint64_t offset) override;
  ByteFigures CheckRead(const Buffer& sink) override;
  void EndRead(uint64_t message) override;
  void CheckResting() override { ring_.CheckResting(); }

 private:
  void TakeBack(Buffer& sink);

  BufferRing ring_;
  Content& content_;
  MemoryWatch& watch_;
  Findings& findings_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_RING_TARGET_H_
