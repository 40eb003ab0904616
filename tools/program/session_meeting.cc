#include "tools/program/session_meeting.h"

#include <fmt/core.h>

#include <bit>
#include <iostream>
#include <optional>
#include <utility>

#include "backends/open/open.h"
#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/locked_memory.h"
#include "backends/os/sleep.h"
#include "core/text/quantity.h"
#include "core/text/text.h"
#include "tools/program/doorman.h"
#include "tools/program/interrupt.h"
#include "tools/setup/lobby.h"
#include "tools/setup/proof.h"

namespace mprud::tool {
namespace {

using backends::Backend;

// Each call lets a false server try one guess at the key.
constexpr int kMostCalls = 16;

// After so many clients that are turned away, the notes thin out, or a flood could fill the log.
constexpr uint64_t kMostNotedInFull = 16;

// In one write, so that whoever watches for a line never sees half of it.
void Say(const std::string& line) { std::cerr << line + '\n'; }

void Notify(const std::string& notice) {
  if (!notice.empty()) Say("note: " + notice);
}

// A command that needs no key still uses the one that the user has given.
Result<SessionOptions> WithUsersKey(SessionOptions options) {
  if (options.key) return options;
  const Result<std::optional<std::string>> key = setup::ReadUsersKey();
  if (!key.ok()) return key.error();
  if (key->has_value()) options.key = SessionKey{**key};
  return options;
}

Result<setup::Means> FindMeans(const SessionOptions& options, uint16_t port) {
  os::RaiseMemlockLimit();
  Result<backends::Choices> choices = backends::Choose(options.device, options.key.has_value());
  if (!choices.ok()) return choices.error();
  setup::Means means{options.device, *std::move(choices), options.mtu};
  if (means.device.udp_port == 0) means.device.udp_port = port;
  return means;
}

Status HandOver(setup::Channel& channel, const setup::Terms& terms, Result<setup::Link> link,
                const OnLink& on_link) {
  if (!link.ok()) return link.error();
  Notify(link->notice);
  return on_link(channel, terms, *std::move(link));
}

// What is wrong with the device is better said now than when a client has come. A survey of UDP
// has already opened each address.
Result<std::string> CheckOwnDevice(const SessionOptions& options) {
  const Result<setup::Means> means = FindMeans(options, options.port);
  if (!means.ok()) return means.error();
  const backends::Choices& choices = means->choices;
  Notify(choices.notice);
  Notify(choices.one_route);
  if (choices.best() == Backend::kRdma) {
    const auto device = backends::Open(Backend::kRdma, options.device);
    if (!device.ok()) return device.error();
  }
  return backends::NameDevice(choices.best(), choices.rdma);
}

// The channel of a server that has proved the key, if there is one.
Result<setup::Channel> Reach(const SessionOptions& options, const std::string& host,
                             const std::string& command, const setup::Patience& patience) {
  for (int calls = 1;; ++calls) {
    auto stream = setup::Stream::Dial(host, options.port, patience.dial, patience.cancelled);
    if (!stream.ok()) return stream.error();
    setup::Channel channel(*std::move(stream), setup::Role::kClient, patience);
    const Status status =
        options.key ? setup::Prove(channel, command, options.key->text) : Status();
    if (status.ok()) return channel;
    if (status.code() != Code::kExhausted || calls == kMostCalls) {
      return channel.Fail(status.error());
    }
    os::SleepOn({}, os::Now() + calls * setup::kLongestSleep);
  }
}

// The key comes first, so that whoever waits for the port has both.
Status Announce(const SessionOptions& options, const std::string& command,
                const setup::Listener& listener, const std::string& device_name) {
  if (options.key && options.key->is_one_time) {
    Say(
        fmt::format("no key is set, so here is one for this run; give it to the other end:\n"
                    "  MPRUD_KEY={} mprud {} ...",
                    options.key->text, command));
    if (!std::cerr) {
      return Error{Code::kInvalidArgument,
                   "no key is set, and standard error cannot show one; set MPRUD_KEY"};
    }
  }
  Say(fmt::format("listening on {} port {} ({})",
                  options.bind.empty() ? "all addresses," : os::FormatGid(listener.address()),
                  listener.port(), device_name));
  return {};
}

void NoteRefusal(const Error& error, uint64_t count) {
  if (count <= kMostNotedInFull) {
    Say("turned a client away: " + ShowText(error.message));
  } else if (std::has_single_bit(count)) {
    Say(fmt::format("turned a client away, {} so far: {}", count, ShowText(error.message)));
  }
}

}  // namespace

Duration PeerTimeoutOf(const SessionOptions& options, const setup::Terms& terms) {
  const Duration clients(terms.peer_timeout_ns);
  return options.peer_timeout.value_or(clients != Duration::zero() ? clients
                                                                   : setup::kDefaultPeerTimeout);
}

Status MeetServer(const SessionOptions& given, const std::string& host, const Request& request,
                  uint32_t samples, const OnLink& on_link) {
  const Result<SessionOptions> keyed = WithUsersKey(given);
  if (!keyed.ok()) return keyed.error();
  const SessionOptions& options = *keyed;
  if (options.port == 0) {
    return Error{Code::kInvalidArgument, "the port is 0; give the one that the server printed"};
  }
  const Result<setup::Means> means = FindMeans(options, options.port);
  if (!means.ok()) return means.error();
  Notify(means->choices.notice);
  Notify(means->choices.one_route);
  const setup::Terms terms{
      .command = request.command,
      .details = request.details,
      .paths = options.paths.value_or(0),
      .placement = options.placement.value_or(Placement::kAuto),
      .peer_timeout_ns = static_cast<uint64_t>(options.peer_timeout.value_or(Duration{}).count()),
      .samples = samples,
      .nonce = setup::DrawSeed()};
  // The server may be only stopped. A diagnosis, which takes samples, does not wait to see.
  const Duration timeout = samples > 0 ? Duration::zero() : PeerTimeoutOf(options, terms);
  bool noted = false;
  const auto waits_on = [&](Duration waited) {
    if (waited < timeout && !std::exchange(noted, true)) {
      Notify(
          fmt::format("{} port {} has taken the call, and is silent; waiting up to {} in case "
                      "it is a stopped mprud",
                      host, options.port, FormatTime(timeout)));
    }
    return waited < timeout;
  };
  for (Turnstile turnstile;;) {
    Result<setup::Channel> channel =
        Reach(options, host, request.command, {.cancelled = Interrupted, .waits_on = waits_on});
    if (!channel.ok()) return channel.error();
    const Status status = HandOver(*channel, terms, setup::Call(*channel, *means, terms), on_link);
    if (status.ok()) return {};
    if (!turnstile.AwaitTurn(status.error())) return channel->Fail(status.error());
  }
}

Status MeetClients(const SessionOptions& given, const std::string& command,
                   const std::function<Status(const std::string& details)>& vet,
                   const OnLink& on_link, const std::function<void()>& work) {
  const Result<SessionOptions> keyed = WithUsersKey(given);
  if (!keyed.ok()) return keyed.error();
  const SessionOptions& options = *keyed;
  const Result<std::string> device_name = CheckOwnDevice(options);
  if (!device_name.ok()) return device_name.error();
  auto listener = setup::Listener::Open(options.bind, options.port);
  if (!listener.ok()) return listener.error();
  const uint16_t port = (*listener)->port();
  if (Status status = Announce(options, command, **listener, *device_name); !status.ok()) {
    return status;
  }

  const auto serve = [&](setup::Channel& channel, const setup::Hello& hello) -> Status {
    if (Status status = vet ? vet(hello.terms.details) : Status(); !status.ok()) return status;
    // Addresses may have come and gone during the wait.
    const Result<setup::Means> means = FindMeans(options, port);
    if (!means.ok()) return means.error();
    return HandOver(channel, hello.terms, setup::Answer(channel, *means, hello), on_link);
  };
  uint64_t refusals = 0;
  const auto note = [&refusals](const Error& error) { NoteRefusal(error, ++refusals); };
  // A client that may be only stopped is awaited as long as no other wants the server.
  std::optional<setup::Lobby> lobby;
  Duration timeout{};
  const auto waits_on = [&](Duration waited) { return waited < timeout && !lobby->Attend(); };
  lobby.emplace(
      *std::move(listener), setup::Patience{.cancelled = Interrupted, .waits_on = waits_on}, note,
      setup::Admission{command, options.key ? std::optional(options.key->text) : std::nullopt});
  for (;;) {
    Result<setup::Caller> caller = lobby->Next();
    if (!caller.ok()) return caller.error();
    timeout = PeerTimeoutOf(options, caller->hello.terms);
    const Status status = serve(caller->channel, caller->hello);
    if (status.ok()) {
      if (!work) return {};
      const Doorman doorman(*lobby);
      work();
      continue;
    }
    if (Interrupted()) return caller->channel.Fail(setup::Cancellation());
    note(status.error());
    caller->channel.Fail(status.error());
  }
}

}  // namespace mprud::tool
