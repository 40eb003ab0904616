// Frames on a TCP stream, each of bounded size and awaited for a bounded time.
//
// A frame is "MPRD", a 16-bit version, a 16-bit kind, a 32-bit length and that many bytes. Kind 0
// is a refusal, whose bytes are a sentence. That much holds in every version, so that any two
// programs can tell each other why they cannot go on.

#ifndef MPRUD_TOOLS_SETUP_CHANNEL_H_
#define MPRUD_TOOLS_SETUP_CHANNEL_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/result.h"
#include "core/base/units.h"
#include "tools/setup/secrets.h"
#include "tools/setup/tcp.h"

namespace mprud::setup {

inline constexpr uint16_t kVersion = 4;
inline constexpr uint32_t kMostFrameBytes = 65536;

// In the order of the exchange, and then those of the proof that may go before it.
enum class Kind : uint16_t {
  kRefusal,
  kHello,
  kWelcome,
  kProbeContacts,
  kProbing,
  kSizes,
  kEndpoint,
  kConnected,
  kGreeting,
  kChallenge,
  kProof,
  kCallAgain,  // A refusal for lack of time or room, before the proof is done.
  kFinding,    // What one doctor has found, for the other.
};

struct Frame {
  Kind kind;
  std::string body;
};

// None of these times counts a pause of this process.
struct Patience {
  Duration dial = std::chrono::seconds(5);   // For a server that is only just starting.
  Duration hello = std::chrono::seconds(5);  // For a caller's hello, while others are served.
  Duration step = std::chrono::seconds(15);  // For each later frame.
  Cancelled cancelled;

  // Asked again and again once a wait for a frame has passed its limit, as it does when the peer is
  // only stopped. True goes on waiting.
  std::function<bool(Duration waited)> waits_on;

  // For the server's first frames. It may have to wait out a client that has stalled.
  Duration answer() const { return step + hello; }

  bool IsOver(Duration waited, Duration limit) const {
    return waited >= limit && !(waits_on && waits_on(waited));
  }
};

class Channel {
 public:
  Channel(std::unique_ptr<Stream> stream, Role role, Patience patience);

  void Send(Kind kind, std::string_view body = {});

  // For all later frames in both directions, except refusals.
  void set_seal(const Seal& seal) { seal_ = seal; }

  // For the endpoints. Empty if the two sides have proved no key.
  std::string ExportKey() const { return seal_ ? seal_->ExportKey() : ""; }

  // The body of the next frame, which must be of this kind. A refusal is a kRejected error, and a
  // kCallAgain a kExhausted one.
  Result<std::string> Receive(Kind kind, Duration patience);
  Result<std::string> Receive(Kind kind) { return Receive(kind, patience_.step); }

  // As Receive(), but nothing if the frame has not all come.
  Result<std::optional<std::string>> Poll(Kind kind);
  Result<std::optional<Frame>> PollEither(Kind one, Kind other);

  // Tells the peer why the exchange is over, unless the peer ended it. Only Drain() may follow.
  void Refuse(const Error& error, Kind kind = Kind::kRefusal);

  // Reads and drops what has come. True once the peer has hung up. To hang up before that, with
  // bytes unread, would reset the connection and could cost the peer the refusal.
  bool Drain();

  // Refuse(), and then a moment for the peer to hang up. Returns `error`.
  Error Fail(Error error);

  // An error that says "the server at 10.0.0.2 " and then `deed`.
  Error Blame(Code code, std::string_view deed) const;

  // Ends the exchange, and leaves its connection open. Nothing may follow.
  std::unique_ptr<Stream> TakeStream() { return std::move(stream_); }

  Role role() const { return role_; }
  const Patience& patience() const { return patience_; }
  bool cancelled() const { return patience_.cancelled && patience_.cancelled(); }
  Stream& stream() const { return *stream_; }

 private:
  Result<size_t> FrameBytes(Kind expected, Kind other) const;
  Result<std::optional<Frame>> Unpack(std::string_view bytes);
  void Sleep();

  std::unique_ptr<Stream> stream_;
  Role role_;
  Patience patience_;
  std::optional<Seal> seal_;
  std::string frame_;  // As much of the next one as has come.
  bool over_ = false;
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_CHANNEL_H_
