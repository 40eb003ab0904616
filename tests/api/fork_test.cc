// What a forked child may do with the objects that it inherits.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

pid_t Fork(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(30);
  _exit(body() ? 0 : 1);
}

bool Succeeds(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

using Children = Joined;
IN_BOTH_MODES(Children);

TEST_P(Children, FreeWhatTheyInheritAndLeaveTheParentAlone) {
  const Memory& memory = Register(client_, Bytes(kMiB), {.flags = kAllRights});
  const Memory& source = Register(server_, Pattern(kMiB, 1));
  const Queue idle(client_.endpoint);
  client_.queue.Post(Receive(client_.connection, memory.bytes).In(memory.region));
  for (const bool insists : {false, true}) {
    EXPECT_TRUE(Succeeds(Fork([&] {
      bool is_fine = true;
      if (insists) {
        mprud_region_destroy(memory.region.get());
        mprud_queue_destroy(client_.queue.get());
      } else {
        is_fine = mprud_region_deregister(memory.region.get()) == MPRUD_OK &&
                  mprud_queue_close(idle.get()) == MPRUD_OK;
      }
      mprud_endpoint_close(client_.endpoint.get());
      mprud_endpoint_close(server_.endpoint.get());
      return is_fine;
    })));
  }
  Do(server_, Send(server_.connection, source.bytes).In(source.region));
  Await(client_.queue, MPRUD_RECEIVE);
  EXPECT_EQ(memory.Copy(), source.Copy());
}

TEST_P(Children, AreToldWhyOtherCallsFail) {
  EXPECT_EQ(mprud_endpoint_is_inherited(client_.endpoint.get()), 0);
  EXPECT_TRUE(Succeeds(Fork([&] {
    mprud_endpoint* endpoint = client_.endpoint.get();
    mprud_queue* queue = client_.queue.get();
    const Connection connection = client_.connection;
    const Operation send = Send(connection, BytesOf("x"));
    mprud_event event{};
    mprud_queue* new_queue = nullptr;
    mprud_region* region = nullptr;
    uint64_t value = 0;
    const auto is_refused = [](int status) -> bool { return IsInvalid(status, "fork"); };
    return mprud_endpoint_is_inherited(endpoint) != 0 && is_refused(mprud_post(queue, &send)) &&
           is_refused(mprud_poll(queue, &event, 1, -1)) && is_refused(mprud_listen(queue)) &&
           is_refused(mprud_cancel(queue, connection, 0)) &&
           is_refused(mprud_connect(queue, "udp://127.0.0.1:9", nullptr, &value)) &&
           is_refused(mprud_abort(endpoint, connection)) &&
           is_refused(mprud_disconnect(endpoint, connection)) &&
           is_refused(mprud_counter(endpoint, 0, "bytes_sent", &value)) &&
           is_refused(mprud_queue_open(endpoint, 0, &new_queue)) &&
           is_refused(mprud_region_register(endpoint, &value, 8, nullptr, &region));
  })));
  Do(client_, Write(client_.connection, {}, {}));
}

TEST_P(Children, OpenEndpointsOfTheirOwn) {
  // ThreadSanitizer lets no child of a process with threads start one.
  const pid_t child = Fork([&] {
    const Side own(OnLoopback({}));
    own.queue.Post(Write(own.queue.Connect(server_.endpoint.address()), {}, {}));
    mprud_event event{};
    while (own.queue.Poll({&event, 1}, Queue::kForever)[0].kind == MPRUD_CONNECTED) continue;
    return event.kind == MPRUD_WRITE && event.status == MPRUD_OK;
  });
  server_.queue.Accept(Await(server_.queue, MPRUD_CONNECT_REQUEST).connection);
  Await(server_.queue, MPRUD_CONNECTED);
  Await(server_.queue, MPRUD_CLOSED, MPRUD_ERR_RESET);
  EXPECT_TRUE(Succeeds(child));
}

TEST_P(Children, DoNotKeepTheParentsPortOpen) {
  const Side& gone = Add();
  const std::string address = gone.endpoint.address();
  const pid_t child = Fork([] {
    raise(SIGSTOP);
    return true;
  });
  ASSERT_EQ(waitpid(child, nullptr, WUNTRACED), child);
  Remove(gone);
  static_cast<void>(client_.queue.Connect(address));
  EXPECT_NO_THROW(Await(client_.queue, MPRUD_CLOSED, MPRUD_ERR_REJECTED));
  kill(child, SIGCONT);
  EXPECT_TRUE(Succeeds(child));
}

}  // namespace
}  // namespace mprud::api_test
