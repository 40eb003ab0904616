#include "backends/setup/lobby.h"

#include <chrono>
#include <utility>
#include <vector>

#include "backends/host/clock.h"
#include "backends/host/sleep.h"

namespace mprud::setup {
namespace {

constexpr size_t kMostGuests = 64;
constexpr Duration kTimeToLeave = std::chrono::seconds(1);

}  // namespace

Lobby::Lobby(std::unique_ptr<Listener> listener, Patience patience,
             std::function<void(const Error&)> on_stray)
    : listener_(std::move(listener)),
      patience_(std::move(patience)),
      on_stray_(std::move(on_stray)) {}

Lobby::~Lobby() {
  const auto dismiss = [](Channel& channel) {
    channel.Refuse({Code::kRejected, "it takes no more clients; start another server"});
    channel.Drain();
  };
  for (Guest& guest : guests_) dismiss(guest.channel);
  for (size_t i = 0; i < kMostGuests; ++i) {
    Result<std::unique_ptr<Stream>> stream = listener_->Accept();
    if (!stream.ok() || *stream == nullptr) break;
    Channel channel(*std::move(stream), Role::kServer, patience_);
    dismiss(channel);
  }
}

Result<Caller> Lobby::Next() {
  while (!patience_.cancelled || !patience_.cancelled()) {
    if (const Status status = Admit(); !status.ok()) return status.error();
    std::vector<int> descriptors{listener_->descriptor()};
    for (auto guest = guests_.begin(); guest != guests_.end();) {
      if (std::optional<Hello> hello = Hear(*guest)) {
        Caller caller{std::move(guest->channel), *std::move(hello)};
        guests_.erase(guest);
        return caller;
      }
      if (guest->refused && (guest->channel.Drain() || host::Now() >= guest->until)) {
        guest = guests_.erase(guest);
      } else {
        descriptors.push_back(guest++->channel.stream().descriptor());
      }
    }
    host::SleepOn(descriptors, host::Now() + kLongestSleep);
  }
  return Cancellation();
}

// One at a time, so that each is heard before a crowd can push it out.
Status Lobby::Admit() {
  Result<std::unique_ptr<Stream>> stream = listener_->Accept();
  if (!stream.ok() && guests_.empty()) return stream.error();
  if (stream.ok() && *stream == nullptr) return {};
  if (!stream.ok() || guests_.size() == kMostGuests) {
    Guest& oldest = guests_.front();
    Refuse(oldest, oldest.channel.Blame(Code::kExhausted, "said no hello, and others are waiting"));
    guests_.pop_front();
  }
  if (stream.ok()) {
    guests_.push_back(
        {Channel(*std::move(stream), Role::kServer, patience_), host::Now() + patience_.hello});
  }
  return {};
}

std::optional<Hello> Lobby::Hear(Guest& guest) {
  if (guest.refused) return std::nullopt;
  const bool is_late = host::Now() >= guest.until;
  const Result<std::optional<std::string>> body = guest.channel.Poll(Kind::kHello);
  if (!body.ok()) {
    Refuse(guest, body.error());
  } else if (body->has_value()) {
    Result<Hello> hello = Decode<Hello>(guest.channel, **body);
    if (hello.ok()) return *std::move(hello);
    Refuse(guest, hello.error());
  } else if (is_late) {
    Refuse(guest, guest.channel.Blame(Code::kPeerTimeout,
                                      "said no hello in time; only mprud can call this port"));
  }
  return std::nullopt;
}

void Lobby::Refuse(Guest& guest, const Error& error) {
  if (std::exchange(guest.refused, true)) return;
  guest.channel.Refuse(error);
  guest.until = host::Now() + kTimeToLeave;
  on_stray_(error);
}

}  // namespace mprud::setup
