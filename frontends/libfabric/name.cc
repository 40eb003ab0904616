// An address is a list of entries that differ in few bytes. Its packed form is a byte with the
// scheme and their number; the first entry, as it differs from a blank one; and the others, as they
// differ from the first. Differences are a mask, and then for each entry the bytes that it marks.

#include "frontends/libfabric/name.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <vector>

namespace mprud::fabric {
namespace {

// A GID and a LID, which for UDP are an IP address and a port; and for RDMA a port and a queue.
using Contact = std::array<uint8_t, 22>;
constexpr Contact kBlankIpv4 = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kIpv4At = 12;
constexpr size_t kMaskBytes = 3;

struct Field {
  char separator;
  size_t at;
  size_t bytes;
};
constexpr std::array<Field, 3> kFields = {{{':', 16, 2}, {'/', 18, 1}, {'/', 19, 3}}};

constexpr uint8_t kIsRdma = 0x80;

std::string_view SchemeOf(bool is_rdma) { return is_rdma ? "rdma://" : "udp://"; }
std::span<const Field> FieldsOf(bool is_rdma) { return {kFields.data(), is_rdma ? 3U : 1U}; }

std::optional<Contact> TakeContact(std::string_view& text, bool is_rdma) {
  const bool is_ipv6 = text.starts_with('[');
  const size_t end = text.find(is_ipv6 ? ']' : ':');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string host(is_ipv6 ? text.substr(1, end - 1) : text.substr(0, end));
  text.remove_prefix(is_ipv6 ? end + 1 : end);
  Contact contact = kBlankIpv4;
  if (inet_pton(is_ipv6 ? AF_INET6 : AF_INET, host.c_str(), &contact[is_ipv6 ? 0 : kIpv4At]) != 1) {
    return std::nullopt;
  }
  for (const Field& field : FieldsOf(is_rdma)) {
    if (!text.starts_with(field.separator)) return std::nullopt;
    uint32_t number = 0;
    const auto [rest, error] = std::from_chars(text.begin() + 1, text.end(), number);
    if (error != std::errc() || number >> 8 * field.bytes != 0) return std::nullopt;
    text = {rest, text.end()};
    for (size_t i = 0; i < field.bytes; ++i) {
      contact[field.at + i] = static_cast<uint8_t>(number >> 8 * i);
    }
  }
  return contact;
}

std::string FormatContact(const Contact& contact, bool is_rdma) {
  const bool is_ipv6 = !std::equal(contact.begin(), contact.begin() + kIpv4At, kBlankIpv4.begin());
  char host[INET6_ADDRSTRLEN] = {};
  inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, &contact[is_ipv6 ? 0 : kIpv4At], host, sizeof host);
  std::string text = is_ipv6 ? "[" : "";
  text.append(host).append(is_ipv6 ? "]" : "");
  for (const Field& field : FieldsOf(is_rdma)) {
    uint32_t number = 0;
    for (size_t i = 0; i < field.bytes; ++i) number |= uint32_t{contact[field.at + i]} << 8 * i;
    text.append(1, field.separator).append(std::to_string(number));
  }
  return text;
}

void PutDifferences(const Contact& base, std::span<const Contact> contacts,
                    std::vector<uint8_t>& out) {
  uint32_t mask = 0;
  for (const Contact& contact : contacts) {
    for (size_t i = 0; i < base.size(); ++i) mask |= contact[i] != base[i] ? 1U << i : 0;
  }
  for (size_t i = 0; i < kMaskBytes; ++i) out.push_back(static_cast<uint8_t>(mask >> 8 * i));
  for (const Contact& contact : contacts) {
    for (size_t i = 0; i < base.size(); ++i) {
      if ((mask >> i & 1) != 0) out.push_back(contact[i]);
    }
  }
}

bool TakeDifferences(std::span<const uint8_t>& in, const Contact& base,
                     std::span<Contact> contacts) {
  if (in.size() < kMaskBytes) return false;
  uint32_t mask = 0;
  for (size_t i = 0; i < kMaskBytes; ++i) mask |= uint32_t{in[i]} << 8 * i;
  in = in.subspan(kMaskBytes);
  for (Contact& contact : contacts) {
    contact = base;
    for (size_t i = 0; i < base.size(); ++i) {
      if ((mask >> i & 1) == 0) continue;
      if (in.empty()) return false;
      contact[i] = in.front();
      in = in.subspan(1);
    }
  }
  return true;
}

}  // namespace

std::optional<Name> Name::Pack(std::string_view address, uint16_t endpoint) {
  const bool is_rdma = address.starts_with(SchemeOf(true));
  if (!address.starts_with(SchemeOf(is_rdma))) return std::nullopt;
  address.remove_prefix(SchemeOf(is_rdma).size());
  std::vector<Contact> contacts;
  while (true) {
    const std::optional<Contact> contact = TakeContact(address, is_rdma);
    if (!contact) return std::nullopt;
    contacts.push_back(*contact);
    if (!address.starts_with(',')) break;
    address.remove_prefix(1);
  }
  if (!address.empty() || contacts.size() >= kIsRdma) return std::nullopt;

  std::vector<uint8_t> bytes;
  bytes.push_back(static_cast<uint8_t>(contacts.size() | (is_rdma ? kIsRdma : 0)));
  PutDifferences(kBlankIpv4, std::span(contacts).first(1), bytes);
  PutDifferences(contacts.front(), std::span(contacts).subspan(1), bytes);
  Name name = {.endpoint = endpoint};
  if (bytes.size() > name.packed.size()) return std::nullopt;
  std::ranges::copy(bytes, name.packed.begin());
  return name;
}

std::optional<std::string> Name::Address() const {
  const bool is_rdma = (packed.front() & kIsRdma) != 0;
  std::vector<Contact> contacts(packed.front() % kIsRdma);
  std::span<const uint8_t> in = std::span(packed).subspan(1);
  if (contacts.empty() || !TakeDifferences(in, kBlankIpv4, std::span(contacts).first(1)) ||
      !TakeDifferences(in, contacts.front(), std::span(contacts).subspan(1))) {
    return std::nullopt;
  }
  std::string address(SchemeOf(is_rdma));
  for (const Contact& contact : contacts) {
    address.append(&contact != contacts.data() ? "," : "").append(FormatContact(contact, is_rdma));
  }
  // Peers are told apart by their names' bytes, so an address must have only one form.
  if (Pack(address, endpoint) != *this) return std::nullopt;
  return address;
}

std::string Name::Describe() const {
  return Address().value_or("no address").append("#").append(std::to_string(endpoint));
}

}  // namespace mprud::fabric
