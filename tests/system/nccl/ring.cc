#include "tests/system/nccl/ring.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <optional>
#include <thread>

namespace mprud::nccl::driver {

struct Step {
  enum class Kind : uint8_t { kSend, kAdd, kCopy };

  Kind kind;
  std::span<uint32_t> values;
};

namespace {

// A rank sends so many messages before it reads as many.
constexpr size_t kSlices = 4;

uint32_t ValueOf(size_t rank, size_t channel, size_t index) {
  const uint64_t mixed = (index << 16 | channel << 8 | rank) * 0x9e3779b97f4a7c15;
  return static_cast<uint32_t>((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

// As even as can be, so with few values some parts are empty.
std::span<uint32_t> PartOf(std::span<uint32_t> whole, size_t part, size_t parts) {
  const size_t first = whole.size() * part / parts;
  return whole.subspan(first, whole.size() * (part + 1) / parts - first);
}

void PlanRound(std::span<uint32_t> values, size_t rank, size_t ranks, std::vector<Step>& plan) {
  for (size_t turn = 0; turn < 2 * (ranks - 1); ++turn) {
    const auto add = [&](Step::Kind kind, size_t behind) {
      const auto part = PartOf(values, (rank + 2 * ranks - behind) % ranks, ranks);
      for (size_t i = 0; i < kSlices; ++i) plan.push_back({kind, PartOf(part, i, kSlices)});
    };
    add(Step::Kind::kSend, turn);
    add(turn < ranks - 1 ? Step::Kind::kAdd : Step::Kind::kCopy, turn + 1);
  }
}

}  // namespace

class Rank::Channel {
 public:
  Channel(const Net& net, const Job& job, Board& board, size_t rank, size_t number)
      : net_(net), job_(job), board_(board), rank_(rank), number_(number) {
    for (const size_t count : job.counts) values_.resize(values_.size() + count);
    for (size_t i = 0; i < values_.size(); ++i) values_[i] = ValueOf(rank, number, i);
    const size_t most = board.ranks() * kSlices * job.protocol.ValuesInSlot();
    std::span<uint32_t> rest = values_;
    for (size_t count : job.counts) {
      for (size_t round = 0; count > 0; count -= round, rest = rest.subspan(round)) {
        round = std::min(count, most);
        PlanRound(rest.first(round), rank, board.ranks(), plan_);
      }
    }
  }

  ~Channel() {
    outgoing_.reset();
    incoming_.reset();
    if (sender_ != nullptr) net_.CloseSend(sender_);
    if (receiver_ != nullptr) net_.CloseReceive(receiver_);
    if (listener_ != nullptr) net_.CloseListen(listener_);
  }

  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  bool Serve() {
    if (is_connected_) return true;
    const int device = static_cast<int>(number_) % net_.CountDevices();
    Board::Place& own = board_.at(rank_, number_);
    Board::Place& next = board_.at((rank_ + 1) % board_.ranks(), number_);
    if (!own.is_filled) listener_ = net_.Listen(device, own.handle);
    own.is_filled = true;
    if (sender_ == nullptr && next.is_filled) sender_ = net_.Connect(device, next.handle);
    if (receiver_ == nullptr) receiver_ = net_.Accept(listener_);
    if (receiver_ != nullptr && listener_ != nullptr) {
      net_.CloseListen(std::exchange(listener_, nullptr));
    }
    if (sender_ == nullptr || receiver_ == nullptr) return false;
    outgoing_.emplace(net_, sender_, job_.protocol, job_.memory_kind, plan_.size() / 2);
    incoming_.emplace(net_, receiver_, job_.protocol, job_.memory_kind, plan_.size() / 2);
    return is_connected_ = true;
  }

  bool Progress() {
    if (!is_connected_) return false;
    const bool has_received = incoming_->ProgressReceives(job_.marks);
    return outgoing_->ProgressSends() && has_received;
  }

  bool Compute() {
    if (!is_connected_) return false;
    while (done_ < plan_.size() && TryStep(plan_[done_])) ++done_;
    return done_ == plan_.size();
  }

  size_t CountWrongSums() const {
    size_t wrong = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
      uint32_t sum = 0;
      for (size_t rank = 0; rank < board_.ranks(); ++rank) sum += ValueOf(rank, number_, i);
      wrong += values_[i] != sum ? 1 : 0;
    }
    return wrong;
  }

 private:
  bool TryStep(const Step& step) {
    if (step.kind == Step::Kind::kSend) return outgoing_->TryPut(step.values);
    if (step.kind == Step::Kind::kCopy) return incoming_->TryGet(step.values);
    addends_.resize(step.values.size());
    if (!incoming_->TryGet(addends_)) return false;
    for (size_t i = 0; i < addends_.size(); ++i) step.values[i] += addends_[i];
    return true;
  }

  const Net& net_;
  const Job& job_;
  Board& board_;
  size_t rank_;
  size_t number_;
  std::vector<uint32_t> values_;
  std::vector<uint32_t> addends_;
  std::vector<Step> plan_;
  size_t done_ = 0;

  void* listener_ = nullptr;
  void* sender_ = nullptr;
  void* receiver_ = nullptr;
  std::optional<Fifo> outgoing_;
  std::optional<Fifo> incoming_;
  std::atomic<bool> is_connected_ = false;
};

Rank::Rank(const Net& net, const Job& job, Board& board, size_t rank) {
  for (size_t number = 0; number < job.channels; ++number) {
    channels_.push_back(std::make_unique<Channel>(net, job, board, rank, number));
  }
}

Rank::~Rank() = default;

bool Rank::Serve() { return std::ranges::all_of(channels_, &Channel::Serve); }

bool Rank::Progress() {
  return std::ranges::count_if(channels_, &Channel::Progress) == std::ssize(channels_);
}

bool Rank::Compute() {
  return std::ranges::count_if(channels_, &Channel::Compute) == std::ssize(channels_);
}

size_t Rank::CountWrongSums() const {
  size_t wrong = 0;
  for (const auto& channel : channels_) wrong += channel->CountWrongSums();
  return wrong;
}

bool IsInGuest() {
  static const bool is_in_guest = std::getenv("SOFT_ROCE") != nullptr;
  return is_in_guest;
}

void Pause() {
  if (IsInGuest()) return std::this_thread::sleep_for(std::chrono::milliseconds(3));
  std::this_thread::yield();
}

size_t RunWithThreads(std::span<const Net* const> nets, const Job& job) {
  Board board(nets.size(), job.channels);
  std::atomic<bool> has_failed = false;
  const auto repeat = [&](Rank* rank, bool (Rank::*turn)()) {
    try {
      while (!has_failed && !(rank->*turn)()) Pause();
    } catch (...) {
      has_failed = true;
      throw;
    }
  };
  // A rank closes its comms as soon as it has finished, whatever its peers still wait for.
  const auto run = [&](size_t number) {
    Rank rank(*nets[number], job, board, number);
    auto progress = std::async(std::launch::async, repeat, &rank, &Rank::Progress);
    auto gpu = std::async(std::launch::async, repeat, &rank, &Rank::Compute);
    repeat(&rank, &Rank::Serve);
    progress.get();
    gpu.get();
    return rank.CountWrongSums();
  };
  std::vector<std::future<size_t>> ranks(nets.size());
  for (size_t i = 0; i < nets.size(); ++i) ranks[i] = std::async(std::launch::async, run, i);
  size_t wrong = 0;
  for (std::future<size_t>& rank : ranks) wrong += rank.get();
  return wrong;
}

}  // namespace mprud::nccl::driver
