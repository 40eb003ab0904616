// The program at one end of a flow, as its host drives it, and what the two ends tell each other
// in the private data of a connection.

#ifndef MPRUD_SIM_RUN_FLOW_END_H_
#define MPRUD_SIM_RUN_FLOW_END_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "core/base/random.h"
#include "core/transport/event.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Sent with Connect(), and returned with Accept().
struct Greeting {
  uint32_t flow = 0;
  uint32_t attempt = 0;  // Counts the flow's connections from 1.

  // The sender names the first message whose send has not completed. The receiver raises it past
  // those that were delivered, and the connection begins there.
  uint64_t first_message = 0;

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(this, 1)); }

  static std::optional<Greeting> From(std::span<const std::byte> bytes) {
    Greeting greeting;
    if (bytes.size() != sizeof(greeting)) return std::nullopt;
    std::memcpy(&greeting, bytes.data(), sizeof(greeting));
    return greeting;
  }
};

// What both ends know of a flow's one-sided operations without being told.
constexpr uint64_t KeyOf(uint32_t flow) { return uint64_t{flow} << 32 | 0x6b6579; }
inline constexpr uint64_t kCounterKey = 0x776f7264;  // Of the word for atomics, whose address is 0.
constexpr uint64_t BaseOf(uint32_t flow) { return uint64_t{flow} << 12; }
inline uint32_t ImmediateOf(uint64_t message) { return static_cast<uint32_t>(Mix(message)); }

// Either end may ask for the connection to stop at a failure, so flows differ in which does.
inline bool AsksToStop(uint32_t flow, const FlowSpec& spec, bool is_sender) {
  return spec.terms.stops_at_failure && (flow + spec.count) % 3 != (is_sender ? 0 : 1);
}

class FlowEnd {
 public:
  virtual ~FlowEnd() = default;

  // The host has a new endpoint.
  virtual void OnProcessStart() = 0;

  // The endpoint is gone, and with it every connection and open operation.
  virtual void OnProcessEnd() = 0;

  // For a connection that the host has bound to this end.
  virtual void OnEvent(const Event& event) = 0;

  // Does whatever is due. Called in a turn of the host, after events and when asked for.
  virtual void Advance() = 0;

  // Looks at memory that peers write. Returns whether to be called after the next turn too.
  virtual bool Look() { return false; }

  // Looks for stray bytes in its buffers. Returns how many bytes it has looked at.
  virtual uint64_t Scan() = 0;

  // Notes the transport's own counters, while they can still be had.
  virtual void Inspect() = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_FLOW_END_H_
