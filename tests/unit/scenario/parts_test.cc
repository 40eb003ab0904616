// Quantities and topologies: what the reader is built on, and others use directly.

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/random.h"
#include "core/text/quantity.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using Texts = std::initializer_list<std::string_view>;

template <typename T>
void ExpectAllMean(Result<T> (*parse)(std::string_view), Texts texts, T expected) {
  for (const std::string_view text : texts) {
    const Result<T> value = parse(text);
    ASSERT_TRUE(value.ok()) << value.error().message;
    EXPECT_TRUE(*value == expected) << text;
  }
}

template <typename T>
void ExpectAllRefused(Result<T> (*parse)(std::string_view), Texts texts, std::string_view cause) {
  for (const std::string_view text : texts) {
    const Result<T> value = parse(text);
    ASSERT_FALSE(value.ok()) << text;
    EXPECT_NE(value.error().message.find(cause), std::string::npos) << value.error().message;
  }
}

TEST(Quantity, CountsTakeExponentsSeparatorsAndHexadecimal) {
  ExpectAllMean<uint64_t>(ParseCount, {"1000", "1_000", "1e3", "+1E+3", "1000.0", "0x3e8"}, 1000);
}

TEST(Quantity, SeedsKeepAllSixtyFourBits) {
  ExpectAllMean<uint64_t>(ParseCount, {"18446744073709551615", "0xFFFFFFFFFFFFFFFF"}, UINT64_MAX);
  ExpectAllRefused(ParseCount, {"18446744073709551616", "1e20", "1e99999999999999999999"}, "large");
  ExpectAllRefused(ParseCount, {"0x10000000000000000", "0x", "0x1g"}, "hexadecimal");
}

TEST(Quantity, CountsAreWholeAndNotNegative) {
  ExpectAllRefused(ParseCount, {"1.5", "1e-1", "", "many", "3 4", "1__0", "4x"}, "whole number");
  ExpectAllRefused(ParseCount, {"-1", "\u22121"}, "negative");
}

TEST(Quantity, SizesTellPowersOfTenFromPowersOfTwo) {
  ExpectAllMean<uint64_t>(ParseSize, {"1.5MiB", "1.5 mib", "1536KiB", "1572864 B"}, 1'572'864);
  ExpectAllMean<uint64_t>(ParseSize, {"40KB", "40 kB", "40kb", "4e4", ".04\u00a0MB"}, 40'000);
  ExpectAllMean<uint64_t>(ParseSize, {"5GiB"}, uint64_t{5} << 30);
  ExpectAllRefused(ParseSize, {"4K", "1m"}, "powers of ten or of two");
  ExpectAllRefused(ParseSize, {"0.1KiB"}, "whole number of bytes");
  ExpectAllRefused(ParseSize, {"16777216TiB"}, "too large");
  ExpectAllRefused(ParseSize, {"1Mbit", "1us", "MiB", "1b|byte"}, "not a size");
}

TEST(Quantity, RatesTakeTheUsualSpellings) {
  ExpectAllMean(ParseRate,
                {"40Gbps", "40 Gb/s", "40G", "40g", "40 Gbit/s", "40GBPS", "40 GBit/s", "40GbE",
                 "40000Mbps", "0.04Tbps", "4e10bps"},
                Rate::Gbps(40));
}

TEST(Quantity, RatesThatMayMeanBytesOrLackAUnitAreRefused) {
  ExpectAllRefused(ParseRate, {"5GB/s", "5 GBps", "5GB", "5 MB/S"}, "bytes or bits");
  ExpectAllRefused(ParseRate, {"40"}, "no unit");
}

TEST(Quantity, TimesAreExactInEverySpellingOfMicro) {
  ExpectAllMean<Duration>(ParseTime,
                          {"300us", "300 US", "300\u00b5s", "300 \u03bcs", "300\u039cS", "0.3ms",
                           "3e-4 s", "300_000ns", "300 usec"},
                          microseconds(300));
}

TEST(Quantity, OnlyATimeOfZeroMayLackAUnit) {
  ExpectAllMean(ParseTime, {"0", "0.0", "0us"}, Duration::zero());
  ExpectAllRefused(ParseTime, {"5", "0.5"}, "no unit");
  ExpectAllRefused(ParseTime, {"5m", "0 Gbps"}, "not a time");
  ExpectAllRefused(ParseTime, {"0.5ns"}, "nanoseconds");
  ExpectAllRefused(ParseTime, {"1e10s"}, "too long");
}

TEST(Quantity, APercentageEqualsItsFraction) {
  ExpectAllMean(ParseProbability, {"0.7%", "0.7 %", "0.007", "7e-3"}, 0.007);
  ExpectAllMean(ParseProbability, {"1", "100%"}, 1.0);
  ExpectAllRefused(ParseProbability, {"5", "101%", "-0.1", "1e999"}, "out of range");
  ExpectAllRefused(ParseProbability, {"nan", ".inf", "1%%"}, "not a probability");
}

TEST(Quantity, SeparatorsThatDifferBetweenCountriesAreRefused) {
  ExpectAllRefused(ParseSize, {"1,5MiB", "4,096"}, "comma");
  ExpectAllRefused(ParseCount, {"1.000", "250.000"}, "thousands");
}

TEST(Quantity, FormatsInTheUnitThatReadsBest) {
  EXPECT_EQ(FormatSize(0), "0");
  EXPECT_EQ(FormatSize(4097), "4097");
  EXPECT_EQ(FormatSize(40'000), "40KB");
  EXPECT_EQ(FormatSize(3 << 19), "1.5MiB");
  EXPECT_EQ(FormatRate({2'500'000'000}), "2.5Gbps");
  EXPECT_EQ(FormatTime(microseconds(1500)), "1.5ms");
  EXPECT_EQ(FormatTime(microseconds(-2)), "-2us");
  EXPECT_EQ(FormatProbability(0.07), "7%");
}

TEST(Quantity, WhatIsFormattedParsesBackEqual) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const uint64_t value = (random.Next() >> (1 + random.Below(63)) << random.Below(20)) >> 1;
    ExpectAllMean(ParseSize, {FormatSize(value)}, value);
    ExpectAllMean(ParseRate, {FormatRate({value})}, Rate{value});
    ExpectAllMean(ParseTime, {FormatTime(Duration(value))}, Duration(value));
    const double probability = random.Fraction() / static_cast<double>(1 + value % 100'000);
    ExpectAllMean(ParseProbability, {FormatProbability(probability)}, probability);
  }
}

std::string NamesHit(const FaultSpec& fault) {
  const Topology topology = BuildTopology({.spines = 2});
  std::string names;
  for (const uint32_t link : LinksHit(topology, fault)) {
    names += (names.empty() ? "" : " ") + LinkName(topology, link);
  }
  return names;
}

TEST(Topology, HostsFillTheFirstLeafFirst) {
  const Topology topology = BuildTopology({.hosts_per_leaf = 2, .host_rate = Rate::Gbps(10)});
  EXPECT_EQ(topology.hosts, 4U);
  ASSERT_EQ(topology.links.size(), 2U * (4 + 2 * 4));
  EXPECT_EQ(LinkName(topology, 2), "h1-leaf0");
  EXPECT_EQ(LinkName(topology, 5), "leaf1-h2");
  EXPECT_EQ(LinkName(topology, 10), "leaf0-spine1");
  EXPECT_TRUE(topology.links[5].rate == Rate::Gbps(10));
  EXPECT_TRUE(topology.links[10].rate == Rate::Gbps(40));
}

TEST(Topology, AFaultHitsBothDirectionsUnlessItIsOneWay) {
  EXPECT_EQ(NamesHit({.link = "spine1-leaf0"}), "leaf0-spine1 spine1-leaf0");
  EXPECT_EQ(NamesHit({.link = "spine*-leaf0", .one_way = true}), "spine0-leaf0 spine1-leaf0");
  EXPECT_EQ(NamesHit({.node = "h1"}), "h1-leaf1 leaf1-h1");
  EXPECT_EQ(NamesHit({.node = "leaf1", .one_way = true}), "leaf1-h1 leaf1-spine0 leaf1-spine1");
}

TEST(Topology, APauseHitsHostsAndNoLinks) {
  const FaultSpec pause{.kind = FaultKind::kPause, .node = "*1"};
  EXPECT_EQ(HostsHit(BuildTopology({}), pause), std::vector<uint32_t>{1});
  EXPECT_EQ(NamesHit(pause), "");
  EXPECT_TRUE(HostsHit(BuildTopology({}), {.node = "h1"}).empty());
}

TEST(Topology, APatternMustCoverTheWholeName) {
  for (const char* pattern : {"spine11", "*", "spine*", "*11", "s*e*1", "spine11*", "**1"}) {
    EXPECT_TRUE(NameMatches(pattern, "spine11")) << pattern;
  }
  for (const char* pattern : {"spine1", "pine*", "*0", "spine11*1", "*e*e*", ""}) {
    EXPECT_FALSE(NameMatches(pattern, "spine11")) << pattern;
  }
}

}  // namespace
}  // namespace mprud::sim
