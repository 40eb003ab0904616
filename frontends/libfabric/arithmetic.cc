#include "frontends/libfabric/arithmetic.h"

#include <complex>
#include <cstring>
#include <optional>
#include <type_traits>

namespace mprud::fabric {
namespace {

template <typename Visit>
void WithType(uint32_t datatype, const Visit& visit) {
  // clang-format off
  switch (datatype) {
    case FI_INT8: return visit(int8_t{});
    case FI_UINT8: return visit(uint8_t{});
    case FI_INT16: return visit(int16_t{});
    case FI_UINT16: return visit(uint16_t{});
    case FI_INT32: return visit(int32_t{});
    case FI_UINT32: return visit(uint32_t{});
    case FI_INT64: return visit(int64_t{});
    case FI_UINT64: return visit(uint64_t{});
    case FI_INT128: return visit(__int128_t{});
    case FI_UINT128: return visit(__uint128_t{});
    case FI_FLOAT: return visit(0.0F);
    case FI_DOUBLE: return visit(0.0);
    case FI_LONG_DOUBLE: return visit(0.0L);
    case FI_FLOAT_COMPLEX: return visit(std::complex<float>{});
    case FI_DOUBLE_COMPLEX: return visit(std::complex<double>{});
    case FI_LONG_DOUBLE_COMPLEX: return visit(std::complex<long double>{});
    default: return;
  }
  // clang-format on
}

template <typename Number>
constexpr bool kHasOrder = requires(Number number) { number < number; };

template <typename Number>
constexpr bool kHasBits = requires(Number number) { ~number; };

// Nothing if the operation is not defined for the type. Integers wrap.
template <typename Number>
std::optional<Number> Combine(uint32_t op, Number old, Number operand, Number compared) {
  const auto truth = [](bool holds) { return holds ? Number{1} : Number{}; };
  // clang-format off
  if constexpr (kHasBits<Number>) {
    Number wrapped = 0;
    switch (op) {
      case FI_SUM: return __builtin_add_overflow(old, operand, &wrapped), wrapped;
      case FI_PROD: return __builtin_mul_overflow(old, operand, &wrapped), wrapped;
      case FI_BOR: return static_cast<Number>(old | operand);
      case FI_BAND: return static_cast<Number>(old & operand);
      case FI_BXOR: return static_cast<Number>(old ^ operand);
      case FI_MSWAP: return static_cast<Number>((operand & compared) | (old & ~compared));
      default: break;
    }
  } else {
    if (op == FI_SUM) return old + operand;
    if (op == FI_PROD) return old * operand;
  }
  if constexpr (kHasOrder<Number>) {
    switch (op) {
      case FI_MIN: return operand < old ? operand : old;
      case FI_MAX: return operand > old ? operand : old;
      case FI_CSWAP_LE: return compared <= old ? operand : old;
      case FI_CSWAP_LT: return compared < old ? operand : old;
      case FI_CSWAP_GE: return compared >= old ? operand : old;
      case FI_CSWAP_GT: return compared > old ? operand : old;
      default: break;
    }
  }
  switch (op) {
    case FI_LOR: return truth(old != Number{} || operand != Number{});
    case FI_LAND: return truth(old != Number{} && operand != Number{});
    case FI_LXOR: return truth((old != Number{}) != (operand != Number{}));
    case FI_ATOMIC_READ: return old;
    case FI_ATOMIC_WRITE: return operand;
    case FI_CSWAP: return compared == old ? operand : old;
    case FI_CSWAP_NE: return compared != old ? operand : old;
    default: return std::nullopt;
  }
  // clang-format on
}

template <typename Number>
Number Load(const std::byte* from, size_t offset) {
  Number number{};
  if (from != nullptr) std::memcpy(&number, from + offset, sizeof number);
  return number;
}

// A read stores nothing, since the memory may not be writable.
template <typename Number>
void Change(uint32_t op, std::byte* place, Number operand, Number compared, std::byte* found) {
  if constexpr (sizeof(Number) <= sizeof(uint64_t) && kHasOrder<Number>) {
    if (reinterpret_cast<uintptr_t>(place) % sizeof(Number) == 0) {
      auto* element = reinterpret_cast<Number*>(place);
      Number old;
      __atomic_load(element, &old, __ATOMIC_SEQ_CST);
      for (bool is_done = op == FI_ATOMIC_READ; !is_done;) {
        Number next = *Combine(op, old, operand, compared);
        is_done = __atomic_compare_exchange(element, &old, &next, false, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST);
      }
      if (found != nullptr) std::memcpy(found, &old, sizeof old);
      return;
    }
  }
  if (found != nullptr) std::memcpy(found, place, sizeof(Number));
  if (op == FI_ATOMIC_READ) return;
  const Number next = *Combine(op, Load<Number>(place, 0), operand, compared);
  std::memcpy(place, &next, sizeof next);
}

}  // namespace

size_t Arithmetic::size() const {
  size_t bytes = 0;
  WithType(datatype, [&](auto zero) { bytes = sizeof zero; });
  return bytes;
}

bool Arithmetic::is_defined() const {
  bool has_result = false;
  WithType(datatype, [&](auto zero) { has_result = Combine(op, zero, zero, zero).has_value(); });
  return has_result;
}

void Arithmetic::Apply(std::byte* target, size_t bytes, const std::byte* operands,
                       const std::byte* compared, std::byte* found) const {
  WithType(datatype, [&]<typename Number>(Number) {
    for (size_t at = 0; at < bytes; at += sizeof(Number)) {
      Change(op, target + at, Load<Number>(operands, at), Load<Number>(compared, at),
             found != nullptr ? found + at : nullptr);
    }
  });
}

}  // namespace mprud::fabric
