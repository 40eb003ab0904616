#include "tools/adapters/verbs/say.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>
#include <string>

namespace mprud::preload {

void Say(std::string_view line) {
  constexpr size_t kRemembered = 256;
  static std::mutex mutex;
  static auto& said = *new std::set<std::string>;  // Programs make calls while they exit, too.
  const std::lock_guard lock(mutex);
  if (said.size() == kRemembered) said.clear();
  const auto [text, is_new] = said.emplace(line);
  if (is_new) std::fprintf(stderr, "mprud: %s\n", text->c_str());
}

int Fail(int error, std::string_view line) {
  Say(line);
  return errno = error;
}

int Refuse(std::string_view what) {
  return Fail(
      EOPNOTSUPP,
      fmt::format("libmprud-verbs does not support {}; do without, or unset LD_PRELOAD", what));
}

}  // namespace mprud::preload
