#include "tests/system/libfabric/process.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>
#include <utility>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

[[noreturn]] void Live(int parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::string target(1000, 0);
  Node node;
  node.Register(target, FI_REMOTE_WRITE, 7);
  const Name own = node.name();
  if (write(parent, &own, sizeof own) < 0) _exit(1);
  while (true) pause();
}

}  // namespace

Process::Process() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  id_ = fork();
  if (id_ < 0) std::abort();
  if (id_ == 0) Live(ends[1]);
  close(ends[1]);
  EXPECT_EQ(read(ends[0], &name_, sizeof name_), FI_NAME_MAX);
  close(ends[0]);
}

void Process::Stop() const {
  EXPECT_EQ(kill(id_, SIGSTOP), 0);
  EXPECT_EQ(waitpid(id_, nullptr, WUNTRACED), id_);
}

void Process::Wake() const { EXPECT_EQ(kill(id_, SIGCONT), 0); }

void Process::Kill() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(std::exchange(id_, 0), nullptr, 0);
}

}  // namespace mprud::fabric::testing
