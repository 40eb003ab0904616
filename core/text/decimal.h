// The number at the front of a quantity, kept as its decimal digits so that "0.3ms" or a 64-bit
// seed loses nothing on the way to an integer.

#ifndef MPRUD_CORE_TEXT_DECIMAL_H_
#define MPRUD_CORE_TEXT_DECIMAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mprud {

class Decimal {
 public:
  // Takes a number such as "-1_000.5e3" off the front of `text`, if one is there.
  static std::optional<Decimal> Consume(std::string_view& text);

  bool zero() const { return digits_.empty(); }
  bool negative() const { return negative_ && !zero(); }
  bool whole() const { return zero() || exponent_ >= 0; }

  // `factor` is from 1 to 2^59.
  Decimal Times(uint64_t factor) const;
  Decimal TimesPowerOfTen(int power) const;

  // Nothing, unless the number is whole, not negative, and fits.
  std::optional<uint64_t> ToInteger() const;

  // The nearest double; nothing if the number is beyond their range.
  std::optional<double> ToDouble() const;

 private:
  Decimal(bool negative, std::string digits, int exponent);

  // The value is digits_ * 10^exponent_, and digits_ has no zero at either end.
  bool negative_;
  std::string digits_;
  int exponent_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TEXT_DECIMAL_H_
