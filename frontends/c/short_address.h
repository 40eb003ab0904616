// An address in few bytes, for programs whose own messages have little room for one.
//
// The entries of an address differ in few bytes. So the short form is a byte with the scheme and
// their number; the first entry, as it differs from a blank one; and the others, as they differ
// from the first. Differences are a mask, and then for each entry the bytes that it marks.

#ifndef MPRUD_FRONTENDS_C_SHORT_ADDRESS_H_
#define MPRUD_FRONTENDS_C_SHORT_ADDRESS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace mprud::library {

Result<std::vector<uint8_t>> ShortenAddress(std::string_view text);

// Takes only what ShortenAddress() gives, with any number of zeros after it.
Result<std::string> ExpandAddress(std::span<const uint8_t> bytes);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_SHORT_ADDRESS_H_
