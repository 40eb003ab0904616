#include "tools/setup/endpoint.h"

#include <fmt/format.h>

#include <string>

#include "backends/os/interfaces.h"
#include "core/text/placement_names.h"

namespace mprud::setup {
namespace {

// One for the connection, and some for requests that it refuses.
constexpr uint32_t kConnections = 8;

// An idle connection would forget the counters of its paths, and `mprud` words its own warnings.
std::string SettingsOf(const os::DeviceOptions& device, const Agreed& agreed) {
  std::string settings = fmt::format(
      "idle_after=never warnings=off placement={} peer_timeout={}ns tclass={} sl={} "
      "priority_dscp={} ecn={} relaxed_ordering={}",
      NameOf(agreed.placement), agreed.peer_timeout.count(), device.traffic_class,
      device.service_level, fmt::join(device.priority_dscp, ","), device.ecn,
      device.relaxed_ordering);
  if (device.rdma_port) settings += fmt::format(" ib_port={}", *device.rdma_port);
  if (device.gid_index) settings += fmt::format(" gid_index={}", *device.gid_index);
  if (!agreed.key.empty()) settings += " key=" + agreed.key;
  return settings;
}

}  // namespace

Result<OwnedEndpoint> OpenEndpoint(const os::DeviceOptions& device, const Agreed& agreed) {
  std::string addresses;
  for (const verbs::Gid& gid : device.addresses) {
    addresses.append(addresses.empty() ? "" : ",").append(os::FormatGid(gid));
  }
  const std::string settings = SettingsOf(device, agreed);
  const uint32_t waiting = device.can_sleep ? 0 : MPRUD_BUSY_POLL | MPRUD_YIELD_WHEN_IDLE;
  const mprud_endpoint_options options{.struct_size = sizeof options,
                                       .flags = MPRUD_ANSWERS_FIRST | MPRUD_PORT_IF_FREE | waiting,
                                       .device = device.name.c_str(),
                                       .addresses = addresses.c_str(),
                                       .port = device.udp_port,
                                       .paths = agreed.paths,
                                       .mtu = agreed.mtu,
                                       .max_connections = kConnections,
                                       .max_operations = kOperations,
                                       .settings = settings.c_str(),
                                       .bulk_connections = 1};
  mprud_endpoint* endpoint = nullptr;
  const Status status = StatusOfCall(mprud_endpoint_open(&options, &endpoint));
  if (!status.ok()) return status.error();
  return OwnedEndpoint(endpoint);
}

uint64_t CounterOf(mprud_endpoint* endpoint, mprud_connection connection, const char* name) {
  uint64_t value = 0;
  mprud_counter(endpoint, connection, name, &value);
  return value;
}

Status StatusOfCall(int status) {
  if (status >= 0) return {};
  return Error{CodeOf({.status = status}), mprud_last_error()};
}

Code CodeOf(const mprud_event& event) {
  if ((event.flags & MPRUD_DATA_LOST) != 0) return Code::kDataLost;
  switch (event.status) {
    case MPRUD_OK:
      return Code::kOk;
    case MPRUD_ERR_INVALID:
      return Code::kInvalidArgument;
    case MPRUD_ERR_FULL:
      return Code::kExhausted;
    case MPRUD_ERR_NOT_CONNECTED:
      return Code::kNotConnected;
    case MPRUD_ERR_REJECTED:
      return Code::kRejected;
    case MPRUD_ERR_VERSION:
      return Code::kVersionMismatch;
    case MPRUD_ERR_TIMEOUT:
      return Code::kPeerTimeout;
    case MPRUD_ERR_RESET:
      return Code::kPeerReset;
    case MPRUD_ERR_PROTOCOL:
      return Code::kProtocolError;
    case MPRUD_ERR_TRUNCATED:
      return Code::kTruncated;
    case MPRUD_ERR_CANCELLED:
      return Code::kCancelled;
    case MPRUD_ERR_KEY:
      return Code::kWrongKey;
    case MPRUD_ERR_RANGE:
      return Code::kOutOfRange;
    case MPRUD_ERR_ACCESS:
      return Code::kNotAllowed;
    case MPRUD_ERR_AUTH:
      return Code::kKeyMismatch;
    default:
      return Code::kDeviceFailure;
  }
}

}  // namespace mprud::setup
