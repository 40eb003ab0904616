#include "sim/check/strays.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "sim/check/poisoned_memory.h"
#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

constexpr size_t kBlockBytes = 1024;

// For up to kBlockBytes, which lie `skipped` bytes into those that the layers describe.
uint64_t CountStraysInBlock(std::span<const Layer> layers, uint64_t skipped,
                            std::span<const std::byte> bytes) {
  // NOLINTBEGIN(*-member-init): each is filled as far as it is used.
  std::array<std::byte, kBlockBytes + sizeof(uint64_t)> made;
  std::array<uint8_t, kBlockBytes> is_stray;
  // NOLINTEND(*-member-init)
  const auto make = [&](const Layer& layer) {
    const uint64_t offset = layer.offset + skipped;
    const uint64_t odd = offset % sizeof(uint64_t);
    const std::span<std::byte> out = std::span(made).first(odd + bytes.size());
    if (layer.content != nullptr) {
      layer.content->Fill(layer.message, offset - odd, out);
    } else {
      FillWithPoison(out);
    }
    return out.subspan(odd);
  };
  for (const Layer& layer : layers) {
    if (std::memcmp(make(layer).data(), bytes.data(), bytes.size()) == 0) return 0;
  }

  std::ranges::fill(is_stray, 1);
  for (const Layer& layer : layers) {
    const std::span<const std::byte> right = make(layer);
    for (size_t i = 0; i < bytes.size(); ++i) {
      is_stray[i] &= static_cast<uint8_t>(bytes[i] != right[i]);
    }
    if (layer.misplaced == nullptr) continue;
    const uint64_t first = layer.offset + skipped;
    for (const ByteRange& range : Within(*layer.misplaced, first, first + bytes.size())) {
      std::fill_n(&is_stray[range.lower() - first], length(range), 0);
    }
  }
  return std::accumulate(is_stray.begin(), is_stray.begin() + bytes.size(), uint32_t{0});
}

}  // namespace

uint64_t CountStrays(std::span<const Layer> layers, std::span<const std::byte> bytes) {
  uint64_t strays = 0;
  for (uint64_t done = 0; done < bytes.size(); done += kBlockBytes) {
    strays += CountStraysInBlock(layers, done,
                                 bytes.subspan(done, std::min(kBlockBytes, bytes.size() - done)));
  }
  return strays;
}

void CheckUntouched(const Buffer& sink, Findings& findings) {
  if (sink.receives == Receives::kRoomy) return;
  if (sink.is_forbidden && !IsPoison(sink.bytes)) {
    findings.Add(Rule::kRefusal,
                 Describe(sink) + " was written, though that message must not take effect");
  } else if (!IsPoison(sink.bytes.subspan(sink.covered))) {
    findings.Add(Rule::kBounds, fmt::format("{} was written past the {} bytes of its message",
                                            Describe(sink), sink.covered));
  }
}

uint64_t CheckForStrays(const Content& content, const Buffer& sink, Findings& findings) {
  CheckUntouched(sink, findings);
  // The bytes of a shared region are known only to the region.
  if (sink.is_forbidden || sink.receives == Receives::kRoomy || sink.source_tag == kSharedTag ||
      IsHollow(sink.bytes)) {
    return sink.bytes.size();
  }
  const std::array layers = {Layer{}, Layer{&content, sink.message, 0, &sink.misplaced}};
  if (const uint64_t strays = CountStrays(layers, sink.bytes.first(sink.covered))) {
    findings.Add(Rule::kStray, fmt::format("{} held {} bytes that were neither old nor new",
                                           Describe(sink), strays));
  }
  return sink.bytes.size();
}

}  // namespace mprud::sim
