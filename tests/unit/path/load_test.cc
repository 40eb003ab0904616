// The window, the controller and the weights, each alone.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <vector>

#include "core/congestion/controller.h"
#include "core/congestion/distance_trial.h"
#include "core/congestion/weights.h"
#include "core/congestion/window.h"
#include "core/wire/format.h"

namespace mprud {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr double kDatagram = 4000;
constexpr ControllerSetting kSetting{.datagram_bytes = kDatagram, .datagram_time = 400ns};
constexpr double kLinkRate = 10;  // Bytes a nanosecond.

// Connections that share one link, as a fluid.
class Bottleneck {
 public:
  void Add(Duration round_trip, double datagrams) {
    flows_.push_back(
        {MakeQueueController(kSetting), Nanoseconds(round_trip), datagrams * kDatagram});
  }

  void Run(uint32_t senders, double marked = 0) {
    for (int round = 0; round < 2000; ++round) {
      const double queue = queue_ns();
      for (Flow& flow : flows_) {
        flow.window = flow.controller->Adjust(
            flow.window, {.bytes = flow.window,
                          .marked = marked,
                          .queue = Duration(std::lround(queue)),
                          .round_trip = Duration(std::lround(flow.base_ns + queue)),
                          .least_round_trip = Duration(std::lround(flow.base_ns)),
                          .rate = flow.window / (flow.base_ns + queue),
                          .senders = senders,
                          .was_full = true});
      }
    }
  }

  // The one at which the windows' rates add up to the link's.
  double queue_ns() const {
    double low = 0;
    for (double step = 1 << 24; step >= 1; step /= 2) {
      double total = 0;
      for (const Flow& flow : flows_) total += flow.window / (flow.base_ns + low + step);
      if (total >= kLinkRate) low += step;
    }
    return low;
  }
  double rate(size_t flow) const {
    return flows_[flow].window / (flows_[flow].base_ns + queue_ns());
  }

 private:
  struct Flow {
    std::unique_ptr<Controller> controller;
    double base_ns;
    double window;
  };

  std::vector<Flow> flows_;
};

TEST(QueueControllerTest, FillsALinkWithAShortQueueFromAnyStartAndDistance) {
  for (const Duration round_trip : {Duration(4us), Duration(50us), Duration(1ms)}) {
    for (const double datagrams : {1, 5000}) {
      Bottleneck link;
      link.Add(round_trip, datagrams);
      link.Run(1);
      // A lone sender at its port's rate keeps three tolerances there, however far it sends.
      EXPECT_NEAR(link.rate(0), kLinkRate, round_trip < 1ms ? 0.01 : 0.15);
      EXPECT_LT(link.queue_ns(), 3 * 3000 + 2000);
    }
  }
}

TEST(QueueControllerTest, NearAndFarSendersGetTheSameRate) {
  Bottleneck link;
  for (int i = 0; i < 8; ++i) link.Add(i == 0 ? 4us : 12us, i == 0 ? 100 : 1);
  link.Run(8);
  EXPECT_NEAR(link.rate(0) / link.rate(1), 1, 0.05);
}

TEST(QueueControllerTest, TheQueueDoesNotGrowWithAnIncastAndMarksShortenIt) {
  const auto queue_of = [](uint32_t senders, double marked) {
    Bottleneck link;
    for (uint32_t i = 0; i < senders; ++i) link.Add(10us, 1);
    link.Run(senders, marked);
    return link.queue_ns();
  };
  EXPECT_LE(queue_of(64, 0), queue_of(16, 0));
  EXPECT_LT(queue_of(16, 1), queue_of(16, 0) - 4000);
}

TEST(QueueControllerTest, LossWithNoQueueIsNotCongestionAndAnUnusedWindowDoesNotGrow) {
  const std::unique_ptr<Controller> controller = MakeQueueController(kSetting);
  const double window = 30 * kDatagram;
  EXPECT_EQ(controller->Adjust(window, {.bytes = window,
                                        .lost_bytes = window / 10,
                                        .round_trip = 12us,
                                        .least_round_trip = 12us,
                                        .rate = kLinkRate}),
            window);
}

TEST(QueueControllerTest, ASlowSoftwareDeviceKeepsABatchAndANicDoesNot) {
  const auto datagrams_with = [](double batch_bytes) {
    ControllerSetting setting = kSetting;
    setting.batch_bytes = batch_bytes;
    const std::unique_ptr<Controller> controller = MakeQueueController(setting);
    double window = 16 * kDatagram;
    for (int round = 0; round < 200; ++round) {
      // A datagram takes 1 ms, and the scheduler adds 8.
      const Duration queue = 8ms + Duration(static_cast<int64_t>(1e6 * window / kDatagram));
      window = controller->Adjust(window, {.bytes = window,
                                           .queue = queue,
                                           .round_trip = queue + 2ms,
                                           .least_round_trip = 2ms,
                                           .rate = window / Nanoseconds(queue + 2ms),
                                           .was_full = true});
    }
    return window / kDatagram;
  };
  EXPECT_GT(datagrams_with(512 << 10), 30);
  EXPECT_LT(datagrams_with(0), 8);
}

// Asks for whatever it is told to.
class Fixed final : public Controller {
 public:
  explicit Fixed(double bytes) : bytes_(bytes) {}
  double Adjust(double /*window*/, const Feedback& /*feedback*/) override { return bytes_; }

 private:
  double bytes_;
};

Window WindowThatWants(double bytes) {
  Window window(kSetting, std::make_unique<Fixed>(bytes));
  for (int i = 0; i < 1000; ++i) window.OnFeedback({.bytes = kDatagram}, Time{});
  return window;
}

TEST(WindowTest, FallsAtOnceToItsShareWhenSendersPileUp) {
  Window window(kSetting, MakeQueueController(kSetting));
  window.Start(40);
  const double alone = window.bytes();
  EXPECT_GE(alone, 40 * kDatagram);
  window.OnSenders(100, 1);
  EXPECT_DOUBLE_EQ(window.bytes(), alone / 100);
}

// Sends datagrams one after another over a path of 10 us, and returns how long that took.
Duration SendPaced(Window& window, int count, Time& now) {
  constexpr auto kBytes = static_cast<uint32_t>(kDatagram);
  const Time start = now;
  for (int sent = 0; sent < count; ++sent) {
    window.OnSent(kBytes, kBytes, now);
    now += 10us;
    window.OnArrival(0, 10us, now);
    if (window.Room(0, now) <= 0) now = window.EndTurn(0, now);
    EXPECT_GT(window.Room(0, now), 0);
  }
  return now - start;
}

TEST(WindowTest, AFractionOfADatagramIsKeptByPausing) {
  for (const double datagrams : {0.1, 0.6, 1.0}) {
    Window window = WindowThatWants(datagrams * kDatagram);
    Time now{1s};
    SendPaced(window, 20, now);
    EXPECT_NEAR(Nanoseconds(SendPaced(window, 100, now)) * datagrams / 1e6, 1, 0.02) << datagrams;
  }
}

TEST(WindowTest, TheFirstPausesAreShortHoweverSmallItIs) {
  Window window = WindowThatWants(0);
  Time now{1s};
  EXPECT_LT(SendPaced(window, 3, now), 100us);
}

TEST(WindowTest, NoControllerCanStopItOrMakeItEndless) {
  for (const double wanted : {-1.0, std::nan(""), HUGE_VAL}) {
    const Window window = WindowThatWants(wanted);
    EXPECT_GT(window.bytes(), 0);
    EXPECT_LT(window.bytes(), wire::kChunkWindow * kDatagram);
  }
}

TEST(WeightsTest, PathsWithBottlenecksOfTheirOwnGetSharesLikeTheirRates) {
  const std::vector<double> rates = {1, 1, 4, 10};
  constexpr double kBaseNs = 10'000;
  constexpr double kWindow = 16 * 1.5 * kBaseNs;
  Weights weights(4);
  for (int round = 0; round < 100; ++round) {
    weights.Spread(IndexSet::Below(4), {}, 0);
    for (uint32_t path = 0; path < 4; ++path) {
      const double round_trip = std::max(kBaseNs, kWindow * weights.part(path) / rates[path]);
      weights.OnReading(path, {round_trip - kBaseNs, 2500, round_trip, weights.part(path), 0, 0});
    }
  }
  for (uint32_t path = 0; path < 4; ++path) EXPECT_NEAR(weights.part(path), rates[path] / 16, 0.01);
}

TEST(WeightsTest, APathThatWasHotIsTriedAgain) {
  Weights weights(2);
  weights.Set(1, 0);
  for (int i = 0; i < 20; ++i) weights.Spread(IndexSet::Below(2), IndexSet::Of(1), 0.1);
  EXPECT_GT(weights.part(1), 0.3);
}

TEST(DistanceTrialTest, OnlyADelayThatIgnoresMoreLoadIsDistance) {
  for (const Duration answer : {Duration(0us), Duration(1us)}) {
    DistanceTrial trial;
    while (!trial.is_running()) trial.Consider(true, 50us, kDatagram);
    bool is_distance = false;
    while (trial.is_running()) is_distance = trial.Continue(50us + answer, 500ns);
    EXPECT_EQ(is_distance, answer == 0us);
  }
}

}  // namespace
}  // namespace mprud
