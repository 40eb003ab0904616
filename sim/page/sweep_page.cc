#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/text/text.h"
#include "sim/page/frame.h"
#include "sim/page/page.h"
#include "sim/scenario/metric_names.h"

namespace mprud::sim {

std::string ToHtml(const SweepReport& sweep) {
  using nlohmann::json;
  const auto shown = [](const std::vector<std::string>& texts) {
    json list = json::array();
    for (const std::string& text : texts) list.push_back(ShowText(text));
    return list;
  };
  json data = {{"name", ShowText(sweep.name)},       {"passed", sweep.passed()},
               {"transport", sweep.transport},       {"warnings", shown(sweep.warnings)},
               {"keys", shown(sweep.keys)},          {"metrics", kMetricNames},
               {"first_metric", sweep.shown.front()}};
  for (const SweepRun& run : sweep.runs) {
    json metrics = json::object();
    for (const Metric& metric : run.metrics) {
      if (const std::optional<double> value = ValueOf(run.metrics, metric.name)) {
        metrics[std::string(metric.name)] = *value;
      }
    }
    data["runs"].push_back(
        {{"values", shown(run.values)},
         {"metrics", metrics},
         {"failure", run.failures.empty() ? "" : ShowText(run.failures.front())}});
  }
  return kSweepFrame.Fill(
      data.dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace));
}

}  // namespace mprud::sim
