// What a sealed device is made with.

#ifndef MPRUD_BACKENDS_SEALED_OPTIONS_H_
#define MPRUD_BACKENDS_SEALED_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "core/verbs/device.h"

namespace mprud::sealed {

// For a simulator, which follows bytes from host to host and charges for the processor's work.
class Observer {
 public:
  virtual ~Observer() = default;

  // Also for an answer that is sent as it is.
  virtual void OnSealed(const verbs::SendRequest& clear, std::span<const std::byte> sealed) = 0;
  virtual void OnOpening(std::span<const std::byte> landed) = 0;
  virtual void OnWiped(std::span<const std::byte> slot) = 0;
};

struct Options {
  std::string key;

  // Tells this host from all others whose devices may have the same addresses, such as wildcards.
  // It should outlast a restart.
  std::string host;

  // For salts, which must never repeat.
  std::function<uint64_t()> random;

  // A key seals 2^key_bits datagrams. Both ends must have the same.
  uint32_t key_bits = 22;

  Observer* observer = nullptr;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_OPTIONS_H_
