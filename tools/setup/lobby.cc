#include "tools/setup/lobby.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/sleep.h"
#include "tools/setup/proof.h"

namespace mprud::setup {
namespace {

constexpr size_t kMostGuests = 64;
constexpr Duration kTimeToLeave = std::chrono::seconds(1);

// A crowd must leave descriptors for the device of the caller that is served.
size_t CountSeats() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return kMostGuests;
  return std::clamp<size_t>(limit.rlim_cur / 4, 1, kMostGuests);
}

}  // namespace

Lobby::Lobby(std::unique_ptr<Listener> listener, Patience patience,
             std::function<void(const Error&)> on_stray, Admission admission)
    : listener_(std::move(listener)),
      patience_(std::move(patience)),
      on_stray_(std::move(on_stray)),
      admission_(std::move(admission)),
      most_guests_(CountSeats()) {}

Lobby::~Lobby() {
  const auto dismiss = [](Channel& channel) {
    channel.Refuse({Code::kRejected, "it takes no more clients; start another server"});
    channel.Drain();
  };
  if (next_ && next_->ok()) dismiss((*next_)->channel);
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
    if (Attend()) return *std::exchange(next_, std::nullopt);
    std::vector<int> descriptors{listener_->descriptor()};
    for (const Guest& guest : guests_) descriptors.push_back(guest.channel.stream().descriptor());
    os::SleepOn(descriptors, os::Now() + kLongestSleep);
  }
  return Cancellation();
}

bool Lobby::Attend() {
  if (next_) return true;
  if (const Status status = Admit(); !status.ok()) next_.emplace(status.error());
  const Time now = clock_.Now();
  for (auto guest = guests_.begin(); guest != guests_.end() && !next_;) {
    if (!guest->refused) {
      Result<std::optional<Hello>> hello = Hear(*guest);
      if (!hello.ok()) {
        Refuse(*guest, hello.error());
      } else if (hello->has_value()) {
        next_.emplace(Caller{std::move(guest->channel), **std::move(hello)});
      } else if (now >= guest->until) {
        SendAway(*guest, Code::kPeerTimeout, " in time; only mprud can call this port");
      }
    }
    const bool leaves =
        next_ || (guest->refused && (guest->channel.Drain() || now >= guest->until));
    guest = leaves ? guests_.erase(guest) : guest + 1;
  }
  return next_.has_value();
}

// One at a time, so that each is heard before a crowd can push it out.
Status Lobby::Admit() {
  Result<std::unique_ptr<Stream>> stream = listener_->Accept();
  if (!stream.ok() && guests_.empty()) return stream.error();
  if (stream.ok() && *stream == nullptr) return {};
  if (!stream.ok() || guests_.size() == most_guests_) MakeRoom();
  if (stream.ok()) {
    guests_.push_back(
        {Channel(*std::move(stream), Role::kServer, patience_), clock_.Now() + patience_.hello});
  }
  return {};
}

// A flood pushes out its own: the oldest of the address with the most callers. Those that have
// been refused go before that, and one that has proved the key goes last.
void Lobby::MakeRoom() {
  const auto burden = [this](const Guest& guest) {
    const auto is_neighbour = [&guest](const Guest& other) {
      return other.channel.stream().remote() == guest.channel.stream().remote();
    };
    return std::tuple(guest.refused, guest.due != Kind::kHello,
                      std::ranges::count_if(guests_, is_neighbour));
  };
  const auto leaver = std::ranges::max_element(guests_, {}, burden);
  SendAway(*leaver, Code::kExhausted, ", and others are waiting");
  guests_.erase(leaver);
}

// Takes at most one frame.
Result<std::optional<Hello>> Lobby::Hear(Guest& guest) const {
  const Result<std::optional<Frame>> polled = guest.channel.PollEither(
      guest.due.value_or(Kind::kHello), guest.due.value_or(Kind::kGreeting));
  if (!polled.ok()) return polled.error();
  if (!polled->has_value()) return {std::nullopt};
  const auto& [kind, body] = **polled;
  if (kind == Kind::kHello) return OnHello(guest, body);
  if (kind == Kind::kProof) {
    guest.channel.Send(Kind::kProof);
    guest.due = Kind::kHello;
  } else if (const Status status = OnGreeting(guest, body); !status.ok()) {
    return status.error();
  }
  return {std::nullopt};
}

Status Lobby::CheckCommand(const std::string& command) const {
  if (command == admission_.command.value_or(command)) return {};
  return Error{Code::kRejected,
               fmt::format("the server runs `mprud {}`, and the client `mprud {}`; run the same at "
                           "both ends",
                           *admission_.command, command)};
}

Status Lobby::OnGreeting(Guest& guest, const std::string& body) const {
  const Result<Greeting> greeting = Decode<Greeting>(guest.channel, body);
  if (!greeting.ok()) return greeting.error();
  if (Status status = CheckCommand(greeting->command); !status.ok()) return status;
  if (!admission_.key) {
    return guest.channel.Blame(
        Code::kRejected,
        "has a key, and the server has none; give both ends the same MPRUD_KEY, or neither");
  }
  guest.due = Kind::kProof;
  return Challenge(guest.channel, *greeting, *admission_.key);
}

Result<std::optional<Hello>> Lobby::OnHello(const Guest& guest, const std::string& body) const {
  Result<Hello> hello = Decode<Hello>(guest.channel, body);
  if (!hello.ok()) return hello.error();
  if (const Status status = CheckCommand(hello->terms.command); !status.ok()) return status.error();
  if (admission_.key && guest.due != Kind::kHello) {
    return guest.channel.Blame(Code::kRejected,
                               "gave no proof of the key; run the same release at both ends, with "
                               "the same MPRUD_KEY");
  }
  return {*std::move(hello)};
}

void Lobby::Refuse(Guest& guest, const Error& error, Kind kind) {
  if (std::exchange(guest.refused, true)) return;
  guest.channel.Refuse(error, kind);
  guest.until = clock_.Now() + kTimeToLeave;
  on_stray_(error);
}

// A proof takes round trips, in which the right caller may be stopped, or meet a crowd.
void Lobby::SendAway(Guest& guest, Code code, const std::string& reason) {
  const std::string lack = guest.due == Kind::kProof ? "gave no proof of the key" : "said no hello";
  Refuse(guest, guest.channel.Blame(code, lack + reason),
         admission_.key ? Kind::kCallAgain : Kind::kRefusal);
}

}  // namespace mprud::setup
