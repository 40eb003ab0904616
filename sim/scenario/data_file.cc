#include "sim/scenario/data_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "tools/text/encoding.h"
#include "tools/text/quantity.h"
#include "tools/text/text.h"

namespace mprud::sim {
namespace {

// Of all the files of a scenario together, since it can name one many times.
constexpr size_t kMaxDataBytes = 64 << 20;
constexpr size_t kMaxDataLines = 2'000'000;

constexpr size_t kMaxLineBytes = 1 << 20;

// The last ends a file of DOS.
bool IsSpace(char letter) {
  return letter == ' ' || letter == '\t' || letter == '\f' || letter == '\v' || letter == '\x1a';
}

// A spreadsheet may quote every cell.
std::string_view Unquote(std::string_view word) {
  const bool is_quoted = word.size() > 2 && word.starts_with('"') && word.ends_with('"');
  return is_quoted ? word.substr(1, word.size() - 2) : word;
}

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
    const size_t length = std::min(rest_.find('\n'), rest_.size());
    row_ = rest_.substr(0, length);
    rest_.remove_prefix(std::min(length + 1, rest_.size()));
    ++origin_.line;
    if (length > kMaxLineBytes) {
      return Fail(fmt::format("the line is longer than {}; check that this is the right file",
                              FormatSize(kMaxLineBytes)));
    }
    if (++diagnostics_.data_totals().lines > kMaxDataLines) {
      return Fail(fmt::format("this brings the scenario's files to more than {} lines; use fewer",
                              kMaxDataLines));
    }
    const std::string_view row = row_.substr(0, row_.find('#'));
    for (const char* last = row.begin(); last != row.end();) {
      const char* first = std::find_if_not(last, row.end(), IsSpace);
      last = std::find_if(first, row.end(), IsSpace);
      if (first != last) words_.push_back(Unquote({first, last}));
    }
  }
}

std::string DataFile::Keyword(size_t column) const {
  return column < size() ? Fold(words_[column]) : "";
}

bool DataFile::IsNumber(size_t column) const {
  if (column >= size()) return false;
  const std::string_view word = words_[column];
  return HasDigitAt(word, word.find_first_not_of("+-."));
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
  } else if (HasDigitAt(cell_.text, cell_.text.size() - 1)) {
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
