#include "tests/system/program.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

namespace mprud::tool {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kPatience(240);

std::string FreshName() {
  static int count = 0;
  return (fs::path(::testing::TempDir()) / std::to_string(getpid())).string() + "-" +
         std::to_string(++count);
}

}  // namespace

Process::Process(const std::string& command) : log_(FreshName()) {
  const std::string script = "exec </dev/null >'" + log_ + ".out' 2>'" + log_ + ".err'; " + command;
  id_ = fork();
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_DFL);
  execlp("bash", "bash", "-c", script.c_str(), nullptr);
  _exit(127);
}

Process::~Process() {
  if (id_ <= 0) return;
  Signal(SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::string Process::out() const { return ReadFile(log_ + ".out"); }
std::string Process::err() const { return ReadFile(log_ + ".err"); }

void Process::Signal(int signal) const {
  if (id_ > 0) kill(id_, signal);
}

Ending Process::Wait() {
  int status = 0;
  rusage usage{};
  if (id_ <= 0 || !Await([&] { return wait4(id_, &status, WNOHANG, &usage) == id_; })) {
    return {-1, out(), err()};
  }
  id_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err(),
          static_cast<uint64_t>(usage.ru_maxrss) * 1024};
}

std::string ReadFile(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(name).rdbuf();
  return text.str();
}

void WriteFile(const std::string& name, const std::string& text) { std::ofstream(name) << text; }

std::string RandomBytes(size_t count) {
  std::minstd_rand random(count + 1);
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

bool Await(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) {
      ADD_FAILURE() << "waited in vain";
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

ProgramTest::ProgramTest() : home_(fs::current_path()) {
  setenv("PROGRAM", (home_ / "tools/mprud").c_str(), 1);
  setenv("MPRUD_KEY", "what-both-ends-know", 1);
  const std::string folder = FreshName();
  fs::create_directory(folder);
  fs::current_path(folder);
}

ProgramTest::~ProgramTest() {
  server_.reset();
  client_.reset();
  const fs::path folder = fs::current_path();
  fs::current_path(home_);
  fs::remove_all(folder);
}

std::unique_ptr<Process> ProgramTest::Start(const std::string& arguments,
                                            const std::string& before) {
  return std::make_unique<Process>(before + " exec \"$PROGRAM\" " + arguments);
}

void ProgramTest::StartServer(const std::string& arguments, const std::string& before) {
  server_ = Start(arguments + " -d udp --bind 127.0.0.1 -p 0", before);
  const std::string label = " port ";
  Await([&] { return server_->err().find(label) != std::string::npos; });
  const std::string said = server_->err();
  port_ = std::to_string(std::stoi(said.substr(said.find(label) + label.size())));
}

void ProgramTest::StartClient(const std::string& arguments, const std::string& before) {
  client_ = Start(arguments + " 127.0.0.1 -d udp -p " + port_, before);
}

void ProgramTest::SuspendBoth(std::chrono::seconds time) {
  for (const Process* side : {server_.get(), client_.get()}) side->Signal(SIGSTOP);
  std::this_thread::sleep_for(time);
  for (const Process* side : {server_.get(), client_.get()}) side->Signal(SIGCONT);
}

Endings ProgramTest::Wait() {
  const Ending client = client_->Wait();
  // The server would wait for another.
  if (client.code == 2 ||
      (client.code != 0 && server_->err().find("turned a client away") != std::string::npos)) {
    server_->Signal(SIGKILL);
  }
  return {server_->Wait(), client};
}

Endings ProgramTest::RunPair(const std::string& server, const std::string& client) {
  StartServer(server);
  StartClient(client);
  return Wait();
}

std::set<std::string> ProgramTest::Listing() {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(".")) {
    names.insert(entry.path().filename());
  }
  return names;
}

}  // namespace mprud::tool
