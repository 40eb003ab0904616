// A host on which an application's process runs. It gives the process its turns, applies `pause`
// and `restart`, and joins the NIC of the present life to the fabric.
//
// It alone calls the fabric, and never from a process's thread, which ns-3 does not allow.

#ifndef MPRUD_SIM_APP_MACHINE_H_
#define MPRUD_SIM_APP_MACHINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "sim/app/process.h"
#include "sim/fabric/fabric.h"
#include "sim/nic/network_side.h"
#include "sim/run/alarm.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class Machine final : public NetworkSide {
 public:
  // `on_end` is called whenever done() may have become true.
  Machine(const Scenario& scenario, Fabric& fabric, uint32_t host, std::function<void()> main,
          std::function<void()> on_end);
  ~Machine() override { Stop("the simulation has ended"); }

  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // Both come after the scenario has started, and the faults first.
  void Schedule(const FaultSpec& fault);
  void Boot();

  void Stop(const std::string& cause);

  // Its process has returned, or will never run again.
  bool done() const { return has_returned_ || is_lost_; }
  const std::string& misconduct() const { return misconduct_; }

  void set_on_send_posted(std::function<void(uint32_t port)> callback) override {
    on_send_posted_ = std::move(callback);
  }
  Time NextTransmit(uint32_t port) const override;
  bool Transmit(uint32_t port, Datagram& out) override;
  Arrival Receive(uint32_t port, const Datagram& datagram) override;
  void SetPortActive(uint32_t port, bool active) override;

 private:
  void Apply(const FaultSpec& fault, bool begins);
  void Turn();
  void Arm();

  // Of the process, which must exist, with its clock set.
  Nic& nic() const;

  const Scenario& scenario_;
  Fabric& fabric_;
  std::function<void()> main_;
  std::function<void()> on_end_;
  std::function<void(uint32_t port)> on_send_posted_;
  NicConfig config_;
  Alarm alarm_;
  std::shared_ptr<Process> process_;  // Null between lives.
  uint32_t pauses_ = 0;
  uint32_t restarts_ = 0;
  bool has_returned_ = false;
  bool is_lost_ = false;
  std::string misconduct_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_APP_MACHINE_H_
