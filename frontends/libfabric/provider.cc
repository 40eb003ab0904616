// The entry point, and the fabric, which only opens domains and event queues.

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/event_queue.h"
#include "frontends/libfabric/info.h"
#include "frontends/libfabric/object.h"

namespace mprud::fabric {
namespace {

int CloseFabric(fid_t handle) {
  delete reinterpret_cast<fid_fabric*>(handle);
  return 0;
}

int OpenFabric(fi_fabric_attr* /*attributes*/, fid_fabric** fabric, void* context) {
  static fi_ops basic = BasicCalls(CloseFabric);
  static fi_ops_fabric calls = {.size = sizeof calls,
                                .domain = Domain::Open,
                                .passive_ep = Unsupported,
                                .eq_open = OpenEventQueue,
                                .wait_open = Unsupported,
                                .trywait = Unsupported,
                                .domain2 = Unsupported};
  return Guarded([&] {
    *fabric = new fid_fabric{.fid = {FI_CLASS_FABRIC, context, &basic}, .ops = &calls};
    return 0;
  });
}

}  // namespace

fi_provider& Provider() {
  static fi_provider provider = {.version = FI_VERSION(kProtocolVersion, 0),
                                 .fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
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
