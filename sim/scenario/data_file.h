// A file that a scenario names, read as rows of cells. Blank lines and # comments are passed over.
// Whatever is wrong with it is reported with its own name and line, and ends the rows.

#ifndef MPRUD_SIM_SCENARIO_DATA_FILE_H_
#define MPRUD_SIM_SCENARIO_DATA_FILE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "sim/scenario/diagnostics.h"
#include "sim/scenario/document.h"
#include "sim/scenario/field.h"
#include "sim/scenario/table.h"

namespace mprud::sim {

// Stops just past `limit`, so that a device that never ends is refused like a large file. An error
// holds only the system's reason.
Result<std::string> ReadBytes(const std::string& path, size_t limit);

class DataFile {
 public:
  // `field` holds a path, or in several lines the content itself. It starts on the first row.
  explicit DataFile(const Field& field);

  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;

  bool failed() const { return diagnostics_.failed(); }
  bool has_row() const { return !words_.empty() && !failed(); }
  void NextRow();

  // Calls `visit` on the present row and the next few, while it returns true, and comes back.
  void LookAhead(const std::function<bool()>& visit);

  // Passes over a title and the names of columns, if a row of numbers follows them.
  void SkipHeadings();

  bool has_separators() const { return style_.has_separators(); }

  // Of the present row.
  Origin origin() const { return origin_; }
  size_t size() const { return words_.size(); }
  std::string Keyword(size_t column) const;  // Folded.
  bool IsNumber(size_t column) const;        // Whether it begins like one.
  std::optional<double> Number(size_t column) const;
  bool HasDecimals(size_t column) const;
  std::string QuoteRow() const;

  // Whether it has no number where a row of data has them: first, and in `column`.
  bool IsProse(size_t column) const;

  // Whether one tab parts each value from the next, except for one place, where there are two. That
  // may be an empty cell, or only line the values up.
  bool HasOneTabbedGap() const;
  bool EndsInEmptyCell() const;

  // Each fails unless it holds. `form` names the columns, parted by spaces.
  bool CheckSize(size_t words, std::string_view form) const;
  bool CheckNoEmptyCell() const;

  // A word as a typed value, good until the next call. A bare number is given `unit`.
  Field Cell(size_t column, std::string_view name, std::string_view unit = "");

  // The same, in a column whose values lie below a thousand, so that "2,125" has one meaning.
  Field SmallCell(size_t column, std::string_view name);
  Field Value(std::string_view word, std::string_view name);

  // Once in a file, for a cell such as "1.500" in a unit that seldom has decimals.
  void WarnOfThousands(const Field& cell, std::string_view unit);

  // A bare number of `unit`s, to the nearest nanosecond.
  Duration Time(size_t column, std::string_view name, Duration unit);

  void Fail(std::string_view cause) const { FailAt(origin_, cause); }
  void FailAt(Origin origin, std::string_view cause) const { diagnostics_.Fail(origin, cause); }
  void WarnAt(Origin origin, std::string_view cause) const { diagnostics_.Warn(origin, cause); }

  // Holds the rows found against those that the line at `header` declares.
  void CheckRowCount(Origin header, std::string_view what, uint64_t declared, uint64_t found) const;

 private:
  void Load(const Field& field);
  bool HasNumber() const;
  void FailAsEmpty(size_t column, std::string_view form) const;

  Diagnostics& diagnostics_;
  std::string text_;
  std::string_view rest_;
  std::string_view row_;
  TableStyle style_;
  std::vector<std::string> words_;
  Origin origin_;
  DocumentNode cell_;
  bool has_warned_of_thousands_ = false;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_DATA_FILE_H_
