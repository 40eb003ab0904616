#include "frontends/verbs/refusals.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <type_traits>

#include "frontends/verbs/forward.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr const char* kImports = "importing objects of another process";

template <size_t kSize>
struct Text {
  // NOLINTNEXTLINE(google-explicit-constructor): a literal becomes a template argument.
  constexpr Text(const char (&literal)[kSize]) { std::copy_n(literal, kSize, letters); }
  char letters[kSize]{};
};

template <Text kWhat, typename Result, typename... Arguments>
void Refusing(Result (*&slot)(Arguments...)) {
  slot = [](Arguments...) -> Result {
    if constexpr (std::is_pointer_v<Result>) {
      return RefuseToMake(kWhat.letters);
    } else {
      return Refuse(kWhat.letters);
    }
  };
}

}  // namespace

// The slots that stay empty take objects that these would have made.
void RefuseExtensions(verbs_context& context) {
  Refusing<"memory windows">(context.context.ops.alloc_mw);
  Refusing<"ibv_advise_mr">(context.advise_mr);
  Refusing<"ibv_alloc_null_mr">(context.alloc_null_mr);
  Refusing<"ibv_create_counters">(context.create_counters);
  Refusing<"device memory">(context.alloc_dm);
  Refusing<"device memory">(context.reg_dm_mr);
  Refusing<"flow steering">(context.create_flow_action_esp);
  Refusing<"flow steering">(context.ibv_create_flow);
  Refusing<"rate limits">(context.modify_qp_rate_limit);
  Refusing<"parent domains">(context.alloc_parent_domain);
  Refusing<"thread domains">(context.alloc_td);
  Refusing<"ibv_modify_cq">(context.modify_cq);
  Refusing<"receive work queues">(context.create_rwq_ind_table);
  Refusing<"receive work queues">(context.create_wq);
  Refusing<"ibv_query_rt_values_ex">(context.query_rt_values);
  Refusing<"shared receive queues for XRC or tag matching">(context.create_srq_ex);
  Refusing<"XRC">(context.get_srq_num);
  Refusing<"tag matching">(context.post_srq_ops);
  Refusing<"XRC">(context.open_qp);
  Refusing<"XRC">(context.open_xrcd);
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

int ibv_resolve_eth_l2_from_gid(ibv_context* context, ibv_ah_attr* route,
                                uint8_t mac[ETHERNET_LL_SIZE], uint16_t* vlan) {
  MPRUD_FORWARD(ibv_resolve_eth_l2_from_gid, context, route, mac, vlan);
  return -Refuse("ibv_resolve_eth_l2_from_gid");
}

int ibv_attach_mcast(ibv_qp* queue_pair, const ibv_gid* gid, uint16_t lid) {
  MPRUD_FORWARD(ibv_attach_mcast, queue_pair, gid, lid);
  return Refuse("multicast");
}

int ibv_detach_mcast(ibv_qp* queue_pair, const ibv_gid* gid, uint16_t lid) {
  MPRUD_FORWARD(ibv_detach_mcast, queue_pair, gid, lid);
  return Refuse("multicast");
}

// UCX tries these, and a dma-buf with no file, to see what the device can do. So nothing is said.
int ibv_set_ece(ibv_qp* queue_pair, ibv_ece* options) {
  MPRUD_FORWARD(ibv_set_ece, queue_pair, options);
  return errno = EOPNOTSUPP;
}

int ibv_query_ece(ibv_qp* queue_pair, ibv_ece* options) {
  MPRUD_FORWARD(ibv_query_ece, queue_pair, options);
  return errno = EOPNOTSUPP;
}

int ibv_rereg_mr(ibv_mr* region, int flags, ibv_pd* domain, void* data, size_t length, int access) {
  MPRUD_FORWARD(ibv_rereg_mr, region, flags, domain, data, length, access);
  Refuse("ibv_rereg_mr");
  return IBV_REREG_MR_ERR_INPUT;  // The old region is still good.
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, uint64_t offset, size_t length, uint64_t iova, int file,
                          int access) {
  MPRUD_FORWARD(ibv_reg_dmabuf_mr, domain, offset, length, iova, file, access);
  if (file >= 0) return RefuseToMake("dma-buf regions");
  errno = EOPNOTSUPP;
  return nullptr;
}

ibv_context* ibv_import_device(int /*file*/) { return RefuseToMake(kImports); }

ibv_pd* ibv_import_pd(ibv_context* context, uint32_t handle) {
  MPRUD_FORWARD(ibv_import_pd, context, handle);
  return RefuseToMake(kImports);
}

ibv_mr* ibv_import_mr(ibv_pd* domain, uint32_t handle) {
  MPRUD_FORWARD(ibv_import_mr, domain, handle);
  return RefuseToMake(kImports);
}

ibv_dm* ibv_import_dm(ibv_context* context, uint32_t handle) {
  MPRUD_FORWARD(ibv_import_dm, context, handle);
  return RefuseToMake(kImports);
}

void ibv_unimport_pd(ibv_pd* domain) {
  MPRUD_FORWARD(ibv_unimport_pd, domain);
  Refuse(kImports);
}

void ibv_unimport_mr(ibv_mr* region) {
  MPRUD_FORWARD(ibv_unimport_mr, region);
  Refuse(kImports);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace mprud::preload
