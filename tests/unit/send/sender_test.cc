// The sending half alone, told by hand what a receiver would report.

#include "core/transport/send/sender.h"

#include <chrono>
#include <vector>

#include "tests/support/half.h"

namespace mprud::test {
namespace {

class SenderTest : public HalfTest {
 protected:
  static constexpr size_t kOneSegment = 500;

  Part Send(size_t size) {
    const Part part = Register(Pattern(size, size));
    sender_.Post(Make(Event::Kind::kSent, part));
    return part;
  }

  std::vector<Packet> Turn() {
    now_ += std::chrono::microseconds(1);
    sender_.Service(false, now_);
    return TakeSent();
  }

  // The counts are from the first number of each kind.
  struct Told {
    uint32_t segments = 0;
    uint32_t delivered = 0;
    uint32_t chunks = 0;
    uint32_t limit = kCredit;
    Code refusal = Code::kOk;
    std::vector<uint32_t> beyond_gap;  // Segments.
    std::vector<wire::Grant> grants;
  };

  bool Report(const Told& told) {
    for (const wire::Grant& grant : told.grants) granted_ += grant.count;
    wire::ReportWriter writer;
    writer.Begin({.number = kFirst + ++reports_,
                  .segments = kFirst + told.segments,
                  .segment_limit = kFirst + told.limit,
                  .chunks = kFirst + told.chunks,
                  .granted = kFirst + granted_,
                  .delivered = kFirst + told.delivered,
                  .wish = sender_.position().numbers.wish,
                  .flags = wire::RefusalFlags(told.refusal)},
                 kMtu);
    wire::SegmentSet arrived(SegmentNumber::First(kFirst) + told.segments);
    arrived.Reserve();
    for (const uint32_t one : told.beyond_gap) arrived.Insert(SegmentNumber::First(kFirst) + one);
    writer.AddWords(wire::kSegmentWords, arrived, arrived.end());
    for (const wire::Grant& grant : told.grants) writer.Add(wire::kGrants, grant);
    writer.Finish();
    now_ += std::chrono::microseconds(10);
    return sender_.OnReport(wire::DecodeReport(writer.part(0)).value_or(wire::ReportPart{}), 0,
                            now_);
  }

  uint32_t reports_ = 0;
  uint32_t granted_ = 0;
  Sender sender_{shared_->sending, ties_, wire::kRequests, kStart, now_};
};

TEST_F(SenderTest, TinyMessagesShareADatagramAndEndOnlyWhenDelivered) {
  for (const size_t size : {1, 2, 3}) Send(size);
  EXPECT_EQ(Only(Kind::kSegment, Turn()).size(), 1);
  ASSERT_TRUE(Report({.segments = 1}));
  EXPECT_TRUE(TakeEvents().empty());
  ASSERT_TRUE(Report({.segments = 1, .delivered = 2}));
  const std::vector<Event> events = TakeEvents();
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[1].size, 2);
  EXPECT_TRUE(sender_.has_undelivered());
}

TEST_F(SenderTest, SendsNoSegmentBeyondTheReceiversLimit) {
  for (uint32_t i = 0; i < kCredit + 4; ++i) Send(kOneSegment);
  EXPECT_EQ(Only(Kind::kSegment, Turn()).size(), kCredit);
  ASSERT_TRUE(Report({.segments = kCredit}));
  EXPECT_TRUE(Only(Kind::kSegment, Turn()).empty());
  ASSERT_TRUE(Report({.segments = kCredit, .limit = kCredit + 3}));
  EXPECT_EQ(Only(Kind::kSegment, Turn()).size(), 3);
}

TEST_F(SenderTest, ALargeMessageWaitsForItsGrantAndFeedsTheLaneInTheOrderOfItsSlots) {
  const Part message = Send(20 * kMtu + 7);
  const std::vector<Packet> first = Turn();
  EXPECT_EQ(Only(Kind::kSegment, first).size(), 1);
  EXPECT_TRUE(Only(Kind::kChunk, first).empty());

  ASSERT_TRUE(Report({.segments = 1, .grants = {{kFirst, kFirst, 55, 66, 3, 0, 1}}}));
  const std::vector<Packet> chunks = Only(Kind::kChunk, Turn());
  ASSERT_EQ(chunks.size(), 3);
  for (size_t slot = 0; slot < chunks.size(); ++slot) {
    EXPECT_EQ(chunks[slot].q_key, 66);
    EXPECT_TRUE(std::ranges::equal(chunks[slot].payload,
                                   message.bytes.subspan(7 + (2 - slot) * kMtu, kMtu)));
  }
}

TEST_F(SenderTest, AChunkThatIsGrantedNoLaneGoesInTwoPieces) {
  Send(20 * kMtu);
  Turn();
  ASSERT_TRUE(Report(
      {.segments = 1, .grants = {{.chunk = kFirst, .count = 2, .lane = wire::Grant::kNoLane}}}));
  EXPECT_EQ(Only(Kind::kPiece, Turn()).size(), 4);
}

TEST_F(SenderTest, SilenceBringsFewerAndFewerProbesAndNoRepair) {
  Send(kOneSegment);
  Turn();
  size_t probes = 0;
  for (int i = 0; i < 20; ++i) {
    now_ += std::chrono::milliseconds(1);
    const std::vector<Packet> sent = Turn();
    probes += Only(Kind::kProbe, sent).size();
    EXPECT_TRUE(Only(Kind::kSegment, sent).empty());
  }
  EXPECT_GE(probes, 4 * kPaths);
  EXPECT_LT(probes, 20 * kPaths) << "rounds back off";
}

TEST_F(SenderTest, ASegmentThatIsOvertakenOnItsOwnPathIsSentAgain) {
  for (int i = 0; i < 3; ++i) Send(kOneSegment);
  const std::vector<Packet> sent = Only(Kind::kSegment, Turn());
  ASSERT_EQ(sent.size(), 3);
  ASSERT_EQ(sent[1].header().path, sent[2].header().path);
  ASSERT_TRUE(Report({.segments = 1, .delivered = 1, .beyond_gap = {2}}));
  const std::vector<Packet> repairs = Only(Kind::kSegment, Turn());
  ASSERT_EQ(repairs.size(), 1);
  EXPECT_EQ(repairs[0].body<wire::Segment>().number, kFirst + 1);
}

TEST_F(SenderTest, AReportOfWhatCannotHaveHappenedMakesNoSense) {
  Send(20 * kMtu);
  Turn();
  EXPECT_FALSE(Report({.segments = 1, .delivered = 1}));
  EXPECT_FALSE(Report({.segments = 1, .grants = {{kFirst, kFirst, 55, 66, 21, 0, 0}}}));
  EXPECT_TRUE(TakeEvents().empty());
}

TEST_F(SenderTest, AWriteFailsIfAnyOfItsPartsIsRefused) {
  const std::array parts{Register(Bytes(kOneSegment)), Register(Bytes(kOneSegment))};
  Fifo<Operation> made;
  ASSERT_TRUE(MakeWork(shared_->operations.posted, {},
                       {.kind = Work::Kind::kWrite, .parts = parts, .key = 1}, made)
                  .ok());
  while (!made.empty()) sender_.Post(made.Pop());
  Send(kOneSegment);
  Turn();
  ASSERT_TRUE(Report({.segments = 3, .refusal = Code::kWrongKey}));
  ASSERT_TRUE(Report({.segments = 3, .delivered = 3}));
  const std::vector<Event> events = TakeEvents();
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].code, Code::kWrongKey);
  EXPECT_EQ(events[1].code, Code::kOk);
}

}  // namespace
}  // namespace mprud::test
