#include "core/transport/peer.h"

#include <chrono>
#include <utility>

namespace mprud {
namespace {

constexpr uint32_t kUnseatedAtOnce = 32;
constexpr uint32_t kLeastSeats = 32;

// A distant peer gets more, or its seats would limit the rate of small messages.
constexpr Duration kRoundTripForSeat = std::chrono::microseconds(4);

}  // namespace

Seat::Seat(Peers& peers, uint32_t connection, const Contact& contact, uint8_t priority)
    : peers_(peers),
      peer_(peers.peers_[{contact.address, contact.shared_queue, priority}]),
      connection_(connection) {
  peer_.key = {contact.address, contact.shared_queue, priority};
  ++peer_.connections;
}

Seat::~Seat() {
  Leave();
  if (--peer_.connections == 0) peers_.peers_.erase(Peer::Key(peer_.key));
}

bool Seat::HasRoom() const {
  return peer_.seated < kLeastSeats || (peer_.least_round_trip != Duration::max() &&
                                        peer_.seated < peer_.least_round_trip / kRoundTripForSeat);
}

void Seat::Sit() {
  state_ = State::kSeated;
  ++peer_.seated;
  ++peers_.beginning_;
}

bool Seat::Ask(bool goes_on) {
  if (state_ == State::kWaiting) return false;
  if (peers_.beginning_ < kUnseatedAtOnce) {
    state_ = State::kAmongFew;
    ++peers_.beginning_;
  } else if (peer_.first_waiting == nullptr && HasRoom()) {
    Sit();
  } else {
    state_ = State::kWaiting;
    previous_ = goes_on ? nullptr : peer_.last_waiting;
    next_ = goes_on ? peer_.first_waiting : nullptr;
    (previous_ != nullptr ? previous_->next_ : peer_.first_waiting) = this;
    (next_ != nullptr ? next_->previous_ : peer_.last_waiting) = this;
  }
  return state_ != State::kWaiting;
}

void Seat::Unlink() {
  (previous_ != nullptr ? previous_->next_ : peer_.first_waiting) = next_;
  (next_ != nullptr ? next_->previous_ : peer_.last_waiting) = previous_;
}

void Seat::Become(State state) {
  const State before = std::exchange(state_, state);
  peers_.settled_ += (state == State::kSettled ? 1 : 0) - (before == State::kSettled ? 1 : 0);
  if (before == State::kWaiting) Unlink();
  if (before == State::kAmongFew || before == State::kSeated) --peers_.beginning_;
  if (before != State::kSeated) return;
  --peer_.seated;
  while (peer_.first_waiting != nullptr && HasRoom()) {
    Seat& next = *peer_.first_waiting;
    next.Unlink();
    next.Sit();
    peers_.woken_.push_back(next.connection_);
  }
}

}  // namespace mprud
