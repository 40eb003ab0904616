// Probes every path at once, on raw queue pairs of any device, and answers the peer's probes.
// Like the core it has no clock: the caller turns it, and goes on doing so until the peer is done.

#ifndef MPRUD_TOOLS_SETUP_PROBER_H_
#define MPRUD_TOOLS_SETUP_PROBER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/base/result.h"
#include "core/verbs/device.h"
#include "tools/setup/messages.h"
#include "tools/setup/path_probe.h"

namespace mprud::setup {

class Prober {
 public:
  // `sources` has each path's address, one of the device's. No ping will be longer than `mtu`.
  static Result<std::unique_ptr<Prober>> Create(verbs::Device& device,
                                                std::span<const verbs::Gid> sources, uint32_t mtu,
                                                uint64_t seed);

  Prober(verbs::Device& device, uint64_t seed) : device_(device), random_(seed) {}

  ProbeContacts contacts() const;

  // Slow. Takes a contact for each path, and the goal but for its size. A path for which the
  // device makes no address handle is dead, and if it makes none at all, that is the error.
  Status Aim(const ProbeContacts& peer, const ProbeGoal& goal);

  // True if anything was sent or received.
  bool Turn(Time now);

  bool done() const;
  std::vector<ProbeResult> results() const;

  // The last thing that the device refused, which may be why a path seems dead. Or empty.
  const std::string& trouble() const { return trouble_; }

 private:
  struct Path {
    uint32_t port = 0;
    ProbeContact own;
    ProbeContact peer;
    std::unique_ptr<verbs::AddressHandle> handle;
    std::unique_ptr<verbs::QueuePair> queue_pair;
    uint32_t life = 0;  // Counts resets, to tell old completions.
    std::optional<PathProbe> probe;
  };

  Status AddPath(const verbs::Gid& source, uint32_t mtu);
  Time DeadAt() const;
  uint64_t IdOf(const Path& path, bool is_receive) const;
  void PostReceives(Path& path, uint32_t count);
  void Send(Path& path, uint32_t immediate, uint32_t size);
  void OnCompletion(const verbs::Completion& completion, Time now);

  verbs::Device& device_;
  Random random_;
  ProbeGoal goal_;
  std::vector<std::byte> memory_;
  std::unique_ptr<verbs::MemoryRegion> region_;
  std::unique_ptr<verbs::CompletionQueue> completions_;
  std::vector<Path> paths_;
  std::string trouble_;
  std::optional<Time> started_;
  std::optional<Time> first_answer_;
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_PROBER_H_
