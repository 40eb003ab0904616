#include "frontends/libfabric/collective_calls.h"

#include "frontends/libfabric/endpoint.h"

namespace mprud::fabric {
namespace {

bool IsSupported(fi_collective_op kind, const Arithmetic& arithmetic) {
  if (kind == FI_ALLREDUCE) return arithmetic.is_defined() && arithmetic.op <= FI_BXOR;
  return kind == FI_BARRIER ||
         ((kind == FI_BROADCAST || kind == FI_ALLGATHER || kind == FI_SCATTER) &&
          arithmetic.size() != 0);
}

ssize_t StartCollective(fid_ep* endpoint, Collective call, size_t count,
                        std::initializer_list<void*> descriptors, uint64_t flags, void* context) {
  if (!IsSupported(call.kind, call.arithmetic)) return -FI_EOPNOTSUPP;
  if (count > kMaxMessage) return -FI_EMSGSIZE;
  call.bytes = count * call.arithmetic.size();
  return static_cast<Endpoint*>(endpoint)->Start(call, descriptors, flags, context);
}

// The table gives the parameters their types.
// clang-format off
fi_ops_collective collective_calls = {
    .size = sizeof(fi_ops_collective),
    .barrier = [](auto ep, auto group, auto context) {
      return StartCollective(ep, {FI_BARRIER, group}, 0, {}, 0, context);
    },
    .broadcast = [](auto ep, auto data, auto count, auto descriptor, auto group, auto root,
                    auto type, auto flags, auto context) {
      return StartCollective(ep, {FI_BROADCAST, group, root, data, data, 0, {type}}, count,
                             {descriptor}, flags, context);
    },
    .alltoall = Unsupported,
    .allreduce = [](auto ep, auto data, auto count, auto descriptor, auto result,
                    auto result_descriptor, auto group, auto type, auto op, auto flags,
                    auto context) {
      return StartCollective(ep, {FI_ALLREDUCE, group, 0, data, result, 0, {type, op}}, count,
                             {descriptor, result_descriptor}, flags, context);
    },
    .allgather = [](auto ep, auto data, auto count, auto descriptor, auto result,
                    auto result_descriptor, auto group, auto type, auto flags, auto context) {
      return StartCollective(ep, {FI_ALLGATHER, group, 0, data, result, 0, {type}}, count,
                             {descriptor, result_descriptor}, flags, context);
    },
    .reduce_scatter = Unsupported,
    .reduce = Unsupported,
    .scatter = [](auto ep, auto data, auto count, auto descriptor, auto result,
                  auto result_descriptor, auto group, auto root, auto type, auto flags,
                  auto context) {
      return StartCollective(ep, {FI_SCATTER, group, root, data, result, 0, {type}}, count,
                             {descriptor, result_descriptor}, flags, context);
    },
    .gather = Unsupported,
    .msg = Unsupported,
    .barrier2 = [](auto ep, auto group, auto flags, auto context) {
      return StartCollective(ep, {FI_BARRIER, group}, 0, {}, flags, context);
    }};
// clang-format on

}  // namespace

fi_ops_collective* CollectiveCalls() { return &collective_calls; }

int QueryCollective(fid_domain* /*domain*/, fi_collective_op kind, fi_collective_attr* attributes,
                    uint64_t flags) {
  if (flags != 0) return -FI_EBADFLAGS;
  const Arithmetic arithmetic = {attributes->datatype, attributes->op};
  if (!IsSupported(kind, arithmetic)) return -FI_EOPNOTSUPP;
  const size_t size = arithmetic.size();
  attributes->datatype_attr = {.count = size != 0 ? kMaxMessage / size : 0, .size = size};
  attributes->max_members = kMaxOpen;
  attributes->mode = 0;
  return 0;
}

}  // namespace mprud::fabric
