#include "sim/scenario/encoding.h"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace mprud::sim {
namespace {

constexpr char32_t kReplacementCharacter = 0xfffd;

enum class Encoding : uint8_t { kUtf8, kUtf16Little, kUtf16Big };

// Without a byte order mark, UTF-16 shows in the zero byte of its first, ASCII, character.
Encoding Detect(std::string_view bytes) {
  if (bytes.size() < 2) return Encoding::kUtf8;
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return Encoding::kUtf16Big;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return Encoding::kUtf16Little;
  return Encoding::kUtf8;
}

char32_t ByteAt(std::string_view bytes, size_t index) {
  return static_cast<unsigned char>(bytes[index]);
}

bool IsSurrogate(char32_t code) { return code >= 0xd800 && code < 0xe000; }

std::optional<char32_t> ConsumeUtf8(std::string_view& bytes) {
  const char32_t lead = ByteAt(bytes, 0);
  if (lead < 0xc2 || lead > 0xf4) return std::nullopt;
  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (bytes.size() < length) return std::nullopt;
  char32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((ByteAt(bytes, i) & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (ByteAt(bytes, i) & 0x3f);
  }
  bytes.remove_prefix(length);
  return code > 0x10ffff || IsSurrogate(code) ? kReplacementCharacter : code;
}

// Windows-1252 is Latin-1 with punctuation in place of the upper control codes.
char32_t ConsumeWindows1252(std::string_view& bytes) {
  constexpr std::u32string_view kFrom0x91 = U"\u2018\u2019\u201c\u201d\u2022\u2013\u2014";
  const char32_t code = ByteAt(bytes, 0);
  bytes.remove_prefix(1);
  if (code >= 0x91 && code < 0x91 + kFrom0x91.size()) return kFrom0x91[code - 0x91];
  return code >= 0x80 && code < 0xa0 ? kReplacementCharacter : code;
}

char32_t ConsumeUtf16Unit(std::string_view& bytes, Encoding encoding) {
  if (bytes.size() < 2) {
    bytes = {};
    return kReplacementCharacter;
  }
  const size_t high = encoding == Encoding::kUtf16Big ? 0 : 1;
  const char32_t unit = ByteAt(bytes, high) << 8 | ByteAt(bytes, 1 - high);
  bytes.remove_prefix(2);
  return unit;
}

char32_t Consume(std::string_view& bytes, Encoding encoding) {
  if (encoding == Encoding::kUtf8) {
    if (const std::optional<char32_t> code = ConsumeUtf8(bytes)) return *code;
    return ConsumeWindows1252(bytes);
  }
  const char32_t first = ConsumeUtf16Unit(bytes, encoding);
  if (!IsSurrogate(first)) return first;
  std::string_view rest = bytes;
  const char32_t second = ConsumeUtf16Unit(rest, encoding);
  if (first >= 0xdc00 || second < 0xdc00 || !IsSurrogate(second)) return kReplacementCharacter;
  bytes = rest;
  return 0x10000 + ((first - 0xd800) << 10 | (second - 0xdc00));
}

void AppendUtf8(char32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int trailing = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>(0xff80U >> trailing | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
  }
}

bool IsExoticSpace(char32_t code) {
  return code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x3000;
}

// Byte order marks, zero-width spaces, direction marks and soft hyphens.
bool IsInvisible(char32_t code) {
  return code == 0xfeff || code == 0x200b || code == 0x200e || code == 0x200f || code == 0x2060 ||
         code == 0xad;
}

}  // namespace

std::string DecodeText(std::string_view bytes) {
  const Encoding encoding = Detect(bytes);
  std::string text;
  bool after_return = false;
  while (!bytes.empty()) {
    const char32_t code = Consume(bytes, encoding);
    if (code == '\r') {
      text += '\n';
    } else if (!IsInvisible(code) && !(code == '\n' && after_return)) {
      AppendUtf8(IsExoticSpace(code) ? U' ' : code, text);
    }
    after_return = code == '\r';
  }
  return text;
}

}  // namespace mprud::sim
