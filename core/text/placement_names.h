// The word for each placement, in the order of the enum.

#ifndef MPRUD_CORE_TEXT_PLACEMENT_NAMES_H_
#define MPRUD_CORE_TEXT_PLACEMENT_NAMES_H_

#include <array>
#include <cstddef>
#include <string_view>

#include "core/placement/placement.h"

namespace mprud {

inline constexpr auto kPlacementNames =
    std::to_array<std::string_view>({"auto", "reverse", "scatter", "copy"});

constexpr std::string_view NameOf(Placement placement) {
  return kPlacementNames.at(static_cast<size_t>(placement));
}

}  // namespace mprud

#endif  // MPRUD_CORE_TEXT_PLACEMENT_NAMES_H_
