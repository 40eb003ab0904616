// The key that the user has given, in MPRUD_KEY or in the file that MPRUD_KEY_FILE names.

#ifndef MPRUD_TOOLS_PROGRAM_KEY_H_
#define MPRUD_TOOLS_PROGRAM_KEY_H_

#include <optional>
#include <string>

#include "core/base/result.h"

namespace mprud::tool {

// Nothing if neither is set. No error shows any of the key.
Result<std::optional<std::string>> ReadKey();

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_KEY_H_
