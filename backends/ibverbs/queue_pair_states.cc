// Making, starting and stopping a queue pair: all that goes through the kernel.

#include <algorithm>
#include <cerrno>
#include <string>

#include "backends/ibverbs/queue_pair.h"

namespace mprud::ibverbs {
namespace {

// Tried in turn. On mlx5, 188 bytes fill a request of four 64-byte blocks. Intel's NICs take
// 101, and Broadcom's older ones 96.
constexpr std::initializer_list<uint32_t> kInlineSizes = {188, 101, 96, 60, 32, 0};

int Move(ibv_qp* queue_pair, ibv_qp_attr attributes, int mask = 0) {
  return ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | mask);
}

Status CheckQKey(uint32_t q_key) {
  if (q_key >> 31 == 0) return {};
  return Error{Code::kInvalidArgument,
               "the Q_Key " + std::to_string(q_key) + " needs privilege; clear its top bit"};
}

}  // namespace

QueuePair::QueuePair(const Context& context, const verbs::QueuePairConfig& config)
    : context_(context),
      nic_(*context.port.nic),
      send_completions_(static_cast<CompletionQueue&>(*config.send_completions)),
      receive_completions_(static_cast<CompletionQueue&>(*config.receive_completions)),
      send_depth_(config.send_depth),
      receive_depth_(config.receive_depth),
      send_part_(send_completions_.Join(nic_, &send_completions_ == &receive_completions_
                                                  ? send_depth_ + receive_depth_
                                                  : send_depth_)),
      receive_part_(&send_completions_ == &receive_completions_
                        ? send_part_
                        : receive_completions_.Join(nic_, receive_depth_)),
      sends_(config.send_depth),
      receives_(config.receive_depth) {
  std::vector<QueuePair*>& all = context_.queues.queue_pairs;
  auto gap = std::ranges::find(all, nullptr);
  if (gap == all.end()) gap = all.insert(gap, nullptr);
  *gap = this;
  id_ = static_cast<uint64_t>(gap - all.begin()) << kIndexShift;
}

QueuePair::~QueuePair() {
  Halt();
  Discard();
  send_part_.load -= send_depth_;
  receive_part_.load -= receive_depth_;
  context_.queues.queue_pairs[id_ >> kIndexShift] = nullptr;
}

Status QueuePair::Open(uint32_t q_key) {
  if (nic_.dead) return {};
  int error = 0;
  for (const uint32_t inline_bytes : kInlineSizes) {
    if (send_depth_ == 0 && inline_bytes > 0) continue;
    // Not every driver takes a queue of no entries.
    ibv_qp_init_attr wanted{.qp_context = this,
                            .send_cq = send_part_.queue.get(),
                            .recv_cq = receive_part_.queue.get(),
                            .cap = {.max_send_wr = std::max(send_depth_, 1U),
                                    .max_recv_wr = std::max(receive_depth_, 1U),
                                    .max_send_sge = verbs::kMaxEntries,
                                    .max_recv_sge = verbs::kMaxEntries,
                                    .max_inline_data = inline_bytes},
                            .qp_type = IBV_QPT_UD};
    queue_pair_.reset(ibv_create_qp(nic_.domain.get(), &wanted));
    error = errno;
    if (queue_pair_ == nullptr) continue;
    number_ = queue_pair_->qp_num;
    inline_bytes_ = std::min(inline_bytes, wanted.cap.max_inline_data);
    return Start(q_key);
  }
  return nic_.Refusal("a UD queue pair for " + std::to_string(send_depth_) + " sends and " +
                          std::to_string(receive_depth_) + " receives",
                      error);
}

Status QueuePair::Start(uint32_t q_key) {
  state_ = State::kStopped;
  if (Status status = CheckQKey(q_key); !status.ok()) return status;
  if (!nic_.dead) {
    ibv_qp* queue_pair = queue_pair_.get();
    if (queue_pair == nullptr) return nic_.Refusal("to reset a queue pair", EIO);
    int error = Move(queue_pair,
                     {.qp_state = IBV_QPS_INIT, .qkey = q_key, .port_num = context_.port.number},
                     IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    if (error == 0) error = Move(queue_pair, {.qp_state = IBV_QPS_RTR});
    if (error == 0) error = Move(queue_pair, {.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
    if (error != 0) return nic_.Refusal("to start a queue pair", error);
  }
  state_ = State::kReady;
  return {};
}

Status QueuePair::SetQKey(uint32_t q_key) {
  if (Status status = CheckQKey(q_key); !status.ok()) return status;
  if (state_ != State::kReady) {
    return Error{Code::kDeviceFailure, "queue pair " + std::to_string(number_) + " of " +
                                           nic_.name + " is in error; reset it"};
  }
  if (nic_.dead) return {};
  const int error = Move(queue_pair_.get(), {.qp_state = IBV_QPS_RTS, .qkey = q_key}, IBV_QP_QKEY);
  if (error == 0) return {};
  // Some drivers take a key only on the way up, which does no harm if nothing is posted.
  Drain();
  if (!sends_.empty() || !receives_.empty()) {
    return nic_.Refusal("a new Q_Key for a queue pair with requests posted", error);
  }
  Halt();
  return Start(q_key);
}

Status QueuePair::Reset(uint32_t q_key) {
  Halt();
  Discard();
  Status started = Start(q_key);
  if (started.code() != Code::kDeviceFailure) return started;
  // Intel's driver takes a reset for an error, from which there is no way back.
  queue_pair_ = nullptr;
  Drain();
  return Open(q_key);
}

void QueuePair::OnErrorEvent() {
  if (!in_hardware()) return;
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  if (ibv_query_qp(queue_pair_.get(), &attributes, IBV_QP_STATE, &unused) != 0 ||
      attributes.qp_state != IBV_QPS_RTS) {
    MarkFailed();
  }
}

void QueuePair::OnNicDead(const Nic& nic) {
  if (&nic == &nic_) MarkFailed();
}

void QueuePair::MarkFailed() {
  if (state_ != State::kReady) return;
  state_ = State::kFailed;
  context_.queues.any_failed = true;
}

void QueuePair::FailIfRefused() {
  if (handed_.was_refused) MarkFailed();
}

void QueuePair::StopIfFailed() {
  if (state_ != State::kFailed) return;
  Halt();
  FlushAll();
  state_ = State::kStopped;
}

void QueuePair::Drain() {
  send_completions_.Drain(send_part_);
  receive_completions_.Drain(receive_part_);
}

// Afterwards the NIC touches no request's memory, and holds no completion of this queue pair.
void QueuePair::Halt() {
  context_.queues.poster.Await(handed_);
  handed_.was_refused = false;
  if (queue_pair_ == nullptr) return;
  // Some drivers erase a queue pair's completions when it is reset, and others leave them.
  Drain();
  halting_ = true;
  ibv_qp* queue_pair = queue_pair_.get();
  if (Move(queue_pair, {.qp_state = IBV_QPS_RESET}) != 0 &&
      Move(queue_pair, {.qp_state = IBV_QPS_ERR}) != 0) {
    queue_pair_ = nullptr;
  }
  Drain();
  halting_ = false;
}

void QueuePair::Discard() {
  send_part_.room += sends_.size();
  receive_part_.room += receives_.size();
  while (!sends_.empty()) {
    if (NicHandle* handle = sends_.Pop().handle) --handle->sends;
  }
  while (!receives_.empty()) receives_.Pop();
  unsignalled_ = 0;
}

}  // namespace mprud::ibverbs
