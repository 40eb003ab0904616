// What a flow's `to` promises and denies, which of its messages are posted wrongly, and how each
// message must end as a result.

#ifndef MPRUD_SIM_SCENARIO_TERMS_H_
#define MPRUD_SIM_SCENARIO_TERMS_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "sim/scenario/ops.h"

namespace mprud::sim {

// How the buffers of a flow's receives and reads are posted.
enum class Receives : uint8_t {
  kExact,    // Each has its message's size, and all of it may be overwritten.
  kRoomy,    // Some are longer, and still all of each may be overwritten, however it ends.
  kGuarded,  // Some are longer, and only the bytes of a message that succeeds may be touched.
};
inline constexpr auto kReceivesNames =
    std::to_array<std::string_view>({"exact", "roomy", "guarded"});

struct Terms {
  bool Denies(Op op) const { return op == Op::kRead ? denies_reads : IsWrite(op) && denies_writes; }
  bool has_refusals() const { return denies_writes || denies_reads || !invalid.empty(); }

  // A buffer whose message is refused has no size to be exact with.
  Receives posted() const {
    return receives == Receives::kExact && has_refusals() ? Receives::kGuarded : receives;
  }

  friend bool operator==(const Terms&, const Terms&) = default;

  bool zero_copy_writes = true;  // The owner promises not to look until it is told.
  bool stops_at_failure = false;
  bool denies_writes = false;
  bool denies_reads = false;
  std::vector<uint64_t> invalid;  // Messages, in rising order.
  Receives receives = Receives::kExact;
};

// Whether the peer has turned an operation down, on a connection that works.
constexpr bool IsRefusal(Code code) {
  return code == Code::kWrongKey || code == Code::kOutOfRange || code == Code::kNotAllowed ||
         code == Code::kTruncated;
}

class Fates {
 public:
  // All three must outlive it.
  Fates(const Ops& ops, const Terms& terms, std::span<const uint64_t> sizes);

  // How the message ends if its connection lasts: kOk, a refusal, or kCancelled behind one.
  Code of(uint64_t message) const {
    return message > stop_ ? Code::kCancelled : RefusalOf(message);
  }

  // Among the first `count`. It takes time in proportion.
  uint64_t CountFailures(uint64_t count) const;

 private:
  Code RefusalOf(uint64_t message) const;

  const Ops& ops_;
  const Terms& terms_;
  std::span<const uint64_t> sizes_;
  uint64_t stop_ = UINT64_MAX;  // The refused message at which the connection stops.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_TERMS_H_
