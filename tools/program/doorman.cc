#include "tools/program/doorman.h"

#include <chrono>
#include <iostream>
#include <string>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/signals.h"
#include "backends/os/sleep.h"

namespace mprud::tool {
namespace {

constexpr const char* kBusy = "it is busy with another client";
constexpr Duration kDoormanPause = std::chrono::milliseconds(10);
constexpr Duration kPauseBetweenCalls = std::chrono::milliseconds(250);

}  // namespace

Doorman::Doorman(setup::Lobby& lobby) {
  const os::SignalBlock blocked;
  thread_ = std::jthread([&lobby](const std::stop_token& stop) {
    for (; !stop.stop_requested(); os::SleepOn({}, os::Now() + kDoormanPause)) {
      if (!lobby.Attend()) continue;
      Result<setup::Caller> caller = lobby.Next();
      if (caller.ok()) caller->channel.Refuse({Code::kExhausted, kBusy}, setup::Kind::kCallAgain);
    }
  });
}

bool Turnstile::AwaitTurn(const Error& error) {
  if (error.code != Code::kExhausted || !error.message.ends_with(kBusy)) return false;
  if (!std::exchange(noted_, true)) std::cerr << "note: " + error.message + "; waiting\n";
  os::SleepOn({}, os::Now() + kPauseBetweenCalls);
  return true;
}

}  // namespace mprud::tool
