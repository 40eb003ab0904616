// The entry point, and the fabric, which only opens domains, event queues and wait sets.

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <cstdint>

#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/event_queue.h"
#include "frontends/libfabric/info.h"
#include "frontends/libfabric/object.h"
#include "frontends/libfabric/wait_set.h"

namespace mprud::fabric {
namespace {

// libfabric passes a provider over if a program asks for a later API than that. Through 2.x its
// structs only grow at the end, and it allocates those that the provider fills in. What it has
// added is asked for by bits and options, and the provider refuses those that it does not know.
constexpr uint32_t kLatestApi = FI_VERSION(2, 0xffff);

int CloseFabric(fid_t handle) {
  delete reinterpret_cast<fid_fabric*>(handle);
  return 0;
}

int OpenFabric(fi_fabric_attr* /*attributes*/, fid_fabric** fabric, void* context) {
  static fi_ops basic = BasicCalls(CloseFabric);
  static fi_ops_fabric calls = {.size = sizeof calls,
                                .domain = Domain::Open,
                                .passive_ep = Unsupported,
                                .eq_open = EventQueue::Open,
                                .wait_open = WaitSet::Open,
                                .trywait = WaitSet::TryAll,
                                .domain2 = Unsupported};
  return Guarded([&] {
    *fabric = new fid_fabric{.fid = {FI_CLASS_FABRIC, context, &basic}, .ops = &calls};
    return 0;
  });
}

}  // namespace

fi_provider& Provider() {
  static fi_provider provider = {.version = FI_VERSION(kProtocolVersion, 0),
                                 .fi_version = std::min(fi_version(), kLatestApi),
                                 .name = kProviderName,
                                 .getinfo = GetInfo,
                                 .fabric = OpenFabric};
  return provider;
}

}  // namespace mprud::fabric

// NOLINTNEXTLINE(readability-identifier-naming): libfabric looks for this name.
extern "C" fi_provider* fi_prov_ini() {
  fi_provider& provider = mprud::fabric::Provider();
  fi_param_define(&provider, mprud::fabric::kPeerTimeoutParameter, FI_PARAM_STRING,
                  "Milliseconds of silence after which a peer that is waited for has failed "
                  "(default: $MPRUD_PEER_TIMEOUT, or 10 minutes)");
  return &provider;
}
