// The one region of a host that all its flows with `overlap` write and read. Each operation's range
// overlaps that of the one posted before it, by whichever flow.
//
// It holds them to the ordering model. One write precedes another if its flow posted it earlier, or
// if it was known to be in place before the other was posted; otherwise either may be first, but
// they never mix. So each stretch of the region has a few writes that could be its latest, and must
// hold exactly one of them. A read must likewise return a write that could be the latest at its
// turn. While a write to it is under way, and after one has failed, a stretch may hold a mixture of
// those writes, but no stray. A read may return such a mixture only of a write that fails, or that
// takes so long that it may have stalled and let the read pass.

#ifndef MPRUD_SIM_CHECK_SHARED_REGION_H_
#define MPRUD_SIM_CHECK_SHARED_REGION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "sim/check/findings.h"
#include "sim/check/target.h"
#include "sim/measure/content.h"
#include "sim/nic/byte_ranges.h"
#include "sim/nic/observer.h"

namespace mprud::sim {

class SharedRegion {
 public:
  // One flow's part of the memory. The ranges slide through the sum of the parts, and come round
  // again only when earlier writes there have had time to be judged.
  static uint64_t BytesNeeded(const Content& content, uint32_t depth);

  // `memory` comes full of kPoison.
  SharedRegion(std::string host, std::span<std::byte> memory, uint64_t seed, Findings& findings);

  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;

  // The region as one flow uses it. The content must be a Pattern.
  std::unique_ptr<Target> TargetFor(uint32_t flow, const Content& content, bool reads,
                                    bool zero_copy_writes);

  // For the watch over the host's NIC.
  bool Contains(const std::byte* address) const;
  Label OnRead(std::span<const std::byte> bytes);
  void OnWrite(const NicWrite& write);

 private:
  class View;

  // A read that returned a mixture. Only the failure of a write that was under way excuses that.
  struct Suspicion {
    std::string text;
    size_t excuses = 0;
  };

  struct Write {
    enum class State : uint8_t { kOpen, kInPlace, kFailed };

    uint32_t flow = 0;
    uint32_t connection = 0;
    bool is_zero_copy = true;
    uint64_t message = 0;
    const Content* content = nullptr;
    uint64_t begin = 0;
    uint64_t end = 0;
    State state = State::kOpen;
    uint64_t posted = 0;  // Ticks.
    uint64_t ended = UINT64_MAX;
    Time posted_at;
    Time ended_at = kNever;
    const std::byte* source = nullptr;
    ByteRanges in_place;
    ByteRanges misplaced;         // From `begin`.
    std::vector<std::byte> tail;  // Empty if seeing it would prove nothing.
    std::vector<std::shared_ptr<Suspicion>> suspicions;
  };

  using Writes = std::set<std::shared_ptr<Write>>;

  struct Read {
    uint32_t flow = 0;
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t posted = 0;
    ByteMap<Writes> writes;  // Those that it could see.
  };

  static bool Precedes(const Write& other, const Write& write);
  static uint64_t CountWrong(const Writes& list, uint64_t begin, std::span<const std::byte> bytes);
  // What the NIC misplaced counts only for writes that were not in place by the tick `since`.
  static uint64_t CountStraysAmong(const Writes& list, uint64_t since, uint64_t begin,
                                   std::span<const std::byte> bytes);
  static bool Has(const Writes& list, Write::State state);

  uint64_t Aim(uint64_t size);
  void Begin(const std::shared_ptr<Write>& write);
  bool ShowsTail(const Write& write) const;
  ByteFigures Finish(Write& write);
  void Begin(Read& read);
  bool MayHavePassed(const Read& read, const Write& write) const;
  uint64_t Check(Read& read, const Buffer& sink);
  void CheckResting();
  void Scan(uint64_t begin, uint64_t end);
  void CheckStretch(ByteRange range, const Writes& list);

  // Returns how many bytes are wrong.
  uint64_t CheckRange(uint64_t begin, uint64_t end, Rule rule, const std::string& when);

  std::string host_;
  std::span<std::byte> guarded_;
  std::span<std::byte> bytes_;
  Findings& findings_;
  Random random_;
  Pattern first_content_;
  ByteMap<Writes> writes_;  // Those that are, or may become, the latest.
  std::vector<Read*> reads_;
  uint64_t tick_ = 0;
  uint64_t last_begin_ = 0;  // Of the latest range.
  uint64_t last_size_ = 0;
  bool has_readers_ = false;
  uint64_t rested_at_ = UINT64_MAX;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_SHARED_REGION_H_
