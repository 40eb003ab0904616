#include "sim/app/machine.h"

#include "core/base/random.h"
#include "sim/run/configure.h"
#include "sim/run/process_fault.h"
#include "sim/scenario/names.h"

namespace mprud::sim {

Machine::Machine(const Scenario& scenario, Fabric& fabric, uint32_t host,
                 std::function<void()> main, std::function<void()> on_end)
    : scenario_(scenario),
      fabric_(fabric),
      main_(std::move(main)),
      on_end_(std::move(on_end)),
      config_{.ports = fabric.nic(host).info().ports,
              .max_receive_entries = scenario.fabric.scatter_entries,
              .costs = CostsOf(scenario.hosts),
              .seed = Mix(scenario.seed) + host},
      alarm_(fabric, [this] { Turn(); }) {
  fabric.Plug(host, *this);
}

void Machine::Schedule(const FaultSpec& fault) {
  if (HitsNics(fault.kind)) return config_.faults.push_back(ToNicFault(fault, fabric_.origin()));
  ScheduleProcessFault(fabric_, fault, [this, &fault](bool begins) { Apply(fault, begins); });
}

void Machine::Apply(const FaultSpec& fault, bool begins) {
  uint32_t& count = fault.kind == FaultKind::kPause ? pauses_ : restarts_;
  begins ? ++count : --count;
  is_lost_ |= !fault.until;
  if (restarts_ > 0) Stop("the scenario restarts the host; return from the process");
  if (!begins) Boot();
  on_end_();
}

void Machine::Boot() {
  if (process_ == nullptr && restarts_ == 0 && !done()) {
    config_.seed = Mix(config_.seed);
    process_ = std::make_shared<Process>(config_, scenario_.transport, scenario_.hosts,
                                         fabric_.origin(), main_);
    nic().set_on_pollable([process = process_.get()] { process->OnNews(); });
  }
  Arm();
}

void Machine::Stop(const std::string& cause) {
  if (process_ == nullptr) return;
  process_->set_now(fabric_.now());
  process_->Stop(cause);
  if (misconduct_.empty()) misconduct_ = process_->misconduct();
  process_.reset();
}

void Machine::Arm() {
  if (process_ == nullptr || pauses_ > 0) return;
  process_->set_now(fabric_.now());
  alarm_.Set(process_->due());
}

void Machine::Turn() {
  if (process_ == nullptr || pauses_ > 0) return;
  process_->set_now(fabric_.now());
  if (process_->due() <= fabric_.now()) process_->Resume();
  if (process_->finished()) {
    has_returned_ = true;
    Stop({});
    on_end_();
    return;
  }
  for (uint32_t port = 0; port < config_.ports.size(); ++port) on_send_posted_(port);
  Arm();
}

Nic& Machine::nic() const {
  process_->set_now(fabric_.now());
  return process_->nic();
}

Time Machine::NextTransmit(uint32_t port) const {
  return process_ != nullptr ? nic().NextTransmit(port) : kNever;
}

bool Machine::Transmit(uint32_t port, Datagram& out) {
  const bool sent = process_ != nullptr && nic().Transmit(port, out);
  Arm();
  return sent;
}

Arrival Machine::Receive(uint32_t port, const Datagram& datagram) {
  if (process_ == nullptr) return Arrival::kUnknownQueuePair;
  const Arrival arrival = nic().Receive(port, datagram);
  Arm();
  return arrival;
}

void Machine::SetPortActive(uint32_t port, bool active) {
  config_.ports[port].active = active;
  if (process_ == nullptr) return;
  nic().SetPortActive(port, active);
  on_send_posted_(port);
  Arm();
}

}  // namespace mprud::sim
