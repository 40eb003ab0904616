// The core, unchanged, on each device.

#include "core/transport/endpoint.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <optional>

#include "core/base/random.h"
#include "tests/contract/fixture.h"

namespace mprud::contract {
namespace {

constexpr std::array<size_t, 7> kSizes{0, 1, 4096, 16'385, 1'000'003, 100, 262'144};
constexpr size_t kGap = 64;  // Around each buffer, where nothing may be written.
constexpr size_t kArenaBytes =
    std::accumulate(kSizes.begin(), kSizes.end(), kGap*(kSizes.size() + 1));

// An endpoint that sends a message of each size, and expects the same.
class Peer {
 public:
  Peer(verbs::Device& device, Placement placement, uint64_t seed)
      : out_(kArenaBytes, kBlank),
        in_(kArenaBytes, kBlank),
        out_region_(Must(device.Register(out_, verbs::Access::kReadOnly))),
        in_region_(Must(device.Register(in_, verbs::Access::kWritable))),
        random_(seed),
        endpoint_(Must(Endpoint::Create(device, {.placement = placement,
                                                 .peer_timeout = std::chrono::seconds(15),
                                                 .seed = seed,
                                                 .lanes = 16,
                                                 .lane_depth = 256,
                                                 .slots = 1024,
                                                 .buffers = 256}))) {}

  void Connect(const Peer& other) { Start(Must(endpoint_->Connect(other.endpoint_->address()))); }

  void Turn(Time now) {
    endpoint_->Progress(now);
    for (Event event; endpoint_->Poll({&event, 1}) == 1;) {
      EXPECT_EQ(event.code, Code::kOk) << Describe(event.code);
      if (event.kind == Event::Kind::kConnectRequest) {
        EXPECT_TRUE(endpoint_->Accept(event.connection).ok());
        Start(event.connection);
      } else if (event.kind == Event::Kind::kClosed) {
        closed = Must(endpoint_->Inspect(event.connection));
      } else if (event.kind != Event::Kind::kConnected) {
        Count(event);
      }
    }
  }

  bool Holds(const Peer& sender) const { return in_ == sender.out_; }

  std::optional<ConnectionInfo> closed;

 private:
  void Start(ConnectionId id) {
    size_t offset = kGap;
    for (size_t i = 0; i < kSizes.size(); offset += kSizes[i++] + kGap) {
      const std::span message = std::span(out_).subspan(offset, kSizes[i]);
      for (std::byte& byte : message) byte = static_cast<std::byte>(random_.Next());
      const std::span buffer = std::span(in_).subspan(offset, kSizes[i]);
      EXPECT_TRUE(endpoint_->Receive(id, buffer, in_region_.get(), i).ok());
      EXPECT_TRUE(endpoint_->Send(id, message, out_region_.get(), i).ok());
    }
  }

  void Count(const Event& event) {
    size_t& done = event.kind == Event::Kind::kSent ? sent_ : received_;
    EXPECT_EQ(event.tag, done++);
    EXPECT_EQ(event.size, kSizes.at(event.tag));
    // The peer may have closed first.
    if (sent_ + received_ == 2 * kSizes.size()) std::ignore = endpoint_->Close(event.connection);
  }

  std::vector<std::byte> out_;
  std::vector<std::byte> in_;
  std::unique_ptr<verbs::MemoryRegion> out_region_;
  std::unique_ptr<verbs::MemoryRegion> in_region_;
  Random random_;
  std::unique_ptr<Endpoint> endpoint_;
  size_t sent_ = 0;
  size_t received_ = 0;
};

class Endpoints : public Contract {
 public:
  // Returns the counters of the accepting side.
  ConnectionCounters Exchange(Placement placement) {
    Peer client(a.device, placement, ++seed_);
    Peer server(b.device, placement, ++seed_);
    client.Connect(server);
    EXPECT_TRUE(RunUntil([&] {
      client.Turn(rig->now());
      server.Turn(rig->now());
      return client.closed && server.closed;
    }));
    EXPECT_TRUE(server.Holds(client));
    EXPECT_TRUE(client.Holds(server));
    const ConnectionCounters counters = server.closed.value_or(ConnectionInfo{}).counters;
    EXPECT_EQ(counters.messages_sent, kSizes.size());
    EXPECT_EQ(counters.messages_received, kSizes.size());
    EXPECT_EQ(counters.malformed, 0);
    return counters;
  }

 private:
  uint64_t seed_ = 0;
};
MPRUD_CONTRACT_FOR(Endpoints, kAny);

TEST_P(Endpoints, ExchangeMessagesInReversePlacement) {
  const ConnectionCounters counters = Exchange(Placement::kReverse);
  EXPECT_GT(counters.chunks_in_place, counters.chunks_copied);
}

TEST_P(Endpoints, ExchangeMessagesInScatterPlacement) {
  const ConnectionCounters counters = Exchange(Placement::kScatter);
  EXPECT_GT(counters.chunks_in_place, counters.chunks_copied);
}

TEST_P(Endpoints, ExchangeMessagesInCopyPlacement) {
  const ConnectionCounters counters = Exchange(Placement::kCopy);
  EXPECT_EQ(counters.chunks_in_place, 0);
  EXPECT_GT(counters.chunks_copied, 0);
}

TEST_P(Endpoints, AreDestroyedAndMadeAgainOnTheSameDevices) {
  for (int life = 0; life < 2; ++life) EXPECT_GT(Exchange(Placement::kAuto).chunks_in_place, 0);
}

}  // namespace
}  // namespace mprud::contract
