// The part of a round of `perf` that depends on its operation: how one is posted, how the peer's
// are noticed, and how both are checked.

#ifndef MPRUD_TOOLS_PROGRAM_PERF_TRAFFIC_H_
#define MPRUD_TOOLS_PROGRAM_PERF_TRAFFIC_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "sim/measure/content.h"
#include "tools/program/channel.h"
#include "tools/program/perf_memory.h"
#include "tools/program/perf_side.h"

namespace mprud::tool {

class Traffic {
 public:
  // Also makes the exposed area ready for the peer.
  static std::unique_ptr<Traffic> For(Channel& channel, const PerfSide& side, uint32_t round,
                                      uint64_t size);

  Traffic(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size);
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;
  virtual ~Traffic() = default;

  Note Ready() const;

  // Those that return a bool return false if the peer makes no sense.
  bool OnPeerReady(const Note& ready);

  virtual uint64_t most_receives() const { return UINT64_MAX; }
  virtual bool HasRoom() const;
  virtual void Stage() {}  // Makes the next operation's buffer ready, outside any timing.
  virtual void Post() = 0;

  virtual bool OnMessage(std::span<std::byte> /*bytes*/) { return false; }
  virtual bool OnEvent(const mprud_event& /*event*/) { return true; }
  virtual void Watch() {}  // For what arrives with no event.
  virtual void OnPeerEnd(const Figures& /*peer*/) {}

  bool verified() const { return verify_; }  // If either side asked for it.
  uint64_t bytes_wrong() const { return bytes_wrong_; }

 protected:
  // Where the nth operation goes in the peer's memory.
  uint64_t AddressOf(uint64_t number) const { return number % peer_slots_ * local_.stride(); }

  Channel& channel_;
  const PerfSide& side_;
  const uint64_t size_;
  BufferRing local_;
  const BufferRing exposed_;
  const Pattern outgoing_;
  const Pattern incoming_;
  bool verify_;
  uint64_t peer_key_ = 0;
  uint64_t peer_slots_ = 0;
  uint64_t bytes_wrong_ = 0;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERF_TRAFFIC_H_
