// `mprud doctor` as a user meets it, on loopback. doctor_paths_test.sh gives it faulty paths.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

namespace mprud::tool {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// A run whose standard output and error come through one pipe.
class Doctor {
 public:
  explicit Doctor(const std::string& arguments, const std::string& variables = "")
      : pipe_(popen((variables + " timeout 120 tools/mprud doctor " + arguments + " 2>&1").c_str(),
                    "r")) {}
  Doctor(const Doctor&) = delete;
  Doctor& operator=(const Doctor&) = delete;
  ~Doctor() { Finish(); }

  std::string AwaitPort() {
    for (std::string line; !(line = ReadLine()).empty();) {
      if (!line.starts_with("listening on")) continue;
      return std::to_string(std::stoi(line.substr(line.find("port ") + 5)));
    }
    return "none";
  }

  // Returns the exit code.
  int Finish() {
    if (pipe_ == nullptr) return code_;
    while (!ReadLine().empty()) continue;
    const int status = pclose(std::exchange(pipe_, nullptr));
    return code_ = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  const std::string& text() const { return text_; }

  json Report() {
    Finish();
    const size_t first = text_.find('{');
    return json::parse(text_.substr(first, text_.find('\n', first) - first));
  }

 private:
  std::string ReadLine() {
    std::array<char, 4096> line{};
    if (std::fgets(line.data(), line.size(), pipe_) == nullptr) return "";
    text_ += line.data();
    return line.data();
  }

  FILE* pipe_;
  std::string text_;
  int code_ = -1;
};

TEST(DoctorTest, WithNoRdmaDeviceItDescribesTheHostAndPasses) {
  Doctor doctor("--address 127.0.0.1");
  EXPECT_EQ(doctor.Finish(), 0);
  EXPECT_THAT(doctor.text(),
              AllOf(HasSubstr("RDMA"), HasSubstr("UDP from 127.0.0.1"), HasSubstr("memlock"),
                    HasSubstr("huge pages"), HasSubstr("will use udp"), HasSubstr("0 problems")));
}

TEST(DoctorTest, AMisspeltVariableIsAWarningAndEveryWarningSaysWhatToDo) {
  Doctor doctor("--json", "MPRUD_ADDRESS=127.0.0.1 MPRUD_PTAHS=2");
  json report = doctor.Report();
  EXPECT_EQ(doctor.Finish(), 0);
  EXPECT_EQ(report["version"], 1);
  EXPECT_EQ(report["passed"], true);
  EXPECT_EQ(report["device"], "udp");
  EXPECT_GE(report["metrics"]["warnings"], 1);
  EXPECT_THAT(doctor.text(),
              AllOf(HasSubstr("did you mean MPRUD_PATHS?"), HasSubstr("MPRUD_ADDRESS=127.0.0.1")));
  for (const json& finding : report["findings"]) {
    EXPECT_TRUE(finding["severity"] == "ok" || finding.contains("advice")) << finding;
  }
}

TEST(DoctorTest, AVariableThatStopsEveryProgramIsAProblem) {
  Doctor doctor("--address 127.0.0.1", "MPRUD_KEY_FILE=/no/such");
  EXPECT_EQ(doctor.Finish(), 1);
  EXPECT_THAT(doctor.text(), HasSubstr("problem  library: a program cannot open an endpoint"));
}

TEST(DoctorTest, TheKeyIsNeverShown) {
  Doctor doctor("--address 127.0.0.1", "MPRUD_KEY=sesame MPRUD_KYE=sesame");
  EXPECT_EQ(doctor.Finish(), 0);
  EXPECT_THAT(doctor.text(), AllOf(HasSubstr("MPRUD_KEY is set"), Not(HasSubstr("sesame"))));
}

// The server could not seal with the user's key, whose file has gone. The client's is in a pipe.
TEST(DoctorTest, ItMeasuresWithTheKeyOfItsExchange) {
  const std::string file = ::testing::TempDir() + "key";
  std::ofstream(file) << "sesame";
  Doctor server("--listen --bind 127.0.0.1 -p 0 -d udp", "MPRUD_KEY_FILE=" + file);
  const std::string port = server.AwaitPort();
  ASSERT_EQ(std::remove(file.c_str()), 0);
  Doctor client("127.0.0.1 -d udp --json -p " + port, "echo sesame | MPRUD_KEY_FILE=/dev/stdin");
  ASSERT_EQ(client.Finish(), 0) << client.text();
  EXPECT_GT(client.Report()["paths"][0]["out_gbps"], 0);
  EXPECT_EQ(server.Finish(), 0) << server.text();
}

TEST(DoctorTest, AVariableActsAsItsFlagDoesAndTheFlagWins) {
  for (const auto& [flag, size] : {std::pair("", "2048"), {"-m 512", "512"}}) {
    Doctor server("--listen --bind 127.0.0.1 -p 0 -d udp");
    Doctor client("127.0.0.1 -d udp -p " + server.AwaitPort() + " " + flag, "MPRUD_MTU=2K");
    EXPECT_EQ(client.Finish(), 0) << client.text();
    EXPECT_THAT(client.text(), HasSubstr(std::string(": ") + size + " bytes cross"));
  }
  Doctor refused("", "MPRUD_SL=16");
  EXPECT_EQ(refused.Finish(), 2);
  EXPECT_THAT(refused.text(), HasSubstr("MPRUD_SL: '16' is out of range"));
}

TEST(DoctorTest, ADeviceThatIsNotThereIsAProblem) {
  Doctor doctor("-d nosuch_0 --json");
  json report = doctor.Report();
  EXPECT_EQ(doctor.Finish(), 1);
  EXPECT_EQ(report["passed"], false);
  EXPECT_TRUE(report["device"].is_null());
  EXPECT_THAT(doctor.text(), HasSubstr("nosuch_0"));
}

TEST(DoctorTest, BothSidesReportEveryPath) {
  Doctor server("--listen --bind 127.0.0.1 -p 0 --address 127.0.0.2,127.0.0.3 --json");
  Doctor client("127.0.0.1 --address 127.0.0.1 --paths 3 -p " + server.AwaitPort());
  EXPECT_EQ(client.Finish(), 0) << client.text();
  EXPECT_THAT(client.text(), HasSubstr("path 1: 127.0.0.1 to 127.0.0.3: 16320 bytes cross"));
  json report = server.Report();
  EXPECT_EQ(server.Finish(), 0);
  EXPECT_EQ(report["metrics"]["paths_alive"], 3);
  ASSERT_EQ(report["paths"].size(), 3);
  for (const json& path : report["paths"]) {
    EXPECT_EQ(path["largest_size"], path["full_size"]);
    EXPECT_GT(path["round_trip_us"], 0);
  }
}

}  // namespace
}  // namespace mprud::tool
