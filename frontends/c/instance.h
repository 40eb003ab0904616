// What a mprud_endpoint is: the core on its platform, with the queues and regions made from it.
// Here alone it matters whether there is an engine thread.

#ifndef MPRUD_FRONTENDS_C_INSTANCE_H_
#define MPRUD_FRONTENDS_C_INSTANCE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "backends/os/fork.h"
#include "core/transport/endpoint.h"
#include "frontends/c/budget.h"
#include "frontends/c/engine.h"
#include "frontends/c/entry.h"
#include "frontends/c/errors.h"
#include "frontends/c/lookout.h"
#include "frontends/c/platform.h"
#include "frontends/c/queue.h"
#include "frontends/c/router.h"

namespace mprud::library {

// What to do about a queue or region that is still in use.
enum class IfBusy : uint8_t { kRefuse, kEvict };

// The options have been checked.
Result<PlatformOptions> ForPlatform(const mprud_endpoint_options& options);

class Instance {
 public:
  // The options have been checked, and hold their defaults.
  static Result<std::unique_ptr<Instance>> Open(const mprud_endpoint_options& options);

  Instance(std::unique_ptr<Platform> platform, std::unique_ptr<Endpoint> core,
           const mprud_endpoint_options& options, Lookout::Wishes wishes);
  ~Instance();

  // Stops the engine thread, and tells the peers. Only the destructor may follow.
  void TakeLeave();

  // A fork has copied it. The copy has no engine thread and may be in mid-turn, and its device is
  // the parent's. So nothing of it may be used, or even destroyed.
  bool is_inherited() const { return birthmark_.is_inherited(); }

  const std::string& address() const { return address_; }
  Result<EndpointAddress> Resolve(std::string_view address) const;
  const std::string& adapter() const { return adapter_; }
  const Platform& platform() const { return *platform_; }
  uint32_t mtu() const { return mtu_; }

  // True the first time, for whoever is to write the line of MPRUD_COUNTERS.
  bool TakeDutyToCount() { return !is_counted_.exchange(true); }

  bool has_engine() const { return engine_ != nullptr; }

  // For a program that will end without closing it.
  void FinishLogAndTrace();
  void SetTrafficClass(uint8_t priority, uint8_t traffic_class) {
    platform_->SetTrafficClass(priority, traffic_class);
  }

  // Runs `function` where router() and core() may be used, after all that was posted before.
  // Throws Stopped if the router has.
  template <typename Function>
  std::invoke_result_t<Function> Call(const Function& function) {
    std::optional<std::invoke_result_t<Function>> result;
    if (!TryCall([&] { result.emplace(function()); })) router_.ThrowStopped();
    return *std::move(result);
  }
  Router& router() { return router_; }
  Endpoint& core() { return router_.core(); }

  // With `whole`, which holds the bytes, it shares that one's registration.
  Result<Region*> Register(std::span<const std::byte> bytes, const mprud_region_options& options,
                           const Region* whole = nullptr);
  Result<Queue*> OpenQueue(uint32_t depth);

  // False if it is in use and stays.
  bool Free(Region& region, IfBusy if_busy);
  bool Free(Queue& queue, IfBusy if_busy);

  mprud_status Post(Queue& queue, const mprud_operation& operation);

  // For one that IsPlain(). If it finds no room it does nothing, and Post() looks further.
  bool TryPostPlain(Queue& queue, const mprud_operation& operation);

  // A negative timeout never ends.
  size_t Poll(Queue& queue, std::span<mprud_event> out, int64_t timeout_us);

  // Makes the queue's descriptor ready for the caller to wait on.
  Status Watch(Queue& queue);

  // From any thread.
  void Wake(Queue& queue);

 private:
  template <typename Object>
  using Owned = std::unordered_map<const Object*, std::unique_ptr<Object>>;

  // False if the router has stopped. It allocates nothing, so that freeing always works.
  template <typename Function>
  bool TryCall(const Function& function) {
    if (engine_ == nullptr) {
      return router_.Attempt([&] {
        function();
        if (is_armed_) ArmPlatform();
      });
    }
    bool has_run = false;
    const auto attempt = [&] { has_run = router_.Attempt(function); };
    engine_->Call(std::cref(attempt));
    return has_run;
  }

  template <typename Release>
  bool Insist(IfBusy if_busy, const Release& release);
  template <typename Object>
  Object* Keep(std::unique_ptr<Object> object, Owned<Object>& owned);
  template <typename Object>
  void Destroy(const Object& object, Owned<Object>& owned);

  void Submit(Queue& queue, Entry* entry);
  size_t PollStopped(Queue& queue, std::span<mprud_event> out);
  void PollAndWork(Queue& queue, std::span<mprud_event> out, int64_t timeout_us, size_t& count);
  size_t PollEngine(Queue& queue, std::span<mprud_event> out, int64_t timeout_us);
  void ArmAfterPoll(Queue& queue, size_t count);
  void ArmPlatform();
  void WakeQueues();
  void Abort(std::vector<ConnectionId> ids);
  void LetWork(Duration time);
  void WorkFor(Duration time);

  // The router goes first, since until then the device may use the regions.
  std::unique_ptr<Platform> platform_;
  std::mutex owned_mutex_;  // For these two. Nobody waits for the engine while holding it.
  Owned<Region> regions_;
  Owned<Queue> queues_;
  std::string address_;
  std::string adapter_;
  uint32_t mtu_;
  std::unique_ptr<Engine> engine_;
  Duration patience_;
  bool busy_poll_;
  bool yields_;
  os::Birthmark birthmark_;
  std::atomic<bool> is_counted_ = false;

  // Without an engine thread: how many queues have a descriptor, and whether the caller may be
  // about to wait on one. Whatever makes work for the endpoint must then make them readable.
  uint32_t watched_ = 0;
  bool is_armed_ = false;

  std::atomic<int> spare_cores_ = 0;  // After one for the engine and one for each queue.
  std::unique_ptr<Lookout> lookout_;
  Budget budget_;
  Router router_;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_INSTANCE_H_
