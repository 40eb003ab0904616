#include "core/verbs/address.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace mprud::verbs {
namespace {

TEST(Grh, RubbishBeforeAnIpv4HeaderIsIgnored) {
  const Grh sent{GidFromIpv4(0x0a000001), GidFromIpv4(0x0a000102), 0x63};
  std::array<std::byte, kGrhBytes> area{};
  for (int rubbish = 0; rubbish < 256; ++rubbish) {
    std::ranges::fill(area, static_cast<std::byte>(rubbish));
    WriteGrh(sent, 4096, area);
    EXPECT_EQ(ParseGrh(area), sent) << rubbish;
  }
}

TEST(Grh, Ipv4FieldsStandWhereRoceV2PutsThem) {
  std::array<std::byte, kGrhBytes> area{};
  WriteGrh({GidFromIpv4(0x0a000001), GidFromIpv4(0x0b000002), 3}, 0, area);
  EXPECT_EQ(area[21], std::byte{3});
  EXPECT_EQ(area[32], std::byte{0x0a});
  EXPECT_EQ(area[36], std::byte{0x0b});
}

TEST(Grh, AnIpv6SourceThatResemblesAnIpv4HeaderIsStillIpv6) {
  Grh sent{.source = {0xfd}, .destination = {0xfd, 1}, .traffic_class = 0xa2};
  sent.source[12] = 0x45;
  std::array<std::byte, kGrhBytes> area{};
  WriteGrh(sent, 100, area);
  EXPECT_EQ(ParseGrh(area), sent);
}

TEST(Grh, AnEmptyAreaIsNoHeader) {
  EXPECT_EQ(ParseGrh(std::array<std::byte, kGrhBytes>{}), std::nullopt);
}

}  // namespace
}  // namespace mprud::verbs
