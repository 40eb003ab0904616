#include <gtest/gtest.h>

#include <complex>
#include <cstring>
#include <string>
#include <vector>

#include "frontends/libfabric/protocol.h"
#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

class Atomics : public ::testing::Test {
 protected:
  Atomics() { b.Register(target, FI_REMOTE_READ | FI_REMOTE_WRITE, 7); }

  // Both where the element is aligned, and where it is not.
  template <typename Number>
  void Expect(fi_datatype type, fi_op op, Number old, Number operand, Number wanted,
              Number compared = {}) {
    for (const size_t at : {32, 33}) {
      SCOPED_TRACE(std::to_string(type) + " " + std::to_string(op) + " " + std::to_string(at));
      target.replace(0, 100, 100, '.');
      std::memcpy(&target[at], &old, sizeof old);
      Number found{};
      a.Post([&] {
        return op >= FI_CSWAP ? fi_compare_atomic(a.ep, &operand, 1, nullptr, &compared, nullptr,
                                                  &found, nullptr, to_b, at, 7, type, op, nullptr)
                              : fi_fetch_atomic(a.ep, &operand, 1, nullptr, &found, nullptr, to_b,
                                                at, 7, type, op, nullptr);
      });
      EXPECT_EQ(a.Next().flags, FI_ATOMIC | FI_READ);
      Number left{};
      std::memcpy(&left, &target[at], sizeof left);
      EXPECT_TRUE(found == old && left == wanted);
      EXPECT_TRUE(target[at - 1] == '.' && target[at + sizeof old] == '.');
    }
  }

  int Add(uint64_t address, uint64_t key) {
    const uint32_t one = 1;
    a.Post([&] {
      return fi_atomic(a.ep, &one, 1, nullptr, to_b, address, key, FI_UINT32, FI_SUM, nullptr);
    });
    return a.Next().err;
  }

  std::string target = std::string(kMaxAtomicBytes, 0);
  Node a;
  Node b;
  fi_addr_t to_b = a.Meet(b);
};

TEST_F(Atomics, EachOperationGivesItsResult) {
  Expect<int8_t>(FI_INT8, FI_MIN, 3, -4, -4);
  Expect<uint8_t>(FI_UINT8, FI_MAX, 3, 200, 200);
  Expect<int32_t>(FI_INT32, FI_SUM, INT32_MAX, 1, INT32_MIN);
  Expect<uint16_t>(FI_UINT16, FI_PROD, 65535, 65535, 1);
  Expect<int16_t>(FI_INT16, FI_LOR, 0, 8, 1);
  Expect<float>(FI_FLOAT, FI_LAND, 2, 0, 0);
  Expect<double>(FI_DOUBLE, FI_LXOR, 2, 3, 0);
  Expect<uint32_t>(FI_UINT32, FI_BOR, 12, 10, 14);
  Expect<int64_t>(FI_INT64, FI_BAND, 12, 10, 8);
  Expect<uint64_t>(FI_UINT64, FI_BXOR, 12, 10, 6);
  Expect<long double>(FI_LONG_DOUBLE, FI_ATOMIC_READ, 1.5, 2, 1.5);
  Expect<__uint128_t>(FI_UINT128, FI_SUM, UINT64_MAX, 1, __uint128_t{1} << 64);
  Expect<std::complex<float>>(FI_FLOAT_COMPLEX, FI_PROD, {1, 2}, {3, 4}, {-5, 10});
  Expect<std::complex<double>>(FI_DOUBLE_COMPLEX, FI_ATOMIC_WRITE, {1, 2}, {3, 4}, {3, 4});
  Expect<uint8_t>(FI_UINT8, FI_MSWAP, 0xab, 0xcd, 0xad, 0x0f);
  for (const int32_t compared : {4, 5, 6}) {
    for (const auto& [op, swaps] :
         {std::pair{FI_CSWAP, compared == 5}, std::pair{FI_CSWAP_NE, compared != 5},
          std::pair{FI_CSWAP_LE, compared <= 5}, std::pair{FI_CSWAP_LT, compared < 5},
          std::pair{FI_CSWAP_GE, compared >= 5}, std::pair{FI_CSWAP_GT, compared > 5}}) {
      Expect<int32_t>(FI_INT32, op, 5, 9, swaps ? 9 : 5, compared);
    }
  }
}

// More are open than there are slots for their answers.
TEST_F(Atomics, TheLargestTakeEffectInOrderAndBeforeALaterWrite) {
  size_t count = 0;
  ASSERT_EQ(fi_fetch_atomicvalid(a.ep, FI_UINT16, FI_SUM, &count), 0);
  ASSERT_EQ(2 * count, target.size());
  const std::vector<uint16_t> ones(count + 1, 1);
  std::vector<std::vector<uint16_t>> found(2 * kMaxOpenAtomics, ones);
  const auto add = [&](std::vector<uint16_t>& into, size_t elements) {
    return fi_fetch_atomic(a.ep, ones.data(), elements, nullptr, into.data(), nullptr, to_b, 0, 7,
                           FI_UINT16, FI_SUM, nullptr);
  };
  EXPECT_EQ(add(found[0], count + 1), -FI_EMSGSIZE);
  for (std::vector<uint16_t>& into : found) a.Post([&] { return add(into, count); });
  a.Post([&] { return fi_write(a.ep, "last", 4, nullptr, to_b, 0, 7, nullptr); });
  for (size_t i = 0; i <= found.size(); ++i) ASSERT_EQ(a.Next().err, 0);
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_TRUE(found[i][0] == i && found[i][count - 1] == i && found[i][count] == 1) << i;
  }
  EXPECT_EQ(target.substr(0, 4), "last");
}

TEST_F(Atomics, OneThatTheRegionForbidsFailsAlone) {
  std::string read_only(4, 0);
  fid_mr* region = b.Register(read_only, FI_REMOTE_READ, 8);
  EXPECT_EQ(Add(0, 8), FI_EACCES);
  b.Close(region);
  EXPECT_EQ(Add(0, 8), FI_EKEYREJECTED);
  EXPECT_EQ(Add(target.size() - 3, 7), FI_EACCES);
  EXPECT_EQ(Add(UINT64_MAX - 1, 7), FI_EACCES);
  EXPECT_EQ(read_only + target, std::string(4 + target.size(), 0));
  EXPECT_EQ(Add(target.size() - 4, 7), 0);
  b.CloseEndpoint();
  EXPECT_NE(Add(0, 7), 0);
}

}  // namespace
}  // namespace mprud::fabric::testing
