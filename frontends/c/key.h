// The key that the user has given, as text or in a file.

#ifndef MPRUD_FRONTENDS_C_KEY_H_
#define MPRUD_FRONTENDS_C_KEY_H_

#include <optional>
#include <string>

#include "core/base/result.h"

namespace mprud::library {

// Each is empty unless it was given.
struct KeySource {
  // MPRUD_KEY, MPRUD_KEY_FILE and MPRUD_KEY_REQUIRED.
  static KeySource OfVariables();

  bool empty() const { return text.empty() && file.empty(); }

  std::string text;
  std::string file;
  bool is_setting = false;  // They are an endpoint's `key` and `key_file`.
  std::string required{};   // A switch. If it is on, to have no key is an error.
};

// Nothing if there is none. No error shows any of the key. A pipe can be read only once, so the
// process remembers what it held.
Result<std::optional<std::string>> ReadKey(const KeySource& source);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_KEY_H_
