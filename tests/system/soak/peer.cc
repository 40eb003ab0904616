// One host of the soak. It keeps a conversation going with each other host, and accepts theirs.
//
//   peer SEED INDEX WARM_UP ADDRESS...      one address for each host, as mprud_connect() takes it
//
// A wrong byte, a wrong event or a hang ends it with status 1. What only `soak` can judge goes to
// standard output, after the time in milliseconds:
//
//   broke PEER STATUS               a connection failed
//   rests HEAP MAPPED DESCRIPTORS OPERATIONS BYTES CONVERSATIONS RETRANSMISSIONS
//
// After SIGUSR1 it ends its conversations and rests, until SIGUSR2. After SIGTERM it exits. Unless
// WARM_UP is zero, it first makes that many connections to itself, and begins at rest.

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mprud/mprud.hpp>
#include <string>
#include <vector>

#include "tests/system/soak/hearer.h"
#include "tests/system/soak/plan.h"
#include "tests/system/soak/speaker.h"

namespace soak {
namespace {

using std::chrono::milliseconds;

// Longer than any stop and the peer timeout together.
constexpr std::chrono::seconds kHang{30};

std::atomic<int> last_signal = SIGUSR2;

void Tell(const std::string& line) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  fmt::print("{} {}\n", now / milliseconds(1), line);
  std::fflush(stdout);
}

// The private data of a request.
struct Greeting {
  bool is_declined() const { return seed % 16 == 0; }
  bool is_aborted() const { return seed % 16 == 1; }

  uint64_t seed;
  uint32_t host;
  uint32_t priority;
};

struct Conversation {
  Conversation(const mprud::Endpoint& endpoint, const Greeting& opening, size_t other, bool ours)
      : greeting(opening),
        peer(other),
        is_ours(ours),
        speaker(endpoint, ours ? opening.seed : opening.seed + 2),
        hearer(endpoint, ours ? opening.seed + 2 : opening.seed) {}

  Greeting greeting;
  size_t peer;
  bool is_ours;
  bool is_ending = false;
  Clock::time_point heard_at = Clock::now();
  Speaker speaker;
  Hearer hearer;
};

class Peer {
 public:
  Peer(uint64_t seed, size_t index, std::vector<std::string> addresses)
      : dice_(seed),
        index_(index),
        addresses_(std::move(addresses)),
        is_talking_to_(addresses_.size()),
        endpoint_({.flags = index % 2 == 0 ? uint32_t{MPRUD_ENGINE_THREAD} : 0,
                   .device = "udp",
                   .port = 7000}),
        queue_(endpoint_) {
    queue_.Listen();
  }

  // Fills what grows only up to a bound, such as each priority's queues and the memory of old
  // requests, so that any later growth is a leak.
  void WarmUp(uint32_t connections) {
    for (uint32_t made = 0; made < connections; ++made) {
      const mprud::Connection own = queue_.Connect(addresses_[index_], {.priority = made % 8});
      mprud_event event{};
      for (int closed = 0; closed < 2; closed += event.kind == MPRUD_CLOSED ? 1 : 0) {
        Demand(!queue_.Poll({&event, 1}, kHang).empty() && event.status == MPRUD_OK,
               "connection {} of the warm-up hangs, or has status {}", made, event.status);
        if (event.kind == MPRUD_CONNECT_REQUEST) queue_.Accept(event.connection);
        if (event.kind == MPRUD_CONNECTED && event.connection == own) endpoint_.Disconnect(own);
      }
    }
  }

  void Run() {
    std::array<mprud_event, 32> events{};
    for (bool has_told = false; last_signal != SIGTERM;) {
      const bool rests = last_signal == SIGUSR1;
      if (!rests) Call();
      for (const auto& [connection, conversation] : conversations_) {
        if (rests) conversation->speaker.CutShort();
        Advance(connection, *conversation);
      }
      for (const mprud_event& event : queue_.Poll(events, milliseconds(20))) OnEvent(event);
      const bool is_still = rests && conversations_.empty();
      if (!is_still) busy_at_ = Clock::now();
      const bool has_settled = is_still && Clock::now() - busy_at_ > milliseconds(300);
      if (has_settled && !has_told) TellOfRest();
      has_told = has_settled;
    }
  }

 private:
  void Call() {
    for (size_t peer = 0; peer < addresses_.size(); ++peer) {
      if (peer == index_ || is_talking_to_[peer]) continue;
      const Greeting greeting{dice_.Any(), static_cast<uint32_t>(index_),
                              static_cast<uint32_t>(dice_.OneIn(4) ? dice_.Below(8) : 0)};
      auto conversation = std::make_unique<Conversation>(endpoint_, greeting, peer, true);
      conversations_[queue_.Connect(addresses_[peer], {.private_data = &greeting,
                                                       .private_length = sizeof greeting,
                                                       .priority = greeting.priority})] =
          std::move(conversation);
      is_talking_to_[peer] = true;
    }
  }

  void Answer(const mprud_event& request) {
    Greeting greeting{};
    Demand(request.length == sizeof greeting, "a request has {} private bytes", request.length);
    std::memcpy(&greeting, request.data, sizeof greeting);
    if (greeting.is_declined()) {
      endpoint_.Reject(request.connection);
      return;
    }
    auto conversation = std::make_unique<Conversation>(endpoint_, greeting, greeting.host, false);
    if (queue_.Accept(request.connection)) {
      conversations_[request.connection] = std::move(conversation);
    }
  }

  void Advance(mprud::Connection connection, Conversation& conversation) {
    if (Clock::now() - conversation.heard_at >= kHang) {
      Demand(false, "conversation {} with host {} hangs, among these:\n{}",
             conversation.greeting.seed, conversation.peer, DescribeAll());
    }
    if (conversation.is_ending) return;
    if (conversation.greeting.is_aborted() && conversation.speaker.has_said_all()) {
      conversation.is_ending = true;
      endpoint_.Abort(connection);
    } else if (conversation.speaker.is_done() && conversation.hearer.is_done()) {
      conversation.is_ending = true;
      endpoint_.Disconnect(connection);
    } else {
      conversation.hearer.Listen(queue_, connection);
      conversation.speaker.Speak(queue_, connection);
    }
  }

  std::string DescribeAll() const {
    std::string text;
    for (const auto& [connection, one] : conversations_) {
      std::string explanation(MPRUD_MAX_EXPLANATION, 0);
      mprud_explain(endpoint_.get(), connection, explanation.data(), MPRUD_MAX_EXPLANATION);
      text += fmt::format("{} with host {} at priority {}, silent for {} ms. {}\n",
                          one->greeting.seed, one->peer, one->greeting.priority,
                          (Clock::now() - one->heard_at) / milliseconds(1), explanation.c_str());
    }
    return text;
  }

  void OnEvent(const mprud_event& event) {
    if (event.kind == MPRUD_CONNECT_REQUEST) return Answer(event);
    const auto found = conversations_.find(event.connection);
    if (found == conversations_.end()) {
      return Demand(event.kind == MPRUD_CLOSED, "an event of kind {} has no connection",
                    event.kind);
    }
    Conversation& conversation = *found->second;
    conversation.heard_at = Clock::now();
    try {
      if (event.kind == MPRUD_CLOSED) {
        OnClosed(conversation, event.status);
        conversations_.erase(found);
      } else if (event.kind == MPRUD_RECEIVE || event.kind == MPRUD_NOTIFIED) {
        conversation.hearer.OnEvent(event);
      } else if (event.kind != MPRUD_CONNECTED) {
        conversation.speaker.OnEvent(event);
      }
    } catch (const std::runtime_error& error) {
      Demand(false, "in conversation {} with host {}, {}", conversation.greeting.seed,
             conversation.peer, error.what());
    }
  }

  void OnClosed(Conversation& conversation, int status) {
    conversation.speaker.OnClosed();
    conversation.hearer.OnClosed();
    if (conversation.is_ours) is_talking_to_[conversation.peer] = false;
    if (status == MPRUD_OK) {
      Demand(conversation.speaker.is_done() && conversation.hearer.is_done(), "it closed early");
      ++completed_;
    } else if (!conversation.greeting.is_aborted() &&
               (!conversation.greeting.is_declined() || status != MPRUD_ERR_REJECTED)) {
      Tell(fmt::format("broke {} {}", conversation.peer, status));
    }
  }

  void TellOfRest() const {
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    // Writable mappings, less the heap's holes. Resident memory rises as fixed pools get used.
    size_t pages = 0;
    std::ifstream sizes("/proc/self/statm");
    for (int field = 0; field < 6; ++field) sizes >> pages;
    const auto descriptors =
        std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    Tell(fmt::format("rests {} {} {} {} {} {} {}", heap.uordblks + heap.hblkhd,
                     pages * getpagesize() - heap.fordblks, descriptors,
                     endpoint_.Counter("messages_sent"), endpoint_.Counter("bytes_sent"),
                     completed_, endpoint_.Counter("retransmissions")));
  }

  Dice dice_;
  size_t index_;
  std::vector<std::string> addresses_;
  std::vector<bool> is_talking_to_;
  uint64_t completed_ = 0;
  Clock::time_point busy_at_;
  mprud::Endpoint endpoint_;
  std::map<mprud::Connection, std::unique_ptr<Conversation>> conversations_;
  mprud::Queue queue_;
};

}  // namespace
}  // namespace soak

int main(int argc, char** argv) try {
  soak::Demand(argc > 5, "usage: peer SEED INDEX WARM_UP ADDRESS...");
  const auto warm_up = static_cast<uint32_t>(std::stoul(argv[3]));
  if (warm_up > 0) soak::last_signal = SIGUSR1;
  for (const int number : {SIGUSR1, SIGUSR2, SIGTERM}) {
    std::signal(number, [](int caught) { soak::last_signal = caught; });
  }
  soak::Peer peer(std::stoull(argv[1]), std::stoul(argv[2]), {argv + 4, argv + argc});
  peer.WarmUp(warm_up);
  peer.Run();
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "peer: {}\n", error.what());
  return 1;
}
