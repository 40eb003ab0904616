// Datagrams into live endpoints that have a key. The input is the script of an attacker without it,
// who changes datagrams in flight, sends copies of earlier ones anywhere, and makes up its own.
//
// The hosts of tests/support watch every buffer. Besides, the connection must open and stay open,
// no other may be asked for, every message must arrive whole, and nothing may be left at the end.

#include "core/wire/sealed.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/fuzz/input.h"
#include "tests/support/network.h"

namespace mprud::fuzz {
namespace {

using test::Packet;

void Spoil(Input& input, Packet& packet) {
  packet.sources = {};
  if (input.Flag()) packet.payload.resize(input.Below(test::kMtu + 1));
  if (input.Below(4) == 0) packet.immediate = static_cast<uint32_t>(input.Number(4));
  const size_t at = input.Below(packet.payload.size() + 1);
  const std::string_view bytes =
      input.Take(std::min<size_t>(input.Below(40), packet.payload.size() - at));
  std::ranges::copy(std::as_bytes(std::span(bytes)), packet.payload.begin() + at);
}

// Each datagram that leaves a host is a step of the script.
void Attack(Input& input, test::Network& network, std::vector<Packet>& seen, Packet& packet) {
  if (input.empty()) return;
  seen.push_back(packet);
  const uint32_t deed = input.Below(4);
  if (deed == 1) Spoil(input, packet);
  if (deed < 2) return;
  Packet copy = seen[input.Below(seen.size())];
  const Packet& like = seen[input.Below(seen.size())];
  if (input.Flag()) copy.destination = like.destination;
  if (input.Flag()) {
    copy.destination_queue_pair = like.destination_queue_pair;
    copy.q_key = like.q_key;
  }
  if (deed == 3) Spoil(input, copy);
  network.Inject(copy);
}

}  // namespace

bool Try(std::string_view bytes) {
  GTEST_FLAG_SET(break_on_failure, true);
  Input input(bytes);
  test::HostConfig config{.key = "sesame"};
  // The script is over long before a request is given up, or its key believed wrong.
  config.endpoint.peer_timeout = std::chrono::hours(1);
  config.endpoint.placement =
      input.OneOf({Placement::kScatter, Placement::kReverse, Placement::kCopy});
  std::vector<size_t> sizes(1 + input.Below(4));
  for (size_t& size : sizes) size = input.OneOf<size_t>({0, 100, 5000, 17'000, 60'000});
  const ConnectionOptions options{.whole_buffers = input.Flag()};

  std::vector<Packet> seen;
  test::Network network;
  network.Edit(test::Any(), [&](Packet& packet) { Attack(input, network, seen, packet); });
  test::Host& client = network.AddHost(config);
  test::Host& server = network.AddHost(config);
  server.AcceptWith(options);
  test::End* from = &client.Connect(server, {}, options);
  // To spoil every request for long enough is to block it, which anyone on the path can do.
  if (!network.RunUntil([&] { return from->connected(); }, std::chrono::milliseconds(100))) {
    return false;
  }
  test::End* to = &network.AwaitRequest(server);
  for (const size_t size : sizes) {
    const test::Transfer& receive = to->Receive(size);
    const test::Transfer& send = from->Send(size);
    network.RunUntil([&] { return send.done(); }, std::chrono::minutes(30));
    EXPECT_TRUE(network.Arrives(send, receive));
    std::swap(from, to);
  }
  input.Take(bytes.size());
  EXPECT_EQ(server.requests().size(), 1);
  from->Close();
  EXPECT_TRUE(network.Closes(*from, Code::kOk));
  EXPECT_TRUE(network.Drains());
  return true;
}

}  // namespace mprud::fuzz
