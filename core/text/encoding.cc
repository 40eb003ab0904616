#include "core/text/encoding.h"

#include <uniconv.h>
#include <uninorm.h>
#include <unistr.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace mprud {
namespace {

constexpr std::u32string_view kExoticSpaces =
    U"\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u3000";
// The soft hyphen, zero-width spaces, direction marks and the byte order mark.
constexpr std::u32string_view kInvisible = U"\u00ad\u200b\u200e\u200f\u2060\ufeff";

// Stored scenario files rely on this rule, which no library's guess would match. Without a byte
// order mark, UTF-16 shows in the zero byte of its first, ASCII, character.
const char* UnicodeFormOf(std::string_view bytes) {
  if (bytes.size() < 2 || bytes.size() % 2 != 0) return "UTF-8";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return "UTF-16BE";
  return bytes.starts_with("\xff\xfe") || bytes[1] == 0 ? "UTF-16LE" : "UTF-8";
}

// Nothing grows, so it is done in place.
std::string Tidy(uint8_t* text, size_t length) {
  uint8_t* out = text;
  ucs4_t letter = 0;
  for (size_t at = 0; at < length;) {
    const bool follows_return = letter == '\r';
    at += u8_mbtouc(&letter, text + at, length - at);
    const auto is_in = [letter](std::u32string_view set) {
      return letter >= set.front() && set.find(letter) != std::u32string_view::npos;
    };
    if (is_in(kInvisible) || (follows_return && letter == '\n')) continue;
    const ucs4_t plain = is_in(kExoticSpaces) ? ' ' : letter;
    out += u8_uctomb(out, plain == '\r' ? '\n' : plain, text + at - out);
  }
  return {text, out};
}

}  // namespace

std::optional<std::string> DecodeText(std::string_view bytes) {
  for (const char* encoding : {UnicodeFormOf(bytes), "WINDOWS-1252"}) {
    size_t length = 0;
    const std::unique_ptr<uint8_t, void (*)(void*)> text(
        u8_conv_from_encoding(encoding, iconveh_error, bytes.data(), bytes.size(), nullptr, nullptr,
                              &length),
        std::free);
    if (text != nullptr) return Tidy(text.get(), length);
  }
  return std::nullopt;
}

std::string ComposeAccents(std::string_view utf8) {
  size_t length = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> text(
      u8_normalize(UNINORM_NFC, reinterpret_cast<const uint8_t*>(utf8.data()), utf8.size(), nullptr,
                   &length),
      std::free);
  if (text == nullptr) throw std::bad_alloc();
  return {text.get(), text.get() + length};
}

}  // namespace mprud
