#include "tools/program/run_child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "backends/os/descriptor.h"

namespace mprud::tool {
namespace {

constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitBySignal = 128;

int AwaitChild(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int number = sigwaitinfo(&signals, &info);
    // A terminal's Ctrl-C has reached the child too, and mpirun takes a second one as an order to
    // leave at once. But a hang-up goes only to the leader of the session.
    const bool has_it = info.si_code == SI_KERNEL && (number != SIGHUP || getsid(0) != getpid());
    if (number > 0 && number != SIGCHLD && !has_it) kill(child, number);
  }
  return status;
}

}  // namespace

Ending RunChild(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, children leave no status.

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return {.error = errno};
  const os::Descriptor reading(ends[0]);
  os::Descriptor writing(ends[1]);
  const pid_t child = fork();
  if (child < 0) return {.error = errno};
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    execvp(words[0], words.data());
    const int error = errno;
    _exit(write(writing.get(), &error, sizeof error) > 0 ? 0 : kExitCannotRun);
  }
  writing = {};
  Ending ending = {.status = AwaitChild(child, signals)};
  if (read(reading.get(), &ending.error, sizeof ending.error) <= 0) ending.error = 0;
  return ending;
}

int EndLike(const Ending& ending) {
  if (ending.error != 0) return ending.error == ENOENT ? kExitNotFound : kExitCannotRun;
  if (WIFEXITED(ending.status)) return WEXITSTATUS(ending.status);
  const int number = WTERMSIG(ending.status);
  prctl(PR_SET_DUMPABLE, 0);  // A core of this process would replace the child's.
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
  return kExitBySignal + number;
}

}  // namespace mprud::tool
