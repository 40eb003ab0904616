// The datagrams that open a connection, or refuse to.
//
// Nothing is known of the paths yet, and any may be dead. So the connecting side repeats its
// request over changing paths. The other side keeps no timer: it answers every repeat, over
// changing paths too. The two meet as long as one path works in each direction.
//
// The more requests an endpoint has open, the less often each is repeated, or the repeats would
// crowd out the answers. When it takes long, both also use the lifeline, in case a higher priority
// starves theirs.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_HANDSHAKE_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_HANDSHAKE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/connection/choice.h"
#include "core/transport/queues/routes.h"
#include "core/wire/offer.h"

namespace mprud {

class Handshake {
 public:
  // The connecting side.
  void Request(const wire::Offer& offer, uint64_t nonce, const EndpointAddress& peer);
  Time Repeat(Routes& routes, uint32_t connecting, Duration cadence, Duration peer_timeout,
              Time now);
  Time started() const { return started_; }         // Or kNever.
  Choice* choice() const { return choice_.get(); }  // Null if the peer's address is none.

  // What the request ends with, or kOk if it goes on.
  Code OnReject(wire::Reject::Reason reason, bool has_key, Duration cadence, Time now);

  // This host would not send the request over that path.
  void OnUnsent(uint32_t path) { gone_out_.Erase(path); }

  // Since when it has sent none at all, if that is too many to be chance. Otherwise kNever.
  Time blocked_since() const;

  // The other side. False if the fragment does not fit the others.
  bool OnConnect(const wire::Connect& connect, wire::Bytes fragment, uint32_t path);
  const wire::OfferAssembler& offer() const { return assembler_; }
  void SetAnswer(wire::Type type, std::initializer_list<wire::Bytes> parts);
  void AnswerIfAsked(Routes& routes, Duration cadence, Time now);

  uint32_t asked_path() const { return asked_path_; }

 private:
  bool TakesLifeline(const Routes& routes, Duration cadence, Time now);

  std::vector<std::byte> bytes_;  // The offer, or the answer.
  wire::OfferAssembler assembler_;
  wire::Type answer_type_ = wire::Type::kAccept;
  uint64_t nonce_ = 0;
  uint32_t rounds_ = 0;  // Sent, or answered.
  uint32_t turn_ = 0;
  uint32_t asked_path_ = 0;
  uint8_t asked_round_ = 0;
  bool asked_ = false;
  std::unique_ptr<Choice> choice_;
  IndexSet gone_out_;  // The paths of the last round, as far as is known.
  uint32_t blocked_rounds_ = 0;
  uint32_t key_refusals_ = 0;
  Time key_refused_since_ = kNever;
  Time blocked_since_ = kNever;
  Time started_ = kNever;
  Time next_round_ = kAtOnce;
  Time next_lifeline_ = kNever;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_HANDSHAKE_H_
