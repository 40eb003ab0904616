#include "sim/scenario/field.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text/quantity.h"

namespace mprud::sim {
namespace {

using Kind = DocumentNode::Kind;

// These keep the time of a packet within bounds, and above zero.
constexpr Rate kMinRate{1'000};
constexpr Rate kMaxRate = Rate::Gbps(100'000);

constexpr size_t kMaxListItems = 65'536;

bool Contains(Words words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string Describe(const DocumentNode& node) {
  if (node.absent()) return "no value";
  if (node.kind == Kind::kScalar) return Quote(node.text);
  return node.kind == Kind::kList ? "a list" : "a map";
}

// Inside braces, YAML makes a key with no value of `spines:4`, and of the 5 in `1,5`.
std::string AdviseOnKey(const DocumentNode& entry, Words keys) {
  if (entry.absent() && entry.key.find_first_of(":=") != std::string::npos) {
    return "write key: value, with a space after the colon";
  }
  if (entry.absent() && HasDigitAt(entry.key, 0)) {
    return "a comma ends a value, so write 1.5 for a fraction, 1500 for a large number, or "
           "[1, 5] for a list";
  }
  return Suggest(entry.key, keys);
}

}  // namespace

std::string Field::Name(std::string_view cause) const {
  return fmt::format("{}{}{}", name_, name_.empty() ? "" : ": ", cause);
}

void Field::FailAt(Origin origin, std::string_view cause) const {
  diagnostics_->Fail(origin, Name(cause));
}

void Field::Warn(std::string_view cause) const { diagnostics_->Warn(node_->origin, Name(cause)); }

void Field::Fail(std::string_view cause) const { FailAt(node_->origin, cause); }

void Field::FailBetween(std::string_view key, std::string_view other_key,
                        std::string_view cause) const {
  Origin origin = node_->origin;
  for (const DocumentNode& child : node_->children) {
    if (child.key == key || child.key == other_key) origin = std::max(origin, child.origin);
  }
  FailAt(origin, cause);
}

void Field::FailAsNot(std::string_view expected) const {
  Fail(fmt::format("found {}; write {}", Describe(*node_), expected));
}

Field Field::Entry(const DocumentNode& child) const {
  return {child, name_.empty() ? child.key : name_ + "." + child.key, *diagnostics_};
}

bool Field::CheckIsMap() const {
  if (node_->kind == Kind::kMap || node_->absent()) return true;
  FailAsNot("key: value pairs, with a space after each colon");
  return false;
}

std::vector<Field> Field::Entries() const {
  std::vector<Field> entries;
  if (!CheckIsMap()) return entries;
  for (const DocumentNode& child : node_->children) entries.push_back(Entry(child));
  return entries;
}

std::optional<Field> Field::Find(std::string_view key) const {
  const auto child = std::ranges::find(node_->children, key, &DocumentNode::key);
  if (child == node_->children.end() || child->kind == Kind::kNull) return std::nullopt;
  return Entry(*child);
}

void Field::AllowKeys(Words keys) const {
  for (const Field& entry : Entries()) {
    const DocumentNode& child = entry.node();
    if (Contains(keys, child.key)) continue;
    FailAt(child.origin,
           fmt::format("unknown key {}; {}", Quote(child.written_key), AdviseOnKey(child, keys)));
    return;
  }
}

std::vector<Field> Field::Items(size_t max_items) const {
  if (node_->kind != Kind::kList) {
    if (!node_->absent()) FailAsNot("a list, in [ ] or with '- ' before each entry");
    return {};
  }
  if (node_->children.size() > max_items) {
    Fail(fmt::format("has {} entries; write at most {}", node_->children.size(), max_items));
    return {};
  }
  std::vector<Field> items;
  items.reserve(node_->children.size());
  for (const DocumentNode& child : node_->children) {
    items.emplace_back(child, fmt::format("{}[{}]", name_, items.size()), *diagnostics_);
  }
  return items;
}

std::vector<Field> Field::OneOrMore() const {
  if (node_->kind != Kind::kList) return {*this};
  std::vector<Field> items = Items(kMaxListItems);
  if (items.empty()) Fail("the list is empty; write at least one value");
  for (const Field& item : items) {
    if (item.node().text.starts_with('0') && HasDigitAt(item.node().text, 1)) {
      item.Fail(
          fmt::format("{} looks like part of a number that a comma split; write 4096, not "
                      "4,096, and no leading zero",
                      Quote(item.node().text)));
    }
  }
  return items;
}

const std::string& Field::Text() const {
  if (node_->kind != Kind::kScalar) FailAsNot("a single value");
  return node_->text;
}

bool Field::Flag() const {
  constexpr auto kTrue = std::to_array<std::string_view>({"true", "yes", "on"});
  constexpr auto kFalse = std::to_array<std::string_view>({"false", "no", "off"});
  const std::string word = Fold(Text());
  if (!Contains(kTrue, word) && !Contains(kFalse, word)) FailAsNot("true or false");
  return Contains(kTrue, word);
}

size_t Field::Choice(Words choices) const {
  const std::string word = Fold(Text());
  if (const auto choice = std::ranges::find(choices, word); choice != choices.end()) {
    return choice - choices.begin();
  }
  Fail(fmt::format("unknown value {}; {}", Quote(Text()), Suggest(word, choices)));
  return 0;
}

template <typename T, typename Formatter>
T Field::Within(T value, T min, T max, Formatter format) const {
  if (value >= min && value <= max) return value;
  Fail(fmt::format("{} is out of range; write a value from {} to {}", Quote(Text()), format(min),
                   format(max)));
  return min;
}

uint64_t Field::Count(uint64_t min, uint64_t max) const {
  return Within(Parse(ParseCount), min, max, [](uint64_t count) { return std::to_string(count); });
}

double Field::Number(double min, double max) const {
  return Within(Parse(ParseNumber), min, max, [](double end) { return fmt::format("{}", end); });
}

uint64_t Field::Size(uint64_t min, uint64_t max) const {
  return Within(Parse(ParseSize), min, max, FormatSize);
}

Rate Field::Speed() const { return Within(Parse(ParseRate), kMinRate, kMaxRate, FormatRate); }

Duration Field::Interval(Duration min) const {
  return Within(Parse(ParseTime), min, kMaxTime, FormatTime);
}

}  // namespace mprud::sim
