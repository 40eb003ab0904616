#include "sim/scenario/data_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>

#include "core/text/encoding.h"
#include "core/text/quantity.h"
#include "core/text/text.h"

namespace mprud::sim {
namespace {

// Of all the files of a scenario together, since it can name one many times.
constexpr size_t kMaxDataBytes = 64 << 20;
constexpr size_t kMaxDataLines = 2'000'000;

constexpr int kRowsAhead = 64;

// A path counts from the scenario's folder. One typed on the command line may well count from the
// caller's, so that is tried next.
std::string Locate(const Field& field) {
  const std::string& written = field.Text();
  const std::filesystem::path beside =
      std::filesystem::path(field.diagnostics().file_name()).parent_path() / written;
  std::error_code error;
  if (field.node().origin.override_number != 0 && !std::filesystem::exists(beside, error) &&
      std::filesystem::exists(written, error)) {
    return written;
  }
  return beside;
}

}  // namespace

Result<std::string> ReadBytes(const std::string& path, size_t limit) {
  const auto refuse = [] {
    return Error{Code::kInvalidArgument, std::generic_category().message(errno)};
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) return refuse();
  std::string bytes;
  std::array<char, 16 << 10> block{};
  while (bytes.size() <= limit && std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) return refuse();
  }
  return bytes;
}

DataFile::DataFile(const Field& field)
    : diagnostics_(field.diagnostics()), origin_(field.node().origin) {
  if (field.Text().find('\n') != std::string::npos) {
    text_ = field.Text();  // Its lines follow that of its key.
  } else if (!failed()) {
    Load(field);
  }
  rest_ = text_;
  style_ = TableStyle(text_);
  NextRow();
  if (!has_row()) field.Fail(fmt::format("{} is empty; name another file", Quote(field.Text())));
}

void DataFile::Load(const Field& field) {
  const std::string path = Locate(field);
  size_t& total = diagnostics_.data_totals().bytes;
  const Result<std::string> bytes = ReadBytes(path, kMaxDataBytes - total);
  if (!bytes.ok()) {
    return field.Fail(fmt::format("cannot read '{}': {}; a path counts from the scenario's folder",
                                  path, bytes.error().message));
  }
  if (total += bytes->size(); total > kMaxDataBytes) {
    return field.Fail(fmt::format("'{}' brings the scenario's files to more than {}; name less",
                                  path, FormatSize(kMaxDataBytes)));
  }
  std::optional<std::string> text = DecodeText(*bytes);
  if (!text || text->find('\0') != std::string::npos) {
    return field.Fail(fmt::format("'{}' is not text; unpack it, or save it as plain text", path));
  }
  text_ = *std::move(text);
  origin_ = {.line = 0, .data_file = diagnostics_.AddDataFile(path)};
}

void DataFile::NextRow() {
  words_.clear();
  while (words_.empty() && !rest_.empty()) {
    row_ = TakeLine(rest_);
    ++origin_.line;
    if (row_.size() > kMaxLineBytes) {
      return Fail(fmt::format("the line is longer than {}; check that this is the right file",
                              FormatSize(kMaxLineBytes)));
    }
    if (++diagnostics_.data_totals().lines > kMaxDataLines) {
      return Fail(fmt::format("this brings the scenario's files to more than {} lines; use fewer",
                              kMaxDataLines));
    }
    words_ = style_.Split(row_);
  }
}

void DataFile::LookAhead(const std::function<bool()>& visit) {
  auto place = std::tie(rest_, row_, words_, origin_, diagnostics_.data_totals().lines);
  const std::tuple here(rest_, row_, words_, origin_, diagnostics_.data_totals().lines);
  for (int rows = 0; rows < kRowsAhead && has_row() && visit(); ++rows) NextRow();
  place = here;
}

void DataFile::SkipHeadings() {
  bool numbers_follow = false;
  LookAhead([&] {
    numbers_follow = IsNumber(0);
    return !HasNumber();
  });
  while (numbers_follow && has_row() && !HasNumber()) NextRow();
}

std::string DataFile::Keyword(size_t column) const {
  return column < size() ? Fold(words_[column]) : "";
}

bool DataFile::IsNumber(size_t column) const {
  return column < size() && BeginsLikeNumber(words_[column]);
}

bool DataFile::HasNumber() const { return std::ranges::any_of(words_, BeginsLikeNumber); }

std::optional<double> DataFile::Number(size_t column) const {
  if (column >= size()) return std::nullopt;
  const Result<double> number = ParseNumber(style_.PlainNumber(words_[column]));
  return number.ok() ? std::optional(*number) : std::nullopt;
}

bool DataFile::HasDecimals(size_t column) const {
  return column < size() && style_.PlainNumber(words_[column]).find('.') != std::string::npos;
}

std::string DataFile::QuoteRow() const { return Quote(Trim(row_)); }

bool DataFile::IsProse(size_t column) const {
  return words_.front().empty() ? !HasNumber() : !IsNumber(0) && !IsNumber(column);
}

bool DataFile::HasOneTabbedGap() const {
  const std::string_view values = Trim(row_);
  return FindEmptyTabbedCell(values) && std::ranges::count(values, '\t') == std::ssize(words_);
}

bool DataFile::EndsInEmptyCell() const {
  if (!has_separators()) return row_.ends_with('\t') && std::ranges::count(row_, '\t') > 1;
  return row_.find_last_of(",;") == row_.find_last_not_of(" \t\"");
}

void DataFile::FailAsEmpty(size_t column, std::string_view form) const {
  Fail(fmt::format("the cell in column {} of {} is empty; fill it in{}", column + 1, QuoteRow(),
                   form.empty() ? "" : fmt::format(", to make '{}'", form)));
}

bool DataFile::CheckSize(size_t words, std::string_view form) const {
  size_t empty = std::ranges::find(words_, "") - words_.begin();
  bool has_empty = empty < size() || (has_separators() && size() + 1 == words);
  if (const auto gap = FindEmptyTabbedCell(row_); gap && !has_empty && size() < words) {
    empty = *gap;
    has_empty = true;
  }
  if (has_empty && empty < words) {
    FailAsEmpty(empty, form);
  } else if (size() != words) {
    Fail(fmt::format("found {}; write '{}', with {} between the values", QuoteRow(), form,
                     style_.separator_name()));
  }
  return !failed();
}

bool DataFile::CheckNoEmptyCell() const {
  const auto empty = std::ranges::find(words_, "");
  if (empty != words_.end()) FailAsEmpty(empty - words_.begin(), "");
  return !failed();
}

Field DataFile::Cell(size_t column, std::string_view name, std::string_view unit) {
  Field field = SmallCell(column, name);
  if (cell_.text.empty() || !HasDigitAt(cell_.text, cell_.text.size() - 1)) return field;
  if (style_.MayHaveThousands(words_[column])) {
    field.Fail(
        fmt::format("{} may have decimals or thousands; write a whole number as digits "
                    "alone, or add a 0 to the decimals",
                    Quote(words_[column])));
  }
  if (unit == "ns") WarnOfThousands(field, unit);
  cell_.text += unit;
  return field;
}

// Not an error, since version 1 of scenario files takes such a number.
void DataFile::WarnOfThousands(const Field& cell, std::string_view unit) {
  if (!MayMarkThousands('.', cell.Text()) || std::exchange(has_warned_of_thousands_, true)) return;
  cell.Warn(
      fmt::format("{} is read as {} {}; if its point marks thousands, write only the digits, and "
                  "otherwise add a 0 to the decimals",
                  Quote(cell.Text()), cell.Parse(ParseNumber), unit));
}

Field DataFile::SmallCell(size_t column, std::string_view name) {
  Field field = Value(column < size() ? style_.PlainNumber(words_[column]) : "", name);
  if (cell_.text.empty() && has_separators()) {
    FailAsEmpty(column, "");
  } else if (cell_.text.empty()) {
    field.Fail("has no value; write one after it");
  }
  return field;
}

Field DataFile::Value(std::string_view word, std::string_view name) {
  cell_.kind = DocumentNode::Kind::kScalar;
  cell_.origin = origin_;
  cell_.text = word;
  return {cell_, std::string(name), diagnostics_};
}

Duration DataFile::Time(size_t column, std::string_view name, Duration unit) {
  const Field field = unit < std::chrono::seconds(1) ? Cell(column, name) : SmallCell(column, name);
  if (unit == Duration(1)) WarnOfThousands(field, "ns");
  const double nanoseconds = field.Parse(ParseNumber) * static_cast<double>(unit.count());
  if (nanoseconds >= 0 && nanoseconds <= static_cast<double>(kMaxTime.count())) {
    return Duration(std::llround(nanoseconds));
  }
  field.Fail(fmt::format("{} is out of range; write a value from 0 to {}, in units of {}",
                         Quote(field.Text()), kMaxTime / unit, FormatTime(unit)));
  return {};
}

void DataFile::CheckRowCount(Origin header, std::string_view what, uint64_t declared,
                             uint64_t found) const {
  const std::string cause =
      fmt::format("the header declares {} {}, but the file holds {}", declared, what, found);
  if (found < declared) {
    FailAt(header, cause + "; correct the header, or restore the missing rows");
  } else if (found > declared) {
    WarnAt(header, fmt::format("{}; only the first {} are used", cause, declared));
  }
}

}  // namespace mprud::sim
