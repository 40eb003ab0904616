#include "sim/fabric/deadlock.h"

#include <algorithm>
#include <cstddef>

namespace mprud::sim {
namespace {

// Takes out the links that resume once every queue but those of `paused` has drained.
size_t EraseResumable(std::vector<PausedLink>& paused) {
  std::map<uint32_t, uint64_t> stuck_bytes;
  for (const PausedLink& entry : paused) {
    for (const auto& [ingress, bytes] : entry.queued_bytes) stuck_bytes[ingress] += bytes;
  }
  return std::erase_if(paused, [&stuck_bytes](const PausedLink& entry) {
    return stuck_bytes[entry.link] <= entry.resume_at_bytes;
  });
}

}  // namespace

std::vector<uint32_t> FindDeadlock(std::vector<PausedLink> paused) {
  while (EraseResumable(paused) > 0) {
  }
  if (paused.empty()) return {};

  // Every link that is left waits for another that is, so a walk must come round.
  std::map<uint32_t, uint32_t> waits_for;
  for (const PausedLink& entry : paused) {
    for (const auto& [ingress, bytes] : entry.queued_bytes) waits_for[ingress] = entry.link;
  }
  std::vector<uint32_t> walk;
  uint32_t link = paused.front().link;
  for (; std::ranges::find(walk, link) == walk.end(); link = waits_for.at(link)) {
    walk.push_back(link);
  }
  return {std::ranges::find(walk, link), walk.end()};
}

}  // namespace mprud::sim
