// htsim's .topo: a header, then a block of keys for each tier of a fat-tree. The numbers of
// switches follow from the radixes.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"

namespace mprud::sim {
namespace {

constexpr auto kHeaderKeys = std::to_array<std::string_view>({"nodes", "tiers", "podsize", "tier"});
constexpr auto kTierKeys = std::to_array<std::string_view>(
    {"tier", "downlink_speed_gbps", "downlink_latency_ns", "switch_latency_ns", "radix_down",
     "radix_up", "bundle", "oversubscribed", "queue_down", "queue_up"});

constexpr uint32_t kMaxTiers = 3;
constexpr uint32_t kMaxRadix = 65'536;

// The header, or the lines of one tier.
struct Block {
  std::string name;
  Origin origin;
  std::map<std::string, Origin> keys;
  uint32_t radix_down = 0;
  uint32_t radix_up = 0;
  double oversubscribed = 1;
  Tier tier;
};

class TierReader {
 public:
  explicit TierReader(DataFile& file)
      : file_(file), header_{.name = "the header", .origin = file.origin()} {}

  Tree Read() {
    Block* block = &header_;
    for (; file_.has_row(); file_.NextRow()) {
      const std::string key = file_.Keyword(0);
      if (!file_.CheckNoEmptyCell() || !CheckKey(key, *block)) break;
      if (key == "tier") {
        const uint32_t number = file_.Cell(1, "Tier").Count32(0, kMaxTiers - 1);
        block = &blocks_.at(number);
        block->name = fmt::format("Tier {}", number);
        block->origin = file_.origin();
      } else if (block == &header_) {
        ReadHeaderKey(key);
      } else {
        ReadTierKey(key, *block);
      }
    }
    CheckComplete();
    if (!file_.failed()) CountSwitches();
    if (!file_.failed()) CheckSize();
    for (uint32_t tier = 0; tier < tiers_ && !file_.failed(); ++tier) {
      if (tier > 0) CheckOversubscription(blocks_.at(tier - 1), blocks_.at(tier));
      tree_.tiers.push_back(blocks_.at(tier).tier);
    }
    return tree_;
  }

 private:
  bool CheckKey(const std::string& key, Block& block) {
    const Words keys = &block == &header_ ? Words(kHeaderKeys) : Words(kTierKeys);
    const bool is_unknown = std::ranges::find(keys, key) == keys.end();
    if (is_unknown && &block == &header_ && block.keys.empty()) {
      // A file of no known format comes here too.
      file_.Fail(fmt::format(
          "{} begins no known topology; htsim's begins with 'Nodes N', and HPCC's or SimAI's with "
          "the number of nodes; {}",
          file_.QuoteRow(),
          Nearest(key, keys) ? Suggest(key, keys) : "correct it, or put # before a title"));
    } else if (is_unknown) {
      file_.Fail(fmt::format("{} is no line of {} of an htsim topology; {}", file_.QuoteRow(),
                             block.name, Suggest(key, keys)));
    } else if (key != "tier" && !block.keys.emplace(key, file_.origin()).second) {
      file_.Fail(fmt::format("{} has {} twice; keep one", block.name, Quote(key)));
    }
    return file_.CheckSize(2, key + " NUMBER");
  }

  void ReadHeaderKey(const std::string& key) {
    const Field value = file_.Cell(1, key);
    if (key == "nodes") tree_.hosts = value.Count32(2, kMaxScenarioHosts);
    if (key == "tiers") tiers_ = value.Count32(2, kMaxTiers);
    if (key == "podsize") pod_size_ = value.Count32(1, kMaxScenarioHosts);
  }

  void ReadTierKey(const std::string& key, Block& block) {
    const auto value = [&](std::string_view unit = "") { return file_.Cell(1, key, unit); };
    Tier& tier = block.tier;
    if (key == "downlink_speed_gbps") tier.rate = value("Gbps").Speed();
    if (key == "downlink_latency_ns") tier.link_delay = value("ns").Interval();
    if (key == "switch_latency_ns") tier.switch_delay = value("ns").Interval();
    if (key == "radix_down") block.radix_down = value().Count32(1, kMaxRadix);
    if (key == "radix_up") block.radix_up = value().Count32(0, kMaxRadix);
    if (key == "bundle") tier.bundle = value().Count32(1, kMaxRadix);
    if (key == "oversubscribed") block.oversubscribed = value().Number(0, kMaxRadix);
    if (key == "queue_down") tier.down_buffer_bytes = value().Size(1, kMaxBufferBytes);
    if (key == "queue_up") tier.up_buffer_bytes = value().Size(1, kMaxBufferBytes);
  }

  void Require(const Block& block, std::string_view key) const {
    if (block.keys.contains(Fold(key))) return;
    file_.FailAt(block.origin,
                 fmt::format("{} lacks the line '{} NUMBER'; add it", block.name, key));
  }

  void CheckComplete() const {
    for (const char* key : {"Nodes", "Tiers", "Podsize"}) Require(header_, key);
    if (file_.failed()) return;
    for (uint32_t tier = 0; tier < tiers_; ++tier) {
      const Block& block = blocks_.at(tier);
      if (block.name.empty()) {
        FailAt(header_, "tiers",
               fmt::format("the header declares {} tiers, but there is no 'Tier {}'; add it",
                           tiers_, tier));
      }
      for (const char* key : {"Downlink_speed_Gbps", "Downlink_Latency_ns", "Radix_Down"}) {
        Require(block, key);
      }
      if (tier + 1 < tiers_) Require(block, "Radix_Up");
    }
    if (tiers_ < kMaxTiers && !blocks_.back().name.empty()) {
      file_.WarnAt(blocks_.back().origin, "the header declares 2 tiers, so Tier 2 is not used");
    }
  }

  void FailAt(const Block& block, const std::string& key, std::string_view cause) const {
    const auto line = block.keys.find(key);
    file_.FailAt(line == block.keys.end() ? block.origin : line->second, cause);
  }

  // The value of `key` over `divisor`, which `what` describes.
  uint32_t Divide(const Block& block, const std::string& key, uint32_t value, uint32_t divisor,
                  std::string_view what) const {
    if (value == 0) {
      FailAt(block, key, fmt::format("{} of {} is 0; make it at least 1", key, block.name));
      return 1;
    }
    if (value % divisor == 0) return value / divisor;
    FailAt(block, key,
           fmt::format("{} {} is not a multiple of {}, which is {}; change one of them", key, value,
                       what, divisor));
    return 1;
  }

  void CheckPorts(const Block& block, uint32_t below, std::string_view what) const {
    const uint64_t ports = uint64_t{below} * block.tier.bundle;
    if (block.radix_down == ports) return;
    FailAt(block, "radix_down",
           fmt::format("{} has Radix_Down {}, but {} {} with Bundle {} need {}; change one of them",
                       block.name, block.radix_down, below, what, block.tier.bundle, ports));
  }

  void CountSwitches() {
    auto& [leaf, middle, top] = blocks_;
    if (leaf.tier.bundle != 1) {
      FailAt(leaf, "bundle",
             fmt::format("Tier 0 has Bundle {}, but a host has one cable; write Bundle 1",
                         leaf.tier.bundle));
    }
    tree_.pods = Divide(header_, "nodes", tree_.hosts, pod_size_, "Podsize");
    if (tiers_ == 2 && tree_.pods != 1) {
      FailAt(header_, "podsize",
             fmt::format("Podsize {} makes {} pods, which two tiers cannot join; write Podsize {}",
                         pod_size_, tree_.pods, tree_.hosts));
    }
    const uint32_t leaves =
        Divide(header_, "podsize", pod_size_, leaf.radix_down, "Tier 0's Radix_Down");
    const uint32_t middles =
        Divide(leaf, "radix_up", leaf.radix_up, middle.tier.bundle, "Tier 1's Bundle");
    CheckPorts(middle, leaves, "switches below it");
    leaf.tier.switches = leaves * tree_.pods;
    middle.tier.switches = middles * tree_.pods;
    if (tiers_ == 2) return;
    CheckPorts(top, tree_.pods, "pods");
    top.tier.switches =
        std::min(middles, kMaxSwitches) *
        Divide(middle, "radix_up", middle.radix_up, top.tier.bundle, "Tier 2's Bundle");
  }

  void CheckSize() const {
    uint64_t switches = 0;
    uint64_t cables = 0;
    for (const Block& block : blocks_) {
      switches += block.tier.switches;
      cables += uint64_t{block.tier.switches} * block.radix_down;
    }
    if (switches <= kMaxSwitches && cables <= kMaxCables) return;
    file_.FailAt(header_.origin,
                 fmt::format("the tiers make {} switches and {} links; keep to {} and {}", switches,
                             cables, kMaxSwitches, kMaxCables));
  }

  // htsim takes it for a ratio of ports in one place, and of speeds in another.
  void CheckOversubscription(const Block& block, const Block& above) const {
    const auto line = block.keys.find("oversubscribed");
    const double ports = static_cast<double>(block.radix_down) / block.radix_up;
    const double speeds = ports * static_cast<double>(block.tier.rate.bits_per_second) /
                          static_cast<double>(above.tier.rate.bits_per_second);
    if (line == block.keys.end() || block.oversubscribed == ports ||
        block.oversubscribed == speeds) {
      return;
    }
    file_.WarnAt(line->second,
                 fmt::format("{} says Oversubscribed {:g}, but its radixes and speeds, which are "
                             "used, make it {:g}",
                             block.name, block.oversubscribed, speeds));
  }

  DataFile& file_;
  Block header_;
  std::array<Block, kMaxTiers> blocks_;
  uint32_t tiers_ = 0;
  uint32_t pod_size_ = 0;
  Tree tree_;
};

}  // namespace

Tree ReadTiers(DataFile& file) { return TierReader(file).Read(); }

}  // namespace mprud::sim
