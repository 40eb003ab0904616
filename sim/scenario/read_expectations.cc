#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/text/quantity.h"
#include "sim/scenario/metric_names.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

constexpr auto kBoundKeys = std::to_array<std::string_view>({"min", "max"});

// A bound that carries a unit, in the unit of its metric.
Result<double> ParseWithUnit(std::string_view metric, std::string_view text) {
  if (metric.ends_with("_us")) {
    const Result<Duration> time = ParseTime(text);
    if (!time.ok()) return time.error();
    return static_cast<double>(time->count()) / 1e3;
  }
  if (metric.ends_with("_gbps")) {
    const Result<Rate> rate = ParseRate(text);
    if (!rate.ok()) return rate.error();
    return static_cast<double>(rate->bits_per_second) / 1e9;
  }
  if (metric.starts_with("bytes_")) {
    const Result<uint64_t> bytes = ParseSize(text);
    if (!bytes.ok()) return bytes.error();
    return static_cast<double>(*bytes);
  }
  if (metric.ends_with("_percent") && text.ends_with('%')) text.remove_suffix(1);
  return ParseNumber(text);
}

double ReadBound(const Field& field, std::string_view metric) {
  const std::string& text = field.Text();
  if (const Result<double> bare = ParseNumber(text); bare.ok()) return *bare;
  const Result<double> bound = ParseWithUnit(metric, Trim(text));
  if (bound.ok()) return *bound;
  field.Fail(bound.error().message);
  return 0;
}

Expectation ReadExpectation(const Field& entry) {
  Expectation expectation{.metric = entry.node().key};
  if (entry.node().kind == DocumentNode::Kind::kNull) return expectation;
  if (entry.node().kind == DocumentNode::Kind::kScalar) {
    expectation.min = expectation.max = ReadBound(entry, expectation.metric);
    return expectation;
  }
  if (entry.node().kind == DocumentNode::Kind::kMap) {
    entry.AllowKeys(kBoundKeys);
    if (const auto min = entry.Find("min")) expectation.min = ReadBound(*min, expectation.metric);
    if (const auto max = entry.Find("max")) expectation.max = ReadBound(*max, expectation.metric);
  }
  if (!expectation.min && !expectation.max) {
    entry.Fail("has no bound; write a number, or bounds like {min: 1, max: 2}");
  } else if (expectation.min && expectation.max && *expectation.min > *expectation.max) {
    entry.FailBetween("min", "max",
                      fmt::format("min ({}) is above max ({}), so no run can pass; change one",
                                  *expectation.min, *expectation.max));
  }
  return expectation;
}

}  // namespace

std::vector<Expectation> ReadExpectations(const Field& section) {
  section.AllowKeys(kMetricNames);
  std::vector<Expectation> expectations;
  for (const Field& entry : section.Entries()) {
    if (section.failed()) break;
    const bool is_null = entry.node().kind == DocumentNode::Kind::kNull;
    if (is_null && std::ranges::count(kNeverNullMetrics, entry.node().key) > 0) continue;
    expectations.push_back(ReadExpectation(entry));
  }
  return expectations;
}

}  // namespace mprud::sim
