// SimAI's workloads: a line of settings, the number of layers, then a row for each layer.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/text/quantity.h"
#include "core/text/text.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

constexpr auto kPolicies =
    std::to_array<std::string_view>({"hybrid_transformer_fwd_in_bckwd", "hybrid_transformer",
                                     "data", "model", "micro", "distributed_inference"});
constexpr auto kSettings =
    std::to_array<std::string_view>({"model_parallel_npu_group", "all_gpus", "ep", "pp"});
constexpr auto kOtherSettings = std::to_array<std::string_view>(
    {"vpp", "ga", "checkpoints", "checkpoint_initiates", "pp_comm"});
constexpr uint32_t kMaxLayers = 100'000;
constexpr size_t kLayerColumns = 12;

// Short names prove nothing: "tp" is near "ep", and "mode" is part of a long one.
std::optional<std::string_view> FindMisspelt(std::string_view name) {
  const std::optional<std::string_view> meant = Nearest(name, kSettings);
  return meant && meant->size() > 2 && 2 * name.size() > meant->size() ? meant : std::nullopt;
}

// Every word of the header must be a setting or its value.
void CheckSettings(const DataFile& file) {
  std::set<std::string> seen;
  std::string unknown;
  size_t values = 0;  // That the last setting may still take.
  for (size_t column = 1; column < file.size(); ++column) {
    const std::string word = file.Keyword(column);
    if (word.empty()) continue;
    if (file.IsNumber(column) && values > 0) {
      --values;
      continue;
    }
    const std::string name = word.substr(0, word.find_first_of(":="));
    values = word.size() > name.size() + 1 ? 0 : 1;
    if (name.starts_with("checkpoint")) values = file.size();  // A list of layers follows.
    if (std::ranges::count(kSettings, name) > 0) {
      if (word.starts_with(name + "=")) {
        file.Fail(fmt::format("found {}; write '{}: NUMBER', with a colon", Quote(word), name));
      } else if (!seen.insert(name).second) {
        file.Fail(fmt::format("the line has '{}' twice; keep one", name));
      }
    } else if (const auto meant = FindMisspelt(name)) {
      file.Fail(fmt::format("unknown setting {}; did you mean '{}'?", Quote(name), *meant));
    } else if (std::ranges::count(kOtherSettings, name) == 0) {
      unknown.append(" ").append(word);
    }
  }
  if (unknown.empty()) return;
  file.WarnAt(file.origin(), fmt::format("{} is unknown, and is not used; the settings are {}",
                                         Quote(Trim(unknown)), fmt::join(kSettings, ", ")));
}

// The header's value for `key`, which a colon may follow.
std::optional<uint32_t> FindSetting(DataFile& file, const std::string& key, uint32_t least) {
  for (size_t column = 1; column < file.size(); ++column) {
    const std::string word = file.Keyword(column);
    if (word == key || word == key + ":") {
      return file.Cell(column + 1, key).Count32(least, UINT32_MAX);
    }
    if (word.starts_with(key + ":")) {
      return file.Value(word.substr(key.size() + 1), key).Count32(least, UINT32_MAX);
    }
  }
  return std::nullopt;
}

void ReadSettings(DataFile& file, Training& training, uint32_t& ranks) {
  const std::string_view policy = kPolicies.at(file.Cell(0, "policy").Choice(kPolicies));
  CheckSettings(file);
  const uint32_t wanted = FindSetting(file, "all_gpus", 2).value_or(ranks);
  if (wanted > ranks) {
    return file.Fail(fmt::format(
        "the workload has all_gpus: {}, but there are {} hosts for it; use a larger fabric", wanted,
        ranks));
  }
  ranks = wanted;
  training.tensor_ranks =
      FindSetting(file, "model_parallel_npu_group", 1).value_or(policy == "model" ? ranks : 1);
  training.expert_ranks = FindSetting(file, "ep", 1).value_or(1);
  if (ranks % (uint64_t{training.tensor_ranks} * training.expert_ranks) != 0) {
    file.Fail(
        fmt::format("{} GPUs do not divide into groups of model_parallel_NPU_group {} times ep {}; "
                    "change one of them",
                    ranks, training.tensor_ranks, training.expert_ranks));
  }
  if (FindSetting(file, "pp", 1) > 1) {
    file.WarnAt(file.origin(),
                "pp is not used: all GPUs run every layer, and no pipeline traffic is sent");
  }
  if (FindSetting(file, "checkpoints", 0) > 0) {
    file.WarnAt(file.origin(), "checkpoints are not used: no forward pass is run again");
  }
}

Pass ReadPass(DataFile& file, size_t column, Parallelism usual) {
  Pass pass{.compute = file.Time(column, "compute time", Duration(1)), .group = usual};
  std::string name = file.Keyword(column + 1);
  const uint64_t bytes = file.Cell(column + 2, "size").Size(0, kMaxMessageBytes);
  Parallelism group = usual;
  for (const Parallelism other : {Parallelism::kExpertData, Parallelism::kExpert}) {
    const std::string_view suffix = kSimAiSuffixes.at(static_cast<size_t>(other));
    if (group != usual || !name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    group = other;
  }
  if (name == "none") return pass;
  const size_t kind = file.Value(name, "collective").Choice(kSimAiCollectiveNames);
  if (bytes == 0) return pass;
  pass.collective = {static_cast<CollectiveKind>(kind), bytes};
  pass.group = group;
  return pass;
}

}  // namespace

bool IsTraining(const DataFile& file) {
  const std::string word = file.Keyword(0);
  return word.starts_with("hybrid_") || std::ranges::count(kPolicies, word) > 0;
}

Training ReadTraining(DataFile& file, uint32_t& ranks) {
  Training training;
  ReadSettings(file, training, ranks);
  file.NextRow();
  const Origin header = file.origin();
  if (!file.has_row()) file.Fail("the number of layers is missing; write it on the second line");
  if (!file.CheckSize(1, "LAYERS")) return {};
  const uint32_t declared = file.Cell(0, "the number of layers").Count32(1, kMaxLayers);
  uint64_t found = 0;
  for (file.NextRow(); file.has_row(); file.NextRow()) {
    if (found++ >= declared ||
        !file.CheckSize(kLayerColumns,
                        "NAME -1 NS COLLECTIVE BYTES NS COLLECTIVE BYTES NS COLLECTIVE BYTES NS")) {
      continue;
    }
    training.layers.push_back(
        {ReadPass(file, 2, Parallelism::kTensor), ReadPass(file, 5, Parallelism::kTensor),
         ReadPass(file, 8, Parallelism::kData), file.Time(11, "update time", Duration(1))});
  }
  file.CheckRowCount(header, "layers", declared, found);
  return training;
}

}  // namespace mprud::sim
