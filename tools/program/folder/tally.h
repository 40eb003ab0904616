// What one end has seen of a folder's copy. An entry that cannot be copied is a problem: both ends
// name it, go on with the rest, and fail in the end.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_TALLY_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_TALLY_H_

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/result.h"
#include "core/text/text.h"
#include "tools/program/folder/records.h"

namespace mprud::tool::folder {

// For messages only: safe for a terminal, and with no more than the end of a long one.
inline std::string ShownPath(std::string_view folder, std::string_view name) {
  constexpr size_t kMostBytes = 400;
  std::string path(folder);
  if (!path.empty() && !path.ends_with('/')) path += '/';
  path += name;
  if (path.size() > kMostBytes) path.replace(0, path.size() - kMostBytes, "...");
  return ShowText(path);
}

struct Counts {
  uint64_t files = 0;    // With FIFOs.
  uint64_t folders = 0;  // With the top.
  uint64_t links = 0;
  uint64_t problems = 0;
  uint64_t data_bytes = 0;  // Of files, which crossed.
  uint64_t hole_bytes = 0;
  uint64_t resumed_bytes = 0;  // Which the receiver already had.
};

class Tally : public Counts {
 public:
  using Show = std::function<void(const std::string& problem)>;

  explicit Tally(Show show) : show_(std::move(show)) {}

  void AddProblem(const std::string& text) {
    if (++problems > kMostProblemsShown) return;
    const std::string shown = ShowText(text);
    if (first_.empty()) first_ = shown;
    show_(shown);
  }

  Status verdict() const {
    if (problems == 0) return {};
    return Error{Code::kDeviceFailure,
                 problems == 1
                     ? "one entry was not copied: " + first_
                     : fmt::format("{} entries were not copied; the first: {}", problems, first_)};
  }

 private:
  Show show_;
  std::string first_;
};

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_TALLY_H_
