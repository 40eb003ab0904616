// A fuzzer's bytes, read as a row of choices. Past their end every choice is the first, so any
// input is a whole script.

#ifndef MPRUD_TESTS_FUZZ_INPUT_H_
#define MPRUD_TESTS_FUZZ_INPUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

namespace mprud::fuzz {

class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Little-endian, like the wire, so that the fuzzer finds compared values in its input.
  uint64_t Number(size_t bytes) {
    uint64_t number = 0;
    const std::string_view taken = Take(bytes);
    for (size_t i = taken.size(); i-- > 0;) number = number << 8 | static_cast<uint8_t>(taken[i]);
    return number;
  }

  uint32_t Below(size_t bound) {
    return static_cast<uint32_t>(Number(bound > 256 ? 2 : 1) % bound);
  }
  bool Flag() { return Below(2) == 1; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  std::string_view rest_;
};

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Mostly it changes nothing. Otherwise it overwrites, puts in or takes out a few stretches.
inline std::string Spoiled(Input& input, std::string bytes) {
  for (uint32_t edits = input.OneOf({0, 0, 0, 0, 0, 1, 1, 3}); edits > 0; --edits) {
    const size_t at = input.Number(2) % (bytes.size() + 1);
    const std::string_view text = input.Take(input.Below(32));
    bytes.replace(at, input.Flag() ? input.Below(256) : text.size(), text);
  }
  return bytes;
}

// It speaks on standard output, since standard error is closed during a search.
inline void Require(bool holds, std::string_view what, std::string_view detail = "") {
  if (holds) return;
  std::printf("%s\n%s\n", std::string(what).c_str(), std::string(detail).c_str());
  std::fflush(stdout);
  std::abort();
}

// A message for a terminal is one line, with nothing in it that could be a command.
inline void RequirePlain(std::string_view message) {
  const bool has_control =
      std::ranges::any_of(message, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
  Require(!message.empty() && !has_control && message.find("\xc2\x9b") == std::string_view::npos,
          "the message is not plain text", message);
}

// Each target defines it. False keeps the input out of the corpus.
bool Try(std::string_view bytes);

}  // namespace mprud::fuzz

#endif  // MPRUD_TESTS_FUZZ_INPUT_H_
