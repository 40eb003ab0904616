// Processes that stop, die, fork or run out of memory.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

using std::chrono::milliseconds;

// Its expectations decide its exit status.
class Child {
 public:
  explicit Child(const std::function<void()>& body) {
    std::fflush(nullptr);
    id_ = fork();
    if (id_ != 0) return;
    alarm(30);
    try {
      body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  ~Child() { Kill(); }

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void Stop() const {
    kill(id_, SIGSTOP);
    waitpid(id_, nullptr, WUNTRACED);
  }
  void Resume() const { kill(id_, SIGCONT); }
  void Kill() {
    if (id_ > 0) kill(id_, SIGKILL);
    Wait();
  }
  int Wait() {
    int status = -1;
    if (id_ > 0) waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

 private:
  pid_t id_;
};

void Until(const std::atomic<bool>& flag) {
  while (!flag) std::this_thread::sleep_for(milliseconds(1));
}

// Queue pairs in this process, and as many in a child, which has posted receives.
class TwoProcesses : public testing::Test {
 protected:
  static constexpr int kMany = 80;

  struct Card {
    void Fill(const Side& side, const Crowd& crowd) {
      route = side.Route();
      crowd.Each([&](int i) { numbers[i] = crowd[i]->qp_num; });
      is_filled = true;
    }

    ibv_ah_attr route;
    std::array<uint32_t, kMany> numbers;
    std::atomic<bool> is_filled;
  };

  struct Shared {
    Card own;
    Card peer;
    std::atomic<bool> peer_is_ready;
  };

  void Start(int count, const char* peer_timeout = "") {
    count_ = count;
    setenv("MPRUD_PEER_TIMEOUT", peer_timeout, 1);
    peer_.emplace([this] {
      Side side(OpenDevice());
      const Crowd crowd(side, count_);
      shared_.peer.Fill(side, crowd);
      Until(shared_.own.is_filled);
      crowd.Each([&](int i) {
        for (int j = 0; j < 2; ++j) side.Receive(0, {side.Entry(0, 100)});
        side.Connect(shared_.own.route, shared_.own.numbers[i]);
      });
      shared_.peer_is_ready = true;
      pause();
    });
    side_.emplace(context_ = OpenDevice());
    crowd_.emplace(*side_, count_);
    shared_.own.Fill(*side_, *crowd_);
    Until(shared_.peer_is_ready);
  }

  void TearDown() override {
    crowd_.reset();
    side_.reset();
    EXPECT_EQ(ibv_close_device(context_), 0);
    unsetenv("MPRUD_PEER_TIMEOUT");
    munmap(&shared_, sizeof shared_);
  }

  void Connect() {
    crowd_->Each([&](int i) { side_->Connect(shared_.peer.route, shared_.peer.numbers[i]); });
  }

  void Send() {
    crowd_->Each([&](int) { ASSERT_EQ(side_->Post(side_->Aim(IBV_WR_SEND), {}), 0); });
  }

  void ExpectAll(ibv_wc_status status) {
    for (int i = 0; i < count_; ++i) ASSERT_EQ(side_->Next().status, status);
  }

  Shared& shared_ = *static_cast<Shared*>(
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int count_ = 0;
  std::optional<Child> peer_;
  ibv_context* context_ = nullptr;
  std::optional<Side> side_;
  std::optional<Crowd> crowd_;
};

TEST_F(TwoProcesses, IdleQueuePairsOutlastAPeerThatIsStoppedBeyondTheTimeout) {
  Start(2, "1s");
  Connect();
  Send();
  ExpectAll(IBV_WC_SUCCESS);
  crowd_->Each([&](int) { ASSERT_EQ(side_->Receive(0, {}), 0); });
  peer_->Stop();
  std::this_thread::sleep_for(milliseconds(3000));
  peer_->Resume();
  Send();
  ExpectAll(IBV_WC_SUCCESS);
}

TEST_F(TwoProcesses, SoDoThoseThatHaveYetToConnect) {
  Start(2, "1s");
  peer_->Stop();
  Connect();
  std::this_thread::sleep_for(milliseconds(1500));
  peer_->Resume();
  Send();
  ExpectAll(IBV_WC_SUCCESS);
}

// The default timeout is far longer than these tests wait.
TEST_F(TwoProcesses, SendsToAPeerThatWasKilledFail) {
  Start(kMany);
  Connect();
  Send();
  ExpectAll(IBV_WC_SUCCESS);
  peer_->Kill();
  Send();
  ExpectAll(IBV_WC_RETRY_EXC_ERR);
}

TEST_F(TwoProcesses, OnlyASendFindsAClosedPort) {
  Start(kMany);
  peer_->Kill();
  testing::internal::CaptureStderr();
  Connect();
  std::this_thread::sleep_for(milliseconds(100));
  EXPECT_TRUE(side_->IsEmpty());
  crowd_->Each([&](int) { EXPECT_EQ(side_->State(), IBV_QPS_RTS); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  testing::internal::CaptureStderr();
  Send();
  ExpectAll(IBV_WC_RETRY_EXC_ERR);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_NE(said.find("has closed its device or exited"), std::string::npos) << said;
}

// The alarm would ring if each waited for the peer in turn.
TEST_F(TwoProcesses, QueuePairsAreDestroyedThoughTheirPeerIsStopped) {
  Start(kMany);
  Connect();
  Send();
  ExpectAll(IBV_WC_SUCCESS);
  peer_->Stop();
  Send();
  alarm(30);
  crowd_.reset();
  alarm(0);
  EXPECT_TRUE(side_->IsEmpty());
}

TEST(Reopening, AGidOutlastsTheContextThatGaveIt) {
  std::array<ibv_gid, 2> gids{};
  for (ibv_gid& gid : gids) {
    ibv_context* context = OpenDevice();
    ASSERT_EQ(ibv_query_gid(context, 1, 0, &gid), 0);
    ASSERT_EQ(ibv_close_device(context), 0);
  }
  EXPECT_EQ(std::memcmp(gids.data(), &gids[1], sizeof(ibv_gid)), 0);
}

using Fork = Rig;

// Another thread polls, so the adapter's lock is often held as the process forks.
TEST_F(Fork, AChildDestroysWhatItInheritedOrJustExits) {
  Connect();
  ExpectDelivery();
  const std::jthread poller([&](const std::stop_token& token) {
    while (!token.stop_requested()) a_.IsEmpty();
  });
  ASSERT_EQ(ibv_req_notify_cq(b_.queue, 0), 0);
  ASSERT_EQ(b_.Receive(0, {}), 0);
  ASSERT_EQ(a_.Post({.opcode = IBV_WR_SEND}, {}), 0);
  ASSERT_EQ(b_.Next().status, IBV_WC_SUCCESS);
  for (int i = 0; i < 20; ++i) {
    Child child([&] {
      if (i % 2 == 0) return;
      std::destroy_at(&a_);
      std::destroy_at(&b_);
      EXPECT_EQ(ibv_close_device(context), 0);
    });
    ASSERT_EQ(child.Wait(), 0);
  }
  ibv_cq* queue = nullptr;
  void* queue_context = nullptr;
  ASSERT_EQ(ibv_get_cq_event(b_.channel, &queue, &queue_context), 0);
  ibv_ack_cq_events(queue, 1);
  ASSERT_EQ(b_.Post(a_.Aim(IBV_WR_RDMA_READ), {b_.Entry(0, 1000)}), 0);
  EXPECT_EQ(b_.Next().status, IBV_WC_SUCCESS);
}

TEST_F(Fork, AChildCannotUseItsParentsObjectsButOpensItsOwn) {
  Connect();
  Child child([&] {
    ibv_wc completion{};
    EXPECT_EQ(a_.Receive(0, {}), EPERM);
    EXPECT_EQ(a_.MoveTo(IBV_QPS_ERR), EPERM);
    EXPECT_EQ(ibv_poll_cq(a_.queue, 1, &completion), -1);
    EXPECT_EQ(ibv_alloc_pd(context), nullptr);
    const Side own(OpenDevice());
    own.Init();
    own.Connect(own);
    ASSERT_EQ(own.Post(own.Aim(IBV_WR_RDMA_WRITE), {own.Entry(100, 100)}), 0);
    EXPECT_EQ(own.Next().status, IBV_WC_SUCCESS);
  });
  EXPECT_EQ(child.Wait(), 0);
  ExpectDelivery();
}

void UseUpMemory() {
  const rlimit none{0, 0};
  setrlimit(RLIMIT_AS, &none);
  for (size_t size = 1 << 20; size >= 8; size -= size > 1024 ? size / 2 : 8) {
    for (void* volatile taken = &size; taken != nullptr;) taken = std::malloc(size);
  }
}

// The endpoint gives memory back as it works, or stops. That is used up too.
template <typename Make, typename Object>
int ErrorWithoutMemory(const Make& make, int (*destroy)(Object*)) {
  while (Object* made = make()) {
    destroy(made);
    UseUpMemory();
  }
  return errno;
}

// Makes a connection and traffic for the moment when memory runs out, and ends everything after it.
void RunOutOfMemory(bool before_connecting) {
  ibv_context* context = OpenDevice();
  {
    const Side a(context);
    const Side b(context);
    a.Init();
    b.Init();
    ibv_sge entry = a.Entry(0, Side::kBytes);
    ibv_send_wr write = b.Aim(IBV_WR_RDMA_WRITE);
    write.sg_list = &entry;
    write.num_sge = 1;
    ibv_send_wr* bad = nullptr;
    int posted = 0;
    const auto post = [&] {
      for (int i = 0; i < 200; ++i) posted += ibv_post_send(a.pair, &write, &bad) == 0 ? 1 : 0;
    };
    ASSERT_EQ(ibv_req_notify_cq(a.queue, 0), 0);
    a.Connect(b);
    post();
    ASSERT_EQ(posted, 200);
    b.Connect(a);
    if (!before_connecting) posted -= a.Next().status == IBV_WC_SUCCESS ? 1 : 0;
    UseUpMemory();

    ibv_qp_init_attr shape = a.Shape();
    const auto make_pair = [&] { return ibv_create_qp(a.domain, &shape); };
    EXPECT_EQ(ErrorWithoutMemory(make_pair, ibv_destroy_qp), ENOMEM);
    EXPECT_EQ(a.MoveTo(IBV_QPS_RTR), EINVAL);
    ibv_srq_init_attr shared{.attr = {1, 1}};
    const auto make_shared = [&] { return ibv_create_srq(a.domain, &shared); };
    EXPECT_EQ(ErrorWithoutMemory(make_shared, ibv_destroy_srq), ENOMEM);
    const auto make_context = [&] { return ibv_open_device(context->device); };
    EXPECT_NE(ErrorWithoutMemory(make_context, ibv_close_device), 0);
    post();
    for (; posted > 0; --posted) a.Next();
  }
  EXPECT_EQ(ibv_close_device(context), 0);
}

TEST(OutOfMemory, CallsFailEveryRequestCompletesAndAllCanBeDestroyed) {
  for (const bool before_connecting : {false, true}) {
    EXPECT_EQ(Child([=] { RunOutOfMemory(before_connecting); }).Wait(), 0);
  }
}

TEST(OutOfDescriptors, TheErrorSaysSo) {
  Child child([] {
    ibv_context* context = OpenDevice();
    testing::internal::CaptureStderr();
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit few{3, limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    EXPECT_EQ(ibv_create_comp_channel(context), nullptr);
    EXPECT_EQ(errno, EMFILE);
    EXPECT_EQ(ibv_open_device(context->device), nullptr);
    EXPECT_EQ(errno, EMFILE);
    setrlimit(RLIMIT_NOFILE, &limit);
    EXPECT_NE(testing::internal::GetCapturedStderr().find("ulimit -n"), std::string::npos);
  });
  EXPECT_EQ(child.Wait(), 0);
}

}  // namespace
}  // namespace mprud::preload
