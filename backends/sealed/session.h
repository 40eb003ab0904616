// The secrets of one end of one connection.
//
//   connecting side:  kAsking -> kChallenged -> kOpen
//   listening side:               kAnswering -> kOpen

#ifndef MPRUD_BACKENDS_SEALED_SESSION_H_
#define MPRUD_BACKENDS_SEALED_SESSION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "backends/sealed/cookies.h"
#include "backends/sealed/direction.h"
#include "backends/sealed/replay_window.h"
#include "core/verbs/device.h"
#include "core/wire/sealed.h"

namespace mprud::sealed {

struct Session {
  enum class State : uint8_t { kAsking, kChallenged, kAnswering, kOpen };

  // What is needed only until it is open.
  struct Opening {
    Direction hello;
    wire::Cookie cookie{};
    uint64_t challenged_at = 0;  // The counter of the first Hello that had the cookie.
    std::vector<verbs::Route> routes{};
  };

  bool is_connecting() const { return state == State::kAsking || state == State::kChallenged; }
  uint64_t id() const { return IdOf(salt); }

  // An idle connection has no address handles, and then this keeps only a few hundred bytes.
  void ShedIfIdle() {
    if (handles > 0 || state != State::kOpen) return;
    out->Shed();
    in->Shed();
    seen.Collapse();
  }

  State state = State::kAsking;
  bool is_listener = false;
  bool has_connection = false;
  uint32_t index = 0;  // These two name that connection.
  uint32_t token = 0;
  uint32_t handles = 0;

  wire::Block salt{};
  uint64_t peer_id = 0;
  wire::Block peer_place{};

  uint64_t sent = 0;  // The next counter, whatever the key.
  ReplayWindow seen;
  std::unique_ptr<Direction> out;  // Both are null while it is connecting.
  std::unique_ptr<Direction> in;
  std::unique_ptr<Opening> opening;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_SESSION_H_
