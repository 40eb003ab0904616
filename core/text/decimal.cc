#include "core/text/decimal.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <system_error>
#include <utility>

#include "core/text/text.h"

namespace mprud {
namespace {

// Past every double and integer, so that a larger exponent may be cut to it.
constexpr int kMaxExponent = 100'000'000;
constexpr int kMaxIntegerDigits = 20;

bool ConsumeOneOf(std::string_view& text, std::string_view characters) {
  if (text.empty() || characters.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

// Returns whether the sign, if any, was a minus.
bool ConsumeSign(std::string_view& text) {
  const bool minus = text.starts_with('-');
  ConsumeOneOf(text, "+-");
  return minus;
}

std::string ConsumeDigits(std::string_view& text) {
  std::string digits;
  while (HasDigitAt(text, 0)) {
    digits += text.front();
    text.remove_prefix(1);
    if (HasDigitAt(text, 1)) ConsumeOneOf(text, "_");
  }
  return digits;
}

int ConsumeExponent(std::string_view& text) {
  std::string_view rest = text;
  if (!ConsumeOneOf(rest, "eE")) return 0;
  const bool minus = ConsumeSign(rest);
  if (!HasDigitAt(rest, 0)) return 0;
  int exponent = 0;
  for (const char digit : ConsumeDigits(rest)) {
    exponent = std::min(exponent * 10 + (digit - '0'), kMaxExponent);
  }
  text = rest;
  return minus ? -exponent : exponent;
}

template <typename T>
std::optional<T> FromChars(const std::string& text) {
  T value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return {};
  return value;
}

}  // namespace

Decimal::Decimal(bool negative, std::string digits, int exponent)
    : negative_(negative), digits_(std::move(digits)), exponent_(exponent) {
  digits_.erase(0, digits_.find_first_not_of('0'));
  while (digits_.ends_with('0')) {
    digits_.pop_back();
    ++exponent_;
  }
}

std::optional<Decimal> Decimal::Consume(std::string_view& text) {
  std::string_view rest = text;
  const bool minus = ConsumeSign(rest);
  const std::string integer = ConsumeDigits(rest);
  const std::string fraction = ConsumeOneOf(rest, ".") ? ConsumeDigits(rest) : "";
  if (integer.empty() && fraction.empty()) return std::nullopt;
  const int exponent = ConsumeExponent(rest) - static_cast<int>(fraction.size());
  text = rest;
  return Decimal(minus, integer + fraction, exponent);
}

Decimal Decimal::Times(uint64_t factor) const {
  std::string product = digits_;
  uint64_t carry = 0;
  for (size_t i = product.size(); i-- > 0;) {
    carry += static_cast<uint64_t>(product[i] - '0') * factor;
    product[i] = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  return {negative_, std::to_string(carry) + product, exponent_};
}

Decimal Decimal::TimesPowerOfTen(int power) const {
  return {negative_, digits_, exponent_ + power};
}

std::optional<uint64_t> Decimal::ToInteger() const {
  if (zero()) return 0;
  if (negative() || !whole() || exponent_ > kMaxIntegerDigits) return std::nullopt;
  return FromChars<uint64_t>(digits_ + std::string(exponent_, '0'));
}

std::optional<double> Decimal::ToDouble() const {
  if (zero()) return 0.0;
  return FromChars<double>((negative_ ? "-" : "") + digits_ + "e" + std::to_string(exponent_));
}

}  // namespace mprud
