// A page before and after its data. The build makes them from page.html and sweep.html.

#ifndef MPRUD_SIM_PAGE_FRAME_H_
#define MPRUD_SIM_PAGE_FRAME_H_

#include <string>
#include <string_view>

namespace mprud::sim {

struct Frame {
  // `json` must be ASCII. With no '<' in it, nothing can end the element that holds it.
  std::string Fill(std::string_view json) const {
    std::string page(before_data);
    for (const char letter : json) {
      page += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
    }
    return page.append(after_data);
  }

  std::string_view before_data;
  std::string_view after_data;
};

extern const Frame kRunFrame;
extern const Frame kSweepFrame;

}  // namespace mprud::sim

#endif  // MPRUD_SIM_PAGE_FRAME_H_
