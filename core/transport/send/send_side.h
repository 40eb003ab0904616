// What the senders of all an endpoint's connections share.

#ifndef MPRUD_CORE_TRANSPORT_SEND_SEND_SIDE_H_
#define MPRUD_CORE_TRANSPORT_SEND_SEND_SIDE_H_

#include <cstdint>
#include <vector>

#include "core/base/counters.h"
#include "core/base/pool.h"
#include "core/placement/copier.h"
#include "core/recovery/ledger.h"
#include "core/transport/attention.h"
#include "core/transport/operation.h"
#include "core/transport/peer.h"
#include "core/transport/send/rota.h"
#include "core/transport/setting.h"

namespace mprud {

struct SendSide {
  static constexpr uint32_t kUsualTransmissions = 32768;

  Rota& rota(uint32_t port, uint8_t priority) {
    return rotas[port * verbs::kPriorities + priority];
  }

  const Setting& setting;
  const Attention& attention;
  const EndpointCounters& counters;
  const Peers& peers;
  Operations& operations;
  Copier& copier;

  Pool<Transmission> transmissions{setting.config.transmissions, kUsualTransmissions};
  uint32_t sending = 0;  // Streams with messages on their way out,

  uint32_t held = 0;  // and those whose receiver has no receive, range or room for them.

  Time lost_at = kAtOnce;  // When any of them last sent something again.

  std::vector<Rota> rotas = std::vector<Rota>(setting.device.ports.size() * verbs::kPriorities);
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_SEND_SIDE_H_
