// A key-value client whose threads share one endpoint and one connection. The store is a region of
// the server's, in this process for brevity: a put is a write, a get is a read, and no code of the
// server's takes part.
//
//   c++ -std=c++20 key_value.cc $(pkg-config --cflags --libs mprud) -o key_value && ./key_value

#include <array>
#include <cstddef>
#include <future>
#include <iostream>
#include <mprud/mprud.hpp>
#include <vector>

namespace {

constexpr uint64_t kThreads = 16;
constexpr uint64_t kKeysOfAThread = 500;

using Value = std::array<uint64_t, 8>;  // Small enough to need no region.

struct Store {
  uint64_t puts = 0;
  std::array<Value, kThreads * kKeysOfAThread> values{};
};

mprud_event NextEvent(const mprud::Queue& queue) {
  mprud_event event{};
  if (queue.Poll({&event, 1}, mprud::Queue::kForever).front().status == MPRUD_OK) return event;
  throw std::runtime_error(mprud_strerror(event.status));
}

// Each thread has its own, for the sake of the queue.
class Client {
 public:
  Client(const mprud::Endpoint& endpoint, mprud::Connection server, uint64_t store)
      : queue_(endpoint), server_(server), store_(store) {}

  // The count rises only when the value is in place, and its event stands for both.
  void Put(uint64_t key, const Value& value) const {
    queue_.Post(mprud::Write(server_, std::as_bytes(std::span(value)), PlaceOf(key)).Quiet());
    AddToPuts(1);
  }

  Value Get(uint64_t key) const {
    Value value{};
    queue_.Post(mprud::Read(server_, std::as_writable_bytes(std::span(value)), PlaceOf(key)));
    NextEvent(queue_);
    return value;
  }

  uint64_t AddToPuts(uint64_t count) const {
    queue_.Post(mprud::FetchAdd(server_, {store_, offsetof(Store, puts)}, count));
    return NextEvent(queue_).value;
  }

 private:
  mprud::Remote PlaceOf(uint64_t key) const {
    return {store_, offsetof(Store, values) + key * sizeof(Value)};
  }

  mprud::Queue queue_;
  mprud::Connection server_;
  uint64_t store_;
};

void PutAndGet(const Client& client, uint64_t first_key) {
  for (uint64_t key = first_key; key < first_key + kKeysOfAThread; ++key) {
    const Value value{key, key * key};
    client.Put(key, value);
    if (client.Get(key) != value) throw std::runtime_error("a value came back changed");
  }
}

}  // namespace

int main() try {
  const mprud_endpoint_options options{
      .flags = MPRUD_ENGINE_THREAD, .device = "udp", .addresses = "127.0.0.1"};
  static Store store;
  const mprud::Endpoint server(options);
  const mprud::Region region(
      server, std::as_writable_bytes(std::span(&store, 1)),
      {.flags = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC});
  const mprud::Queue listener(server);
  listener.Listen();

  const mprud::Endpoint endpoint(options);
  const mprud::Queue queue(endpoint);
  const mprud::Connection connection = queue.Connect(server.address());
  listener.Accept(NextEvent(listener).connection);

  std::array<std::future<void>, kThreads> threads;
  for (uint64_t index = 0; index < kThreads; ++index) {
    threads[index] = std::async(std::launch::async, PutAndGet,
                                Client(endpoint, connection, region.key()), index * kKeysOfAThread);
  }
  for (std::future<void>& thread : threads) thread.get();
  const uint64_t puts = Client(endpoint, connection, region.key()).AddToPuts(0);
  std::cout << kThreads << " threads stored and fetched " << puts << " values\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "key_value: " << error.what() << '\n';
  return 1;
}
