// The lines that tell a program's user what a bare errno cannot. Nothing here allocates or takes a
// lock, so it works when memory has run out, and in a forked child.

#ifndef MPRUD_FRONTENDS_VERBS_SAY_H_
#define MPRUD_FRONTENDS_VERBS_SAY_H_

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string_view>

namespace mprud::preload {

class Line {
 public:
  Line() = default;

  template <typename... Values>
  explicit Line(fmt::format_string<const Values&...> format, const Values&... values) {
    fmt::vformat_to_n(letters_.data(), letters_.size() - 1, format,
                      fmt::make_format_args(values...));
  }

  std::string_view text() const { return letters_.data(); }

 private:
  std::array<char, 512> letters_{};
};

// On standard error. A program may repeat a mistake in a loop, so each line is said only once.
void Say(const Line& line);

template <typename... Values>
void Say(fmt::format_string<const Values&...> format, const Values&... values) {
  Say(Line(format, values...));
}

// These two set errno, and return it.
template <typename... Values>
int Fail(int error, fmt::format_string<const Values&...> format, const Values&... values) {
  Say(Line(format, values...));
  return errno = error;
}

int Refuse(std::string_view what);  // With EOPNOTSUPP.

inline std::nullptr_t RefuseToMake(std::string_view what) {
  Refuse(what);
  return nullptr;
}

// For a system call that has just failed. It keeps errno, and returns it.
int FailWithErrno(std::string_view what);

// For a catch block. It sets errno, and returns it.
int FailWithException(std::string_view call);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_SAY_H_
