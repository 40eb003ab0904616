// The one door through which a stream's data leaves.
//
// A datagram needs room in its path's share of the window, in the send queue and in the ledger.
// Whatever is sent must be entered in all three, so that is done in one place.

#ifndef MPRUD_CORE_TRANSPORT_SEND_OUTLET_H_
#define MPRUD_CORE_TRANSPORT_SEND_OUTLET_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/path/path_set.h"
#include "core/recovery/lane_feed.h"
#include "core/recovery/ledger.h"
#include "core/transport/queues/routes.h"

namespace mprud {

class Outlet {
 public:
  struct Departure {
    uint32_t path;
    bool is_repair;
    Time now;
  };

  Outlet(Routes& routes, wire::Channel channel, PathSet& paths, Ledger& ledger, uint32_t mtu,
         uint32_t chunk_bytes)
      : routes_(routes),
        paths_(paths),
        ledger_(ledger),
        mtu_(mtu),
        chunk_bytes_(chunk_bytes),
        channel_(channel) {}

  // Whether something was held back by the endpoint's queues, rather than by a window.
  bool TakeBlocked() { return std::exchange(blocked_, false); }

  // Whole chunks that the path may take now, within its share or within `bytes`.
  uint32_t ChunkRoom(uint32_t path, Time now) {
    return ChunksWithin(paths_.load().Room(path, now), path);
  }
  uint32_t ChunksWithin(double bytes, uint32_t path) {
    if (bytes <= 0) return 0;
    return std::min(1 + static_cast<uint32_t>(bytes) / (chunk_bytes_ + kDatagramOverhead),
                    QueueRoom(path));
  }

  // Datagrams that the queues have room for, whatever the window.
  uint32_t QueueRoom(uint32_t path) {
    const uint32_t room = std::min(routes_.queue(path).room(), ledger_.room());
    blocked_ |= room == 0;
    return room;
  }

  // The next of `candidates`, in turn, with room for a segment or for both pieces of a chunk.
  std::optional<uint32_t> PickPath(IndexSet candidates, Time now);

  // One that has the same queue pair as the last, whatever its share. Segments then overtake each
  // other only in the network, and not in a device that has hundreds waiting.
  std::optional<uint32_t> PickPathInOrder(IndexSet candidates, Time now);

  uint32_t last_picked() const { return turn_; }
  bool CanSendShared(uint32_t path, Time now);

  void SendChunks(uint32_t path, uint32_t lane, const LaneFeed& feed,
                  const LaneFeed::Stretch& chunks, bool is_repair, Time now);
  void SendFiller(uint32_t path, uint32_t lane, const LaneFeed& feed, Time now);
  void SendPieces(uint32_t path, ChunkNumber chunk, Memory home, bool is_repair, Time now);

  // Returns room for up to `most` bytes after the Header. They end at `end`, `copied` of them are
  // users' bytes, and `payload` follows them.
  std::byte* BeginSegment(wire::Type type, uint32_t path, size_t most);
  void EndSegment(const Departure& departure, SegmentNumber number, const std::byte* end,
                  uint32_t copied, const verbs::SendEntry& payload);

 private:
  bool HasRoomForShared(uint32_t path);
  uint16_t MostAhead(uint32_t path) const {
    return paths_.is_sprayed() ? routes_.transmitter().MostAhead(routes_.queue(path)) : 0;
  }
  void Enter(Transmission::Kind kind, uint32_t path, uint32_t lane, uint64_t name, uint32_t bytes,
             uint32_t payload, bool is_repair, Time now);

  Routes& routes_;
  PathSet& paths_;
  Ledger& ledger_;
  uint32_t mtu_;
  uint32_t chunk_bytes_;
  uint32_t turn_ = 0;
  verbs::SendRequest* segment_ = nullptr;  // Begun, and not ended.
  wire::Channel channel_;
  bool blocked_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_OUTLET_H_
