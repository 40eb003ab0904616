// The readers of short texts. The first byte chooses one: MPRUD_* variables, an endpoint's
// settings, a key, a list of devices, a short address, a request to the metrics server, or one of
// NCCL's variables.
//
// A refusal must be plain text that names what was wrong, and what is accepted must be in range.

#include "core/text/text.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "backends/ibverbs/selector.h"
#include "backends/os/descriptor.h"
#include "frontends/c/environment.h"
#include "frontends/c/short_address.h"
#include "frontends/nccl/log.h"
#include "frontends/nccl/variables.h"
#include "frontends/verbs/identity.h"
#include "frontends/watch/metrics_server.h"
#include "tests/fuzz/input.h"

namespace mprud::fuzz {
namespace {

void RequireSound(const Result<library::Defaults>& read, std::string_view refusal_holds) {
  if (!read.ok()) {
    const std::string& message = read.error().message;
    RequirePlain(message);
    return Require(message.find(refusal_holds) != std::string::npos, "nothing is named", message);
  }
  const auto is_within = [](auto value, auto least, auto most) {
    return !value || (*value >= least && *value <= most);
  };
  Require(is_within(read->paths, 1U, library::kMaxPaths) &&
              is_within(read->standby, 0U, library::kMaxPaths - 1) &&
              is_within(read->mtu, library::kMinMtu, library::kMaxMtu) &&
              is_within(read->peer_timeout, std::chrono::milliseconds(1), library::kLongestTime) &&
              read->addresses.size() <= library::kMaxPaths,
          "a value is out of range");
}

void ReadVariables(const std::string& text) {
  std::vector<std::string> variables;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) variables.push_back("MPRUD_" + line);
  RequireSound(library::ReadDefaults(variables), "MPRUD_");
  for (const std::string& warning : library::WarnOfUnknown(variables)) RequirePlain(warning);
}

void ReadSettings(const std::string& text) {
  RequireSound(library::ReadSettings(text, {}), "setting");
  const auto keyed = library::ReadSettings("key=\xc3\xa4-sesame " + text, {});
  Require(keyed.ok() || text.find("sesame") != std::string::npos ||
              keyed.error().message.find("sesame") == std::string::npos,
          "a refusal shows the key");
}

// What editors add makes no difference to a key that is text.
void ReadKey(const std::string& text) {
  const auto key = library::ReadKey({.text = text});
  Require(key.ok() && *key != "", "a key is refused or empty");
  if (!std::ranges::all_of(text, [](unsigned char byte) { return byte > 0 && byte < 0x80; })) {
    return;
  }
  std::string wide = "\xff\xfe";
  for (const char letter : text) wide += {letter, 0};
  for (const std::string& saved : {text + "\r\n", "\xef\xbb\xbf " + text + "\t\n\n", wide}) {
    Require(*library::ReadKey({.text = saved}) == *key, "saving has changed the key", saved);
  }
}

void ReadDevices(const std::string& text) {
  const Result<ibverbs::Selector> selector = ibverbs::Selector::Parse(text);
  if (!selector.ok()) return RequirePlain(selector.error().message);
  Require(!selector->Allows("mlx5_0", 1) || selector->MayAllow("mlx5_0"), "it contradicts itself");
}

void ReadShortAddress(const std::string& text) {
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  const Result<std::string> address = library::ExpandAddress(bytes);
  if (!address.ok()) return RequirePlain(address.error().message);
  const std::optional<preload::Identity> identity = preload::Identity::Of(*address);
  if (identity) RequirePlain(identity->AddressOf(identity->NameOf(2)));
}

void ReadMetricsAddress(const std::string& text) {
  const Result<watch::MetricsAddress> address = watch::MetricsAddress::Parse(text);
  if (!address.ok()) return RequirePlain(address.error().message);
  Require(address->first_port > 0 && address->first_port <= address->last_port, "no port", text);
}

void ReadNcclVariable(const std::string& text) {
  Input input(text);
  const char* const name = input.OneOf(
      {"NCCL_IB_GID_INDEX", "NCCL_IB_TC", "NCCL_IB_SL", "NCCL_PROTO", "NCCL_SOCKET_IFNAME"});
  setenv(name, std::string(input.Take(text.size())).c_str(), 1);
  try {
    const nccl::Variables read = nccl::Variables::Read();
    Require(read.gid_index.value_or(0) <= UINT8_MAX && read.service_level.value_or(0) < 16 &&
                read.traffic_class.value_or(0) >= 0,
            "a value is out of range");
    const bool excludes = read.interfaces.starts_with('^');
    Require(nccl::IsListed("eth0", read.interfaces + ",eth0") != excludes, "a name is passed over");
    Require(!nccl::UsesOnlySimple() || nccl::IsSet("NCCL_PROTO"), "a protocol is left out");
  } catch (const nccl::Failure& failure) {
    Require(std::string_view(failure.what()).starts_with(name), "nothing is named", failure.what());
  }
  unsetenv(name);
}

// The real server, on a Unix socket whose name the kernel makes up.
struct Server {
  Server() {
    auto listener = std::make_unique<os::UnsharedDescriptor>(
        [] { return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0); });
    Require(bind(listener->get(), name(), sizeof(sa_family_t)) == 0 &&
                getsockname(listener->get(), name(), &size) == 0 && listen(listener->get(), 1) == 0,
            "cannot listen");
    server = std::make_unique<watch::MetricsServer>(std::move(listener), "");
  }

  sockaddr* name() { return reinterpret_cast<sockaddr*>(&storage); }

  sockaddr_storage storage{AF_UNIX};
  socklen_t size = sizeof storage;
  std::unique_ptr<watch::MetricsServer> server;
};

// A tilde stands for a thousand, so that the limit is reached.
void AskForMetrics(const std::string& text) {
  static Server server;
  std::string request;
  for (const char letter : text) {
    request.append(letter == '~' && request.size() < 20'000 ? 1000 : 1, letter);
  }
  const os::Descriptor client(socket(AF_UNIX, SOCK_STREAM, 0));
  Require(connect(client.get(), server.name(), server.size) == 0, "the server has gone");
  send(client.get(), request.data(), request.size(), MSG_NOSIGNAL);
  shutdown(client.get(), SHUT_WR);
  std::string answer(4096, 0);
  answer.resize(
      std::max<ssize_t>(recv(client.get(), answer.data(), answer.size(), MSG_WAITALL), 0));
  if (answer.empty()) return;
  const size_t head = answer.find("\r\n\r\n");
  Require(answer.starts_with("HTTP/1.1 ") && head != std::string::npos &&
              answer.find(fmt::format("Length: {}\r", answer.size() - head - 4)) < head,
          "the answer is not HTTP", answer);
  const bool asks = request.starts_with("GET /metrics") || request.starts_with("HEAD /metrics");
  Require(asks || !answer.starts_with("HTTP/1.1 200"), "it serves what was not asked for");
}

}  // namespace

bool Try(std::string_view bytes) {
  Input input(bytes);
  const auto read =
      input.OneOf({ReadVariables, ReadSettings, ReadKey, ReadDevices, ReadShortAddress,
                   ReadMetricsAddress, AskForMetrics, ReadNcclVariable});
  read(std::string(input.Take(bytes.size())));
  return true;
}

}  // namespace mprud::fuzz
