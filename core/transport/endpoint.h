// An endpoint: one poll loop with its queue pairs and pools, serving many connections.
//
// It has no clock, thread or I/O of its own. Calls only queue work; Progress() does it, and
// Poll() hands out the results:
//
//   endpoint->Progress(now);
//   for (const Event& event : events.first(endpoint->Poll(events))) Handle(event);
//   // Repeat when the device has a completion or an event, or at next_deadline().
//
// Every operation that was accepted gets exactly one event. Until then its buffer belongs to the
// endpoint, and afterwards neither the endpoint nor the device touches it. The Nth send meets the
// peer's Nth receive. Receives of a connection complete in the order posted, and so do all its
// other operations, which also take effect at the peer in that order. Overlapping one-sided
// operations of different connections take effect one after the other. One whose peer falls silent
// while others wait lets them pass, and is carried out again from its start. Until then, reads can
// see the part of a write above 16 KiB that had come.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/counters.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/config.h"
#include "core/transport/event.h"
#include "core/transport/work.h"
#include "core/verbs/device.h"
#include "core/wire/endpoint_address.h"

namespace mprud {

class Tracer;

struct ConnectionInfo {
  ConnectionCounters counters;
  uint8_t priority = 0;

  // The peer's, once its request is whole. Path i leads to entry i, modulo their number.
  std::vector<Contact> peer;

  // Both are forgotten when the connection has been idle for EndpointConfig::idle_after.
  std::vector<PathCounters> paths;
  std::vector<std::byte> private_data;  // What the peer gave to Connect(), Accept() or Reject().
  uint64_t posted_bytes = 0;            // Of messages to send, and not delivered yet.
  ConnectionId id;
};

class Endpoint {
 public:
  static constexpr size_t kMaxPrivateData = 196;

  // The device must outlive the endpoint.
  static Result<std::unique_ptr<Endpoint>> Create(verbs::Device& device,
                                                  const EndpointConfig& config);

  // Drops every connection with no event and no word to its peer, and gives all buffers back.
  ~Endpoint();

  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  const EndpointAddress& address() const;

  // Each call makes a connection of its own, also when the peer is connecting to us. Operations
  // may be posted as soon as Connect() or Accept() has returned.
  Result<ConnectionId> Connect(const EndpointAddress& peer,
                               std::span<const std::byte> private_data = {},
                               const ConnectionOptions& options = {});
  Status Accept(ConnectionId id, std::span<const std::byte> private_data = {},
                const ConnectionOptions& options = {});
  Status Reject(ConnectionId id, std::span<const std::byte> private_data = {});

  // Replaces these two of its options. Operations of the peer's that have begun are not affected.
  Status Change(ConnectionId id, bool patient, uint8_t denied);

  // Neither side takes new operations. Sends already posted on either side are still delivered
  // into receives already posted, and the rest end as kCancelled. A peer that has not closed may
  // go on posting receives for our sends, but if none is delivered for peer_timeout and no data
  // moves, the connection is aborted.
  Status Close(ConnectionId id);

  // Ends the connection at once. Its operations end as kCancelled.
  Status Abort(ConnectionId id);

  // The bytes must lie in `region`, which may be null for up to kMaxUnregistered. A receive needs a
  // writable region, and may be left with anything in the bytes that the message covers if it
  // fails.
  Status Send(ConnectionId id, std::span<const std::byte> message,
              const verbs::MemoryRegion* region, uint64_t tag);
  Status Receive(ConnectionId id, std::span<std::byte> buffer, const verbs::MemoryRegion* region,
                 uint64_t tag);

  // One that the peer refuses fails alone, unless the connection stops at a failure.
  Status Post(ConnectionId id, const Work& work);

  // For the next message on any connection that shares the receives of that pool.
  Status ReceiveShared(std::span<std::byte> buffer, const verbs::MemoryRegion* region, uint64_t tag,
                       uint16_t pool = 0);

  // Ends the oldest receive with this tag that no message has taken, as kCancelled and out of its
  // turn. With no id, one of that pool. False if there is none.
  bool CancelReceive(std::optional<ConnectionId> id, uint64_t tag, uint16_t pool = 0);

  // Slow. The connections that hold the shared receives with these tags, which are sorted.
  std::vector<ConnectionId> TakersOf(std::span<const uint64_t> tags) const;

  // Slow the first time. It must have succeeded before a region with a staged key is used.
  Status OpenStages();

  // The region must stay registered until Withdraw() has returned, or the endpoint is gone.
  Status Expose(const Exposure& exposure);

  // Afterwards nothing touches the region on a peer's behalf. Operations on it that have not taken
  // effect fail as kWrongKey, and reads that have are answered from a copy. Slow if there are any.
  // Where the copies would exceed the region by 256 MiB, the connection ends as kDeviceFailure.
  void Withdraw(uint64_t key);

  // One bounded turn of the loop. `now` must not go backwards.
  void Progress(Time now);

  // Fills the front of `out` and returns how many. A connection's id stays good for Inspect()
  // until the first Progress() after its kClosed was polled.
  size_t Poll(std::span<Event> out);

  // When Progress() is due even if the device stays quiet: kAtOnce, a time, or kNever. Any call
  // on the endpoint may bring it forward.
  Time next_deadline() const;

  // The caller has slept, or is about to, from then until the next Progress(). Otherwise that time
  // passes for work, and the connections blame the processor or the program.
  void Rest(Time from);

  // Null for none. It must outlive its use.
  void set_tracer(Tracer* tracer);

  Result<ConnectionInfo> Inspect(ConnectionId id) const;
  EndpointCounters counters() const;

  // Slow. The sums over every connection that there has been.
  ConnectionCounters totals() const;

  // Slow. Up to `most` of the connections that have sent most bytes, in that order. Of those that
  // are gone, only the first is remembered.
  std::vector<ConnectionInfo> Busiest(size_t most) const;

 private:
  class Engine;

  explicit Endpoint(std::unique_ptr<Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_H_
