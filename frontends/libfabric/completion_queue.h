// A completion queue. Reading it drives the domain. Operations that are open always find room, so
// it never overruns; but once it is full it lets few new ones in, and peers are held back.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_COMPLETION_QUEUE_H_
#define MPRUD_FRONTENDS_LIBFABRIC_COMPLETION_QUEUE_H_

#include <rdma/fi_domain.h>

#include <atomic>
#include <deque>

#include "frontends/libfabric/completion.h"
#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/wait_set.h"

namespace mprud::fabric {

class CompletionQueue final : public fid_cq, public Child, public Watched {
 public:
  using Handle = fid_cq;

  static int Open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue, void* context);

  // Whether an operation may start. One that wants no completion needs room only for an error.
  bool Admit(bool wants_completion);

  void Add(const Completion& completion);

  bool HasNews(uint64_t& /*seen*/) override { return !completions_.empty(); }

  // Whether peers alone have filled it.
  bool is_crowded() const { return unasked_ >= capacity_; }

 private:
  CompletionQueue(Domain& domain, size_t entry_bytes, size_t size, void* context);

  ssize_t Read(void* entries, size_t count, fi_addr_t* sources);
  ssize_t Await(void* entries, size_t count, fi_addr_t* sources, int timeout_ms);
  ssize_t ReadError(fi_cq_err_entry& entry);
  void Pop();

  size_t entry_bytes_;
  size_t capacity_;
  size_t unasked_ = 0;
  size_t errors_ = 0;
  size_t overdraft_ = 0;  // Operations that were let in while it was full, less the entries read.
  std::deque<Completion> completions_;
  std::atomic<bool> signalled_ = false;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_COMPLETION_QUEUE_H_
