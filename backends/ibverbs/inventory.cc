#include "backends/ibverbs/inventory.h"

#include <fmt/format.h>

#include <cerrno>
#include <span>

#include "backends/ibverbs/selector.h"

namespace mprud::ibverbs {
namespace {

using os::kMaxServiceLevel;

void RefuseForNoDevice(Inventory& inventory, int error) {
  const std::string or_udp = ", or use `-d udp`, which needs no RDMA";
  if (error == 0) {
    inventory.Refuse(Code::kDeviceFailure, "rdma", "there is no RDMA device",
                     "load the NIC's driver and install ibverbs-providers (a container also needs "
                     "/dev/infiniband), or add Soft-RoCE with `rdma link add rxe0 type rxe netdev "
                     "INTERFACE`" +
                         or_udp);
  } else if (error == ENOSYS) {
    inventory.Refuse(Code::kDeviceFailure, "rdma", "the kernel has no RDMA support loaded",
                     "run `modprobe ib_uverbs` and load the NIC's driver" + or_udp);
  } else {
    inventory.Refuse(Code::kDeviceFailure, "rdma",
                     "the RDMA devices cannot be listed (" + ErrnoText(error) + ")",
                     AdviseOn(error) + or_udp);
  }
}

// Returns the device's name for a list of what exists.
std::string Visit(ibv_device& device, const Selector& selector, const os::DeviceOptions& options,
                  const System& system, Inventory& inventory) {
  std::string name = ibv_get_device_name(&device);
  // That of the preloaded verbs library is MPRUD already.
  if (!selector.MayAllow(name) || name == "mprud0") return name;
  const Result<std::shared_ptr<Nic>> nic = Nic::Open(device, system);
  const Result<std::vector<PortState>> ports = nic.ok() ? (*nic)->ReadPorts() : nic.error();
  if (!ports.ok()) {
    inventory.findings.push_back(
        {os::Finding::Severity::kWarning, name, ports.error().message,
         "if it is a RoCE or InfiniBand NIC, mend that or check its mode; otherwise use another "
         "device, or `-d udp`"});
    return name;
  }
  for (const PortState& port : *ports) {
    if (selector.Allows(name, port.number) &&
        options.rdma_port.value_or(port.number) == port.number) {
      inventory.ports.push_back({*nic, port});
    }
  }
  return fmt::format("{} ({} port{})", name, ports->size(), ports->size() == 1 ? "" : "s");
}

}  // namespace

Inventory Inventory::Take(const os::DeviceOptions& options, const System& system) {
  Inventory inventory;
  if (options.service_level > kMaxServiceLevel) {
    inventory.Refuse(Code::kInvalidArgument, "service level",
                     fmt::format("the service level is {}", options.service_level),
                     fmt::format("give one from 0 to {}", kMaxServiceLevel));
    return inventory;
  }
  const Result<Selector> selector = Selector::Parse(options.name);
  if (!selector.ok()) {
    inventory.Refuse(Code::kInvalidArgument, "device", selector.error().message,
                     "write it as for NCCL_IB_HCA: `mlx5`, `=mlx5_0:1,mlx5_1:1` or `^mlx5_2`");
    return inventory;
  }
  int count = 0;
  errno = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  if (list == nullptr || count == 0) {
    RefuseForNoDevice(inventory, list == nullptr ? errno : 0);
    return inventory;
  }
  std::vector<std::string> names;
  for (ibv_device* device : std::span(list.get(), count)) {
    names.push_back(Visit(*device, *selector, options, system, inventory));
  }
  if (inventory.ports.empty() && inventory.findings.empty()) {
    const std::string port = options.rdma_port ? fmt::format(" {}", *options.rdma_port) : "";
    const std::string name = options.name.empty() ? "" : " that matches '" + options.name + "'";
    inventory.Refuse(Code::kInvalidArgument, "device",
                     fmt::format("there is no RDMA port{}{}", port, name),
                     fmt::format("choose from {}, or use `-d udp`", fmt::join(names, ", ")));
  }
  return inventory;
}

void Inventory::Refuse(Code code, const std::string& subject, const std::string& fact,
                       const std::string& advice) {
  findings.push_back({os::Finding::Severity::kProblem, subject, fact, advice});
  if (status.ok()) status = Error{code, fact + "; " + advice};
}

}  // namespace mprud::ibverbs
