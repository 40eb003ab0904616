// The fabric's account of packet events, from which its figures and its digest come. It ignores
// everything before Open(), and its memory does not grow with the length of a run.

#ifndef MPRUD_SIM_FABRIC_TALLY_H_
#define MPRUD_SIM_FABRIC_TALLY_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "sim/fabric/figures.h"
#include "sim/fabric/outages.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/picoseconds.h"
#include "sim/fabric/prefetch.h"
#include "sim/nic/config.h"

namespace mprud::sim {

enum class PacketEvent : uint8_t {
  kSent,        // By a host.
  kMarked,      // With ECN.
  kCarried,     // It reached the far end.
  kBufferFull,  // This and the rest end the packet.
  kFoundDown,   // It entered a link that was down.
  kLost,        // To a fault of chance, or because the link went down under it.
  kNoRoute,     // At the far end.
  kNicFull,     // The NIC at the far end had stalled, and its buffer was full.
};

class Tally {
 public:
  // `outages` has an entry for each link.
  void Open(Picoseconds origin, std::vector<Outages> outages);

  bool open() const { return open_; }
  Picoseconds origin() const { return origin_; }
  uint64_t payload_bytes_arrived() const { return payload_bytes_arrived_; }

  void Record(Picoseconds now, uint32_t link, const Packet& packet, PacketEvent event);

  // What the NIC did with the packet that was carried last.
  void RecordArrival(Picoseconds now, const Packet& packet, Arrival arrival);

  // A pause or resume frame has reached the port that feeds `link`.
  void RecordPause(Picoseconds now, uint32_t link, Picoseconds until);

  void RecordQueue(uint32_t link, uint64_t bytes);
  void RecordCacheMiss(uint32_t link);
  [[gnu::always_inline]] void Prefetch(uint32_t link) const {
    if (open_) PrefetchObject(accounts_[link]);
  }

  FabricFigures Figures(Picoseconds now, size_t links) const;

 private:
  struct LinkAccount {
    LinkFigures figures;  // Without its outages, and with a series that may end early.
    Outages outages;
    Picoseconds next_down;  // The first since payload last crossed.
    Picoseconds paused{};   // Up to `paused_until`, which may be to come.
    Picoseconds paused_until{};
  };

  using Series = std::vector<uint64_t>;  // It may end early.

  void AddToDigest(Picoseconds now, uint32_t link, const Packet& packet, PacketEvent event);
  void RecordPayloadCarried(Picoseconds now, LinkAccount& account, const Datagram& datagram);
  Series* PathSeriesOf(const Packet& packet);
  void AddToSeries(Picoseconds now, Series& series, uint32_t bytes);
  void DoubleSeriesStep();
  void ListSeries(FabricFigures& all) const;
  void ListOutages(Picoseconds now, const Outages& outages, LinkFigures& figures) const;

  bool open_ = false;
  Picoseconds origin_{};
  std::vector<LinkAccount> accounts_;
  uint64_t packets_ = 0;
  uint64_t payload_bytes_sent_ = 0;
  uint64_t payload_bytes_arrived_ = 0;
  uint64_t digest_ = 0;

  std::optional<Picoseconds> series_start_;
  Picoseconds series_step_ = std::chrono::microseconds(1);
  Series arrived_series_;
  std::array<std::map<std::optional<Forks>, Series>, kTracedFlows> path_series_;  // As PathSeries.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_TALLY_H_
