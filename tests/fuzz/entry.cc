// What libFuzzer calls.

#include <cstddef>
#include <cstdint>

#include "tests/fuzz/input.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return mprud::fuzz::Try({reinterpret_cast<const char*>(data), size}) ? 0 : -1;
}
