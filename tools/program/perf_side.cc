#include "tools/program/perf_side.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "sim/measure/content.h"
#include "tools/program/perf_memory.h"

namespace mprud::tool {
namespace {

// Reads share their source. A few different ones are enough to show up a wrong address.
constexpr uint64_t kReadSlots = 4;

size_t HalfOfMemory() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) / 2 * sysconf(_SC_PAGESIZE);
}

uint32_t RightsFor(const PerfPlan& plan) {
  if (plan.is_atomic()) return MPRUD_REMOTE_ATOMIC;
  return plan.writes() ? MPRUD_REMOTE_WRITE : MPRUD_REMOTE_READ;
}

// In a region of its own, so that the peer reaches nothing else.
Status Expose(PerfSide& side, Session& session, uint64_t size, size_t available) {
  const uint64_t least = side.plan.writes() && !side.plan.latency ? 2 : 1;
  const Result<size_t> bytes = AreaFor(size, side.exposed_depth(), available, least);
  if (!bytes.ok()) return bytes.error();
  // In a ping-pong of plain writes it watches the memory, and otherwise looks only when told.
  const bool watches = side.plan.latency && side.plan.op == PerfOp::kWrite;
  const Result<Session::Buffer> memory =
      session.Allocate(*bytes, RightsFor(side.plan) | (watches ? 0 : MPRUD_ZERO_COPY_WRITES));
  if (!memory.ok()) return memory.error();
  std::ranges::fill(memory->bytes, kPoison);
  side.exposed_area = memory->bytes;
  side.key = mprud_region_key(memory->region);
  return {};
}

}  // namespace

uint64_t PerfSide::exposed_depth() const {
  if (plan.op == PerfOp::kRead) return kReadSlots;
  return plan.writes() && !plan.latency ? 2 * plan.tx_depth : 1;
}

Status CheckPlan(const PerfPlan& plan) {
  if (plan.is_atomic() && (plan.all_sizes || plan.size != PerfPlan::kAtomicSize)) {
    return Error{Code::kInvalidArgument,
                 fmt::format("--op {} works on 8 bytes, not on {}; leave out -s and -a",
                             kPerfOpNames[static_cast<size_t>(plan.op)],
                             plan.all_sizes ? "every size" : std::to_string(plan.size))};
  }
  if (plan.latency && plan.op == PerfOp::kWrite && !plan.all_sizes && plan.size == 0) {
    return Error{Code::kInvalidArgument,
                 "a write of 0 bytes cannot be seen to arrive; use -s 1, or --op write-imm"};
  }
  return {};
}

Status Equip(PerfSide& side, Session& session) {
  PerfPlan& plan = side.plan;
  if (Status status = CheckPlan(plan); !status.ok()) return status;
  // Receives, the others, the blanks that follow some of those, and notes share one queue.
  const uint64_t deepest = setup::kOperations / 4;
  plan.tx_depth = std::min(plan.tx_depth, plan.latency && !plan.is_ping_pong() ? 1 : deepest);
  // A receive is posted again before the send that it met has completed, so more would only wait.
  plan.rx_depth = std::min({plan.rx_depth, deepest, plan.latency ? 2 : plan.tx_depth + 1});

  const uint64_t size = SizesOf(plan).back();
  size_t available = std::min(session.memory_left(), HalfOfMemory());
  const bool both = side.sends() && side.receives();
  const bool one_sided = plan.op != PerfOp::kSend;
  // With one-sided operations the receives are small, and the exposed area needs the room.
  const Result<size_t> receive_bytes =
      AreaFor(side.ReceiveSize(size), side.receives() ? plan.rx_depth : 2,
              available / (one_sided ? 8 : (both ? 2 : 1)));
  if (!receive_bytes.ok()) return receive_bytes.error();
  available -= *receive_bytes;
  if (one_sided && side.receives()) {
    Status status = Expose(side, session, size, both ? available / 3 * 2 : available);
    if (!status.ok()) return status;
    available -= side.exposed_area.size();
  }
  const Result<size_t> send_bytes =
      side.sends() ? AreaFor(size, plan.tx_depth, available) : size_t{0};
  if (!send_bytes.ok()) return send_bytes.error();

  const Result<Session::Buffer> memory = session.Allocate(*send_bytes + *receive_bytes, 0);
  if (!memory.ok()) return memory.error();
  std::ranges::fill(memory->bytes, kPoison);  // Takes the page faults before the clock starts.
  side.send_area = memory->bytes.first(*send_bytes);
  side.receive_area = memory->bytes.subspan(*send_bytes, *receive_bytes);
  side.region = memory->region;
  return {};
}

}  // namespace mprud::tool
