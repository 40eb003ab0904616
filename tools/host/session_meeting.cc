#include "tools/host/session_meeting.h"

#include <fmt/core.h>

#include <iostream>
#include <utility>

#include "backends/host/interfaces.h"
#include "backends/host/locked_memory.h"
#include "backends/open/open.h"
#include "backends/setup/lobby.h"
#include "tools/host/interrupt.h"
#include "tools/text/text.h"

namespace mprud::tool {
namespace {

using backends::Backend;

// In one write, so that whoever watches for a line never sees half of it.
void Say(const std::string& line) { std::cerr << line + '\n'; }

void Notify(const std::string& notice) {
  if (!notice.empty()) Say("note: " + notice);
}

Result<setup::Means> FindMeans(const SessionOptions& options, uint16_t port) {
  host::RaiseMemlockLimit();
  Result<backends::Choices> choices = backends::Choose(options.device);
  if (!choices.ok()) return choices.error();
  setup::Means means{options.device, *std::move(choices), options.mtu};
  if (options.placement == Placement::kReverse) means.device.relaxed_ordering = false;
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

}  // namespace

Status MeetServer(const SessionOptions& options, const std::string& host, const Request& request,
                  uint32_t samples, const OnLink& on_link) {
  if (options.port == 0) {
    return Error{Code::kInvalidArgument, "the port is 0; give the one that the server printed"};
  }
  const Result<setup::Means> means = FindMeans(options, options.port);
  if (!means.ok()) return means.error();
  Notify(means->choices.notice);
  Notify(means->choices.one_route);
  const setup::Patience patience{.cancelled = Interrupted};
  auto stream = setup::Stream::Dial(host, options.port, patience.dial, patience.cancelled);
  if (!stream.ok()) return stream.error();
  setup::Channel channel(*std::move(stream), setup::Role::kClient, patience);
  const setup::Terms terms{
      .command = request.command,
      .details = request.details,
      .paths = options.paths.value_or(0),
      .placement = options.placement.value_or(Placement::kAuto),
      .peer_timeout_ns = static_cast<uint64_t>(options.peer_timeout.value_or(Duration{}).count()),
      .samples = samples,
      .nonce = setup::DrawSeed()};
  const Status status = HandOver(channel, terms, setup::Call(channel, *means, terms), on_link);
  return status.ok() ? status : channel.Fail(status.error());
}

Status MeetClients(const SessionOptions& options, const std::string& command,
                   const std::function<Status(const std::string& details)>& vet,
                   const OnLink& on_link) {
  const Result<std::string> device_name = CheckOwnDevice(options);
  if (!device_name.ok()) return device_name.error();
  auto listener = setup::Listener::Open(options.bind, options.port);
  if (!listener.ok()) return listener.error();
  const uint16_t port = (*listener)->port();
  Say(fmt::format("listening on {} port {} ({})",
                  options.bind.empty() ? "all addresses," : host::FormatGid((*listener)->address()),
                  port, *device_name));

  const auto serve = [&](setup::Channel& channel, const setup::Hello& hello) -> Status {
    if (hello.terms.command != command) {
      return Error{Code::kRejected,
                   fmt::format("the server runs `mprud {}`, and the client `mprud {}`; run the "
                               "same at both ends",
                               command, hello.terms.command)};
    }
    if (Status status = vet ? vet(hello.terms.details) : Status(); !status.ok()) return status;
    // Addresses may have come and gone during the wait.
    Result<setup::Means> means = FindMeans(options, port);
    if (!means.ok()) return means.error();
    if (!options.placement && hello.terms.placement == Placement::kReverse) {
      means->device.relaxed_ordering = false;
    }
    return HandOver(channel, hello.terms, setup::Answer(channel, *means, hello), on_link);
  };
  const auto note = [](const Error& error) {
    Say("turned a client away: " + ShowText(error.message));
  };
  for (setup::Lobby lobby(*std::move(listener), {.cancelled = Interrupted}, note);;) {
    Result<setup::Caller> caller = lobby.Next();
    if (!caller.ok()) return caller.error();
    const Status status = serve(caller->channel, caller->hello);
    if (status.ok()) return {};
    if (Interrupted()) return caller->channel.Fail(setup::Cancellation());
    note(status.error());
    caller->channel.Fail(status.error());
  }
}

}  // namespace mprud::tool
