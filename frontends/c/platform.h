// The seam between the library and the world: a device, a clock, a way to wait, and randomness.
//
// Without an engine thread, the library reaches the world through nothing else, so the same code
// runs on a host and in simulated time. The choice is made when linking: `:portable` is all of the
// library but OpenPlatform(), and `:library` adds the one for the operating system.

#ifndef MPRUD_FRONTENDS_C_PLATFORM_H_
#define MPRUD_FRONTENDS_C_PLATFORM_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/config.h"
#include "core/transport/endpoint.h"
#include "core/verbs/device.h"
#include "frontends/c/address.h"

namespace mprud::library {

// The caller's options. Empty and zero stand for the platform's defaults.
struct PlatformOptions {
  std::string device;
  std::string addresses;
  uint16_t port = 0;
  uint32_t paths = 0;
  bool busy_poll = false;
  uint32_t mtu = 0;
  uint32_t peer_timeout_ms = 0;
};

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

  // For connections that are made afterwards. Any thread may call it. A simulated fabric has one
  // class for each priority, and pays no heed.
  virtual void SetTrafficClass(uint8_t /*priority*/, uint8_t /*traffic_class*/) {}

  // What peers are given for the endpoint's own contacts. A last one with the wildcard makes the
  // others a choice.
  virtual std::vector<Contact> Publish(std::vector<Contact> own) const { return own; }

  // Those of a peer's choice that are worth trying, best first. Any thread may call it.
  virtual std::vector<Contact> OrderByReach(std::vector<Contact> offered) const { return offered; }

  // A poll with no timeout reads the clock and never waits, so a simulated clock must let some
  // time pass here too.
  virtual Time Now() = 0;

  // Returns when the device has work, at Wake(), or at `until`, which may be kNever or have passed.
  // It may return sooner.
  virtual void Wait(Time until) = 0;

  // How long an idle loop goes on turning before it calls Wait().
  virtual Duration patience() const { return {}; }

  // For keys and seeds. With an engine thread, any thread may call it.
  virtual Result<uint64_t> Random() = 0;

  // Offered when the caller asks for an engine thread. A platform that returns true stands in for
  // the thread, and none is made. While any of its endpoints waits, it calls `turn`: at the start,
  // whenever the device has work, and at the time that `turn` last returned.
  virtual bool Adopt(const std::function<Time()>& /*turn*/) { return false; }

  // Only used with an engine thread, when any thread may call it, and Now() and patience() too.
  virtual void Wake() {}
};

Result<std::unique_ptr<Platform>> OpenPlatform(const PlatformOptions& options);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_PLATFORM_H_
