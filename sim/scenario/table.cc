#include "sim/scenario/table.h"

#include <algorithm>
#include <array>
#include <boost/tokenizer.hpp>
#include <cstddef>
#include <set>

#include "core/text/text.h"

namespace mprud::sim {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// The last ends a file of DOS.
constexpr std::string_view kBlanks = " \t\f\v\x1a";
constexpr std::string_view kAnySeparator = " \t\f\v\x1a,;\"";

// What a spreadsheet saves for a formula that failed. None of them begins a comment.
constexpr auto kCellErrors = std::to_array<std::string_view>(
    {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"});

std::string_view WithoutComment(std::string_view line) {
  // This line tells Excel the separator.
  if (line.starts_with("sep=") || line.starts_with("\"sep=")) return {};
  for (size_t at = line.find('#'); at != kNowhere; at = line.find('#', at + 1)) {
    const auto is_there = [&](std::string_view error) {
      return line.substr(at).starts_with(error);
    };
    if (std::ranges::none_of(kCellErrors, is_there)) return line.substr(0, at);
  }
  return line;
}

// Takes the first word off `text`. Empty if there is none.
std::string_view TakeWord(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(word.size());
  return word;
}

// Nothing for a heading, or for a lone value.
std::optional<char> SeparatorOf(std::string_view row) {
  std::string_view rest = row;
  const std::string_view first = TakeWord(rest, kAnySeparator);
  const std::string_view second = TakeWord(rest, kAnySeparator);
  if (!BeginsLikeNumber(first) && !BeginsLikeNumber(second)) return std::nullopt;
  if (row.find(';') != kNowhere) return ';';
  if (second.empty()) return row.find(',') != kNowhere ? std::optional(',') : std::nullopt;
  const std::string_view between(first.end(), second.begin());
  if (between.find(',') == kNowhere) return between.find('\t') != kNowhere ? '\t' : ' ';
  // In "0,5 10" the comma is part of a number.
  const std::string_view third = TakeWord(rest, kAnySeparator);
  if (between != "," || !BeginsLikeNumber(second) || !BeginsLikeNumber(third)) return ',';
  const std::string_view after(second.end(), third.begin());
  if (after.find(',') != kNowhere) return ',';
  return after.find('\t') != kNowhere ? '\t' : ' ';
}

// The digits and marks at the front of a cell.
std::string_view NumeralOf(std::string_view cell) {
  cell = cell.substr(0, cell.find_first_not_of("0123456789., "));
  return cell.substr(0, cell.find_last_of("0123456789") + 1);
}

// Such as "12,345,678" for a comma.
bool IsGrouped(std::string_view digits, char mark) {
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits.starts_with('0')) return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    if ((digits.size() - i) % 4 == 0 ? digits[i] != mark : !HasDigitAt(digits, i)) return false;
  }
  return true;
}

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

// The numeral with that decimal mark, in plain form. Nothing if it cannot be read so.
std::optional<std::string> ReadNumeral(std::string_view numeral, char decimal_mark) {
  const size_t mark = std::min(numeral.find(decimal_mark), numeral.size());
  std::string plain(numeral.substr(0, mark));
  for (const char group : {OtherMark(decimal_mark), ' '}) {
    if (IsGrouped(plain, group)) std::erase(plain, group);
  }
  const std::string_view decimals = numeral.substr(std::min(mark + 1, numeral.size()));
  if (plain.find_first_of("., ") != kNowhere || decimals.find_first_of("., ") != kNowhere) {
    return std::nullopt;
  }
  return decimals.empty() ? plain : plain.append(".").append(decimals);
}

std::string_view Unquoted(std::string_view cell) {
  const bool is_quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
  return is_quoted ? cell.substr(1, cell.size() - 2) : cell;
}

// Such as "12 345" or "1 500,5".
bool HasSpacedThousands(std::string_view cell) {
  const size_t mark = cell.find_first_of(".,");
  return NumeralOf(cell) == cell && IsGrouped(cell.substr(0, mark), ' ') &&
         cell.find(' ', mark) == kNowhere;
}

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

bool BeginsLikeNumber(std::string_view cell) {
  return HasDigitAt(cell, cell.find_first_not_of("+-."));
}

bool MayMarkThousands(char mark, std::string_view numeral) {
  return numeral.size() < 8 && IsGrouped(numeral, mark);
}

TableStyle::TableStyle(std::string_view text) {
  std::optional<char> separator;
  for (std::string_view rest = text; !separator && !rest.empty();) {
    separator = SeparatorOf(WithoutComment(TakeLine(rest)));
  }
  separator_ = separator.value_or(' ');
  if (separator_ != ' ') FindDecimalMark(text);
}

// Only a number that can be read in one way shows it.
void TableStyle::FindDecimalMark(std::string_view text) {
  std::set<char> marks;
  while (!text.empty() && marks.size() < 2) {
    const std::string_view line = TakeLine(text);
    if (line.size() > kMaxLineBytes) return;
    const std::vector<std::string> cells = Split(line);
    if (cells.size() < 2 || !(BeginsLikeNumber(cells[0]) || BeginsLikeNumber(cells[1]))) continue;
    for (const std::string& cell : cells) {
      const std::string_view numeral = NumeralOf(cell);
      if (numeral.find_first_of(".,") == kNowhere) continue;
      const bool point = ReadNumeral(numeral, '.').has_value();
      if (point != ReadNumeral(numeral, ',').has_value()) marks.insert(point ? '.' : ',');
    }
  }
  if (marks.size() == 1) decimal_mark_ = *marks.begin();
}

std::string_view TableStyle::separator_name() const {
  if (!has_separators()) return "spaces";
  return separator_ == ',' ? "commas" : "semicolons";
}

std::vector<std::string> TableStyle::Split(std::string_view line) const {
  std::vector<std::string> cells;
  const bool has_tabs = separator_ == '\t' && line.find('\t') != kNowhere;
  line = WithoutComment(line.substr(0, line.find_last_not_of(kBlanks) + 1));
  if (has_separators()) {
    using Rule = boost::escaped_list_separator<char>;
    const Rule rule("", std::string(1, separator_), "\"");
    for (const std::string& cell : boost::tokenizer<Rule, const char*>(line, rule)) {
      cells.emplace_back(Trim(cell));
    }
  } else {
    for (std::string_view part; !(part = TakeWord(line, "\t")).empty();) {
      if (const std::string_view cell = Unquoted(Trim(part));
          has_tabs && HasSpacedThousands(cell)) {
        cells.emplace_back(cell);
        continue;
      }
      for (std::string_view word; !(word = TakeWord(part, kBlanks)).empty();) {
        cells.emplace_back(Unquoted(word));
      }
    }
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::string TableStyle::PlainNumber(std::string_view cell) const {
  const std::string_view numeral = NumeralOf(cell);
  if (separator_ == ' ' || numeral.find_first_of("., ") == kNowhere) return std::string(cell);
  char mark = decimal_mark_.value_or('.');
  if (MayHaveThousands(cell) && numeral.find(',') != kNowhere) {
    // A spreadsheet takes to semicolons where the comma marks decimals.
    if (separator_ != ';') return std::string(cell);
    mark = ',';
  }
  std::optional<std::string> plain = ReadNumeral(numeral, mark);
  if (!plain) plain = ReadNumeral(numeral, OtherMark(mark));
  return plain ? plain->append(cell.substr(numeral.size())) : std::string(cell);
}

bool TableStyle::MayHaveThousands(std::string_view cell) const {
  const std::string_view numeral = NumeralOf(cell);
  return separator_ != ' ' && !decimal_mark_ &&
         (MayMarkThousands(',', numeral) || (separator_ == ';' && MayMarkThousands('.', numeral)));
}

std::optional<size_t> FindEmptyTabbedCell(std::string_view line) {
  line = WithoutComment(line);
  for (size_t column = 0, tab = 0; (tab = line.find('\t')) != kNowhere; ++column) {
    if (tab == 0) return column;
    line.remove_prefix(tab + 1);
  }
  return std::nullopt;
}

}  // namespace mprud::sim
