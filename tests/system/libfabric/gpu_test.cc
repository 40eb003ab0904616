// FI_HMEM, with GPU memory that the processor faults on.

#include <gtest/gtest.h>

#include <memory>
#include <span>
#include <string>

#include "tests/support/cuda/mock.h"
#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing::gpu {
namespace {

void WithGpus(fi_info& hints) {
  hints.caps |= FI_HMEM;
  hints.domain_attr->mr_mode = FI_MR_HMEM | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
}

int RegisterAs(fi_hmem_iface kind, const Node& node, std::span<std::byte> bytes, fid_mr*& region) {
  const iovec part = {bytes.data(), bytes.size()};
  const fi_mr_attr attributes = {
      .mr_iov = &part,
      .iov_count = 1,
      .access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE,
      .iface = kind};
  return fi_mr_regattr(node.domain, &attributes, 0, &region);
}

struct InGpu {
  InGpu(const Node& node, const std::string& content) : memory(std::as_bytes(std::span(content))) {
    EXPECT_EQ(RegisterAs(FI_HMEM_CUDA, node, memory.bytes(), region), 0);
  }
  InGpu(const InGpu&) = delete;
  InGpu& operator=(const InGpu&) = delete;
  ~InGpu() { EXPECT_EQ(fi_close(&region->fid), 0); }

  void* data() const { return memory.bytes().data(); }
  void* descriptor() const { return fi_mr_desc(region); }
  std::string Look() const {
    const std::vector<std::byte> bytes = memory.Look();
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  mock_cuda::Allocation memory;
  fid_mr* region = nullptr;
};

class GpuMemory : public ::testing::TestWithParam<size_t> {
 protected:
  void SendFromGpu() {
    a_.Post(
        [&] { return fi_tsend(a_.ep, source_.data(), size_, source_.descriptor(), to_, 1, &a_); });
  }
  void ReceiveIntoGpu() {
    b_.Post([&] {
      return fi_trecv(b_.ep, sink_.data(), size_, sink_.descriptor(), FI_ADDR_UNSPEC, 1, 0, &b_);
    });
  }

  size_t size_ = GetParam();
  Node a_{WithGpus};
  Node b_{WithGpus};
  fi_addr_t to_ = a_.Meet(b_);
  InGpu source_{a_, Pattern(size_, 1)};
  InGpu sink_{b_, Pattern(size_, 2)};
};

TEST_P(GpuMemory, AnAtomicTakesItsOperandsFromThereAndChangesIt) {
  InGpu found(a_, std::string(8, 0));
  a_.Post([&] {
    return fi_fetch_atomic(a_.ep, source_.data(), 1, source_.descriptor(), found.data(),
                           found.descriptor(), to_, 0, fi_mr_key(sink_.region), FI_UINT64,
                           FI_ATOMIC_WRITE, nullptr);
  });
  EXPECT_EQ(a_.Next().err, 0);
  EXPECT_EQ(found.Look(), Pattern(8, 2));
  EXPECT_TRUE(sink_.Look() == Pattern(8, 1) + Pattern(size_, 2).substr(8));
}

TEST_P(GpuMemory, AMessageGoesFromGpuToGpu) {
  ReceiveIntoGpu();
  SendFromGpu();
  EXPECT_EQ(b_.Next().len, size_);
  EXPECT_TRUE(sink_.Look() == Pattern(size_, 1));
  EXPECT_EQ(a_.Next().err, 0);
}

TEST_P(GpuMemory, AnUnexpectedMessageOfTheHostsGoesIntoAGpu) {
  a_.Send(to_, Pattern(size_, 3), 1);
  a_.Send(to_, "", 2);
  std::string empty;
  b_.Receive(empty, 2);
  EXPECT_EQ(b_.Next().tag, 2U);
  ReceiveIntoGpu();
  EXPECT_EQ(b_.Next().len, size_);
  EXPECT_TRUE(sink_.Look() == Pattern(size_, 3));
}

TEST_P(GpuMemory, AMessageGoesFromAGpuToTheHost) {
  std::string buffer(size_, '\0');
  b_.Receive(buffer, 1);
  SendFromGpu();
  EXPECT_EQ(b_.Next().len, size_);
  EXPECT_TRUE(buffer == Pattern(size_, 1));
  EXPECT_EQ(a_.Next().err, 0);
}

TEST_P(GpuMemory, ItIsWrittenAndRead) {
  const uint64_t key = fi_mr_key(sink_.region);
  a_.Post([&] {
    return fi_write(a_.ep, source_.data(), size_, source_.descriptor(), to_, 0, key, &a_);
  });
  EXPECT_EQ(a_.Next().err, 0);
  EXPECT_TRUE(sink_.Look() == Pattern(size_, 1));
  const InGpu back(a_, Pattern(size_, 4));
  a_.Post([&] { return fi_read(a_.ep, back.data(), size_, back.descriptor(), to_, 0, key, &a_); });
  EXPECT_EQ(a_.Next().err, 0);
  EXPECT_TRUE(back.Look() == Pattern(size_, 1));
}

INSTANTIATE_TEST_SUITE_P(, GpuMemory, ::testing::Values(8, 5000, 40'000, 300'001));

TEST(GpuOffer, IsMadeOnlyToAProgramThatAsksAndGivesDescriptors) {
  EXPECT_EQ(Ask()->caps & FI_HMEM, 0U);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.caps |= FI_HMEM; }), nullptr);
  const Info info = Ask(WithGpus);
  ASSERT_NE(info, nullptr);
  EXPECT_NE(info->caps & info->tx_attr->caps & info->rx_attr->caps & FI_HMEM, 0U);
  EXPECT_NE(info->domain_attr->mr_mode & FI_MR_HMEM, 0);
}

TEST(GpuOffer, TakesOnlyCudasMemory) {
  const Node node(WithGpus);
  std::string host(100, '\0');
  fid_mr* region = nullptr;
  EXPECT_EQ(RegisterAs(FI_HMEM_CUDA, node, std::as_writable_bytes(std::span(host)), region),
            -FI_EINVAL);
  EXPECT_EQ(RegisterAs(FI_HMEM_ZE, node, std::as_writable_bytes(std::span(host)), region),
            -FI_ENOSYS);
}

}  // namespace
}  // namespace mprud::fabric::testing::gpu
