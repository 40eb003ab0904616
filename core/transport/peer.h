// What the connections to one endpoint, at one priority, have in common while they are unpacked.
//
// A connection begins with a burst, before it has heard how its peer copes. Thousands at once would
// overflow the peer's queues. So only so many may be beginning at a time. Those have a seat, and
// the others wait for one in order, without sending anything. A connection gives its seat up when
// it has found its pace, or has nothing left to send.
//
// They also share what they learn of the peer's life, so that not each has to ask.

#ifndef MPRUD_CORE_TRANSPORT_PEER_H_
#define MPRUD_CORE_TRANSPORT_PEER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "core/base/units.h"
#include "core/wire/endpoint_address.h"

namespace mprud {

class Seat;

struct Peer {
  using Key = std::tuple<verbs::Address, uint32_t, uint8_t>;  // With shared queue and priority.

  Key key;
  uint32_t connections = 0;

  uint32_t seated = 0;
  Seat* first_waiting = nullptr;
  Seat* last_waiting = nullptr;
  Duration least_round_trip = Duration::max();
  Time heard_at = kAtOnce;  // By one that had a seat.

  Time pulled_at = kAtOnce;   // When a lifeline to it was last pulled,
  Time vouched_at = kAtOnce;  // and answered.
  Time refused_at = kAtOnce;  // When the system said that it is gone.

  uint32_t obstructing = 0;  // Claims of other peers that wait for one of this one's.
  bool has_stalled = false;  // A connection has yielded its claims, and none has been heard since.
};

class Peers {
 public:
  // Connections that have been given a seat after a wait. The caller clears it, and keeps room in
  // it for all.
  std::vector<uint32_t>& woken() { return woken_; }
  bool has_woken() const { return !woken_.empty(); }

  // Connections that have something to send, and may.
  uint32_t sending() const { return beginning_ + settled_; }

 private:
  friend class Seat;

  std::map<Peer::Key, Peer> peers_;
  std::vector<uint32_t> woken_;
  uint32_t beginning_ = 0;  // To any peer.
  uint32_t settled_ = 0;
};

// One connection's tie to its Peer, and its place there.
class Seat {
 public:
  Seat(Peers& peers, uint32_t connection, const Contact& contact, uint8_t priority);
  ~Seat();

  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  Peer& peer() const { return peer_; }
  bool is_waiting() const { return state_ == State::kWaiting; }
  bool may_send() const { return state_ != State::kAway && !is_waiting(); }
  bool is_beginning() const { return state_ == State::kAmongFew || is_seated(); }
  bool is_seated() const { return state_ == State::kSeated; }

  // Whether the connection may send. If not, it is woken when it may. One that goes on with what
  // it had begun passes those that have not.
  bool Take(bool goes_on) { return may_send() || Ask(goes_on); }

  // It has found its pace, and sends on without a seat.
  void Settle() { Become(State::kSettled); }

  // It has nothing to send.
  void Leave() {
    if (state_ != State::kAway) Become(State::kAway);
  }

 private:
  enum class State : uint8_t {
    kAway,
    kWaiting,
    kAmongFew,  // So few are beginning that the Peer need not be fetched.
    kSeated,
    kSettled,
  };

  bool Ask(bool goes_on);
  void Become(State state);
  void Unlink();
  bool HasRoom() const;
  void Sit();

  Peers& peers_;
  Peer& peer_;
  Seat* previous_ = nullptr;
  Seat* next_ = nullptr;
  uint32_t connection_;
  State state_ = State::kAway;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_PEER_H_
