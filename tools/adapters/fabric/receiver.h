// The receive side of an endpoint: it matches, fetches what is offered, and grants credit.
//
// Messages that wait take at most the budget, and for each connection one and a half times
// kCreditBytes and a record for each of the peer's open sends. Only a connection that itself has
// many waiting is held, so a peer that floods does not slow the others.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_RECEIVER_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_RECEIVER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "tools/adapters/fabric/address_vector.h"
#include "tools/adapters/fabric/completion_queue.h"
#include "tools/adapters/fabric/links.h"
#include "tools/adapters/fabric/matcher.h"

namespace mprud::fabric {

class Receiver {
 public:
  Receiver(Domain& domain, Owner& owner, Links& links, size_t budget_bytes)
      : domain_(domain), owner_(owner), links_(links), budget_bytes_(budget_bytes) {}

  // Null drops completions.
  void ReportTo(CompletionQueue* queue) { queue_ = queue; }

  // Completions then say who sent.
  void NameSourcesBy(const AddressVector* addresses) { addresses_ = addresses; }

  int Start(const Receive& receive);
  bool Cancel(void* context);

  // False if the peer has broken the protocol.
  bool OnMessage(Link& link, const Header& header, std::span<const std::byte> body);

  void OnNotified(const Link& link, const mprud_event& event);
  void OnFetched(const Job& job, int status);

  // Fails the receives that wait for this peer alone, or with null all.
  void OnFailed(const Peer& peer, int status);

 private:
  Matcher& MatcherFor(bool is_tagged) { return is_tagged ? tagged_ : untagged_; }

  int Peek(const Receive& receive);
  int TakeClaimed(const Request& request);
  void TakeKept(const Request& request, const Message& message);
  void Meet(const Request& request, const Message& message, std::span<const std::byte> bytes);
  void Fetch(const Request& request, const Message& message, Completion completion);
  void Conclude(mprud_connection connection, uint64_t ticket, int error);
  void RenewCredit(Link& link);
  Completion Describe(const Request& request, const Message& message) const;
  void Fail(const Request& request, int error, int status = 0);
  void Report(const Completion& completion);

  Domain& domain_;
  Owner& owner_;
  Links& links_;
  CompletionQueue* queue_ = nullptr;
  const AddressVector* addresses_ = nullptr;
  Matcher untagged_;
  Matcher tagged_;
  std::unordered_map<void*, Message> claimed_;  // By the context that claimed it.
  size_t budget_bytes_;
  size_t kept_bytes_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_RECEIVER_H_
