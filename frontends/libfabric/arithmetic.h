// libfabric's datatypes and operations, for atomics and reductions.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ARITHMETIC_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ARITHMETIC_H_

#include <rdma/fi_atomic.h>

#include <cstddef>
#include <cstdint>

namespace mprud::fabric {

// The numbers of an fi_datatype and an fi_op. Peers and later versions may give any.
struct Arithmetic {
  // Of an element. Zero for an unknown type.
  size_t size() const;

  bool is_defined() const;
  bool compares() const { return op >= FI_CSWAP && op <= FI_MSWAP; }

  // Changes the elements in `bytes` bytes of `target`, and leaves what they were in `found` unless
  // that is null. Nothing need be aligned. An element of up to 8 bytes that is, is changed by one
  // atomic instruction.
  void Apply(std::byte* target, size_t bytes, const std::byte* operands,
             const std::byte* compared = nullptr, std::byte* found = nullptr) const;

  uint32_t datatype = 0;
  uint32_t op = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ARITHMETIC_H_
