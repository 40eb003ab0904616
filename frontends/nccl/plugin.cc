#include "frontends/nccl/plugin.h"

#include <fmt/core.h>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

std::string Describe(const Nic& nic) {
  return fmt::format("{} ({}, {}, {} Mb/s)", nic.name,
                     !nic.is_rdma        ? "UDP"
                     : nic.is_infiniband ? "InfiniBand"
                                         : "RoCE",
                     nic.addresses.front(), nic.megabits_per_second);
}

std::string JoinAddresses(const Nic& nic) {
  std::string list;
  for (const std::string& address : nic.addresses) list += (list.empty() ? "" : ",") + address;
  return list;
}

bool MayGetGpuMemory(const Nic& nic) {
  return ((nic.is_rdma && !CopiesMayWaitForKernels()) || IsSet("NCCL_NET_GDR_LEVEL")) &&
         mprud_gpu_count() > 0;
}

}  // namespace

void Plugin::Init() {
  NoteProtocols();
  const std::lock_guard lock(mutex_);
  if (!nics_.empty()) return;
  variables_ = Variables::Read();
  nics_ = FindNics(variables_);
  for (size_t device = 0; device < nics_.size(); ++device) {
    const Nic& nic = nics_[device];
    Inform(fmt::format("version {}, device {} is {}, with {} for failover", mprud_version(), device,
                       Describe(nic), nic.partner ? nics_[*nic.partner].name : "no other NIC"));
  }
}

void Plugin::AddCommunicator() {
  const std::lock_guard lock(mutex_);
  ++communicators_;
}

void Plugin::RemoveCommunicator() {
  const std::lock_guard lock(mutex_);
  if (--communicators_ == 0) dialer_.GiveUp();
}

void Plugin::NoteProtocols() {
  if (!UsesOnlySimple()) may_poll_ = true;
  if (!MarksPolledReceives()) lacks_marks_ = true;
  if (SendsMayUseLl()) sends_use_ll_ = true;
}

// NCCL's kernels write to host memory faster than the driver copies. So they are better wherever
// every message would be copied: over UDP, unless the user asks, and if all receives are bounced.
bool Plugin::WantsGpuMemory(const Nic& nic, bool has_marks) const {
  return MayGetGpuMemory(nic) && !MayPollUnmarked(has_marks);
}

const Nic& Plugin::nic(int device) const {
  if (device >= 0 && device < CountDevices()) return nics_[device];
  throw Failure(Outcome::kInvalidArgument,
                fmt::format("there is no device {}; init has found {}", device, nics_.size()));
}

// As in NCCL's own transport, a communicator's class is the service level on InfiniBand.
std::string Plugin::SettingsFor(const Nic& nic, CommConfig config) const {
  std::optional<int> traffic_class = variables_.traffic_class;
  std::optional<int> service_level = variables_.service_level;
  std::optional<int>& meant = nic.is_infiniband ? service_level : traffic_class;
  if (!meant && config.traffic_class >= 0) meant = config.traffic_class;
  std::string settings;
  if (traffic_class && !IsSet("MPRUD_TCLASS")) {
    settings += fmt::format(" tclass={}", *traffic_class);
  }
  if (!nic.is_rdma) return settings;
  if (service_level && !IsSet("MPRUD_SL")) settings += fmt::format(" sl={}", *service_level);
  if (variables_.gid_index) settings += fmt::format(" gid_index={}", *variables_.gid_index);
  return settings;
}

// Entry i of an address pairs with the peer's entry i. So the NIC that NCCL has chosen talks to the
// one that it has chosen there, and their partners stand by for them.
std::shared_ptr<Hub> Plugin::HubOf(int device, CommConfig config) {
  const Nic& own = nic(device);
  std::string settings = SettingsFor(own, config);
  const std::lock_guard lock(mutex_);
  std::weak_ptr<Hub>& known = hubs_[{device, settings}];
  if (std::shared_ptr<Hub> hub = known.lock()) return hub;

  std::string ports = "=" + own.name;
  std::string addresses = JoinAddresses(own);
  if (own.partner) {
    const Nic& partner = nics_[*own.partner];
    ports += "," + partner.name;
    addresses += "," + JoinAddresses(partner);
    if (!IsSet("MPRUD_STANDBY")) settings += fmt::format(" standby={}", partner.addresses.size());
  }
  // NCCL's own buffers are idle from the post of a receive to its end. But with GPU memory it also
  // posts receives into the user's, which kernels go on reading until the peer is due to send.
  const uint32_t flags = MayGetGpuMemory(own) ? 0 : uint32_t{MPRUD_WHOLE_BUFFERS};
  auto hub = std::make_shared<Hub>(own.is_rdma ? ports : "udp", addresses, settings, flags);
  Inform(fmt::format("device {} has opened {}{}", device, hub->endpoint.address(), settings));
  known = hub;
  return hub;
}

// A forked child may have inherited the lock as held.
void Plugin::AppendCounters() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (const auto& [key, known] : hubs_) {
    if (const std::shared_ptr<Hub> hub = known.lock()) mprud_append_counters(hub->endpoint.get());
  }
}

}  // namespace mprud::nccl
