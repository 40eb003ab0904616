// An endpoint's collective operations. Each is a list of steps that send or receive one message,
// which is matched apart from the program's own. Members give it the same tag by counting.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_COLLECTIVES_H_
#define MPRUD_FRONTENDS_LIBFABRIC_COLLECTIVES_H_

#include <rdma/fi_collective.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "frontends/libfabric/address_set.h"
#include "frontends/libfabric/arithmetic.h"
#include "frontends/libfabric/event_queue.h"
#include "frontends/libfabric/receiver.h"
#include "frontends/libfabric/sender.h"

namespace mprud::fabric {

// A call. Its buffers are in the host's memory.
struct Collective {
  fi_collective_op kind = FI_BARRIER;
  fi_addr_t group = FI_ADDR_NOTAVAIL;
  fi_addr_t root = FI_ADDR_NOTAVAIL;
  const void* data = nullptr;
  void* result = nullptr;
  size_t bytes = 0;  // Of one member.
  Arithmetic arithmetic;
};

class Collectives {
 public:
  Collectives(Domain& domain, Links& links, Sender& sender, Receiver& receiver)
      : domain_(domain), links_(links), sender_(sender), receiver_(receiver) {}

  // It ends once all members have joined.
  int Join(const AddressVector& addresses, const AddressSet& set, const Peer& self,
           EventQueue& events, fid_mc** handle, void* context);

  int Start(const Collective& call, const Completion& completion, CompletionQueue& queue);

  // True if some are still open.
  bool Advance();

 private:
  struct Group {
    std::vector<fi_addr_t> addresses;
    std::vector<Peer> peers;
    size_t rank = 0;  // Past the last if this endpoint is no member.
    uint64_t next_tag = 0;
  };

  struct Step {
    enum class Kind : uint8_t { kSend, kReceive, kReduce };

    Kind kind;
    Peer peer;
    Buffer buffer;
  };

  struct Operation {
    Errand errand;
    uint64_t tag = 0;
    std::vector<Step> steps;
    size_t begun = 0;
    Arithmetic arithmetic;
    std::vector<std::byte> operands;  // What kReduce receives.
    Completion completion;
    CompletionQueue* queue = nullptr;
    EventQueue* events = nullptr;  // For a join, with its handle.
    fid_t handle = nullptr;
  };

  class Membership;

  static void PlanTree(const Group& group, size_t root, Buffer buffer, bool is_upward,
                       std::vector<Step>& steps);
  static std::vector<Step> Plan(const Group& group, size_t root, const Collective& call);
  void Launch(Group& group, Operation operation);
  bool Advance(Operation& operation);
  int Begin(Operation& operation, const Step& step);

  Domain& domain_;
  Links& links_;
  Sender& sender_;
  Receiver& receiver_;
  std::map<fi_addr_t, std::weak_ptr<Group>> groups_;
  fi_addr_t next_group_ = 0;
  std::map<uint64_t, uint64_t> joins_;  // How many there have been, by the hash of their members.
  std::list<Operation> operations_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_COLLECTIVES_H_
