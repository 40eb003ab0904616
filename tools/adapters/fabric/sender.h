// The transmit side of an endpoint: messages, whole or offered, and RMA.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_SENDER_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_SENDER_H_

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tools/adapters/fabric/completion_queue.h"
#include "tools/adapters/fabric/links.h"
#include "tools/adapters/fabric/request.h"

namespace mprud::fabric {

class Sender {
 public:
  Sender(Domain& domain, Owner& owner, Links& links)
      : domain_(domain), owner_(owner), links_(links) {}

  // Null drops completions.
  void ReportTo(CompletionQueue* queue) { queue_ = queue; }

  int Start(const Request& request, const Peer& peer);

  void OnDone(Job& job, int status);
  void OnTaken(const Link& link, uint64_t ticket, int error);
  void OnClosed(const Link& link, int status);
  void OnStopped(int status);

  // Whether an offer that the program cannot wait for is still open.
  bool has_injected_offers() const;

 private:
  struct OpenOffer {
    mprud_connection connection = 0;
    Completion completion;
    std::vector<std::byte> copy;  // Of an injected message.
    Region region;
  };

  int SendWhole(const Request& request, Link& link);
  int SendOffer(const Request& request, const Link& link);
  int Access(const Request& request, const Link& link);
  void Post(const Request& request, Job& job);
  void Complete(Completion completion, int error, int status);

  Domain& domain_;
  Owner& owner_;
  Links& links_;
  CompletionQueue* queue_ = nullptr;
  std::unordered_map<uint64_t, OpenOffer> offers_;  // By ticket.
  uint64_t last_ticket_ = 0;
  size_t open_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_SENDER_H_
