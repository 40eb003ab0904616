// Where a server's callers wait until they have said hello. They are heard side by side, so a
// silent or slow one holds up nobody, and their number and stay are bounded.

#ifndef MPRUD_BACKENDS_SETUP_LOBBY_H_
#define MPRUD_BACKENDS_SETUP_LOBBY_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "backends/setup/channel.h"
#include "backends/setup/messages.h"
#include "backends/setup/tcp.h"
#include "core/base/result.h"

namespace mprud::setup {

struct Caller {
  Channel channel;
  Hello hello;
};

class Lobby {
 public:
  // `on_stray` hears of each caller that is refused here.
  Lobby(std::unique_ptr<Listener> listener, Patience patience,
        std::function<void(const Error&)> on_stray);

  // Tells those still waiting that the server is taken.
  ~Lobby();

  // Waits for the next caller with a valid hello.
  Result<Caller> Next();

 private:
  struct Guest {
    Channel channel;
    Time until;
    bool refused = false;
  };

  Status Admit();
  std::optional<Hello> Hear(Guest& guest);
  void Refuse(Guest& guest, const Error& error);

  std::unique_ptr<Listener> listener_;
  Patience patience_;
  std::function<void(const Error&)> on_stray_;
  std::deque<Guest> guests_;  // Oldest first.
};

}  // namespace mprud::setup

#endif  // MPRUD_BACKENDS_SETUP_LOBBY_H_
