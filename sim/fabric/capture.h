// A pcap file of RoCEv2 frames over IPv4, with nanosecond timestamps. A frame's ICRC is right
// unless the packet was corrupted.

#ifndef MPRUD_SIM_FABRIC_CAPTURE_H_
#define MPRUD_SIM_FABRIC_CAPTURE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "sim/fabric/packet.h"

namespace ns3 {
class PcapFile;
}  // namespace ns3

namespace mprud::sim {

class Capture {
 public:
  explicit Capture(std::string path);
  ~Capture();

  void Write(Duration time, const Packet& packet);
  void Close();

  // The first failure to open, write or close the file.
  const Status& status() const { return status_; }

 private:
  void CheckFile();

  std::string path_;
  std::unique_ptr<ns3::PcapFile> file_;
  Status status_;
  std::vector<uint8_t> frame_;
  std::vector<uint8_t> masked_;  // The frame as the ICRC sees it.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_CAPTURE_H_
