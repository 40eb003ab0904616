// A place in a scenario document, read as a typed value. A field that is not what was asked for
// reports it, with its origin and its name, and gives a stand-in that lies within the range.

#ifndef MPRUD_SIM_SCENARIO_FIELD_H_
#define MPRUD_SIM_SCENARIO_FIELD_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/text/text.h"
#include "sim/scenario/diagnostics.h"
#include "sim/scenario/document.h"

namespace mprud::sim {

// The simulator counts picoseconds in 63 bits. This leaves room for sums of times.
inline constexpr Duration kMaxTime = std::chrono::seconds(1'000'000);

class Field {
 public:
  // `name` is as --set takes it, such as "workload[0].size", and empty for the root.
  Field(const DocumentNode& node, std::string name, Diagnostics& diagnostics)
      : node_(&node), name_(std::move(name)), diagnostics_(&diagnostics) {}

  const DocumentNode& node() const { return *node_; }
  Diagnostics& diagnostics() const { return *diagnostics_; }
  bool failed() const { return diagnostics_->failed(); }

  void Fail(std::string_view cause) const;
  void Warn(std::string_view cause) const;

  // Of a map: fails at whichever of two keys was given last, for values that disagree.
  void FailBetween(std::string_view key, std::string_view other_key, std::string_view cause) const;

  // Maps. An absent value is an empty map, and a key that is set to null is not there.
  bool CheckIsMap() const;
  std::vector<Field> Entries() const;
  std::optional<Field> Find(std::string_view key) const;
  void AllowKeys(Words keys) const;

  // Lists. An absent value is an empty list.
  std::vector<Field> Items(size_t max_items) const;

  // A list of at least one value, or a single one without brackets.
  std::vector<Field> OneOrMore() const;

  // Single values. Ranges include both ends.
  const std::string& Text() const;
  bool Flag() const;
  size_t Choice(Words choices) const;  // An index into `choices`.
  uint64_t Count(uint64_t min, uint64_t max) const;
  uint32_t Count32(uint32_t min, uint32_t max) const {
    return static_cast<uint32_t>(Count(min, max));
  }
  double Number(double min, double max) const;
  uint64_t Size(uint64_t min, uint64_t max) const;
  Rate Speed() const;
  Duration Interval(Duration min = Duration::zero()) const;

  template <typename T>
  T Parse(Result<T> (*parse)(std::string_view)) const {
    const Result<T> value = parse(Text());
    if (value.ok()) return *value;
    Fail(value.error().message);
    return T{};
  }

 private:
  std::string Name(std::string_view cause) const;
  void FailAt(Origin origin, std::string_view cause) const;
  void FailAsNot(std::string_view expected) const;
  Field Entry(const DocumentNode& child) const;

  template <typename T, typename Formatter>
  T Within(T value, T min, T max, Formatter format) const;

  const DocumentNode* node_;
  std::string name_;
  Diagnostics* diagnostics_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_FIELD_H_
