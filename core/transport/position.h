// What a half of a connection is built from.
//
// A half holds much while data flows, and next to nothing between messages: its Position, which is
// the next number of each kind. So a new connection, one that has been idle and one that begins
// again all start alike. Its Ties are what it shares with the connection's other halves.

#ifndef MPRUD_CORE_TRANSPORT_POSITION_H_
#define MPRUD_CORE_TRANSPORT_POSITION_H_

#include <array>
#include <cstdint>

#include "core/base/counters.h"
#include "core/transport/peer.h"
#include "core/transport/queues/routes.h"
#include "core/transport/work.h"
#include "core/wire/format.h"

namespace mprud {

// The next number of each kind, or for wishes and reports the latest.
struct Numbers {
  static Numbers From(uint32_t first) { return {first, first, first, first, first}; }

  uint32_t message;
  uint32_t segment;
  uint32_t chunk;
  uint32_t wish;
  uint32_t report;
};

struct Position {
  Numbers numbers;
  uint32_t segment_limit;  // As last told.
  uint32_t reply_path;
  uint16_t mtu_cut = 0;  // How far the route's MTU lies below that of the handshake.
  uint8_t epoch = 0;
  bool is_forecast = false;  // The receiver may grant chunks before they are announced.

  // Where a stream goes on from, in its next epoch.
  Position Restarted(uint16_t start, uint32_t cut) const {
    const uint32_t first = uint32_t{start} << 16;
    return {{numbers.message, first, first, first, first},
            first,
            reply_path,
            static_cast<uint16_t>(cut),
            static_cast<uint8_t>(epoch + 1),
            is_forecast};
  }
};

struct Positions {
  // `path` is one over which the peer has been heard.
  static Positions First(const wire::Terms& own, const wire::Terms& peer, uint32_t path) {
    const Position out{Numbers::From(own.first_sequence), own.first_sequence + peer.credit, path};
    const Position in{Numbers::From(peer.first_sequence), peer.first_sequence + own.credit, 0};
    Positions first{{out, out}, {in, in}};
    for (const wire::Stream stream : {wire::kRequests, wire::kAnswers}) {
      first.sending[stream].is_forecast = peer.Forecasts(stream);
      first.receiving[stream].is_forecast = own.Forecasts(stream);
    }
    return first;
  }

  std::array<Position, wire::kStreams> sending;
  std::array<Position, wire::kStreams> receiving;
};

// What all halves of one connection have in common.
struct Ties {
  uint32_t MtuAt(const Position& position) const { return mtu - position.mtu_cut; }
  uint32_t ChunkBytesAt(const Position& position) const { return MtuAt(position) - chunk_margin; }

  Routes& routes;
  ConnectionCounters& counters;
  RarePathCounts& rare;
  const ConnectionOptions& options;
  Seat& seat;
  uint32_t mtu;  // Both are of the handshake.
  uint32_t chunk_margin;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_POSITION_H_
