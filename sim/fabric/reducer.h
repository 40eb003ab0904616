// What a run sees of an all-reduce in the switches, and what it must provide.

#ifndef MPRUD_SIM_FABRIC_REDUCER_H_
#define MPRUD_SIM_FABRIC_REDUCER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/units.h"

namespace mprud::sim {

// The ranks' buffers. Their elements are 32-bit integers.
class ReductionUser {
 public:
  virtual ~ReductionUser() = default;

  virtual void Fill(uint32_t rank, uint64_t offset, std::span<std::byte> out) = 0;

  // A piece of the result has reached a rank, once. Without payload, `bytes` are empty.
  virtual void OnResult(uint32_t rank, uint64_t offset, uint32_t size,
                        std::span<const std::byte> bytes) = 0;

  // Nothing is sent again, so this is the last call. `how` goes on from "a packet".
  virtual void OnLost(uint32_t link, std::string_view how) = 0;
};

class Reducer {
 public:
  virtual ~Reducer() = default;

  // Every rank sends so many bytes, from `at` on. The one before must have reached all ranks.
  virtual void Begin(Time at, uint64_t bytes) = 0;

  // Nothing more is sent or told.
  virtual void Stop() = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_REDUCER_H_
