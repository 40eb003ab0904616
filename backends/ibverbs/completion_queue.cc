#include "backends/ibverbs/completion_queue.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include <utility>

#include "backends/ibverbs/queue_pair.h"

namespace mprud::ibverbs {
namespace {

constexpr size_t kBurst = 64;
constexpr uint32_t kMaxDepth = 1 << 28;

// For a driver that walks a whole queue at each reset, the depth is cut into pieces. It rounds
// one more than their size up to a power of two.
constexpr uint32_t kPieceDepth = 4095;
constexpr uint32_t kMostPieces = 32;
constexpr size_t kShallowQueuePair = 512;

}  // namespace

void Queues::StopFailed() {
  // Stopping one drains its completion queues, which may show that others have failed.
  while (std::exchange(any_failed, false)) {
    for (QueuePair* queue_pair : queue_pairs) {
      if (queue_pair != nullptr) queue_pair->StopIfFailed();
    }
  }
}

void Queues::FailRefused() {
  for (QueuePair* queue_pair : queue_pairs) {
    if (queue_pair != nullptr) queue_pair->FailIfRefused();
  }
}

Result<std::unique_ptr<verbs::CompletionQueue>> CompletionQueue::Create(
    Queues& queues, std::span<const std::shared_ptr<Nic>> nics, uint32_t depth) {
  if (depth == 0 || depth > kMaxDepth) {
    return Error{Code::kInvalidArgument, "a completion queue's depth is " + std::to_string(depth) +
                                             "; it must be from 1 to " + std::to_string(kMaxDepth)};
  }
  std::vector<Part> parts;
  for (const std::shared_ptr<Nic>& nic : nics) {
    const uint32_t pieces = nic->driver.walks_completion_queues
                                ? std::min((depth + kPieceDepth - 1) / kPieceDepth, kMostPieces)
                                : 1;
    const uint32_t share = std::max((depth + pieces - 1) / pieces, std::min(depth, kPieceDepth));
    const int entries = std::min(static_cast<int>(share), nic->limits.max_cqe);
    for (uint32_t piece = 0; piece < pieces; ++piece) {
      Part& part = parts.emplace_back(Part{nic.get()});
      if (nic->dead) break;
      part.queue.reset(ibv_create_cq(nic->context.get(), entries, nullptr, nic->channel.get(), 0));
      if (part.queue == nullptr) {
        const int error = errno;
        return nic->Refusal("a completion queue of " + std::to_string(entries) + " entries", error);
      }
      if (std::cmp_less(entries, depth)) part.depth = part.room = entries;
    }
  }
  return {std::make_unique<CompletionQueue>(queues, std::move(parts), depth)};
}

CompletionQueue::CompletionQueue(Queues& queues, std::vector<Part> parts, uint32_t depth)
    : queues_(queues), parts_(std::move(parts)), backlog_(depth) {
  queues_.completion_queues.push_back(this);
}

CompletionQueue::~CompletionQueue() { std::erase(queues_.completion_queues, this); }

// Deep queue pairs are seldom all full, so they share the pieces out evenly. A NIC's first piece is
// kept for shallow ones, such as the shared queue, and always has room for all that they post.
CompletionQueue::Part& CompletionQueue::Join(const Nic& nic, size_t requests) {
  const auto own = std::ranges::equal_range(parts_, nic.index, {},
                                            [](const Part& part) { return part.nic->index; });
  auto part = own.begin();
  if (own.size() > 1 && (requests > kShallowQueuePair || part->load + requests > part->depth)) {
    part = std::ranges::min_element(own.next(), {}, &Part::load);
  }
  part->load += requests;
  return *part;
}

size_t CompletionQueue::Poll(std::span<verbs::Completion> out) {
  out_ = out.subspan(TakeBacklog(out));
  // The NICs take turns at going first, so that a busy one starves no other.
  size_t next = first_part_;
  if (++first_part_ == parts_.size()) first_part_ = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[next];
    while (!out_.empty() && part.room != part.depth && Read(part, out_.size())) {
    }
    if (++next == parts_.size()) next = 0;
  }
  size_t count = out.size() - std::exchange(out_, {}).size();
  if (queues_.any_failed) [[unlikely]] {
    queues_.StopFailed();
    count += TakeBacklog(out.subspan(count));
  }
  return count;
}

bool CompletionQueue::Arm() {
  bool armed = true;
  for (Part& part : parts_) {
    if (part.nic->dead) continue;
    armed &= ibv_req_notify_cq(part.queue.get(), 0) == 0;
    // What came before the request raises no event.
    Drain(part);
  }
  return armed && backlog_.empty();
}

void CompletionQueue::Drain(Part& part) {
  while (Read(part, kBurst)) {
  }
}

bool CompletionQueue::Read(Part& part, size_t most) {
  if (part.nic->dead) return false;
  std::array<ibv_wc, kBurst> burst;  // NOLINT(*-member-init): the NIC fills it.
  const auto wanted = static_cast<int>(std::min(most, kBurst));
  const int count = ibv_poll_cq(part.queue.get(), wanted, burst.data());
  if (count < 0) [[unlikely]] {
    part.nic->dead = true;
    return false;
  }
  for (const ibv_wc& completion : std::span(burst).first(count)) {
    const size_t index = QueuePair::IndexOf(completion);
    if (index >= queues_.queue_pairs.size() || queues_.queue_pairs[index] == nullptr) continue;
    queues_.queue_pairs[index]->OnCompletion(completion);
  }
  return count == wanted;
}

size_t CompletionQueue::TakeBacklog(std::span<verbs::Completion> out) {
  size_t count = 0;
  while (count < out.size() && !backlog_.empty()) out[count++] = backlog_.Pop();
  if (backlog_.empty()) backlog_.Restart();
  return count;
}

}  // namespace mprud::ibverbs
