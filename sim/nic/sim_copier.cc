#include "sim/nic/sim_copier.h"

#include <chrono>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "backends/os/crew.h"
#include "sim/nic/hollow.h"
#include "sim/nic/nic_state.h"

namespace mprud::sim {
namespace {

constexpr int kGpuCallsInDelay = 4;

bool TouchesGpu(Memory to, Memory from) { return to.space() != 0 || from.space() != 0; }

}  // namespace

void SimCopier::Copy(Memory to, Memory from, size_t bytes) {
  if (bytes <= kAtOnceBytes && !TouchesGpu(to, from)) return CopyNow(to, from, bytes);
  MakeDue(CopyLater(to, from, bytes, 0));
  // Nothing else that is copied so is registered.
  if (from.is_staged() && to.key() != 0) queued_.back().is_for_stage = true;
}

void SimCopier::CheckPosted(std::span<const std::byte> entry) const {
  const uintptr_t begin = Memory(entry.data()).address();
  for (Ticket ticket = passed() + 1; ticket <= due(); ++ticket) {
    const Queued& one = queued_[ticket - passed() - 1];
    const auto overlaps = [&](Memory place) {
      return one.bytes > 0 && place.address() < begin + entry.size() &&
             begin < place.address() + one.bytes;
    };
    if (!overlaps(one.to) && !overlaps(one.from)) continue;
    return nic_->Report(Violation::Kind::kBadRequest,
                        "a request names bytes of a copy that is unfinished; wait for that first");
  }
}

void SimCopier::Forget() {
  originals_.clear();
  uses_gpu_ = false;
}

void SimCopier::CopyNow(Memory to, Memory from, size_t bytes) {
  if (TouchesGpu(to, from)) return Await(QueueForGpu(to, from, bytes));
  nic_->Spend(CostOf(bytes));
  Move(to, from, bytes);
}

Copier::Ticket SimCopier::CopyLater(Memory to, Memory from, size_t bytes, Ticket after) {
  if (TouchesGpu(to, from)) return QueueForGpu(to, from, bytes);
  SimCrew& crew = nic_->crew;
  const Time now = nic_->busy_until();
  if (uses_gpu_ || nic_->costs.cores == 1 ||
      (crew.HasFinished(after, now) && (bytes <= kAtOnceBytes || crew.IsBehind(now)))) {
    Await(after);
    CopyNow(to, from, bytes);
    return 0;
  }
  if (queued_.size() == os::Crew::kMostCopies) Await(passed() + 1);
  if (nic_->costs.copy_rate) nic_->Spend(SimCrew::kHandOver);
  const bool is_early = dice_.Below(4) == 0;
  if (is_early) {
    for (Ticket earlier = passed() + 1; earlier <= after; ++earlier) {
      Queued& one = queued_[earlier - passed() - 1];
      Move(one.to, one.from, std::exchange(one.bytes, 0));
    }
    Move(to, from, bytes);
  }
  queued_.push_back({to, from, is_early ? 0 : bytes});
  crew.AddCopy(TakeTicket(), after, std::chrono::round<Duration>(CostOf(bytes)),
               nic_->busy_until());
  return latest();
}

void SimCopier::Publish(Memory to, Memory from, size_t bytes) {
  if (to.space() == 0 || bytes == 0) {
    AwaitDue();
    return CopyNow(to, from, bytes);
  }
  MakeDue(QueueForGpu(to, from, bytes));
  const auto* first = reinterpret_cast<const std::byte*>(from.address());
  queued_.back().kept.assign(first, first + bytes);
  nic_->Spend(nic_->costs.gpu_delay / kGpuCallsInDelay);  // Its last word goes by itself.
}

// The host's side goes through pinned memory, and a copy that goes on from the last joins its call.
Copier::Ticket SimCopier::QueueForGpu(Memory to, Memory from, size_t bytes) {
  if (bytes == 0) return 0;
  if (!uses_gpu_) AwaitAll();
  uses_gpu_ = true;
  const bool is_within = to.space() != 0 && from.space() != 0;
  const uintptr_t begin = (to.space() != 0 ? to : from).address();
  if (std::exchange(joins_at_, is_within ? 0 : begin + bytes) != begin || is_within) {
    nic_->Spend(nic_->costs.gpu_delay / kGpuCallsInDelay);
  }
  if (!is_within) nic_->Spend(CostOf(bytes));
  queued_.push_back({to, from, bytes});
  return TakeTicket();
}

Copier::Ticket SimCopier::Finish(Ticket ticket) {
  if (uses_gpu_) {
    nic_->Spend(nic_->costs.gpu_delay);
    joins_at_ = 0;
    ticket = latest();
  } else {
    const Time end = nic_->crew.Finish(ticket, nic_->busy_until());
    nic_->Spend(end - nic_->busy_until());
    ticket = nic_->crew.Collect(end);
  }
  MoveUpTo(ticket);
  return ticket;
}

void SimCopier::MoveUpTo(Ticket ticket) {
  for (; queued_.size() > latest() - ticket; queued_.pop_front()) {
    const Queued& one = queued_.front();
    if (one.is_for_stage) {
      const std::span original(one.from.ToSend(0).address, one.bytes);
      originals_[one.to.ToSend(0).address] = {
          original.data(), nic_->observer != nullptr ? nic_->observer->OnRead(original) : Label{}};
    }
    Move(one.to, one.kept.empty() ? one.from : Memory(one.kept.data()), one.bytes);
  }
}

Processor::Work SimCopier::CostOf(size_t bytes) const {
  const std::optional<Rate> rate = nic_->costs.copy_rate;
  if (!rate) return {};
  return Processor::Work(
      std::llround(1000 * static_cast<double>(bytes) / rate->BytesIn(Duration(1))));
}

void SimCopier::Move(Memory to, Memory from, size_t bytes) {
  if (bytes == 0) return;
  const std::span<const std::byte> destination(to.ToSend(0).address, bytes);
  const std::span<const std::byte> source(from.ToSend(0).address, bytes);
  nic_->memory.Keep(destination);
  if (IsHollow(destination) && nic_->observer != nullptr) nic_->observer->OnHollowCopy(destination);
  if (!IsHollow(destination) && !IsHollow(source)) HostCopier::Copy(to, from, bytes);
}

}  // namespace mprud::sim
