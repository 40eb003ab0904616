// Both halves of a queue pair with selective repeat, with no fabric.

#include "sim/baseline/selective.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {
namespace {

using std::chrono::microseconds;

// Packets leave 1 us apart, and their sequence numbers wrap after two.
class SelectiveTest : public ::testing::Test {
 protected:
  static constexpr uint32_t kPacketBytes = 256;
  static constexpr uint64_t kFirst = kSequenceSpace - 2;

  void Post(size_t packets) {
    requester_.Post({std::span(bytes_).first(packets * kPacketBytes)}, now_);
  }

  static Headers OverTheWire(const Headers& headers) {
    Datagram datagram;
    Encode(headers, datagram);
    return Decode(datagram);
  }

  Headers Send() { return OverTheWire(requester_.Next(now_ += microseconds(1)).headers); }

  // Returns where in the message it has landed, in packets.
  std::optional<uint64_t> Arrive(const Headers& headers) {
    const auto landing = responder_.OnRequest(headers, kPacketBytes, receives_, now_);
    if (responder_.owes()) {
      std::vector<std::byte> runs;
      const Headers answer = OverTheWire(responder_.Next(runs));
      requester_.OnResponse(answer, now_, runs);
    }
    return landing ? std::optional(landing->offset / kPacketBytes) : std::nullopt;
  }

  void CarryAllBut(std::set<uint64_t> lost) {
    while (requester_.next_send() != kNever) {
      const Headers headers = Send();
      if (lost.erase(headers.offset / kPacketBytes) == 0) Arrive(headers);
    }
  }

  std::vector<std::byte> bytes_ = std::vector<std::byte>(size_t{100} * kPacketBytes);
  Time now_{microseconds(10)};
  uint64_t receives_ = 9;
  SelectiveRequester requester_{kPacketBytes, kFirst};
  SelectiveResponder responder_{kPacketBytes, kFirst};
};

TEST_F(SelectiveTest, PacketsLandInAnyOrderAndOnlyOnce) {
  Post(3);
  const std::vector<Headers> packets = {Send(), Send(), Send()};
  EXPECT_EQ(Arrive(packets[2]), 2);
  EXPECT_EQ(Arrive(packets[2]), std::nullopt);
  EXPECT_EQ(Arrive(packets[0]), 0);
  EXPECT_FALSE(requester_.PopDone());
  EXPECT_EQ(Arrive(packets[1]), 1);
  EXPECT_TRUE(requester_.PopDone());
  EXPECT_EQ(requester_.next_send(), kNever);
  EXPECT_EQ(requester_.deadline(), kNever);
}

TEST_F(SelectiveTest, OnlyWhatWasLostIsSentAgain) {
  Post(100);
  CarryAllBut({1, 2, 40});
  EXPECT_TRUE(requester_.PopDone());
  EXPECT_EQ(requester_.retransmissions(), 3);
}

TEST_F(SelectiveTest, ALostTailCostsMicrosecondsOnceTheRoundTripIsKnown) {
  Post(70);
  CarryAllBut({69});
  EXPECT_EQ(requester_.deadline() - now_, kLeastTimeout);
  for (int probe = 0; probe < 2; ++probe) {
    EXPECT_TRUE(requester_.OnTimeout(now_ = requester_.deadline()));
    CarryAllBut({});
    if (requester_.PopDone()) return;
  }
  ADD_FAILURE() << "the probes did not find the loss";
}

TEST_F(SelectiveTest, TheTimeoutDoublesUpToThatOfRcAndThenTheRetriesRunOut) {
  Post(1);
  Send();
  std::vector<Duration> waits;
  do {
    waits.push_back(requester_.deadline() - now_);
  } while (requester_.OnTimeout(now_ = requester_.deadline()));
  std::vector<Duration> expected(7 + kRetryCount + 1, kAckTimeout);
  for (int doublings = 0; doublings < 7; ++doublings) {
    expected[doublings] = kFirstTimeout * (1 << doublings);
  }
  EXPECT_EQ(waits, expected);
}

TEST_F(SelectiveTest, WithNoReceiveTheSenderWaitsAndTriesAgain) {
  receives_ = 0;
  Post(1);
  EXPECT_EQ(Arrive(Send()), std::nullopt);
  EXPECT_EQ(requester_.next_send(), now_ += kRnrDelay);
  receives_ = 1;
  EXPECT_EQ(Arrive(Send()), 0);
}

}  // namespace
}  // namespace mprud::sim::rc
