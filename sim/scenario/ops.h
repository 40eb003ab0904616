// What the messages of a flow are: sends, one-sided operations, or several kinds in turn.

#ifndef MPRUD_SIM_SCENARIO_OPS_H_
#define MPRUD_SIM_SCENARIO_OPS_H_

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mprud::sim {

enum class Op : uint8_t { kSend, kWrite, kWriteImm, kRead, kFetchAdd, kCompareSwap };

constexpr bool IsWrite(Op op) { return op == Op::kWrite || op == Op::kWriteImm; }
constexpr bool IsAtomic(Op op) { return op == Op::kFetchAdd || op == Op::kCompareSwap; }
// Its outcome is known only to the end that started it.
constexpr bool IsAnswered(Op op) { return op == Op::kRead || IsAtomic(op); }
constexpr bool TakesReceive(Op op) { return op == Op::kSend || op == Op::kWriteImm; }

struct Ops {
  Op of(uint64_t message) const { return turns[message % turns.size()]; }
  bool has(Op op) const { return std::ranges::count(turns, op) > 0; }
  bool has_only(Op op) const { return std::ranges::count(turns, op) == std::ssize(turns); }
  bool has_writes() const { return std::ranges::any_of(turns, IsWrite); }
  bool has_atomics() const { return std::ranges::any_of(turns, IsAtomic); }
  bool has_answers() const { return std::ranges::any_of(turns, IsAnswered); }
  // Writes or reads. Atomics reach a word of their own.
  bool has_one_sided() const { return has_writes() || has(Op::kRead); }

  friend bool operator==(const Ops&, const Ops&) = default;

  std::vector<Op> turns = {Op::kSend};  // At least one.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_OPS_H_
