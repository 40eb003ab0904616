// Mistakes in calls, and structs of other versions.

#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>
#include <type_traits>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

// Padding would hold rubbish, which a later library would take for a field.
static_assert(std::has_unique_object_representations_v<mprud_endpoint_options> &&
              std::has_unique_object_representations_v<mprud_region_options> &&
              std::has_unique_object_representations_v<mprud_connection_options> &&
              std::has_unique_object_representations_v<mprud_operation>);

// Programs that have been compiled rely on these.
static_assert(sizeof(mprud_event) == 64 && offsetof(mprud_event, data) == 40);
static_assert(sizeof(mprud_buffer) == 24 && sizeof(mprud_status) == 4);
static_assert(sizeof(mprud_device) == 192 && sizeof(mprud_path) == 128);
static_assert(offsetof(mprud_endpoint_options, max_operations) == 44);
static_assert(offsetof(mprud_region_options, key) == 16);
static_assert(offsetof(mprud_connection_options, priority) == 28);
static_assert(offsetof(mprud_operation, expected) == 88);

int Open(const mprud_endpoint_options* options) {
  mprud_endpoint* endpoint = nullptr;
  const mprud_status status = mprud_endpoint_open(options, &endpoint);
  EXPECT_EQ(endpoint != nullptr, status == MPRUD_OK);
  mprud_endpoint_close(endpoint);
  return status;
}

// Sets the defaults, so that a call that leaves options out stays on loopback too.
class Arguments : public Joined {
 protected:
  Arguments() {
    setenv("MPRUD_DEVICE", "udp", 1);
    setenv("MPRUD_ADDRESS", "127.0.0.1", 1);
    unsetenv("MPRUD_PATHS");
  }

  int Post(const mprud_operation& operation) { return mprud_post(client_.queue.get(), &operation); }
};
IN_BOTH_MODES(Arguments);

TEST(Errors, EachStatusHasAMeaningOfItsOwn) {
  std::set<std::string> meanings;
  for (int status = MPRUD_ERR_AUTH - 1; status <= MPRUD_OK; ++status) {
    EXPECT_TRUE(meanings.insert(mprud_strerror(status)).second) << status;
  }
  EXPECT_STREQ(mprud_strerror(1), "unknown status");
  EXPECT_STREQ(mprud_strerror(INT_MIN), "unknown status");
}

TEST(Errors, EachThreadHasItsOwnLast) {
  const int status = mprud_listen(nullptr);
  std::thread([] {
    EXPECT_STREQ(mprud_last_error(), "");
    EXPECT_TRUE(IsInvalid(mprud_abort(nullptr, 1), "`endpoint`"));
  }).join();
  EXPECT_TRUE(IsInvalid(status, "`queue`"));
}

TEST(Errors, TheWrapperThrowsTheStatusAndTheMessage) {
  try {
    const Endpoint endpoint(OnLoopback({.paths = 65}));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), MPRUD_ERR_INVALID);
    EXPECT_STREQ(error.what(), "paths is 65; it must be from 0 to 64");
  }
}

TEST(Version, HasThreeNumbers) {
  std::string dots = mprud_version();
  EXPECT_GE(std::erase_if(dots, [](char letter) { return letter >= '0' && letter <= '9'; }), 3);
  EXPECT_EQ(dots, "..");
}

TEST_P(Arguments, ANullIsNamed) {
  mprud_endpoint* endpoint = client_.endpoint.get();
  mprud_queue* queue = client_.queue.get();
  mprud_region* region = nullptr;
  const Operation send = Send(client_.connection, {});
  const std::string address = server_.endpoint.address();
  mprud_event event{};
  uint64_t word = 0;
  int descriptor = 0;
  EXPECT_TRUE(IsInvalid(mprud_endpoint_open(nullptr, nullptr), "`endpoint`"));
  EXPECT_TRUE(IsInvalid(mprud_region_register(nullptr, &word, 8, nullptr, &region), "`endpoint`"));
  EXPECT_TRUE(IsInvalid(mprud_region_register(endpoint, &word, 8, nullptr, nullptr), "`region`"));
  EXPECT_TRUE(IsInvalid(mprud_queue_open(nullptr, 0, &queue), "`endpoint`"));
  EXPECT_TRUE(IsInvalid(mprud_queue_open(endpoint, 0, nullptr), "`queue`"));
  EXPECT_TRUE(IsInvalid(mprud_poll(nullptr, &event, 1, 0), "`queue`"));
  EXPECT_TRUE(IsInvalid(mprud_poll(queue, nullptr, 1, 0), "array of events"));
  EXPECT_TRUE(IsInvalid(mprud_queue_descriptor(nullptr, &descriptor), "`queue`"));
  EXPECT_TRUE(IsInvalid(mprud_queue_descriptor(queue, nullptr), "`descriptor`"));
  EXPECT_TRUE(IsInvalid(mprud_connect(nullptr, address.c_str(), nullptr, &word), "`queue`"));
  EXPECT_TRUE(IsInvalid(mprud_connect(queue, nullptr, nullptr, &word), "`address`"));
  EXPECT_TRUE(IsInvalid(mprud_connect(queue, address.c_str(), nullptr, nullptr), "`connection`"));
  EXPECT_TRUE(IsInvalid(mprud_accept(nullptr, 1, nullptr), "`queue`"));
  EXPECT_TRUE(IsInvalid(mprud_reject(nullptr, 1, nullptr, 0), "`endpoint`"));
  EXPECT_TRUE(IsInvalid(mprud_reject(endpoint, 1, nullptr, 1), "private data"));
  EXPECT_TRUE(IsInvalid(mprud_disconnect(nullptr, 1), "`endpoint`"));
  EXPECT_TRUE(IsInvalid(mprud_counter(endpoint, 0, nullptr, &word), "`name`"));
  EXPECT_TRUE(IsInvalid(mprud_counter(endpoint, 0, "duplicates", nullptr), "`value`"));
  EXPECT_TRUE(IsInvalid(mprud_post(nullptr, &send), "`queue`"));
  EXPECT_TRUE(IsInvalid(mprud_post(queue, nullptr), "`operation`"));
  EXPECT_TRUE(IsInvalid(mprud_cancel(nullptr, 0, 0), "`queue`"));

  mprud_endpoint_close(nullptr);
  mprud_region_destroy(nullptr);
  mprud_queue_destroy(nullptr);
  EXPECT_EQ(mprud_region_deregister(nullptr), MPRUD_OK);
  EXPECT_EQ(mprud_queue_close(nullptr), MPRUD_OK);
  EXPECT_EQ(mprud_region_key(nullptr), 0);
  EXPECT_STREQ(mprud_endpoint_address(nullptr), "");
}

TEST_P(Arguments, AWrongOptionOfAnEndpointIsNamed) {
  const auto open = [](const mprud_endpoint_options& options) {
    const mprud_endpoint_options whole = OnLoopback(options);
    return Open(&whole);
  };
  EXPECT_TRUE(IsInvalid(open({.flags = 4}), "0x4"));
  EXPECT_TRUE(IsInvalid(open({.flags = MPRUD_SHARE_RECEIVES}), "use only MPRUD_ENGINE_THREAD"));
  EXPECT_TRUE(IsInvalid(open({.addresses = "127.0.0.1,one"}), "'one'"));
  EXPECT_TRUE(IsInvalid(open({.port = 65536}), "port is 65536"));
  EXPECT_TRUE(IsInvalid(open({.mtu = 255}), "mtu is 255"));
  EXPECT_TRUE(IsInvalid(open({.max_connections = UINT32_MAX}), "max_connections"));
  EXPECT_TRUE(IsInvalid(open({.max_operations = UINT32_MAX}), "max_operations"));
  const std::string taken = server_.endpoint.address();
  const std::string port = taken.substr(taken.rfind(':') + 1);
  EXPECT_TRUE(
      Fails(open({.port = static_cast<uint32_t>(std::stoi(port))}), MPRUD_ERR_DEVICE, port));
}

TEST_P(Arguments, VariablesGiveDefaultsAndOptionsOverrideThem) {
  EXPECT_TRUE(Endpoint().address().starts_with("udp://127.0.0.1:"));
  EXPECT_EQ(Open(nullptr), MPRUD_OK);
  setenv("MPRUD_PATHS", "many", 1);
  EXPECT_TRUE(IsInvalid(Open(nullptr), "MPRUD_PATHS"));
  EXPECT_NO_THROW(Endpoint({.paths = 2}));
  unsetenv("MPRUD_PATHS");
}

TEST_P(Arguments, AWrongRegionOrQueueIsRefused) {
  uint64_t word = 0;
  const auto add = [&](void* data, size_t length, mprud_region_options options) {
    options.struct_size = sizeof options;
    mprud_region* region = nullptr;
    return mprud_region_register(client_.endpoint.get(), data, length, &options, &region);
  };
  EXPECT_TRUE(IsInvalid(add(nullptr, 8, {}), "null"));
  EXPECT_TRUE(IsInvalid(add(&word, 0, {}), "empty"));
  EXPECT_TRUE(IsInvalid(add(&word, SIZE_MAX, {}), "last address"));
  EXPECT_TRUE(IsInvalid(add(&word, 8, {.base = UINT64_MAX - 3}), "last address"));
  EXPECT_TRUE(IsInvalid(add(&word, 8, {.flags = 32}), "0x20"));
  for (const uint32_t stray : std::initializer_list<uint32_t>{
           MPRUD_READ, MPRUD_WRITE, MPRUD_QUIET, MPRUD_BUSY_POLL, MPRUD_SHARE_RECEIVES}) {
    EXPECT_TRUE(IsInvalid(add(&word, 8, {.flags = stray}), "use only MPRUD_REMOTE_READ"));
  }
  EXPECT_TRUE(IsInvalid(add(&word, 8, {.flags = MPRUD_READ_ONLY | kAllRights}), "READ_ONLY"));
  mprud_queue* queue = nullptr;
  EXPECT_TRUE(IsInvalid(mprud_queue_open(client_.endpoint.get(), UINT32_MAX, &queue), "depth"));
  mprud_event event{};
  EXPECT_TRUE(IsInvalid(mprud_poll(client_.queue.get(), &event, -1, 0), "count is -1"));
}

TEST_P(Arguments, AWrongAddressOrOptionMakesNoConnection) {
  const auto connect = [&](const std::string& address, mprud_connection_options options = {}) {
    options.struct_size = sizeof options;
    Connection connection = 0;
    return mprud_connect(client_.queue.get(), address.c_str(), &options, &connection);
  };
  const std::string good = server_.endpoint.address();
  for (const std::string& bad : {std::string(), good.substr(6), "rdma" + good.substr(3)}) {
    EXPECT_TRUE(IsInvalid(connect(bad), "does not begin with udp://")) << bad;
  }
  for (const std::string& bad : {std::string("udp://"), std::string("udp://127.0.0.1"), good + "x",
                                 good + ",", good + "00000"}) {
    EXPECT_TRUE(IsInvalid(connect(bad), "has the entry")) << bad;
  }
  const std::string data(MPRUD_MAX_PRIVATE_DATA + 1, 'x');
  EXPECT_TRUE(IsInvalid(connect(good, {.flags = 2}), "0x2"));
  EXPECT_TRUE(IsInvalid(connect(good, {.flags = MPRUD_ENGINE_THREAD}), "only MPRUD_WHOLE_BUFFERS"));
  EXPECT_TRUE(IsInvalid(connect(good, {.priority = 8}), "priority is 8"));
  EXPECT_TRUE(IsInvalid(connect(good, {.private_length = 1}), "null"));
  EXPECT_TRUE(IsInvalid(
      connect(good, {.private_data = data.data(), .private_length = MPRUD_MAX_PRIVATE_DATA + 1}),
      "197 bytes"));
  EXPECT_TRUE(StaysEmpty(server_.queue));
}

TEST_P(Arguments, AWrongOperationIsRefusedAtOnceAndMakesNoEvent) {
  const Connection peer = client_.connection;
  const std::span<std::byte> bytes = Keep(Bytes(1000));
  const Region middle(client_.endpoint, bytes.subspan(100, 800));
  const Region foreign(server_.endpoint, bytes);
  const Region constant = Region::ReadOnly(client_.endpoint, bytes);
  EXPECT_TRUE(IsInvalid(Post(Send(0, {})), "connection is 0"));
  EXPECT_TRUE(IsInvalid(Post(Send(0, bytes.first(8))), "connection is 0"));
  EXPECT_TRUE(IsInvalid(Post(Receive(peer, bytes.first(8)).InPool(1)), "pool is 1"));
  EXPECT_TRUE(IsInvalid(Post(Receive(peer, bytes.first(8)).Quiet()), "MPRUD_QUIET"));
  EXPECT_TRUE(IsInvalid(Post(Read(peer, bytes.first(8), {}).WithImmediate(1)), "MPRUD_IMMEDIATE"));
  EXPECT_TRUE(IsInvalid(Post(Send(peer, bytes.first(129))), "no region"));
  EXPECT_TRUE(IsInvalid(Post(Send(peer, bytes.subspan(99, 2)).In(middle)), "offset -1"));
  EXPECT_TRUE(IsInvalid(Post(Send(peer, bytes.subspan(101, 800)).In(middle)), "offset 1"));
  EXPECT_TRUE(IsInvalid(Post(Send(peer, bytes).In(foreign)), "another endpoint"));
  EXPECT_TRUE(IsInvalid(Post(Receive(peer, bytes).In(constant)), "READ_ONLY"));
  EXPECT_TRUE(IsInvalid(Post(Read(peer, bytes, {}).In(constant)), "READ_ONLY"));
  EXPECT_TRUE(IsInvalid(Post(Read(peer, {}, {}).WithImmediate(1)), "MPRUD_IMMEDIATE"));
  EXPECT_TRUE(IsInvalid(Post(Receive(peer, {}).Quiet()), "MPRUD_QUIET"));
  const std::vector<mprud_buffer> parts(MPRUD_MAX_PARTS + 1);
  EXPECT_TRUE(IsInvalid(Post(Gather(peer, parts)), "part_count is 17"));

  const auto post = [&](mprud_operation operation) {
    operation.struct_size = sizeof operation;
    operation.connection = peer;
    return Post(operation);
  };
  EXPECT_TRUE(IsInvalid(post({}), "kind is 0"));
  EXPECT_TRUE(IsInvalid(post({.kind = MPRUD_NOTIFIED}), "kind is 32"));
  EXPECT_TRUE(IsInvalid(post({.kind = MPRUD_SEND, .flags = 4}), "0x4"));
  EXPECT_TRUE(IsInvalid(post({.kind = MPRUD_SEND, .flags = MPRUD_SEND}), "only MPRUD_IMMEDIATE"));
  EXPECT_TRUE(IsInvalid(post({.kind = MPRUD_SEND, .buffer = {nullptr, 1}}), "null"));
  EXPECT_TRUE(IsInvalid(post({.kind = MPRUD_SEND, .part_count = 1}), "`parts`"));
  EXPECT_TRUE(
      IsInvalid(post({.kind = MPRUD_FETCH_ADD, .parts = parts.data(), .part_count = 1}), "atomic"));
  EXPECT_TRUE(IsInvalid(post({.kind = MPRUD_FETCH_ADD, .buffer = {bytes.data(), 8}}), "no buffer"));
  EXPECT_TRUE(StaysEmpty(client_.queue));
}

// Uses the struct as a program of another version would pass it. `use` succeeds with any fields
// from `needed` on at zero. Each copy is just as long as it says, so ASan sees a read beyond it.
template <typename Struct, typename Use>
void ExpectVersionsToWork(const Struct& whole, uint32_t needed, const Use& use) {
  const auto sized = [&](uint32_t size, uint32_t claimed, std::byte last = {}) {
    Bytes bytes(std::max<size_t>(size, sizeof claimed));
    std::memcpy(bytes.data(), &whole, std::min<size_t>(size, sizeof whole));
    std::memcpy(bytes.data(), &claimed, sizeof claimed);
    if (size > sizeof whole) bytes.back() = last;
    return use(reinterpret_cast<const Struct*>(bytes.data()));
  };
  constexpr uint32_t kSize = sizeof whole;
  EXPECT_EQ(sized(needed, needed), MPRUD_OK);
  EXPECT_EQ(sized(kSize + 16, kSize + 16), MPRUD_OK);
  EXPECT_TRUE(IsInvalid(sized(kSize + 16, kSize + 16, std::byte{1}), "later library"));
  for (const uint32_t claimed : {0U, 1U, kSize - 1, UINT32_MAX - 3}) {
    EXPECT_TRUE(IsInvalid(sized(kSize, claimed), "struct_size is " + std::to_string(claimed)));
  }
}

TEST_P(Arguments, StructsMayBeShorterOrLongerThanTheLibrarys) {
  // What lies beyond the short struct would be refused.
  mprud_endpoint_options endpoint = OnLoopback({.flags = GetParam()});
  ExpectVersionsToWork(endpoint, offsetof(mprud_endpoint_options, paths), Open);
  endpoint.paths = 65;
  endpoint.struct_size = offsetof(mprud_endpoint_options, paths);
  EXPECT_EQ(Open(&endpoint), MPRUD_OK);
  endpoint.struct_size = offsetof(mprud_endpoint_options, device) + 4;
  EXPECT_TRUE(IsInvalid(Open(&endpoint), "struct_size is 12"));

  const std::span<std::byte> word = Keep(Bytes(8));
  ExpectVersionsToWork(mprud_region_options{.flags = kAllRights}, 8, [&](const auto* options) {
    mprud_region* region = nullptr;
    const int status =
        mprud_region_register(server_.endpoint.get(), word.data(), 8, options, &region);
    if (status == 0) Do(client_, FetchAdd(client_.connection, {mprud_region_key(region), 0}, 1));
    return status;
  });

  const mprud_operation write = Write(client_.connection, {}, {}).WithContext(5);
  ExpectVersionsToWork(write, offsetof(mprud_operation, buffer), [&](const auto* operation) {
    const int status = mprud_post(client_.queue.get(), operation);
    EXPECT_TRUE(status != MPRUD_OK || Await(client_.queue, MPRUD_WRITE).context == 5);
    return status;
  });

  const std::string deaf = client_.endpoint.address();
  ExpectVersionsToWork(mprud_connection_options{.context = 6}, 16, [&](const auto* options) {
    Connection connection = 0;
    const int status = mprud_connect(server_.queue.get(), deaf.c_str(), options, &connection);
    EXPECT_TRUE(status != MPRUD_OK ||
                Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_REJECTED).context == 6);
    return status;
  });
}

}  // namespace
}  // namespace mprud::api_test
