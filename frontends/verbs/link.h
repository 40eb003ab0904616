// Makes the MPRUD connection of one queue pair, and ends it.
//
// On reaching RTR, each side asks the other's endpoint for its whole address, over the one path
// that a Name spells. The question is a connect request and the answer its rejection. The side
// with the lower Name dials, over all paths, once an answer or a question shows that the other is
// in RTR too.
//
// As on RC, only a send finds out that there is no peer. Until one waits, a link that cannot be
// made just rests. Then it asks again and again, so that it can tell a peer that is not ready from
// one that has gone, and both from a stopped process, which says nothing.

#ifndef MPRUD_FRONTENDS_VERBS_LINK_H_
#define MPRUD_FRONTENDS_VERBS_LINK_H_

#include <chrono>
#include <cstdint>
#include <list>
#include <optional>
#include <string>

#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/call.h"
#include "frontends/verbs/hub.h"
#include "frontends/verbs/identity.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

// Only Open() throws.
class Link {
 public:
  // How long a peer is given to learn that its last messages arrived.
  static constexpr std::chrono::milliseconds kGrace{500};

  struct Route {
    Name peer;
    bool lacks_gid = false;     // The program gave none, so the peer is assumed to be on this host.
    uint8_t traffic_class = 0;  // The higher of both sides' serves both directions.
  };

  // With a `pool` other than zero, messages take its shared receives.
  Link(Hub& hub, const Name& own, const Terms& terms, uint16_t pool)
      : hub_(hub), own_(own), terms_(terms), pool_(pool) {}
  ~Link() { Reset(); }

  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void Open(const Route& route);

  // What the peer may do from now on, as qp_access_flags.
  void Allow(uint32_t access);

  // How long RC would repeat a send. Nothing for ever.
  void set_retry_time(std::optional<Clock::duration> time) { retry_time_ = time; }

  // Makes the request that is due, once it is this link's turn. It follows each change.
  void Advance(bool has_sends);

  // The first cause is kept.
  void Close(const Line& cause);
  void Abort(const Line& cause);

  // The endpoint has stopped, and no event is to come.
  void Lose(const Line& cause);

  // Once it is quiet, it can be opened again.
  void Reset();

  // It accepts the request, or declines it.
  void OnCall(mprud_connection request, const Call& call);
  void OnEvent(const mprud_event& event);
  void Tick(Clock::time_point now);

  bool up() const { return state_ == State::kUp; }
  bool ended() const { return state_ == State::kEnded; }
  bool broken() const { return broken_; }  // It has ended by a fault of this endpoint's.
  bool quiet() const { return question_ == 0 && out_ == 0 && in_ == 0; }  // No event is to come.
  const Line& cause() const { return cause_; }
  const Terms& peer_terms() const { return peer_terms_; }

  // They differ only for a queue pair that is connected to itself.
  mprud_connection out() const { return out_; }
  mprud_connection in() const { return in_; }

 private:
  enum class State : uint8_t { kIdle, kAsking, kWaiting, kDialling, kUp, kEnded };

  // What is known of the peer's queue pair while the link is being made.
  struct Search {
    std::string address;  // Or as much of it as has come.
    bool has_address = false;
    bool has_asked = false;  // The peer has, since our latest request.
    bool has_sends = false;
    uint32_t empty_answers = 0;

    // Only the pauses between questions count, so the time that either process is stopped does not.
    Clock::duration pause{};
    Clock::duration waited{};
  };

  bool dials() const { return own_ <= route_.peer; }
  bool searches() const { return state_ != State::kIdle && !up() && !ended(); }
  bool wants_turn() const;
  mprud_connection_options Options(const void* data, uint32_t length);

  void SetQueued(bool queued);
  static void GiveTurns(Peer& peer);
  void MakeCall();
  bool Accept(mprud_connection request, const Call& call);
  void OnAnswer(const mprud_event& event);
  void OnEmptyAnswer();
  void OnStanding(Standing standing);
  void OnConnected(const mprud_event& event);
  void OnClosed(const mprud_event& event);
  void Enter(State next);
  void OnNoConnection(const mprud_event& event);
  void Miss(const Line& cause);
  void MissAll(const char* reason);
  void GiveUp(const char* reason);

  Hub& hub_;
  const Name own_;
  const Terms terms_;
  const uint16_t pool_;
  uint32_t denied_ = 0;  // Flags of the connection.
  std::optional<Clock::duration> retry_time_;

  Route route_;
  std::string first_address_;  // The one that the peer's name spells.
  Peer* peer_ = nullptr;
  std::list<Link*>::iterator place_;  // In one of the peer's lists.
  bool queued_ = false;
  Search search_;
  Terms peer_terms_;

  State state_ = State::kIdle;
  Clock::time_point due_at_ = kNever;  // Of the next step of that state.
  mprud_connection unanswered_ = 0;    // The question or the dial, while the peer counts it.
  mprud_connection question_ = 0;
  mprud_connection out_ = 0;
  mprud_connection in_ = 0;
  bool broken_ = false;
  Line cause_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_LINK_H_
