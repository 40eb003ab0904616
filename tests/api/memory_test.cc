// Memory that runs out, at each allocation of an endpoint's life in turn.

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <new>
#include <set>
#include <utility>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

constexpr int64_t kPlenty = INT64_MAX;

// Allocations that the endpoint under test has left, and how many fail after those.
std::atomic<int64_t> allocations_left = kPlenty;
std::atomic<int64_t> failures_in_a_row = 0;
thread_local bool is_spared = false;

bool HasRunOut() {
  if (is_spared) return false;
  const int64_t left = allocations_left--;
  return left <= 0 && -left < failures_in_a_row;
}

template <typename Call>
int Exposed(const Call& call) {
  is_spared = false;
  const int result = call();
  is_spared = true;
  EXPECT_TRUE(result >= 0 || result == MPRUD_ERR_DEVICE) << mprud_last_error();
  return result;
}

// Connects to a peer, does each kind of operation in both directions, and closes.
class Life {
 public:
  explicit Life(uint32_t flags)
      : endpoint_(OnLoopback({.flags = flags, .mtu = 1024, .max_operations = 64})),
        peer_(OnLoopback({.mtu = 1024, .max_operations = 64})),
        peers_region_(peer_.endpoint, peers_, {.flags = kAllRights}),
        peers_address_(peer_.endpoint.address()),
        has_engine_((flags & MPRUD_ENGINE_THREAD) != 0) {
    peer_.queue.Listen();
  }

  void Live() {
    if (Begin()) Work();
    Exposed([&] {
      mprud_region_destroy(region_);
      mprud_queue_destroy(queue_);
      const Endpoint closing = std::move(endpoint_);
      return 0;
    });
  }

  bool has_stopped = false;
  bool has_closed = false;

 private:
  static constexpr size_t kSize = 40'000;
  static constexpr uint64_t kKey = 7;
  static constexpr uint64_t kContext = 99;

  bool Begin() {
    const mprud_region_options rights{sizeof rights, kAllRights, 0, kKey};
    const mprud_connection_options options{.struct_size = sizeof options, .context = kContext};
    return 0 == Exposed([&] { return mprud_queue_open(endpoint_.get(), 16, &queue_); }) &&
           0 == Exposed([&] {
             return mprud_region_register(endpoint_.get(), own_.data(), own_.size(), &rights,
                                          &region_);
           }) &&
           0 == Exposed([&] { return mprud_listen(queue_); }) &&
           0 == Exposed([&] {
             return mprud_connect(queue_, peers_address_.c_str(), &options, &connection_);
           });
  }

  static std::span<std::byte> Part(Bytes& bytes, size_t index) {
    return std::span(bytes).subspan(index * kSize, kSize);
  }

  void Work() {
    const uint64_t key = peers_region_.key();
    for (Operation operation :
         {Receive(connection_, Part(own_, 1)), Send(connection_, Part(own_, 0)),
          Read(connection_, Part(own_, 2), {key, 0}),
          Write(connection_, Part(own_, 0), {key, 2 * kSize}),
          FetchAdd(connection_, {key, 3 * kSize}, 1)}) {
      operation.context = open_.size();
      if (operation.buffer.length > 0) operation.buffer.region = region_;
      ASSERT_EQ(Exposed([&] { return mprud_post(queue_, &operation); }), MPRUD_OK);
      open_.insert(operation.context);
    }
    const auto until = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!has_closed || has_failed_) {
      ASSERT_LT(std::chrono::steady_clock::now(), until) << "it hangs";
      Serve();
      mprud_event event{};
      const int count = Exposed([&] { return mprud_poll(queue_, &event, 1, 100); });
      if (count > 0) Judge(event);
      if (count >= 0) continue;
      has_stopped = true;
      EXPECT_TRUE(Fails(count, MPRUD_ERR_DEVICE, "has stopped"));
      EXPECT_TRUE(Fails(mprud_listen(queue_), MPRUD_ERR_DEVICE, "has stopped"));
      break;
    }
    EXPECT_TRUE(open_.empty());
  }

  void Serve() {
    mprud_event event{};
    if (peer_.queue.Poll({&event, 1}).empty()) return;
    if (event.kind == MPRUD_CONNECT_REQUEST) {
      peer_.queue.Accept(event.connection);
      for (const Operation& operation : {Receive(event.connection, Part(peers_, 1)),
                                         Read(event.connection, Part(peers_, 4), {kKey, 0}),
                                         Send(event.connection, Part(peers_, 0))}) {
        peer_.queue.Post(operation.In(peers_region_));
      }
    }
  }

  void Judge(const mprud_event& event) {
    // An engine may have stopped between the connect and the posts, which then fail.
    const bool was_posted_late =
        has_engine_ && event.kind != MPRUD_CLOSED && event.status != MPRUD_OK;
    EXPECT_TRUE(!has_closed || was_posted_late);
    EXPECT_TRUE(event.status == MPRUD_OK || event.status == MPRUD_ERR_DEVICE) << event.status;
    has_failed_ |= event.status != MPRUD_OK;
    if (event.kind == MPRUD_CONNECTED || event.kind == MPRUD_CLOSED) {
      EXPECT_EQ(event.context, kContext);
      has_closed = event.kind == MPRUD_CLOSED;
      return;
    }
    EXPECT_EQ(open_.erase(event.context), 1);
    if (event.status == MPRUD_OK && (event.kind == MPRUD_RECEIVE || event.kind == MPRUD_READ)) {
      const std::span<std::byte> got = Part(own_, event.kind == MPRUD_RECEIVE ? 1 : 2);
      EXPECT_EQ(std::memcmp(got.data(), peers_.data(), kSize), 0);
    }
    if (open_.empty()) Exposed([&] { return mprud_disconnect(endpoint_.get(), connection_); });
  }

  Bytes own_ = Bytes(3 * kSize);
  Bytes peers_ = Pattern(5 * kSize, 1);
  Endpoint endpoint_;
  Side peer_;
  Region peers_region_;
  std::string peers_address_;
  bool has_engine_;
  mprud_queue* queue_ = nullptr;
  mprud_region* region_ = nullptr;
  Connection connection_ = 0;
  std::set<uint64_t> open_;
  bool has_failed_ = false;
};

class OutOfMemory : public testing::TestWithParam<uint32_t> {
 protected:
  OutOfMemory() { is_spared = true; }
  ~OutOfMemory() override { allocations_left = kPlenty; }

  // Returns how many lives ended with the endpoint stopped.
  static int Sweep(int64_t failures, int64_t step, const std::function<void(const Life&)>& check) {
    int stopped = 0;
    failures_in_a_row = failures;
    for (int64_t allowed = 0; !HasFailure(); allowed += step) {
      SCOPED_TRACE(allowed);
      Life life(GetParam());
      allocations_left = allowed;
      life.Live();
      if (allocations_left.exchange(kPlenty) >= 0) {
        EXPECT_TRUE(life.has_closed && !life.has_stopped);
        break;
      }
      stopped += life.has_stopped ? 1 : 0;
      check(life);
    }
    return stopped;
  }
};
IN_BOTH_MODES(OutOfMemory);

TEST_P(OutOfMemory, ForGoodStillEndsEveryOperationAndFreesAll) {
  EXPECT_GT(Sweep(kPlenty, 1, [](const Life& /*life*/) {}), 20);
}

TEST_P(OutOfMemory, ForAMomentEndsEveryConnectionToo) {
  EXPECT_GT(
      Sweep(1, 3, [](const Life& life) { EXPECT_TRUE(life.has_closed || !life.has_stopped); }), 5);
}

}  // namespace
}  // namespace mprud::api_test

// NOLINTBEGIN(*-no-malloc)
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return mprud::api_test::HasRunOut() ? nullptr : std::malloc(size);
}
[[gnu::noinline]] void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc)
