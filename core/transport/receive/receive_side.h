// What the receivers of all an endpoint's connections share.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVE_SIDE_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVE_SIDE_H_

#include <cstdint>

#include "core/base/counters.h"
#include "core/base/random.h"
#include "core/placement/buffer_pool.h"
#include "core/placement/copier.h"
#include "core/transport/operation.h"
#include "core/transport/queues/lane_pool.h"
#include "core/transport/receive/receive_pools.h"
#include "core/transport/receive/regions.h"
#include "core/transport/setting.h"
#include "core/wire/report.h"

namespace mprud {

struct ReceiveSide {
  // Whether the reports of this turn wait for the caller's answer.
  bool awaits_answer() const {
    return setting.config.answers_first && !(setting.config.prompts_one_sided && regions.is_served);
  }

  const Setting& setting;
  const EndpointCounters& counters;
  Random& random;
  Operations& operations;
  Copier& copier;
  BufferPool& buffers;
  LanePool& lanes;

  Regions regions;
  ReceivePools pools;
  wire::ReportWriter report;
  uint32_t held = 0;                 // Streams that wait for a receive, a range or room.
  bool has_caller_answered = false;  // It has seen all that was delivered, and could answer it.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVE_SIDE_H_
