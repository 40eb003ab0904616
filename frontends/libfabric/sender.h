// The transmit side of an endpoint: messages, whole or offered, RMA and atomics.
//
// A message that finds no credit or slot waits in its link's backlog, unless it is injected. RMA
// and atomics pass the backlog, since nothing but a send is ordered after a send. MPRUD carries out
// RMA and the peer's provider atomics, so one is refused while it could overtake the other.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_SENDER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_SENDER_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "frontends/libfabric/completion_queue.h"
#include "frontends/libfabric/counter.h"
#include "frontends/libfabric/links.h"
#include "frontends/libfabric/offerer.h"
#include "frontends/libfabric/request.h"

namespace mprud::fabric {

class Sender {
 public:
  Sender(Domain& domain, Links& links, const Counters& counters, size_t inject_size)
      : domain_(domain),
        links_(links),
        offerer_(domain, links),
        counters_(counters),
        inject_size_(inject_size) {}

  // Null drops completions. Without `takes_null_contexts`, no error entry has one.
  void ReportTo(CompletionQueue* queue, bool takes_null_contexts = true) {
    queue_ = queue;
    takes_null_contexts_ = takes_null_contexts;
  }

  int Start(const Request& request, const Peer& peer);

  // For all that a receiver says to a sender. False if the peer has broken the protocol.
  bool OnAnswer(Link& link, const Header& header);

  bool OnFound(Link& link, const Header& header, std::span<const std::byte> found);

  // Answers the peer's oldest atomic. False if it has more open than it may.
  bool Answer(Link& link, Finding finding);

  void OnDone(const Job& job, int status);
  void OnClosed(Link& link, int status);

  // Sends what has waited for a slot. True if some still does.
  bool Resume();

  // Whether a send waits for its receiver, or one was refused since this was last forgotten.
  bool is_waiting() const { return open_ != posted_ || was_refused_; }
  void ForgetRefusal() { was_refused_ = false; }

  // Whether anything is open that needs no receive to end.
  bool has_short() const { return open_ != offerer_.long_offers(); }

  // Whether something is open that the program cannot wait for.
  bool has_unawaited() const { return unawaited_ != 0; }

 private:
  int Send(const Request& request, Link& link);
  size_t CostOn(const Link& link, const Request& request) const;
  bool TrySend(const Request& request, Link& link);
  std::list<Completion> UnconfirmedOf(const Request& request) const;
  void PostLast(const Request& request, Link& link, Job& job, std::list<Completion>& unconfirmed);
  bool SendWhole(const Request& request, Link& link);
  bool GoesInParts(const Request& request, const Link& link) const;
  bool SendInParts(const Request& request, Link& link);
  void Pump(Link& link);
  bool Drain(Link& link);
  void Stall(Link& link);
  int Access(const Request& request, Link& link);
  int Order(const Request& request, Link& link);
  bool SendFindings(Link& link);
  bool IsAwaited(const Request& request) const;
  void Post(const Request& request, Job& job);
  void Complete(Completion completion);

  Domain& domain_;
  Links& links_;
  Offerer offerer_;
  CompletionQueue* queue_ = nullptr;
  const Counters& counters_;
  size_t inject_size_;
  bool takes_null_contexts_ = true;
  std::vector<mprud_connection> stalled_;
  size_t open_ = 0;
  size_t posted_ = 0;  // Of the open ones, those that end with their job.
  size_t unawaited_ = 0;
  size_t registered_ = 0;  // Reads and writes with a region to themselves.
  bool was_refused_ = false;
  Once limit_met_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_SENDER_H_
