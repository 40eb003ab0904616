#include "sim/scenario/triggers.h"

#include <algorithm>
#include <map>
#include <utility>

namespace mprud::sim {

std::vector<uint32_t> TriggersOf(const FlowSpec& flow) {
  std::vector<uint32_t> triggers;
  if (flow.after) triggers.push_back(flow.after->trigger);
  if (flow.send_done_trigger) triggers.push_back(*flow.send_done_trigger);
  if (flow.recv_done_trigger) triggers.push_back(*flow.recv_done_trigger);
  return triggers;
}

void RenumberTriggers(std::span<FlowSpec> flows) {
  std::map<uint32_t, uint32_t> numbers;
  const auto renumber = [&numbers](uint32_t& trigger) {
    trigger = numbers.try_emplace(trigger, static_cast<uint32_t>(numbers.size())).first->second;
  };
  for (FlowSpec& flow : flows) {
    if (flow.after) renumber(flow.after->trigger);
    if (flow.send_done_trigger) renumber(*flow.send_done_trigger);
    if (flow.recv_done_trigger) renumber(*flow.recv_done_trigger);
  }
}

std::optional<size_t> FindStuckFlow(std::span<const FlowSpec> flows) {
  std::multimap<std::pair<uint32_t, uint32_t>, size_t> waiting;  // By trigger and count.
  std::vector<size_t> ready;
  for (size_t i = 0; i < flows.size(); ++i) {
    if (const std::optional<TriggerWait>& after = flows[i].after) {
      waiting.emplace(std::pair(after->trigger, after->count), i);
    } else {
      ready.push_back(i);
    }
  }
  std::map<uint32_t, uint32_t> counts;
  while (!ready.empty()) {
    const FlowSpec& flow = flows[ready.back()];
    ready.pop_back();
    for (const std::optional<uint32_t> raised : {flow.send_done_trigger, flow.recv_done_trigger}) {
      if (!raised) continue;
      const auto [first, last] = waiting.equal_range({*raised, ++counts[*raised]});
      for (auto woken = first; woken != last; ++woken) ready.push_back(woken->second);
      waiting.erase(first, last);
    }
  }
  if (waiting.empty()) return std::nullopt;
  return std::ranges::min_element(waiting, {}, [](const auto& wait) { return wait.second; })
      ->second;
}

}  // namespace mprud::sim
