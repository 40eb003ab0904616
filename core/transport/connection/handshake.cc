#include "core/transport/connection/handshake.h"

#include <algorithm>
#include <chrono>

#include "core/path/poller.h"

namespace mprud {
namespace {

constexpr Duration kFirstWait = std::chrono::microseconds(250);
constexpr uint32_t kPathsInRound = 4;
constexpr uint32_t kRepeatedAtFullPace = 2;
constexpr int kLeastRoundsInCadence = 64;
constexpr int kLifelinesInCadence = 8;
constexpr uint32_t kLeastBlockedRounds = 8;

// Anyone who sees a request can say that its key is wrong. So that is believed only when it has
// been said so often, for this part of a cadence, and no listener with the key has answered.
constexpr uint32_t kKeyRefusalsBelieved = 8;
constexpr int kKeyRefusalPart = 8;

// With more open, each tries one path in a round, and all together one in so long.
constexpr uint32_t kManyRequests = 64;
constexpr Duration kIntervalAmongMany = std::chrono::milliseconds(1);
constexpr int kLeastRoundsAmongMany = 4;  // In a cadence.

}  // namespace

void Handshake::Request(const wire::Offer& offer, uint64_t nonce, const EndpointAddress& peer) {
  bytes_ = wire::EncodeOffer(offer);
  nonce_ = nonce;
  if (peer.is_choice) choice_ = std::make_unique<Choice>(peer.contacts);
}

Code Handshake::OnReject(wire::Reject::Reason reason, bool has_key, Duration cadence, Time now) {
  using enum wire::Reject::Reason;
  if (reason == kOtherVersion) return Code::kVersionMismatch;
  if (reason == kAskAgain && has_key) {
    next_round_ = kAtOnce;
    return Code::kOk;
  }
  if (reason != kOtherKey) return Code::kRejected;
  key_refused_since_ = std::min(key_refused_since_, now);
  const bool is_believed = !has_key || (++key_refusals_ >= kKeyRefusalsBelieved &&
                                        now - key_refused_since_ >= cadence / kKeyRefusalPart);
  return is_believed ? Code::kKeyMismatch : Code::kOk;
}

Time Handshake::blocked_since() const {
  const uint32_t least = kLeastBlockedRounds + (choice_ != nullptr ? choice_->size() : 0);
  return blocked_rounds_ >= least ? blocked_since_ : kNever;
}

bool Handshake::TakesLifeline(const Routes& routes, Duration cadence, Time now) {
  const bool is_due = now >= next_lifeline_;
  if (is_due || next_lifeline_ == kNever) next_lifeline_ = now + cadence / kLifelinesInCadence;
  return is_due && routes.priority() < verbs::kPriorities - 1;
}

Time Handshake::Repeat(Routes& routes, uint32_t connecting, Duration cadence, Duration peer_timeout,
                       Time now) {
  if (now < next_round_) return next_round_;
  started_ = std::min(started_, now);
  const bool was_blocked = std::exchange(gone_out_, {}).empty() && rounds_ > 0;
  blocked_rounds_ = was_blocked ? blocked_rounds_ + 1 : 0;
  blocked_since_ = was_blocked ? std::min(blocked_since_, now) : kNever;
  // A path that gets no handle sends nothing in this round.
  // The answer to a challenge goes to the address that was asked last.
  const bool is_challenged = next_round_ == kAtOnce && rounds_ > 0;
  if (choice_ != nullptr && !is_challenged) {
    static_cast<void>(routes.Aim(choice_->Next(now - started_)));
  }
  if (RelabelsInRound(rounds_)) routes.Relabel(rounds_ % routes.size());
  const uint32_t paths =
      rounds_ == 0 || connecting > kManyRequests ? 1 : std::min(kPathsInRound, routes.size());
  const bool takes_lifeline = TakesLifeline(routes, cadence, now);
  for (uint32_t i = 0; i < paths; ++i) {
    const uint32_t path = turn_++ % routes.size();
    gone_out_.Insert(path);
    // Each has its turn to go first, since a shallow buffer drops the end of every burst.
    const uint32_t fragments = wire::FragmentCount(bytes_.size());
    for (uint32_t sent = 0; sent < fragments; ++sent) {
      const uint32_t fragment = (rounds_ + sent) % fragments;
      const wire::Connect connect{routes.origin(path), static_cast<uint16_t>(bytes_.size()),
                                  static_cast<uint8_t>(fragment), static_cast<uint8_t>(rounds_),
                                  nonce_};
      const wire::Bytes bytes = wire::FragmentOf(bytes_, fragment);
      routes.Send(wire::Type::kConnect, path, wire::BytesOf(connect), bytes);
      if (takes_lifeline) {
        routes.SendOverLifeline(wire::Type::kConnect, path, wire::BytesOf(connect), bytes);
      }
    }
  }
  // Any more was a pause of our own, after which as many tries are needed as before.
  const Duration elapsed = std::min(now - started_, peer_timeout);
  const Duration longest = cadence / kLeastRoundsInCadence;
  const Duration alone =
      BackOff(kFirstWait, rounds_++, elapsed, std::min(SparseIfUnknown(elapsed), longest));
  const Duration among_many = alone * connecting / kRepeatedAtFullPace;
  const Duration longest_among_many =
      std::clamp(connecting * kIntervalAmongMany, longest, cadence / kLeastRoundsAmongMany);
  const Duration most = connecting > kManyRequests ? longest_among_many : longest;
  return next_round_ = now + std::max(alone, std::min(among_many, most));
}

bool Handshake::OnConnect(const wire::Connect& connect, wire::Bytes fragment, uint32_t path) {
  const bool was_complete = assembler_.complete();
  if (!was_complete && !assembler_.Add(connect, fragment)) return false;
  // A round is answered once, however many paths and fragments it has.
  if (!was_complete || connect.round != asked_round_) {
    asked_ = true;
    asked_path_ = path;
    asked_round_ = connect.round;
  }
  return true;
}

void Handshake::SetAnswer(wire::Type type, std::initializer_list<wire::Bytes> parts) {
  answer_type_ = type;
  bytes_.clear();
  for (const wire::Bytes part : parts) std::ranges::copy(part, std::back_inserter(bytes_));
}

void Handshake::AnswerIfAsked(Routes& routes, Duration cadence, Time now) {
  if (!std::exchange(asked_, false)) return;
  IndexSet paths = IndexSet::Of(asked_path_ % routes.size());
  for (uint32_t i = 0; rounds_ > 0 && i < kPathsInRound; ++i) paths.Insert(turn_++ % routes.size());
  if (RelabelsInRound(rounds_)) routes.Relabel(rounds_ % routes.size());
  ++rounds_;
  // A refusal makes only the handles that it needs. If one cannot be had, another path may do.
  static_cast<void>(routes.Open(paths));
  const bool takes_lifeline = TakesLifeline(routes, cadence, now);
  for (const uint32_t path : paths) {
    routes.Send(answer_type_, path, bytes_);
    if (takes_lifeline) routes.SendOverLifeline(answer_type_, path, bytes_);
  }
}

}  // namespace mprud
