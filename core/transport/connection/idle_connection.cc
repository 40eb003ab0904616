#include "core/transport/connection/idle_connection.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <type_traits>

#include "core/wire/format.h"

namespace mprud {
namespace {

// Where the timeout allows, an endpoint sends up to a thousand pings a second.
constexpr Duration kCadenceForEach = std::chrono::milliseconds(2);

// Most bytes of counters and addresses are zero. Each eight become a mask, and those that are not.
template <typename T>
void Pack(const T& value, std::vector<std::byte>& out) {
  static_assert(std::has_unique_object_representations_v<T>);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(&value, 1));
  size_t mask = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % 8 == 0) {
      mask = out.size();
      out.emplace_back();
    }
    if (bytes[i] == std::byte{0}) continue;
    out[mask] |= std::byte{1} << i % 8;
    out.push_back(bytes[i]);
  }
}

template <typename T>
T Take(const std::byte*& in) {
  T value{};
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(&value, 1));
  std::byte mask{};
  for (size_t i = 0; i < bytes.size(); ++i, mask >>= 1) {
    if (i % 8 == 0) mask = *in++;
    bytes[i] = (mask & std::byte{1}) != std::byte{0} ? *in++ : std::byte{0};
  }
  return value;
}

}  // namespace

IdleConnection::IdleConnection(ConnectionId id, const Contents& contents,
                               const ReceiveQueue& receives, Time last_heard)
    : id_(id), receives_(receives), last_heard_(last_heard) {
  std::vector<std::byte> bytes;
  bytes.reserve(sizeof(Facts));
  Pack(contents.facts, bytes);
  Pack(contents.contacts.size(), bytes);
  for (const Contact& contact : contents.contacts) {
    Pack(contact.address, bytes);
    Pack(std::array{contact.shared_queue, uint32_t{contact.port}}, bytes);
  }
  packed_ = std::make_unique_for_overwrite<std::byte[]>(bytes.size());  // NOLINT(*-avoid-c-arrays)
  std::ranges::copy(bytes, packed_.get());
}

IdleConnection::Contents IdleConnection::Unpack() const {
  const std::byte* in = packed_.get();
  Contents contents{.facts = Take<Facts>(in)};
  contents.contacts.resize(Take<size_t>(in));
  for (Contact& contact : contents.contacts) {
    const auto address = Take<verbs::Address>(in);
    const auto [shared_queue, port] = Take<std::array<uint32_t, 2>>(in);
    contact = {address, static_cast<uint8_t>(port), shared_queue};
  }
  return contents;
}

void IdleConnection::OnPing(ConnectionSide& side, const wire::Ping& ping, uint32_t path, Time now) {
  last_heard_ = now;
  pinged_at_ = kNever;
  if (ping.is_answer != 0) return;
  Ping(side, true, ping.is_lifeline != 0 ? std::optional(path) : std::nullopt);
}

std::optional<Time> IdleConnection::Service(ConnectionSide& side, Time now) {
  const Duration cadence = std::clamp(side.counters.connections * kCadenceForEach,
                                      side.setting.cadence, side.setting.config.peer_timeout);
  if (!is_unanswered()) {
    // The token spreads out the pings of connections that fell idle together.
    const Time due = last_heard_ + cadence / 2 - cadence / 1024 * (id_.token >> 25);
    if (now < due) return due;
    Ping(side, false, std::nullopt);
    pinged_at_ = now;
  }
  const Time overdue = pinged_at_ + cadence / 32;
  return now < overdue ? std::optional(overdue) : std::nullopt;
}

void IdleConnection::Ping(ConnectionSide& side, bool is_answer,
                          std::optional<uint32_t> lifeline) const {
  const auto [facts, contacts] = Unpack();
  Routes routes(side.ports, id_, facts.paths, contacts, facts.options.priority);
  routes.set_peer(facts.peer);
  routes.OpenOnDemand(facts.labels);
  // The peer chose this path for our reports, so it is the likeliest to reach it.
  const uint32_t reply_path = facts.positions.receiving[wire::kRequests].reply_path;
  routes.SendPing(lifeline.value_or(reply_path) % facts.paths, is_answer, lifeline.has_value());
}

}  // namespace mprud
