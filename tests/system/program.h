// Runs the real `mprud`, over UDP on loopback, in a folder of the test's own.

#ifndef MPRUD_TESTS_SYSTEM_PROGRAM_H_
#define MPRUD_TESTS_SYSTEM_PROGRAM_H_

#include <gtest/gtest.h>
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

namespace mprud::tool {

struct Ending {
  int code = 0;  // As a shell has it: 128 + N after signal N.
  std::string out;
  std::string err;
  uint64_t most_memory_bytes = 0;

  nlohmann::json report() const { return nlohmann::json::parse(out); }
};

struct Endings {
  Ending server;
  Ending client;
};

// A shell command, which is killed if it is still there in the end.
class Process {
 public:
  explicit Process(const std::string& command);
  ~Process();

  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return id_; }
  std::string out() const;
  std::string err() const;
  void Signal(int signal) const;
  Ending Wait();

 private:
  std::string log_;
  pid_t id_;
};

std::string ReadFile(const std::string& name);
void WriteFile(const std::string& name, const std::string& text);
std::string RandomBytes(size_t count);

// Fails the test if the condition does not come true in good time.
bool Await(const std::function<bool()>& condition);

class ProgramTest : public ::testing::Test {
 protected:
  ProgramTest();
  ~ProgramTest() override;

  // `before` is shell text in front of the command, such as "ulimit -f 8;".
  static std::unique_ptr<Process> Start(const std::string& arguments,
                                        const std::string& before = "");
  static Ending Mprud(const std::string& arguments) { return Start(arguments)->Wait(); }

  void StartServer(const std::string& arguments, const std::string& before = "");
  void StartClient(const std::string& arguments, const std::string& before = "");
  void SuspendBoth(std::chrono::seconds time);
  Endings Wait();
  Endings RunPair(const std::string& server, const std::string& client);

  // The names in the test's folder, hidden ones too.
  static std::set<std::string> Listing();

  std::unique_ptr<Process> server_;
  std::unique_ptr<Process> client_;
  std::string port_;

 private:
  std::filesystem::path home_;
};

}  // namespace mprud::tool

#endif  // MPRUD_TESTS_SYSTEM_PROGRAM_H_
