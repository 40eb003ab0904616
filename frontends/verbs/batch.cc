#include "frontends/verbs/batch.h"

#include <algorithm>
#include <cerrno>
#include <exception>

#include "frontends/verbs/guard.h"
#include "frontends/verbs/queue_pair.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

int Batch::CheckOperations(uint64_t send_ops_flags) {
  constexpr uint64_t kKnown = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                              IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
                              IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                              IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  if (!(send_ops_flags & ~kKnown)) return 0;
  return Refuse(Line("the send_ops_flags {:#x}", send_ops_flags & ~kKnown).text());
}

Batch& Batch::Of(ibv_qp_ex* face) { return *static_cast<QueuePair*>(face)->batch(); }

Batch::Batch(ibv_qp_ex& face) : face_(face) {
  face.wr_start = [](ibv_qp_ex* pair) {
    Batch& batch = Of(pair);
    batch.mutex_.lock();
    batch.count_ = 0;
    batch.error_ = 0;
  };
  face.wr_complete = [](ibv_qp_ex* pair) { return Of(pair).Complete(); };
  face.wr_abort = [](ibv_qp_ex* pair) { Of(pair).mutex_.unlock(); };
  OfferOperations();
  OfferData();
}

// A program may make only those that it named in send_ops_flags.
void Batch::OfferOperations() {
  face_.wr_send = [](ibv_qp_ex* pair) { Of(pair).Begin(IBV_WR_SEND); };
  face_.wr_send_imm = [](ibv_qp_ex* pair, __be32 immediate) {
    Of(pair).Begin(IBV_WR_SEND_WITH_IMM).imm_data = immediate;
  };
  face_.wr_rdma_write = [](ibv_qp_ex* pair, uint32_t rkey, uint64_t address) {
    Of(pair).BeginRemote(IBV_WR_RDMA_WRITE, rkey, address);
  };
  face_.wr_rdma_write_imm = [](ibv_qp_ex* pair, uint32_t rkey, uint64_t address, __be32 immediate) {
    Of(pair).BeginRemote(IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address).imm_data = immediate;
  };
  face_.wr_rdma_read = [](ibv_qp_ex* pair, uint32_t rkey, uint64_t address) {
    Of(pair).BeginRemote(IBV_WR_RDMA_READ, rkey, address);
  };
  face_.wr_atomic_fetch_add = [](ibv_qp_ex* pair, uint32_t rkey, uint64_t address, uint64_t add) {
    Of(pair).Begin(IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {address, add, 0, rkey};
  };
  face_.wr_atomic_cmp_swp = [](ibv_qp_ex* pair, uint32_t rkey, uint64_t address, uint64_t expected,
                               uint64_t swap) {
    Of(pair).Begin(IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {address, expected, swap, rkey};
  };
}

void Batch::OfferData() {
  face_.wr_set_ud_addr = [](ibv_qp_ex* pair, ibv_ah* route, uint32_t number, uint32_t qkey) {
    Of(pair).Newest().request.wr.ud = {route, number, qkey};
  };
  face_.wr_set_sge = [](ibv_qp_ex* pair, uint32_t lkey, uint64_t address, uint32_t length) {
    Of(pair).SetEntries(std::array{ibv_sge{address, length, lkey}});
  };
  face_.wr_set_sge_list = [](ibv_qp_ex* pair, size_t count, const ibv_sge* entries) {
    Of(pair).SetEntries({entries, count});
  };
  face_.wr_set_inline_data = [](ibv_qp_ex* pair, void* data, size_t length) {
    Of(pair).SetInline(std::array{ibv_data_buf{data, length}});
  };
  face_.wr_set_inline_data_list = [](ibv_qp_ex* pair, size_t count, const ibv_data_buf* buffers) {
    Of(pair).SetInline({buffers, count});
  };
}

ibv_send_wr& Batch::Begin(ibv_wr_opcode opcode) {
  try {
    if (error_ == 0 && ++count_ > drafts_.size()) drafts_.emplace_back();
  } catch (const std::exception&) {
    error_ = FailWithException("drafting a work request");
  }
  return Newest().request = {.wr_id = face_.wr_id,
                             .opcode = opcode,
                             .send_flags = face_.wr_flags & ~IBV_SEND_INLINE};
}

ibv_send_wr& Batch::BeginRemote(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) {
  ibv_send_wr& request = Begin(opcode);
  request.wr.rdma = {address, rkey};
  return request;
}

Batch::Draft& Batch::Newest() {
  if (error_ == 0 && count_ == 0) {
    error_ = Fail(EINVAL, "an ibv_wr_set_* call came first; name the operation before it");
  }
  return error_ == 0 ? drafts_[count_ - 1] : discarded_;
}

// Posting refuses too many, before it reads any.
void Batch::SetEntries(std::span<const ibv_sge> entries) {
  Draft& draft = Newest();
  draft.request.num_sge = static_cast<int>(std::min<size_t>(entries.size(), INT32_MAX));
  if (entries.size() <= kMaxEntries) std::ranges::copy(entries, draft.entries.begin());
}

void Batch::SetInline(std::span<const ibv_data_buf> buffers) {
  Draft& draft = Newest();
  draft.bytes.clear();
  for (const ibv_data_buf& buffer : buffers) {
    if (buffer.length > kMaxInline - draft.bytes.size()) {
      error_ = Fail(EINVAL, "a send has more than {} inline bytes; use a region", kMaxInline);
      return;
    }
    try {
      const auto* bytes = static_cast<const std::byte*>(buffer.addr);
      draft.bytes.insert(draft.bytes.end(), bytes, bytes + buffer.length);
    } catch (const std::exception&) {
      error_ = FailWithException("drafting a work request");
    }
  }
  draft.entries[0] = {reinterpret_cast<uintptr_t>(draft.bytes.data()),
                      static_cast<uint32_t>(draft.bytes.size())};
  draft.request.num_sge = 1;
  draft.request.send_flags |= IBV_SEND_INLINE;
}

int Batch::Complete() {
  const std::lock_guard lock(mutex_, std::adopt_lock);
  if (error_ != 0 || count_ == 0) return error_;
  ibv_context* context = face_.qp_base.context;
  if (const int error = CheckOwner("ibv_wr_complete", context)) return error;
  for (size_t i = 0; i < count_; ++i) {
    drafts_[i].request.sg_list = drafts_[i].entries.data();
    drafts_[i].request.next = i + 1 < count_ ? &drafts_[i + 1].request : nullptr;
  }
  return AdapterOf(context).Post(static_cast<QueuePair&>(face_), &drafts_.front().request, nullptr,
                                 Posting::kAllOrNone);
}

}  // namespace mprud::preload
