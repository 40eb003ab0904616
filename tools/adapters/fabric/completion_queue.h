// A completion queue. It grows, so it never overruns, and reading it drives the domain.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_COMPLETION_QUEUE_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_COMPLETION_QUEUE_H_

#include <rdma/fi_domain.h>

#include <atomic>
#include <deque>

#include "tools/adapters/fabric/completion.h"
#include "tools/adapters/fabric/domain.h"

namespace mprud::fabric {

class CompletionQueue : public fid_cq, public Child {
 public:
  using Handle = fid_cq;

  static int Open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue, void* context);

  void Add(const Completion& completion) {
    if (completion.wanted || completion.error != 0) completions_.push_back(completion);
  }

 private:
  CompletionQueue(Domain& domain, size_t entry_bytes, void* context);

  ssize_t Read(void* entries, size_t count, fi_addr_t* sources);
  ssize_t Await(void* entries, size_t count, fi_addr_t* sources, int timeout_ms);
  ssize_t ReadError(fi_cq_err_entry& entry);

  size_t entry_bytes_;
  std::deque<Completion> completions_;
  std::atomic<bool> signalled_ = false;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_COMPLETION_QUEUE_H_
