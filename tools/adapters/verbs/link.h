// Makes the MPRUD connection of one queue pair, and ends it.
//
// On reaching RTR, each side asks the other's endpoint for its whole address, over the one path
// that a Name spells. The question is a connect request and the answer its rejection. The side
// with the lower Name then dials, over all paths. If the other is not in RTR yet it is rejected,
// and dials again when that side's question comes. So neither repeats anything on a timer.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_LINK_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_LINK_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "core/api/mprud/mprud.h"
#include "tools/adapters/verbs/hub.h"
#include "tools/adapters/verbs/identity.h"

namespace mprud::preload {

// What a queue pair lets its peer do.
struct Terms {
  uint32_t secret = 0;  // Of its domain.
  uint32_t access = 0;  // ibv_access_flags
};

// The private data of a connect request.
struct Call {
  static constexpr uint32_t kAsk = 0x3161'766d;   // "mva1"
  static constexpr uint32_t kDial = 0x3164'766d;  // "mvd1"

  static std::optional<Call> Of(const mprud_event& request);

  uint32_t kind = 0;
  uint32_t to = 0;  // The queue pair's number.
  Name from;
  uint32_t offset = 0;  // Asking: where in the address the answer is to start.
  Terms terms;          // Dialling.
};

// Rejects a request that no link has accepted, and with that answers it if it is a question.
void Decline(Hub& hub, mprud_connection request, const std::optional<Call>& call);

class Link {
 public:
  // How long a peer is given to learn that its last messages arrived.
  static constexpr std::chrono::milliseconds kGrace{500};

  Link(Hub& hub, const Name& own) : hub_(hub), own_(own) {}

  // `lacks_gid`: the program gave none, so the peer is only assumed to be on this host.
  void Open(const Name& peer, bool lacks_gid, const Terms& terms);

  // Makes the request that is due, if the peer is not busy with too many. It follows each change.
  void Advance();

  // The first cause is kept.
  void Close(const std::string& cause);
  void Abort(const std::string& cause);

  // Once it is quiet, it can be opened again.
  void Reset();

  // True if it accepted the request.
  bool OnCall(mprud_connection request, const Call& call);
  void OnEvent(const mprud_event& event);
  void Tick(Clock::time_point now);

  bool up() const { return state_ == State::kUp; }
  bool ended() const { return state_ == State::kEnded; }
  bool quiet() const { return question_ == 0 && out_ == 0 && in_ == 0; }  // No event is to come.
  const std::string& cause() const { return cause_; }
  const Terms& peer_terms() const { return peer_terms_; }

  // They differ only for a queue pair that is connected to itself.
  mprud_connection out() const { return out_; }
  mprud_connection in() const { return in_; }

 private:
  enum class State : uint8_t { kIdle, kAsking, kWaiting, kDialling, kUp, kEnded };

  bool dials() const { return own_ <= peer_; }
  Name peer_endpoint() const { return {peer_.gid, peer_.lid}; }

  mprud_connection Connect(const std::string& address, uint32_t kind);
  void OnAnswer(const mprud_event& event);
  void OnConnected(const mprud_event& event);
  void OnClosed(const mprud_event& event);
  void GiveUp(const std::string& reason);

  Hub& hub_;
  const Name own_;
  Name peer_;
  bool lacks_gid_ = false;
  Terms terms_;
  Terms peer_terms_;
  std::string address_;  // As much of the peer's as is known.

  State state_ = State::kIdle;
  bool asked_since_dialling_ = false;
  uint32_t empty_answers_ = 0;
  mprud_connection unanswered_ = 0;  // The question or the dial, while the hub counts it.
  mprud_connection question_ = 0;
  mprud_connection out_ = 0;
  mprud_connection in_ = 0;
  Clock::time_point abort_at_ = kNever;
  std::string cause_;
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_LINK_H_
