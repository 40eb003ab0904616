// Whole endpoints with a key, on a network that records, changes and repeats their datagrams.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>
#include <vector>

#include "core/wire/sealed.h"
#include "tests/support/network.h"

namespace mprud::test {
namespace {

using std::chrono::milliseconds;
using wire::SealKind;

constexpr size_t kBulk = 150'000;

HostConfig Keyed(const char* key = "sesame") { return {.key = key}; }

wire::SealHeader SealOf(const Packet& packet) {
  wire::Bytes bytes = packet.payload;
  return wire::Take<wire::SealHeader>(bytes).value_or(wire::SealHeader{});
}

Match Sealed(SealKind kind) {
  return [kind](const Packet& packet) { return SealOf(packet).kind == kind; };
}

Match ToLane() { return &Packet::is_for_lane; }

void Record(Network& net, std::vector<Packet>& packets, Match match = Any()) {
  net.Edit(std::move(match), [&packets](Packet& packet) { packets.push_back(packet); });
}

bool Holds(const Bytes& bytes, wire::Bytes part) {
  return !std::ranges::search(bytes, part).empty();
}

TEST(Key, CarriesEveryOperationAndOpensChunksInPlace) {
  for (const Placement placement : {Placement::kScatter, Placement::kReverse, Placement::kCopy}) {
    HostConfig config = Keyed();
    config.endpoint.placement = placement;
    Pair pair(config);
    for (const size_t size : {0, 1, 960, 992, 993, 16'385, 150'000}) {
      ASSERT_TRUE(pair.Delivers(pair.a, pair.b, size)) << size;
      ASSERT_TRUE(pair.Delivers(pair.b, pair.a, size)) << size;
    }
    EXPECT_EQ(pair.a.counters().mtu, kMtu - wire::kSealBytes);
    EXPECT_EQ(pair.b.counters().chunks_copied == 0, placement != Placement::kCopy);
    const Region& region = pair.server.Expose(kBulk);
    const Transfer& write = pair.a.Write(region.key, 0, kBulk);
    const Transfer& read = pair.a.Read(region.key, 0, kBulk);
    ASSERT_TRUE(pair.Ends(pair.a.FetchAdd(region.key, 0, 0), Code::kOk));
    EXPECT_TRUE(region.memory == write.content && read.content == write.content);
    EXPECT_TRUE(pair.ClosesCleanly());
  }
}

TEST(Key, NothingIsInTheClearAndNoNonceIsUsedTwice) {
  Network net;
  std::vector<Packet> packets;
  Record(net, packets);
  net.Disturb(0.05);
  Host& client = net.AddHost(Keyed());
  Host& server = net.AddHost(Keyed());
  const Bytes secret = Pattern(wire::kMaxPrivateData, 5);
  End& a = client.Connect(server, secret);
  End& b = net.Establish(a, server);
  EXPECT_TRUE(b.info().private_data == secret);
  std::vector<Bytes> clear = {secret};
  for (const size_t size : {size_t{16}, size_t{3000}, kBulk}) {
    const Transfer& receive = b.Receive(size);
    ASSERT_TRUE(net.Arrives(a.Send(size), receive));
    clear.push_back(receive.content);
  }
  EXPECT_GT(a.counters().retransmissions, 0);
  std::set<std::pair<uint32_t, uint64_t>> nonces;
  for (const Packet& packet : packets) {
    for (const Bytes& bytes : clear) {
      ASSERT_FALSE(Holds(packet.payload, std::span(bytes).subspan(bytes.size() / 2, 8)));
    }
    if (SealOf(packet).kind == SealKind::kChallenge) continue;
    ASSERT_TRUE(nonces.emplace(packet.from().host, SealOf(packet).counter()).second);
  }
}

TEST(Key, AWrongOrMissingOneIsSaidSoAndCostsTheListenerNothing) {
  for (const auto& [own, peers] : {std::pair{"one", "other"}, {"one", ""}, {"", "one"}}) {
    Network net;
    std::vector<Packet> packets;
    Record(net, packets);
    Host& client = net.AddHost(Keyed(own));
    Host& server = net.AddHost(Keyed(peers));
    const Time start = net.now();
    EXPECT_TRUE(net.Closes(client.Connect(server), Code::kKeyMismatch)) << own << "/" << peers;
    EXPECT_LT(net.now() - start, kPeerTimeout / 4);
    EXPECT_TRUE(server.requests().empty());
    EXPECT_EQ(server.endpoint().counters().connections, 0);
    std::array<size_t, 2> bytes{};
    for (const Packet& packet : packets) bytes[packet.from().host] += packet.payload.size();
    EXPECT_LT(bytes[server.number()], bytes[client.number()]);
  }
}

TEST(Key, ForgedRefusalsDoNotEndARequestThatTheListenerHasAnswered) {
  Network net;
  Host& client = net.AddHost(Keyed());
  Host& server = net.AddHost(Keyed());
  server.AnswerByHand();
  net.Edit(Sealed(SealKind::kHello), [&](Packet& hello) {
    Packet spoiled = hello;
    spoiled.payload[wire::kSealBytes] ^= std::byte{1};
    net.Inject(spoiled);
    if (!server.requests().empty()) client.Refuse(hello);
  });
  End& a = client.Connect(server);
  End& b = net.AwaitRequest(server);
  net.RunFor(kPeerTimeout / 2);
  ASSERT_TRUE(server.endpoint().Accept(b.id()).ok());
  EXPECT_TRUE(net.Delivers(a, b, 100));
}

TEST(Key, OnlyTheEndpointThatWasAskedHearsARequest) {
  Network net;
  Host& client = net.AddHost(Keyed());
  Host& server = net.AddHost(Keyed());
  Host& third = net.AddHost(Keyed());
  bool is_diverted = true;
  net.Edit(Sealed(SealKind::kHello), [&](Packet& hello) {
    if (!is_diverted) return;
    for (Host* other : {&client, &third}) {
      const Contact contact = other->endpoint().address().contacts.front();
      Packet copy = hello;
      copy.destination = contact.address.gid;
      copy.destination_queue_pair = contact.shared_queue;
      net.Inject(copy);
    }
    hello.payload.clear();
  });
  End& a = client.Connect(server);
  net.RunFor(kPeerTimeout / 8);
  for (Host* other : {&client, &third}) {
    EXPECT_TRUE(other->requests().empty());
    EXPECT_GT(other->endpoint().counters().malformed, 0);
  }
  is_diverted = false;
  EXPECT_TRUE(net.Delivers(a, net.AwaitRequest(server), 100));
}

TEST(Key, AnEndpointConnectsToItself) {
  Network net;
  Host& host = net.AddHost(Keyed());
  End& a = host.Connect(host);
  EXPECT_TRUE(net.Delivers(a, net.AwaitRequest(host), 100));
}

TEST(Key, AChangeOfAnyByteIsCaught) {
  Pair pair(Keyed());
  Rule& held = pair.On(First(From(pair.client)), Fate::kHold);
  const Transfer& receive = pair.b.Receive(100);
  const Transfer& send = pair.a.Send(100);
  ASSERT_TRUE(pair.Hits(held));
  Rule& cut = pair.On(Any(), Fate::kDrop);
  const Packet genuine = held.held.front();
  std::vector<Packet> changed(genuine.payload.size() + 3, genuine);
  for (size_t at = 0; at < genuine.payload.size(); ++at) changed[at].payload[at] ^= std::byte{1};
  changed.end()[-1].immediate ^= 1;
  changed.end()[-2].payload.pop_back();
  changed.end()[-3].payload.emplace_back();
  for (const Packet& packet : changed) {
    pair.Inject(packet);
    pair.RunFor(std::chrono::microseconds(20));
  }
  EXPECT_FALSE(receive.done());
  const EndpointCounters counters = pair.server.endpoint().counters();
  EXPECT_EQ(counters.malformed + counters.stale, changed.size());
  pair.Inject(genuine);
  EXPECT_TRUE(pair.Ends(receive, Code::kOk));
  cut.Lift();
  EXPECT_TRUE(pair.Arrives(send, receive));
}

TEST(Key, AlteredAndRenamedChunksAreRepaired) {
  Pair pair(Keyed());
  pair.Edit(Both(ToLane(), pair.Chance(0.1)),
            [](Packet& chunk) { chunk.payload.back() ^= std::byte{4}; });
  pair.Edit(Both(ToLane(), pair.Chance(0.1)), [](Packet& chunk) { ++chunk.immediate; });
  pair.Edit(Both(ToLane(), pair.Chance(0.02)), [](Packet& chunk) { chunk.payload.resize(40); });
  for (int i = 0; i < 4; ++i) ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  EXPECT_GT(pair.b.counters().malformed, 50);
  EXPECT_TRUE(pair.ClosesCleanly());
}

// The receiver polls late, so that the chunks of several messages land on each other.
TEST(Key, ReceivesThatShareOneBufferAreNotRepairedForEver) {
  constexpr size_t kBytes = 20 * kMtu;
  constexpr size_t kWindow = 16;
  Pair pair(Keyed());
  Bytes buffer(kBytes);
  const auto region = *pair.server.nic().Register(buffer, verbs::Access::kWritable);
  Rule& held = pair.On(ToLane(), Fate::kHold);
  for (size_t round = 1; round <= 8; ++round) {
    const uint64_t before = pair.b.counters().malformed;
    for (size_t i = 0; i < kWindow; ++i) {
      ASSERT_TRUE(
          pair.server.endpoint().Receive(pair.b.id(), buffer, region.get(), Host::kOwnTags).ok());
      pair.a.Send(kBytes);
    }
    for (int i = 0; i < 10'000 && pair.server.own_events().size() < round * kWindow; ++i) {
      pair.RunFor(std::chrono::microseconds(10));
      pair.Release(held);
    }
    ASSERT_EQ(pair.server.own_events().size(), round * kWindow);
    EXPECT_EQ(pair.b.counters().malformed > before, round == 1);
  }
}

TEST(Key, AForgeryNeverLiesInARegionEvenOneThatAllowsZeroCopy) {
  Pair pair(Keyed());
  const Region& region = pair.server.Expose(kBulk);
  const Bytes forged(64, std::byte{0xee});
  const Rule& rule = pair.Edit(ToLane(), [&](Packet& chunk) {
    std::ranges::fill(chunk.payload, forged.front());
    pair.Inject(chunk);
    EXPECT_FALSE(Holds(region.memory, forged));
  });
  pair.a.Write(region.key, 0, kBulk);
  EXPECT_TRUE(pair.Hits(rule, 20));
}

TEST(Key, AForgeryIsWipedFromABufferThatIsGivenBackUnpolled) {
  Pair pair(Keyed());
  Rule& held = pair.On(ToLane(), Fate::kHold);
  const Transfer& receive = pair.b.Receive(kBulk);
  pair.a.Send(kBulk);
  ASSERT_TRUE(pair.Hits(held, 4));
  const Bytes forged(64, std::byte{0xee});
  for (Packet& chunk : held.held) std::ranges::fill(chunk.payload, forged.front());
  pair.Inject(held.held.front());
  pair.server.Turn();
  pair.Release(held);
  pair.b.Abort();
  ASSERT_TRUE(pair.Ends(receive, Code::kCancelled));
  EXPECT_FALSE(Holds(receive.content, forged));
}

TEST(Key, AChunkOfAnotherConnectionOpensOnNoLaneButItsOwn) {
  Pair pair(Keyed());
  End& c = pair.client.Connect(pair.server);
  End& d = pair.Establish(c, pair.server);
  Rule& held = pair.On(First(ToLane()), Fate::kHold);
  ASSERT_TRUE(pair.Delivers(c, d, kBulk));
  const Rule& swapped =
      pair.Edit(First(ToLane()), [&](Packet& chunk) { chunk.payload = held.held.front().payload; });
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  EXPECT_EQ(swapped.hits, 1);
  EXPECT_EQ(pair.b.counters().malformed, 1);
}

TEST(Key, ARecordingOfAWholeConnectionDoesNothingNowLaterOrAfterARestart) {
  Network net;
  Host& client = net.AddHost(Keyed());
  Host& server = net.AddHost(Keyed());
  std::vector<Packet> recorded;
  Rule& recorder = net.Edit(From(client), [&](Packet& packet) { recorded.push_back(packet); });
  End& a = client.Connect(server);
  End& b = net.Establish(a, server);
  const Region& region = server.Expose(8);
  ASSERT_TRUE(net.Ends(a.FetchAdd(region.key, 0, 1), Code::kOk));
  ASSERT_TRUE(net.Delivers(a, b, 20'000));
  net.RunFor(milliseconds(5));
  recorder.Lift();
  std::vector<Packet> answers;
  Record(net, answers, From(server));
  const auto replay = [&] {
    const size_t requests = server.requests().size();
    for (const Packet& packet : recorded) {
      answers.clear();
      net.Inject(packet);
      net.RunFor(std::chrono::microseconds(300));
      ASSERT_LE(answers.size(), 1);
      ASSERT_TRUE(answers.empty() || answers.front().payload.size() <= packet.payload.size());
    }
    EXPECT_EQ(server.requests().size(), requests);
  };
  const Bytes word = region.memory;
  replay();
  EXPECT_TRUE(region.memory == word);
  EXPECT_EQ(b.counters().duplicates, 0);
  a.Close();
  ASSERT_TRUE(net.Drains());
  replay();
  EXPECT_EQ(server.endpoint().counters().connections, 0);
  server.Restart();
  replay();
  EXPECT_EQ(server.endpoint().counters().connections, 0);
}

// Each of these hosts has the key, and truly says that it does not know the connection.
TEST(Key, DatagramsThatAreReflectedOrSentToAThirdHostEndNoConnection) {
  Pair pair(Keyed());
  Host& third = pair.AddHost(Keyed());
  pair.Edit(From(pair.client), [&](Packet& packet) {
    for (const Host* host : {&pair.client, &third}) {
      Packet astray = packet;
      astray.destination = Place{host->number()}.gid();
      if (SealOf(packet).kind != SealKind::kUnknown) pair.Inject(astray);
    }
    pair.client.Refuse(packet);
  });
  const Rule& denials = pair.Count(Sealed(SealKind::kUnknown));
  const Transfer& receive = pair.a.Receive(kBulk);
  ASSERT_TRUE(pair.Hits(denials, 8));
  EXPECT_TRUE(pair.Arrives(pair.b.Send(kBulk), receive));
  EXPECT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
}

TEST(Key, ARestartIsNoticedAtOnce) {
  Pair pair(Keyed());
  pair.server.Restart();
  const Time start = pair.now();
  EXPECT_TRUE(pair.Ends(pair.a.Send(100), Code::kPeerReset));
  EXPECT_LT(pair.now() - start, kPeerTimeout / 20);
  End& again = pair.client.Connect(pair.server);
  EXPECT_TRUE(pair.Delivers(again, pair.Establish(again, pair.server), kBulk));
}

TEST(Key, ARequestThatIsDeclinedOrFindsNoRoomIsToldSo) {
  HostConfig config = Keyed();
  config.endpoint.connections = 2;
  Pair pair(Keyed(), config);
  pair.server.AnswerByHand();
  const End& waiting = pair.client.Connect(pair.server);
  const End& request = pair.AwaitRequest(pair.server, 1);
  EXPECT_TRUE(pair.Closes(pair.client.Connect(pair.server), Code::kRejected));
  const Bytes reason = Pattern(50, 1);
  ASSERT_TRUE(pair.server.endpoint().Reject(request.id(), reason).ok());
  EXPECT_TRUE(pair.Closes(waiting, Code::kRejected));
  EXPECT_TRUE(waiting.info().private_data == reason);
}

TEST(Key, ConnectsWhereOnePortOnlySendsAndTheOtherOnlyReceives) {
  HostConfig config = Keyed();
  config.ports = 2;
  Network net;
  Host& client = net.AddHost(config);
  Host& server = net.AddHost(config);
  net.On([](const Packet& packet) { return packet.from().port == packet.from().host; },
         Fate::kDrop);
  End& a = client.Connect(server);
  EXPECT_TRUE(net.Delivers(a, net.Establish(a, server), kBulk));
}

TEST(Key, OutlastsIdleTimeAndANarrowRoute) {
  HostConfig config = Keyed();
  config.endpoint.idle_after = milliseconds(1);
  Pair pair(config);
  ASSERT_TRUE(pair.Delivers(pair.a, pair.b, kBulk));
  pair.RunFor(2 * kPeerTimeout);
  EXPECT_EQ(pair.server.endpoint().counters().idle_connections, 1);
  pair.On(LongerThan(600), Fate::kDrop);
  EXPECT_TRUE(pair.Delivers(pair.b, pair.a, kBulk));
  EXPECT_LE(pair.b.counters().mtu, 600 - wire::kSealBytes);
  EXPECT_TRUE(pair.ClosesCleanly());
}

}  // namespace
}  // namespace mprud::test
