// Grants peers their credit, so that they cannot fill the memory of a program that is elsewhere.
//
// Messages that wait take at most the budget, and for each connection one and a half times
// kCreditBytes and the records of kQueueSize offers. Only a connection that itself has many waiting
// is held, so a peer that floods does not slow the others. Both bounds give way to a program that
// would otherwise wait for ever.
//
// Nothing is renewed while the completion queue is crowded with entries that peers have caused.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_CREDITOR_H_
#define MPRUD_FRONTENDS_LIBFABRIC_CREDITOR_H_

#include <algorithm>
#include <cstddef>
#include <vector>

#include "frontends/libfabric/links.h"
#include "frontends/libfabric/matcher.h"
#include "frontends/libfabric/reporter.h"

namespace mprud::fabric {

class Creditor {
 public:
  Creditor(Links& links, const Reporter& reporter, size_t budget_bytes)
      : links_(links), reporter_(reporter), least_budget_(budget_bytes), budget_(budget_bytes) {}

  // A message begins to wait, takes more memory, or ends its wait.
  void Keep(Link& link, Message& message);
  void Enlarge(Link& link, Message& message, size_t bytes);
  void Release(const Message& message);

  // Gives the peer what it is owed and may have.
  void Renew(Link& link);

  // Whether any is still withheld.
  bool RenewWithheld();

  // Lets in twice as many messages, if that is what stops the peer.
  void Widen(Link& link);

  // Raises the budget to twice what is kept, until that has drained. A program that chose less than
  // the default keeps its budget.
  bool may_stretch() const;
  void Stretch() { budget_ = std::max(budget_, 2 * kept_bytes_); }

 private:
  Links& links_;
  const Reporter& reporter_;
  size_t least_budget_;
  size_t budget_;
  size_t kept_bytes_ = 0;
  size_t kept_messages_ = 0;
  std::vector<mprud_connection> withheld_;
  Once limit_met_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_CREDITOR_H_
