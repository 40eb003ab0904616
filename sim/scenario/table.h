// How a data file parts its rows into cells and spells its numbers: with blanks, as simulators
// write them, or as a spreadsheet saves them.

#ifndef MPRUD_SIM_SCENARIO_TABLE_H_
#define MPRUD_SIM_SCENARIO_TABLE_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mprud::sim {

inline constexpr size_t kMaxLineBytes = 1 << 20;

// Takes the first line off `text`.
std::string_view TakeLine(std::string_view& text);

bool BeginsLikeNumber(std::string_view cell);

// Whether the mark can be read both ways: in "1.500", but not in "0.500" or "1500.000".
bool MayMarkThousands(char mark, std::string_view numeral);

class TableStyle {
 public:
  TableStyle() = default;

  // The first row of data decides the separator, and all of them the decimal mark.
  explicit TableStyle(std::string_view text);

  // Whether it has commas or semicolons between its cells, which may then be empty.
  bool has_separators() const { return separator_ == ',' || separator_ == ';'; }
  std::string_view separator_name() const;

  // Without the comment, the quotes, and the empty cells at the end.
  std::vector<std::string> Split(std::string_view line) const;

  // With a point before its decimals and no mark between its thousands. Any other cell, and one
  // whose comma could be either, comes back as it is.
  std::string PlainNumber(std::string_view cell) const;

  // Whether the cell is like "1.500" or "1,500", and the file does not show which that is.
  bool MayHaveThousands(std::string_view cell) const;

 private:
  void FindDecimalMark(std::string_view text);

  // With a space or a tab, any run of blanks parts two cells, except in "12 345" between tabs.
  char separator_ = ' ';
  std::optional<char> decimal_mark_;
};

// Of a line whose cells are parted by single tabs, the first that is empty.
std::optional<size_t> FindEmptyTabbedCell(std::string_view line);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_TABLE_H_
