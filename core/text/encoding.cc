#include "core/text/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace mprud {
namespace {

struct Tidying {
  std::string_view first;  // A range of characters that differ in their third byte at most.
  std::string_view last;
  std::string_view replacement;
};

// Exotic spaces; then the soft hyphen, zero-width spaces, direction marks and byte order marks.
constexpr auto kTidyings = std::to_array<Tidying>({
    {"\u00a0", "\u00a0", " "},
    {"\u2000", "\u200a", " "},
    {"\u202f", "\u202f", " "},
    {"\u3000", "\u3000", " "},
    {"\u00ad", "\u00ad", ""},
    {"\u200b", "\u200b", ""},
    {"\u200e", "\u200f", ""},
    {"\u2060", "\u2060", ""},
    {"\ufeff", "\ufeff", ""},
});

// Without a byte order mark, UTF-16 shows in the zero byte of its first, ASCII, character.
const char* UnicodeFormOf(std::string_view bytes) {
  if (bytes.size() < 2) return "UTF-8";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return "UTF-16BE";
  return bytes.starts_with("\xff\xfe") || bytes[1] == 0 ? "UTF-16LE" : "UTF-8";
}

std::optional<std::string> ToUtf8(std::string_view bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 16 << 10> block;  // NOLINT(*-member-init): iconv() fills it.
  char* in = const_cast<char*>(bytes.data());
  for (size_t left = bytes.size(); left > 0;) {
    char* out = block.data();
    size_t room = block.size();
    if (iconv(opened, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG) return std::nullopt;
    text.append(block.data(), out);
  }
  return text;
}

// For the character that begins `text`, which has several bytes.
const Tidying* FindTidying(std::string_view text) {
  for (const Tidying& entry : kTidyings) {
    if (text[0] != entry.first[0] || text[1] != entry.first[1]) continue;
    const std::string_view character = text.substr(0, entry.first.size());
    if (character >= entry.first && character <= entry.last) return &entry;
  }
  return nullptr;
}

// Nothing grows, so it is done in place.
void Tidy(std::string& text) {
  char* out = text.data();
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_lead = static_cast<unsigned char>(rest.front()) >= 0xc0;
    if (const Tidying* tidying = is_lead ? FindTidying(rest) : nullptr) {
      out = std::ranges::copy(tidying->replacement, out).out;
      rest.remove_prefix(tidying->first.size());
    } else if (rest.front() == '\r') {
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
      *out++ = '\n';
    } else {
      *out++ = rest.front();
      rest.remove_prefix(1);
    }
  }
  text.resize(out - text.data());
}

}  // namespace

std::optional<std::string> DecodeText(std::string_view bytes) {
  std::optional<std::string> text = ToUtf8(bytes, UnicodeFormOf(bytes));
  if (!text) text = ToUtf8(bytes, "WINDOWS-1252");
  if (text) Tidy(*text);
  return text;
}

}  // namespace mprud
