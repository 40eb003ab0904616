#include "backends/ibverbs/selector.h"

#include <algorithm>
#include <charconv>

#include "core/text/text.h"

namespace mprud::ibverbs {
namespace {

bool TakePrefix(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<uint32_t> ParsePort(std::string_view text) {
  uint8_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  if (error != std::errc() || end != text.end() || port == 0) return std::nullopt;
  return port;
}

Error Malformed(std::string_view text, const std::string& fault) {
  return {Code::kInvalidArgument, ShowText("the device list '" + std::string(text) + "' " + fault)};
}

}  // namespace

Result<Selector> Selector::Parse(std::string_view text) {
  Selector selector;
  if (text.empty()) return selector;
  std::string_view rest = text;
  selector.excludes_ = TakePrefix(rest, '^');
  selector.exact_ = TakePrefix(rest, '=');
  do {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(term.size());
    const std::string name(term.substr(0, term.find(':')));
    if (name.empty()) return Malformed(text, "has an entry with no name");
    if (name.find_first_of("^= \t") != std::string::npos) {
      return Malformed(text, "has a space, or a ^ or = that does not lead it, in '" + name + "'");
    }
    std::optional<uint32_t> port;
    if (name.size() < term.size()) {
      const std::string number(term.substr(name.size() + 1));
      port = ParsePort(number);
      if (!port) return Malformed(text, "has the port '" + number + "', not one from 1 to 255");
    }
    selector.terms_.push_back({name, port});
  } while (TakePrefix(rest, ','));
  return selector;
}

bool Selector::Allows(std::string_view device, uint32_t port) const {
  return excludes_ != std::ranges::any_of(terms_, [&](const Term& term) {
           return Names(term, device) && term.port.value_or(port) == port;
         });
}

bool Selector::MayAllow(std::string_view device) const {
  return excludes_ != std::ranges::any_of(terms_, [&](const Term& term) {
           return Names(term, device) && !(excludes_ && term.port);
         });
}

}  // namespace mprud::ibverbs
