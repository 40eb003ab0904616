// What a device of the operating system adds to the verbs abstraction: how it is asked for, a way
// to sleep until it has work, and an account of its addresses for pairing and for diagnosis.

#ifndef MPRUD_BACKENDS_OS_DEVICE_H_
#define MPRUD_BACKENDS_OS_DEVICE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/os/traffic_classes.h"
#include "core/base/result.h"
#include "core/verbs/address.h"
#include "core/verbs/device.h"

namespace mprud::os {

inline constexpr uint8_t kMaxServiceLevel = 15;

struct DeviceOptions {
  // "udp", or RDMA devices in the syntax of NCCL_IB_HCA. Empty for the best there is.
  std::string name;

  // The endpoint's contacts will be exactly these, in this order. Empty for those that a survey
  // finds.
  std::vector<verbs::Gid> addresses;

  std::optional<uint32_t> rdma_port;  // Only this port of each RDMA device, counted from 1.
  std::optional<uint32_t> gid_index;  // Only this entry of each port's GID table.
  uint16_t udp_port = 0;              // Tried first on each address. Otherwise any free one.
  uint8_t traffic_class = 0;          // Of priority 0: DSCP and ECN, as in the IP header.
  uint8_t service_level = 0;          // Of priority 0.
  bool can_sleep = false;             // Event mode. Without it, Arm() always answers false.
  PriorityDscp priority_dscp = kUsualDscp;
  bool ecn = true;  // Without it, switches drop where they would have marked.

  // A NIC's writes to memory may pass each other. Must be off for `reverse` placement, which needs
  // a later datagram to overwrite an earlier one's GRH.
  bool relaxed_ordering = true;
};

// An address that a path could start from.
struct Candidate {
  verbs::Gid gid{};
  uint8_t prefix_bits = 128;  // Of its subnet, counted in the GID: 10.0.0.1/24 has 120.
  uint32_t mtu = 0;           // The largest payload of a datagram.
  std::string port;           // For people: "eth0", or "mlx5_0:1".
  // Many paths from here take many routes, and the device is fast enough to gain by them.
  bool spreads = false;
};

struct Finding {
  enum class Severity : uint8_t { kFine, kWarning, kProblem };

  Severity severity = Severity::kFine;
  std::string subject;  // "mlx5_0:1", "memlock".
  std::string fact;     // What was found, with its value.
  std::string advice;   // What to do. Empty only if it is fine.
};

// What a backend would use, best first, and why. With no candidate, a finding gives the cause.
struct Survey {
  std::vector<Candidate> candidates;
  std::vector<Finding> findings;
  std::string one_route;  // A warning, if all paths from these candidates would take one route.
};

// The kernel does the work of such a device, on whichever processor is free.
inline void DescribeAsSoftware(verbs::DeviceInfo& info) {
  info.batch_bytes = 512 << 10;
  info.jitter = std::chrono::milliseconds(4);
}

inline Status CheckPriority(const verbs::Route& route) {
  if (route.priority < verbs::kPriorities) return {};
  return Error{Code::kInvalidArgument,
               "the priority is " + std::to_string(route.priority) + "; use 0 to 7"};
}

class Crew;

struct GpuPages {
  verbs::Space space;
  int dma_buf;  // Begins with the page of the first byte. Negative if there is none.
};

// Any thread may register memory, or free a region, beside the thread that has the device.
class Device : public verbs::Device {
 public:
  explicit Device(const DeviceOptions& options = {})
      : traffic_classes_(options.traffic_class, options.priority_dscp, options.ecn) {}

  TrafficClasses& traffic_classes() { return traffic_classes_; }

  // Slow. Whether a device that may does reach a GPU's memory is known only by trying.
  virtual bool may_reach_gpus() const { return false; }
  virtual Result<std::unique_ptr<verbs::MemoryRegion>> RegisterGpu(
      std::span<const std::byte> /*bytes*/, verbs::Access /*access*/, const GpuPages& /*pages*/) {
    return Error{Code::kDeviceFailure, "the device is made of software"};
  }

  // Lets it hand work to the crew, which must outlive its queue pairs.
  virtual void Hire(Crew& /*crew*/) {}

  // Asks that descriptor() become readable at the next completion or event. False if there may be
  // one already: poll again instead of sleeping. Call it before every sleep.
  virtual bool Arm() = 0;
  virtual int descriptor() const = 0;

 private:
  TrafficClasses traffic_classes_;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_DEVICE_H_
