#include "sim/check/delivery.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

// How far to either side a wrong message is looked for, to name the fault better.
constexpr uint64_t kNeighbours = 4;

std::optional<uint64_t> FindNeighbour(const Content& content, uint64_t message,
                                      std::span<const std::byte> bytes) {
  const uint64_t last = std::min(message + kNeighbours, content.count() - 1);
  for (uint64_t other = message - std::min(message, kNeighbours); other <= last; ++other) {
    if (content.SizeOf(other) == bytes.size() && Compare(content, other, bytes).bytes == 0) {
      return other;
    }
  }
  return std::nullopt;
}

}  // namespace

ByteFigures CheckDelivery(Content& content, const Buffer& buffer, uint64_t size,
                          Findings& findings) {
  const uint64_t right_size = content.SizeOf(buffer.message);
  const auto bytes = buffer.bytes.first(std::min(size, right_size));
  const bool is_hollow = IsHollow(bytes);
  const Difference difference = is_hollow ? Difference() : Compare(content, buffer.message, bytes);
  const ByteFigures figures{.delivered = bytes.size(),
                            .wrong = difference.bytes + (right_size - bytes.size()),
                            .in_place = std::min<uint64_t>(length(buffer.in_place), bytes.size())};
  if (size == right_size && difference.bytes == 0) {
    content.OnDelivered(buffer.message, bytes);
    return figures;
  }
  const std::optional<uint64_t> other =
      size <= buffer.bytes.size() && !is_hollow
          ? FindNeighbour(content, buffer.message, buffer.bytes.first(size))
          : std::nullopt;
  if (other) {
    findings.Add(
        Rule::kOrder,
        fmt::format("flow {}, message {} was delivered {}, in place of message {}", buffer.flow,
                    *other, *other < buffer.message ? "again" : "early", buffer.message));
    return figures;
  }
  const std::string fault = size != right_size
                                ? fmt::format("{} bytes in place of {}", size, right_size)
                                : fmt::format("{} of its {} bytes wrong, the first at offset {}",
                                              difference.bytes, size, difference.first_offset);
  findings.Add(Rule::kContent, fmt::format("flow {}, message {} was delivered with {}", buffer.flow,
                                           buffer.message, fault));
  return figures;
}

void CheckUnchanged(const Content& content, const Buffer& buffer, Findings& findings) {
  if (IsHollow(buffer.bytes) || Compare(content, buffer.message, buffer.bytes).bytes == 0) return;
  findings.Add(Rule::kOwnership, Describe(buffer) + " was changed while it was posted");
}

}  // namespace mprud::sim
