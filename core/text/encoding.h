// Undoes what editors and operating systems do to a text file, and keeps its line numbers.

#ifndef MPRUD_CORE_TEXT_ENCODING_H_
#define MPRUD_CORE_TEXT_ENCODING_H_

#include <optional>
#include <string>
#include <string_view>

namespace mprud {

// Takes UTF-8, UTF-16 or Windows-1252, with or without a byte order mark, and any line ending.
// Gives UTF-8 with "\n" between lines, ordinary spaces for exotic ones, and no invisible marks.
// Nothing if the bytes are in none of those encodings.
std::optional<std::string> DecodeText(std::string_view bytes);

// Some systems write an accent and its letter as two characters. This makes them one (NFC).
std::string ComposeAccents(std::string_view utf8);

}  // namespace mprud

#endif  // MPRUD_CORE_TEXT_ENCODING_H_
