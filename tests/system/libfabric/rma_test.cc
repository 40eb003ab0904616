#include <gtest/gtest.h>

#include <string>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

class Rma : public ::testing::Test {
 protected:
  Outcome Write(const std::string& bytes, uint64_t address, uint64_t key) {
    a.Post([&] {
      return fi_write(a.ep, bytes.data(), bytes.size(), nullptr, to_b, address, key, Context(1));
    });
    return a.Next();
  }

  Outcome Read(std::string& bytes, uint64_t address, uint64_t key) {
    a.Post([&] {
      return fi_read(a.ep, bytes.data(), bytes.size(), nullptr, to_b, address, key, Context(2));
    });
    return a.Next();
  }

  std::string target = std::string(1'100'000, '.');
  Node a;
  Node b;
  fi_addr_t to_b = a.Meet(b);
};

// As Open MPI 5 does it.
TEST_F(Rma, ADomainForMessagesTakesTheModeOfItsFirstEndpointForRma) {
  Node late([](fi_info& hints) {
    hints.caps = FI_TAGGED;
    hints.domain_attr->mr_mode = 0;
  });
  late.Reopen([&] { fi_ep_bind(late.ep, &late.cq->fid, FI_TRANSMIT | FI_RECV); },
              [](fi_info& hints) { hints.domain_attr->mr_mode |= FI_MR_VIRT_ADDR; });
  late.Register(target, FI_REMOTE_WRITE, 7);
  to_b = a.Meet(late);
  EXPECT_EQ(Write("word", reinterpret_cast<uintptr_t>(&target[1]), 7).err, 0);
  EXPECT_EQ(target.substr(0, 6), ".word.");
}

// The target never polls.
TEST_F(Rma, WritesAndReadsTouchOnlyTheirRange) {
  // Zero is a key like any other.
  ASSERT_EQ(fi_mr_key(b.Register(target, FI_REMOTE_READ | FI_REMOTE_WRITE, 0)), 0U);
  std::string wanted = target;
  for (const size_t size : {0, 1, 129, 20'000, 1'000'001}) {
    SCOPED_TRACE(size);
    const std::string bytes = Pattern(size, size);
    const Outcome written = Write(bytes, 333, 0);
    EXPECT_EQ(written.err, 0);
    EXPECT_EQ(written.flags, FI_RMA | FI_WRITE);
    EXPECT_TRUE(target == wanted.replace(333, size, bytes));
    std::string back(size, 0);
    const Outcome read = Read(back, 330, 0);
    EXPECT_EQ(read.err, 0);
    EXPECT_EQ(read.flags, FI_RMA | FI_READ);
    EXPECT_TRUE(back == wanted.substr(330, size));
  }
  EXPECT_TRUE(b.Drain().empty());
}

TEST_F(Rma, AWriteWithDataTellsTheTargetOnceItIsInPlace) {
  const fi_addr_t to_a = b.Meet(a);
  b.Register(target, FI_REMOTE_WRITE, 7);
  std::string bytes = Pattern(500'000);
  void* descriptor = fi_mr_desc(a.Register(bytes, FI_WRITE));
  a.Post([&] {
    return fi_writedata(a.ep, bytes.data(), bytes.size(), descriptor, 0xfeedf00d, to_b, 0, 7,
                        nullptr);
  });
  const Outcome told = b.Next();
  EXPECT_EQ(told.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
  EXPECT_EQ(told.data, 0xfeedf00d);
  EXPECT_EQ(told.source, to_a);
  EXPECT_TRUE(target.starts_with(bytes));
  EXPECT_EQ(a.Next().err, 0);
}

// A chunk that the device places may be another than it was meant for.
TEST(Exposed, MemoryIsNeverHandedToTheDevice) {
  const std::string sent = Pattern(4 << 20);
  std::string target(sent.size(), 0);
  Node a;
  const std::string counters = CountersOf([&](Node& b) {
    b.Register(target, FI_REMOTE_WRITE, 7);
    ASSERT_EQ(fi_write(a.ep, sent.data(), sent.size(), nullptr, a.Meet(b), 0, 7, nullptr), 0);
    EXPECT_EQ(a.Next().err, 0);
  });
  EXPECT_TRUE(target == sent);
  EXPECT_EQ(Counter(counters, "chunks_in_place"), 0U) << counters;
}

TEST_F(Rma, AReadSeesTheLastOfTheWritesBeforeIt) {
  b.Register(target, FI_REMOTE_READ | FI_REMOTE_WRITE, 7);
  for (uint64_t i = 0; i < 50; ++i) {
    const std::string bytes = Pattern(3000, i);
    a.Post([&] { return fi_inject_write(a.ep, bytes.data(), bytes.size(), to_b, 0, 7); });
  }
  std::string back(3000, 0);
  EXPECT_EQ(Read(back, 0, 7).op_context, Context(2));
  EXPECT_TRUE(back == Pattern(3000, 49));
}

TEST_F(Rma, ARefusedAccessFailsAloneAndChangesNothing) {
  fid_mr* region = b.Register(target, FI_REMOTE_WRITE, 7);
  std::string bytes = "text";
  EXPECT_EQ(Write(bytes, 0, 8).err, FI_EKEYREJECTED);
  EXPECT_EQ(Write(bytes, target.size() - 3, 7).err, FI_EACCES);
  EXPECT_EQ(Read(bytes, 0, 7).err, FI_EACCES);
  EXPECT_EQ(target.find_first_not_of('.'), std::string::npos);
  EXPECT_EQ(Write(bytes, target.size() - 4, 7).err, 0);
  EXPECT_TRUE(target.ends_with("text"));
  b.Close(region);
  EXPECT_EQ(Write(bytes, 0, 7).err, FI_EKEYREJECTED);
}

TEST_F(Rma, AKeyNamesOneRegionAtATime) {
  fid_mr* region = b.Register(target, FI_REMOTE_WRITE, 7);
  fid_mr* twin = nullptr;
  EXPECT_EQ(fi_mr_reg(b.domain, target.data(), 1, FI_REMOTE_READ, 0, 7, 0, &twin, nullptr),
            -FI_ENOKEY);
  b.Close(region);
  EXPECT_EQ(fi_mr_key(b.Register(target, FI_REMOTE_READ, 7)), 7U);
}

TEST_F(Rma, AProgramMayAskForVirtualAddressesAndTheProvidersKeys) {
  Node c([](fi_info& hints) { hints.domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_PROV_KEY; });
  to_b = a.Meet(c);
  const uint64_t key = fi_mr_key(c.Register(target, FI_REMOTE_WRITE, 7));
  EXPECT_NE(key, 7U);
  EXPECT_EQ(Write("text", reinterpret_cast<uintptr_t>(&target[2]), key).err, 0);
  EXPECT_TRUE(target.starts_with("..text."));
}

}  // namespace
}  // namespace mprud::fabric::testing
