#include "sim/page/fault_marks.h"

#include <map>
#include <tuple>

#include "core/text/quantity.h"
#include "sim/report/wording.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

std::string ShowEffect(const FaultSpec& fault) {
  const FaultKeys keys = KeysOf(fault.kind);
  std::string text(NameOf(fault.kind));
  if (keys.period) text += " every " + ShowTime(fault.period);
  if (fault.duty != FaultSpec().duty) text += ", down for " + FormatProbability(fault.duty);
  if (keys.probability) text += " " + FormatProbability(fault.probability);
  if (keys.delay) text += " by " + ShowTime(fault.delay);
  if (keys.rate) text += " " + FormatRate(fault.rate);
  if (keys.mtu) text += " " + std::to_string(fault.mtu);
  if (fault.one_way) text += ", one way";
  return text;
}

}  // namespace

std::vector<FaultMark> MarkFaults(const std::vector<FaultSpec>& faults, Duration end) {
  std::map<std::tuple<Duration, std::optional<Duration>, std::string>, std::vector<std::string>>
      targets;
  for (const FaultSpec& fault : faults) {
    if (fault.at > end) continue;
    targets[{fault.at, fault.until, ShowEffect(fault)}].push_back(fault.link + fault.node);
  }
  std::vector<FaultMark> marks;
  for (const auto& [key, names] : targets) {
    const auto& [at, until, effect] = key;
    marks.push_back({at, until, effect + ": " + ShowNames(names)});
  }
  return marks;
}

}  // namespace mprud::sim
