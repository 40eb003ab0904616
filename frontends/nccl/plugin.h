// What the plugin keeps for a process: its devices and their hubs. Any thread may call it.

#ifndef MPRUD_FRONTENDS_NCCL_PLUGIN_H_
#define MPRUD_FRONTENDS_NCCL_PLUGIN_H_

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "frontends/nccl/hub.h"
#include "frontends/nccl/meeting.h"
#include "frontends/nccl/nics.h"
#include "frontends/nccl/variables.h"

namespace mprud::nccl {

class Plugin {
 public:
  // Finds the NICs, the first time that it succeeds.
  void Init();

  // From version 11. After the last, connections that are still being made are given up.
  void AddCommunicator();
  void RemoveCommunicator();

  // NCCL reads some variables anew for each communicator, and what one has allowed stays in use.
  void NoteProtocols();

  // `has_marks`: the table's version is 9 or later.
  bool MayPollUnmarked(bool has_marks) const {
    return may_poll_.load(std::memory_order_relaxed) &&
           (!has_marks || lacks_marks_.load(std::memory_order_relaxed));
  }

  // NCCL marks no group. It forms them only for its send and receive, which use LL if asked to.
  bool MayPollInGroup(bool is_gpu) const {
    return (is_gpu ? sends_use_ll_ : may_poll_).load(std::memory_order_relaxed);
  }

  // Whether NCCL should give it GPU memory, or else pass the bytes through host memory itself.
  bool WantsGpuMemory(const Nic& nic, bool has_marks) const;

  int CountDevices() const { return static_cast<int>(nics_.size()); }
  const Nic& nic(int device) const;

  // Opens it if no comm or listener has it open.
  std::shared_ptr<Hub> HubOf(int device, CommConfig config);

  Dialer& dialer() { return dialer_; }

  // At the exit, for the hubs that are still open: many programs destroy no communicator.
  void AppendCounters();

 private:
  std::string SettingsFor(const Nic& nic, CommConfig config) const;

  std::mutex mutex_;
  int communicators_ = 0;
  Variables variables_;
  std::vector<Nic> nics_;
  std::map<std::pair<int, std::string>, std::weak_ptr<Hub>> hubs_;  // By device and settings.
  std::atomic<bool> may_poll_ = false;
  std::atomic<bool> lacks_marks_ = false;
  std::atomic<bool> sends_use_ll_ = false;
  Dialer dialer_;
};

// Whoever links the tables defines this. On the simulated fabric, each host has its own.
Plugin& PluginOfProcess();

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_PLUGIN_H_
