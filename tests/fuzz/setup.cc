// The set-up exchange in either role, against a peer that the input plays, and the readers of the
// other things that a peer says before any data: the request of `mprud`, and an address as text.
//
// It all stays in the process. The stream is the input, and the device is the one in memory. The
// peer's frames begin as fitting ones, mostly this side's own sent back, so that probes are
// answered and every step is reached.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/memory/network.h"
#include "backends/os/interfaces.h"
#include "frontends/c/address.h"
#include "frontends/c/short_address.h"
#include "tests/fuzz/input.h"
#include "tools/program/request.h"
#include "tools/setup/exchange.h"
#include "tools/setup/proof.h"

namespace mprud::fuzz {
namespace {

using setup::Kind;

// Answers to all the addresses that it was opened with, and reaches no other.
class LoneDevice final : public os::Device {
 public:
  explicit LoneDevice(std::vector<verbs::Gid> addresses) : addresses_(std::move(addresses)) {
    info_.ports[0].addresses.clear();
    for (const verbs::Gid& gid : addresses_) info_.ports[0].addresses.push_back({gid});
  }

  const verbs::DeviceInfo& info() const override { return info_; }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return device_->Register(bytes, access);
  }
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    return device_->CreateCompletionQueue(depth);
  }
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    return device_->CreateQueuePair(config);
  }
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    const verbs::Address own = device_->info().ports[0].addresses[0];
    const bool is_own = std::ranges::count(addresses_, route.destination.gid) > 0;
    return device_->CreateAddressHandle({0, own, is_own ? own : verbs::Address{}, 1});
  }
  size_t PollEvents(std::span<verbs::DeviceEvent> /*out*/) override {
    network_.Deliver();
    return 0;
  }
  bool Arm() override { return false; }
  int descriptor() const override { return -1; }

 private:
  std::vector<verbs::Gid> addresses_;
  memory::Network network_{memory::Bulk::kCopy};
  std::unique_ptr<verbs::Device> device_ = network_.AddDevice();
  verbs::DeviceInfo info_ = device_->info();
};

Result<std::unique_ptr<os::Device>> OpenLoneDevice(backends::Backend /*backend*/,
                                                   const os::DeviceOptions& options) {
  return {std::make_unique<LoneDevice>(options.addresses)};
}

verbs::Gid DrawGid(Input& input) {
  verbs::Gid gid =
      *os::ParseGid(input.OneOf({"10.0.0.1", "10.0.1.1", "127.0.0.1", "fd00::1", "fe80::1"}));
  gid.back() = static_cast<uint8_t>(gid.back() + input.Below(3));
  return gid;
}

std::vector<os::Candidate> DrawCandidates(Input& input, size_t least) {
  std::vector<os::Candidate> list(least + input.Below(4));
  for (os::Candidate& candidate : list) {
    candidate = {DrawGid(input), input.OneOf<uint8_t>({120, 128, 64, 0}), 1024,
                 input.OneOf({"eth0", "eth1", "mlx5_0:1", "mlx5_1:1"}), input.Flag()};
  }
  // Many alike, up to and past the limits.
  if (input.Below(16) == 15 && !list.empty()) list.resize(input.Below(140), list.back());
  return list;
}

setup::Offer DrawOffer(Input& input) {
  return {DrawCandidates(input, 0), DrawCandidates(input, 1), input.Flag(), input.Flag(),
          DrawGid(input)};
}

setup::Terms DrawTerms(Input& input) {
  return {
      .command = "perf bw",
      .details = input.Flag() ? Encode(tool::CopyRequest{.size = 1}) : Encode(tool::PerfRequest{}),
      .paths = input.OneOf({1U, 0U, 2U, 5U}),
      .samples = input.Below(3)};
}

std::string Frame(Kind kind, const std::string& body) {
  // Text is encoded as a body is: its length, and then its bytes.
  return std::string{'M', 'P', 'R', 'D', 0, setup::kVersion, 0, static_cast<char>(kind)} +
         setup::Encode(body);
}

class ScriptedPeer final : public setup::Stream {
 public:
  ScriptedPeer(Input& input, Kind first) : input_(input), local_(DrawGid(input)), due_(first) {}

  std::optional<size_t> Read(std::span<char> out) override {
    if (unread_.empty() && (due_ > Kind::kProof || is_done_)) return std::nullopt;
    if (unread_.empty()) unread_ = NextFrame();
    const size_t count = unread_.copy(out.data(), std::min(out.size(), step_));
    unread_.erase(0, count);
    return count;
  }
  void Write(std::string_view bytes) override {
    constexpr size_t kHeaderBytes = 12;
    Require(bytes.size() <= kHeaderBytes + setup::kMostFrameBytes, "a frame is too long");
    written_ = bytes.substr(kHeaderBytes);
  }
  void EndWriting() override { due_ = static_cast<Kind>(UINT8_MAX); }
  int descriptor() override { return -1; }
  const verbs::Gid& local() const override { return local_; }
  const verbs::Gid& remote() const override { return local_; }

 private:
  std::string FittingBody() {
    if (due_ == Kind::kHello) return Encode(setup::Hello{DrawTerms(input_), DrawOffer(input_)});
    if (due_ == Kind::kGreeting || due_ == Kind::kChallenge) {
      const setup::Share share = setup::Agreement(setup::Role::kClient, "a guess", "copy").share();
      return due_ == Kind::kGreeting ? Encode(setup::Greeting{"copy", share})
                                     : setup::Encode(share);
    }
    if (due_ == Kind::kWelcome) return Encode(DrawOffer(input_));
    if (due_ == Kind::kProbeContacts && written_.size() > 3) {
      paths_ = static_cast<uint8_t>(written_[3]);
    }
    if (due_ == Kind::kSizes) return setup::Encode(setup::Sizes(paths_, 1024));
    const bool echoes =
        due_ == Kind::kProbeContacts || due_ == Kind::kEndpoint || due_ == Kind::kProof;
    return echoes ? written_ : "";
  }

  std::string NextFrame() {
    const std::string frame = Spoiled(input_, Frame(due_, Spoiled(input_, FittingBody())));
    step_ = input_.OneOf<size_t>({SIZE_MAX, 7});
    is_done_ = due_ == Kind::kConnected;
    if (due_ == Kind::kGreeting) due_ = Kind::kChallenge;
    due_ = std::max(Kind::kProbeContacts, static_cast<Kind>(static_cast<int>(due_) + 1));
    return frame.empty() ? "?" : frame;
  }

  Input& input_;
  verbs::Gid local_;
  Kind due_;
  bool is_done_ = false;
  std::string written_;
  std::string unread_;
  size_t step_ = 0;
  size_t paths_ = 0;
};

void ReadRequest(const std::string& details) {
  tool::CopyRequest copy;
  if (const Status status = Decode(details, copy); !status.ok()) {
    RequirePlain(status.error().message);
  }
  tool::PerfRequest perf;
  if (!Decode(details, perf).ok()) return;
  Require(perf.plan.size <= tool::PerfPlan::kMaxSize && perf.plan.tx_depth > 0, "a bad plan");
}

void ReadAddress(library::Scheme scheme, std::string_view text) {
  const Result<std::vector<Contact>> contacts = ParseAddress(scheme, text);
  if (!contacts.ok()) return RequirePlain(contacts.error().message);
  const auto again = ParseAddress(scheme, FormatAddress(scheme, *contacts));
  Require(again.ok() && *again == *contacts, "it reads back as another address", text);
  const Result<std::string> expanded = library::ExpandAddress(*library::ShortenAddress(text));
  Require(expanded.ok() && *expanded == FormatAddress(scheme, *contacts),
          "its short form leads to another address", text);
}

// The peer has no key, so this must fail.
Status AskForProof(setup::Channel& channel) {
  if (channel.role() == setup::Role::kClient) return Prove(channel, "copy", "the key");
  const auto greeting = setup::Await<setup::Greeting>(channel, Kind::kGreeting, {});
  if (!greeting.ok()) return greeting.error();
  if (Status status = Challenge(channel, *greeting, "the key"); !status.ok()) return status;
  const Result<std::string> proof = channel.Receive(Kind::kProof);
  return proof.ok() ? Status() : proof.error();
}

Status Meet(Input& input, setup::Channel& channel) {
  setup::Means means{.choices = {DrawCandidates(input, 0), DrawCandidates(input, 1), input.Flag()},
                     .open = OpenLoneDevice};
  if (means.choices.udp.empty()) return {};
  if (std::max(means.choices.rdma.size(), means.choices.udp.size()) <= 64 && input.Flag()) {
    means.device.addresses = {means.choices.udp[0].gid};
  }
  Result<setup::Hello> hello = setup::Hello{DrawTerms(input)};
  const bool serves = channel.role() == setup::Role::kServer;
  if (serves) {
    const Result<std::string> body = channel.Receive(Kind::kHello);
    if (!body.ok()) return body.error();
    hello = setup::Decode<setup::Hello>(channel, *body);
    if (!hello.ok()) return hello.error();
    RequirePlain("command " + hello->terms.command);
    ReadRequest(hello->terms.details);
  }
  const Result<setup::Link> link =
      serves ? Answer(channel, means, *hello) : Call(channel, means, hello->terms);
  if (!link.ok()) return link.error();
  if (Status status = RequireLivePath(*link); !status.ok()) return status;
  std::vector<Contact> own;
  for (const verbs::Gid& gid : link->device.addresses) own.push_back({{gid, 7000}, 0, 2});
  const library::Scheme scheme =
      link->backend == backends::Backend::kUdp ? library::Scheme::kUdp : library::Scheme::kRdma;
  const Result<std::string> peer = SwapAddresses(channel, *link, FormatAddress(scheme, own));
  return peer.ok() ? Status() : peer.error();
}

}  // namespace

bool Try(std::string_view bytes) {
  if (bytes.starts_with("udp:") || bytes.starts_with("rdma:")) {
    ReadAddress(bytes[0] == 'u' ? library::Scheme::kUdp : library::Scheme::kRdma, bytes);
    return true;
  }
  if (bytes.starts_with('{')) {
    ReadRequest(std::string(bytes));
    return true;
  }
  Input input(bytes);
  const setup::Role role = input.OneOf({setup::Role::kServer, setup::Role::kClient});
  const bool has_key = input.Below(8) == 7;
  const bool serves = role == setup::Role::kServer;
  const Kind first = has_key ? (serves ? Kind::kGreeting : Kind::kChallenge)
                             : (serves ? Kind::kHello : Kind::kWelcome);
  // No wait is sat out.
  setup::Channel channel(std::make_unique<ScriptedPeer>(input, first), role,
                         {.cancelled = [turns = 0]() mutable { return ++turns > 16; }});
  const Status status = has_key ? AskForProof(channel) : Meet(input, channel);
  Require(!has_key || !status.ok(), "a peer without the key has passed");
  if (!status.ok()) {
    RequirePlain(status.error().message);
    channel.Refuse(status.error());
  }
  return true;
}

}  // namespace mprud::fuzz
