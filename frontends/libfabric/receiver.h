// The receive side of an endpoint: it matches receives with messages, and keeps those that are
// early.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_RECEIVER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_RECEIVER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "frontends/libfabric/address_vector.h"
#include "frontends/libfabric/creditor.h"
#include "frontends/libfabric/fetcher.h"
#include "frontends/libfabric/links.h"
#include "frontends/libfabric/matcher.h"
#include "frontends/libfabric/reporter.h"

namespace mprud::fabric {

class Receiver {
 public:
  Receiver(Domain& domain, Links& links, const Counters& counters, size_t budget_bytes)
      : domain_(domain),
        links_(links),
        reporter_(counters),
        creditor_(links, reporter_, budget_bytes),
        fetcher_(domain, links, reporter_) {}

  // Null drops completions.
  void ReportTo(CompletionQueue* queue) { reporter_.ReportTo(queue); }

  // Completions then say who sent.
  void NameSourcesBy(const AddressVector* addresses) { addresses_ = addresses; }

  int Start(const Receive& receive);
  bool Cancel(void* context);

  // False if the peer has broken the protocol.
  bool OnMessage(Link& link, const Header& header, std::span<const std::byte> body);
  bool OnFirstPart(Link& link, const Header& header, std::span<const std::byte> part);
  bool OnPart(Link& link, std::span<const std::byte> part);
  bool OnNotified(Link& link, const mprud_event& event);

  void OnLeaving(Link& link);
  void OnClosed(Link& link, int status);

  // Fails the receives that its messages have met and not yet filled.
  void FailLandings(Link& link, int status);

  // Fails the receives that wait for this peer alone, or with null all.
  void FailReceives(const Peer& peer, int error, int status);

  // For each tick in which the program has waited for peers. What it waits for may be behind the
  // messages of a sender that stands still, so more of them are let in. That sender may also wait
  // for its held sends to complete, so after a longer time their bytes are taken in too.
  void Relieve();

  Creditor& creditor() { return creditor_; }
  Fetcher& fetcher() { return fetcher_; }

  // Whether a receive waits, or a peek has found nothing since this was last forgotten.
  bool is_waiting() const { return receives() != 0 || has_missed_; }
  void ForgetMiss() { has_missed_ = false; }

  bool Awaits(const Peer& peer) const;
  std::vector<Peer> ListAwaited() const;  // Some may come twice.

 private:
  // FI_MSG, FI_TAGGED and FI_COLLECTIVE have one each.
  Matcher& MatcherFor(uint64_t kind) {
    return matchers_[(kind & FI_TAGGED) != 0 ? 1 : (kind & FI_COLLECTIVE) != 0 ? 2 : 0];
  }

  size_t receives() const {
    size_t sum = 0;
    for (const Matcher& matcher : matchers_) sum += matcher.receives.size();
    return sum;
  }

  int Peek(const Receive& receive);
  int TakeClaimed(const Receive& receive);
  bool Gather(const Receive& receive, WaitingMessages& messages);
  void TakeKept(const Receive& receive, const Message& message);
  bool Deliver(WaitingReceives& receives, const Message& message, std::span<const std::byte> bytes);
  void Confirm(Link& link, const Header& header);
  void Keep(Link& link, WaitingMessages& messages, Message message);
  void Meet(const Receive& receive, const Message& message, std::span<const std::byte> bytes);
  Landing Place(const Receive& receive, const Message& message);
  void TakeIn(Link& link, Message& message);
  void TakeInAwaited(Link& link);
  Completion Describe(const Request& request, const Message& message) const;
  void Release(const Receive& receive);
  void Fail(const Receive& receive, int error, int status = 0);

  template <typename Visit>
  void VisitOpenOffers(const Link& link, const Visit& visit);

  Domain& domain_;
  Links& links_;
  const AddressVector* addresses_ = nullptr;
  Reporter reporter_;
  Creditor creditor_;
  Fetcher fetcher_;
  std::array<Matcher, 3> matchers_;
  std::unordered_map<void*, Message> claimed_;  // By the context that claimed it.
  bool has_missed_ = false;
  Once limit_met_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_RECEIVER_H_
