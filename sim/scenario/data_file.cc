#include "sim/scenario/data_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "sim/scenario/encoding.h"
#include "tools/text/quantity.h"
#include "tools/text/text.h"

namespace mprud::sim {
namespace {

constexpr size_t kMaxDataFileBytes = 64 << 20;
constexpr std::string_view kSpaces = " \t\f\v\x1a";  // The last ends a file of DOS.

bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }

// A path counts from the scenario's folder. One typed on the command line may well count from the
// caller's, so that is tried next.
std::string Locate(const Field& field) {
  std::string written = field.Text();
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
  NextRow();
  if (!has_row()) field.Fail(fmt::format("{} is empty; name another file", Quote(field.Text())));
}

void DataFile::Load(const Field& field) {
  const std::string path = Locate(field);
  const Result<std::string> bytes = ReadBytes(path, kMaxDataFileBytes);
  if (!bytes.ok()) {
    field.Fail(fmt::format("cannot read '{}': {}; a path counts from the scenario's folder", path,
                           bytes.error().message));
  } else if (bytes->size() > kMaxDataFileBytes) {
    field.Fail(fmt::format("'{}' is larger than {}; name a smaller file", path,
                           FormatSize(kMaxDataFileBytes)));
  } else {
    text_ = DecodeText(*bytes);
    origin_ = {.line = 0, .data_file = diagnostics_.AddDataFile(path)};
    if (text_.find('\0') == std::string::npos) return;
    field.Fail(fmt::format("'{}' is not text; unpack it, or save it as plain text", path));
  }
}

void DataFile::NextRow() {
  words_.clear();
  while (words_.empty() && !rest_.empty()) {
    const size_t length = std::min(rest_.find('\n'), rest_.size());
    row_ = rest_.substr(0, length);
    rest_.remove_prefix(std::min(length + 1, rest_.size()));
    ++origin_.line;
    const std::string_view row = row_.substr(0, row_.find('#'));
    for (size_t first = row.find_first_not_of(kSpaces); first != std::string_view::npos;) {
      const size_t last = row.find_first_of(kSpaces, first);
      words_.push_back(row.substr(first, last - first));
      first = row.find_first_not_of(kSpaces, last);
    }
  }
}

std::string DataFile::Keyword(size_t column) const {
  return column < size() ? Fold(words_[column]) : "";
}

bool DataFile::IsNumber(size_t column) const {
  if (column >= size()) return false;
  const std::string_view word = words_[column];
  const size_t first = word.find_first_not_of("+-.");
  return first != std::string_view::npos && IsDigit(word[first]);
}

std::string DataFile::QuoteRow() const { return Quote(Trim(row_)); }

bool DataFile::CheckSize(size_t words, std::string_view form) const {
  if (size() != words) {
    Fail(fmt::format("found {}; write '{}', with spaces between the values", QuoteRow(), form));
  }
  return size() == words;
}

Field DataFile::Cell(size_t column, std::string_view name, std::string_view unit) {
  Field field = Value(column < size() ? words_[column] : "", name);
  if (cell_.text.empty()) {
    field.Fail("has no value; write one after it");
  } else if (IsDigit(cell_.text.back())) {
    cell_.text += unit;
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
  const Field field = Cell(column, name);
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
