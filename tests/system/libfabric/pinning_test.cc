// What the provider registers. The cases named Pinning need an RDMA device, and run in the guest.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <string>
#include <utility>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

std::atomic<int> registrations = 0;
std::atomic<bool> refuses_registrations = false;
thread_local bool is_registering = false;  // One function of libibverbs may call the other.

template <typename... Arguments>
void* RegisterWith(const char* function, Arguments... arguments) {
  if (refuses_registrations) {
    errno = ENOMEM;
    return nullptr;
  }
  const bool was_registering = std::exchange(is_registering, true);
  if (!was_registering) ++registrations;
  void* library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* region = reinterpret_cast<void* (*)(Arguments...)>(dlsym(library, function))(arguments...);
  is_registering = was_registering;
  return region;
}

void KeepNoPages(fi_info& hints) {
  hints.caps = FI_TAGGED;
  hints.domain_attr->mr_mode = 0;
}

TEST(Pages, AreNeverStaleThoughAProgramMapsOthersUnderARegion) {
  constexpr size_t kSize = 1 << 20;
  const auto map = [](void* at, int flags) {
    return static_cast<char*>(
        mmap(at, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
  };
  char* const pages = map(nullptr, 0);
  ASSERT_NE(pages, MAP_FAILED);
  Node node(KeepNoPages);
  const fi_addr_t self = node.Meet(node);
  fid_mr* region = nullptr;
  ASSERT_EQ(fi_mr_reg(node.domain, pages, 2 * kSize, FI_SEND | FI_RECV, 0, 0, 0, &region, nullptr),
            0);
  for (uint64_t round = 0; round < 2; ++round) {
    const std::string sent = Pattern(kSize, round);
    ASSERT_EQ(map(pages, MAP_FIXED), pages);
    sent.copy(pages, kSize);
    void* descriptor = fi_mr_desc(region);
    ASSERT_EQ(fi_trecv(node.ep, pages + kSize, kSize, descriptor, self, 1, 0, nullptr), 0);
    ASSERT_EQ(fi_tsend(node.ep, pages, kSize, descriptor, self, 1, nullptr), 0);
    EXPECT_EQ(node.Next().err + node.Next().err, 0);
    EXPECT_EQ(sent.compare(0, kSize, pages + kSize, kSize), 0) << round;
  }
  EXPECT_EQ(fi_close(&region->fid), 0);
  munmap(pages, 2 * kSize);
}

class Pinning : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!a.name().Describe().starts_with("rdma:")) GTEST_SKIP() << "UDP pins nothing";
  }

  // How many registrations it takes to move that part of `sent` to the same part of `buffer`.
  int Move(size_t offset, size_t length, void* from = nullptr, void* into = nullptr) {
    const int before = registrations;
    std::ranges::fill(buffer, '.');
    EXPECT_EQ(fi_trecv(b.ep, &buffer[offset], length, into, FI_ADDR_UNSPEC, 1, 0, nullptr), 0);
    EXPECT_EQ(fi_tsend(a.ep, &sent[offset], length, from, to_b, 1, nullptr), 0);
    EXPECT_EQ(b.Next().err, 0);
    EXPECT_EQ(a.Next().err, 0);
    EXPECT_TRUE(buffer ==
                std::string(sent.size(), '.').replace(offset, length, sent, offset, length));
    return registrations - before;
  }

  std::string sent = Pattern(400'000);
  std::string buffer = sent;
  Node a;
  Node b;
  fi_addr_t to_b = a.Meet(b);
};

TEST_F(Pinning, IsSparedByDescriptorsAndForMessagesOfMiddlingSize) {
  EXPECT_EQ(Move(0, 300'000), 2);
  EXPECT_EQ(Move(5, 128 << 10), 0);
  void* from = fi_mr_desc(a.Register(sent, FI_SEND));
  void* into = fi_mr_desc(b.Register(buffer, FI_RECV));
  EXPECT_EQ(Move(7, 300'000, from, into), 0);
  EXPECT_EQ(Move(99'999, 300'000, from, into), 0);
  EXPECT_EQ(Move(333, 20'000, from, into), 0);
  EXPECT_EQ(Move(333, 20'000, from, nullptr), 0);
}

TEST_F(Pinning, WaitsForTheReceiveOnceManyLongMessagesAreOpen) {
  constexpr size_t kSize = 140'000;
  constexpr uint64_t kCount = 300;
  const int before = registrations;
  for (uint64_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(fi_tsend(a.ep, &sent[i], kSize, nullptr, to_b, 2 + i, nullptr), 0);
  }
  EXPECT_EQ(registrations - before, 256);
  EXPECT_EQ(Move(3, kSize), 2);
}

TEST_F(Pinning, ThatFailsMakesAMessageBeCopied) {
  void* from = fi_mr_desc(a.Register(sent, FI_SEND));
  EXPECT_EQ(Move(0, 300'000, from), 1);
  refuses_registrations = true;
  EXPECT_EQ(Move(1, 300'000, from), 0);
  EXPECT_EQ(Move(2, 300'000), 0);
  refuses_registrations = false;
}

TEST_F(Pinning, NeedsTheTargetOfRmaToKeepItsPages) {
  EXPECT_EQ(Ask([](fi_info& hints) { hints.domain_attr->mr_mode = 0; }), nullptr);
  const Info anything = Ask([](fi_info& hints) {
    KeepNoPages(hints);
    hints.caps = 0;
  });
  ASSERT_NE(anything, nullptr);
  EXPECT_EQ(anything->caps & (FI_RMA | FI_TAGGED), FI_TAGGED);
  const Node node(KeepNoPages);
  fid_mr* region = nullptr;
  EXPECT_EQ(fi_mr_reg(node.domain, sent.data(), 1, FI_REMOTE_READ, 0, 0, 0, &region, nullptr),
            -FI_EINVAL);
}

}  // namespace
}  // namespace mprud::fabric::testing

// NOLINTBEGIN(readability-identifier-naming): they stand before those of libibverbs.
extern "C" void* ibv_reg_mr(void* domain, void* data, size_t length, int access) {
  return mprud::fabric::testing::RegisterWith("ibv_reg_mr", domain, data, length, access);
}
extern "C" void* ibv_reg_mr_iova2(void* domain, void* data, size_t length, uint64_t address,
                                  unsigned access) {
  return mprud::fabric::testing::RegisterWith("ibv_reg_mr_iova2", domain, data, length, address,
                                              access);
}
// NOLINTEND(readability-identifier-naming)
