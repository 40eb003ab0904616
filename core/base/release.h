// The release that the library and the programs report.

#ifndef MPRUD_CORE_BASE_RELEASE_H_
#define MPRUD_CORE_BASE_RELEASE_H_

#include <string_view>

namespace mprud {

inline constexpr std::string_view kRelease = "0.1.0";

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_RELEASE_H_
