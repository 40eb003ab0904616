// A small seeded generator (SplitMix64) whose sequence is the same on every platform, unlike
// the standard distributions. It separates lives and leases; it does not resist an attacker.
// What must not be guessed comes from Secret(), which a program backs with the system's source.

#ifndef MPRUD_CORE_BASE_RANDOM_H_
#define MPRUD_CORE_BASE_RANDOM_H_

#include <cstdint>

namespace mprud {

// Scrambles a word so that every input bit moves about half of the output bits.
constexpr uint64_t Mix(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

class Random {
 public:
  using Source = uint64_t (*)();

  explicit constexpr Random(uint64_t seed, Source secrets = nullptr)
      : state_(Mix(seed)), secrets_(secrets) {}

  uint64_t Secret() { return secrets_ != nullptr ? secrets_() : Next(); }
  uint32_t Secret32() { return static_cast<uint32_t>(Secret() >> 32); }

  constexpr uint64_t Next() { return Mix(state_ += 0x9e3779b97f4a7c15); }
  constexpr uint32_t Next32() { return static_cast<uint32_t>(Next() >> 32); }

  // In [0, bound), for a bound above zero.
  constexpr uint64_t Below(uint64_t bound) { return Next() % bound; }

  // In [0, 1).
  constexpr double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

  constexpr bool Chance(double probability) { return Fraction() < probability; }

 private:
  uint64_t state_;
  Source secrets_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RANDOM_H_
