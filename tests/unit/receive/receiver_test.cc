// The receiving half alone, given segments and pieces that were made by hand.

#include "core/transport/receive/receiver.h"

#include <chrono>
#include <vector>

#include "tests/support/half.h"

namespace mprud::test {
namespace {

class ReceiverTest : public HalfTest {
 protected:
  void TearDown() override { receiver_.Cancel(Code::kCancelled); }

  Part Receive(size_t capacity) {
    const Part part = Register(Bytes(capacity));
    receives_.Push(Make(Event::Kind::kReceived, part));
    return part;
  }

  // The first segment of a send that has `front` and then so many chunks.
  bool Announce(uint32_t number, const Bytes& front, uint32_t chunks = 0) {
    Bytes body(sizeof(wire::Segment) + sizeof(wire::Record) + front.size());
    const auto size = static_cast<uint32_t>(front.size());
    std::byte* out =
        wire::Put(body.data(), wire::Segment{kFirst + number, size, size + chunks * kMtu});
    std::ranges::copy(front, wire::Put(out, wire::Record{wire::Verb::kSend}));
    return receiver_.OnSegment({wire::Type::kSegment}, body, false, now_);
  }

  // Takes turns until a report is due, and returns the latest.
  wire::ReportPart Report() {
    receiver_.Service(now_);
    now_ += std::chrono::microseconds(10);
    receiver_.Service(now_);
    const std::vector<Packet> reports = Only(Kind::kReport, TakeSent());
    if (!reports.empty()) report_ = reports.back().payload;
    return wire::DecodeReport(wire::Bytes(report_).subspan(sizeof(wire::Header)))
        .value_or(wire::ReportPart{});
  }

  Bytes report_ = Bytes(sizeof(wire::Header));
  ReceiveQueue receives_;
  Matcher matcher_{shared_->operations, routes_.local(), receives_, nullptr};
  Receiver receiver_{shared_->receiving, ties_, wire::kRequests, kStart, {matcher_, nullptr}};
};

TEST_F(ReceiverTest, DeliversInOrderWhatArrivesOutOfIt) {
  const Part first = Receive(10);
  const Part second = Receive(10);
  ASSERT_TRUE(Announce(1, Pattern(10, 2)));
  const wire::ReportPart gap = Report();
  EXPECT_EQ(gap.summary.segments, kFirst);
  EXPECT_EQ(gap.segment_words.size(), 1);
  EXPECT_TRUE(TakeEvents().empty());

  ASSERT_TRUE(Announce(0, Pattern(10, 1)));
  EXPECT_EQ(Report().summary.delivered, kFirst + 2);
  EXPECT_EQ(TakeEvents().size(), 2);
  EXPECT_TRUE(std::ranges::equal(first.bytes, Pattern(10, 1)));
  EXPECT_TRUE(std::ranges::equal(second.bytes, Pattern(10, 2)));
}

TEST_F(ReceiverTest, ASecondCopyOfASegmentTakesNoReceive) {
  Receive(10);
  Receive(10);
  ASSERT_TRUE(Announce(0, Bytes(10)) && Announce(0, Bytes(10)));
  EXPECT_EQ(Report().summary.duplicates, 1);
  EXPECT_EQ(TakeEvents().size(), 1);
}

TEST_F(ReceiverTest, AMessageWithNoReceiveIsParkedAndItsSenderToldToWait) {
  ASSERT_TRUE(Announce(0, Pattern(10, 1)));
  const wire::Summary waiting = Report().summary;
  EXPECT_EQ(waiting.segments, kFirst + 1);
  EXPECT_EQ(waiting.delivered, kFirst);
  EXPECT_EQ(waiting.held, 1);
  const Part late = Receive(10);
  EXPECT_EQ(Report().summary.held, 0);
  EXPECT_TRUE(std::ranges::equal(late.bytes, Pattern(10, 1)));
  EXPECT_EQ(shared_->buffers.in_use(), 0);
}

TEST_F(ReceiverTest, AnAnnouncementIsGrantedSlotsInTheBufferUntilTheReceiveIsCancelled) {
  const Part buffer = Receive(20 * kMtu);
  ASSERT_TRUE(Announce(0, {}, 20));
  const wire::ReportPart report = Report();
  uint32_t next = kFirst;
  for (size_t i = 0; i < report.grants.size(); ++i) {
    EXPECT_EQ(report.grants[i].chunk, next);
    EXPECT_TRUE(wire::IsLaneKey(report.grants[i].q_key));
    next += report.grants[i].count;
  }
  EXPECT_EQ(next, kFirst + 20);
  EXPECT_TRUE(host_.nic().ReceivePointsInto(buffer.bytes));

  receiver_.Cancel(Code::kPeerReset);
  EXPECT_FALSE(host_.nic().ReceivePointsInto(buffer.bytes));
  EXPECT_EQ(TakeEvents().at(0).code, Code::kPeerReset);
}

TEST_F(ReceiverTest, ARefusalStandsInEveryReportUntilTheSenderKnowsOfIt) {
  Receive(4);
  ASSERT_TRUE(Announce(0, Bytes(10)));
  EXPECT_EQ(wire::RefusalIn(Report().summary.flags), Code::kTruncated);
  EXPECT_TRUE(TakeEvents().empty());
  ASSERT_TRUE(receiver_.OnProbe(wire::BytesOf(wire::Probe{.completed = kFirst + 1}), 0, now_));
  EXPECT_EQ(wire::RefusalIn(Report().summary.flags), Code::kOk);
  EXPECT_EQ(TakeEvents().at(0).code, Code::kTruncated);
}

TEST_F(ReceiverTest, APieceThatWasNeverGrantedMakesNoSense) {
  Bytes body(sizeof(wire::Piece) + wire::kPieceHeaderBytes);
  wire::Put(body.data(), wire::Piece{kFirst, 1});
  EXPECT_FALSE(receiver_.OnPiece(body, 0, false, now_));
}

}  // namespace
}  // namespace mprud::test
