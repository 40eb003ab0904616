// Address handles that are there at once, in front of the NIC's, which may take a second or never
// come. Until it has its own, a handle borrows the newest one to the same place, whatever its flow
// label; with none to borrow, its sends are lost as on a dead path. A NIC's handle is destroyed
// only when no send names it, and a bounded number are kept for places that nobody uses.
//
// Every path of every connection asks for a label, which can be more than a NIC has handles. So as
// those run short, a place gets fewer labels, and further paths take turns among them.

#ifndef MPRUD_BACKENDS_IBVERBS_HANDLE_CACHE_H_
#define MPRUD_BACKENDS_IBVERBS_HANDLE_CACHE_H_

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "backends/ibverbs/owned.h"
#include "backends/ibverbs/ports.h"
#include "backends/ibverbs/resolver.h"
#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

struct NicHandle {
  Owned<ibv_ah> handle;
  uint32_t nic = 0;
  uint32_t flow_label = 0;
  uint32_t sends = 0;  // Those that name it and have not finished.
};

class HandleCache {
  struct Place;

 public:
  class Handle final : public verbs::AddressHandle {
   public:
    Handle(HandleCache& cache, Place& place, uint32_t flow_label);
    ~Handle() override { cache_.Release(*this); }

    // Null while there is no way to the place.
    NicHandle* current() const { return current_.get(); }

   private:
    friend class HandleCache;

    bool settled() const { return current_ != nullptr && current_->flow_label == flow_label_; }

    std::shared_ptr<NicHandle> current_;
    HandleCache& cache_;
    Place& place_;
    uint32_t flow_label_;
  };

  HandleCache(std::span<const Port> ports, size_t nics, const os::TrafficClasses& classes,
              uint8_t service_level);

  // May wait briefly for the first handle to a place, so that the first datagram is not lost.
  Result<std::unique_ptr<verbs::AddressHandle>> Create(const verbs::Route& route);

  // Takes in what the resolver has finished. Cheap if there is nothing.
  void Collect() {
    if (resolver_.has_outcomes()) TakeOutcomes();
  }
  int descriptor() const { return resolver_.descriptor(); }
  int descriptor_error() const { return resolver_.descriptor_error(); }

  // The NIC's handles from that GID no longer hold.
  void Rebuild(uint32_t port, const verbs::Gid& source);

  // The port is back: what has failed on it is tried at once.
  void Retry(uint32_t port);

  // Destroys the NIC's handles that only sends were still using.
  void Sweep();

  void CountSends(size_t count) { sends_ += count; }

 private:
  using Clock = Resolver::Clock;

  struct Key {
    uint32_t port;
    verbs::Gid source;
    verbs::Address destination;
    uint8_t traffic_class;  // So that no handle of another class or level is borrowed.
    uint8_t service_level;

    friend auto operator<=>(const Key&, const Key&) = default;
  };

  struct Place {
    Key key;
    std::vector<Handle*> handles;
    std::map<uint32_t, uint32_t> labels;  // How many of them have each.
    uint32_t last_shared = 0;             // Label.
    std::shared_ptr<NicHandle> newest;
    uint64_t ticket = 0;    // Of its one job with the resolver, or zero.
    uint32_t failures = 0;  // In a row.
    int error = 0;          // Of the last.
    uint32_t made = 0;      // NIC handles so far, which take turns among the stand-ins.
  };

  struct Usage {
    uint32_t labels = 0;  // Of all its places. Each has a NIC's handle, or will.
    uint32_t nic_handles = 0;
  };

  Nic& NicOf(const Place& place) const { return *ports_[place.key.port].nic; }
  Key KeyOf(const verbs::Route& route) const;
  Status MakeRoom(const Nic& nic);
  uint32_t ChooseLabel(Place& place, uint32_t wanted, bool has_room);
  void Release(Handle& handle);
  void ForgetIdle(size_t keep);
  void Resolve(Place& place);
  void Cancel(Place& place);
  void Restart(Place& place);
  void Await(const Place& place);
  void TakeOutcomes();
  void Install(Place& place, Resolver::Outcome& outcome);

  std::span<const Port> ports_;
  const os::TrafficClasses& classes_;
  uint8_t service_level_;
  std::vector<Usage> usage_;  // By NIC.

  // Destructors add to `retired_` and `idle_`, so room is made in both beforehand.
  std::vector<std::unique_ptr<NicHandle>> retired_;
  std::map<Key, Place> places_;
  std::vector<Place*> idle_;  // Those with no handle, oldest first.
  std::map<uint64_t, Place*> tickets_;
  uint64_t last_ticket_ = 0;
  uint64_t sends_ = 0;
  Clock::duration patience_;
  Clock::time_point last_wait_;
  Resolver resolver_;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_HANDLE_CACHE_H_
