#include "tests/unit/random/traffic.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

namespace mprud::test {
namespace {

constexpr size_t kRegionBytes = 80'000;
constexpr size_t kWord = sizeof(uint64_t);

template <typename T, size_t kCount>
T OneOf(Random& random, const std::array<T, kCount>& choices) {
  return choices[random.Below(kCount)];
}

}  // namespace

void ForEachSeed(uint64_t usual, const std::function<void(uint64_t)>& test) {
  const char* asked = std::getenv("SEEDS");
  const uint64_t seeds = asked != nullptr ? std::stoull(asked) : usual;
  for (uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    test(seed);
  }
}

HostConfig DrawConfig(Random& random) {
  HostConfig config;
  config.receive_entries = OneOf(random, std::array{1U, 2U, 2U});
  EndpointConfig& endpoint = config.endpoint;
  endpoint.paths = OneOf(random, std::array{1U, 2U, 4U, 9U});
  endpoint.placement = OneOf(random, std::array{Placement::kAuto, Placement::kReverse,
                                                Placement::kScatter, Placement::kCopy});
  endpoint.lanes = OneOf(random, std::array{0U, 2U, 16U, 16U});
  endpoint.buffers = OneOf(random, std::array{0U, 8U, 256U, 256U});
  endpoint.served = OneOf(random, std::array{8U, 8192U});
  endpoint.operations = 1024;
  endpoint.idle_after = std::chrono::microseconds(OneOf(random, std::array{30, 300, 1'000'000}));
  if (random.Chance(0.3)) endpoint.first_sequence = UINT32_MAX - random.Below(100);
  return config;
}

Traffic::Traffic(End& from, End& to, Host& peer, uint64_t seed)
    : from_(from),
      to_(to),
      peer_(peer),
      random_(seed),
      region_(&peer.Expose(kRegionBytes)),
      key_(region_->key),
      model_(region_->memory) {}

size_t Traffic::DrawSize() {
  return random_.Below(OneOf(random_, std::array<size_t, 4>{2, 140, 5000, kRegionBytes}));
}

void Traffic::Step() {
  const size_t size = DrawSize();
  const size_t address = random_.Below(kRegionBytes - size);
  switch (random_.Below(9)) {
    case 0:
    case 1:
      Send();
      break;
    case 2:
    case 3:
      Write(address, size);
      break;
    case 4:
    case 5:
      expected_.push_back({.transfer = &from_.Read(key_, address, size),
                           .content = Bytes(&model_[address], &model_[address + size])});
      break;
    case 6:
      Atomic(std::min(address, kRegionBytes - kWord) / kWord * kWord);
      break;
    case 7:
      expected_.push_back({.transfer = random_.Chance(0.5)
                                           ? &from_.Write(key_ + 1000, 0, size)
                                           : &from_.Read(key_, kRegionBytes, size + 1),
                           .is_refused = true});
      break;
    default:
      PostReceives();
  }
}

void Traffic::Send() {
  std::vector<size_t> sizes(1 + random_.Below(3));
  std::ranges::generate(sizes, [this] { return DrawSize(); });
  const uint32_t immediate = random_.Next32();
  const Transfer& send = from_.Gather(sizes, immediate);
  expected_.push_back({.transfer = &send, .uses_region = false});
  unreceived_.push_back({.uses_region = false, .content = send.content, .value = immediate});
}

void Traffic::Write(size_t address, size_t size) {
  const Transfer& write = from_.Write(key_, address, size);
  std::ranges::copy(write.content, &model_[address]);
  expected_.push_back({.transfer = &write});
}

void Traffic::Atomic(size_t address) {
  uint64_t found = 0;
  std::memcpy(&found, &model_[address], kWord);
  const uint64_t operand = random_.Next();
  const bool adds = random_.Chance(0.5);
  const uint64_t left = adds ? found + operand : operand;
  std::memcpy(&model_[address], &left, kWord);
  expected_.push_back({.transfer = adds ? &from_.FetchAdd(key_, address, operand)
                                        : &from_.CompareSwap(key_, address, found, operand),
                       .value = found});
}

void Traffic::PostReceives() {
  for (Expected& receive : std::exchange(unreceived_, {})) {
    receive.transfer = &to_.Receive(receive.content->size(), 8);
    expected_.push_back(std::move(receive));
  }
}

const Transfer& Traffic::ReadAll(End& end) const { return end.Read(key_, 0, kRegionBytes); }

void Traffic::Withdraw() {
  if (region_ != nullptr) peer_.Withdraw(*std::exchange(region_, nullptr));
}

bool Traffic::is_done() const {
  return std::ranges::all_of(expected_, [](const Expected& one) { return one.transfer->done(); });
}

void Traffic::ExpectAsModelled() const {
  bool is_withdrawn = false;
  for (const Expected& one : expected_) {
    SCOPED_TRACE("operation " + std::to_string(&one - expected_.data()));
    const Transfer& transfer = *one.transfer;
    if (one.is_refused) {
      ASSERT_TRUE(transfer.code == Code::kWrongKey || transfer.code == Code::kOutOfRange);
      continue;
    }
    if (one.uses_region && region_ == nullptr && transfer.code == Code::kWrongKey) {
      is_withdrawn = true;
      continue;
    }
    ASSERT_EQ(transfer.code, Code::kOk);
    ASSERT_FALSE(one.uses_region && is_withdrawn && transfer.size > 0)
        << "it took effect after an earlier one had found the region gone";
    ASSERT_TRUE(!one.content || transfer.content == *one.content);
    ASSERT_TRUE(!one.value || transfer.value == one.value);
  }
  EXPECT_TRUE(region_ == nullptr || region_->memory == model_);
}

}  // namespace mprud::test
