// The library with GPU memory that the processor faults on: on the fake NICs, and over UDP.

#include <array>
#include <list>
#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "tests/support/cuda/mock.h"
#include "tests/unit/ibverbs/fixture.h"

// Last, since it has names that the core has too.
#include <mprud/mprud.hpp>

namespace mprud::fake::gpu {
namespace {

using mock_cuda::Allocation;
using mock_cuda::Model;
using Bytes = std::vector<std::byte>;
using testing::HasSubstr;
using v1::Endpoint;

constexpr size_t kRoom = 300'000;
constexpr uint32_t kOpen = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE;

Bytes Pattern(uint64_t seed, size_t size = kRoom) {
  Random random(seed);
  std::vector<uint64_t> words(size / sizeof(uint64_t) + 1);
  for (uint64_t& word : words) word = random.Next();
  const auto* first = reinterpret_cast<const std::byte*>(words.data());
  return {first, first + size};
}

struct Way {
  const char* name;
  Model gpu;
  bool is_udp;
  bool has_peer_memory;
  bool is_staged;
};

constexpr std::array kWays = {Way{"DmaBuf", Model::kOlder, false, false, false},
                              Way{"PeerMemory", Model::kNewer, false, true, false},
                              Way{"OutOfReach", Model::kNewer, false, false, true},
                              Way{"NoFlush", Model::kUnflushable, false, true, true},
                              Way{"Udp", Model::kOlder, true, false, true}};

struct End {
  End(const Way& way, const char* nic, uint64_t seed)
      : memory(Pattern(seed), way.gpu),
        endpoint({.device = way.is_udp ? "udp" : nic,
                  .addresses = way.is_udp ? "127.0.0.1" : nullptr,
                  .paths = 4,
                  .mtu = 4096,
                  .settings = "warnings=off"}),
        region(endpoint, memory.bytes(), {.flags = MPRUD_GPU_MEMORY | kOpen}),
        queue(endpoint) {}

  std::span<std::byte> Slice(size_t offset, size_t size) const {
    return memory.bytes().subspan(offset, size);
  }

  Allocation memory;
  Endpoint endpoint;
  v1::Region region;
  Queue queue;
  Connection connection = 0;
};

class GpuTest : public FabricTest, public testing::WithParamInterface<Way> {
 protected:
  GpuTest() {
    fabric.is_of_gpu = mock_cuda::IsOfGpu;
    fabric.start_of_dma_buf = mock_cuda::StartOf;
    fabric.dma = mock_cuda::Dma;
    fabric.has_peer_memory = GetParam().has_peer_memory;
    fabric.AddNic("a", {"10.0.0.1"});
    fabric.AddNic("b", {"10.0.0.2"});
    a = &ends_.emplace_back(GetParam(), "a", 1);
    b = &ends_.emplace_back(GetParam(), "b", 2);
    b->queue.Listen();
  }

  void Join(uint32_t flags = 0) {
    a->connection = a->queue.Connect(b->endpoint.address(), {.flags = flags});
    b->connection = Next(*b).connection;
    b->queue.Accept(b->connection, {.flags = flags});
    EXPECT_EQ(Next(*a).kind, MPRUD_CONNECTED);
    EXPECT_EQ(Next(*b).kind, MPRUD_CONNECTED);
  }

  mprud_event Next(const End& end) {
    mprud_event event{};
    EXPECT_TRUE(Eventually([&] {
      mprud_poll((&end == a ? b : a)->queue.get(), nullptr, 0, 0);
      return !end.queue.Poll({&event, 1}).empty();
    }));
    return event;
  }

  // Every byte of both GPUs is checked at the first event that tells of the change.
  void Move(mprud_kind kind, size_t size, size_t from, size_t to, const v1::Region& target) {
    SCOPED_TRACE(testing::Message() << "kind " << kind << ", " << size << " bytes");
    End& source = kind == MPRUD_READ ? *b : *a;
    End& sink = kind == MPRUD_READ ? *a : *b;
    const Bytes sent = source.memory.Look();
    Bytes wanted = sink.memory.Look();
    std::copy_n(&sent[from], size, &wanted[to]);
    if (kind == MPRUD_SEND) {
      b->queue.Post(Receive(b->connection, b->Slice(to, size)).In(b->region));
      a->queue.Post(Send(a->connection, a->Slice(from, size)).In(a->region));
    } else if (kind == MPRUD_WRITE) {
      a->queue.Post(Write(a->connection, a->Slice(from, size), {target.key(), to}).In(a->region));
    } else {
      a->queue.Post(Read(a->connection, a->Slice(to, size), {target.key(), from}).In(a->region));
    }
    EXPECT_EQ(Next(kind == MPRUD_SEND ? *b : *a).status, MPRUD_OK);
    EXPECT_TRUE(sink.memory.Look() == wanted);
    EXPECT_TRUE(source.memory.Look() == sent);
    if (kind != MPRUD_SEND) return;
    EXPECT_EQ(Next(*a).status, MPRUD_OK);
  }

  void MoveAllKinds(std::initializer_list<size_t> sizes) {
    const v1::Region unwatched(b->region, b->memory.bytes(),
                               {.flags = kOpen | MPRUD_ZERO_COPY_WRITES});
    for (const size_t size : sizes) {
      const auto anywhere = [&] { return random_.Below(kRoom - size); };
      for (const mprud_kind kind : {MPRUD_SEND, MPRUD_WRITE, MPRUD_READ}) {
        Move(kind, size, anywhere(), anywhere(), b->region);
      }
      Move(MPRUD_WRITE, size, anywhere(), anywhere(), unwatched);
    }
  }

  End* a;
  End* b;

 private:
  Random random_{7};
  std::list<End> ends_;
};

TEST_P(GpuTest, EveryOperationMovesEverySize) {
  Join();
  EXPECT_EQ(mprud_region_is_staged(a->region.get()) != 0, GetParam().is_staged);
  MoveAllKinds({0, 1, 8, 64, 65, 128, 129, 150, 4096, 16'384, 16'385, 65'536, 250'001});
  EXPECT_EQ(b->endpoint.Counter("chunks_in_place") == 0, GetParam().is_staged);
}

TEST_P(GpuTest, LossIsRepairedInTheGpu) {
  Join(MPRUD_WHOLE_BUFFERS);
  Set(fabric.loses_one_in, 23);
  MoveAllKinds({100, 9000, 200'000, 200'000, 262'144});
  EXPECT_TRUE(GetParam().is_udp || a->endpoint.Counter("retransmissions") > 0);
}

TEST_P(GpuTest, ManySmallMessagesShareTheirWaits) {
  constexpr size_t kCount = 200;
  constexpr size_t kSize = 100;
  Join();
  for (size_t i = 0; i < kCount; ++i) {
    b->queue.Post(Receive(b->connection, b->Slice(i * kSize, kSize)).In(b->region));
    a->queue.Post(Send(a->connection, a->Slice(i * kSize, kSize)).In(a->region));
  }
  mock_cuda::TakeCalls();
  for (size_t i = 0; i < kCount; ++i) EXPECT_EQ(Next(*b).status, MPRUD_OK);
  const mock_cuda::Calls calls = mock_cuda::TakeCalls();
  EXPECT_LT(calls.waits, kCount / 8);
  EXPECT_LT(calls.copies, kCount / 4);
  const Bytes landed = b->memory.Look();
  EXPECT_TRUE(Bytes(landed.begin(), landed.begin() + kCount * kSize) == Pattern(1, kCount * kSize));
}

TEST_P(GpuTest, PartsAndInjectedBytesMayLieInAGpu) {
  Join();
  std::array<std::byte, 10> header{};
  const std::array<mprud_buffer, 2> parts = {mprud_buffer{header.data(), header.size()},
                                             b->region.Part(b->Slice(0, 5000))};
  b->queue.Post(Receive(b->connection, {}).WithParts(parts));
  a->queue.Post(Send(a->connection, a->Slice(0, 5010)).In(a->region).Injected());
  EXPECT_EQ(Next(*b).status, MPRUD_OK);
  const Bytes sent = Pattern(1);
  EXPECT_TRUE(std::equal(header.begin(), header.end(), sent.begin()));
  EXPECT_TRUE(std::equal(&sent[10], &sent[5010], b->memory.Look().begin()));
}

TEST_P(GpuTest, OneConnectionFillsTheHostAndTwoGpus) {
  Join(MPRUD_WHOLE_BUFFERS);
  Set(fabric.loses_one_in, 11);
  constexpr size_t kSize = 40'960;
  const Allocation second(Pattern(3),
                          GetParam().gpu == Model::kOlder ? Model::kNewer : Model::kOlder);
  Bytes host(kRoom);
  const v1::Region of_second(b->endpoint, second.bytes(), {.flags = MPRUD_GPU_MEMORY});
  const v1::Region of_host(b->endpoint, host);
  const std::array<std::span<std::byte>, 3> places = {b->memory.bytes(), second.bytes(), host};
  const std::array<const v1::Region*, 3> regions = {&b->region, &of_second, &of_host};
  constexpr size_t kCount = kRoom / kSize;
  for (size_t i = 0; i < kCount; ++i) {
    b->queue.Post(
        Receive(b->connection, places[i % 3].subspan(i * kSize, kSize)).In(*regions[i % 3]));
    a->queue.Post(Send(a->connection, a->Slice(i * kSize, kSize)).In(a->region));
  }
  const Bytes sent = Pattern(1);
  for (size_t i = 0; i < kCount; ++i) {
    EXPECT_EQ(Next(*b).status, MPRUD_OK);
    const std::array seen = {b->memory.Look(), second.Look(), host};
    EXPECT_TRUE(std::equal(&sent[i * kSize], &sent[(i + 1) * kSize], &seen[i % 3][i * kSize])) << i;
  }
}

TEST_P(GpuTest, AGpuThatFailsDeliversNothing) {
  Join();
  Bytes host = Pattern(3, 100);
  b->queue.Post(Receive(b->connection, b->Slice(0, 100)).In(b->region));
  a->queue.Post(Send(a->connection, host));
  mock_cuda::SetBroken(true);
  EXPECT_EQ(Next(*b).status, MPRUD_ERR_DEVICE);
  mock_cuda::SetBroken(false);
  EXPECT_EQ(Next(*b).kind, MPRUD_CLOSED);
  mprud_event event{};
  EXPECT_EQ(mprud_poll(b->queue.get(), &event, 1, 0), MPRUD_ERR_DEVICE);
  EXPECT_THAT(mprud_last_error(), HasSubstr("CUDA driver could not finish a copy"));
  for (int turn = 0; turn < 10; ++turn) {
    EXPECT_TRUE(a->queue.Poll({&event, 1}).empty() || event.status != MPRUD_OK);
  }
}

TEST_P(GpuTest, WhatIsNoGpusOrWantsAtomicsIsRefused) {
  const auto refusal = [&](void* data, size_t length, uint32_t flags) {
    const mprud_region_options options{sizeof options, MPRUD_GPU_MEMORY | flags};
    mprud_region* region = nullptr;
    EXPECT_EQ(mprud_region_register(a->endpoint.get(), data, length, &options, &region),
              MPRUD_ERR_INVALID);
    return std::string(mprud_last_error());
  };
  Bytes host(100);
  EXPECT_THAT(refusal(host.data(), host.size(), 0), HasSubstr("not all in one GPU's memory"));
  EXPECT_THAT(refusal(a->memory.bytes().data(), kRoom + 1, 0), HasSubstr("not all in one GPU's"));
  EXPECT_THAT(refusal(a->memory.bytes().data(), 8, MPRUD_REMOTE_ATOMIC), HasSubstr("no atomics"));
}

INSTANTIATE_TEST_SUITE_P(, GpuTest, testing::ValuesIn(kWays),
                         [](const auto& way) { return way.param.name; });

TEST(GpuCopyTest, GoesEveryWay) {
  EXPECT_EQ(mprud_gpu_count(), 3);
  const Allocation one(Pattern(1));
  const Allocation other(Pattern(2));
  const Bytes sent = Pattern(3);
  Bytes back(kRoom);
  EXPECT_EQ(mprud_gpu_copy(one.bytes().data(), sent.data(), kRoom), MPRUD_OK);
  EXPECT_EQ(mprud_gpu_copy(other.bytes().data(), one.bytes().data(), kRoom), MPRUD_OK);
  EXPECT_EQ(mprud_gpu_copy(back.data(), other.bytes().data(), kRoom), MPRUD_OK);
  EXPECT_TRUE(back == sent);
  EXPECT_EQ(mprud_gpu_copy(&one.bytes()[1], sent.data(), kRoom), MPRUD_ERR_INVALID);
  EXPECT_EQ(mprud_gpu_copy(nullptr, sent.data(), 1), MPRUD_ERR_INVALID);
}

}  // namespace
}  // namespace mprud::fake::gpu
