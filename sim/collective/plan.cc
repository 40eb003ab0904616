#include "sim/collective/plan.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

namespace mprud::sim {
namespace {

struct Range {
  // One of `parts` that are as equal as whole elements allow.
  Range Part(uint64_t index, uint64_t parts) const {
    const uint64_t elements = (end - begin) / kElementBytes;
    return {begin + elements * index / parts * kElementBytes,
            begin + elements * (index + 1) / parts * kElementBytes};
  }

  uint64_t begin = 0;
  uint64_t end = 0;
};

// A chain is idle while it fills, so its slices are a small share of the data.
constexpr uint64_t kSlicesPerStage = 64;

// In each turn of a tree a rank takes up to four slices. Two turns then fill a route and the third
// waits: enough to keep the link busy, and too little to build a queue that ECN would mark.
constexpr uint64_t kOpenTurns = 3;
constexpr uint64_t kTreeSlicesPerRoute = 7;

// Lanes, beside those of the rings.
constexpr uint32_t kFirstTreeLane = 1 << 16;

class Planner {
 public:
  Planner(const Collective& collective, std::span<const Ring> rings, Slicing slicing)
      : rings_(rings),
        ranks_(static_cast<uint32_t>(rings.front().size())),
        all_{0, BytesOf(collective, ranks_)},
        slice_bytes_(slicing.most_bytes),
        route_bytes_(slicing.route_bytes) {}

  Plan Make(const Collective& collective) && {
    using enum CollectiveKind;
    if (collective.kind == kAllToAll) {
      AllToAll();
    } else if (collective.kind == kBroadcast) {
      Broadcast();
    } else if (collective.algorithm == Algorithm::kTree) {
      DoubleTree();
    } else if (collective.algorithm == Algorithm::kHalvingDoubling) {
      HalveAndDouble();
    } else {
      if (collective.kind != kAllGather) GoRound(/*adds=*/true, 0);
      if (collective.kind != kReduceScatter) {
        GoRound(/*adds=*/false, collective.kind == kAllGather ? 1 : ranks_);
      }
    }
    return std::move(plan_);
  }

 private:
  struct Turn {
    uint64_t number;
    Channel channel;
    size_t index;  // Among its transfers.
  };

  void Send(Channel channel, Range range, uint32_t needs, bool adds,
            std::optional<uint64_t> to_offset = std::nullopt) {
    for (uint64_t at = range.begin; at < range.end; at += slice_bytes_) {
      plan_[channel].push_back({at, std::min(slice_bytes_, range.end - at), needs, adds,
                                to_offset.value_or(range.begin) + (at - range.begin)});
    }
  }

  // The first slice has that turn, and each further one is `stride` turns later.
  void SendInTurn(Channel channel, Range range, uint32_t needs, bool adds, uint64_t turn,
                  uint64_t stride) {
    const size_t first = plan_.contains(channel) ? plan_[channel].size() : 0;
    Send(channel, range, needs, adds);
    for (uint64_t at = range.begin, index = first; at < range.end; at += slice_bytes_) {
      turns_.push_back({turn, channel, index++});
      turn += stride;
    }
  }

  // A transfer waits until both its ranks have been given all that is `open` or more turns earlier.
  void KeepInStep(uint64_t open) {
    std::ranges::sort(turns_, {}, &Turn::number);
    std::vector<uint64_t> given(ranks_);
    auto earlier = turns_.begin();
    for (const Turn& turn : turns_) {
      for (; earlier->number + open <= turn.number; ++earlier) {
        given[earlier->channel.to] += plan_[earlier->channel][earlier->index].bytes;
      }
      Transfer& transfer = plan_[turn.channel][turn.index];
      transfer.sender_has = given[turn.channel.from];
      transfer.receiver_has = given[turn.channel.to];
    }
  }

  // Cuts `bytes` into slices of about that size.
  void Pipeline(uint64_t bytes, uint64_t wanted) {
    wanted = std::max({wanted, bytes / kMostPipelinedSlices, kLeastPipelinedBytes});
    slice_bytes_ = std::min(slice_bytes_, wanted / kElementBytes * kElementBytes);
  }

  // Each rank passes on the share that it has just been given. Adding ends at the share's owner,
  // and copying begins there.
  void GoRound(bool adds, uint32_t whole) {
    for (uint32_t lane = 0; lane < rings_.size(); ++lane) {
      const Ring& ring = rings_[lane];
      for (uint32_t place = 0; place < ranks_; ++place) {
        for (uint32_t step = 0; step + 1 < ranks_; ++step) {
          const uint32_t owner = ring[(place + ranks_ - step - (adds ? 1 : 0)) % ranks_];
          Send({ring[place], ring[(place + 1) % ranks_], lane},
               all_.Part(owner, ranks_).Part(lane, rings_.size()), adds ? step + 1 : whole, adds);
        }
      }
    }
  }

  void Broadcast() {
    const uint64_t bytes = all_.end / rings_.size();
    Pipeline(bytes, std::max(route_bytes_ / 2, bytes / ranks_ / kSlicesPerStage));
    for (uint32_t lane = 0; lane < rings_.size(); ++lane) {
      Ring chain = rings_[lane];
      std::ranges::rotate(chain, std::ranges::find(chain, 0));
      for (uint32_t place = 0; place + 1 < ranks_; ++place) {
        Send({chain[place], chain[place + 1], lane}, all_.Part(lane, rings_.size()), 1,
             /*adds=*/false);
      }
    }
  }

  void AllToAll() {
    for (uint32_t from = 0; from < ranks_; ++from) {
      for (uint32_t to = 0; to < ranks_; ++to) {
        if (to != from) {
          Send({from, to}, all_.Part(to, ranks_), 0, /*adds=*/false, all_.Part(from, ranks_).begin);
        }
      }
    }
  }

  // Places 1 to n form a binary tree in order, whose leaves are the odd ones. The second tree is
  // the first with every rank moved on by one, so a rank is inside at most one. Each takes half of
  // the data.
  void DoubleTree() {
    const uint32_t root = std::bit_floor(ranks_);
    Pipeline(all_.end / 2, route_bytes_ / kTreeSlicesPerRoute);
    for (uint32_t tree = 0; tree < 2; ++tree) {
      for (uint32_t place = 1; place <= ranks_; ++place) {
        if (place == root) continue;
        uint32_t parent = ParentOf(place);
        while (parent > ranks_) parent = ParentOf(parent);
        const uint32_t reach = 1U << std::countr_zero(place);
        const uint32_t below = std::min(ranks_, place + reach - 1) - (place - reach);
        const uint32_t child = (place - 1 + tree) % ranks_;
        const uint32_t above = (parent - 1 + tree) % ranks_;
        const uint64_t height = std::countr_zero(place);
        SendInTurn({child, above, kFirstTreeLane + 2 * tree}, all_.Part(tree, 2), below,
                   /*adds=*/true, kOpenTurns * height, 1);
        SendInTurn({above, child, kFirstTreeLane + 2 * tree + 1}, all_.Part(tree, 2), ranks_,
                   /*adds=*/false, kOpenTurns * (2 * std::countr_zero(root) - 1 - height), 1);
      }
    }
    KeepInStep(kOpenTurns);
  }

  static uint32_t ParentOf(uint32_t place) {
    const uint32_t lowest = 1U << std::countr_zero(place);
    return (place - lowest) | 2 * lowest;
  }

  // Ranks beyond a power of two first hand their data to a neighbour, and get the result from it.
  void HalveAndDouble() {
    const uint32_t players = std::bit_floor(ranks_);
    const uint32_t extra = ranks_ - players;
    const auto rank_of = [extra](uint32_t player) {
      return player < extra ? 2 * player + 1 : player + extra;
    };
    for (uint32_t player = 0; player < players; ++player) {
      const uint32_t rank = rank_of(player);
      std::vector<Range> kept = {all_};
      uint64_t turn = 0;
      const auto step = [&](uint32_t to, Range range, uint32_t needs, bool adds) {
        SendInTurn({rank, to}, range, needs, adds, ++turn, 0);
      };
      for (uint32_t bit = 1; bit < players; bit *= 2) {
        const uint32_t half = (player & bit) != 0 ? 1 : 0;
        const uint32_t first = player / bit * bit;  // Of those whose sum it has.
        const uint32_t needs = bit + std::min(extra, first + bit) - std::min(extra, first);
        step(rank_of(player ^ bit), kept.back().Part(1 - half, 2), needs, /*adds=*/true);
        kept.push_back(kept.back().Part(half, 2));
      }
      for (uint32_t bit = players / 2; bit > 0; bit /= 2, kept.pop_back()) {
        step(rank_of(player ^ bit), kept.back(), ranks_, /*adds=*/false);
      }
      if (player >= extra) continue;
      SendInTurn({rank - 1, rank}, all_, 1, /*adds=*/true, 0, 0);
      step(rank - 1, all_, ranks_, /*adds=*/false);
    }
    KeepInStep(1);
  }

  std::span<const Ring> rings_;
  uint32_t ranks_;
  Range all_;
  uint64_t slice_bytes_;
  uint64_t route_bytes_;
  Plan plan_;
  std::vector<Turn> turns_;
};

}  // namespace

Plan MakePlan(const Collective& collective, std::span<const Ring> rings, Slicing slicing) {
  return Planner(collective, rings, slicing).Make(collective);
}

}  // namespace mprud::sim
