// The buffers that a NIC may still touch, for the checkers to ask about. No two overlap.

#ifndef MPRUD_SIM_BASELINE_RANGES_H_
#define MPRUD_SIM_BASELINE_RANGES_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>

namespace mprud::sim::rc {

class Ranges {
 public:
  void Add(std::span<const std::byte> bytes) {
    if (!bytes.empty()) begins_.emplace(std::to_address(bytes.end()), bytes.data());
  }

  void Remove(std::span<const std::byte> bytes) {
    if (!bytes.empty()) begins_.erase(std::to_address(bytes.end()));
  }

  bool Overlaps(std::span<const std::byte> bytes) const {
    const auto range = begins_.upper_bound(bytes.data());
    return !bytes.empty() && range != begins_.end() &&
           std::less()(range->second, std::to_address(bytes.end()));
  }

 private:
  std::map<const std::byte*, const std::byte*> begins_;  // By their ends.
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_RANGES_H_
