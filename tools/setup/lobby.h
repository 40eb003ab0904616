// Where a server's callers wait until they have proved the key, if there is one, and said hello.
// They are heard side by side, so a silent or slow one holds up nobody, and their number and stay
// are bounded.

#ifndef MPRUD_TOOLS_SETUP_LOBBY_H_
#define MPRUD_TOOLS_SETUP_LOBBY_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "tools/setup/channel.h"
#include "tools/setup/messages.h"
#include "tools/setup/running_clock.h"
#include "tools/setup/tcp.h"

namespace mprud::setup {

struct Caller {
  Channel channel;
  Hello hello;
};

// What a caller must have come for, and must know.
struct Admission {
  std::optional<std::string> command;
  std::optional<std::string> key;
};

class Lobby {
 public:
  // `on_stray` hears of each caller that is refused here.
  Lobby(std::unique_ptr<Listener> listener, Patience patience,
        std::function<void(const Error&)> on_stray, Admission admission = {});

  // Tells those still waiting that the server is taken.
  ~Lobby();

  // Waits for the next caller with a valid hello.
  Result<Caller> Next();

  // Hears everybody once, without waiting. True if Next() would return at once.
  bool Attend();

 private:
  struct Guest {
    Channel channel;
    Time until;
    std::optional<Kind> due;  // Nothing for the first frame, which may be of either kind.
    bool refused = false;
  };

  Status Admit();
  void MakeRoom();
  Result<std::optional<Hello>> Hear(Guest& guest) const;
  Status CheckCommand(const std::string& command) const;
  Status OnGreeting(Guest& guest, const std::string& body) const;
  Result<std::optional<Hello>> OnHello(const Guest& guest, const std::string& body) const;
  void Refuse(Guest& guest, const Error& error, Kind kind = Kind::kRefusal);
  void SendAway(Guest& guest, Code code, const std::string& reason);

  std::unique_ptr<Listener> listener_;
  Patience patience_;
  std::function<void(const Error&)> on_stray_;
  Admission admission_;
  size_t most_guests_;
  RunningClock clock_;
  std::deque<Guest> guests_;  // Oldest first.
  std::optional<Result<Caller>> next_;
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_LOBBY_H_
