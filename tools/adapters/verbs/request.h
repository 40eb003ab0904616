// One work request: how it becomes an MPRUD operation, and that operation's event a completion.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_REQUEST_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_REQUEST_H_

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/api/mprud/mprud.h"
#include "tools/adapters/verbs/hub.h"
#include "tools/adapters/verbs/link.h"
#include "tools/adapters/verbs/staging.h"

namespace mprud::preload {

class Request {
 public:
  enum class Stage : uint8_t {
    kWaiting,
    kOpen,
    kStranded,  // Its connection ended under it.
    kEnded,
  };

  // These return an errno for what a NIC's driver refuses at once. What the NIC itself would find,
  // such as a wrong lkey, is told by the completion.
  int Fill(Hub& hub, const ibv_pd* domain, const ibv_qp_init_attr& shape, const ibv_send_wr& send);
  int Fill(Hub& hub, const ibv_pd* domain, const ibv_qp_init_attr& shape,
           const ibv_recv_wr& receive);

  // All but the connection and the context. Nothing if the request has ended instead.
  std::optional<mprud_operation> Prepare(const Terms& peer);

  void OnIssued() { stage_ = Stage::kOpen; }
  void OnEvent(const mprud_event& event);
  void End(ibv_wc_status status);
  void Release(StagingPool& pool) { pool.Return(staged_); }

  Stage stage() const { return stage_; }
  const ibv_wc& completion() const { return completion_; }
  bool is_receive() const { return kind_ == MPRUD_RECEIVE; }
  bool fetches() const { return kind_ == MPRUD_READ || is_atomic(); }
  bool fenced() const { return (flags_ & IBV_SEND_FENCE) != 0; }
  bool signalled() const { return (flags_ & IBV_SEND_SIGNALED) != 0; }
  bool Uses(const mprud_region* region) const;

 private:
  bool is_atomic() const { return kind_ == MPRUD_FETCH_ADD || kind_ == MPRUD_COMPARE_SWAP; }

  void Start(uint64_t id, mprud_kind kind, ibv_wc_opcode opcode, uint32_t flags);
  int TakeOpcode(const ibv_send_wr& send, uint32_t flags);
  int TakeInline(Hub& hub, std::span<const ibv_sge> entries, uint32_t limit);
  int TakeEntries(Hub& hub, const ibv_pd* domain, std::span<const ibv_sge> entries);
  void Gather();
  void Scatter(const void* from, uint64_t length);

  Stage stage_ = Stage::kWaiting;
  mprud_kind kind_ = MPRUD_SEND;
  uint32_t flags_ = 0;  // ibv_send_flags
  std::optional<uint32_t> immediate_;
  uint32_t rkey_ = 0;
  uint64_t address_ = 0;
  uint64_t operand_ = 0;
  uint64_t expected_ = 0;

  uint64_t length_ = 0;
  std::vector<mprud_buffer> parts_;  // Of the program's memory. None is empty.
  StagingPool::Buffer staged_;       // Stands in for them, if there is one.
  ibv_wc completion_{};
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_REQUEST_H_
