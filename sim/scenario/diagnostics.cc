#include "sim/scenario/diagnostics.h"

#include <fmt/core.h>

namespace mprud::sim {

void Diagnostics::Fail(Origin origin, std::string_view cause) {
  if (failed()) return;
  const std::string place =
      origin.override_number == 0
          ? fmt::format("{}:{}", file_name_, origin.line)
          : fmt::format("{}: --set {}", file_name_, overrides_[origin.override_number - 1]);
  status_ = Error{Code::kInvalidArgument, fmt::format("{}: {}", place, cause)};
}

}  // namespace mprud::sim
