#include "core/text/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace mprud {
namespace {

constexpr size_t kMaxQuotedBytes = 60;

struct Replacement {
  std::string_view from;
  std::string_view to;
};

constexpr auto kLookalikes = std::to_array<Replacement>({
    {"\u00b5", "u"},  // The micro sign, and Greek mu in both cases.
    {"\u03bc", "u"},
    {"\u039c", "u"},
    {"\u00a0", " "},  // No-break, thin and narrow spaces.
    {"\u2009", " "},
    {"\u202f", " "},
    {"\u2010", "-"},  // Hyphens, dashes and the minus sign.
    {"\u2011", "-"},
    {"\u2013", "-"},
    {"\u2014", "-"},
    {"\u2212", "-"},
    {"\u2018", ""},  // Curly quotes.
    {"\u2019", ""},
    {"\u201c", ""},
    {"\u201d", ""},
});

// Pasted or saved text brings these along: no-break and other spaces,
constexpr auto kOddSpaces =
    std::to_array<std::string_view>({"\u00a0", "\u2009", "\u202f", "\u3000"});

// and the soft hyphen, zero-width spaces, direction marks and the byte order mark.
constexpr auto kInvisibleMarks =
    std::to_array<std::string_view>({"\u00ad", "\u200b", "\u200e", "\u200f", "\u2060", "\ufeff"});

// Of the blank at one end of `text`, or zero.
size_t BlankBytes(std::string_view text, bool at_front) {
  if (text.empty()) return 0;
  const unsigned char byte = at_front ? text.front() : text.back();
  if (byte < 0x80) return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n' ? 1 : 0;
  for (const Words blanks : {Words(kOddSpaces), Words(kInvisibleMarks)}) {
    for (const std::string_view blank : blanks) {
      if (at_front ? text.starts_with(blank) : text.ends_with(blank)) return blank.size();
    }
  }
  return 0;
}

bool IsContinuationByte(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::string ReplaceLookalikes(std::string_view text) {
  std::string replaced;
  while (!text.empty()) {
    const auto begins = [text](const Replacement& entry) {
      return text.front() == entry.from.front() && text.starts_with(entry.from);
    };
    const auto* found = std::ranges::find_if(kLookalikes, begins);
    const std::string_view byte = text.substr(0, 1);
    const auto [from, to] = found != kLookalikes.end() ? *found : Replacement{byte, byte};
    replaced += to;
    text.remove_prefix(from.size());
  }
  return replaced;
}

// Of the character that begins `text`. Zero if that is not UTF-8.
size_t CharacterBytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  const bool is_whole = lead >= 0xc2 && lead <= 0xf4 && bytes <= text.size() &&
                        std::ranges::all_of(text.substr(1, bytes - 1), IsContinuationByte);
  return is_whole ? bytes : 0;
}

// With U+2028 to U+202E and U+2066 to U+2069, which break or reorder a line.
bool IsControl(std::string_view character) {
  const auto within = [character](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  return character < " " || within("\x7f", "\xc2\x9f") || within("\xe2\x80\xa8", "\xe2\x80\xae") ||
         within("\xe2\x81\xa6", "\xe2\x81\xa9");
}

// Counts insertions, deletions, changes, and swaps of neighbours.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector distance(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        distance[i][j] = i + j;
        continue;
      }
      const size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      distance[i][j] = std::min(
          {distance[i - 1][j] + 1, distance[i][j - 1] + 1, distance[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        distance[i][j] = std::min(distance[i][j], distance[i - 2][j - 2] + 1);
      }
    }
  }
  return distance[a.size()][b.size()];
}

// As "goodput" is of "goodput_gbps".
bool IsPartOf(std::string_view part, std::string_view whole) {
  return part.size() >= 3 && whole.find(part) != std::string_view::npos;
}

}  // namespace

std::string_view Trim(std::string_view text) {
  while (const size_t bytes = BlankBytes(text, true)) text.remove_prefix(bytes);
  while (const size_t bytes = BlankBytes(text, false)) text.remove_suffix(bytes);
  return text;
}

std::string Fold(std::string_view text) {
  std::string folded(text);
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0x80; })) {
    folded = ReplaceLookalikes(text);
  }
  for (char& letter : folded) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return std::string(Trim(folded));
}

std::string ShowText(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, CharacterBytes(text));
    shown += IsControl(character) || std::ranges::count(kInvisibleMarks, character) > 0 ? "?"
                                                                                        : character;
    text.remove_prefix(std::max<size_t>(character.size(), 1));
  }
  return shown;
}

std::string Quote(std::string_view text) {
  size_t length = std::min(text.size(), kMaxQuotedBytes);
  while (length > 0 && length < text.size() && IsContinuationByte(text[length])) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(
      shown, [](char byte) { return static_cast<unsigned char>(byte) < ' '; }, ' ');
  return fmt::format("'{}{}'", ShowText(shown), length < text.size() ? "..." : "");
}

std::string ListChoices(Words words) {
  std::string list;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) list += i + 1 == words.size() ? " or " : ", ";
    list += words[i];
  }
  return list;
}

std::optional<std::string_view> Nearest(std::string_view word, Words candidates) {
  if (word.size() > kMaxQuotedBytes) return std::nullopt;
  std::optional<std::string_view> nearest;
  size_t least = SIZE_MAX;
  for (const std::string_view candidate : candidates) {
    const size_t distance = EditDistance(word, candidate);
    const size_t allowed = (std::max(word.size(), candidate.size()) + 1) / 3;
    const bool near = distance <= allowed || IsPartOf(word, candidate) || IsPartOf(candidate, word);
    if (near && distance < least) {
      nearest = candidate;
      least = distance;
    }
  }
  return nearest;
}

std::string Suggest(std::string_view word, Words candidates) {
  if (const auto nearest = Nearest(word, candidates)) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return "use " + ListChoices(candidates);
}

}  // namespace mprud
