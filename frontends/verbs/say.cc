#include "frontends/verbs/say.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <system_error>

namespace mprud::preload {

void Say(const Line& line) {
  static constinit std::array<std::atomic<size_t>, 256> said{};
  static constinit std::atomic<size_t> count = 0;
  const size_t hash = std::hash<std::string_view>()(line.text());
  if (std::ranges::any_of(said, [hash](const auto& one) { return one == hash; })) return;
  said[count++ % said.size()] = hash;
  std::fprintf(stderr, "mprud: %.*s\n", static_cast<int>(line.text().size()), line.text().data());
}

int Refuse(std::string_view what) {
  return Fail(EOPNOTSUPP, "libmprud-verbs does not support {}; do without, or unset LD_PRELOAD",
              what);
}

int FailWithErrno(std::string_view what) {
  const int error = errno;
  return Fail(error, "{}: {}{}", what, std::strerror(error),
              error == EMFILE ? "; raise `ulimit -n`" : "");
}

int FailWithException(std::string_view call) {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Fail(ENOMEM, "{}: out of memory; check `ulimit -v`", call);
  } catch (const std::system_error& error) {
    return Fail(error.code().value(), "{}: {}; check `ulimit -a`", call, error.what());
  } catch (const std::exception& error) {
    return Fail(EIO, "{}: {}", call, error.what());
  }
}

}  // namespace mprud::preload
