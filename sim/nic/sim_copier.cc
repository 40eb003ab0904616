#include "sim/nic/sim_copier.h"

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>

#include "sim/nic/hollow.h"
#include "sim/nic/nic_state.h"

namespace mprud::sim {

bool SimCopier::Account(Memory to, Memory from, size_t bytes) {
  if (bytes == 0) return false;
  if (const std::optional<Rate> rate = nic_->costs.copy_rate) {
    const double picoseconds = 1000 * static_cast<double>(bytes) / rate->BytesIn(Duration(1));
    nic_->Spend(Processor::Work(std::llround(picoseconds)));
  }
  const std::span<const std::byte> destination(to.ToSend(0).address, bytes);
  const std::span<const std::byte> source(from.ToSend(0).address, bytes);
  nic_->memory.Keep(destination);
  if (IsHollow(destination) && nic_->observer != nullptr) nic_->observer->OnHollowCopy(destination);
  return !IsHollow(destination) && !IsHollow(source);
}

}  // namespace mprud::sim
