// The system's random source, for tokens, Q_Keys, salts and keys.

#ifndef MPRUD_BACKENDS_OS_RANDOM_H_
#define MPRUD_BACKENDS_OS_RANDOM_H_

#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace mprud::os {

// Throws if the system refuses, since nothing else will do.
inline uint64_t DrawSecret() {
  uint64_t value = 0;
  while (getrandom(&value, sizeof(value), 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "getrandom()");
  }
  return value;
}

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_RANDOM_H_
