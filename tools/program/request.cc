#include "tools/program/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>
#include <random>
#include <vector>

namespace mprud::tool {
namespace {

using nlohmann::json;

// Remembers the first thing that is wrong, so that a request reads as a list of fields.
class Fields {
 public:
  explicit Fields(const std::string& details)
      : object_(json::parse(details, nullptr, /*allow_exceptions=*/false)) {}

  bool Has(const char* name) const { return object_.contains(name); }

  uint64_t Number(const char* name, uint64_t least = 0, uint64_t most = UINT64_MAX) {
    if (!Has(name) || !object_[name].is_number_unsigned()) {
      Refuse(fmt::format("the request has no number '{}'; run the same mprud on both sides", name));
      return least;
    }
    const auto value = object_[name].get<uint64_t>();
    if (value >= least && value <= most) return value;
    Refuse(fmt::format("the request's {} is {}; ask for {} to {}", name, value, least, most));
    return least;
  }

  // A list of numbers, since JSON's text must be UTF-8.
  std::string Bytes(const char* name, size_t most) {
    const auto is_byte = [](const json& entry) {
      return entry.is_number_unsigned() && entry.get<uint64_t>() <= UINT8_MAX;
    };
    if (!Has(name) || !object_[name].is_array() || object_[name].size() > most ||
        !std::all_of(object_[name].begin(), object_[name].end(), is_byte)) {
      Refuse(fmt::format("the request's {} is not a list of at most {} bytes", name, most));
      return {};
    }
    const auto bytes = object_[name].get<std::vector<uint8_t>>();
    return {bytes.begin(), bytes.end()};
  }

  bool Flag(const char* name) const { return Has(name) && object_[name] == true; }
  NoteKey Key() { return {Number("key0"), Number("key1")}; }

  const Status& status() const { return status_; }

 private:
  void Refuse(const std::string& message) {
    if (status_.ok()) status_ = Error{Code::kRejected, message};
  }

  const json object_;
  Status status_;
};

}  // namespace

NoteKey DrawNoteKey() {
  std::random_device source;
  std::uniform_int_distribution<uint64_t> word;
  return {word(source), word(source)};
}

std::string Encode(const PerfRequest& request) {
  const PerfPlan& plan = request.plan;
  return json{{"key0", request.key[0]},
              {"key1", request.key[1]},
              {"op", static_cast<uint64_t>(plan.op)},
              {"size", plan.size},
              {"all_sizes", plan.all_sizes},
              {"iterations", plan.iterations},
              {"duration_ns", plan.duration.count()},
              {"endless", plan.endless},
              {"both_ways", plan.both_ways},
              {"tx_depth", plan.tx_depth},
              {"rx_depth", plan.rx_depth},
              {"verify", plan.verify},
              {"gigabits", plan.gigabits}}
      .dump();
}

std::string Encode(const CopyRequest& request) {
  json details{{"key0", request.key[0]},
               {"key1", request.key[1]},
               {"mode", request.mode},
               {"has_holes", request.has_holes},
               {"source", static_cast<uint64_t>(request.source)},
               {"name", std::vector<uint8_t>(request.name.begin(), request.name.end())}};
  if (request.size) details["size"] = *request.size;
  return details.dump();
}

Status Decode(const std::string& details, PerfRequest& request) {
  Fields fields(details);
  request = {fields.Key(),
             {.op = static_cast<PerfOp>(fields.Number("op", 0, kPerfOpNames.size() - 1)),
              .size = fields.Number("size", 0, PerfPlan::kMaxSize),
              .all_sizes = fields.Flag("all_sizes"),
              .iterations = fields.Number("iterations", 1, PerfPlan::kMaxIterations),
              .duration = Duration(fields.Number("duration_ns", 0, PerfPlan::kMaxDuration.count())),
              .endless = fields.Flag("endless"),
              .both_ways = fields.Flag("both_ways"),
              .tx_depth = fields.Number("tx_depth", 1, PerfPlan::kMaxDepth),
              .rx_depth = fields.Number("rx_depth", 1, PerfPlan::kMaxDepth),
              .verify = fields.Flag("verify"),
              .gigabits = fields.Flag("gigabits")}};
  return fields.status();
}

Status Decode(const std::string& details, CopyRequest& request) {
  Fields fields(details);
  request = {.key = fields.Key(),
             .mode = static_cast<uint32_t>(fields.Number("mode", 0, 0777)),
             .has_holes = fields.Flag("has_holes"),
             .source = static_cast<CopyRequest::Source>(fields.Number("source", 0, 1)),
             .name = fields.Bytes("name", NAME_MAX)};
  if (fields.Has("size")) request.size = fields.Number("size");
  return fields.status();
}

}  // namespace mprud::tool
