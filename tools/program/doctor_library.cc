#include "tools/program/doctor_library.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "backends/os/interfaces.h"
#include "core/text/text.h"
#include "frontends/c/address.h"
#include "tools/setup/endpoint.h"
#include "tools/setup/running_clock.h"

namespace mprud::tool {
namespace {

constexpr Duration kTimeToConnect = std::chrono::seconds(3);
constexpr int64_t kPollUs = 1000;
constexpr size_t kMostOutcomeBytes = 1024;

// What the client tells the server begins with one of these.
constexpr char kReached = '+';  // Then the address at which it reached the server.
constexpr char kFailed = '-';   // Then why.

// `key` is as that of setup::Agreed.
Result<setup::OwnedEndpoint> OpenAsProgram(const os::DeviceOptions& device,
                                           const std::string& key) {
  const std::string settings = key.empty() ? "warnings=off" : "warnings=off key=" + key;
  const mprud_endpoint_options options{.struct_size = sizeof options,
                                       .device = device.name.c_str(),
                                       .max_connections = 8,
                                       .settings = settings.c_str()};
  mprud_endpoint* endpoint = nullptr;
  const Status status = setup::StatusOfCall(mprud_endpoint_open(&options, &endpoint));
  if (!status.ok()) return status.error();
  return setup::OwnedEndpoint(endpoint);
}

// Empty if it is no address, or has a host's name in it.
std::set<verbs::Gid> GidsIn(const std::string& address) {
  std::set<verbs::Gid> gids;
  const auto contacts = library::ParseAddress(library::SchemeOf(address), address);
  if (!contacts.ok()) return gids;
  for (const Contact& contact : *contacts) gids.insert(contact.address.gid);
  return gids;
}

std::string Connect(setup::Channel& channel, mprud_endpoint* endpoint, const std::string& address,
                    uint64_t nonce) {
  if (GidsIn(address).empty()) return kFailed + std::string("the server has no endpoint");
  const mprud_connection_options options{
      .struct_size = sizeof options, .private_data = &nonce, .private_length = sizeof nonce};
  mprud_queue* queue = nullptr;
  mprud_connection connection = 0;
  if (mprud_queue_open(endpoint, 0, &queue) != MPRUD_OK ||
      mprud_connect(queue, address.c_str(), &options, &connection) != MPRUD_OK) {
    return kFailed + std::string(mprud_last_error());
  }
  for (setup::RunningClock clock; clock.Elapsed() < kTimeToConnect && !channel.cancelled();) {
    mprud_event event{};
    if (mprud_poll(queue, &event, 1, kPollUs) <= 0) continue;
    if (event.kind != MPRUD_CONNECTED) return kFailed + std::string(mprud_strerror(event.status));
    std::array<char, MPRUD_MAX_ADDRESS> reached{};
    mprud_peer_address(endpoint, connection, reached.data());
    return kReached + std::string(reached.data());
  }
  return kFailed + std::string("no answer came in 3 s");
}

// Until the client says how it went.
Result<std::string> Accept(setup::Channel& channel, mprud_endpoint* endpoint, uint64_t nonce) {
  mprud_queue* queue = nullptr;
  if (endpoint == nullptr || mprud_queue_open(endpoint, 0, &queue) != MPRUD_OK ||
      mprud_listen(queue) != MPRUD_OK) {
    return channel.Receive(setup::Kind::kFinding);
  }
  for (setup::RunningClock clock; clock.Elapsed() < channel.patience().step;) {
    if (channel.cancelled()) return setup::Cancellation();
    mprud_event event{};
    if (mprud_poll(queue, &event, 1, kPollUs) > 0 && event.kind == MPRUD_CONNECT_REQUEST &&
        event.length == sizeof nonce && std::memcmp(event.data, &nonce, sizeof nonce) == 0) {
      mprud_accept(queue, event.connection, nullptr);
    }
    const Result<std::optional<std::string>> frame = channel.Poll(setup::Kind::kFinding);
    if (!frame.ok()) return frame.error();
    if (frame->has_value()) return **frame;
  }
  return channel.Blame(Code::kPeerTimeout, "did not finish trying the library's addresses in time");
}

os::Finding JudgeLibrary(const setup::Link& link, bool is_client, const std::string& outcome) {
  std::vector<std::string> own;
  std::set<verbs::Gid> servers;
  for (const setup::LinkPath& path : link.paths) {
    if (path.largest() == 0) continue;
    servers.insert(is_client ? path.remote.gid : path.local.gid);
    const std::string address = os::FormatGid(path.local.gid);
    if (std::ranges::count(own, address) == 0) own.push_back(address);
  }
  const std::string advice = fmt::format(
      "for NCCL, MPI and other programs, set MPRUD_ADDRESS={} on this host, and "
      "likewise on the others",
      fmt::join(own, ","));
  const std::string detail = outcome.substr(outcome.empty() ? 0 : 1, kMostOutcomeBytes);
  os::Finding finding{os::Finding::Severity::kWarning, "library", "", advice};
  if (!outcome.starts_with(kReached)) {
    finding.fact =
        "with the addresses that it would choose, a program cannot connect: " + ShowText(detail);
    return finding;
  }
  std::set<verbs::Gid> used = GidsIn(detail);
  std::erase_if(used, [&servers](const verbs::Gid& gid) { return !servers.contains(gid); });
  finding.fact = "a program connects to the server at " + ShowText(detail);
  if (used.size() == servers.size()) return {os::Finding::Severity::kFine, "library", finding.fact};
  finding.fact += fmt::format(", and so uses {} of the {} addresses there that the paths reach",
                              used.size(), servers.size());
  return finding;
}

}  // namespace

os::Finding CheckLibraryAddress(const os::DeviceOptions& options) {
  using Severity = os::Finding::Severity;
  const Result<setup::OwnedEndpoint> endpoint = OpenAsProgram(options, "");
  if (!endpoint.ok()) {
    const std::string fact = "a program cannot open an endpoint: " + endpoint.error().message;
    if (endpoint.code() == Code::kInvalidArgument) {
      return {Severity::kProblem, "library", fact, "mend that variable, or unset it"};
    }
    return {Severity::kWarning, "library", fact,
            "mend that, or set MPRUD_DEVICE and MPRUD_ADDRESS to what works here"};
  }
  const std::string address = mprud_endpoint_address(endpoint->get());
  const std::string fact = "a program that names no address gets " + address;
  if (!std::ranges::all_of(GidsIn(address), os::IsLoopback)) {
    return {Severity::kFine, "library", fact};
  }
  return {Severity::kWarning, "library", fact + ", which no other host can reach",
          "bring up a network interface, or name its address in MPRUD_ADDRESS"};
}

Result<std::optional<os::Finding>> TryLibraryAddresses(setup::Channel& channel,
                                                       const setup::Link& link,
                                                       const os::DeviceOptions& options,
                                                       uint64_t nonce) {
  const setup::LinkPath& first = link.paths.front();
  if (link.mtu == 0 || first.local.gid == first.remote.gid || os::IsLoopback(first.local.gid) ||
      os::IsLoopback(first.remote.gid)) {
    return std::optional<os::Finding>();
  }
  const Result<setup::OwnedEndpoint> endpoint = OpenAsProgram(options, channel.ExportKey());
  const bool is_client = channel.role() == setup::Role::kClient;
  Result<std::string> outcome = std::string();
  if (is_client) {
    const Result<std::string> address = channel.Receive(setup::Kind::kFinding);
    if (!address.ok()) return address.error();
    outcome = endpoint.ok() ? Connect(channel, endpoint->get(), *address, nonce)
                            : kFailed + endpoint.error().message;
    channel.Send(setup::Kind::kFinding, *outcome);
  } else {
    channel.Send(setup::Kind::kFinding,
                 endpoint.ok() ? mprud_endpoint_address(endpoint->get()) : "");
    outcome = Accept(channel, endpoint.ok() ? endpoint->get() : nullptr, nonce);
    if (!outcome.ok()) return outcome.error();
  }
  return std::optional(JudgeLibrary(link, is_client, *outcome));
}

}  // namespace mprud::tool
