// Whoever watches an endpoint at work, for a log or a trace.

#ifndef MPRUD_CORE_TRANSPORT_TRACER_H_
#define MPRUD_CORE_TRANSPORT_TRACER_H_

#include "core/base/counters.h"
#include "core/base/units.h"
#include "core/transport/endpoint.h"
#include "core/transport/event.h"

namespace mprud {

// It is called from within Progress() and Poll(), and must not call the endpoint.
class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  virtual ~Tracer() = default;

  // The least time between two looks at a connection whose paths stay as they are.
  virtual Duration interval() const = 0;

  // While a connection sends, when a path goes down or comes back, and before each event that is
  // the connection's own.
  virtual void OnLook(ConnectionId id, const ConnectionInfo& info, Time now) = 0;

  virtual void OnEvent(const Event& event, Time now) = 0;

  // After each turn that did any work.
  virtual void OnTurn(const RarePathCounts& rare, Time now) = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_TRACER_H_
