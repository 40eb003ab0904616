// The failure of a system call, as an error for people.

#ifndef MPRUD_BACKENDS_OS_SYSTEM_ERROR_H_
#define MPRUD_BACKENDS_OS_SYSTEM_ERROR_H_

#include <cerrno>
#include <string>
#include <system_error>

#include "core/base/result.h"

namespace mprud::os {

// "cannot `deed`: " and the cause.
inline Error Cannot(const std::string& deed, int error) {
  std::string message = "cannot " + deed + ": " + std::generic_category().message(error);
  if (error == EMFILE) message += "; raise `ulimit -n`";
  if (error == ENFILE) message += "; raise fs.file-max";
  return {Code::kDeviceFailure, message};
}

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_SYSTEM_ERROR_H_
