// Where a value came from, and the first thing found wrong with a scenario. Later complaints are
// dropped, so a reader may go on with a harmless stand-in and look for failure once, at the end.

#ifndef MPRUD_SIM_SCENARIO_DIAGNOSTICS_H_
#define MPRUD_SIM_SCENARIO_DIAGNOSTICS_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace mprud::sim {

// Of two origins, the greater was said later, and takes the blame when the two disagree.
struct Origin {
  uint32_t override_number = 0;  // From 1; 0 for the file itself.
  uint32_t line = 1;
  uint32_t data_file = 0;  // From 1; 0 for the scenario.

  friend auto operator<=>(Origin, Origin) = default;
};

// What has been read of all the files that one scenario names.
struct DataTotals {
  size_t bytes = 0;
  size_t lines = 0;
};

class Diagnostics {
 public:
  // Both arguments must outlive it.
  Diagnostics(std::string_view file_name, std::span<const std::string> overrides)
      : file_name_(file_name), overrides_(overrides) {}

  // Returns its number, for origins.
  uint32_t AddDataFile(std::string path);
  DataTotals& data_totals() { return data_totals_; }

  void Fail(Origin origin, std::string_view cause);
  void Warn(Origin origin, std::string_view cause);

  bool failed() const { return !status_.ok(); }
  const Error& error() const { return status_.error(); }
  const std::vector<std::string>& warnings() const { return warnings_; }
  std::string_view file_name() const { return file_name_; }

 private:
  std::string Describe(Origin origin, std::string_view cause) const;

  std::string_view file_name_;
  std::span<const std::string> overrides_;
  std::vector<std::string> data_files_;
  DataTotals data_totals_;
  Status status_;
  std::vector<std::string> warnings_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_DIAGNOSTICS_H_
