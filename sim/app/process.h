// One life of an application's process: its code, the NIC that it uses, and what it waits for.
//
// The NIC is the process's own, and its endpoint shares the ownership. So an endpoint that is left
// open when the process ends is cut off from the network, and harms nothing.

#ifndef MPRUD_SIM_APP_PROCESS_H_
#define MPRUD_SIM_APP_PROCESS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "core/base/random.h"
#include "core/base/units.h"
#include "sim/app/coroutine.h"
#include "sim/nic/clock.h"
#include "sim/nic/nic.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class Process final : public Clock, public std::enable_shared_from_this<Process> {
 public:
  Process(const NicConfig& nic, TransportSpec transport, const HostsSpec& hosts, Time origin,
          std::function<void()> main);

  // For its host.

  Nic& nic() { return nic_; }
  void set_now(Time now) { now_ = now; }

  // The NIC has something to poll.
  void OnNews() { has_news_ = true; }

  // When Resume() is due, as far as is known now.
  Time due() const;
  void Resume();

  // Makes its waits fail with `cause`, and lets it return.
  void Stop(std::string cause);

  bool finished() const { return coroutine_.finished(); }

  // Empty unless it threw an exception of its own, or would not return when it was stopped.
  const std::string& misconduct() const { return misconduct_; }

  // For its own code.

  // Null on any thread but a process's.
  static Process* Current();

  Time now() const override { return now_; }
  Duration elapsed() const { return now_ - origin_; }
  const HostsSpec& hosts() const { return hosts_; }
  const TransportSpec& transport() const { return transport_; }
  Random& random() { return random_; }

  // Throws once it has been stopped, and on a thread that is not its own.
  void CheckRunning();

  // Lets time pass until `latest`, or until the NIC has news but no sooner than `earliest`.
  // Returns whether it has. Throws likewise.
  bool Wait(Time earliest, Time latest);

  // An endpoint's engine, if it has one, takes turns meanwhile.
  void Sleep(Duration time);

  // False if it has one already.
  bool OpenEndpoint() { return !std::exchange(has_endpoint_, true); }
  void set_engine(std::function<Time()> turn) { engine_ = std::move(turn); }
  bool in_engine() const { return in_engine_; }
  void CloseEndpoint();

 private:
  void Main(const std::function<void()>& main);

  Time origin_;
  Time now_;
  Nic nic_;
  TransportSpec transport_;
  HostsSpec hosts_;
  Random random_;
  Time earliest_ = kAtOnce;
  Time latest_ = kAtOnce;
  bool has_news_ = false;
  bool has_endpoint_ = false;
  bool in_engine_ = false;
  std::function<Time()> engine_;
  std::string stop_cause_;
  uint32_t refusals_ = 0;
  std::string misconduct_;
  Coroutine coroutine_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_APP_PROCESS_H_
