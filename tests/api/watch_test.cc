// What an operator sees of a running program: its limits, its log, its trace and its metrics.

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "backends/os/descriptor.h"
#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

std::string TextOfFile(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

sockaddr_in LoopbackPort(int port) {
  return {AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
}

// As another rank would hold it.
struct TakenPort {
  TakenPort() {
    sockaddr_in address = LoopbackPort(0);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(listen(listener.get(), 1), 0);
    getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
    number = ntohs(address.sin_port);
  }

  os::Descriptor listener{socket(AF_INET, SOCK_STREAM, 0)};
  int number = 0;
};

os::Descriptor Visit(int port, const std::string& request) {
  os::Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = LoopbackPort(port);
  EXPECT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  EXPECT_EQ(send(client.get(), request.data(), request.size(), MSG_NOSIGNAL), request.size());
  return client;
}

std::string Fetch(int port, const std::string& request = "GET /metrics HTTP/1.1\r\n\r\n") {
  const os::Descriptor client = Visit(port, request);
  std::string response;
  std::array<char, 4096> bytes{};
  for (ssize_t count = 0; (count = read(client.get(), bytes.data(), bytes.size())) > 0;) {
    response.append(bytes.data(), count);
  }
  return response;
}

uint64_t SumOfOtherLimits(const Endpoint& endpoint, std::string_view left_out) {
  uint64_t sum = 0;
  for (uint32_t index = 0; mprud_counter_name(index) != nullptr; ++index) {
    const std::string name = mprud_counter_name(index);
    if (name.starts_with("limited_by_") && name != left_out) sum += endpoint.Counter(name.c_str());
  }
  return sum;
}

class Watching : public Api {
 protected:
  void Greet(Side& side) {
    Join(side);
    server_.queue.Post(Receive(server_.connection, Keep(Bytes(8))));
    Do(side, Send(side.connection, BytesOf("hello")));
    Await(server_.queue, MPRUD_RECEIVE);
  }
};

TEST_P(Watching, ALateReceiverIsNamedByTheApiAndInTheCountersFile) {
  Join(client_);
  EXPECT_THAT(client_.endpoint.Explain(client_.connection), StartsWith("Too little has been sent"));
  const Memory& from = Register(client_, Pattern(kMiB, 1));
  const Memory& to = Register(server_, Bytes(kMiB));
  client_.queue.Post(Send(client_.connection, from.bytes).In(from.region));
  // However slow the machine, the wait is made to outweigh the rest.
  WorkUntil([this] {
    return client_.endpoint.Counter("limited_by_receiver_ns") >
           100'000'000 + 2 * SumOfOtherLimits(client_.endpoint, "limited_by_receiver_ns");
  });
  const std::string text = client_.endpoint.Explain(client_.connection);
  EXPECT_THAT(text, AllOf(StartsWith("Limited by the receiver's program for "),
                          HasSubstr(".\npath 0: "), HasSubstr("\npath 3: "), EndsWith("\n")));
  std::array<char, 8> cut{};
  EXPECT_GT(mprud_explain(client_.endpoint.get(), 0, cut.data(), cut.size()), 200);
  EXPECT_STREQ(cut.data(), "Limited");
  EXPECT_GT(mprud_explain(client_.endpoint.get(), 0, nullptr, 0), 200);
  EXPECT_EQ(mprud_explain(client_.endpoint.get(), 77, nullptr, 0), MPRUD_ERR_NOT_CONNECTED);

  const std::string path = testing::TempDir() + "/limit" + std::to_string(GetParam());
  const Variable counters("MPRUD_COUNTERS", path);
  mprud_append_counters(client_.endpoint.get());
  EXPECT_THAT(TextOfFile(path), AllOf(HasSubstr(R"("limit":"receiver","why":"Limited by the rec)"),
                                      HasSubstr(R"("paths":["path 0: )")));
  server_.queue.Post(Receive(server_.connection, to.bytes).In(to.region));
  Await(server_.queue, MPRUD_RECEIVE);
  EXPECT_THAT(server_.endpoint.Explain(), StartsWith("This side has mostly received"));
  Await(client_.queue, MPRUD_SEND);
}

TEST_P(Watching, TheLogAndTheTraceTellOfAConnectionsLife) {
  const std::string path = testing::TempDir() + "/trace" + std::to_string(GetParam());
  std::ofstream(path) << "an earlier run";
  const Variable log("MPRUD_LOG", "Info");
  const Variable trace("MPRUD_TRACE", path);
  testing::internal::CaptureStderr();
  Side& side = Add();
  Greet(side);
  Remove(side);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(ContainsRegex("^mprud: [-0-9]+T[0-9:.]+Z [^ ]+ info: an endpoint is at udp"),
                    HasSubstr("connection 0 with " + std::string(server_.endpoint.address()) +
                              ": connected: 4 paths"),
                    HasSubstr("closed: 5 bytes sent and 0 received. "),
                    Not(HasSubstr("still open")), Not(HasSubstr(" debug: "))));
  EXPECT_THAT(TextOfFile(path), AllOf(StartsWith("[{"), HasSubstr(R"("name":"connected")"),
                                      ContainsRegex(R"("name":"sent".*"bytes":5)"),
                                      HasSubstr(R"("ph":"X")"), EndsWith("}\n]\n")));
}

TEST_P(Watching, AProgramThatEndsWithNoCloseStillLogsItsLimit) {
  const Variable log("MPRUD_LOG", "info");
  testing::internal::CaptureStderr();
  Side& side = Add();
  Greet(side);
  mprud_append_counters(side.endpoint.get());
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              ContainsRegex("still open: 5 bytes sent and 0 received. (Too little|Limited by)"));
}

TEST_P(Watching, ARankTakesTheNextFreePortAndIsScrapedWhileItDoesNotPoll) {
  const TakenPort taken;
  const Variable log("MPRUD_LOG", "info");
  const Variable metrics("MPRUD_METRICS", std::to_string(taken.number));
  testing::internal::CaptureStderr();
  Side& side = Add({.adapter = "mine"});
  Add();
  Greet(side);
  const std::string said = testing::internal::GetCapturedStderr();
  constexpr std::string_view kUrl = "http://127.0.0.1:";
  ASSERT_THAT(said, HasSubstr(kUrl));
  const int port = std::stoi(said.substr(said.find(kUrl) + kUrl.size()));
  EXPECT_GT(port, taken.number);

  const os::Descriptor stalled = Visit(port, "GET /met");
  std::string text;
  // An engine thread may have handed the event out before it copied the counters.
  for (int tries = 0; tries < 1000 && text.find("\"} 5\n") == std::string::npos; ++tries) {
    usleep(tries * 100);
    text = Fetch(port);
  }
  EXPECT_THAT(text,
              AllOf(StartsWith("HTTP/1.1 200 OK\r\n"),
                    ContainsRegex("# TYPE mprud_bytes_sent_total counter\n"
                                  "mprud_bytes_sent_total.pid=\"[0-9]+\",adapter=\"mine\"[^ ]* 5\n"
                                  "mprud_bytes_sent_total[^ ]* 0\n"),
                    HasSubstr("\nmprud_limited_by_loss_seconds_total{"),
                    HasSubstr("connection=\"0\",remote=\"127.0.0.1\",path=\"3\"} 1\n")));
  EXPECT_THAT(Fetch(port, "GET /other HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(Fetch(port, "hello\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  Remove(side);
  EXPECT_THAT(Fetch(port), Not(HasSubstr("mine")));
}

TEST_P(Watching, WithEveryPortTakenTheProgramRunsWithAWarning) {
  const TakenPort taken;
  const std::string port = std::to_string(taken.number);
  const Variable metrics("MPRUD_METRICS", "127.0.0.1:" + port + "-" + port);
  testing::internal::CaptureStderr();
  Greet(Add());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("are all taken"));
}

IN_BOTH_MODES(Watching);

TEST(WatchingVariables, ABadValueIsRefusedByName) {
  for (const auto& [name, value, words] :
       {std::array{"MPRUD_LOG", "debgu", "did you mean 'debug'?"},
        {"MPRUD_TRACE", "/no/such/folder/trace", "No such file"},
        {"MPRUD_TRACE", "/dev/null", "not a regular file"},
        {"MPRUD_METRICS", "on", "write it like 9464"},
        {"MPRUD_METRICS", "65536", "from 1 to 65535"},
        {"MPRUD_METRICS", "9471-9464", "range"}}) {
    const Variable variable(name, value);
    const mprud_endpoint_options options = OnLoopback({});
    mprud_endpoint* endpoint = nullptr;
    EXPECT_TRUE(IsInvalid(mprud_endpoint_open(&options, &endpoint), words)) << value;
    EXPECT_THAT(mprud_last_error(), StartsWith(name));
  }
}

}  // namespace
}  // namespace mprud::api_test
