#include "core/text/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <span>
#include <system_error>

#include "core/text/decimal.h"
#include "core/text/text.h"

namespace mprud {
namespace {

struct Unit {
  std::string_view name;  // As it is written out.
  uint64_t factor;
  std::string_view spellings;  // Folded, each between bars.
};

// One kind of quantity. Its units stand largest first.
struct Dimension {
  std::string_view noun;
  std::string_view examples;
  std::string_view base_unit;
  std::span<const Unit> units;
};

constexpr auto kSizeUnits = std::to_array<Unit>({
    {"TiB", uint64_t{1} << 40, "|tib|ti|"},
    {"TB", 1'000'000'000'000, "|tb|"},
    {"GiB", 1 << 30, "|gib|gi|"},
    {"GB", 1'000'000'000, "|gb|"},
    {"MiB", 1 << 20, "|mib|mi|"},
    {"MB", 1'000'000, "|mb|"},
    {"KiB", 1 << 10, "|kib|ki|"},
    {"KB", 1'000, "|kb|"},
    {"", 1, "||b|byte|bytes|"},
});
constexpr auto kRateUnits = std::to_array<Unit>({
    {"Tbps", 1'000'000'000'000, "|t|tb|tbit|tbps|tb/s|tbit/s|tbits/s|tb/sec|tbit/sec|tbits/sec|"},
    {"Gbps", 1'000'000'000, "|g|gb|gbit|gbps|gb/s|gbit/s|gbits/s|gb/sec|gbit/sec|gbits/sec|gbe|"},
    {"Mbps", 1'000'000, "|m|mb|mbit|mbps|mb/s|mbit/s|mbits/s|mb/sec|mbit/sec|mbits/sec|"},
    {"Kbps", 1'000, "|k|kb|kbit|kbps|kb/s|kbit/s|kbits/s|kb/sec|kbit/sec|kbits/sec|"},
    {"bps", 1, "|bps|b/s|bit/s|bits/s|b/sec|bit/sec|bits/sec|"},
});
constexpr auto kTimeUnits = std::to_array<Unit>({
    {"h", 3'600'000'000'000, "|h|hour|hours|"},
    {"min", 60'000'000'000, "|min|minute|minutes|"},
    {"s", 1'000'000'000, "|s|sec|secs|second|seconds|"},
    {"ms", 1'000'000, "|ms|msec|msecs|millisecond|milliseconds|"},
    {"us", 1'000, "|us|usec|usecs|microsecond|microseconds|"},
    {"ns", 1, "|ns|nsec|nsecs|nanosecond|nanoseconds|"},
});
constexpr auto kNoUnit = std::to_array<Unit>({{"", 1, "||"}});

constexpr Dimension kSize{"size", "4096, 40KB or 1MiB", " of bytes", kSizeUnits};
constexpr Dimension kRate{"rate", "40Gbps or 100Mbps", " of bits per second", kRateUnits};
constexpr Dimension kTime{"time", "500ns, 10us, 2ms or 5s", " of nanoseconds", kTimeUnits};
constexpr Dimension kCount{"whole number", "64 or 1e6", "", kNoUnit};
constexpr Dimension kNumber{"number", "38.5", "", kNoUnit};
constexpr Dimension kProbability{"probability", "1% or 0.01", "", kNoUnit};

struct Quantity {
  Decimal number;
  std::string unit;  // Folded, without spaces.
};

Error Refuse(std::string_view text, std::string_view cause) {
  return {Code::kInvalidArgument, fmt::format("{} {}", Quote(text), cause)};
}

Error RefuseAs(std::string_view text, const Dimension& dimension) {
  return Refuse(text,
                fmt::format("is not a {}; write it like {}", dimension.noun, dimension.examples));
}

// Most of a large file is bare digits, which need none of the rest.
std::optional<uint64_t> ParseDigits(std::string_view text, int base = 10) {
  uint64_t value = 0;
  const std::from_chars_result parsed = std::from_chars(text.begin(), text.end(), value, base);
  return parsed.ec == std::errc() && parsed.ptr == text.end() ? std::optional(value) : std::nullopt;
}

Result<Quantity> Split(std::string_view text, const Dimension& dimension) {
  const std::string folded = Fold(text);
  std::string_view rest = folded;
  const std::optional<Decimal> number = Decimal::Consume(rest);
  if (!number) return RefuseAs(text, dimension);
  if (rest.starts_with(',')) {
    return Refuse(text,
                  "has a comma, which may mark decimals, thousands or a list; write 1.5 for a "
                  "fraction, 1500 for a large number, or [1, 5] for a list");
  }
  std::string unit(rest);
  std::erase_if(unit, [](char letter) { return letter == ' ' || letter == '\t'; });
  return Quantity{*number, unit};
}

const Unit* FindUnit(std::string_view spelling, const Dimension& dimension) {
  if (spelling.find('|') != std::string_view::npos) return nullptr;
  const std::string barred = fmt::format("|{}|", spelling);
  for (const Unit& unit : dimension.units) {
    if (unit.spellings.find(barred) != std::string_view::npos) return &unit;
  }
  return nullptr;
}

// As in "1.000", which much of the world reads as a thousand.
bool HasPointBeforeThousands(std::string_view text) {
  text = Trim(text);
  return text.size() >= 5 && text.size() <= 7 && text.ends_with(".000") && !text.starts_with('0');
}

Result<uint64_t> ToBaseUnits(std::string_view text, const Quantity& quantity,
                             const Dimension& dimension) {
  if (quantity.number.negative()) return Refuse(text, "is negative; write 0 or more");
  if (quantity.number.zero() && quantity.unit.empty()) return uint64_t{0};
  const Unit* unit = FindUnit(quantity.unit, dimension);
  if (unit == nullptr && quantity.unit.empty()) {
    return Refuse(
        text, fmt::format("has no unit; write a {} like {}", dimension.noun, dimension.examples));
  }
  if (unit == nullptr) return RefuseAs(text, dimension);
  if (HasPointBeforeThousands(text)) {
    return Refuse(text, "has a point that may mark decimals or thousands; write only the digits");
  }
  const Decimal scaled = quantity.number.Times(unit->factor);
  if (!scaled.whole()) {
    return Refuse(text, fmt::format("is not a whole number{}; round it", dimension.base_unit));
  }
  if (const std::optional<uint64_t> value = scaled.ToInteger()) return *value;
  return Refuse(text, "is too large for 64 bits; write a smaller value");
}

// "GB/s" and "GBps" usually mean bytes. "GBPS" is taken for "Gbps" in capitals.
bool MayMeanBytes(std::string_view text) {
  return text.find('B') != std::string_view::npos && text.find("BPS") == std::string_view::npos &&
         Fold(text).find("bit") == std::string::npos && !Fold(text).ends_with("gbe");
}

std::string Format(uint64_t value, std::span<const Unit> units) {
  std::string shortest;
  for (const Unit& unit : units) {
    const uint64_t thousandths = value % unit.factor * 1000;
    if ((value < unit.factor && unit.factor > 1) || thousandths % unit.factor != 0) continue;
    std::string text = fmt::format("{}.{:03}", value / unit.factor, thousandths / unit.factor);
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.pop_back();
    if (shortest.empty() || text.size() + unit.name.size() < shortest.size()) {
      shortest = text.append(unit.name);
    }
  }
  return shortest;
}

}  // namespace

Result<uint64_t> ParseCount(std::string_view text) {
  if (const std::optional<uint64_t> value = ParseDigits(text)) return *value;
  if (const std::string folded = Fold(text); folded.starts_with("0x")) {
    if (const std::optional<uint64_t> value = ParseDigits(folded.substr(2), 16)) return *value;
    return Refuse(text, "is not a hexadecimal number of at most 64 bits; write it like 0xff");
  }
  const Result<Quantity> quantity = Split(text, kCount);
  if (!quantity.ok()) return quantity.error();
  return ToBaseUnits(text, *quantity, kCount);
}

Result<uint64_t> ParseSize(std::string_view text) {
  if (const std::optional<uint64_t> value = ParseDigits(text)) return *value;
  const Result<Quantity> quantity = Split(text, kSize);
  if (!quantity.ok()) return quantity.error();
  if (const Unit* binary = FindUnit(quantity->unit + "ib", kSize)) {
    return Refuse(text, fmt::format("may mean powers of ten or of two; write {}B or {}",
                                    binary->name.front(), binary->name));
  }
  return ToBaseUnits(text, *quantity, kSize);
}

Result<Rate> ParseRate(std::string_view text) {
  const Result<Quantity> quantity = Split(text, kRate);
  if (!quantity.ok()) return quantity.error();
  const Result<uint64_t> bits_per_second = ToBaseUnits(text, *quantity, kRate);
  if (!bits_per_second.ok()) return bits_per_second.error();
  if (MayMeanBytes(text)) {
    return Refuse(text, "may mean bytes or bits per second; write bits, like 40Gbps or 40 Gb/s");
  }
  return Rate{*bits_per_second};
}

Result<Duration> ParseTime(std::string_view text) {
  const Result<Quantity> quantity = Split(text, kTime);
  if (!quantity.ok()) return quantity.error();
  const Result<uint64_t> nanoseconds = ToBaseUnits(text, *quantity, kTime);
  if (!nanoseconds.ok()) return nanoseconds.error();
  if (*nanoseconds > INT64_MAX) return Refuse(text, "is too long; write a shorter time");
  return Duration(*nanoseconds);
}

Result<double> ParseProbability(std::string_view text) {
  const Result<Quantity> quantity = Split(text, kProbability);
  if (!quantity.ok()) return quantity.error();
  const bool percent = quantity->unit == "%";
  if (!percent && !quantity->unit.empty()) return RefuseAs(text, kProbability);
  const std::optional<double> value = quantity->number.TimesPowerOfTen(percent ? -2 : 0).ToDouble();
  if (!value || *value < 0 || *value > 1) {
    return Refuse(text, "is out of range; write a probability from 0 to 1, or from 0% to 100%");
  }
  return *value;
}

Result<double> ParseNumber(std::string_view text) {
  const Result<Quantity> quantity = Split(text, kNumber);
  if (!quantity.ok()) return quantity.error();
  if (!quantity->unit.empty()) return RefuseAs(text, kNumber);
  if (const std::optional<double> value = quantity->number.ToDouble()) return *value;
  return Refuse(text, "is out of range; write a number with a smaller exponent");
}

std::string FormatSize(uint64_t bytes) { return Format(bytes, kSizeUnits); }

std::string FormatRate(Rate rate) { return Format(rate.bits_per_second, kRateUnits); }

std::string FormatTime(Duration time) {
  if (time == Duration::zero()) return "0s";
  const auto bits = static_cast<uint64_t>(time.count());
  const auto seconds_and_below = std::span(kTimeUnits).subspan(2);
  return time.count() < 0 ? "-" + Format(-bits, seconds_and_below)
                          : Format(bits, seconds_and_below);
}

std::string FormatProbability(double probability) {
  const std::string percent = fmt::format("{:g}%", probability * 100);
  const Result<double> parsed = ParseProbability(percent);
  return parsed.ok() && *parsed == probability ? percent : fmt::format("{}", probability);
}

}  // namespace mprud
