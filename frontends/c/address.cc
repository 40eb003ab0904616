#include "frontends/c/address.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "backends/os/interfaces.h"
#include "backends/udp/numbers.h"
#include "core/text/text.h"
#include "core/wire/format.h"

namespace mprud::library {
namespace {

constexpr uint32_t kMostQueueNumber = (1 << 24) - 1;

std::string_view PrefixOf(Scheme scheme) { return scheme == Scheme::kUdp ? "udp://" : "rdma://"; }

std::optional<verbs::Gid> TakeGid(std::string_view& text) {
  const bool bracketed = text.starts_with('[');
  const size_t end = text.find(bracketed ? ']' : ':');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view gid = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  text.remove_prefix(bracketed ? end + 1 : end);
  return os::ParseGid(gid);
}

std::optional<uint32_t> TakeNumber(std::string_view& text, char separator, uint32_t most) {
  if (!text.starts_with(separator)) return std::nullopt;
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + 1, text.end(), number);
  if (error != std::errc() || number > most) return std::nullopt;
  text = {end, text.end()};
  return number;
}

// No top-level domain begins with a digit, so a mistyped IP address is never looked up.
bool IsHostName(std::string_view text) {
  const auto is_letter = [](unsigned char letter) { return letter < 128 && std::isalpha(letter); };
  const auto is_allowed = [&](char letter) {
    return is_letter(letter) || std::string_view("0123456789-._").find(letter) != text.npos;
  };
  if (text.ends_with('.')) text.remove_suffix(1);
  const size_t dot = text.rfind('.');
  return std::ranges::all_of(text, is_allowed) && std::ranges::any_of(text, is_letter) &&
         (dot == text.npos || !HasDigitAt(text, dot + 1));
}

// The entry, with an IP address in place of any name.
Result<std::string> LookUpHost(std::string_view entry, const Resolver& resolver) {
  const std::string host(entry.substr(0, entry.find(':')));
  if (!resolver || host.size() == entry.size() || !IsHostName(host)) return std::string(entry);
  const Result<verbs::Gid> gid = resolver(host);
  if (!gid.ok()) return gid.error();
  return fmt::format("[{}]{}", os::FormatGid(*gid), entry.substr(host.size()));
}

bool EndsChoice(const verbs::Address& last, std::span<const Contact> earlier) {
  const auto is_alike = [&last](const Contact& one) {
    return one.address.lid == last.lid && verbs::Ipv4FromGid(one.address.gid).has_value() ==
                                              verbs::Ipv4FromGid(last.gid).has_value();
  };
  return verbs::IsWildcard(last.gid) && !earlier.empty() && std::ranges::all_of(earlier, is_alike);
}

std::optional<Contact> ParseContact(Scheme scheme, std::string_view text,
                                    std::span<const Contact> earlier) {
  const std::optional<verbs::Gid> gid = TakeGid(text);
  const std::optional<uint32_t> lid = TakeNumber(text, ':', UINT16_MAX);
  if (!gid || !lid) return std::nullopt;
  const verbs::Address address{*gid, static_cast<uint16_t>(*lid)};
  if (!earlier.empty() && verbs::IsWildcard(earlier.back().address.gid)) return std::nullopt;
  if (!os::IsUnicast(*gid) && !(scheme == Scheme::kUdp && EndsChoice(address, earlier))) {
    return std::nullopt;
  }
  if (scheme == Scheme::kUdp) {
    if (*lid == 0 || !text.empty()) return std::nullopt;
    // Each socket is a port of its own.
    const auto port = std::ranges::find(earlier, address, &Contact::address) - earlier.begin();
    return Contact{address, static_cast<uint8_t>(port), udp::kFirstReceiver};
  }
  const std::optional<uint32_t> port = TakeNumber(text, '/', wire::kMaxPaths - 1);
  const std::optional<uint32_t> queue = TakeNumber(text, '/', kMostQueueNumber);
  if (!port || !queue || !text.empty()) return std::nullopt;
  return Contact{address, static_cast<uint8_t>(*port), *queue};
}

}  // namespace

std::string FormatAddress(Scheme scheme, std::span<const Contact> contacts) {
  std::string text(PrefixOf(scheme));
  for (const Contact& contact : contacts) {
    if (&contact != contacts.data()) text += ',';
    const std::string gid = os::FormatGid(contact.address.gid);
    text += verbs::Ipv4FromGid(contact.address.gid) ? gid : '[' + gid + ']';
    text += fmt::format(":{}", contact.address.lid);
    if (scheme == Scheme::kRdma) text += fmt::format("/{}/{}", contact.port, contact.shared_queue);
  }
  return text;
}

Scheme SchemeOf(std::string_view text) {
  return Trim(text).starts_with(PrefixOf(Scheme::kRdma)) ? Scheme::kRdma : Scheme::kUdp;
}

Result<std::vector<Contact>> ParseAddress(Scheme scheme, std::string_view text,
                                          const Resolver& resolver) {
  const bool is_udp = scheme == Scheme::kUdp;
  const auto refuse = [text](const std::string& why) {
    return Error{Code::kInvalidArgument, fmt::format("the address {} {}", Quote(text), why)};
  };
  std::string_view rest = Trim(text);
  if (!rest.starts_with(PrefixOf(scheme))) {
    return refuse(
        fmt::format("does not begin with {}, as this endpoint's does; pass what the peer's "
                    "mprud_endpoint_address() gave, and use the same kind of device on both sides",
                    PrefixOf(scheme)));
  }
  rest.remove_prefix(PrefixOf(scheme).size());
  std::vector<Contact> contacts;
  for (size_t first = 0; first <= rest.size();) {
    if (contacts.size() == wire::kMaxPaths) {
      return refuse(fmt::format("has more than {} entries; name fewer", wire::kMaxPaths));
    }
    const size_t comma = std::min(rest.find(',', first), rest.size());
    const std::string_view entry = Trim(rest.substr(first, comma - first));
    first = comma + 1;
    const Result<std::string> numeric = LookUpHost(entry, resolver);
    if (!numeric.ok()) return numeric.error();
    const std::optional<Contact> contact = ParseContact(scheme, *numeric, contacts);
    if (!contact) {
      return refuse(fmt::format(
          "has the entry {}; write {}", Quote(entry),
          is_udp
              ? "one host's name or IP address and a port, such as 10.0.0.1:7000 or [fd00::1]:7000"
              : "GID:LID/PORT/QUEUE, such as 10.0.0.1:0/0/17 or [fe80::2]:4/0/17"));
    }
    contacts.push_back(*contact);
  }
  return contacts;
}

}  // namespace mprud::library
