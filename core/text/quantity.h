// Numbers with units, as people write them. Parsing is exact: nothing is rounded, and text with
// two plausible meanings is refused. What a Format function writes parses back to the same value.
//
// Letter case and a space before the unit are free, and a number may be written as 1e6 or 1_000.
// An error quotes the text and says what to write; the caller adds where it stood.

#ifndef MPRUD_CORE_TEXT_QUANTITY_H_
#define MPRUD_CORE_TEXT_QUANTITY_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/base/units.h"

namespace mprud {

// A whole number from 0 to 2^64 - 1, such as a count or a seed. Also takes 0x for hexadecimal.
Result<uint64_t> ParseCount(std::string_view text);

// Bytes: "4096", "40KB" (powers of ten), "1.5 MiB" (powers of two).
Result<uint64_t> ParseSize(std::string_view text);

// "40Gbps", "40 Gb/s", "40 Gbit/s", "40G". Refuses "GB/s", which may mean bytes.
Result<Rate> ParseRate(std::string_view text);

// "250ns", "1.5 us", "2ms", "10s". Only zero may go without a unit.
Result<Duration> ParseTime(std::string_view text);

// From 0 to 1: "0.01" or "1%".
Result<double> ParseProbability(std::string_view text);

// Any finite number, with no unit.
Result<double> ParseNumber(std::string_view text);

// Each picks the unit that shows the value exactly in the shortest text: "1.5MiB", "2.5Gbps".
std::string FormatSize(uint64_t bytes);
std::string FormatRate(Rate rate);
std::string FormatTime(Duration time);
std::string FormatProbability(double probability);

}  // namespace mprud

#endif  // MPRUD_CORE_TEXT_QUANTITY_H_
