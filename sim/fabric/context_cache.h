// A model of the cache in which a NIC keeps the state of its queue pairs: it holds so many, shared
// by both directions, and forgets the one that was used least recently. It is the same for every
// kind of NIC, and measures none.

#ifndef MPRUD_SIM_FABRIC_CONTEXT_CACHE_H_
#define MPRUD_SIM_FABRIC_CONTEXT_CACHE_H_

#include <cstdint>
#include <list>
#include <unordered_map>

namespace mprud::sim {

class ContextCache {
 public:
  // At least one.
  explicit ContextCache(uint32_t entries) : entries_(entries) {}

  // Whether the queue pair was in the cache. Afterwards it is.
  bool Use(uint32_t queue_pair) {
    const auto [place, missed] = places_.try_emplace(queue_pair);
    if (!missed) {
      recent_.splice(recent_.begin(), recent_, place->second);
      return true;
    }
    place->second = recent_.insert(recent_.begin(), queue_pair);
    if (recent_.size() > entries_) {
      places_.erase(recent_.back());
      recent_.pop_back();
    }
    return false;
  }

 private:
  uint32_t entries_;
  std::list<uint32_t> recent_;  // Latest first.
  std::unordered_map<uint32_t, std::list<uint32_t>::iterator> places_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_CONTEXT_CACHE_H_
