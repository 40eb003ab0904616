#include "backends/ibverbs/nic.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <set>
#include <system_error>

#include "core/verbs/device.h"

namespace mprud::ibverbs {
namespace {

uint32_t MtuBytes(ibv_mtu mtu) { return 128U << mtu; }

// Both codes are InfiniBand's, which Ethernet ports borrow.
Rate RateOf(const ibv_port_attr& port) {
  constexpr std::array<uint64_t, 8> kLaneMbps = {2500,  5000,  10000, 10000,
                                                 14000, 25000, 50000, 100000};
  constexpr std::array<uint64_t, 8> kLanes = {1, 4, 8, 12, 2};
  if (!std::has_single_bit(port.active_speed) || !std::has_single_bit(port.active_width)) return {};
  const int speed = std::countr_zero(port.active_speed);
  const uint64_t bits = kLaneMbps[speed] * kLanes[std::countr_zero(port.active_width)] * 1'000'000;
  // Up to QDR, InfiniBand spends ten bits on eight.
  return {port.link_layer != IBV_LINK_LAYER_ETHERNET && speed < 3 ? bits / 10 * 8 : bits};
}

// A bond's port gives the link of one member. Its network interface adds them up.
Rate EffectiveRate(const Nic& nic, const PortState& port) {
  if (const Rate rate = nic.system->QueryPortRate(*nic.context, port.number); rate != Rate{}) {
    return rate;
  }
  std::set<uint32_t> interfaces;
  for (const GidEntry& entry : port.gids) interfaces.insert(entry.interface);
  Rate rate = port.rate;
  for (const uint32_t interface : interfaces) {
    const int64_t mbps = nic.system->ReadInterface(interface, "speed").value_or(0);
    if (mbps > 0) rate = std::max(rate, Rate{static_cast<uint64_t>(mbps) * 1'000'000});
  }
  return rate;
}

// No attribute tells, so one is made. A shortage is no verdict on the device.
bool LacksDatagrams(const Nic& nic) {
  const Owned<ibv_cq> queue(ibv_create_cq(nic.context.get(), 2, nullptr, nullptr, 0));
  if (queue == nullptr) return false;
  ibv_qp_init_attr wanted{.send_cq = queue.get(),
                          .recv_cq = queue.get(),
                          .cap = {1, 1, 1, 1, 0},
                          .qp_type = IBV_QPT_UD};
  const Owned<ibv_qp> trial(ibv_create_qp(nic.domain.get(), &wanted));
  return trial == nullptr && (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL);
}

Error Unfit(const std::string& fault) { return {Code::kDeviceFailure, fault}; }

Error Unfit(const std::string& fault, int error) {
  return Unfit(fault + " (" + ErrnoText(error) + ": " + AdviseOn(error) + ")");
}

}  // namespace

Result<std::shared_ptr<Nic>> Nic::Open(ibv_device& device, const System& system) {
  if (device.transport_type != IBV_TRANSPORT_IB) {
    return Unfit(device.transport_type == IBV_TRANSPORT_IWARP
                     ? "is an iWARP device, which has no UD queue pairs"
                     : "is neither a RoCE nor an InfiniBand device");
  }
  auto nic = std::make_shared<Nic>();
  nic->name = ibv_get_device_name(&device);
  nic->system = &system;
  nic->context.reset(ibv_open_device(&device));
  if (nic->context == nullptr) return Unfit("cannot be opened", errno);
  if (const int error = ibv_query_device(nic->context.get(), &nic->limits); error != 0) {
    return Unfit("does not give its limits", error);
  }
  nic->driver = DriverOf(nic->limits.vendor_id);
  if (nic->limits.max_sge < static_cast<int>(verbs::kMaxEntries)) {
    return Unfit("takes " + std::to_string(nic->limits.max_sge) +
                 " gather entry in a send, where 2 are needed");
  }
  nic->domain.reset(ibv_alloc_pd(nic->context.get()));
  if (nic->domain == nullptr) return Unfit("gives no protection domain", errno);
  if (LacksDatagrams(*nic)) return Unfit("has no UD queue pairs");
  return nic;
}

Result<std::vector<PortState>> Nic::ReadPorts() const {
  std::vector<PortState> ports;
  size_t entries = 0;
  for (uint32_t i = 1; i <= limits.phys_port_cnt; ++i) {
    const auto number = static_cast<uint8_t>(i);
    ibv_port_attr port{};
    if (const int error = ibv_query_port(context.get(), number, &port); error != 0) {
      return Unfit("does not describe its port " + std::to_string(i), error);
    }
    const bool is_infiniband = port.link_layer != IBV_LINK_LAYER_ETHERNET;
    ports.push_back({.number = number,
                     .state = port.state,
                     .is_infiniband = is_infiniband,
                     .lid = is_infiniband ? port.lid : uint16_t{0},
                     .mtu = MtuBytes(port.active_mtu),
                     .max_mtu = MtuBytes(port.max_mtu),
                     .rate = RateOf(port)});
    entries += std::max(port.gid_tbl_len, 0);
  }
  if (entries == 0) return ports;
  std::vector<ibv_gid_entry> table(entries);
  const ssize_t count = ibv_query_gid_table(context.get(), table.data(), table.size(), 0);
  if (count < 0) return Unfit("does not list its GIDs", static_cast<int>(-count));
  table.resize(count);
  for (const ibv_gid_entry& entry : table) {
    const auto gid = std::bit_cast<verbs::Gid>(entry.gid);
    if (entry.port_num - 1 >= ports.size() || gid == verbs::Gid{}) continue;
    // A table may be longer, but an address handle names its GID in one byte.
    if (entry.gid_index > UINT8_MAX) continue;
    ports[entry.port_num - 1].gids.push_back(
        {gid, entry.gid_index, entry.gid_type, entry.ndev_ifindex});
  }
  for (PortState& port : ports) {
    if (port.active()) port.rate = EffectiveRate(*this, port);
  }
  return ports;
}

Error Nic::Refusal(std::string_view what, int error) const {
  return {Code::kDeviceFailure, name + " refused " + std::string(what) + " (" + ErrnoText(error) +
                                    "); " + AdviseOn(error)};
}

std::string ErrnoText(int error) { return std::generic_category().message(error); }

std::string AdviseOn(int error) {
  rlimit limit{RLIM_INFINITY};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  // With a limit of zero, the kernel says that pinning is not permitted.
  if ((error == ENOMEM && limit.rlim_cur != RLIM_INFINITY) ||
      (error == EPERM && limit.rlim_cur == 0)) {
    return "the memlock limit is " + std::to_string(limit.rlim_cur) +
           " bytes, and unless the device is full that is too low: raise it with `ulimit -l "
           "unlimited`, memlock in /etc/security/limits.conf, or `--ulimit memlock=-1` for a "
           "container";
  }
  switch (error) {
    case ENOMEM:
      return "the device or the host is out of memory; use less, or end other programs";
    case EMFILE:
      return "raise `ulimit -n`";
    case ENFILE:
      return "raise the sysctl fs.file-max";
    case EACCES:
    case EPERM:
    case ENOENT:
      return "check the access to /dev/infiniband";
    default:
      return "see `dmesg` for the driver's reason";
  }
}

}  // namespace mprud::ibverbs
