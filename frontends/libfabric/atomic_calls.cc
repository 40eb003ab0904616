#include "frontends/libfabric/atomic_calls.h"

#include <optional>

#include "frontends/libfabric/arithmetic.h"
#include "frontends/libfabric/endpoint.h"

namespace mprud::fabric {
namespace {

// `family` is zero, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC.
bool IsInFamily(const Arithmetic& arithmetic, uint64_t family) {
  return arithmetic.is_defined() && arithmetic.compares() == (family == FI_COMPARE_ATOMIC) &&
         (arithmetic.op != FI_ATOMIC_READ || family == FI_FETCH_ATOMIC);
}

template <uint64_t family>
int CountValid(fid_ep* /*endpoint*/, fi_datatype datatype, fi_op op, size_t* count) {
  fi_atomic_attr attributes{};
  const int error = QueryAtomic(nullptr, datatype, op, &attributes, family);
  if (error == 0) *count = attributes.count;
  return error;
}

struct Elements {
  Elements(const void* first, size_t number, void* its_descriptor)
      : data(const_cast<void*>(first)), count(number), descriptor(its_descriptor) {}

  Elements(const fi_ioc* parts, void** descriptors, size_t part_count) : is_valid(part_count <= 1) {
    if (part_count != 1 || parts == nullptr) return;
    *this = {parts->addr, parts->count, descriptors != nullptr ? *descriptors : nullptr};
  }

  bool Holds(size_t wanted) const {
    return is_valid && count >= wanted && (data != nullptr || wanted == 0);
  }

  void* data = nullptr;
  size_t count = 0;
  void* descriptor = nullptr;
  bool is_valid = true;
};

class AtomicCall {
 public:
  AtomicCall(Elements operands, fi_addr_t to, uint64_t address, uint64_t key, fi_datatype datatype,
             fi_op op, void* context)
      : operands_(operands),
        request_{.address = to, .context = context, .remote_address = address, .key = key},
        arithmetic_{datatype, op} {}

  AtomicCall(const fi_msg_atomic& message, uint64_t flags)
      : AtomicCall({message.msg_iov, message.desc, message.iov_count}, message.addr, 0, 0,
                   message.datatype, message.op, message.context) {
    form_ = Endpoint::Form::kMessage;
    request_.flags = flags;
    operands_.is_valid &= message.rma_iov_count == 1;
    if (!operands_.is_valid) return;
    request_.remote_address = message.rma_iov->addr;
    request_.key = message.rma_iov->key;
    remote_count_ = message.rma_iov->count;
  }

  AtomicCall& Inject() {
    form_ = Endpoint::Form::kInject;
    request_.flags = FI_INJECT;
    return *this;
  }

  AtomicCall& Into(Elements results) {
    results_ = results;
    return *this;
  }

  AtomicCall& Against(Elements compared) {
    compared_ = compared;
    return *this;
  }

  ssize_t On(fid_ep* endpoint) {
    const uint64_t family = compared_ ? FI_COMPARE_ATOMIC : results_ ? FI_FETCH_ATOMIC : 0;
    if (!IsInFamily(arithmetic_, family)) return -FI_EOPNOTSUPP;
    const bool only_reads = arithmetic_.op == FI_ATOMIC_READ;
    const size_t count = only_reads ? results_->count : operands_.count;
    if (count > kMaxAtomicBytes / arithmetic_.size()) return -FI_EMSGSIZE;
    if (count > remote_count_ || !operands_.Holds(only_reads ? 0 : count) ||
        (results_ && !results_->Holds(count)) || (compared_ && !compared_->Holds(count))) {
      return -FI_EINVAL;
    }
    const size_t bytes = count * arithmetic_.size();
    const auto buffer_of = [bytes](const std::optional<Elements>& elements) {
      return elements ? Buffer{elements->data, bytes, elements->descriptor} : Buffer{};
    };
    const AtomicPart part = {arithmetic_, bytes, buffer_of(compared_), buffer_of(results_)};
    request_.kind = FI_ATOMIC | (results_ ? FI_READ : FI_WRITE);
    if (!only_reads) request_.buffer = buffer_of(operands_);
    request_.atomic = &part;
    return static_cast<Endpoint*>(endpoint)->Start(form_, request_);
  }

 private:
  Elements operands_;
  std::optional<Elements> compared_;
  std::optional<Elements> results_;
  size_t remote_count_ = SIZE_MAX;
  Request request_;
  Arithmetic arithmetic_;
  Endpoint::Form form_ = Endpoint::Form::kPlain;
};

// The table gives the parameters their types.
// clang-format off
fi_ops_atomic atomic_calls = {
    .size = sizeof(fi_ops_atomic),
    .write = [](auto ep, auto data, auto count, auto descriptor, auto to, auto address, auto key,
                auto type, auto op, auto context) {
      return AtomicCall({data, count, descriptor}, to, address, key, type, op, context).On(ep);
    },
    .writev = [](auto ep, auto parts, auto descriptors, auto count, auto to, auto address, auto key,
                 auto type, auto op, auto context) {
      return AtomicCall({parts, descriptors, count}, to, address, key, type, op, context).On(ep);
    },
    .writemsg = [](auto ep, auto message, auto flags) {
      return AtomicCall(*message, flags).On(ep);
    },
    .inject = [](auto ep, auto data, auto count, auto to, auto address, auto key, auto type,
                 auto op) {
      return AtomicCall({data, count, nullptr}, to, address, key, type, op, nullptr)
          .Inject().On(ep);
    },
    .readwrite = [](auto ep, auto data, auto count, auto descriptor, auto result,
                    auto result_descriptor, auto to, auto address, auto key, auto type, auto op,
                    auto context) {
      return AtomicCall({data, count, descriptor}, to, address, key, type, op, context)
          .Into({result, count, result_descriptor}).On(ep);
    },
    .readwritev = [](auto ep, auto parts, auto descriptors, auto count, auto results,
                     auto result_descriptors, auto result_count, auto to, auto address, auto key,
                     auto type, auto op, auto context) {
      return AtomicCall({parts, descriptors, count}, to, address, key, type, op, context)
          .Into({results, result_descriptors, result_count}).On(ep);
    },
    .readwritemsg = [](auto ep, auto message, auto results, auto result_descriptors,
                       auto result_count, auto flags) {
      return AtomicCall(*message, flags).Into({results, result_descriptors, result_count}).On(ep);
    },
    .compwrite = [](auto ep, auto data, auto count, auto descriptor, auto compared,
                    auto compared_descriptor, auto result, auto result_descriptor, auto to,
                    auto address, auto key, auto type, auto op, auto context) {
      return AtomicCall({data, count, descriptor}, to, address, key, type, op, context)
          .Against({compared, count, compared_descriptor})
          .Into({result, count, result_descriptor}).On(ep);
    },
    .compwritev = [](auto ep, auto parts, auto descriptors, auto count, auto compared,
                     auto compared_descriptors, auto compared_count, auto results,
                     auto result_descriptors, auto result_count, auto to, auto address, auto key,
                     auto type, auto op, auto context) {
      return AtomicCall({parts, descriptors, count}, to, address, key, type, op, context)
          .Against({compared, compared_descriptors, compared_count})
          .Into({results, result_descriptors, result_count}).On(ep);
    },
    .compwritemsg = [](auto ep, auto message, auto compared, auto compared_descriptors,
                       auto compared_count, auto results, auto result_descriptors,
                       auto result_count, auto flags) {
      return AtomicCall(*message, flags)
          .Against({compared, compared_descriptors, compared_count})
          .Into({results, result_descriptors, result_count}).On(ep);
    },
    .writevalid = CountValid<0>,
    .readwritevalid = CountValid<FI_FETCH_ATOMIC>,
    .compwritevalid = CountValid<FI_COMPARE_ATOMIC>};
// clang-format on

}  // namespace

fi_ops_atomic* AtomicCalls() { return &atomic_calls; }

int QueryAtomic(fid_domain* /*domain*/, fi_datatype datatype, fi_op op, fi_atomic_attr* attributes,
                uint64_t flags) {
  if ((flags & FI_TAGGED) != 0) return -FI_EOPNOTSUPP;
  if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) return -FI_EBADFLAGS;
  const Arithmetic arithmetic = {datatype, op};
  if (!IsInFamily(arithmetic, flags)) return -FI_EOPNOTSUPP;
  *attributes = {.count = kMaxAtomicBytes / arithmetic.size(), .size = arithmetic.size()};
  return 0;
}

}  // namespace mprud::fabric
