#include "backends/cuda/batch.h"

#include <cstring>
#include <utility>

namespace mprud::cuda {
namespace {

// With so much waiting, the GPU starts while the endpoint goes on.
constexpr size_t kMostWaiting = 16;
constexpr size_t kMostWaitingBytes = 256 << 10;

constexpr size_t kMostLandings = 512;

std::byte* PlaceOf(Memory memory) { return reinterpret_cast<std::byte*>(memory.address()); }

}  // namespace

Batch::Batch(Gpu::Channel channel) : channel_(std::move(channel)) {
  waiting_.reserve(kMostWaiting);
  landings_.reserve(kMostLandings);
}

bool Batch::has_room(size_t bytes) const {
  return pinned_bytes_ + bytes <= Gpu::Channel::kPinnedBytes && landings_.size() < kMostLandings;
}

void Batch::Add(Memory to, Memory from, size_t bytes, bool may_be_unfilled) {
  is_open_ = true;
  if (to.space() == 0) {
    const std::byte* pinned = TakePinned(bytes);
    landings_.push_back({PlaceOf(to), pinned, bytes});
    return Queue(Way::kDown, {Memory(pinned).address(), from.address(), bytes});
  }
  if (from.space() != 0) return Queue(Way::kWithin, {to.address(), from.address(), bytes});
  const std::byte* pinned = may_be_unfilled ? FindLanding(from, bytes) : nullptr;
  if (pinned == nullptr) {
    pinned = static_cast<std::byte*>(std::memcpy(TakePinned(bytes), PlaceOf(from), bytes));
  }
  Queue(Way::kUp, {to.address(), Memory(pinned).address(), bytes});
}

// A chunk that was parked in this batch goes home from the pinned memory, with no wait between.
const std::byte* Batch::FindLanding(Memory place, size_t bytes) const {
  for (size_t i = landings_.size(); i > 0; --i) {
    const Landing& landing = landings_[i - 1];
    if (landing.to == PlaceOf(place) && bytes <= landing.bytes) return landing.from;
  }
  return nullptr;
}

std::byte* Batch::TakePinned(size_t bytes) {
  return channel_.pinned() + std::exchange(pinned_bytes_, pinned_bytes_ + bytes);
}

void Batch::Queue(Way way, const Gpu::Transfer& transfer) {
  Gpu::Transfer* last = way != Way::kWithin && way == joinable_ ? &waiting_.back() : nullptr;
  if (last != nullptr && last->to + last->bytes == transfer.to &&
      last->from + last->bytes == transfer.from) {
    last->bytes += transfer.bytes;
  } else {
    waiting_.push_back(transfer);
  }
  joinable_ = way;
  waiting_bytes_ += transfer.bytes;
  if (waiting_.size() == kMostWaiting || waiting_bytes_ >= kMostWaitingBytes) Start();
}

bool Batch::AddFlush() {
  if (!channel_.gpu().needs_flush()) return false;
  return is_open_ = wants_flush_ = true;
}

void Batch::Start() {
  if (waiting_.empty() && !wants_flush_) return;
  if (status_.ok()) status_ = channel_.Start(waiting_, wants_flush_);
  has_started_ |= !waiting_.empty();
  waiting_.clear();
  waiting_bytes_ = 0;
  wants_flush_ = false;
  Separate();
}

Status Batch::Finish() {
  Start();
  if (std::exchange(has_started_, false)) {
    Status ended = channel_.Await();
    if (status_.ok()) status_ = std::move(ended);
  }
  for (const Landing& landing : landings_) std::memcpy(landing.to, landing.from, landing.bytes);
  landings_.clear();
  pinned_bytes_ = 0;
  is_open_ = false;
  return std::exchange(status_, {});
}

}  // namespace mprud::cuda
