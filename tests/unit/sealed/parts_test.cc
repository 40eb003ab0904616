// The cipher, the derivation of keys, the replay window and the cookies, each alone.

#include <gtest/gtest.h>

#include <set>
#include <string>

#include "backends/sealed/cookies.h"
#include "backends/sealed/direction.h"
#include "backends/sealed/gcm.h"
#include "backends/sealed/hkdf.h"
#include "backends/sealed/replay_window.h"
#include "core/base/random.h"
#include "tests/support/host.h"

namespace mprud::sealed {
namespace {

std::string Hex(wire::Bytes bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    for (const int shift : {4, 0}) {
      text += "0123456789abcdef"[std::to_integer<int>(byte) >> shift & 15];
    }
  }
  return text;
}

// Cases 13 and 14 of the GCM specification, whose keys and nonces are zeros.
TEST(Gcm, BothLibrariesGiveThePublishedValues) {
  for (const auto make : {MakeGcm, MakePortableGcm}) {
    const std::unique_ptr<Gcm> gcm = make({});
    test::Bytes block(16);
    EXPECT_EQ(Hex(wire::BytesOf(gcm->Seal(0, {}, {}, block.data()))),
              "530f8afbc74536b9a963b4f1c4cb738b");
    EXPECT_EQ(Hex(wire::BytesOf(gcm->Seal(0, {}, block, block.data()))),
              "d0d1c8a799996bf0265b98b5d48ab919");
    EXPECT_EQ(Hex(block), "cea7403d4d606b6e074ec5d3baf39d18");
  }
}

TEST(Gcm, EachLibraryOpensWhatTheOtherSealedAndNothingElse) {
  const Key key{1, 2, 3};
  const std::array ciphers = {MakeGcm(key), MakePortableGcm(key)};
  const test::Bytes associated = test::Pattern(32, 1);
  for (const size_t size : {0, 1, 15, 16, 17, 255, 769, 4064, 16288}) {
    for (const size_t sealer : {0, 1}) {
      const test::Bytes clear = test::Pattern(size, size);
      const uint64_t counter = (uint64_t{1} << 47) + size;
      test::Bytes sealed(size);
      const wire::Block tag = ciphers[sealer]->Seal(counter, associated, clear, sealed.data());
      const auto opens = [&](uint64_t number, wire::Bytes with, test::Bytes bytes) {
        return ciphers[1 - sealer]->Open(number, with, bytes, tag) && bytes == clear;
      };
      EXPECT_TRUE(opens(counter, associated, sealed)) << size;
      EXPECT_FALSE(opens(counter + 1, associated, sealed)) << size;
      EXPECT_FALSE(opens(counter, test::Pattern(32, 2), sealed)) << size;
      if (size == 0) continue;
      sealed.back() ^= std::byte{1};
      EXPECT_FALSE(ciphers[1 - sealer]->Open(counter, associated, sealed, tag)) << size;
    }
  }
}

// The first is case 1 of RFC 5869. The second is what Python's hmac gives.
TEST(Hkdf, GivesThePublishedValues) {
  Hkdf hkdf;
  const std::array<uint8_t, 13> salt = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const Key key = hkdf.Extract(wire::BytesOf(salt), test::Bytes(22, std::byte{0x0b}));
  EXPECT_EQ(Hex(wire::BytesOf(key)),
            "077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5");
  EXPECT_EQ(Hex(wire::BytesOf(hkdf.Expand(key, "label", {BytesOfText("part")}))),
            "069f03020dc2057abff6f17117fba4f7f233a741c4e7c166d89f822b3269b0be");
}

TEST(Direction, ChangesItsKeyAndStillOpensStragglers) {
  Hkdf hkdf;
  Direction out(hkdf, {7}, 2);
  Direction in(hkdf, {7}, 2);
  Direction unchanging(hkdf, {7}, 22);
  const test::Bytes clear = test::Pattern(40, 1);
  for (const uint64_t counter : {0, 40, 3, 4, 39, 5}) {
    auto header = wire::SealHeader::Of(wire::SealKind::kPlain, 0, counter, 9);
    test::Bytes sealed(clear.size());
    out.Seal(header, {}, {}, clear, sealed.data());
    test::Bytes copy = sealed;
    EXPECT_EQ(unchanging.Open(header, {}, {}, copy), counter < 4) << counter;
    EXPECT_TRUE(in.Open(header, {}, {}, sealed) && sealed == clear) << counter;
  }
}

TEST(ReplayWindow, NeverTakesACounterTwiceAndRefusesOnlyTheOld) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    ReplayWindow window;
    std::set<uint64_t> seen;
    uint64_t floor = 0;
    const uint64_t reach = uint64_t{1} << (2 * seed);
    for (int i = 0; i < 4000; ++i) {
      const uint64_t end = window.end();
      const uint64_t counter = random.Chance(0.5)    ? end
                               : random.Chance(0.01) ? end + random.Below(reach)
                                                     : end - random.Below(std::min(end, reach) + 1);
      if (seen.contains(counter)) {
        ASSERT_FALSE(window.IsFresh(counter)) << counter;
      } else if (counter >= floor && counter + ReplayWindow::kWidth >= end) {
        ASSERT_TRUE(window.IsFresh(counter)) << counter;
      }
      if (!window.IsFresh(counter)) continue;
      window.Insert(counter);
      seen.insert(counter);
      if (!random.Chance(0.001)) continue;
      window.Collapse();
      floor = window.end();
    }
    for (const uint64_t counter : seen) ASSERT_FALSE(window.IsFresh(counter)) << counter;
  }
}

TEST(Cookies, OneIsGoodForOneRequestOfOneLifeUntilThatIsOver) {
  Hkdf hkdf;
  Cookies cookies(hkdf, {1});
  const wire::Block salt{1};
  const wire::Cookie first = cookies.Give(salt);
  const wire::Cookie second = cookies.Give(salt);
  EXPECT_TRUE(cookies.IsGood(first, salt) && cookies.IsGood(second, salt));
  EXPECT_FALSE(cookies.IsGood(first, {2}));
  EXPECT_FALSE(cookies.IsGood({second.serial, first.tag}, salt));
  EXPECT_FALSE(Cookies(hkdf, {2}).IsGood(first, salt));

  cookies.Spend(IdOf(salt));
  EXPECT_FALSE(cookies.IsGood(first, salt) || cookies.IsGood(second, salt));
  for (uint64_t id = 100; id < 100 + 2 * Cookies::kRemembered; ++id) cookies.Spend(id);
  EXPECT_FALSE(cookies.IsGood(first, salt) || cookies.IsGood(second, salt));
  EXPECT_TRUE(cookies.IsGood(cookies.Give(salt), salt));
}

}  // namespace
}  // namespace mprud::sealed
