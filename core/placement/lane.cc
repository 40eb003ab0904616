#include "core/placement/lane.h"

namespace mprud {

void Lane::Post(const Run& run, uint64_t id, std::span<verbs::ReceiveRequest> requests) {
  assert(run.count > 0 && run.count <= requests.size() && run.placement != Placement::kAuto);
  assert(deferred_ == 0);
  const bool reverse = run.placement == Placement::kReverse;
  const uint32_t bounces = BouncesFor(run.placement, run.count);
  const uint32_t with_grh = run.chunk_bytes + verbs::kGrhBytes;
  const uint32_t highest = run.count - 1;

  uint32_t slot = 0;
  if (reverse) {
    for (; slot < highest; ++slot) {
      const Memory home = run.home + size_t{highest - slot} * run.chunk_bytes;
      requests[slot].id = id;
      requests[slot].entry_count = 1;
      requests[slot].entries[0] = (home - verbs::kGrhBytes).ToReceive(with_grh);
    }
  }
  // What is left of a reverse run is its lowest chunk.
  verbs::ReceiveRequest direct{id, 2, {scratch_, run.home.ToReceive(run.chunk_bytes)}};
  for (verbs::ReceiveRequest& request : requests.subspan(slot, run.count - bounces - slot)) {
    request = direct;
    direct.entries[1].address += direct.entries[1].length;
  }
  slot = run.count - bounces;
  for (; slot < run.count; ++slot) {
    Buffer* buffer = buffers_->Take(BufferPool::kBounce);
    bounces_.Push(buffer);
    if (scratch_.address != nullptr) {
      requests[slot] = {id, 2, {scratch_, {buffer->data, run.chunk_bytes, buffers_->key()}}};
    } else {
      requests[slot] = {id, 1, {{{buffer->data - verbs::kGrhBytes, with_grh, buffers_->key()}}}};
    }
  }

  Add(run, bounces);
}

void Lane::Defer(const Run& run) {
  assert(run.count > 0 && BouncesFor(run.placement, run.count) == 0);
  Add(run, 0);
  deferred_runs_.Push(run);
  deferred_ += run.count;
}

void Lane::PostDeferred(uint64_t id, std::span<verbs::ReceiveRequest> requests) {
  assert(requests.size() <= deferred_);
  for (verbs::ReceiveRequest& request : requests) {
    const Run& run = deferred_runs_.front();
    const bool reverse = run.placement == Placement::kReverse;
    const uint32_t index = reverse ? run.count - 1 - next_deferred_ : next_deferred_;
    const Memory home = run.home + size_t{index} * run.chunk_bytes;
    if (reverse && index > 0) {
      request = {
          id, 1, {{(home - verbs::kGrhBytes).ToReceive(run.chunk_bytes + verbs::kGrhBytes)}}};
    } else {
      request = {id, 2, {scratch_, home.ToReceive(run.chunk_bytes)}};
    }
    if (++next_deferred_ < run.count) continue;
    deferred_runs_.Pop();
    next_deferred_ = 0;
  }
  deferred_ -= static_cast<uint32_t>(requests.size());
}

void Lane::ForgetDeferred() {
  while (!deferred_runs_.empty()) deferred_runs_.Pop();
  deferred_ = next_deferred_ = 0;
}

inline void Lane::Add(const Run& run, uint32_t bounces) {
  const bool reverse = run.placement == Placement::kReverse;
  const int32_t step = reverse ? -1 : 1;
  const uint32_t first = reverse ? run.count - 1 : 0;
  runs_.Push({.chunk = run.lowest + first,
              .home = run.home + size_t{first} * run.chunk_bytes,
              .chunk_step = step,
              .home_step = step * static_cast<int32_t>(run.chunk_bytes),
              .left = static_cast<uint16_t>(run.count),
              .bounces = static_cast<uint16_t>(bounces),
              .guards_home = run.placement != Placement::kCopy});
  posted_ += run.count;
}

}  // namespace mprud
