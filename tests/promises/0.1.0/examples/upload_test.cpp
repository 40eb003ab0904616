// Tests an application's own code against network failures, on the simulated fabric.
//
//   c++ -std=c++20 upload_test.cc $(pkg-config --cflags --libs mprud_sim gtest_main) && ./a.out

#include <gtest/gtest.h>
#include <mprud/sim.h>

#include <array>
#include <cstddef>
#include <mprud/mprud.hpp>
#include <span>
#include <string>
#include <vector>

namespace {

// The application. It knows nothing of the simulator.

// Waits for an event of this kind, or for a failure.
mprud_event Await(const mprud::Queue& queue, mprud_kind kind) {
  mprud_event event{};
  while (queue.Poll({&event, 1}, mprud::Queue::kForever).empty() ||
         (event.kind != kind && event.status == MPRUD_OK)) {
  }
  return event;
}

// Takes one upload, and waits for its sender to hang up.
void Serve(std::span<std::byte> store, std::string& address) {
  const mprud::Endpoint endpoint;
  const mprud::Region region(endpoint, store);
  const mprud::Queue queue(endpoint);
  queue.Listen();
  address = endpoint.address();
  const mprud::Connection client = Await(queue, MPRUD_CONNECT_REQUEST).connection;
  queue.Accept(client);
  queue.Post(mprud::Receive(client, store).In(region));
  Await(queue, MPRUD_CLOSED);
}

int Upload(const mprud::Endpoint& endpoint, const mprud::Queue& queue,
           std::span<const std::byte> file, const std::string& address) {
  const auto region = mprud::Region::ReadOnly(endpoint, file);
  queue.Post(mprud::Send(queue.Connect(address), file).In(region));
  return Await(queue, MPRUD_SEND).status;
}

// The tests.

class UploadTest : public testing::Test {
 protected:
  void RunWith(const std::string& fault) {
    for (size_t i = 0; i < file_.size(); ++i) file_[i] = static_cast<std::byte>(i % 251);
    const auto server = [](void* test) {
      auto& self = *static_cast<UploadTest*>(test);
      Serve(self.store_, self.address_);
    };
    const auto client = [](void* test) {
      auto& self = *static_cast<UploadTest*>(test);
      const mprud::Endpoint endpoint({.peer_timeout_ms = 100});
      const mprud::Queue queue(endpoint);
      self.status_ = Upload(endpoint, queue, self.file_, self.address_);
      self.took_ns_ = mprud_sim_now_ns();
    };
    // The server starts first, so its address is known in time.
    const std::array<mprud_sim_process, 2> processes{{{"h1", server, this}, {"h0", client, this}}};
    const std::string scenario =
        "fabric: {leaves: 2, spines: 4, routing: pinned}\nfaults: [" + fault + "]";
    ASSERT_EQ(mprud_sim_run(scenario.c_str(), nullptr, processes.data(), processes.size()),
              MPRUD_OK)
        << mprud_last_error();
  }

  std::vector<std::byte> file_ = std::vector<std::byte>(4 << 20);
  std::vector<std::byte> store_ = std::vector<std::byte>(file_.size());
  std::string address_;
  int status_ = MPRUD_OK;
  uint64_t took_ns_ = 0;
};

TEST_F(UploadTest, SurvivesTheLossOfASpine) {
  RunWith("{kind: down, node: spine1, at: 400us}");
  EXPECT_EQ(status_, MPRUD_OK);
  EXPECT_TRUE(store_ == file_);
  EXPECT_LT(took_ns_, 1'500'000);
}

TEST_F(UploadTest, GivesUpWhenTheNetworkIsCut) {
  RunWith("{kind: down, node: spine*, at: 400us}");
  EXPECT_EQ(status_, MPRUD_ERR_TIMEOUT);
  EXPECT_GT(took_ns_, 90'000'000);
}

}  // namespace
