#include "sim/scenario/syntax_error.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "core/text/text.h"

namespace mprud::sim {
namespace {

// Without their comments.
std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    lines.push_back(Trim(line).starts_with('#') ? "" : line.substr(0, line.find(" #")));
    start = end + 1;
  }
  return lines;
}

bool HasOpenQuote(std::string_view line) {
  char open = 0;
  char previous = ' ';
  for (const char letter : line) {
    const bool starts_value = std::string_view(" \t[{,").find(previous) != std::string_view::npos;
    if (letter == open) {
      open = 0;
    } else if (open == 0 && starts_value && (letter == '"' || letter == '\'')) {
      open = letter;
    }
    previous = letter;
  }
  return open != 0;
}

bool IsIndentedWithTab(std::string_view line) {
  return !Trim(line).empty() && line[line.find_first_not_of(' ')] == '\t';
}

// The first line up to `last` of which `test` holds.
std::optional<uint32_t> FirstLine(const std::vector<std::string_view>& lines, uint32_t last,
                                  bool (*test)(std::string_view)) {
  for (uint32_t line = 1; line <= last; ++line) {
    if (test(lines[line - 1])) return line;
  }
  return std::nullopt;
}

}  // namespace

SyntaxError ExplainSyntaxError(std::string_view text, const SyntaxError& error,
                               uint32_t open_line) {
  const std::vector<std::string_view> lines = SplitLines(text);
  const uint32_t line = std::clamp(error.line, 1U, static_cast<uint32_t>(lines.size()));
  const std::string_view content = Trim(lines[line - 1]);
  const auto mentions = [&error](std::string_view word) {
    return error.cause.find(word) != std::string::npos;
  };

  if ((mentions("alias") || mentions("anchor")) && content.find('*') != std::string_view::npos) {
    return {line,
            "YAML takes a value that starts with * for an alias, and no anchor has this name; put "
            "a pattern in quotes, like \"*-spine0\""};
  }
  if (const auto quote = FirstLine(lines, line, HasOpenQuote)) {
    return {*quote, "a quote on this line is not closed; add the closing quote"};
  }
  if (mentions("invalid unicode")) {
    return {line,
            "an escape on this line is no whole character, and YAML does not join a surrogate pair "
            "like \\ud83d\\ude80; write the character itself, or one escape like \\U0001F680"};
  }
  if (mentions("unknown escape") || mentions("hex number")) {
    return {line,
            "in double quotes a backslash begins an escape, and this line has an unknown one; "
            "write \\\\ for a backslash"};
  }
  if (mentions("end of map flow")) {
    return {open_line, "the { on this line is not closed; look for a missing } or comma"};
  }
  if (mentions("end of sequence flow")) {
    return {open_line, "the [ on this line is not closed; look for a missing ] or comma"};
  }
  if (const auto tab = FirstLine(lines, line, IsIndentedWithTab)) {
    return {*tab, "this line is indented with a tab, which YAML forbids; use spaces"};
  }
  return {line, fmt::format("{} is not valid YAML here ({}); check the indentation, brackets and "
                            "colons of this line and the one before",
                            Quote(content), error.cause)};
}

}  // namespace mprud::sim
