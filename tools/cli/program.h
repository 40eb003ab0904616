// What every program has in common: one meaning for each exit code, paths that mean
// the caller's folder, and a standard output that holds nothing but the result.

#ifndef MPRUD_TOOLS_CLI_PROGRAM_H_
#define MPRUD_TOOLS_CLI_PROGRAM_H_

#include <chrono>
#include <string_view>

#include "core/base/release.h"

namespace mprud::cli {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;   // The work or a check failed.
inline constexpr int kExitBadInput = 2;  // Or bad usage.

// Runs `body` in the caller's folder, which `bazel run` has left, and returns its exit code. An
// exception, or output that could not be written, becomes a message and kExitFailure.
int RunProgram(std::string_view name, int (*body)(int argc, char** argv), int argc, char** argv);

// Says on standard error what is wrong with the input, and returns kExitBadInput.
int Refuse(std::string_view message);

// One line on standard error that is rewritten in place, and wiped at the end. It stays silent
// unless standard error is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();

  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Shows at most ten lines a second, and skips the others. Cuts `text` to the terminal's width.
  void Show(std::string_view text);

  // Makes room for other output, until the next Show().
  void Wipe();

 private:
  bool terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace mprud::cli

#endif  // MPRUD_TOOLS_CLI_PROGRAM_H_
