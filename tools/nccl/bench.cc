// The plugin's bandwidth over that of the bare API, with NCCL's message sizes.

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <mprud/mprud.hpp>
#include <string_view>
#include <thread>
#include <vector>

#include "tools/nccl/net.h"

namespace mprud::nccl::driver {
namespace {

constexpr double kTarget = 0.9;
constexpr size_t kRounds = 100;
constexpr size_t kBytesInRound = size_t{16} << 20;

constexpr std::string_view kUsage = R"(Usage: bazel run //tools/nccl:bench
Streams NCCL's messages over UDP on loopback, in turns through the plugin and through the bare API.
Each has one endpoint with an engine thread, which sends to itself. Prints the best of 100 rounds,
and fails if the plugin has under 0.9 of the API's bandwidth. It needs two idle cores.)";

struct Shape {
  const char* name;
  size_t bytes;
  size_t depth;
  bool is_polled;
};

constexpr Shape kShapes[] = {{"LL", 64 << 10, 8, true},
                             {"send/receive", 128 << 10, 8, false},
                             {"Simple", 512 << 10, 8, false},
                             {"LL128", 600 << 10, 8, true},
                             {"Simple, ring", 1 << 20, 4, false}};

// Slots to send from, and then as many to receive into.
class Slots {
 public:
  explicit Slots(const Shape& shape) : shape_(shape), memory_(2 * shape.depth * shape.bytes) {}

  std::span<std::byte> all() { return memory_; }
  std::span<std::byte> Outgoing(size_t step) { return At(step % shape_.depth); }
  std::span<std::byte> Incoming(size_t step) { return At(shape_.depth + step % shape_.depth); }

 private:
  std::span<std::byte> At(size_t slot) { return all().subspan(slot * shape_.bytes, shape_.bytes); }

  Shape shape_;
  std::vector<std::byte> memory_;
};

class BareStream {
 public:
  explicit BareStream(const Shape& shape) : shape_(shape), slots_(shape) {
    queue_.Listen();
    sender_ = queue_.Connect(endpoint_.address());
    while (receiver_ == 0) {
      const mprud_event& event = queue_.Poll(std::span(events_).first(1), v1::Queue::kForever)[0];
      if (event.kind == MPRUD_CONNECT_REQUEST) receiver_ = event.connection;
    }
    queue_.Accept(receiver_, {.flags = MPRUD_WHOLE_BUFFERS});
  }

  void Move(size_t count) {
    for (size_t sends = 0, sent = 0, receives = 0, received = 0;
         sent < count || received < count;) {
      for (; receives < std::min(count, received + shape_.depth); ++receives) {
        queue_.Post(v1::Receive(receiver_, slots_.Incoming(receives)).In(region_));
      }
      for (; sends < std::min(count, sent + shape_.depth); ++sends) {
        queue_.Post(v1::Send(sender_, slots_.Outgoing(sends)).In(region_));
      }
      const std::span<mprud_event> events = queue_.Poll(events_);
      for (const mprud_event& event : events) {
        if (event.status != MPRUD_OK) throw std::runtime_error(mprud_strerror(event.status));
        sent += event.kind == MPRUD_SEND ? 1 : 0;
        received += event.kind == MPRUD_RECEIVE ? 1 : 0;
      }
      if (events.empty()) std::this_thread::yield();
    }
  }

 private:
  Shape shape_;
  Slots slots_;
  v1::Endpoint endpoint_{{.flags = MPRUD_ENGINE_THREAD}};
  v1::Region region_{endpoint_, slots_.all()};
  v1::Queue queue_{endpoint_};
  std::array<mprud_event, 32> events_{};
  v1::Connection sender_ = 0;
  v1::Connection receiver_ = 0;
};

class PluginStream {
 public:
  PluginStream(const Net& net, const Shape& shape) : net_(net), shape_(shape), slots_(shape) {
    std::tie(sender_, receiver_) = net.ConnectTo(net);
    outgoing_ = net.Register(sender_, slots_.all());
    incoming_ = net.Register(receiver_, slots_.all());
  }
  ~PluginStream() {
    net_.Deregister(sender_, outgoing_);
    net_.Deregister(receiver_, incoming_);
    net_.CloseSend(sender_);
    net_.CloseReceive(receiver_);
  }

  PluginStream(const PluginStream&) = delete;
  PluginStream& operator=(const PluginStream&) = delete;

  void Move(size_t count) {
    const size_t depth = shape_.depth;
    std::vector<void*> sending(depth);
    std::vector<void*> receiving(depth);
    for (size_t sends = 0, sent = 0, receives = 0, received = 0;
         sent < count || received < count;) {
      for (; receives < std::min(count, received + depth); ++receives) {
        const Buffer buffer{slots_.Incoming(receives), incoming_};
        receiving[receives % depth] = net_.Receive(receiver_, {&buffer, 1}, shape_.is_polled);
      }
      for (; sends < std::min(count, sent + depth); ++sends) {
        sending[sends % depth] = net_.Send(sender_, {slots_.Outgoing(sends), outgoing_});
        if (sending[sends % depth] == nullptr) break;
      }
      const size_t before = sent + received;
      if (received < receives && net_.Test(receiving[received % depth])) ++received;
      while (sent < sends && net_.Test(sending[sent % depth])) ++sent;
      if (sent + received == before) std::this_thread::yield();
    }
  }

 private:
  const Net& net_;
  Shape shape_;
  Slots slots_;
  void* sender_;
  void* receiver_;
  void* outgoing_;
  void* incoming_;
};

template <typename Stream>
double MeasureGbps(Stream& stream, const Shape& shape) {
  const size_t count = kBytesInRound / shape.bytes;
  const auto start = std::chrono::steady_clock::now();
  stream.Move(count);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return static_cast<double>(8 * count * shape.bytes) / time.count();
}

// Moves this thread to the first or second core that it began with. Threads that it starts stay
// there.
void MoveToCore(int index) {
  static const cpu_set_t allowed = [] {
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof cores, &cores);
    return cores;
  }();
  if (CPU_COUNT(&allowed) < 2) throw std::runtime_error("there is one core, and it needs two");
  int core = 0;
  while (!CPU_ISSET(core, &allowed) || index-- > 0) ++core;
  cpu_set_t one{};
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
}

double Compare(const Net& net, const Shape& shape) {
  MoveToCore(1);
  BareStream bare(shape);
  PluginStream plugin(net, shape);
  MoveToCore(0);
  double bare_gbps = 0;
  double plugin_gbps = 0;
  for (size_t round = 0; round < kRounds; ++round) {
    bare_gbps = std::max(bare_gbps, MeasureGbps(bare, shape));
    plugin_gbps = std::max(plugin_gbps, MeasureGbps(plugin, shape));
  }
  fmt::print("{:>5}  {:<12} {:>5} {:>9.1f} {:>12.1f} {:>6.2f}\n", net.version(), shape.name,
             shape.bytes >> 10, bare_gbps, plugin_gbps, plugin_gbps / bare_gbps);
  std::fflush(stdout);
  return plugin_gbps / bare_gbps;
}

int CompareAll(const std::string& library) {
  setenv("MPRUD_DEVICE", "udp", 1);
  setenv("MPRUD_ADDRESS", "127.0.0.1", 1);
  fmt::print("UDP on loopback\ntable  protocol       KiB  API Gb/s  plugin Gb/s  ratio\n");
  double least = 1;
  for (const int version : {12, 8}) {
    const Net net(LoadTable(library, version));
    for (const Shape& shape : kShapes) least = std::min(least, Compare(net, shape));
  }
  if (least < kTarget) fmt::print(stderr, "bench: a ratio is under {}\n", kTarget);
  return least < kTarget ? 1 : 0;
}

}  // namespace
}  // namespace mprud::nccl::driver

int main(int argc, char** argv) {
  if (argc > 1) {
    const bool asks = argv[1] == std::string_view("-h") || argv[1] == std::string_view("--help");
    fmt::print(asks ? stdout : stderr, "{}\n", mprud::nccl::driver::kUsage);
    return asks ? 0 : 2;
  }
  try {
    const std::filesystem::path folder = std::filesystem::canonical("/proc/self/exe").parent_path();
    return mprud::nccl::driver::CompareAll(folder / "../../frontends/nccl/libnccl-net-mprud.so");
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
