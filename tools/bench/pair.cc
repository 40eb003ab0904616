#include "tools/bench/pair.h"

#include <malloc.h>

#include <algorithm>
#include <string>
#include <utility>

#include "backends/os/random.h"

namespace mprud::bench {

namespace {

constexpr Duration kLongestRest = std::chrono::seconds(60);

}  // namespace

size_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

Status Pair::Connect(EndpointConfig config, uint32_t connections, bool has_key) {
  config.connections = std::max(config.connections, connections);
  for (End* end : {&sender_, &receiver_}) {
    ++config.seed;
    end->device = network_.AddDevice();
    if (has_key) {
      auto wrapped = sealed::Wrap(*end->device, {.key = "benchmark", .random = os::DrawSecret});
      if (!wrapped.ok()) return wrapped.error();
      config.seals = (end->sealed = *std::move(wrapped)).get();
    }
    const size_t before = HeapBytes();
    Result<std::unique_ptr<Endpoint>> endpoint =
        Endpoint::Create(has_key ? *end->sealed : *end->device, config);
    if (!endpoint.ok()) return endpoint.error();
    end->endpoint = *std::move(endpoint);
    end->unused_bytes = HeapBytes() - before;
  }
  Status status;
  while (status.ok() && sender_.connections.size() < connections) status = ConnectOnce();
  return status;
}

Result<size_t> Pair::WeighIdle() {
  const size_t connections = sender_.connections.size();
  const Time limit = now_ + kLongestRest;
  while (sender_.endpoint->counters().idle_connections < connections ||
         receiver_.endpoint->counters().idle_connections < connections) {
    if (now_ > limit) return Error{Code::kPeerTimeout, "the connections did not become idle"};
    const uint64_t sent = counters().datagrams;
    sender_.endpoint->Progress(now_);
    receiver_.endpoint->Progress(now_);
    EndTurn();
    if (counters().datagrams != sent) continue;
    now_ = std::max(now_, std::min({sender_.endpoint->next_deadline(),
                                    receiver_.endpoint->next_deadline(), limit + kTurn}));
  }
  size_t most = 0;
  for (End* end : {&sender_, &receiver_}) {
    const size_t before = HeapBytes();
    end->endpoint.reset();
    const size_t freed = before - HeapBytes();
    most = std::max(most, freed - std::min(freed, end->unused_bytes));
  }
  return most / connections;
}

Status Pair::ConnectOnce() {
  const Result<ConnectionId> id = sender_.endpoint->Connect(receiver_.endpoint->address());
  if (!id.ok()) return id.error();

  // A handshake that gets nowhere ends with kClosed after peer_timeout.
  for (int connected = 0; connected < 2; EndTurn()) {
    for (End* end : {&sender_, &receiver_}) {
      end->endpoint->Progress(now_);
      Event event;
      if (end->endpoint->Poll({&event, 1}) == 0) continue;
      if (event.kind == Event::Kind::kConnected) {
        end->connections.push_back(event.connection);
        ++connected;
      } else if (event.kind != Event::Kind::kConnectRequest) {
        return Error{event.code, "connecting failed: " + std::string(Describe(event.code))};
      } else if (Status status = end->endpoint->Accept(event.connection); !status.ok()) {
        return status;
      }
    }
  }
  return {};
}

}  // namespace mprud::bench
