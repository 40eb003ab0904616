// What the device says that it can do.

#ifndef MPRUD_FRONTENDS_VERBS_LIMITS_H_
#define MPRUD_FRONTENDS_VERBS_LIMITS_H_

#include <cstdint>

#include "frontends/include/mprud/mprud.h"

namespace mprud::preload {

inline constexpr uint8_t kPort = 1;
inline constexpr uint32_t kMaxQueuePairs = 4096;
inline constexpr uint32_t kMaxSharedQueues = 1024;
inline constexpr uint32_t kMaxRequests = 16384;  // In one work queue.
inline constexpr uint32_t kMaxEntries = MPRUD_MAX_PARTS;
inline constexpr uint32_t kMaxInline = 1024;
static_assert(kMaxInline <= MPRUD_MAX_INJECT);
inline constexpr uint32_t kMaxMessage = uint32_t{1} << 31;
inline constexpr uint32_t kMaxDatagram = 4096;
inline constexpr int kMaxCompletions = (1 << 22) - 1;
inline constexpr uint32_t kVectors = 256;  // Of completions. They are all the same.

// Well below the devices' own limits, since the endpoint needs some too.
inline constexpr int kMaxRegions = 1 << 17;
inline constexpr uint64_t kMaxRegionBytes = uint64_t{1} << 46;

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_LIMITS_H_
