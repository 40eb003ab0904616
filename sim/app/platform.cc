// The library's platform in a simulated process: that process's NIC, clock and random numbers.

#include "frontends/c/platform.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backends/os/descriptor.h"
#include "backends/os/system_error.h"
#include "core/text/text.h"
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
      : process_(process.shared_from_this()), given_(options.given), silent_since_(process.now()) {}
  ~SimPlatform() override { process_->CloseEndpoint(); }

  SimPlatform(const SimPlatform&) = delete;
  SimPlatform& operator=(const SimPlatform&) = delete;

  verbs::Device& device() override { return process_->nic(); }
  library::Scheme scheme() const override { return library::Scheme::kRdma; }

  // Any memory can stand for a GPU's.
  Result<std::unique_ptr<verbs::MemoryRegion>> RegisterGpu(std::span<const std::byte> bytes,
                                                           verbs::Access access) override {
    return process_->nic().RegisterGpu(bytes, access,
                                       process_->hosts().memory == MemoryKind::kStaged || sealed_);
  }

  // It takes no time, as in a run of mprud-sim, so that faults can be timed from 0.
  Result<std::unique_ptr<Endpoint>> CreateEndpoint(EndpointConfig own) override {
    EndpointConfig config = Configure(process_->transport(), own);
    Apply(given_, config);
    Nic& nic = process_->nic();
    config.copier = &nic.copier();
    if (Status status = Seal(config); !status.ok()) return status.error();
    HostCosts costs = nic.costs();
    costs.cores = std::min(process_->hosts().cores, given_.cores.value_or(UINT32_MAX));
    nic.set_costs(HostCosts::Free());
    Result<std::unique_ptr<Endpoint>> endpoint =
        Endpoint::Create(sealed_ ? static_cast<verbs::Device&>(*sealed_) : nic, config);
    nic.set_costs(costs);
    if (endpoint.ok()) endpoint_ = endpoint->get();
    return endpoint;
  }

  Time Now() override {
    process_->CheckRunning();
    const Time now = process_->now();
    endpoint_->Rest(process_->nic().processor().busy_until());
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

  // A process that slept in the kernel would stop the simulation. So its descriptor is always
  // readable, and time passes in the polls that follow.
  Result<std::vector<int>> Watch() override {
    if (!readable_.valid()) readable_ = os::Descriptor(eventfd(1, EFD_CLOEXEC));
    if (!readable_.valid()) return os::Cannot("make an eventfd", errno);
    return std::vector{readable_.get()};
  }

  Result<verbs::Gid> LookUp(const std::string& host) const override {
    return Error{Code::kInvalidArgument,
                 "the simulated fabric cannot look up the name " + Quote(host) +
                     "; pass what the peer's mprud_endpoint_address() gave"};
  }

  Result<uint64_t> Random() override { return process_->random().Next() | 1; }

  bool Adopt(const std::function<Time()>& turn) override {
    process_->set_engine(turn);
    return true;
  }

 private:
  Status Seal(EndpointConfig& config) {
    const Result<std::optional<std::string>> key = library::ReadKey(given_.key);
    if (!key.ok()) return key.error();
    if (!key->has_value() && !process_->transport().has_key) return {};
    auto wrapped = process_->nic().Seal(key->value_or("the scenario's key"), config.seed);
    if (!wrapped.ok()) return wrapped.error();
    return (sealed_ = *std::move(wrapped))->Configure(config);
  }

  void WaitBetween(Time earliest, Time latest) {
    if (process_->Wait(earliest, latest)) silent_since_ = process_->now();
    woken_at_ = process_->now();
  }

  std::shared_ptr<Process> process_;
  library::Defaults given_;
  std::unique_ptr<sealed::Device> sealed_;
  os::Descriptor readable_;
  Endpoint* endpoint_ = nullptr;
  Time silent_since_;
  Time woken_at_;
  bool has_waited_ = false;
};

Error NotAProcess() {
  return {Code::kInvalidArgument,
          "this thread is not a simulated process; open the endpoint in a function that "
          "mprud_sim_run() calls, or link libmprud to use a real device"};
}

}  // namespace
}  // namespace mprud::sim

namespace mprud::library {

Result<std::unique_ptr<Platform>> OpenPlatform(const PlatformOptions& options) {
  sim::Process* process = sim::Process::Current();
  if (process == nullptr) return sim::NotAProcess();
  if (!process->OpenEndpoint()) {
    return Error{
        Code::kInvalidArgument,
        "a simulated process has one endpoint at a time; close the other, or use another host"};
  }
  return {std::make_unique<sim::SimPlatform>(*process, options)};
}

Result<std::vector<Offered>> ListOffered(const PlatformOptions& /*options*/) {
  sim::Process* process = sim::Process::Current();
  if (process == nullptr) return sim::NotAProcess();
  std::vector<Offered> offered;
  int number = 0;
  for (const verbs::PortInfo& port : process->nic().info().ports) {
    const std::string name = number++ == 0 ? "sim" : "sim:" + std::to_string(number);
    for (const verbs::Address& address : port.addresses) {
      offered.push_back({name, {.gid = address.gid, .mtu = port.mtu}});
    }
  }
  return offered;
}

Result<int> CountGpus() {
  const sim::Process* process = sim::Process::Current();
  if (process == nullptr) return sim::NotAProcess();
  if (process->hosts().memory != sim::MemoryKind::kHost) return 1;
  return Error{Code::kDeviceFailure,
               "the simulated host has no GPU; give the scenario `hosts: {memory: gpu}`"};
}

Status CopyWithGpu(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return {};
}

}  // namespace mprud::library
