#include "sim/scenario/node_advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "core/text/quantity.h"
#include "core/text/text.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

constexpr size_t kMaxRanges = 8;

// "spine" of "spine12" or "spine*", and "p1.leaf" of "p1.leaf3".
std::string_view TierOf(std::string_view name) {
  return name.substr(0, name.find_first_of("0123456789*", name.find('.') + 1));
}

bool Follows(std::string_view name, std::string_view next) {
  const std::string_view tier = TierOf(name);
  return next == fmt::format("{}{}", tier, *ParseCount(name.substr(tier.size())) + 1);
}

// Mends only the tier's name: a wrong number is as near to one node as to any other.
std::optional<std::string> Mend(std::string_view pattern, Words tiers,
                                std::span<const std::string> nodes) {
  const std::string_view written = TierOf(pattern);
  const std::string_view number = pattern.substr(written.size());
  std::optional<std::string_view> tier = Nearest(written, tiers);
  if (written.empty() || written.starts_with('h')) tier = tiers.front();
  if (!tier) return std::nullopt;
  const std::string mended = fmt::format("{}{}", *tier, number.empty() ? "0" : number);
  const auto matches = [&mended](const std::string& node) { return NameMatches(mended, node); };
  return std::ranges::any_of(nodes, matches) ? std::optional(mended) : std::nullopt;
}

}  // namespace

std::string ListNodes(std::span<const std::string> nodes) {
  std::vector<std::string> ranges;
  size_t first = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i + 1 < nodes.size() && Follows(nodes[i], nodes[i + 1])) continue;
    ranges.push_back(first == i ? nodes[i] : fmt::format("{} to {}", nodes[first], nodes[i]));
    first = i + 1;
  }
  if (ranges.size() > kMaxRanges) {
    ranges.resize(kMaxRanges);
    ranges.back() = "others";
  }
  return ListChoices(std::vector<std::string_view>(ranges.begin(), ranges.end()));
}

std::string AdviseOnNode(std::string_view pattern, std::span<const std::string> nodes) {
  std::vector<std::string_view> tiers;
  for (const std::string& node : nodes) {
    if (tiers.empty() || tiers.back() != TierOf(node)) tiers.push_back(TierOf(node));
  }
  const std::string choices = ListNodes(nodes);
  if (const auto mended = Mend(pattern, tiers, nodes)) {
    return fmt::format("did you mean '{}'? Choose from {}", *mended, choices);
  }
  return "choose from " + choices;
}

}  // namespace mprud::sim
