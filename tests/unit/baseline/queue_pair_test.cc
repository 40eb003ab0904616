// The state machines of one RC queue pair, with no fabric.

#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "sim/baseline/dcqcn.h"
#include "sim/baseline/headers.h"
#include "sim/baseline/parameters.h"
#include "sim/baseline/requester.h"
#include "sim/baseline/responder.h"

namespace mprud::sim::rc {
namespace {

using std::chrono::microseconds;
using Kind = Headers::Kind;

constexpr Time kStart(microseconds(10));
constexpr uint32_t kMtu = 256;

TEST(HeadersTest, EachKindHasItsTrueOpcodeAndSizeAndComesBackTheSame) {
  struct Case {
    Headers headers;
    int opcode;
    int extension_bytes;
  };
  const std::vector<Case> cases = {
      {{.kind = Kind::kSend, .sequence = 0xffffff, .first = true}, 0x00, 0},
      {{.kind = Kind::kSend, .first = true, .last = true, .ack_request = true}, 0x04, 0},
      {{.kind = Kind::kWrite, .first = true, .message = 7, .offset = 1UL << 33, .length = 9},
       6,
       16},
      {{.kind = Kind::kWrite}, 0x07, 0},
      {{.kind = Kind::kWrite, .last = true, .stripes = 4}, 0x09, 4},
      {{.kind = Kind::kWrite, .first = true, .last = true, .message = 1, .stripes = 2}, 0x0b, 20},
      {{.kind = Kind::kWrite, .last = true}, 0x08, 0},
      {{.kind = Kind::kWrite, .first = true, .last = true, .message = 1}, 0x0a, 16},
      {{.kind = Kind::kRead, .first = true, .last = true, .message = 3}, 0x0c, 16},
      {{.kind = Kind::kSelectiveAck, .sequence = 5, .length = 9}, 0x11, 8},
      {{.kind = Kind::kAck, .sequence = 5}, 0x11, 4},
      {{.kind = Kind::kSequenceNak}, 0x11, 4},
      {{.kind = Kind::kRnrNak}, 0x11, 4},
      {{.kind = Kind::kCnp}, 0x81, 16},
  };
  for (const auto& [headers, opcode, extension_bytes] : cases) {
    Datagram datagram;
    Encode(headers, datagram);
    EXPECT_EQ(datagram.rc.value_or(RcHeaders()).opcode, opcode);
    EXPECT_EQ(datagram.rc.value_or(RcHeaders()).extension_bytes, extension_bytes) << opcode;
    EXPECT_EQ(Decode(datagram), headers) << opcode;
  }
}

// Its sequence numbers wrap after two packets.
class QueuePairTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kFirst = kSequenceSpace - 2;

  void Post(size_t packets) { requester_.Post({std::span(bytes_).first(packets * kMtu)}, now_); }

  static Headers OverTheWire(const Headers& headers) {
    Datagram datagram;
    Encode(headers, datagram);
    return Decode(datagram);
  }

  Headers Lose() { return OverTheWire(requester_.Next(now_).headers); }
  bool Arrive(const Headers& headers) {
    return responder_.OnRequest(headers, kMtu, receives_, now_).has_value();
  }
  bool Carry() { return Arrive(Lose()); }

  Headers Owed() {
    std::vector<std::byte> payload;
    return responder_.Next(payload);
  }

  Kind Answer() {
    EXPECT_TRUE(responder_.owes());
    const Headers answer = OverTheWire(Owed());
    requester_.OnResponse(answer, now_, {});
    return answer.kind;
  }

  std::vector<std::byte> bytes_ = std::vector<std::byte>(size_t{200} * kMtu);
  Time now_ = kStart;
  uint64_t receives_ = 1;
  Requester requester_{kMtu, kFirst};
  Responder responder_{kFirst};
};

TEST_F(QueuePairTest, EverySixtyFourthPacketAndTheLastAreAcknowledged) {
  Post(130);
  std::vector<int> acknowledged;
  for (int packet = 1; packet <= 130; ++packet) {
    EXPECT_FALSE(requester_.PopDone());
    EXPECT_TRUE(Carry());
    if (responder_.owes() && Answer() == Kind::kAck) acknowledged.push_back(packet);
  }
  EXPECT_EQ(acknowledged, (std::vector{64, 128, 130}));
  EXPECT_TRUE(requester_.PopDone());
  EXPECT_EQ(requester_.deadline(), kNever);
  EXPECT_EQ(requester_.next_send(), kNever);
}

TEST_F(QueuePairTest, ASlowSenderAsksInTimeToAvoidATimeout) {
  Post(100);
  for (int packet = 0; packet < 100; ++packet, now_ += kAckTimeout / 10) {
    ASSERT_LT(now_, requester_.deadline());
    Carry();
    if (responder_.owes()) Answer();
  }
}

TEST_F(QueuePairTest, AGapGetsOneNakAndEverythingAfterItIsSentAgain) {
  Post(5);
  EXPECT_TRUE(Carry());
  Lose();
  EXPECT_FALSE(Carry());
  const Headers nak = Owed();
  EXPECT_FALSE(Carry());
  EXPECT_FALSE(responder_.owes());

  requester_.OnResponse(OverTheWire(nak), now_, {});
  for (int packet = 1; packet < 5; ++packet) EXPECT_TRUE(Carry());
  EXPECT_EQ(Answer(), Kind::kAck);
  EXPECT_TRUE(requester_.PopDone());
  EXPECT_EQ(requester_.retransmissions(), 3);
}

TEST_F(QueuePairTest, ALostNakIsRepeatedAfterItsInterval) {
  Post(4);
  Lose();
  Carry();
  Owed();
  now_ += kNakInterval;
  Carry();
  EXPECT_EQ(Answer(), Kind::kSequenceNak);
}

TEST_F(QueuePairTest, AStaleNakIsIgnored) {
  Post(2);
  Carry();
  Carry();
  Answer();
  requester_.OnResponse({.kind = Kind::kSequenceNak, .sequence = kFirst}, now_, {});
  EXPECT_EQ(requester_.next_send(), kNever);
}

TEST_F(QueuePairTest, AfterALostAckTheDuplicateIsAcknowledgedAndNotTakenAgain) {
  receives_ = 2;
  Post(1);
  EXPECT_TRUE(Carry());
  Owed();
  now_ = requester_.deadline();
  EXPECT_EQ(now_ - kStart, Duration(67'108'864));
  EXPECT_TRUE(requester_.OnTimeout(now_));
  EXPECT_FALSE(Carry());
  EXPECT_EQ(Answer(), Kind::kAck);
  EXPECT_TRUE(requester_.PopDone());
}

TEST_F(QueuePairTest, TheEighthTimeoutInARowFailsAndProgressStartsTheCountAgain) {
  Post(1);
  Post(1);
  for (int retry = 0; retry < 7; ++retry) EXPECT_TRUE(requester_.OnTimeout(now_));
  Carry();
  Answer();
  for (int retry = 0; retry < 7; ++retry) EXPECT_TRUE(requester_.OnTimeout(now_));
  EXPECT_FALSE(requester_.OnTimeout(now_));
}

TEST_F(QueuePairTest, WithNoReceiveTheSenderWaitsAndRetriesWithoutLimit) {
  receives_ = 0;
  Post(1);
  for (int retry = 0; retry < 1000; ++retry) {
    ASSERT_FALSE(Carry());
    ASSERT_EQ(Answer(), Kind::kRnrNak);
    ASSERT_EQ(requester_.next_send(), now_ += microseconds(640));
    ASSERT_GT(requester_.deadline(), now_);
  }
  receives_ = 1;
  EXPECT_TRUE(Carry());
}

TEST_F(QueuePairTest, MarksGetAtMostOneCnpInAnInterval) {
  responder_.OnCongestion(now_);
  EXPECT_EQ(Owed().kind, Kind::kCnp);
  responder_.OnCongestion(now_ + kCnpInterval - Duration(1));
  EXPECT_FALSE(responder_.owes());
  responder_.OnCongestion(now_ + kCnpInterval);
  EXPECT_TRUE(responder_.owes());
}

class DcqcnTest : public ::testing::Test {
 protected:
  DcqcnTest() { dcqcn_.OnCnp(kStart); }

  Dcqcn dcqcn_{Rate::Gbps(100)};
};

TEST_F(DcqcnTest, TheFirstCnpHalvesTheRateAndTheNextWaitsForItsInterval) {
  EXPECT_EQ(dcqcn_.Share(kStart), 0.5);
  dcqcn_.OnCnp(kStart + Duration(1));
  EXPECT_EQ(dcqcn_.Share(kStart + kCutInterval - Duration(1)), 0.5);
  EXPECT_NEAR(dcqcn_.Share(kStart + kCutInterval), 0.25, 0.01);
}

TEST_F(DcqcnTest, AlphaDecaysWithoutCnpsSoALaterCutIsGentler) {
  const Time later = kStart + 257 * kAlphaInterval;
  const double before = dcqcn_.Share(later);
  dcqcn_.OnCnp(later);
  EXPECT_NEAR(dcqcn_.Share(later) / before, 1 - std::exp(-1) / 2, 0.001);
}

TEST_F(DcqcnTest, TheTimerGivesFastRecoveryThenAdditiveThenHyperIncrease) {
  Time now = kStart + kIncreaseInterval;
  double target = dcqcn_.Share(now);
  EXPECT_EQ(target, 0.75);
  dcqcn_.OnCnp(now);  // After an increase, so the target comes down to the rate.
  double rate = dcqcn_.Share(now);
  for (const double step : {0.0, kAdditiveStep, kHyperStep, kHyperStep}) {
    target += step;
    rate = (rate + target) / 2;
    EXPECT_DOUBLE_EQ(dcqcn_.Share(now += kIncreaseInterval), rate);
  }
  EXPECT_EQ(dcqcn_.Share(now + std::chrono::hours(100)), 1);
}

TEST_F(DcqcnTest, TheByteCounterRaisesTheRateWithoutTheTimer) {
  dcqcn_.OnSent(kIncreaseBytes - 1, kStart);
  EXPECT_EQ(dcqcn_.Share(kStart), 0.5);
  dcqcn_.OnSent(1, kStart);
  EXPECT_EQ(dcqcn_.Share(kStart), 0.75);
}

TEST_F(DcqcnTest, PacketsArePacedAtTheRate) {
  dcqcn_.OnSent(1000, kStart);
  for (int packet = 0; packet < 100; ++packet) dcqcn_.OnSent(1000, dcqcn_.next_send());
  EXPECT_EQ(dcqcn_.next_send() - kStart, microseconds(16));  // 100 kB at 50 Gb/s.
}

TEST_F(DcqcnTest, EndlessCnpsStopAtTheMinimumRate) {
  Time now = kStart;
  for (int cut = 0; cut < 100; ++cut) dcqcn_.OnCnp(now += kCutInterval);
  EXPECT_EQ(dcqcn_.Share(now), kMinRate);
}

}  // namespace
}  // namespace mprud::sim::rc
