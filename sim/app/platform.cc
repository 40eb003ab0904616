// The library's platform in a simulated process: that process's NIC, clock and random numbers.

#include "frontends/c/platform.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "sim/app/process.h"
#include "sim/run/configure.h"

namespace mprud::sim {
namespace {

// What a poll takes. An assumption, and there only so that a loop of polls lets time pass.
constexpr Duration kPollTime = std::chrono::nanoseconds(50);

// A loop of polls that finds nothing takes ever longer steps, so that it is cheap to wait that way.
constexpr int kStepsPerSilence = 32;
constexpr Duration kLongestStep = std::chrono::milliseconds(1);

class SimPlatform final : public library::Platform {
 public:
  SimPlatform(Process& process, const library::PlatformOptions& options)
      : process_(process.shared_from_this()),
        paths_(options.paths),
        peer_timeout_(options.peer_timeout_ms),
        silent_since_(process.now()) {}
  ~SimPlatform() override { process_->CloseEndpoint(); }

  SimPlatform(const SimPlatform&) = delete;
  SimPlatform& operator=(const SimPlatform&) = delete;

  verbs::Device& device() override { return process_->nic(); }
  library::Scheme scheme() const override { return library::Scheme::kRdma; }

  // It takes no time, as in a run of mprud-sim, so that faults can be timed from 0.
  Result<std::unique_ptr<Endpoint>> CreateEndpoint(EndpointConfig own) override {
    EndpointConfig config = Configure(process_->transport(), own);
    if (paths_ != 0) config.paths = paths_;
    if (peer_timeout_.count() != 0) config.peer_timeout = peer_timeout_;
    Nic& nic = process_->nic();
    nic.set_costs(SlowCallCosts::Free());
    Result<std::unique_ptr<Endpoint>> endpoint = Endpoint::Create(nic, config);
    nic.set_costs({});
    if (endpoint.ok()) endpoint_ = endpoint->get();
    return endpoint;
  }

  Time Now() override {
    process_->CheckRunning();
    const Time now = process_->now();
    if (std::exchange(has_waited_, false) || process_->in_engine()) return now;
    // After a sleep, an event may be waiting.
    if (now != woken_at_) silent_since_ = now;
    const Duration step = std::min((now - silent_since_) / kStepsPerSilence, kLongestStep);
    WaitBetween(now + kPollTime, std::min(now + step, endpoint_->next_deadline()));
    return process_->now();
  }

  void Wait(Time until) override {
    WaitBetween(process_->now(), until);
    has_waited_ = true;
    silent_since_ = process_->now();
  }

  Result<uint64_t> Random() override { return process_->random().Next() | 1; }

  bool Adopt(const std::function<Time()>& turn) override {
    process_->set_engine(turn);
    return true;
  }

 private:
  void WaitBetween(Time earliest, Time latest) {
    if (process_->Wait(earliest, latest)) silent_since_ = process_->now();
    woken_at_ = process_->now();
  }

  std::shared_ptr<Process> process_;
  uint32_t paths_;  // This and the next are 0 unless the caller has given them.
  std::chrono::milliseconds peer_timeout_;
  const Endpoint* endpoint_ = nullptr;
  Time silent_since_;
  Time woken_at_;
  bool has_waited_ = false;
};

}  // namespace
}  // namespace mprud::sim

namespace mprud::library {

Result<std::unique_ptr<Platform>> OpenPlatform(const PlatformOptions& options) {
  sim::Process* process = sim::Process::Current();
  if (process == nullptr) {
    return Error{Code::kInvalidArgument,
                 "this thread is not a simulated process; open the endpoint in a function that "
                 "mprud_sim_run() calls, or link libmprud to use a real device"};
  }
  if (!process->OpenEndpoint()) {
    return Error{
        Code::kInvalidArgument,
        "a simulated process has one endpoint at a time; close the other, or use another host"};
  }
  return {std::make_unique<sim::SimPlatform>(*process, options)};
}

}  // namespace mprud::library
