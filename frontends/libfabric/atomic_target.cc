#include "frontends/libfabric/atomic_target.h"

#include <cstring>

#include "frontends/libfabric/arithmetic.h"

namespace mprud::fabric {

std::optional<AtomicOutcome> CarryOut(const RegionTable& regions, const Header& header,
                                      std::span<const std::byte> body) {
  AtomicOrder order;
  if (body.size() < sizeof order) return std::nullopt;
  std::memcpy(&order, body.data(), sizeof order);
  body = body.subspan(sizeof order);
  const Arithmetic arithmetic = {order.datatype, order.op};
  const bool writes = arithmetic.op != FI_ATOMIC_READ;
  const bool fetches = (header.flags & Header::kFetches) != 0;
  const size_t arrays = (writes ? 1 : 0) + (arithmetic.compares() ? 1 : 0);
  if (!arithmetic.is_defined() || order.bytes > kMaxAtomicBytes ||
      order.bytes % arithmetic.size() != 0 || body.size() != arrays * order.bytes) {
    return std::nullopt;
  }

  Buffer target;
  const uint64_t rights = (writes ? FI_REMOTE_WRITE : 0) | (fetches ? FI_REMOTE_READ : 0);
  AtomicOutcome outcome = {regions.Reach(order.key, order.address, order.bytes, rights, target)};
  if (outcome.error != 0) return outcome;
  if (fetches) outcome.found.resize(order.bytes);
  std::vector<std::byte> copy;
  target.Read(0, target.length, copy);
  arithmetic.Apply(target.is_gpus ? copy.data() : static_cast<std::byte*>(target.data), order.bytes,
                   writes ? body.data() : nullptr,
                   arithmetic.compares() ? body.data() + order.bytes : nullptr,
                   fetches ? outcome.found.data() : nullptr);
  if (target.is_gpus && writes) target.Write(0, copy);
  return outcome;
}

}  // namespace mprud::fabric
