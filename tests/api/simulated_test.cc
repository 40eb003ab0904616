// A program that waits in poll(), on the simulated fabric.

#include <gtest/gtest.h>
#include <mprud/sim.h>
#include <poll.h>

#include <array>
#include <cstddef>
#include <mprud/mprud.hpp>
#include <string>
#include <vector>

namespace mprud::api_test {
namespace {

struct Shared {
  std::string address;
  std::vector<mprud_path> paths;
};

mprud_event WaitFor(const Queue& queue, mprud_kind kind) {
  pollfd watched{queue.Descriptor(), POLLIN, 0};
  for (mprud_event event{}; poll(&watched, 1, 30'000) == 1;) {
    while (!queue.Poll({&event, 1}).empty()) {
      if (event.kind == kind) return event;
    }
  }
  throw std::runtime_error("the descriptor never became readable");
}

void Serve(void* shared) {
  std::vector<std::byte> bytes(8 << 20);
  const Endpoint endpoint;
  const Region region(endpoint, bytes);
  const Queue queue(endpoint);
  queue.Listen();
  static_cast<Shared*>(shared)->address = endpoint.address();
  EXPECT_NE(endpoint.address().find(ListDevices().at(0).address), std::string::npos);
  const Connection connection = WaitFor(queue, MPRUD_CONNECT_REQUEST).connection;
  queue.Accept(connection);
  queue.Post(Receive(connection, bytes).In(region));
  EXPECT_EQ(WaitFor(queue, MPRUD_RECEIVE).length, bytes.size());
  WaitFor(queue, MPRUD_CLOSED);
}

void Upload(void* shared) {
  std::vector<std::byte> bytes(8 << 20);
  const Endpoint endpoint;
  const Region region(endpoint, bytes);
  const Queue queue(endpoint);
  const Connection connection = queue.Connect(static_cast<Shared*>(shared)->address);
  queue.Post(Send(connection, bytes).In(region));
  EXPECT_EQ(WaitFor(queue, MPRUD_SEND).status, MPRUD_OK);
  static_cast<Shared*>(shared)->paths = endpoint.Paths(connection);
}

TEST(Simulated, ALoopAroundTheDescriptorRidesThroughAFailureThatItsPathsShow) {
  Shared shared;
  const std::array<mprud_sim_process, 2> processes{
      {{"h1", Serve, &shared}, {"h0", Upload, &shared}}};
  ASSERT_EQ(mprud_sim_run("fabric: {spines: 4, routing: pinned}\n"
                          "faults: [{kind: down, node: spine1, at: 400us}]",
                          nullptr, processes.data(), processes.size()),
            MPRUD_OK)
      << mprud_last_error();
  ASSERT_EQ(shared.paths.size(), 4);
  int lossy = 0;
  for (const mprud_path& path : shared.paths) lossy += path.datagrams_lost > 0 ? 1 : 0;
  EXPECT_EQ(lossy, 1);
}

void RegisterAsGpus(void* is_staged) {
  std::vector<std::byte> bytes(4096);
  const Endpoint endpoint;
  const Region region(endpoint, bytes, {.flags = MPRUD_GPU_MEMORY});
  EXPECT_EQ(mprud_gpu_count(), 1);
  *static_cast<int*>(is_staged) = mprud_region_is_staged(region.get());
}

TEST(Simulated, TheScenarioSaysWhetherGpuMemoryIsStaged) {
  for (const std::string memory : {"gpu", "staged"}) {
    int is_staged = -1;
    const mprud_sim_process process{"h0", RegisterAsGpus, &is_staged};
    const std::string scenario = "fabric: {}\nhosts: {memory: " + memory + "}";
    ASSERT_EQ(mprud_sim_run(scenario.c_str(), nullptr, &process, 1), MPRUD_OK)
        << mprud_last_error();
    EXPECT_EQ(is_staged, memory == "staged" ? 1 : 0);
  }
}

}  // namespace
}  // namespace mprud::api_test
