// Takes what has arrived off the device, and hands each datagram to its connection.
//
// A datagram that has none is counted and dropped. If it says where it came from, it is answered
// too, so that a peer learns at once of a restart or of another version. Each such answer needs an
// address handle, so they are rationed. With a key, so are the answers of the device's notices.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_DISPATCHER_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_DISPATCHER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/base/units.h"
#include "core/transport/endpoint/connection_table.h"
#include "core/transport/endpoint/resources.h"

namespace mprud {

class Dispatcher {
 public:
  Dispatcher(Resources& resources, ConnectionTable& connections)
      : resources_(resources), connections_(connections) {}

  struct Polled {
    bool any = false;
    bool more = false;
    bool is_request = false;  // It was a few segments, and they have filled a receive.
  };

  // Only with `expects_request` does it look for one. A report behind that waits for the next call.
  Polled Poll(bool expects_request, Time now);

  // Takes that report now, as having come at `when`. False if there is none.
  bool TakePostponed(Time when);

  // The system said at `when` that nobody listens where a datagram went.
  void OnRefused(const verbs::DeviceEvent& event, Time when);

 private:
  // A datagram on a shared queue.
  struct Datagram {
    const verbs::Completion& completion;
    std::span<const std::byte, verbs::kGrhBytes> grh;
    wire::Header header;
    wire::Bytes body;
  };

  void Refill(Time now);
  void CountCopies(std::span<const verbs::Completion> completions);
  void Dispatch(std::span<const verbs::Completion> completions, Time now);
  bool DispatchRequest(std::span<const verbs::Completion> completions, Time now);
  void OnShared(const verbs::Completion& completion, Time now);
  void OnConnect(const Datagram& datagram, Time now);
  void OnStale(const Datagram& datagram, Time now);
  void Answer(const Datagram& datagram, const wire::Origin& origin, wire::Type type,
              wire::Bytes body, Time now);
  [[gnu::cold]] void OnUnreadable(const verbs::Completion& completion, wire::Bytes bytes, Time now);
  void OnNotice(const verbs::Completion& completion, wire::Bytes bytes, Time now);
  std::optional<verbs::Route> RouteBack(const verbs::Completion& completion,
                                        wire::Bytes bytes) const;

  Resources& resources_;
  ConnectionTable& connections_;
  std::optional<verbs::Completion> postponed_;
  bool had_request_ = false;       // In the last Poll(), which then posted no buffers.
  int copying_ = 0;                // Recent bursts of long segments alone, less the other bursts.
  Time next_short_turn_ = kNever;  // At the latest.
  Time answers_paid_until_ = kAtOnce;
  Time challenges_paid_until_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_DISPATCHER_H_
