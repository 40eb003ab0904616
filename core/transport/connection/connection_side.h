// What all of an endpoint's connections share, beyond what their two halves do.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_CONNECTION_SIDE_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_CONNECTION_SIDE_H_

#include <cstdint>

#include "core/base/counters.h"
#include "core/transport/attention.h"
#include "core/transport/connection/leisure.h"
#include "core/transport/operation.h"
#include "core/transport/peer.h"
#include "core/transport/queues/ports.h"
#include "core/transport/receive/receive_side.h"
#include "core/transport/send/send_side.h"
#include "core/transport/setting.h"
#include "core/transport/tracer.h"

namespace mprud {

struct ConnectionSide {
  const Setting& setting;
  const Attention& attention;
  EndpointCounters& counters;
  Operations& operations;
  Ports& ports;
  Peers& peers;
  SendSide& sending;
  ReceiveSide& receiving;

  uint32_t connecting = 0;  // Those whose request has gone out, and has no answer yet.
  bool has_many_half_open = false;
  Leisure leisure;
  Tracer* tracer = nullptr;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_CONNECTION_SIDE_H_
