// The proof of the key, and the waits around it, over TCP on loopback.

#include "tools/setup/proof.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backends/os/interfaces.h"
#include "backends/os/sleep.h"
#include "tools/setup/lobby.h"

namespace mprud::setup {
namespace {

using std::chrono::milliseconds;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const char* const kLoopback = "127.0.0.1";
const char* const kKey = "what-both-ends-know";
constexpr Duration kAmple = std::chrono::seconds(60);

std::string HelloWith(const std::string& details) {
  const verbs::Gid gid = *os::ParseGid(kLoopback);
  return Encode(Hello{{"copy", details}, {.udp = {{gid, 104, 1024, "lo"}}, .tcp_address = gid}});
}

// Keeps each frame that is written, and while it is held, only that.
class Tap final : public Stream {
 public:
  explicit Tap(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  std::optional<size_t> Read(std::span<char> out) override { return stream_->Read(out); }
  void Write(std::string_view bytes) override {
    frames.emplace_back(bytes);
    if (!is_held) stream_->Write(bytes);
  }
  void EndWriting() override { stream_->EndWriting(); }
  std::error_code failure() const override { return stream_->failure(); }
  int descriptor() override { return stream_->descriptor(); }
  const verbs::Gid& local() const override { return stream_->local(); }
  const verbs::Gid& remote() const override { return stream_->remote(); }

  std::vector<std::string> frames;
  bool is_held = false;

 private:
  std::unique_ptr<Stream> stream_;
};

Tap& TapOf(const Channel& channel) { return static_cast<Tap&>(channel.stream()); }

class ProofTest : public ::testing::Test {
 protected:
  void TearDown() override { over_ = true; }

  // A lobby that runs until its first valid hello.
  void Open(const Admission& admission = {"copy", kKey}, Duration for_hello = kAmple) {
    const Patience patience{.hello = for_hello, .cancelled = [this] { return over_.load(); }};
    caller_ = std::async(std::launch::async, [this, admission, patience] {
      return Lobby(
                 std::move(listener_), patience, [](const Error&) {}, admission)
          .Next();
    });
  }

  Channel Call(Patience patience = {.step = kAmple}) const {
    return {std::make_unique<Tap>(*Stream::Dial(kLoopback, port_, kAmple, nullptr)), Role::kClient,
            std::move(patience)};
  }

  // For a test that plays the server itself.
  Channel Answer() const {
    os::SleepOn(std::array{listener_->descriptor()}, os::Now() + kAmple);
    return {*listener_->Accept(), Role::kServer, {.step = kAmple}};
  }

  Channel Greet() const {
    Channel channel = Call();
    const Agreement agreement(Role::kClient, "a guess", "copy");
    channel.Send(Kind::kGreeting, Encode(Greeting{"copy", agreement.share()}));
    EXPECT_TRUE(channel.Receive(Kind::kChallenge).ok());
    return channel;
  }

  void ExpectTheRightCallerIsNext() {
    Channel channel = Call();
    ASSERT_TRUE(Prove(channel, "copy", kKey).ok());
    channel.Send(Kind::kHello, HelloWith("of the file"));
    Result<Caller> caller = caller_.get();
    EXPECT_EQ(caller->hello.terms.details, "of the file");
    caller->channel.Send(Kind::kWelcome, "come in");
    EXPECT_EQ(*channel.Receive(Kind::kWelcome), "come in");
    for (const std::string& frame : TapOf(channel).frames) {
      EXPECT_THAT(frame, AllOf(Not(HasSubstr(kKey)), Not(HasSubstr("of the file"))));
    }
  }

  static std::string Refusal(Channel& channel) {
    return channel.Receive(Kind::kWelcome).error().message;
  }

  std::unique_ptr<Listener> listener_ = *Listener::Open(kLoopback, 0);
  const uint16_t port_ = listener_->port();
  std::atomic<bool> over_ = false;
  std::future<Result<Caller>> caller_;
};

TEST_F(ProofTest, ACallerWithoutTheKeyIsToldSoAndTheServerGoesOn) {
  Open();
  for (const char* key : {"", "what-both-ends-kno", "What-both-ends-know"}) {
    Channel channel = Call();
    EXPECT_THAT(Prove(channel, "copy", key).error().message, HasSubstr("has the wrong key"));
  }
  Channel other = Call();
  EXPECT_THAT(Prove(other, "perf bw", kKey).error().message, HasSubstr("runs `mprud copy`"));

  Channel unproved = Call();
  unproved.Send(Kind::kHello, HelloWith(""));
  EXPECT_THAT(Refusal(unproved), HasSubstr("gave no proof of the key"));

  Channel hasty = Greet();
  hasty.Send(Kind::kHello, HelloWith(""));
  EXPECT_THAT(Refusal(hasty), HasSubstr("where kind 10 was due"));

  Channel bare = Greet();
  bare.Send(Kind::kProof);
  EXPECT_THAT(Refusal(bare), HasSubstr("has the wrong key"));

  for (const uint8_t byte : {uint8_t{0}, uint8_t{255}}) {
    Greeting greeting{"copy"};
    greeting.share.fill(byte);
    Channel channel = Call();
    channel.Send(Kind::kGreeting, Encode(greeting));
    EXPECT_TRUE(channel.Receive(Kind::kChallenge).ok());
    EXPECT_THAT(Refusal(channel), HasSubstr("a share that no key could give"));
  }
  ExpectTheRightCallerIsNext();
}

TEST_F(ProofTest, ARecordedProofIsOfNoUse) {
  Open();
  Channel first = Call();
  ASSERT_TRUE(Prove(first, "copy", kKey).ok());
  Channel second = Call();
  for (const std::string& frame : TapOf(first).frames) second.stream().Write(frame);
  EXPECT_TRUE(second.Receive(Kind::kChallenge).ok());
  EXPECT_THAT(Refusal(second), HasSubstr("has the wrong key"));
  ExpectTheRightCallerIsNext();
}

TEST_F(ProofTest, AHelloThatWasChangedAfterTheProofIsRefused) {
  Open();
  Channel channel = Call();
  ASSERT_TRUE(Prove(channel, "copy", kKey).ok());
  Tap& tap = TapOf(channel);
  tap.is_held = true;
  channel.Send(Kind::kHello, HelloWith("of the file"));
  std::string frame = tap.frames.back();
  frame[30] ^= 1;
  tap.is_held = false;
  tap.Write(frame);
  EXPECT_THAT(Refusal(channel), HasSubstr("changed on the way"));
  ExpectTheRightCallerIsNext();
}

TEST_F(ProofTest, AServerThatSendsTheClientsOwnWordsBackProvesNothing) {
  Channel client = Call();
  auto proved = std::async(std::launch::async, [&] { return Prove(client, "copy", kKey); });
  Channel server = Answer();
  server.Send(Kind::kChallenge, Encode(Await<Greeting>(server, Kind::kGreeting, kAmple)->share));
  server.Send(Kind::kProof, *server.Receive(Kind::kProof));
  EXPECT_THAT(proved.get().error().message, HasSubstr("the server at 127.0.0.1 has the wrong key"));
}

TEST_F(ProofTest, AServerWithNoKeyIsNotTrusted) {
  Open({});
  Channel channel = Call();
  EXPECT_THAT(Prove(channel, "copy", kKey).error().message, HasSubstr("the server has none"));
}

TEST_F(ProofTest, ACrowdThatStallsPushesOutOnlyItsOwn) {
  Open();
  Channel right = Call();
  ASSERT_TRUE(Prove(right, "copy", kKey).ok());
  std::vector<Channel> crowd;
  while (crowd.size() < 100) crowd.push_back(Greet());
  EXPECT_EQ(crowd.front().Receive(Kind::kProof).code(), Code::kExhausted);
  ExpectTheRightCallerIsNext();
  EXPECT_THAT(Refusal(right), HasSubstr("no more clients"));
}

TEST_F(ProofTest, ASlowCallerIsAskedToCallAgain) {
  Open({"copy", kKey}, milliseconds(20));
  EXPECT_EQ(Call().Receive(Kind::kChallenge).code(), Code::kExhausted);
}

// It stands still inside the wait for longer than the limit, and the frame comes two looks later.
TEST_F(ProofTest, OnesOwnPauseIsNotThePeersSilence) {
  std::optional<Channel> server;
  int looks = 0;
  Channel client = Call({.cancelled = [&] {
    if (++looks == 1) std::this_thread::sleep_for(milliseconds(700));
    if (looks == 2) server->Send(Kind::kWelcome);
    return false;
  }});
  server = Answer();
  EXPECT_TRUE(client.Receive(Kind::kWelcome, milliseconds(600)).ok());
}

TEST_F(ProofTest, APeerThatMayBeStoppedIsAwaitedUntilItHangsUp) {
  std::optional<Channel> server;
  int asked = 0;
  Channel client = Call({.waits_on = [&](Duration /*waited*/) {
    if (++asked == 3) server.reset();
    return true;
  }});
  server = Answer();
  EXPECT_THAT(client.Receive(Kind::kWelcome, {}).error().message, HasSubstr("hung up"));
}

TEST_F(ProofTest, AResetIsNamed) {
  Channel client = Call();
  client.Send(Kind::kHello);
  {
    const Channel server = Answer();
    os::SleepOn(std::array{server.stream().descriptor()}, os::Now() + kAmple);
  }
  EXPECT_THAT(Refusal(client), HasSubstr("Connection reset by peer"));
}

TEST(SealTest, AFrameOpensOnceInItsTurnAndUnderItsHeader) {
  const Agreement client(Role::kClient, kKey, "copy");
  const Agreement server(Role::kServer, kKey, "copy");
  Seal sender = *client.Conclude(server.share());
  Seal receiver = *server.Conclude(client.share());
  const std::string first = sender.Close("header", "one");
  const std::string second = sender.Close("header", "two");
  EXPECT_EQ(sender.Open("header", first), std::nullopt);
  EXPECT_EQ(receiver.Open("header", second), std::nullopt);
  EXPECT_EQ(receiver.Open("other", first), std::nullopt);
  EXPECT_EQ(receiver.Open("header", first), "one");
  EXPECT_EQ(receiver.Open("header", first), std::nullopt);
  EXPECT_EQ(receiver.Open("header", second), "two");
}

}  // namespace
}  // namespace mprud::setup
