// Finds paused links that wait for each other. It names a ring only if nothing else that drains
// could resume any link of it, so congestion, however long, is never taken for a deadlock.

#ifndef MPRUD_SIM_FABRIC_DEADLOCK_H_
#define MPRUD_SIM_FABRIC_DEADLOCK_H_

#include <cstdint>
#include <map>
#include <vector>

namespace mprud::sim {

struct PausedLink {
  uint32_t link = 0;
  uint64_t resume_at_bytes = 0;  // It resumes once the far end holds no more of its bytes than so.
  std::map<uint32_t, uint64_t> queued_bytes;  // That wait for it, by the link that brought them.
};

// Links of which each waits for the next, and the last for the first. Empty if there are none.
std::vector<uint32_t> FindDeadlock(std::vector<PausedLink> paused);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_DEADLOCK_H_
