// The ibv_wr_* calls. They draft ordinary work requests, and ibv_wr_complete() posts all or none.

#ifndef MPRUD_FRONTENDS_VERBS_BATCH_H_
#define MPRUD_FRONTENDS_VERBS_BATCH_H_

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "frontends/verbs/limits.h"

namespace mprud::preload {

class Batch {
 public:
  // Returns an errno.
  static int CheckOperations(uint64_t send_ops_flags);

  // Fills in the calls of the queue pair that is to own it.
  explicit Batch(ibv_qp_ex& face);

 private:
  struct Draft {
    ibv_send_wr request;
    std::array<ibv_sge, kMaxEntries> entries;
    std::vector<std::byte> bytes;  // Inline. The program's are free as soon as they are set.
  };

  static Batch& Of(ibv_qp_ex* face);

  void OfferOperations();
  void OfferData();

  // After a failure, they give one that is never posted.
  ibv_send_wr& Begin(ibv_wr_opcode opcode);
  ibv_send_wr& BeginRemote(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address);
  Draft& Newest();

  void SetEntries(std::span<const ibv_sge> entries);
  void SetInline(std::span<const ibv_data_buf> buffers);
  int Complete();

  ibv_qp_ex& face_;
  std::mutex mutex_;  // The program holds it from ibv_wr_start() to the end.
  std::vector<Draft> drafts_;
  size_t count_ = 0;
  int error_ = 0;
  Draft discarded_{};
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_BATCH_H_
