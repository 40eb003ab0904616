#include "tools/sim/out_of_memory.h"

#include <unistd.h>

#include <iostream>
#include <new>
#include <utility>

#include "sim/search/isolate.h"
#include "tools/cli/program.h"

namespace mprud::sim {
namespace {

struct LastWords {
  pid_t process = 0;
  std::string message;
  std::string output;
  std::string draft;
};

LastWords& Prepared() {
  static LastWords words;
  return words;
}

[[noreturn]] void OnOutOfMemory() {
  const LastWords& words = Prepared();
  if (getpid() != words.process) _exit(kWorkerOutOfMemory);
  if (!words.draft.empty()) unlink(words.draft.c_str());
  std::cerr << "mprud-sim: " << words.message << '\n';
  [[maybe_unused]] const ssize_t written =
      write(STDOUT_FILENO, words.output.data(), words.output.size());
  _exit(cli::kExitFailure);
}

}  // namespace

void ExitWhenOutOfMemory(std::string_view message, std::string output) {
  Prepared() = {getpid(), std::string(message), std::move(output)};
  std::set_new_handler(OnOutOfMemory);
}

void RemoveWhenOutOfMemory(std::string path) { Prepared().draft = std::move(path); }

}  // namespace mprud::sim
