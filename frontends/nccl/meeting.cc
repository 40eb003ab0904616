#include "frontends/nccl/meeting.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

struct Handle {
  static constexpr std::array<char, 4> kMark = {'M', 'P', 'R', '2'};

  uint64_t token = 0;
  std::array<char, 4> mark = kMark;
  std::array<std::byte, kHandleBytes - 12> address{};
};
static_assert(sizeof(Handle) == kHandleBytes);

// NCCL waits for a connection without a word, and the peer timeout is long.
constexpr std::chrono::seconds kSilenceToWarnOf(20);

}  // namespace

Listener::Listener(std::shared_ptr<Hub> hub, void* handle) : hub_(std::move(hub)) {
  Handle own;
  const std::string address = hub_->endpoint.address();
  if (mprud_address_pack(address.c_str(), own.address.data(), own.address.size()) < 0) {
    throw Failure(Outcome::kInternalError, mprud_last_error());
  }
  own.token = token_ = hub_->switchboard.Listen();
  std::memcpy(handle, &own, sizeof own);
}

Listener::~Listener() {
  try {
    hub_->switchboard.StopListening(token_);
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

std::unique_ptr<Comm> Listener::Accept() {
  const std::optional<v1::Connection> caller = hub_->switchboard.Accept(token_);
  if (!caller) return nullptr;
  std::string peer = hub_->endpoint.PeerAddress(*caller);
  return std::make_unique<Comm>(hub_, Comm::Role::kReceiver, *caller,
                                peer.empty() ? "a peer that has gone" : std::move(peer));
}

std::unique_ptr<Comm> Dialer::Connect(const std::shared_ptr<Hub>& hub, const void* handle) {
  Handle peer;
  std::memcpy(&peer, handle, sizeof peer);
  if (peer.mark != Handle::kMark) {
    throw Failure(Outcome::kInvalidUsage,
                  "the peer's handle is not from this plugin; set NCCL_NET_PLUGIN=mprud and "
                  "NCCL_NET=mprud on every rank");
  }
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  // It is taken out, so that a failure ends it.
  auto known = attempts_.extract(peer.token);
  Attempt attempt = known ? std::move(known.mapped()) : Attempt{nullptr, now + kSilenceToWarnOf};
  if (attempt.comm == nullptr) {
    const std::string address = v1::UnpackAddress(peer.address);
    attempt.comm = std::make_unique<Comm>(hub, Comm::Role::kSender,
                                          hub->switchboard.Connect(address, peer.token), address);
  }
  if (attempt.comm->IsConnected()) return std::move(attempt.comm);
  if (now >= attempt.warns_at) {
    attempt.warns_at = std::chrono::steady_clock::time_point::max();
    Warn(fmt::format(
        "{} has had no answer from {} for {} s, and keeps trying; check the route with `mprud "
        "doctor`, or choose other NICs with NCCL_IB_HCA or NCCL_SOCKET_IFNAME",
        hub->endpoint.address(), attempt.comm->peer(), kSilenceToWarnOf.count()));
  }
  attempts_.emplace(peer.token, std::move(attempt));
  return nullptr;
}

void Dialer::GiveUp() {
  const std::lock_guard lock(mutex_);
  attempts_.clear();
}

}  // namespace mprud::nccl
