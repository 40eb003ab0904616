// The seam between the library and the world: a device, a clock, a way to wait, and randomness.
//
// Without an engine thread, the library reaches the world through nothing else, so the same code
// runs on a host and in simulated time. The choice is made when linking: `:portable` is all of the
// library but the functions at the end, and `:c` adds those for the operating system.

#ifndef MPRUD_FRONTENDS_C_PLATFORM_H_
#define MPRUD_FRONTENDS_C_PLATFORM_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/config.h"
#include "core/transport/endpoint.h"
#include "core/verbs/device.h"
#include "frontends/c/address.h"
#include "frontends/c/environment.h"

namespace mprud::library {

// The caller's options. Empty and zero stand for the platform's defaults.
struct PlatformOptions {
  Defaults given;  // All but the addresses, which only a host reads.
  std::string addresses;
  uint16_t port = 0;
  bool port_if_free = false;
  bool busy_poll = false;
  uint32_t bulk_connections = 0;
};

// Changes only what was asked for.
inline void Apply(const Defaults& chosen, EndpointConfig& config) {
  config.paths = chosen.paths.value_or(config.paths);
  config.standby = chosen.standby.value_or(config.standby);
  config.mtu = chosen.mtu;
  config.peer_timeout = chosen.peer_timeout.value_or(config.peer_timeout);
  config.placement = chosen.placement.value_or(config.placement);
  if (chosen.idle_after) config.idle_after = chosen.idle_after;
  if (chosen.idle_after == Duration::max()) config.idle_after.reset();
}

// Serves one endpoint, and outlives it. Without an engine thread, Now() is not called once the
// endpoint has gone.
class Platform {
 public:
  virtual ~Platform() = default;

  // With an engine thread, any thread may register memory with it, and free that again.
  virtual verbs::Device& device() = 0;
  virtual Scheme scheme() const = 0;

  // Sets the paths, fills in the user's defaults, fits the pools to the device, and makes the
  // endpoint. Called once.
  virtual Result<std::unique_ptr<Endpoint>> CreateEndpoint(EndpointConfig config) = 0;

  // In place of the device's Register(), for a GPU's memory. The region may be staged.
  virtual Result<std::unique_ptr<verbs::MemoryRegion>> RegisterGpu(std::span<const std::byte> bytes,
                                                                   verbs::Access access) = 0;

  // For connections that are made afterwards. Any thread may call it. A simulated fabric has one
  // class for each priority, and pays no heed.
  virtual void SetTrafficClass(uint8_t /*priority*/, uint8_t /*traffic_class*/) {}

  // What peers are given for the endpoint's own contacts. A last one with the wildcard makes the
  // others a choice.
  virtual std::vector<Contact> Publish(std::vector<Contact> own) const { return own; }

  // Those of a peer's choice that are worth trying, best first. Any thread may call it.
  virtual std::vector<Contact> OrderByReach(std::vector<Contact> offered) const { return offered; }

  // The host's address in the family of the device's. It may block, and any thread may call it.
  virtual Result<verbs::Gid> LookUp(const std::string& host) const = 0;

  // How many more bytes the memlock limit lets be registered.
  virtual size_t RoomToRegister() const { return SIZE_MAX; }

  // A poll with no timeout reads the clock and never waits, so a simulated clock must let some
  // time pass here too.
  virtual Time Now() = 0;

  // Returns when the device has work, at Wake(), or at `until`, which may be kNever or have passed.
  // It may return sooner.
  virtual void Wait(Time until) = 0;

  // For a caller that waits by itself: descriptors, of which one is readable when a turn is due.
  virtual Result<std::vector<int>> Watch() = 0;

  // After Watch(). A turn is due when the device has work, or at `until`.
  virtual void Arm(Time /*until*/) {}

  // How long an idle loop goes on turning before it calls Wait().
  virtual Duration patience() const { return {}; }

  // For keys and seeds. With an engine thread, any thread may call it.
  virtual Result<uint64_t> Random() = 0;

  // Offered when the caller asks for an engine thread. A platform that returns true stands in for
  // the thread, and none is made. While any of its endpoints waits, it calls `turn`: at the start,
  // whenever the device has work, and at the time that `turn` last returned.
  virtual bool Adopt(const std::function<Time()>& /*turn*/) { return false; }

  // Any thread may call it. With an engine thread, that holds for Now() and patience() too.
  virtual void Wake() {}
};

Result<std::unique_ptr<Platform>> OpenPlatform(const PlatformOptions& options);

struct Offered {
  std::string device;
  os::Candidate candidate;
};

// What an endpoint with these options could use, best first.
Result<std::vector<Offered>> ListOffered(const PlatformOptions& options);

// As mprud_gpu_count() and mprud_gpu_copy().
Result<int> CountGpus();
Status CopyWithGpu(void* to, const void* from, size_t bytes);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_PLATFORM_H_
