// Compares a message that has arrived with what was sent.

#ifndef MPRUD_SIM_CHECK_DELIVERY_H_
#define MPRUD_SIM_CHECK_DELIVERY_H_

#include <cstdint>

#include "sim/check/buffer_ring.h"
#include "sim/check/findings.h"
#include "sim/measure/content.h"

namespace mprud::sim {

struct ByteFigures {
  ByteFigures& operator+=(const ByteFigures& more) {
    delivered += more.delivered;
    wrong += more.wrong;
    in_place += more.in_place;
    return *this;
  }

  uint64_t delivered = 0;
  uint64_t wrong = 0;
  uint64_t in_place = 0;  // Put home by the NIC, and not overwritten by it since.
};

// `size` is what the transport says it has delivered. A message that is right goes to `content`.
ByteFigures CheckDelivery(Content& content, const Buffer& buffer, uint64_t size,
                          Findings& findings);

// Objects if a buffer that was only to be read no longer holds its message.
void CheckUnchanged(const Content& content, const Buffer& buffer, Findings& findings);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_DELIVERY_H_
