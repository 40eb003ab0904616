// Comparing what people typed with what was expected, and showing it in messages.

#ifndef MPRUD_CORE_TEXT_TEXT_H_
#define MPRUD_CORE_TEXT_TEXT_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mprud {

using Words = std::span<const std::string_view>;

// Without blanks at its ends, among them no-break spaces and marks that cannot be seen.
std::string_view Trim(std::string_view text);

inline bool HasDigitAt(std::string_view text, size_t index) {
  return index < text.size() && text[index] >= '0' && text[index] <= '9';
}

// The form in which keys, words, units and names are compared: trimmed and in lower case, with
// "u" for a micro sign, "-" for any dash, " " for any space, and no typographic quotes.
std::string Fold(std::string_view text);

// Safe for a terminal: with '?' for each control character, mark that cannot be seen or that
// reorders a line, and byte that is not UTF-8.
std::string ShowText(std::string_view text);

// In single quotes, on one line, and cut short if long.
std::string Quote(std::string_view text);

// Such as "a, b or c".
std::string ListChoices(Words words);

// The candidate that `word` is most likely a slip for, if any is near.
std::optional<std::string_view> Nearest(std::string_view word, Words candidates);

// "did you mean 'b'?" if a candidate is near, and otherwise "use a, b or c".
std::string Suggest(std::string_view word, Words candidates);

}  // namespace mprud

#endif  // MPRUD_CORE_TEXT_TEXT_H_
