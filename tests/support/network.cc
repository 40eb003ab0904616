#include "tests/support/network.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

namespace mprud::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

// One turn of a poll loop.
constexpr Duration kTick = std::chrono::microseconds(1);
constexpr Duration kDelay = 8 * Network::kLatency;
constexpr size_t kFramingBytes = 86;

Duration WireTime(const Packet& packet) {
  return Duration((packet.payload.size() + kFramingBytes) * 8'000'000'000 /
                  kPortRate.bits_per_second);
}

std::string HeldBy(Host& host) {
  const EndpointCounters gauges = host.endpoint().counters();
  std::string held;
  for (const auto& [count, name] :
       {std::pair{gauges.connections, "connections"},
        {gauges.lanes_leased, "lanes"},
        {gauges.slots_posted, "slots"},
        {gauges.buffers_in_use, "buffers"},
        {gauges.operations_in_use, "operations"},
        {gauges.transmissions_in_flight, "transmissions"},
        {host.nic().counters().address_handles.live, "address handles"}}) {
    if (count == 0) continue;
    held += "host " + std::to_string(host.number()) + " holds " + std::to_string(count) + " " +
            name + "; ";
  }
  return held;
}

AssertionResult Judge(const char* what, std::optional<Code> found, Code wanted) {
  if (found == wanted) return AssertionSuccess();
  if (!found) return AssertionFailure() << what << " never ended";
  return AssertionFailure() << what << " ended with: " << Describe(*found);
}

}  // namespace

Match From(const Host& host) {
  return [number = host.number()](const Packet& packet) { return packet.from().host == number; };
}

Host& Network::AddHost(const HostConfig& config) {
  const uint32_t number = hosts_made_++;
  Node& node = nodes_[number];
  node = {std::make_unique<Host>(number, config, *this), std::vector<Time>(config.ports)};
  return *node.host;
}

Rule& Network::On(Match match, Fate fate) {
  return rules_.emplace_back(Rule{.match = std::move(match), .fate = fate});
}

Rule& Network::Edit(Match match, std::function<void(Packet&)> edit) {
  return rules_.emplace_back(Rule{.match = std::move(match), .edit = std::move(edit)});
}

Match Network::Chance(double probability) {
  return [this, probability](const Packet&) { return random_.Chance(probability); };
}

void Network::Disturb(double probability) {
  for (const Fate fate : {Fate::kDrop, Fate::kDouble, Fate::kDelay}) On(Chance(probability), fate);
}

sim::Arrival Network::Inject(const Packet& packet) {
  const Place to = packet.to();
  const auto node = nodes_.find(to.host);
  if (node == nodes_.end()) return sim::Arrival::kWrongAddress;
  sim::Nic& nic = node->second.host->nic();
  if (to.port >= nic.info().ports.size() || !nic.info().ports[to.port].active) {
    return sim::Arrival::kWrongAddress;
  }
  return nic.Receive(to.port, packet);
}

void Network::Release(Rule& rule) {
  for (const Packet& packet : std::exchange(rule.held, {})) Inject(packet);
}

void Network::Launch(Packet packet, Time arrival) {
  Fate fate = Fate::kPass;
  for (Rule& rule : rules_) {
    if (!rule.match || !rule.match(packet)) continue;
    ++rule.hits;
    if (rule.edit) rule.edit(packet);
    fate = rule.fate;
    if (fate == Fate::kHold) rule.held.push_back(packet);
    if (fate != Fate::kPass) break;
  }
  if (fate == Fate::kDrop || fate == Fate::kHold) return;
  if (fate == Fate::kDouble) flights_.emplace(arrival, Flight{packet});
  if (fate == Fate::kDelay) arrival += kDelay;
  flights_.emplace(arrival, Flight{std::move(packet), fate == Fate::kStarve});
}

void Network::Land(const Flight& flight) {
  if (flight.starved) {
    Packet stray = flight.packet;
    stray.payload.assign(1, std::byte{0});
    stray.sources = {};
    while (Inject(stray) == sim::Arrival::kDelivered) continue;
  }
  Inject(flight.packet);
}

void Network::Step() {
  while (!flights_.empty() && flights_.begin()->first <= now_) {
    Land(flights_.extract(flights_.begin()).mapped());
  }
  for (auto& [number, node] : nodes_) {
    if (node.host->next_turn() <= now_) node.host->Turn();
    for (uint32_t port = 0; port < node.port_free.size(); ++port) {
      Time& free = node.port_free[port];
      while (free < now_ + kTick) {
        Packet packet;
        if (!node.host->nic().Transmit(port, packet)) break;
        free = std::max(free, now_) + WireTime(packet);
        Launch(std::move(packet), free + kLatency);
      }
    }
  }
}

Time Network::NextStep() const {
  Time next = flights_.empty() ? kNever : flights_.begin()->first;
  for (const auto& [number, node] : nodes_) {
    next = std::min(next, node.host->next_turn());
    for (uint32_t port = 0; port < node.port_free.size(); ++port) {
      next = std::min(next, node.host->nic().NextTransmit(port));
    }
  }
  return std::max(next, now_ + kTick);
}

AssertionResult Network::RunUntil(const std::function<bool()>& done, Duration limit) {
  const Time end = now_ + limit;
  while (!done()) {
    now_ = std::min(NextStep(), end);
    if (now_ == end) return AssertionFailure() << "it took over " << limit.count() << " ns";
    Step();
  }
  return AssertionSuccess();
}

void Network::RunFor(Duration time) {
  RunUntil([] { return false; }, time);
}

AssertionResult Network::Hits(const Rule& rule, uint64_t times) {
  return RunUntil([&] { return rule.hits >= times; });
}

AssertionResult Network::Ends(const Transfer& transfer, Code code) {
  RunUntil([&] { return transfer.done(); });
  return Judge("the operation", transfer.code, code);
}

AssertionResult Network::Closes(const End& end, Code code) {
  RunUntil([&] { return end.closed().has_value(); });
  return Judge("the connection", end.closed(), code);
}

AssertionResult Network::Arrives(const Transfer& send, const Transfer& receive) {
  RunUntil([&] { return send.done() && receive.done(); });
  if (AssertionResult sent = Judge("the send", send.code, Code::kOk); !sent) return sent;
  if (AssertionResult taken = Judge("the receive", receive.code, Code::kOk); !taken) return taken;
  const size_t size = send.content.size();
  if (send.size != size || receive.size != size) {
    return AssertionFailure() << size << " bytes were sent as " << send.size << " and received as "
                              << receive.size;
  }
  if (send.content == receive.content) return AssertionSuccess();
  return AssertionFailure() << "byte "
                            << std::ranges::mismatch(send.content, receive.content).in1 -
                                   send.content.begin()
                            << " of " << size << " is wrong";
}

AssertionResult Network::Delivers(End& from, End& to, size_t size) {
  const Transfer& receive = to.Receive(size);
  return Arrives(from.Send(size), receive);
}

AssertionResult Network::Drains() {
  std::string held;
  const bool drained = RunUntil([&] {
    held.clear();
    for (auto& [number, node] : nodes_) held += HeldBy(*node.host);
    return held.empty();
  });
  return drained ? AssertionSuccess() : AssertionFailure() << held;
}

End& Network::AwaitRequest(const Host& host, size_t skipped) {
  if (!RunUntil([&] { return host.requests().size() > skipped; })) {
    ADD_FAILURE() << "host " << host.number() << " got no request";
    std::abort();
  }
  return *host.requests()[skipped];
}

End& Network::Establish(const End& end, const Host& peer) {
  End& other = AwaitRequest(peer, peer.requests().size());
  EXPECT_TRUE(RunUntil([&] { return end.connected() && other.connected(); }));
  return other;
}

Pair::Pair(const HostConfig& of_client, const HostConfig& of_server, uint64_t seed)
    : Network(seed),
      client(AddHost(of_client)),
      server(AddHost(of_server)),
      a(client.Connect(server)),
      b(Establish(a, server)) {
  RunFor(std::chrono::milliseconds(1));
}

AssertionResult Pair::ClosesCleanly() {
  a.Close();
  for (const End* end : {&a, &b}) {
    if (AssertionResult closed = Closes(*end, Code::kOk); !closed) return closed;
  }
  return Drains();
}

}  // namespace mprud::test
