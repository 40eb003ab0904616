#include "tools/cli/program.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <new>

namespace mprud::cli {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(100);
constexpr std::string_view kWipeLine = "\r\033[K";

// The next file to be opened would take a closed stream's number, and get its messages. Each is
// opened the wrong way round, so that using it still fails.
void OccupyClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int RunProgram(std::string_view name, int (*body)(int argc, char** argv), int argc, char** argv) {
  OccupyClosedStreams();
  try {
    const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");  // NOLINT(concurrency-mt-unsafe)
    if (folder != nullptr && *folder != '\0') std::filesystem::current_path(folder);
    const int code = body(argc, argv);
    if (std::cout.flush()) return code;
    std::cerr << name << ": cannot write to standard output; check the disk or the pipe\n";
  } catch (const std::bad_alloc&) {
    std::cerr << name << ": out of memory; ask for less work at a time\n";
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
  }
  return kExitFailure;
}

int Refuse(std::string_view message) {
  std::cerr << "error: " << message << '\n';
  return kExitBadInput;
}

ProgressLine::ProgressLine()
    : terminal_(isatty(STDERR_FILENO) != 0),
      next_(std::chrono::steady_clock::now() + kProgressInterval) {}

ProgressLine::~ProgressLine() { Wipe(); }

void ProgressLine::Wipe() {
  if (shown_) std::cerr << kWipeLine << std::flush;
  shown_ = false;
}

void ProgressLine::Show(std::string_view text) {
  if (!terminal_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + kProgressInterval;
  shown_ = true;
  // A line that wraps could not be rewritten.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    text = text.substr(0, size.ws_col - 1U);
  }
  std::cerr << kWipeLine << text << std::flush;
}

}  // namespace mprud::cli
