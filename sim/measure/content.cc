#include "sim/measure/content.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/base/random.h"

namespace mprud {
namespace {

constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
constexpr uint64_t kOddBytes = 0x0101010101010101;
static_assert((std::to_integer<uint8_t>(kPoison) & 1) == 0);

// Small enough to stay in the first-level cache between making and comparing.
constexpr size_t kCompareBytes = size_t{16} << 10;

using WordPair [[gnu::vector_size(2 * sizeof(uint64_t))]] = uint64_t;

template <typename Word>
constexpr Word WordOf(Word counter) {
  return (counter ^ (counter >> 29)) | kOddBytes;
}

}  // namespace

Pattern::Pattern(uint32_t flow, std::vector<uint64_t> sizes, uint64_t count)
    : key_(Mix(uint64_t{flow} + 1)), sizes_(std::move(sizes)), count_(count) {}

void Pattern::Fill(uint64_t message, uint64_t offset, std::span<std::byte> out) const {
  uint64_t counter = Mix(key_ + message) + offset / sizeof(uint64_t) * kStep;
  size_t done = 0;
  for (WordPair words = {counter, counter + kStep}; done + sizeof(words) <= out.size();
       done += sizeof(words), words += 2 * kStep, counter += 2 * kStep) {
    const WordPair both = WordOf(words);
    std::memcpy(&out[done], &both, sizeof(both));
  }
  for (; done + sizeof(uint64_t) <= out.size(); done += sizeof(uint64_t), counter += kStep) {
    const uint64_t word = WordOf(counter);
    std::memcpy(&out[done], &word, sizeof(word));
  }
  if (done < out.size()) {
    const uint64_t word = WordOf(counter);
    std::memcpy(&out[done], &word, out.size() - done);
  }
}

Difference Compare(const Content& content, uint64_t message, std::span<const std::byte> bytes) {
  Difference difference;
  std::array<std::byte, kCompareBytes> right;  // NOLINT(*-member-init): Fill() writes it.
  for (size_t offset = 0; offset < bytes.size(); offset += right.size()) {
    const auto piece = bytes.subspan(offset, std::min(right.size(), bytes.size() - offset));
    content.Fill(message, offset, std::span(right).first(piece.size()));
    if (std::memcmp(piece.data(), right.data(), piece.size()) == 0) continue;
    for (size_t i = 0; i < piece.size(); ++i) {
      if (piece[i] != right[i] && difference.bytes++ == 0) difference.first_offset = offset + i;
    }
  }
  return difference;
}

}  // namespace mprud
