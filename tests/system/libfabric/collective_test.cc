#include <gtest/gtest.h>
#include <rdma/fi_collective.h>

#include <array>
#include <functional>
#include <vector>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

// Five, so that the tree is not full. The parameter is a member's number of elements.
class Group : public ::testing::TestWithParam<size_t> {
 protected:
  static constexpr size_t kSize = 5;

  struct Member : Node {
    fid_eq* events = nullptr;
    fid_av_set* set = nullptr;
    fid_mc* group = nullptr;
    std::vector<uint32_t> data;
    std::vector<uint32_t> result;
    uint32_t rank = 0;
  };

  void SetUp() override {
    for (uint32_t rank = 0; Member & member : members) {
      member.rank = rank++;
      fi_eq_attr attributes = {.wait_obj = FI_WAIT_UNSPEC};
      ASSERT_EQ(fi_eq_open(member.fabric, &attributes, &member.events, nullptr), 0);
      member.Reopen(
          [&] {
            fi_ep_bind(member.ep, &member.cq->fid, FI_TRANSMIT | FI_RECV);
            fi_ep_bind(member.ep, &member.events->fid, 0);
          },
          [](fi_info& hints) { hints.caps |= FI_COLLECTIVE; });
      member.data = Numbers(member.rank, kSize * count);
    }
    for (Member& member : members) {
      for (const Member& other : members) member.Meet(other);
      fi_av_set_attr all = {.start_addr = 0, .end_addr = kSize - 1, .stride = 1};
      ASSERT_EQ(fi_av_set(member.av, &all, &member.set, nullptr), 0);
      ASSERT_EQ(
          fi_join_collective(member.ep, FI_ADDR_NOTAVAIL, member.set, 0, &member.group, nullptr),
          0);
    }
    for (Member& member : members) {
      uint32_t kind = 0;
      fi_eq_entry entry{};
      ASSERT_GT(fi_eq_sread(member.events, &kind, &entry, sizeof entry, 60'000, 0), 0);
      EXPECT_TRUE(kind == FI_JOIN_COMPLETE && entry.fid == &member.group->fid);
    }
  }

  void TearDown() override {
    for (Member& member : members) {
      member.CloseEndpoint();
      for (fid_t handle : {&member.group->fid, &member.set->fid, &member.events->fid}) {
        EXPECT_EQ(fi_close(handle), 0);
      }
    }
  }

  // first, first + step, and so on.
  static std::vector<uint32_t> Numbers(size_t first, size_t length, size_t step = kSize) {
    std::vector<uint32_t> numbers(length);
    for (size_t i = 0; i < length; ++i) numbers[i] = static_cast<uint32_t>(first + i * step);
    return numbers;
  }

  void AllDo(size_t results, const std::function<ssize_t(Member& member, fi_addr_t group)>& call) {
    for (Member& member : members) {
      member.result.assign(results, 0);
      ASSERT_EQ(call(member, fi_mc_addr(member.group)), 0);
    }
    for (Member& member : members) ASSERT_EQ(member.Next().err, 0);
  }

  size_t count = GetParam();
  std::array<Member, kSize> members;
};

TEST_P(Group, EachOperationGivesItsResultUntilAMemberHasGone) {
  AllDo(count, [&](Member& m, fi_addr_t group) {
    return fi_allreduce(m.ep, m.data.data(), count, nullptr, m.result.data(), nullptr, group,
                        FI_UINT32, FI_SUM, 0, nullptr);
  });
  for (const Member& m : members) EXPECT_TRUE(m.result == Numbers(10, count, kSize * kSize));

  AllDo(kSize * count, [&](Member& m, fi_addr_t group) {
    return fi_allgather(m.ep, m.data.data(), count, nullptr, m.result.data(), nullptr, group,
                        FI_UINT32, 0, nullptr);
  });
  std::vector<uint32_t> all;
  for (const Member& m : members) all.insert(all.end(), m.data.data(), m.data.data() + count);
  for (const Member& m : members) EXPECT_TRUE(m.result == all);

  AllDo(count, [&](Member& m, fi_addr_t group) {
    return fi_scatter(m.ep, m.data.data(), count, nullptr, m.result.data(), nullptr, group, 2,
                      FI_UINT32, 0, nullptr);
  });
  for (const Member& m : members) {
    EXPECT_TRUE(m.result == Numbers(2 + m.rank * count * kSize, count));
  }

  AllDo(0, [&](Member& m, fi_addr_t group) {
    return fi_broadcast(m.ep, m.data.data(), kSize * count, nullptr, group, 3, FI_UINT32, 0,
                        nullptr);
  });
  for (const Member& m : members) EXPECT_TRUE(m.data == Numbers(3, kSize * count));

  Member& root = members[0];
  EXPECT_EQ(fi_barrier(root.ep, fi_mc_addr(root.group) + 1, nullptr), -FI_EINVAL);
  ASSERT_EQ(fi_barrier(root.ep, fi_mc_addr(root.group), nullptr), 0);
  EXPECT_TRUE(root.Drain().empty());
  members[1].CloseEndpoint();
  EXPECT_NE(root.Next().err, 0);
}

INSTANTIATE_TEST_SUITE_P(, Group, ::testing::Values(3, 20'001));

}  // namespace
}  // namespace mprud::fabric::testing
