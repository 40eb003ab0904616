#include "sim/scenario/diagnostics.h"

#include <fmt/core.h>

#include <utility>

#include "core/text/text.h"

namespace mprud::sim {
namespace {

constexpr size_t kMaxShownOverride = 200;

}  // namespace

uint32_t Diagnostics::AddDataFile(std::string path) {
  data_files_.push_back(std::move(path));
  return static_cast<uint32_t>(data_files_.size());
}

void Diagnostics::Fail(Origin origin, std::string_view cause) {
  if (!failed()) status_ = Error{Code::kInvalidArgument, Describe(origin, cause)};
}

void Diagnostics::Warn(Origin origin, std::string_view cause) {
  warnings_.push_back(Describe(origin, cause));
}

std::string Diagnostics::Describe(Origin origin, std::string_view cause) const {
  if (origin.override_number != 0) {
    const std::string_view assignment = overrides_[origin.override_number - 1];
    return ShowText(fmt::format("{}: --set {}{}: {}", file_name_,
                                assignment.substr(0, kMaxShownOverride),
                                assignment.size() > kMaxShownOverride ? "..." : "", cause));
  }
  return ShowText(fmt::format(
      "{}:{}: {}", origin.data_file == 0 ? file_name_ : data_files_[origin.data_file - 1],
      origin.line, cause));
}

}  // namespace mprud::sim
