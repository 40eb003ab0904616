// The turns that the protocol takes only when something goes wrong or runs out. An endpoint counts
// each, so that a search for faults can tell which of them it has reached.

#ifndef MPRUD_CORE_BASE_RARE_PATHS_H_
#define MPRUD_CORE_BASE_RARE_PATHS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mprud {

inline constexpr auto kRarePaths = std::to_array<std::string_view>({
    // The life of a connection.
    "request_repeated",
    "request_outlived_connection",
    "request_rejected",
    "stranger_answered",
    "peer_reset",
    "peer_timed_out",
    "peer_refused",
    "lifeline_answered",
    "seat_awaited",
    "repairs_in_vain",
    "close_repeated",
    "close_given_up",
    "post_deferred",
    "idle_unpacked",
    "idle_ping_unanswered",
    "idle_unpack_refused",

    // Receiving.
    "segment_parked",
    "segment_without_room",
    "segment_doubled",
    "bundle_resumed",
    "chunk_misplaced",
    "chunk_parked",
    "chunk_without_room",
    "chunk_doubled",
    "piece_parked",
    "filler_received",
    "completion_outlived_lease",
    "granted_without_lane",
    "forecast_missed",
    "slots_deferred",
    "forecast_dropped",
    "grant_log_full",
    "lane_out_of_runs",
    "lane_unwished",
    "lane_taken_from_holder",
    "placement_fell_back",
    "report_in_parts",
    "report_blocked",

    // One-sided operations.
    "served_full",
    "claim_held_over",
    "claim_waited",
    "claims_yielded",
    "held_by_reads",
    "held_by_order",
    "stream_stopped",
    "immediate_without_receive",

    // Sending.
    "report_outdated",
    "grant_after_gap",
    "grant_before_message",
    "slots_renumbered",
    "chunks_passed_over",
    "chunk_into_spare_slot",
    "chunk_in_pieces",
    "segment_repaired",
    "portion_grew",
    "path_failed",
    "path_crawled",
    "path_relabelled",
    "reply_path_moved",
    "send_held_by_device",
    "stream_restarted",
    "mtu_changed",

    // The device.
    "lane_broke",
    "lane_post_refused",
    "lane_key_refused",
    "shared_queue_reset",
    "shared_queue_lost",
    "send_queue_reset",
    "send_queue_expedited",
});

class RarePathCounts {
 public:
  // A name that is not in kRarePaths does not compile.
  struct Name {
    consteval Name(const char* name) {  // NOLINT(google-explicit-constructor)
      while (kRarePaths.at(index) != name) ++index;
    }

    size_t index = 0;
  };

  void Note(Name name) { ++counts_[name.index]; }

  uint64_t Count(Name name) const { return counts_[name.index]; }
  uint64_t operator[](size_t index) const { return counts_[index]; }

  RarePathCounts& operator+=(const RarePathCounts& other) {
    for (size_t index = 0; index < counts_.size(); ++index) counts_[index] += other[index];
    return *this;
  }

 private:
  std::array<uint64_t, kRarePaths.size()> counts_{};
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RARE_PATHS_H_
