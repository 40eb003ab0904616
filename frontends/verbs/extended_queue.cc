#include "frontends/verbs/extended_queue.h"

#include <cerrno>

#include "frontends/verbs/attributes.h"
#include "frontends/verbs/completion_queue.h"
#include "frontends/verbs/guard.h"
#include "frontends/verbs/limits.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr uint64_t kKnownFields = IBV_WC_STANDARD_FLAGS;
constexpr uint64_t kTimestamps =
    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

// Neither makes a difference here.
constexpr uint32_t kKnownQueueFlags =
    IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;

int Show(CompletionQueue& queue, int count) {
  if (count == 0) return ENOENT;
  queue.status = queue.current.status;
  queue.wr_id = queue.current.wr_id;
  return 0;
}

int StartPoll(ibv_cq_ex* face, ibv_poll_cq_attr* options) {
  if (const int error = CheckOwner("ibv_start_poll", face->context)) return error;
  if (options != nullptr && options->comp_mask != 0) return EINVAL;
  auto& queue = *static_cast<CompletionQueue*>(face);
  queue.reader.lock();
  const int error = Show(queue, AdapterOf(face->context).Poll(queue, {&queue.current, 1}));
  if (error != 0) queue.reader.unlock();
  return error;
}

int NextPoll(ibv_cq_ex* face) {
  auto& queue = *static_cast<CompletionQueue*>(face);
  return Show(queue, AdapterOf(face->context).Take(queue, {&queue.current, 1}));
}

void EndPoll(ibv_cq_ex* face) { static_cast<CompletionQueue*>(face)->reader.unlock(); }

template <auto kField, typename Result>
void Reading(Result (*&slot)(ibv_cq_ex*)) {
  slot = [](ibv_cq_ex* face) -> Result {
    return static_cast<CompletionQueue*>(face)->current.*kField;
  };
}

int CheckExtensions(const ibv_cq_init_attr_ex& shape) {
  if (shape.wc_flags & kTimestamps) return Refuse("timestamps of completions");
  if (shape.wc_flags & ~kKnownFields) {
    return Refuse(Line("the completion fields {:#x}", shape.wc_flags & ~kKnownFields).text());
  }
  if (shape.comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) return Refuse("parent domains");
  if (shape.comp_mask != 0 && (shape.flags & ~kKnownQueueFlags)) {
    return Refuse(
        Line("the flags {:#x} of ibv_create_cq_ex", shape.flags & ~kKnownQueueFlags).text());
  }
  if (shape.comp_vector >= kVectors) {
    return Fail(EINVAL, "ibv_create_cq: comp_vector is {}; give 0 to {}",
                static_cast<int>(shape.comp_vector), kVectors - 1);
  }
  return CheckQueueSize(shape.cqe);
}

}  // namespace

ibv_cq_ex* NewExtendedQueue(ibv_context* context, ibv_cq_init_attr_ex* shape) {
  if (CheckExtensions(*shape) != 0) return nullptr;
  ibv_cq_ex face{.context = context,
                 .channel = shape->channel,
                 .cq_context = shape->cq_context,
                 .cqe = static_cast<int>(shape->cqe),
                 .start_poll = StartPoll,
                 .next_poll = NextPoll,
                 .end_poll = EndPoll};
  Reading<&ibv_wc::opcode>(face.read_opcode);
  Reading<&ibv_wc::vendor_err>(face.read_vendor_err);
  Reading<&ibv_wc::byte_len>(face.read_byte_len);
  Reading<&ibv_wc::imm_data>(face.read_imm_data);
  Reading<&ibv_wc::qp_num>(face.read_qp_num);
  Reading<&ibv_wc::src_qp>(face.read_src_qp);
  Reading<&ibv_wc::wc_flags>(face.read_wc_flags);
  Reading<&ibv_wc::slid>(face.read_slid);
  Reading<&ibv_wc::sl>(face.read_sl);
  Reading<&ibv_wc::dlid_path_bits>(face.read_dlid_path_bits);
  return Guarded("ibv_create_cq", context,
                 [&](Adapter& adapter) { return adapter.NewCompletionQueue(face); });
}

}  // namespace mprud::preload
