// The fabric's account of packet events, from which its figures and its digest come. It ignores
// everything before Open(), and its memory does not grow with the length of a run.

#ifndef MPRUD_SIM_FABRIC_LEDGER_H_
#define MPRUD_SIM_FABRIC_LEDGER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "sim/fabric/figures.h"
#include "sim/fabric/outages.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/picoseconds.h"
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
};

class Ledger {
 public:
  // `outages` has an entry for each link.
  void Open(Picoseconds origin, std::vector<Outages> outages);

  bool open() const { return open_; }
  Picoseconds origin() const { return origin_; }

  void Record(Picoseconds now, uint32_t link, const Packet& packet, PacketEvent event);

  // What the NIC did with the packet that was carried last.
  void RecordArrival(Arrival arrival);

  void RecordQueue(uint32_t link, uint64_t bytes);

  FabricFigures Figures(Picoseconds now, size_t links) const;

 private:
  struct LinkAccount {
    LinkFigures figures;  // Without its outages, and with a series that may end early.
    Outages outages;
    Picoseconds next_down;  // The first since payload last crossed.
  };

  void AddToDigest(Picoseconds now, uint32_t link, const Packet& packet, PacketEvent event);
  void RecordPayloadCarried(Picoseconds now, LinkAccount& account, const Datagram& datagram);
  void DoubleSeriesStep();
  void ListOutages(Picoseconds now, const Outages& outages, LinkFigures& figures) const;

  bool open_ = false;
  Picoseconds origin_{};
  std::vector<LinkAccount> accounts_;
  uint64_t packets_ = 0;
  uint64_t payload_bytes_sent_ = 0;
  uint64_t digest_ = 0;

  std::optional<Picoseconds> series_start_;
  Picoseconds series_step_ = std::chrono::microseconds(1);
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_LEDGER_H_
