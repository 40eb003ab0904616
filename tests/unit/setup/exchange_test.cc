// Sessions and their set-up exchange, over TCP and UDP on loopback.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/pages.h"
#include "backends/os/sleep.h"
#include "tools/program/session.h"
#include "tools/setup/lobby.h"

namespace mprud::setup {
namespace {

using std::chrono::seconds;
using ::testing::AllOf;
using ::testing::HasSubstr;
using tool::Session;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

const char* const kLoopback = "127.0.0.1";
constexpr Duration kAmple = seconds(60);

verbs::Gid Gid(const std::string& text) { return os::ParseGid(text).value(); }

Channel Call(uint16_t port) {
  return {*Stream::Dial(kLoopback, port, kAmple, nullptr), Role::kClient, {.step = kAmple}};
}

std::string Refusal(Channel& channel, Kind awaited = Kind::kWelcome) {
  const Result<std::string> frame = channel.Receive(awaited);
  EXPECT_EQ(frame.code(), Code::kRejected);
  return frame.ok() ? "" : frame.error().message;
}

Hello GoodHello() {
  return {{.command = "test"},
          {.udp = {{Gid(kLoopback), 104, 1024, "lo"}}, .tcp_address = Gid(kLoopback)}};
}

// A lobby that runs until its first valid hello.
class LobbyTest : public ::testing::Test {
 protected:
  void Open(Duration for_hello = kAmple) {
    std::unique_ptr<Listener> listener = *Listener::Open(kLoopback, 0);
    port_ = listener->port();
    const Patience patience{.hello = for_hello, .cancelled = [this] { return over_.load(); }};
    caller_ = std::async(std::launch::async, [=, listener = std::move(listener)]() mutable {
      return Lobby(std::move(listener), patience, [](const Error&) {}).Next();
    });
  }
  void TearDown() override { over_ = true; }

  std::string AnswerTo(const std::string& bytes) const {
    Channel channel = Call(port_);
    channel.stream().Write(bytes);
    return Refusal(channel);
  }

  std::string AnswerToHello(const std::string& body) const {
    Channel channel = Call(port_);
    channel.Send(Kind::kHello, body);
    return Refusal(channel);
  }

  void ExpectItGoesOn() {
    Channel channel = Call(port_);
    channel.Send(Kind::kHello, Encode(GoodHello()));
    EXPECT_EQ(caller_.get()->hello.terms.command, "test");
  }

  uint16_t port_ = 0;
  std::atomic<bool> over_ = false;
  std::future<Result<Caller>> caller_;
};

TEST_F(LobbyTest, StraysAreToldWhyAndTheServerGoesOn) {
  Open();
  for (const std::string& stray : {"GET / HTTP/1.1\r\n\r\n"s, "6.20"s + std::string(12, '\0'), "x"s,
                                   std::string(300000, 'M')}) {
    EXPECT_THAT(AnswerTo(stray), HasSubstr("does not speak mprud's set-up protocol"));
  }
  EXPECT_THAT(AnswerTo("MPRD\0\1\0\1\0\0\0\0"s),
              AllOf(HasSubstr("version 4"), HasSubstr("version 1")));
  EXPECT_THAT(AnswerTo("MPRD\0\4\0\1\xff\xff\xff\xff"s), HasSubstr("4294967295 bytes"));
  EXPECT_THAT(AnswerTo("MPRD\0\4\0\5\0\0\0\0"s), HasSubstr("kind 5"));
  Call(port_);
  ExpectItGoesOn();
}

TEST_F(LobbyTest, EveryFieldOfAHelloIsChecked) {
  Open();
  const std::vector<std::pair<std::string, void (*)(Hello&)>> faults{
      {"command", [](Hello& h) { h.terms.command = "\033[2J"; }},
      {"details", [](Hello& h) { h.terms.details.resize(kMostDetailBytes + 1); }},
      {"paths", [](Hello& h) { h.terms.paths = 65; }},
      {"placement", [](Hello& h) { h.terms.placement = static_cast<Placement>(4); }},
      {"timeout", [](Hello& h) { h.terms.peer_timeout_ns = UINT64_MAX; }},
      {"samples", [](Hello& h) { h.terms.samples = kMostSamples + 1; }},
      {"no address", [](Hello& h) { h.offer.udp.clear(); }},
      {"number of addresses", [](Hello& h) { h.offer.rdma.assign(129, h.offer.udp[0]); }},
      {"224.0.0.1", [](Hello& h) { h.offer.udp[0].gid = Gid("224.0.0.1"); }},
      {"prefix", [](Hello& h) { h.offer.udp[0].prefix_bits = 129; }},
      {"MTU", [](Hello& h) { h.offer.udp[0].mtu = 1 << 20; }},
      {"port name", [](Hello& h) { h.offer.udp[0].port.assign(81, 'a'); }},
      {"its own address", [](Hello& h) { h.offer.tcp_address = {}; }}};
  for (const auto& [name, spoil] : faults) {
    Hello hello = GoodHello();
    spoil(hello);
    EXPECT_THAT(AnswerToHello(Encode(hello)), HasSubstr(name));
  }
  const std::string good = Encode(GoodHello());
  for (size_t size = 0; size < good.size(); ++size) {
    EXPECT_THAT(AnswerToHello(good.substr(0, size)), HasSubstr("cannot be read"));
  }
  EXPECT_THAT(AnswerToHello(good + "x"), HasSubstr("cannot be read"));
  ExpectItGoesOn();
}

TEST_F(LobbyTest, ACrowdOfSilentCallersHoldsUpNobody) {
  Open();
  std::vector<Channel> silent;
  while (silent.size() < 100) silent.push_back(Call(port_));
  silent.back().stream().Write("MPRD");
  ExpectItGoesOn();
  EXPECT_THAT(Refusal(silent.front()), HasSubstr("others are waiting"));
  EXPECT_THAT(Refusal(silent.back()), HasSubstr("no more clients"));
}

TEST_F(LobbyTest, ASilentCallerIsSentAwayInTime) {
  Open(std::chrono::milliseconds(20));
  EXPECT_THAT(AnswerTo(""), HasSubstr("no hello in time"));
  over_ = true;
  EXPECT_EQ(caller_.get().code(), Code::kCancelled);
}

TEST(ChannelTest, SilenceEndsInTimeAndARefusalOfAnyVersionIsUnderstood) {
  const std::unique_ptr<Listener> listener = *Listener::Open(kLoopback, 0);
  EXPECT_THAT(Listener::Open(kLoopback, listener->port()).error().message, HasSubstr("-p"));
  Channel client = Call(listener->port());
  EXPECT_EQ(client.Receive(Kind::kWelcome, std::chrono::milliseconds(10)).code(),
            Code::kPeerTimeout);
  os::SleepOn(std::array{listener->descriptor()}, os::Now() + kAmple);
  const std::unique_ptr<Stream> server = *listener->Accept();
  server->Write("MPRD\0\7\0\0\0\0\0\10too old\033"s);
  EXPECT_EQ(Refusal(client), "the server at 127.0.0.1 says: too old?");
}

// Serve() tells its port only to standard error, so the port is found by a listener before it.
class SessionTest : public ::testing::Test {
 protected:
  SessionTest() {
    server_options_ = {.device = {.name = "udp", .addresses = {Gid(kLoopback)}},
                       .port = (*Listener::Open(kLoopback, 0))->port(),
                       .bind = kLoopback,
                       .peer_timeout = kAmple};
    client_options_ = server_options_;
  }

  void Serve() {
    served_ = std::async(std::launch::async, [this] {
      return Session::Serve(server_options_, "test", [](const std::string& details) {
        return details.empty() ? Status() : Error{Code::kInvalidArgument, "not " + details};
      });
    });
  }

  Result<std::unique_ptr<Session>> Dial(const tool::Request& request = {"test"}) const {
    return Session::Dial(client_options_, kLoopback, request);
  }

  void Connect() {
    Result<std::unique_ptr<Session>> dialled = Dial();
    ASSERT_TRUE(dialled.ok()) << dialled.error().message;
    client_ = *std::move(dialled);
    server_ = *served_.get();
  }

  static mprud_event NextEvent(Session& session) {
    for (const Time until = os::Now() + kAmple; os::Now() < until;) {
      if (const auto events = session.Turn(until); !events.empty()) return events.front();
    }
    return {.status = MPRUD_ERR_TIMEOUT};
  }

  static void Post(const Session& session, uint16_t kind, const Session::Buffer& buffer) {
    const mprud_operation operation{
        .struct_size = sizeof operation,
        .kind = kind,
        .connection = session.connection(),
        .context = kind,
        .buffer = {buffer.bytes.data(), buffer.bytes.size(), buffer.region}};
    ASSERT_EQ(mprud_post(session.queue(), &operation), MPRUD_OK);
  }

  void ExpectAMessageCrosses() {
    const Session::Buffer from = *client_->Allocate(3 << 20, 0);
    const Session::Buffer to = *server_->Allocate(3 << 20, 0);
    std::ranges::generate(from.bytes,
                          [i = 0]() mutable { return static_cast<std::byte>(++i % 251); });
    Post(*server_, MPRUD_RECEIVE, to);
    Post(*client_, MPRUD_SEND, from);
    auto sent = std::async(std::launch::async, [this] { return NextEvent(*client_); });
    EXPECT_EQ(NextEvent(*server_).status, MPRUD_OK);
    while (sent.wait_for(seconds(0)) != std::future_status::ready) server_->Turn(kAtOnce);
    EXPECT_EQ(sent.get().context, MPRUD_SEND);
    EXPECT_TRUE(std::ranges::equal(from.bytes, to.bytes));
  }

  tool::SessionOptions server_options_;
  tool::SessionOptions client_options_;
  std::future<Result<std::unique_ptr<Session>>> served_;
  std::unique_ptr<Session> server_;
  std::unique_ptr<Session> client_;
};

TEST_F(SessionTest, TheServerTakesTheClientsTermsAndTheSmallerMtu) {
  client_options_.device.addresses = {Gid("127.0.0.2"), Gid("127.0.0.3"), Gid("127.0.0.4")};
  server_options_.device.addresses = {Gid("127.0.0.5"), Gid("127.0.0.6")};
  client_options_.paths = 7;
  client_options_.placement = Placement::kReverse;
  server_options_.mtu = 1401;
  server_options_.peer_timeout.reset();
  Serve();
  ASSERT_NO_FATAL_FAILURE(Connect());
  EXPECT_EQ(server_->agreed().placement, Placement::kReverse);
  EXPECT_EQ(server_->agreed().peer_timeout, kAmple);
  EXPECT_EQ(CounterOf(client_->endpoint(), client_->connection(), "mtu"), 1401);
  EXPECT_NE(client_->connection(), server_->connection());  // Each has its own seed.
  ASSERT_EQ(server_->paths().size(), 7);
  EXPECT_EQ(server_->paths()[4].local, "127.0.0.6");
  EXPECT_EQ(server_->paths()[4].remote, "127.0.0.3");
  ExpectAMessageCrosses();
}

TEST_F(SessionTest, AClientThatFailsAtAnyStepIsToldWhyAndTheNextIsServed) {
  Serve();
  EXPECT_THAT(Dial({"other"}).error().message,
              AllOf(HasSubstr("`mprud test`"), HasSubstr("`mprud other`")));
  EXPECT_THAT(Dial({"test", "this"}).error().message, HasSubstr("says: not this"));
  const ProbeContact good{{Gid(kLoopback), 1}, 2, 1, 1024};
  ProbeContact elsewhere = good;
  elsewhere.address.gid = Gid("127.0.0.9");
  for (const auto& [contacts, cause] : {std::pair(ProbeContacts{}, "0 paths, not 4"),
                                        std::pair(ProbeContacts(4, elsewhere), "gave 127.0.0.9")}) {
    Channel channel = Call(server_options_.port);
    channel.Send(Kind::kHello, Encode(GoodHello()));
    channel.Send(Kind::kProbeContacts, Encode(contacts));
    EXPECT_TRUE(channel.Receive(Kind::kWelcome).ok() && channel.Receive(Kind::kProbeContacts).ok());
    EXPECT_THAT(Refusal(channel, Kind::kProbing), HasSubstr(cause));
  }
  Connect();
}

TEST_F(SessionTest, SilentCallersHoldFewDescriptorsAndStopNeitherAnExchangeNorItsTransfer) {
  constexpr int kCallers = 160;
  const auto sockets = [] {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      if (std::error_code gone; entry.is_socket(gone)) ++count;
    }
    return count;
  };
  const int before = sockets();
  Serve();
  std::deque<Channel> silent;
  while (silent.size() < kCallers) silent.push_back(Call(server_options_.port));
  // The server has come to the last once it has pushed this one out.
  EXPECT_THAT(Refusal(silent[kCallers - 65]), HasSubstr("others are waiting"));
  // Beside the lobby, its listener and perhaps the one that is leaving.
  EXPECT_LE(sockets() - before - kCallers, 64 + 2);

  std::atomic<bool> over = false;
  const auto flood = std::async(std::launch::async, [&] {
    // One more could push out a client that stalls before its hello.
    for (int count = 0; count < 63 && !over; ++count) {
      auto stream = Stream::Dial(kLoopback, server_options_.port, {}, nullptr);
      if (!stream.ok()) return;
      silent.pop_front();
      silent.emplace_back(*std::move(stream), Role::kClient, Patience());
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
  Connect();
  over = true;
  if (!HasFatalFailure()) ExpectAMessageCrosses();
}

TEST_F(SessionTest, AClientWithAKeyCallsAgainIfItIsAskedTo) {
  client_options_.key = server_options_.key = {"what-both-ends-know"};
  std::unique_ptr<Listener> crowded = *Listener::Open(kLoopback, server_options_.port);
  const auto server = std::async(std::launch::async, [&] {
    os::SleepOn(std::array{crowded->descriptor()}, os::Now() + kAmple);
    Channel first(*crowded->Accept(), Role::kServer, {});
    crowded.reset();
    Serve();
    first.Refuse({Code::kExhausted, "others are waiting"}, Kind::kCallAgain);
  });
  const Result<std::unique_ptr<Session>> dialled = Dial();
  server.wait();
  ASSERT_TRUE(dialled.ok()) << dialled.error().message;
  EXPECT_TRUE(served_.get().ok());
}

TEST_F(SessionTest, EachSideLearnsWithNoDatagramThatTheOtherHasEnded) {
  for (const bool client_ends : {false, true}) {
    Serve();
    ASSERT_NO_FATAL_FAILURE(Connect());
    Session& survivor = client_ends ? *server_ : *client_;
    EXPECT_FALSE(survivor.HasPeerEnded());
    (client_ends ? client_ : server_).reset();
    const Time until = os::Now() + kAmple;
    while (!survivor.HasPeerEnded() && os::Now() < until) std::this_thread::yield();
    EXPECT_TRUE(survivor.HasPeerEnded());
    (client_ends ? server_ : client_).reset();
  }
}

TEST_F(SessionTest, AServerWithABadDeviceDoesNotListen) {
  server_options_.device.name = "nosuch_0";
  Serve();
  EXPECT_EQ(served_.get().code(), Code::kInvalidArgument);
}

TEST_F(SessionTest, ItsEndResetsThePeerAndThePortCanBeUsedAgainAtOnce) {
  for (const bool can_sleep : {false, true}) {
    client_options_.device.can_sleep = server_options_.device.can_sleep = can_sleep;
    Serve();
    ASSERT_NO_FATAL_FAILURE(Connect());
    ExpectAMessageCrosses();
    client_.reset();
    EXPECT_EQ(NextEvent(*server_).status, MPRUD_ERR_RESET);
    server_.reset();
  }
}

TEST(HostTest, ABellEndsASleep) {
  os::Bell bell;
  bell.Ring();
  const Time until = os::Now() + kAmple;
  os::SleepOn(std::array{bell.descriptor()}, until);
  EXPECT_LT(os::Now(), until);
  bell.Silence();
  const Time soon = os::Now() + std::chrono::milliseconds(5);
  os::SleepOn(std::array{bell.descriptor()}, soon);
  EXPECT_GE(os::Now(), soon);
}

TEST(HostTest, LargePagesAreZeroedAndAlignedAndTooManyAreRefused) {
  const os::Pages pages = *os::Pages::Map((2 << 20) + 1);
  EXPECT_EQ(std::ranges::count(pages.bytes(), std::byte{0}), (2 << 20) + 1);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(pages.bytes().data()) % (2 << 20), 0);
  EXPECT_EQ(os::Pages::Map(size_t{1} << 60).code(), Code::kExhausted);
}

}  // namespace
}  // namespace mprud::setup
