#include "tools/bench/pair.h"

#include <string>
#include <utility>

namespace mprud::bench {

Status Pair::Connect(EndpointConfig config) {
  for (End* end : {&sender_, &receiver_}) {
    ++config.seed;
    end->device = network_.AddDevice();
    Result<std::unique_ptr<Endpoint>> endpoint = Endpoint::Create(*end->device, config);
    if (!endpoint.ok()) return endpoint.error();
    end->endpoint = *std::move(endpoint);
  }
  const Result<ConnectionId> id = sender_.endpoint->Connect(receiver_.endpoint->address());
  if (!id.ok()) return id.error();

  // A handshake that gets nowhere ends with kClosed after peer_timeout.
  for (int connected = 0; connected < 2; EndTurn()) {
    for (End* end : {&sender_, &receiver_}) {
      end->endpoint->Progress(now_);
      Event event;
      if (end->endpoint->Poll({&event, 1}) == 0) continue;
      end->connection = event.connection;
      if (event.kind == Event::Kind::kConnected) {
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
