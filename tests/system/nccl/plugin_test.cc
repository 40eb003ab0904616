// The plugin's library, loaded and driven as by NCCL: over UDP on loopback, or with SOFT_ROCE=1 in
// the guest.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "frontends/nccl/bounce.h"
#include "frontends/nccl/nics.h"
#include "frontends/nccl/variables.h"
#include "tests/support/cuda/mock.h"
#include "tests/system/nccl/groups.h"
#include "tests/system/nccl/ring.h"
#include "tools/nccl/mistreat.h"
#include "tools/nccl/net.h"

namespace mprud::nccl::driver {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Environment = std::map<std::string, std::string>;

// For sendmmsg(), at the end of this file.
std::atomic<bool> mistreats = false;
std::atomic<int> dead_nic = -1;
std::atomic<uint64_t> bytes_to_nic[2];
std::atomic<int> last_dscp = -1;

void Shell(const std::string& command) { ASSERT_EQ(std::system(command.c_str()), 0) << command; }

// While it lasts, datagrams are lost, doubled and reordered.
struct BadNetwork {
  BadNetwork() {
    mistreats = true;
    if (IsInGuest()) Apply("netem loss 3% duplicate 3% delay 1ms reorder 90%");
  }
  ~BadNetwork() {
    mistreats = false;
    if (IsInGuest()) Apply("pfifo");
  }

  static void Apply(const std::string& discipline) {
    Shell("for link in a0 a1 b0 b1; do echo qdisc replace dev $link root " + discipline +
          "; done | tc -batch -");
  }
};

// What a call has failed with, as "OUTCOME: the warning".
template <typename Call>
std::string FailureOf(const Call& call) {
  try {
    call();
  } catch (const Refusal& refusal) {
    return std::to_string(static_cast<int>(refusal.outcome)) + ": " + refusal.what();
  }
  return "no failure";
}

auto Is(Outcome outcome, const std::string& text) {
  return AllOf(testing::StartsWith(std::to_string(static_cast<int>(outcome))), HasSubstr(text));
}

size_t Await(const Net& net, void* request) {
  for (;; Pause()) {
    if (const std::optional<size_t> size = net.Test(request)) return *size;
  }
}

ptrdiff_t CountEntries(const char* folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

// As NCCL does, it asks again until the receiver has met the tag.
void* SendSoon(const Net& net, void* comm, const Buffer& message) {
  for (;; Pause()) {
    if (void* request = net.Send(comm, message)) return request;
  }
}

// One connection, with a buffer at each end.
struct Pair {
  Pair(const Net& sending, const Net& receiving, size_t bytes = 100'000)
      : from(sending), to(receiving), source(bytes, std::byte{7}), target(bytes) {
    std::tie(sender, receiver) = from.ConnectTo(to);
    outgoing = from.Register(sender, source);
    incoming = to.Register(receiver, target);
  }
  ~Pair() {
    CloseSender();
    to.Deregister(receiver, incoming);
    to.CloseReceive(receiver);
  }

  void CloseSender() {
    if (sender == nullptr) return;
    from.Deregister(sender, outgoing);
    from.CloseSend(std::exchange(sender, nullptr));
  }
  void* Send(size_t bytes) { return SendSoon(from, sender, {{source.data(), bytes}, outgoing}); }
  void* Receive(size_t bytes, bool is_polled = false, size_t offset = 0) {
    const Buffer buffer{{target.data() + offset, bytes}, incoming};
    return to.Receive(receiver, {&buffer, 1}, is_polled);
  }
  void Move() {
    void* receive = Receive(target.size());
    Await(from, Send(source.size()));
    EXPECT_EQ(Await(to, receive), source.size());
  }

  const Net& from;
  const Net& to;
  std::vector<std::byte> source;
  std::vector<std::byte> target;
  void* sender;
  void* receiver;
  void* outgoing;
  void* incoming;
};

class Hosts : public testing::Test {
 protected:
  ~Hosts() override {
    for (const std::string& copy : copies_) fs::remove(copy);
    for (const std::string& name : set_) unsetenv(name.c_str());
    if (const std::string log = TakeLog(); HasFailure()) std::cerr << log;
  }

  void Set(const Environment& variables) {
    for (const auto& [name, value] : variables) {
      setenv(name.c_str(), value.c_str(), 1);
      set_.push_back(name);
    }
  }

  // A copy of the library has state of its own, as another process would. In the guest, hosts take
  // turns between the two ends of its links.
  Table Load(int version, const Environment& variables = {}) {
    static int count = 0;
    const fs::path copy = fs::path(testing::TempDir()) / ("plugin" + std::to_string(++count));
    fs::copy_file("frontends/nccl/libnccl-net-mprud.so", copy);
    Set({{"NCCL_IB_DISABLE", IsInGuest() ? "0" : "1"},
         {"NCCL_IB_HCA", copies_.size() % 2 == 0 ? "=rxe_a0,rxe_a1" : "=rxe_b0,rxe_b1"},
         {"NCCL_SOCKET_IFNAME", "lo"}});
    Set(variables);
    return LoadTable(copies_.emplace_back(copy), version);
  }

  size_t CountWrongSums(int version, const Job& job, const Environment& variables = {}) {
    const Net one(Load(version, variables));
    const Net other(Load(version, variables));
    return RunWithThreads({{&one, &other}}, job);
  }

  std::vector<std::string> copies_;

 private:
  std::vector<std::string> set_;
};

class EachTable : public Hosts, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Versions, EachTable, testing::Range(8, 13),
                         testing::PrintToStringParamName());

TEST_P(EachTable, DescribesItsDevices) {
  const Net net(Load(GetParam()));
  EXPECT_EQ(net.name(), "mprud");
  ASSERT_EQ(net.CountDevices(), IsInGuest() ? 2 : 1);
  const int last = net.CountDevices() - 1;
  const Properties12 properties = net.Describe(last);
  const auto& common = properties.common;
  EXPECT_STREQ(common.identity.name, IsInGuest() ? "rxe_a1:1" : "lo");
  EXPECT_EQ(common.identity.pci_path, nullptr);
  EXPECT_EQ(common.identity.memory_kinds,
            kHostMemory | (IsInGuest() && GetParam() >= 9 ? kGpuMemory | kDmaBufMemory : 0));
  EXPECT_GT(common.abilities.megabits_per_second, 0);
  EXPECT_EQ(common.abilities.max_receives, 8);
  EXPECT_EQ(common.members[0], GetParam() >= 9 ? last : 0);
  EXPECT_EQ(common.max_message_bytes, GetParam() >= 9 ? 1 << 30 : 0);
  EXPECT_EQ(properties.max_multi_requests, GetParam() >= 11 ? 1 : 0);
  EXPECT_EQ(properties.rail, GetParam() >= 12 ? -1 : 0);
  EXPECT_THAT(TakeLog(), AllOf(HasSubstr(IsInGuest() ? "RoCE" : "UDP"), Not(HasSubstr("WARN"))));
  EXPECT_THAT(FailureOf([&] { net.Describe(9); }), Is(Outcome::kInvalidArgument, "no device 9"));
}

// From empty messages to slots that are full, and then short ones again.
TEST_P(EachTable, SumsRightWithEachProtocol) {
  const Net one(Load(GetParam()));
  const Net other(Load(GetParam()));
  const Net third(Load(GetParam()));
  for (const Protocol& protocol : {kSimple, kSendReceive, kLl, kLl128}) {
    const Job job{protocol, {1, 1000, 70'001, 8 * protocol.ValuesInSlot(), 5, 33'333}};
    EXPECT_EQ(RunWithThreads({{&one, &other, &third}}, job), 0) << protocol.name;
  }
  EXPECT_THAT(TakeLog(), Not(HasSubstr("WARN")));
}

const Environment kSmallDatagrams = {{"MPRUD_MTU", "1024"}};

// Even in the guest, its messages are long enough to go by lanes.
Job JobForBadNetwork(const Protocol& protocol) {
  const size_t count = protocol.values_in_line == 1 ? 24'000 : 48'000;
  return {protocol, {IsInGuest() ? count : 10 * count}, 1};
}

// The tables share endpoints here, which take long to open in the guest.
TEST_F(Hosts, EachTableSumsRightOnABadNetwork) {
  const Net one(Load(12, kSmallDatagrams));
  const Net other(Load(12));
  const Pair keeps_the_endpoints(one, other);
  const BadNetwork bad;
  for (int version = 8; version <= 12; ++version) {
    const Net first(LoadTable(copies_[0], version));
    const Net second(LoadTable(copies_[1], version));
    std::vector<Protocol> protocols = {kSimple, kLl, kLl128};
    if (IsInGuest()) protocols = {protocols[version % 3]};  // For time.
    for (const Protocol& protocol : protocols) {
      const Job job = JobForBadNetwork(protocol);
      EXPECT_EQ(RunWithThreads({{&first, &second}}, job), 0) << protocol.name << " " << version;
    }
  }
}

// The GPU's thread must run at the right moment, so this tries until it has.
TEST_F(Hosts, PolledProtocolsSeeWrongValuesWithoutTheRemedy) {
  const Net one(Load(12, kSmallDatagrams));
  const Net other(Load(12));
  const Pair keeps_the_endpoints(one, other);
  const BadNetwork bad;
  for (const Protocol& protocol : {kLl, kLl128}) {
    Job job = JobForBadNetwork(protocol);
    job.marks = false;
    int tries = 0;
    while (tries < 100 && RunWithThreads({{&one, &other}}, job) == 0) ++tries;
    EXPECT_LT(tries, 100) << protocol.name;
    std::cout << protocol.name << " has had wrong sums in run " << tries + 1 << "\n";
  }
}

TEST_F(Hosts, PolledProtocolsAreSafeIfNcclIsToldToLeaveOutItsMarks) {
  Set(kSmallDatagrams);
  const BadNetwork bad;
  const Job job{kLl128, {60'000, 60'000, 60'000, 60'000}, 1, false};
  EXPECT_EQ(CountWrongSums(12, job, {{"NCCL_NET_OPTIONAL_RECV_COMPLETION", "0"}}), 0);
}

TEST_P(EachTable, TakesThirtyTwoRequestsAndThenAsksForARetry) {
  const Net net(Load(GetParam()));
  Pair pair(net, net, kRequestsOfComm * 40'000);
  std::vector<void*> sends;
  std::vector<void*> receives;
  for (size_t i = 0; i < kRequestsOfComm; ++i) {
    ASSERT_NE(receives.emplace_back(pair.Receive(40'000, i % 2 == 0, i * 40'000)), nullptr);
    sends.push_back(pair.Send(i * 1001));
  }
  EXPECT_EQ(pair.Receive(1, true), nullptr);
  for (size_t i = kRequestsOfComm; i-- > 0;) {
    EXPECT_EQ(Await(net, receives[i]), i * 1001);
    EXPECT_EQ(Await(net, sends[i]), i * 1001);
    EXPECT_EQ(std::memcmp(&pair.target[i * 40'000], pair.source.data(), i * 1001), 0);
  }
  EXPECT_EQ(net.Flush(pair.receiver, {pair.target, pair.incoming}), nullptr);
  pair.Move();
}

TEST_P(EachTable, TakesThirtyTwoGroupsOfSendsAndThenAsksForARetry) {
  const Net net(Load(GetParam()));
  Pair pair(net, net, 1000);
  pair.Move();
  std::vector<void*> sends(kRequestsOfComm * kMostInGroup);
  for (void*& send : sends) send = pair.Send(100);
  EXPECT_EQ(net.Send(pair.sender, {pair.source, pair.outgoing}), nullptr);
  for (void* send : sends) {
    EXPECT_EQ(Await(net, pair.Receive(1000)), 100);
    EXPECT_EQ(Await(net, send), 100);
  }
}

TEST_P(EachTable, SortsGroupsByTheirTags) {
  const Net one(Load(GetParam(), kSmallDatagrams));
  const Net other(Load(GetParam()));
  EXPECT_EQ(CountWrongInGroups(one, other, {kSendReceive, {0, 1, 32'768, 5000}}, kMostInGroup), 0);
  EXPECT_THAT(TakeLog(), Not(HasSubstr("WARN")));
}

TEST_F(Hosts, GroupsAreRightAlsoWithLlOnABadNetwork) {
  const Net one(Load(12, kSmallDatagrams));
  const Net other(Load(12));
  const Pair keeps_the_endpoints(one, other);
  const BadNetwork bad;
  for (const Protocol& protocol : {kSendReceive, kLl}) {
    const Job job{protocol, std::vector<size_t>(IsInGuest() ? 1 : 20, 8000)};
    EXPECT_EQ(CountWrongInGroups(one, other, job, IsInGuest() ? 2 : 3), 0) << protocol.name;
  }
}

TEST_F(Hosts, ATagThatWaitsForItsPeerFailsWhenThatLeaves) {
  const Net one(Load(12));
  const Net other(Load(12));
  Pair pair(one, other);
  pair.Move();
  const Buffer of_another_rank{pair.target, pair.incoming, 5};
  void* receive = other.Receive(pair.receiver, {&of_another_rank, 1}, false);
  pair.Move();
  pair.CloseSender();
  EXPECT_THAT(FailureOf([&] { Await(other, receive); }), Is(Outcome::kRemoteError, "has ended"));

  const auto [sender, receiver] = one.ConnectTo(other);
  EXPECT_EQ(one.Send(sender, {}), nullptr);
  other.CloseReceive(receiver);
  EXPECT_THAT(FailureOf([&, comm = sender] { Await(one, SendSoon(one, comm, {})); }),
              Is(Outcome::kRemoteError, "has ended"));
  one.CloseSend(sender);
}

// NCCL makes groups of up to maxRecvs.
TEST_P(EachTable, RefusesALargerGroupAndOtherMisuse) {
  const Net net(Load(GetParam()));
  Pair pair(net, net);
  pair.Move();
  const std::vector<Buffer> group(net.Describe(0).common.abilities.max_receives + 1,
                                  {pair.target, pair.incoming});
  EXPECT_THAT(FailureOf([&] { net.Receive(pair.receiver, group, false); }),
              Is(Outcome::kInvalidArgument, "maxRecvs"));
  EXPECT_THAT(FailureOf([&] { net.Send(pair.receiver, group[0]); }),
              Is(Outcome::kInvalidUsage, "can send"));
  EXPECT_THAT(FailureOf([&] { net.Send(pair.sender, {pair.source}); }),
              Is(Outcome::kInvalidArgument, "region"));
  Handle foreign{};
  EXPECT_THAT(FailureOf([&] { net.Connect(0, foreign); }),
              Is(Outcome::kInvalidUsage, "on every rank"));
  pair.Move();
}

TEST_P(EachTable, FailsAMessageThatIsLargerThanItsReceive) {
  const Net net(Load(GetParam()));
  Pair pair(net, net);
  void* receive = pair.Receive(50'000, true);
  void* send = pair.Send(50'001);
  EXPECT_THAT(FailureOf([&] { Await(net, receive); }), Is(Outcome::kInvalidUsage, "50001 bytes"));
  EXPECT_THAT(FailureOf([&] { Await(net, send); }), Is(Outcome::kInvalidUsage, "50001 bytes"));
}

TEST_P(EachTable, ClosesWithRequestsOpenAndTellsThePeer) {
  const Net one(Load(GetParam()));
  const Net other(Load(GetParam()));
  Pair stays(one, other);
  {
    Pair receiving(one, other);
    receiving.Receive(100'000, true);
    receiving.Receive(100'000);
    Pair sending(one, other);
    sending.Move();
    sending.Send(100'000);
    sending.CloseSender();
    EXPECT_THAT(FailureOf([&] { Await(other, sending.Receive(100'000)); }),
                Is(Outcome::kRemoteError, "receive from"));
  }
  stays.Move();
}

// The processor faults on the memory of this driver's GPUs.
TEST_P(EachTable, MovesGpuMemory) {
  const Net net(Load(GetParam(), {{"NCCL_NET_GDR_LEVEL", "SYS"}}));
  EXPECT_EQ(net.Describe(0).common.identity.memory_kinds,
            kHostMemory | (GetParam() >= 9 ? kGpuMemory | kDmaBufMemory : 0));
  const Pair pair(net, net);
  std::vector<std::byte> content(200'000);
  for (size_t i = 0; i < content.size(); ++i) content[i] = static_cast<std::byte>(1 + i % 251);
  const mock_cuda::Allocation source(content);
  void* outgoing = net.RegisterDmaBuf(pair.sender, source.bytes(), -1);
  for (const bool is_polled : {false, true}) {
    for (const size_t size : {0, 16, 128, 5000, 199'999}) {
      const mock_cuda::Allocation target{std::vector<std::byte>(content.size())};
      const Buffer buffer{target.bytes(), net.Register(pair.receiver, target.bytes(), kGpuMemory)};
      void* receive = net.Receive(pair.receiver, {&buffer, 1}, is_polled);
      Await(net, SendSoon(net, pair.sender, {source.bytes().first(size), outgoing}));
      EXPECT_EQ(Await(net, receive), size);
      EXPECT_EQ(net.Flush(pair.receiver, buffer), nullptr);
      EXPECT_EQ(std::memcmp(target.Look().data(), content.data(), size), 0) << size;
      net.Deregister(pair.receiver, buffer.registration);
    }
  }
  net.Deregister(pair.sender, outgoing);
}

// An all-reduce in place posts receives for parts of the user's buffer that it has yet to read.
TEST_F(Hosts, WhereGpuMemoryIsOfferedABufferIsUntouchedUntilItsMessageIsSent) {
  const Net net(Load(12, {{"NCCL_NET_GDR_LEVEL", "SYS"}, {"MPRUD_MTU", "1024"}}));
  constexpr size_t kBytes = 200 << 10;
  Pair pair(net, net, 2 * kBytes);
  const Buffer later{std::span(pair.target).last(kBytes), pair.incoming};
  const BadNetwork bad;
  for (int round = 0; round < 20; ++round) {
    std::ranges::fill(pair.target, std::byte{});
    void* first = pair.Receive(kBytes);
    void* second = net.Receive(pair.receiver, {&later, 1}, false);
    Await(net, pair.Send(kBytes));
    Await(net, first);
    EXPECT_EQ(std::ranges::count(later.bytes, std::byte{}), kBytes);
    Await(net, pair.Send(kBytes));
    Await(net, second);
  }
}

TEST(CopiesToAGpu, ShowNoFlagOfLl128BeforeItsDataThoughTheyRunBackwards) {
  constexpr uint64_t kFlag = 9;
  std::vector<uint64_t> message(48);
  for (size_t i = 0; i < message.size(); ++i) message[i] = i % 16 == 15 ? kFlag : 100 + i;
  const std::vector<uint64_t> sent = message;
  std::vector<uint64_t> gpu(sent.size());
  const auto copy = [&](void* /*to*/, const void* from, size_t bytes) {
    for (size_t word = bytes / 8; word-- > 0;) {
      gpu[word] = static_cast<const uint64_t*>(from)[word];
      const size_t line = word / 16 * 16;
      EXPECT_TRUE(gpu[line + 15] != kFlag || std::memcmp(&gpu[line], &sent[line], 128) == 0);
    }
    return MPRUD_OK;
  };
  EXPECT_EQ(PublishToGpu(std::as_writable_bytes(std::span(message)), nullptr, copy), MPRUD_OK);
  EXPECT_EQ(gpu, sent);
}

TEST_F(Hosts, ACallerOfAClosedListenerIsRefused) {
  const Net net(Load(12));
  const Pair keeps_the_endpoint(net, net);
  Handle handle;
  net.CloseListen(net.Listen(0, handle));
  EXPECT_THAT(FailureOf([&] {
                while (net.Connect(0, handle) == nullptr) continue;
              }),
              Is(Outcome::kRemoteError, "cannot connect"));
}

TEST_F(Hosts, CommunicatorsShareAnEndpointThatEndsWithTheirLastComm) {
  const Table table = Load(12);
  const ptrdiff_t descriptors = CountEntries("/proc/self/fd");
  {
    const Net one(table);
    const Net other(table);
    std::deque<Pair> pairs;
    for (int i = 0; i < 20; ++i) {
      pairs.emplace_back(one, one, 1000).Move();
      pairs.emplace_back(other, other, 1000).Move();
    }
    const std::string log = TakeLog();
    EXPECT_THAT(log, HasSubstr("has opened"));
    EXPECT_EQ(log.find("has opened"), log.rfind("has opened"));
    Handle unanswered;
    const Net peer(Load(12));
    void* listener = peer.Listen(0, unanswered);
    EXPECT_EQ(one.Connect(0, unanswered), nullptr);
    peer.CloseListen(listener);
  }
  EXPECT_EQ(CountEntries("/proc/self/fd"), descriptors);
}

TEST_F(Hosts, MemoryThatTwoCommsRegisterLastsUntilBothLetGo) {
  const Net net(Load(12));
  Pair pair(net, net);
  void* again = net.Register(pair.receiver, pair.source);
  EXPECT_EQ(again, pair.outgoing);
  net.Deregister(pair.receiver, again);
  net.Deregister(pair.receiver, net.Register(pair.receiver, {}));
  pair.Move();
  EXPECT_EQ(pair.target, pair.source);
}

// Over UDP, the NICs are two addresses of loopback.
void SetNic(int nic, bool is_up) {
  dead_nic = is_up ? -1 : nic;
  if (IsInGuest()) Shell("ip link set a" + std::to_string(nic) + (is_up ? " up" : " down"));
}

uint64_t CountSentBy(int nic) {
  if (!IsInGuest()) return bytes_to_nic[nic];
  uint64_t bytes = 0;
  std::ifstream("/sys/class/net/a" + std::to_string(nic) + "/statistics/tx_bytes") >> bytes;
  return bytes;
}

TEST_F(Hosts, TrafficLeavesADeadNicAndComesBack) {
  if (!IsInGuest()) Set({{"MPRUD_ADDRESS", "127.0.0.1,127.0.0.2"}});
  const Net one(Load(12));
  const Net other(Load(12));
  Pair pair(one, other, 200'000);
  for (const int nic : {0, 1}) {
    auto failure = std::async(std::launch::async, SetNic, nic, false);
    while (failure.wait_for(std::chrono::seconds(0)) != std::future_status::ready) pair.Move();
    std::ranges::fill(pair.target, std::byte{});
    pair.Move();
    EXPECT_EQ(pair.target, pair.source);
    const uint64_t before = CountSentBy(nic);
    SetNic(nic, true);
    while (nic == 0 && CountSentBy(nic) < before + pair.source.size()) pair.Move();
  }
}

TEST_F(Hosts, AProcessThatDestroysNoCommunicatorStillAppendsItsCounters) {
  const std::string file = testing::TempDir() + "counters";
  const Table table = Load(12, {{"MPRUD_COUNTERS", file}});
  const auto leave = [&] {
    const Net net(table);
    Pair pair(net, net);
    pair.Move();
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
  std::string line;
  std::getline(std::ifstream(file), line);
  EXPECT_THAT(line, AllOf(HasSubstr(R"("nccl")"), HasSubstr(R"("bytes_sent":1000)")));
}

class Variable : public Hosts {
 protected:
  int DscpWith(int version, int of_communicator, const Environment& variables = {}) {
    const Net net(Load(version, variables), {of_communicator});
    Pair pair(net, net);
    pair.Move();
    return last_dscp;
  }
};

TEST_F(Variable, TheTrafficClassIsMprudsThenNcclsThenTheCommunicators) {
  EXPECT_EQ(DscpWith(12, -1), 0);
  EXPECT_EQ(DscpWith(11, 104), 26);
  EXPECT_EQ(DscpWith(12, 72), 18);
  EXPECT_EQ(DscpWith(12, 104, {{"NCCL_IB_TC", "160"}}), 40);
  EXPECT_EQ(DscpWith(8, -1), 40);
  EXPECT_EQ(DscpWith(12, 104, {{"MPRUD_TCLASS", "32"}}), 8);
}

TEST_F(Variable, OnlyHostsWithTheSameKeyConnect) {
  const Net one(Load(12, {{"MPRUD_KEY", "sesame"}}));
  const Net other(Load(12));
  Pair pair(one, other);
  pair.Move();
  EXPECT_EQ(pair.target, pair.source);

  const Net stranger(Load(12, {{"MPRUD_KEY", "barley"}}));
  Handle handle;
  void* listener = other.Listen(0, handle);
  EXPECT_THAT(FailureOf([&] {
                while (stranger.Connect(0, handle) == nullptr) other.Accept(listener);
              }),
              Is(Outcome::kInvalidUsage, "give both the same MPRUD_KEY"));
  other.CloseListen(listener);
}

TEST_F(Variable, AWrongOneFailsInitAndIsNamed) {
  EXPECT_THAT(FailureOf([&] {
                const Net net(Load(11, {{"NCCL_SOCKET_IFNAME", "=l"}}));
              }),
              Is(Outcome::kInvalidUsage, "lo (127.0.0.1)"));
  EXPECT_THAT(FailureOf([&] {
                const Net net(Load(8, {{"NCCL_IB_TC", "256"}}));
              }),
              Is(Outcome::kInvalidArgument, "NCCL_IB_TC is '256'"));
}

TEST_F(Variable, AnHcaThatTheHostLacksLeadsToUdpWithAWarning) {
  const Net net(Load(12, {{"NCCL_IB_DISABLE", "0"}, {"NCCL_IB_HCA", "=none"}}));
  EXPECT_STREQ(net.Describe(0).common.identity.name, "lo");
  EXPECT_THAT(TakeLog(), HasSubstr("WARN NET/mprud : running over UDP, since NCCL_IB_HCA"));
}

TEST_F(Variable, EachAddressOfMprudsIsADevice) {
  const Environment variables = {{"MPRUD_ADDRESS", "127.0.0.1,127.0.0.2"}, {"MPRUD_DEVICE", "udp"}};
  EXPECT_EQ(CountWrongSums(12, {kSendReceive, {100'000}}, variables), 0);
  EXPECT_THAT(TakeLog(), testing::ContainsRegex("1 has opened udp://127.0.0.2:[0-9]+,127.0.0.1:"));
  EXPECT_EQ(CountWrongSums(12, {kSendReceive, {100'000}}, {{"NCCL_MPRUD_FAILOVER", "0"}}), 0);
  EXPECT_THAT(TakeLog(), testing::ContainsRegex("1 has opened udp://127.0.0.2:[0-9]+\n"));
}

TEST_F(Variable, InterfacesAreListedAsForNccl) {
  EXPECT_TRUE(IsListed("eth10", "ib,eth1"));
  EXPECT_FALSE(IsListed("eth10", "=ib,eth1"));
  EXPECT_FALSE(IsListed("eth10", "^ib,eth1"));
  EXPECT_TRUE(IsListed("eth10", "^=ib,eth1"));
  EXPECT_FALSE(IsListed("eth10", "ib,"));
}

TEST_F(Variable, OnlyASureWordRulesOutThePolledProtocols) {
  for (const char* protocols : {"", "LL", "Simple,LL", "^LL", "Simple;allreduce:LL", "^Simple"}) {
    Set({{"NCCL_PROTO", protocols}});
    EXPECT_FALSE(UsesOnlySimple()) << protocols;
  }
  Set({{"NCCL_PROTO", "Simple"}});
  EXPECT_TRUE(UsesOnlySimple());
  Set({{"NCCL_ALLOC_P2P_NET_LL_BUFFERS", "1"}});
  EXPECT_FALSE(UsesOnlySimple());
}

TEST_F(Variable, CudaWithOneQueueOrBlockingLaunchesMayHoldUpCopies) {
  Set({{"CUDA_DEVICE_MAX_CONNECTIONS", "16"}, {"CUDA_LAUNCH_BLOCKING", "0"}});
  EXPECT_FALSE(CopiesMayWaitForKernels());
  for (const char* name : {"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING"}) {
    Set({{name, "1"}});
    EXPECT_TRUE(CopiesMayWaitForKernels()) << name;
    unsetenv(name);
  }
}

TEST(Nics, HaveThePathAndSpeedOfSysAndTheNearestPartnerOfTheirSpeed) {
  const fs::path sys = fs::canonical(testing::TempDir()) / "sys";
  const auto add = [&](const std::string& name, const std::string& place, const char* rate) {
    const fs::path folder = sys / "class/infiniband" / name;
    fs::create_directories(folder / "ports/1");
    fs::create_directories(sys / place);
    fs::create_directory_symlink(sys / place, folder / "device");
    std::ofstream(folder / "ports/1/rate") << rate;
    std::ofstream(folder / "node_guid") << "0002:c903:0000:000" << name.back();
  };
  add("nic0", "root1/bridge0/a", "400 Gb/sec (4X NDR)");
  add("nic1", "root0/bridge0/a", "400 Gb/sec (4X NDR)");
  add("nic2", "root1/bridge0/b", "2.5 Gb/sec (1X SDR)");
  add("nic3", "root1/bridge1/a", "400 Gb/sec (4X NDR)");
  const mprud_device devices[] = {{"nic0:1", "10.0.0.1", 1}, {"nic0:1", "fd00::1", 1},
                                  {"nic0:1", "10.0.0.2", 1}, {"nic1:1", "10.0.1.1", 1},
                                  {"nic2:1", "10.0.2.1", 1}, {"nic3:1", "10.0.3.1", 1},
                                  {"udp", "10.0.0.1", 0}};
  std::vector<Nic> nics = DescribeRdmaPorts(devices, sys);
  ChoosePartners(nics);
  ASSERT_EQ(nics.size(), 4);
  EXPECT_EQ(nics[1].name, "nic0:1");
  EXPECT_THAT(nics[1].addresses, testing::ElementsAre("10.0.0.1", "10.0.0.2"));
  EXPECT_EQ(nics[1].pci_path, sys / "root1/bridge0/a");
  EXPECT_EQ(nics[1].megabits_per_second, 400'000);
  EXPECT_EQ(nics[2].megabits_per_second, 2500);
  EXPECT_EQ(nics[3].guid, 0x0002'c903'0000'0003);
  EXPECT_EQ(nics[0].partner, 1);
  EXPECT_EQ(nics[1].partner, 3);
  EXPECT_EQ(nics[2].partner, std::nullopt);
  EXPECT_EQ(nics[3].partner, 1);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
extern "C" int sendmmsg(int socket, mmsghdr* bundles, unsigned count, int flags) {
  int traffic_class = 0;
  socklen_t length = sizeof(traffic_class);
  getsockopt(socket, SOL_IP, IP_TOS, &traffic_class, &length);
  const cmsghdr* note = CMSG_FIRSTHDR(&bundles->msg_hdr);
  last_dscp =
      (note != nullptr && note->cmsg_type == IP_TOS ? *CMSG_DATA(note) : traffic_class) >> 2;
  const auto* to = static_cast<const sockaddr_in*>(bundles->msg_hdr.msg_name);
  sockaddr_in peer{};
  length = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &length) == 0) to = &peer;
  const int nic = ntohl(to->sin_addr.s_addr) == INADDR_LOOPBACK ? 0 : 1;
  if (nic == dead_nic) return static_cast<int>(count);
  for (const iovec& part : std::span(bundles->msg_hdr.msg_iov, bundles->msg_hdr.msg_iovlen)) {
    bytes_to_nic[nic] += part.iov_len;
  }
  if (!mistreats) return static_cast<int>(syscall(SYS_sendmmsg, socket, bundles, count, flags));
  for (mmsghdr& bundle : std::span(bundles, count)) SendBadly(socket, bundle.msg_hdr, 3);
  return static_cast<int>(count);
}

}  // namespace mprud::nccl::driver
