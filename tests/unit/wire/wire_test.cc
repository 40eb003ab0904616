// Offers and reports survive the smallest MTU, and damaged ones are refused.

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "core/base/random.h"
#include "core/wire/offer.h"
#include "core/wire/report.h"

namespace mprud::wire {
namespace {

Offer OfferOf(uint32_t contacts, size_t private_bytes) {
  Offer offer{.terms = {0xfffffff0, 1024, 33}, .paths = kMaxPaths};
  for (uint32_t i = 0; i < contacts; ++i) {
    offer.contacts.push_back({{verbs::GidFromIpv4(0x0a000000 + i), static_cast<uint16_t>(i + 1)},
                              static_cast<uint8_t>(i % 3),
                              100 + i});
  }
  for (size_t i = 0; i < private_bytes; ++i) {
    offer.private_data.push_back(static_cast<std::byte>(i));
  }
  return offer;
}

Connect ConnectFor(Bytes offer, uint32_t fragment) {
  return {.offer_bytes = static_cast<uint16_t>(offer.size()),
          .fragment = static_cast<uint8_t>(fragment)};
}

TEST(OfferTest, SurvivesFragmentsInAnyOrderAndRepeated) {
  Random random(1);
  for (uint32_t contacts = 1; contacts <= kMaxPaths; ++contacts) {
    const Offer offer = OfferOf(contacts, contacts * kMaxPrivateData / kMaxPaths);
    const std::vector<std::byte> bytes = EncodeOffer(offer);
    OfferAssembler assembler;
    for (IndexSet missing = IndexSet::Below(FragmentCount(bytes.size())); !missing.empty();) {
      ASSERT_FALSE(assembler.complete());
      const auto index = static_cast<uint32_t>(random.Below(FragmentCount(bytes.size())));
      const Bytes fragment = FragmentOf(bytes, index);
      ASSERT_LE(sizeof(Header) + sizeof(Connect) + fragment.size(), kMinMtu);
      ASSERT_TRUE(assembler.Add(ConnectFor(bytes, index), fragment));
      missing.Erase(index);
    }
    ASSERT_TRUE(assembler.complete());
    const std::optional<Offer> decoded = DecodeOffer(assembler.bytes());
    ASSERT_TRUE(decoded);
    EXPECT_TRUE(std::ranges::equal(BytesOf(decoded->terms), BytesOf(offer.terms)));
    EXPECT_EQ(decoded->paths, offer.paths);
    EXPECT_EQ(decoded->contacts, offer.contacts);
    EXPECT_EQ(decoded->private_data, offer.private_data);
  }
}

TEST(OfferTest, OneCutShortIsRefused) {
  const std::vector<std::byte> bytes = EncodeOffer(OfferOf(3, 0));
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_FALSE(DecodeOffer(Bytes(bytes).first(length))) << length;
  }
}

TEST(OfferTest, AFieldOutOfRangeIsRefused) {
  std::vector<Offer> offers(6, OfferOf(2, 0));
  offers[0].terms.mtu = kMinMtu - 1;
  offers[1].terms.mtu = kMaxMtu + 1;
  offers[2].paths = kMaxPaths + 1;
  offers[3].paths = 1;
  offers[4].contacts.clear();
  offers[5].private_data.resize(kMaxPrivateData + 1);
  for (size_t i = 0; i < offers.size(); ++i) EXPECT_FALSE(DecodeOffer(EncodeOffer(offers[i]))) << i;
}

TEST(OfferTest, AFragmentThatDoesNotFitTheOthersIsRefused) {
  const std::vector<std::byte> bytes = EncodeOffer(OfferOf(20, 0));
  const std::vector<std::byte> longer = EncodeOffer(OfferOf(40, 0));
  OfferAssembler assembler;
  ASSERT_TRUE(assembler.Add(ConnectFor(bytes, 0), FragmentOf(bytes, 0)));
  EXPECT_FALSE(assembler.Add(ConnectFor(longer, 3), FragmentOf(longer, 3)));
  EXPECT_FALSE(assembler.Add(ConnectFor(bytes, 1), FragmentOf(bytes, 1).subspan(1)));
  EXPECT_FALSE(assembler.Add(ConnectFor(bytes, 9), FragmentOf(bytes, 1)));
  EXPECT_FALSE(OfferAssembler::IsPlausible({.offer_bytes = UINT16_MAX}, FragmentOf(bytes, 0)));
  EXPECT_FALSE(assembler.complete());
}

constexpr ChunkNumber kFirst = ChunkNumber::First(0xffffff9d);

// The first chunk is missing, and each of the others has arrived by that chance.
ChunkSet Arrivals(double chance, int64_t span = ChunkSet::kSpan) {
  Random random(2);
  ChunkSet set(kFirst);
  for (ChunkNumber n = kFirst + 1; n < kFirst + span; ++n) {
    if (random.Chance(chance)) set.Insert(n);
  }
  return set;
}

void WriteReport(ReportWriter& writer, const ChunkSet& arrived, uint32_t grants, uint32_t mtu) {
  writer.Begin({.number = 7, .chunks = kFirst.wire(), .flags = Summary::kNoWish}, mtu);
  writer.AddWords(kChunkWords, arrived, arrived.end());
  writer.Add(kLanes, LaneState{.lane = 3, .consumed = 99});
  writer.Add(kArrivals, Arrival{.type = Type::kProbe, .name = 55});
  for (uint32_t i = 0; i < grants; ++i) writer.Add(kGrants, Grant{.chunk = i});
  writer.Finish();
}

void ExpectRoundTrip(const ReportWriter& writer, const ChunkSet& arrived, uint32_t mtu) {
  ChunkSet heard(kFirst);
  uint32_t grants = 0;
  size_t others = 0;
  bool words_complete = false;
  for (uint32_t index = 0; index < writer.parts(); ++index) {
    ASSERT_LE(sizeof(Header) + writer.part(index).size(), mtu);
    const std::optional<ReportPart> part = DecodeReport(writer.part(index));
    ASSERT_TRUE(part);
    EXPECT_EQ(part->summary.number, 7);
    EXPECT_EQ(part->summary.part, index);
    EXPECT_NE(part->summary.flags & Summary::kNoWish, 0);
    EXPECT_EQ((part->summary.flags & Summary::kLastPart) != 0, index + 1 == writer.parts());
    EXPECT_FALSE(words_complete && part->chunk_words.size() > 0);
    words_complete = (part->summary.flags & Summary::kWordsComplete) != 0;
    MergeWords(part->chunk_words, kFirst, heard.limit(), heard);
    for (size_t i = 0; i < part->lanes.size(); ++i, ++others) {
      EXPECT_EQ(part->lanes[i].consumed, 99);
    }
    for (size_t i = 0; i < part->arrivals.size(); ++i, ++others) {
      EXPECT_EQ(part->arrivals[i].name, 55);
    }
    for (size_t i = 0; i < part->grants.size(); ++i) ASSERT_EQ(part->grants[i].chunk, grants++);
  }
  EXPECT_TRUE(words_complete);
  EXPECT_EQ(others, 2);
  EXPECT_EQ(grants, ReportWriter::kMaxGrants);
  for (ChunkNumber n = kFirst; n < heard.limit(); ++n) {
    ASSERT_EQ(heard.Contains(n), arrived.Contains(n)) << n - kFirst;
  }
}

TEST(ReportTest, AWholeWindowSurvivesInPartsThatFitAnyMtu) {
  ReportWriter writer;
  for (const uint32_t mtu : {kMinMtu, 2 * kMinMtu, 4 * kMinMtu, 4096U, kMaxMtu}) {
    for (const double chance : {0.0, 0.01, 0.5, 0.99, 1.0}) {
      SCOPED_TRACE(::testing::Message() << "MTU " << mtu << ", chance " << chance);
      const ChunkSet arrived = Arrivals(chance, ChunkSpan(mtu));
      WriteReport(writer, arrived, ReportWriter::kMaxGrants, mtu);
      ExpectRoundTrip(writer, arrived, mtu);
    }
  }
}

TEST(ReportTest, OneGapInAFullWindowFitsOneSmallDatagram) {
  ReportWriter writer;
  WriteReport(writer, Arrivals(1), 1, kMinMtu);
  EXPECT_EQ(writer.parts(), 1);
}

TEST(ReportTest, AnyOtherLengthIsRefused) {
  ReportWriter writer;
  WriteReport(writer, Arrivals(1), 2, kMinMtu);
  const Bytes part = writer.part(0);
  std::vector<std::byte> bytes(part.begin(), part.end());
  bytes.resize(kMinMtu);
  for (size_t length = 0; length <= bytes.size(); ++length) {
    EXPECT_EQ(DecodeReport(Bytes(bytes).first(length)).has_value(), length == part.size());
  }
}

TEST(ReportTest, WordsCannotAcknowledgeWhatWasNeverSent) {
  const Word everything{0, UINT16_MAX, UINT32_MAX, UINT32_MAX};
  ChunkSet heard(kFirst);
  EXPECT_EQ(MergeWords(Records<Word>(BytesOf(everything)), kFirst, kFirst + 100, heard), 100);
  heard.Advance();
  EXPECT_EQ(heard.base(), kFirst + 100);
}

}  // namespace
}  // namespace mprud::wire
