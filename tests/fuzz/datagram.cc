// Datagrams into live endpoints. The input is a script: it posts operations, lets time pass, and
// spoils the datagrams between a client and a server, in flight or as copies of earlier ones. Those
// carry real tokens and Q_Keys, so either end plays a connected peer that lies.
//
// The hosts of tests/support watch every buffer. Besides, a bystander's transfers with the server
// must arrive whole, a region that may only be read must not change, and once all connections are
// aborted nothing may be left.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "tests/fuzz/input.h"
#include "tests/support/network.h"

namespace mprud::fuzz {
namespace {

using std::chrono::microseconds;
using test::End;
using test::Host;
using test::Packet;

constexpr uint32_t kDatagramMtu = 256;
constexpr size_t kRegionBytes = 24'000;  // More than a message that needs no lane.
constexpr Duration kTimeout = std::chrono::milliseconds(8);
constexpr int kMostSteps = 100;

test::HostConfig DrawHost(Input& input) {
  return {.mtu = input.OneOf({test::kMtu, kDatagramMtu}),
          .ports = input.OneOf({1U, 2U}),
          .receive_entries = input.OneOf({2U, 1U}),
          .endpoint = {.paths = input.OneOf({2U, 1U, 4U, 9U}),
                       .placement = static_cast<Placement>(input.Below(4)),
                       .peer_timeout = kTimeout,
                       .idle_after = microseconds(input.OneOf({1'000'000, 30, 300})),
                       .first_sequence = input.OneOf({1000U, UINT32_MAX - 20}),
                       .lanes = input.OneOf({8U, 2U, 0U}),
                       .lane_depth = 64,
                       .slots = 256,
                       .shared_depth = 32,
                       .send_depth = 16,
                       .buffers = input.OneOf({32U, 8U, 0U}),
                       .operations = 512,
                       .served = input.OneOf({64U, 8U}),
                       .transmissions = 256,
                       .connections = 8}};
}

// Adds to a field, or sets it.
void Change(std::span<std::byte> field, Input& input) {
  uint64_t value = 0;
  std::memcpy(&value, field.data(), field.size());
  const uint32_t how = input.Below(4);
  if (how == 0) value += static_cast<int8_t>(input.Number(1));
  if (how == 1) value += static_cast<int16_t>(input.Number(2));
  if (how == 2) value ^= uint64_t{1} << input.Below(8 * field.size());
  if (how == 3) value = input.Number(field.size());
  std::memcpy(field.data(), &value, field.size());
}

void Spoil(Packet& packet, Input input) {
  packet.sources = {};
  std::vector<std::byte>& bytes = packet.payload;
  while (!input.empty()) {
    const uint32_t how = input.Below(8);
    if (how == 0) {
      Change(std::as_writable_bytes(std::span(&packet.immediate, 1)), input);
    } else if (how == 1) {
      bytes.resize(input.Below(test::kMtu + 1));
    } else if (how == 2) {
      const auto more = std::as_bytes(std::span(input.Take(input.Below(32))));
      bytes.insert(bytes.end(), more.begin(), more.end());
    } else if (const size_t width = size_t{1} << how % 4; width <= bytes.size()) {
      Change(std::span(bytes).subspan(input.Below(256) % (bytes.size() / width) * width, width),
             input);
    }
  }
}

// With the one end of a connection that the script uses.
struct Side {
  Host& host;
  End* end;
  const test::Region* region = &host.Expose(kRegionBytes);
  uint64_t key = region->key;
};

class Script {
 public:
  explicit Script(Input& input)
      : input_(input),
        sides_{Side{network_.AddHost(DrawHost(input))}, Side{network_.AddHost(DrawHost(input))}},
        bystander_(network_.AddHost(DrawHost(input))),
        watching_(bystander_.Connect(server())),
        watched_(network_.Establish(watching_, server())) {
    server().AcceptWith(options_);
    server().AnswerByHand();
    sides_[0].host.AnswerByHand();
    network_.Edit([this](const Packet& packet) { return IsExposed(packet); },
                  [this](Packet& packet) { OnPacket(packet); });
    Connect();
    Pass(microseconds(150));
  }

  void Run() {
    const test::Region& sealed = server().Expose(kDatagramMtu, Exposure::kRead);
    const test::Bytes before = sealed.memory;
    sealed_key_ = sealed.key;
    const test::Transfer& receive = watched_.Receive(kRegionBytes, 8);
    const test::Transfer* send = nullptr;
    const uint32_t send_at = input_.Below(kMostSteps);
    for (uint32_t step = 0; step < kMostSteps && !input_.empty(); ++step) {
      if (step == send_at) send = &watching_.Send(kRegionBytes);
      Step(sides_[input_.Below(2)]);
    }
    if (send == nullptr) send = &watching_.Send(kRegionBytes);
    Pass(microseconds(100));

    is_over_ = true;
    for (const Side& side : sides_) {
      for (const End* end : side.host.requests()) Abort(side.host, *end);
    }
    for (const End* end : opened_) Abort(sides_[0].host, *end);
    EXPECT_TRUE(network_.Arrives(*send, receive));
    watching_.Close();
    EXPECT_TRUE(network_.Drains());
    EXPECT_TRUE(sealed.memory == before);
  }

 private:
  struct Trap {
    test::Kind kind;
    uint32_t host;
    uint32_t times;
    std::string_view edits;
  };

  Host& server() const { return sides_[1].host; }

  bool IsExposed(const Packet& packet) const {
    return !is_over_ && packet.from().host != bystander_.number() &&
           packet.to().host != bystander_.number();
  }

  // The fuzzer learns what the endpoint compares, but a real peer does not know this token.
  void KeepOffBystander(Packet& packet) const {
    if (packet.header().token == watched_.id().token) packet.corrupt = true;
  }

  void OnPacket(Packet& packet) {
    seen_[{packet.kind(), packet.from().host}].push_back(packet);
    for (Trap& trap : traps_) {
      if (trap.times == 0 || trap.kind != packet.kind() || trap.host != packet.from().host) {
        continue;
      }
      --trap.times;
      packet.corrupt = trap.edits.empty();
      Spoil(packet, Input(trap.edits));
      return KeepOffBystander(packet);
    }
  }

  void Abort(Host& host, const End& end) const {
    if (&end != &watched_) static_cast<void>(host.endpoint().Abort(end.id()));
  }

  void Connect() {
    const test::Bytes private_data(input_.OneOf<size_t>({0, Endpoint::kMaxPrivateData}));
    const Result<ConnectionId> room = sides_[0].host.endpoint().Connect({});
    if (room.code() == Code::kExhausted) return;
    sides_[0].end = opened_.emplace_back(&sides_[0].host.Connect(server(), private_data, options_));
  }

  // Requests may be forged, or over before they are answered.
  void Pass(Duration time) {
    const Time until = network_.now() + std::min(time, time_left_);
    time_left_ -= until - network_.now();
    const auto has_request = [this] { return answered_ < server().requests().size(); };
    while (network_.now() < until && network_.RunUntil(has_request, until - network_.now())) {
      End* end = server().requests()[answered_++];
      Endpoint& endpoint = server().endpoint();
      const Status answered = answered_ % 4 == 0 ? endpoint.Reject(end->id())
                                                 : endpoint.Accept(end->id(), {}, options_);
      if (answered.ok()) sides_[1].end = end;
    }
  }

  // A buffer with no region is always refused, but for that reason only if the end is open.
  static bool TakesOperations(const Side& side) {
    std::array<std::byte, kMaxUnregistered + 1> bytes{};
    return side.end != nullptr &&
           side.host.endpoint().Receive(side.end->id(), bytes, nullptr, 0).code() ==
               Code::kInvalidArgument;
  }

  size_t DrawSize() { return input_.Below(input_.OneOf<size_t>({140, 3000, kRegionBytes})); }

  void Post(const Side& side) {
    const Side& peer = sides_[&side == sides_.data() ? 1 : 0];
    const uint32_t what = input_.Below(8);
    const size_t size = input_.Flag() ? kRegionBytes - DrawSize() / 8 : DrawSize();
    const uint64_t key = input_.Below(16) == 15 ? sealed_key_ : peer.key;
    const size_t address = input_.Below(256) * (kRegionBytes - size) / 256;
    if (what <= 1 && TakesOperations(peer)) peer.end->Receive(size, 8);
    if (!TakesOperations(side)) return;
    End& end = *side.end;
    if (what == 0 || what == 2) end.Send(size);
    if (what == 1) end.Gather({size / 2, size / 3}, 7);
    if (what == 3) end.Receive(size, 8);
    if (what == 4) end.Write(key, address, size, input_.OneOf<std::optional<uint32_t>>({{}, 7}));
    if (what == 5) end.Read(key, address, size);
    if (what == 6) end.FetchAdd(key, address / 8 * 8, 1);
    if (what == 7) end.CompareSwap(key, address / 8 * 8, 0, 1);
  }

  test::Kind DrawKind() {
    using enum test::Kind;
    return input_.OneOf({kSegment, kReport, kChunk, kProbe, kPiece, kFiller, kConnect, kAccept,
                         kReject, kClose, kReset, kPing, kRestart, kSizing, kSegment, kReport});
  }

  void Replay(const Side& from) {
    const std::vector<Packet>& seen = seen_[{DrawKind(), from.host.number()}];
    const size_t age = input_.Below(256);
    const Input edits(input_.Take(input_.Below(64)));
    if (seen.empty()) return;
    Packet packet = seen[seen.size() - 1 - age % seen.size()];
    // Edits that add make each copy differ from the last.
    for (int copies = input_.OneOf({1, 1, 2, 40}); copies > 0; --copies) {
      Spoil(packet, edits);
      KeepOffBystander(packet);
      network_.Inject(packet);
    }
  }

  void Upset(Side& side) {
    const uint32_t what = input_.Below(4);
    if (what == 0) Connect();
    if (what == 1 && side.region != nullptr) {
      side.host.Withdraw(*std::exchange(side.region, nullptr));
    }
    if (what == 2 && side.end != nullptr) {
      static_cast<void>(side.host.endpoint().Close(side.end->id()));
    }
    if (what == 3 && side.end != nullptr) Abort(side.host, *side.end);
  }

  void Step(Side& side) {
    const uint32_t what = input_.Below(16);
    if (what < 4) {
      Post(side);
    } else if (what < 8) {
      Pass(microseconds(input_.OneOf({2, 6, 12, 25, 50, 100, 400, 9000})));
    } else if (what < 11) {
      traps_.push_back({DrawKind(), side.host.number(), input_.OneOf({1U, 1U, 3U, 50U}),
                        input_.Take(input_.Below(32))});
    } else if (what < 15) {
      Replay(side);
    } else {
      Upset(side);
    }
  }

  Input& input_;
  ConnectionOptions options_{.whole_buffers = input_.Flag()};
  test::Network network_;
  std::array<Side, 2> sides_;  // The client and the server.
  Host& bystander_;
  End& watching_;
  End& watched_;
  uint64_t sealed_key_ = 0;
  std::vector<End*> opened_;
  size_t answered_ = 1;  // Of the server's requests.
  std::map<std::pair<test::Kind, uint32_t>, std::vector<Packet>> seen_;  // By kind and sender.
  std::vector<Trap> traps_;
  Duration time_left_ = 2 * kTimeout;
  bool is_over_ = false;
};

}  // namespace

bool Try(std::string_view bytes) {
  GTEST_FLAG_SET(break_on_failure, true);
  Input input(bytes);
  Script(input).Run();
  return true;
}

}  // namespace mprud::fuzz
