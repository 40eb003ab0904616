#include "frontends/c/short_address.h"

#include <algorithm>
#include <array>

#include "frontends/c/address.h"

namespace mprud::library {
namespace {

// A GID and a LID, which for UDP are an IP address and a port; and for RDMA a port and a queue.
using Row = std::array<uint8_t, 22>;
constexpr Row kBlankIpv4 = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kMaskBytes = 3;
constexpr uint8_t kIsRdma = 0x80;

Row RowOf(const Contact& contact, Scheme scheme) {
  Row row{};
  uint64_t numbers = contact.address.lid;
  if (scheme == Scheme::kRdma) {
    numbers |= uint64_t{contact.port} << 16 | uint64_t{contact.shared_queue} << 24;
  }
  auto* at = std::ranges::copy(contact.address.gid, row.begin()).out;
  for (; at != row.end(); numbers >>= 8) *at++ = static_cast<uint8_t>(numbers);
  return row;
}

Contact ContactOf(const Row& row) {
  verbs::Gid gid;
  std::copy_n(row.begin(), gid.size(), gid.begin());
  uint64_t numbers = 0;
  for (size_t at = row.size(); at > gid.size(); --at) numbers = numbers << 8 | row[at - 1];
  return {{gid, static_cast<uint16_t>(numbers)},
          static_cast<uint8_t>(numbers >> 16),
          static_cast<uint32_t>(numbers >> 24)};
}

void PutDifferences(const Row& base, std::span<const Row> rows, std::vector<uint8_t>& out) {
  uint32_t mask = 0;
  for (const Row& row : rows) {
    for (size_t i = 0; i < base.size(); ++i) mask |= row[i] != base[i] ? 1U << i : 0;
  }
  for (size_t i = 0; i < kMaskBytes; ++i) out.push_back(static_cast<uint8_t>(mask >> 8 * i));
  for (const Row& row : rows) {
    for (size_t i = 0; i < base.size(); ++i) {
      if ((mask >> i & 1) != 0) out.push_back(row[i]);
    }
  }
}

// Zero after the end.
uint8_t TakeByte(std::span<const uint8_t>& in) {
  if (in.empty()) return 0;
  const uint8_t byte = in.front();
  in = in.subspan(1);
  return byte;
}

void TakeDifferences(std::span<const uint8_t>& in, const Row& base, std::span<Row> rows) {
  uint32_t mask = 0;
  for (size_t i = 0; i < kMaskBytes; ++i) mask |= uint32_t{TakeByte(in)} << 8 * i;
  for (Row& row : rows) {
    for (size_t i = 0; i < base.size(); ++i) row[i] = (mask >> i & 1) != 0 ? TakeByte(in) : base[i];
  }
}

}  // namespace

Result<std::vector<uint8_t>> ShortenAddress(std::string_view text) {
  const Scheme scheme = SchemeOf(text);
  const Result<std::vector<Contact>> contacts = ParseAddress(scheme, text);
  if (!contacts.ok()) return contacts.error();
  std::vector<Row> rows;
  for (const Contact& contact : *contacts) rows.push_back(RowOf(contact, scheme));
  std::vector<uint8_t> bytes;
  bytes.push_back(static_cast<uint8_t>(rows.size() | (scheme == Scheme::kRdma ? kIsRdma : 0)));
  PutDifferences(kBlankIpv4, std::span(rows).first(1), bytes);
  PutDifferences(rows.front(), std::span(rows).subspan(1), bytes);
  return bytes;
}

// It reads whatever is there, and then checks that the result leads back to it.
Result<std::string> ExpandAddress(std::span<const uint8_t> bytes) {
  std::span<const uint8_t> in = bytes;
  const uint8_t first = TakeByte(in);
  std::vector<Row> rows(std::max(first % kIsRdma, 1));
  TakeDifferences(in, kBlankIpv4, std::span(rows).first(1));
  TakeDifferences(in, rows.front(), std::span(rows).subspan(1));
  std::vector<Contact> contacts(rows.size());
  std::ranges::transform(rows, contacts.begin(), ContactOf);
  std::string text = FormatAddress(first >= kIsRdma ? Scheme::kRdma : Scheme::kUdp, contacts);

  Result<std::vector<uint8_t>> again = ShortenAddress(text);
  if (again.ok() && again->size() < bytes.size()) again->resize(bytes.size());
  if (again.ok() && std::ranges::equal(*again, bytes)) return text;
  return Error{Code::kInvalidArgument,
               "these " + std::to_string(bytes.size()) +
                   " bytes are no short address; pass all that mprud_address_pack() gave"};
}

}  // namespace mprud::library
