// For each byte of a region, a list of the things that cover it. Neighbours with equal lists are
// kept as one stretch.

#ifndef MPRUD_SIM_CHECK_LAYERS_H_
#define MPRUD_SIM_CHECK_LAYERS_H_

#include <cstdint>
#include <iterator>
#include <map>
#include <vector>

namespace mprud::sim {

template <typename T>
class Layers {
 public:
  using List = std::vector<T>;

  const List& At(uint64_t offset) const { return std::prev(lists_.upper_bound(offset))->second; }

  // Calls visit(begin, end, list) for each stretch of [begin, end). It may change the list.
  template <typename Visit>
  void ForEach(uint64_t begin, uint64_t end, const Visit& visit) {
    if (begin >= end) return;
    const auto first = Split(begin);
    const auto last = Split(end);
    for (auto at = first; at != last; ++at) visit(at->first, std::next(at)->first, at->second);
    for (auto at = first, stop = std::next(last); at != stop;) {
      const bool joins = at != lists_.begin() && std::prev(at)->second == at->second;
      at = joins ? lists_.erase(at) : std::next(at);
    }
  }

 private:
  auto Split(uint64_t offset) { return lists_.try_emplace(offset, At(offset)).first; }

  std::map<uint64_t, List> lists_ = {{0, {}}};  // By the first byte.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_LAYERS_H_
