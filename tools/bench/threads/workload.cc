#include "tools/bench/threads/workload.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <deque>
#include <future>
#include <mprud/mprud.hpp>
#include <span>
#include <stdexcept>
#include <vector>

namespace mprud::threads {
namespace {

constexpr uint32_t kKeys = 64;
constexpr uint32_t kDepth = 8;        // Of a thread.
constexpr uint32_t kConnections = 4;  // Of an endpoint.
constexpr uint32_t kReceives = 256;
constexpr std::chrono::seconds kPatience(60);

// Key 0 has a value of several chunks. The others' take 16 to 512 bytes.
constexpr size_t kMostWords = 5000;
constexpr size_t WordsOf(uint32_t key) { return key == 0 ? kMostWords : key + 1; }

// All words of a value are the same, so a torn one shows.
using Value = std::array<uint64_t, kMostWords>;

struct Store {
  std::array<uint64_t, kKeys> added{};
  std::array<uint64_t, kKeys> swapped{};
  std::array<Value, kKeys> values{};
};

constexpr std::array kKinds = {MPRUD_SEND, MPRUD_WRITE, MPRUD_READ, MPRUD_FETCH_ADD,
                               MPRUD_COMPARE_SWAP};

uint64_t Scramble(uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
  return value ^ value >> 32;
}

void Require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

std::span<mprud_event> Await(const Queue& queue, std::span<mprud_event> room) {
  const std::span<mprud_event> events = queue.Poll(room, kPatience);
  Require(!events.empty(), "an event never came");
  for (const mprud_event& event : events) {
    if (event.status != MPRUD_OK) throw std::runtime_error(mprud_strerror(event.status));
  }
  return events;
}

// The values that were found by the steps that raised a counter. Each must be found once.
struct Steps {
  void Note(uint64_t found) {
    ++count;
    hash += Scramble(found);
  }

  uint64_t count = 0;
  uint64_t hash = 0;
};

struct Tally {
  std::array<Steps, kKeys> added;
  std::array<Steps, kKeys> swapped;
  uint64_t operations = 0;
  uint64_t sends = 0;
};

// One thread's part.
class Caller {
 public:
  Caller(const Endpoint& endpoint, Connection server, uint64_t store, uint32_t number)
      : region_(endpoint, std::as_writable_bytes(std::span(buffers_))),
        queue_(endpoint, kDepth),
        server_(server),
        store_(store),
        number_(number) {}

  const Tally& tally() const { return tally_; }

  void Run(uint64_t count) {
    std::array<mprud_event, kDepth> events{};
    for (uint64_t posted = 0; tally_.operations < count;) {
      for (; posted < std::min(count, tally_.operations + kDepth); ++posted) {
        queue_.Post(Make(posted).In(region_).WithContext(posted));
      }
      for (const mprud_event& event : Await(queue_, events)) Check(event);
    }
  }

 private:
  struct Choice {
    mprud_kind kind;
    uint32_t key;
    std::span<uint64_t> words;
  };

  Choice Choose(uint64_t turn) {
    const uint64_t dice = Scramble(turn * 1024 + number_);
    const auto key = static_cast<uint32_t>((dice >> 32) % kKeys);
    return {kKinds[dice % kKinds.size()], key,
            std::span(buffers_[turn % kDepth]).first(WordsOf(key))};
  }

  Operation Make(uint64_t turn) {
    const auto [kind, key, words] = Choose(turn);
    const Remote value{store_, offsetof(Store, values) + key * sizeof(Value)};
    const uint64_t word = key * sizeof(uint64_t);
    switch (kind) {
      case MPRUD_SEND:
        words[0] = tally_.sends++;
        return Send(server_, std::as_bytes(words.first(1))).WithImmediate(number_);
      case MPRUD_WRITE:
        std::ranges::fill(words, Scramble(turn + number_) / kKeys * kKeys + key);
        return Write(server_, std::as_bytes(words), value);
      case MPRUD_READ:
        words.front() = words.back() = key + 1;
        return Read(server_, std::as_writable_bytes(words), value);
      case MPRUD_FETCH_ADD:
        return FetchAdd(server_, {store_, offsetof(Store, added) + word}, 1);
      default:
        words[0] = last_seen_[key];
        return CompareSwap(server_, {store_, offsetof(Store, swapped) + word}, words[0],
                           words[0] + 1);
    }
  }

  void Check(const mprud_event& event) {
    const auto [kind, key, words] = Choose(tally_.operations);
    Require(event.context == tally_.operations++ && event.kind == kind,
            "a thread's operations ended out of order");
    if (kind == MPRUD_READ) {
      Require(words[0] % kKeys == key && std::ranges::count(words, words[0]) == std::ssize(words),
              "a read found a value that nobody wrote");
    } else if (kind == MPRUD_FETCH_ADD) {
      Require(event.value >= least_added_[key], "a thread's additions took effect out of order");
      least_added_[key] = event.value + 1;
      tally_.added[key].Note(event.value);
    } else if (kind == MPRUD_COMPARE_SWAP) {
      const bool has_swapped = event.value == words[0];
      if (has_swapped) tally_.swapped[key].Note(event.value);
      last_seen_[key] = event.value + (has_swapped ? 1 : 0);
    }
  }

  std::vector<Value> buffers_{kDepth};
  Region region_;
  Queue queue_;
  Connection server_;
  uint64_t store_;
  uint32_t number_;
  std::array<uint64_t, kKeys> last_seen_{};
  std::array<uint64_t, kKeys> least_added_{};
  Tally tally_;
};

// An endpoint with its callers, and their server.
class Site {
 public:
  Site(const mprud_endpoint_options& options, uint32_t threads)
      : received_(threads),
        server_(options),
        region_(server_, std::as_writable_bytes(std::span(store_)),
                {.flags = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC}),
        inbox_(server_),
        client_(options),
        queue_(client_) {
    for (uint32_t key = 0; key < kKeys; ++key) store_[0].values[key].fill(key);
    inbox_.Listen();
    std::array<mprud_event, 1> event{};
    for (Connection& connection : connections_) {
      connection = queue_.Connect(server_.address());
      inbox_.Accept(Await(inbox_, event)[0].connection, {.flags = MPRUD_SHARE_RECEIVES});
      Await(inbox_, event);
    }
    for (uint32_t index = 0; index < kReceives; ++index) Expect(index);
    for (uint32_t number = 0; number < threads; ++number) {
      callers_.emplace_back(client_, connections_[number % kConnections], region_.key(), number);
    }
  }

  std::deque<Caller>& callers() { return callers_; }

  // Takes the callers' messages, until Dismiss() has been heard on every connection.
  void Serve() {
    std::array<mprud_event, 64> events{};
    for (uint32_t open = kConnections; open > 0;) {
      for (const mprud_event& event : Await(inbox_, events)) {
        if (event.kind == MPRUD_CLOSED) {
          --open;
          continue;
        }
        Require(messages_[event.context] == received_.at(event.value)++,
                "a thread's message was lost, doubled or out of order");
        Expect(event.context);
      }
    }
  }

  void Dismiss() {
    for (const Connection connection : connections_) client_.Disconnect(connection);
  }

  void Audit() const {
    uint64_t operations = 0;
    for (size_t number = 0; number < callers_.size(); ++number) {
      Require(received_[number] == callers_[number].tally().sends, "a message was lost");
      operations += callers_[number].tally().operations;
    }
    Require(client_.Counter("messages_sent") == operations &&
                server_.Counter("messages_received") == operations,
            "the endpoints' counters are not exact");
    for (uint32_t key = 0; key < kKeys; ++key) {
      Require(IsExact(store_[0].added[key], &Tally::added, key), "a sum is not exact");
      Require(IsExact(store_[0].swapped[key], &Tally::swapped, key), "a swap is not exact");
    }
  }

 private:
  void Expect(uint64_t index) {
    const auto buffer = std::as_writable_bytes(std::span(messages_).subspan(index, 1));
    inbox_.Post(Receive(0, buffer).WithContext(index));
  }

  bool IsExact(uint64_t counter, std::array<Steps, kKeys> Tally::*which, uint32_t key) const {
    Steps seen;
    for (const Caller& caller : callers_) {
      seen.count += (caller.tally().*which)[key].count;
      seen.hash += (caller.tally().*which)[key].hash;
    }
    Steps due;
    while (due.count < seen.count) due.Note(due.count);
    return seen.count == counter && seen.hash == due.hash;
  }

  std::vector<Store> store_{1};
  std::array<uint64_t, kReceives> messages_{};
  std::vector<uint64_t> received_;  // From each caller.
  Endpoint server_;
  Region region_;
  Queue inbox_;
  Endpoint client_;
  Queue queue_;
  std::array<Connection, kConnections> connections_{};
  std::deque<Caller> callers_;
};

void JoinAll(std::vector<std::future<void>>& threads, std::string& faults) {
  for (std::future<void>& thread : threads) {
    try {
      thread.get();
    } catch (const std::runtime_error& error) {
      if (faults.find(error.what()) == std::string::npos) (faults += error.what()) += '\n';
    }
  }
  threads.clear();
}

}  // namespace

Outcome RunWorkload(const Workload& workload) {
  const mprud_endpoint_options options{.flags = MPRUD_ENGINE_THREAD,
                                       .device = "udp",
                                       .addresses = "127.0.0.1",
                                       .paths = workload.paths,
                                       .peer_timeout_ms = 30'000};
  std::deque<Site> sites;
  while (sites.size() < workload.endpoints) sites.emplace_back(options, workload.threads);

  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  std::vector<std::future<void>> servers;
  std::vector<std::future<void>> callers;
  const uint64_t threads = uint64_t{workload.endpoints} * workload.threads;
  for (Site& site : sites) {
    servers.push_back(std::async(std::launch::async, &Site::Serve, &site));
    for (Caller& caller : site.callers()) {
      const uint64_t share = (workload.operations + callers.size()) / threads;
      callers.push_back(std::async(std::launch::async, &Caller::Run, &caller, share));
    }
  }
  Outcome outcome;
  JoinAll(callers, outcome.faults);
  outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  outcome.cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;

  for (Site& site : sites) site.Dismiss();
  JoinAll(servers, outcome.faults);
  for (Site& site : sites) {
    servers.push_back(std::async(std::launch::deferred, &Site::Audit, &site));
    for (const Caller& caller : site.callers()) outcome.operations += caller.tally().operations;
  }
  JoinAll(servers, outcome.faults);
  return outcome;
}

}  // namespace mprud::threads
