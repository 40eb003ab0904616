// The page before and after its data. The build makes both from page.html.

#ifndef MPRUD_SIM_PAGE_FRAME_H_
#define MPRUD_SIM_PAGE_FRAME_H_

#include <string_view>

namespace mprud::sim {

extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace mprud::sim

#endif  // MPRUD_SIM_PAGE_FRAME_H_
