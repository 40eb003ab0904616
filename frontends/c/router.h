// Hands operations to the core, and brings each of its events to the right queue.
//
// It knows what uses each queue and region. Like the core it belongs to one thread: the engine's if
// there is one, and otherwise the caller's.
//
// Memory that runs out in mid-turn leaves the core in no known state, and so does a GPU that fails.
// So the router then stops: it destroys the core, which gives all buffers back, and ends whatever
// was open.

#ifndef MPRUD_FRONTENDS_C_ROUTER_H_
#define MPRUD_FRONTENDS_C_ROUTER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/fifo.h"
#include "core/transport/endpoint.h"
#include "frontends/c/budget.h"
#include "frontends/c/courtesy.h"
#include "frontends/c/entry.h"
#include "frontends/c/errors.h"
#include "frontends/c/lookout.h"
#include "frontends/c/queue.h"

namespace mprud::library {

inline mprud_connection NameOf(ConnectionId id) { return uint64_t{id.index} << 32 | id.token; }
inline ConnectionId IdOf(mprud_connection name) {
  return {static_cast<uint32_t>(name >> 32), static_cast<uint32_t>(name)};
}

// Whether a message that has taken a shared receive is left to end by itself, or is cut off.
enum class Eviction : uint8_t { kGentle, kForced };

class Router {
 public:
  // `on_stop` must not allocate.
  Router(std::unique_ptr<Endpoint> core, Budget& budget, uint32_t max_connections,
         std::function<void()> on_stop)
      : core_(std::move(core)),
        budget_(budget),
        most_notices_(2 * max_connections),
        on_stop_(std::move(on_stop)) {}

  // The operation has been checked and paid for. Whatever happens, it gets its event.
  void Admit(Entry* entry);

  // Any thread may ask. Once it is true, the last events have been delivered.
  bool has_stopped() const { return has_stopped_.load(); }

  // False if the router had stopped, or stops in the middle of `work`.
  template <typename Work>
  bool Attempt(const Work& work) {
    if (core_ == nullptr) return false;
    try {
      work();
      return true;
    } catch (const std::bad_alloc&) {
      Stop();
      return false;
    } catch (const CopyFailure& failure) {
      copy_failure_ = failure;
      Stop();
      return false;
    }
  }

  // Once it has stopped: throws the cause.
  [[noreturn]] void ThrowStopped() const {
    if (!copy_failure_) throw Stopped();
    throw std::runtime_error(std::string("the endpoint has stopped, since ") +
                             copy_failure_->what());
  }

  // ---- The rest is only for use within Attempt() ----

  Endpoint& core() { return *core_; }

  // Returns whether there was any event.
  bool Turn(Time now);
  Time deadline() const {
    return std::min(core_->next_deadline(), lookout_ != nullptr ? lookout_->deadline() : kNever);
  }
  void set_lookout(Lookout* lookout) { lookout_ = lookout; }
  Time turned_at() const { return courtesy_.turned_at(); }

  // Between turns.
  void YieldIfIdle();

  void Listen(Queue* queue) { listener_ = queue; }
  Result<ConnectionId> Connect(Queue& queue, const EndpointAddress& peer,
                               std::span<const std::byte> private_data,
                               const ConnectionOptions& options);
  Status Accept(Queue& queue, ConnectionId id, std::span<const std::byte> private_data,
                const ConnectionOptions& options);
  Status Reject(ConnectionId id, std::span<const std::byte> private_data);
  bool Cancel(const Queue& queue, mprud_connection connection, uint64_t context);

  // Cancels the receives that use it. Returns the connections that must be aborted for the rest.
  std::vector<ConnectionId> Evict(const Queue& queue, Eviction eviction);
  std::vector<ConnectionId> Evict(const Region& region, Eviction eviction);

  // False if it is in use. Otherwise it is never touched again.
  bool Release(Queue& queue);

  // Those whose last event is still to come.
  std::vector<ConnectionId> ListConnections() const;

 private:
  // By the connection's index.
  struct Link {
    enum class Role : uint8_t { kRequested, kAccepted, kConnecting };

    Queue* queue = nullptr;  // Null if nobody is to hear of it.
    uint32_t token = 0;
    Role role = Role::kRequested;
    uint64_t context = 0;
  };

  Status Post(const Entry& entry);
  Status PostWork(const Entry& entry);
  void Refuse(Entry* entry, Code code);
  void Finish(Entry* entry, const Event& event);
  Code FinishParts(const Entry& entry, const Event& event);
  bool TryCancel(const Entry& entry);
  std::vector<ConnectionId> EvictIf(Eviction eviction,
                                    const std::function<bool(const Entry&)>& uses);

  bool Dispatch();
  void OnRequest(const Event& event);
  void OnConnectionEvent(const Event& event);
  void Announce(Queue& queue, mprud_kind kind, const Event& event, bool with_private_data);
  void Deliver(Queue& queue, Entry* entry);
  void NotifyQueues();
  void FailOperations();
  void Stop();

  Link* Find(ConnectionId id);
  void Bind(ConnectionId id, Queue* queue, Link::Role role, uint64_t context = 0);

  std::unique_ptr<Endpoint> core_;
  Budget& budget_;
  uint32_t most_notices_;
  std::function<void()> on_stop_;
  std::optional<CopyFailure> copy_failure_;
  std::atomic<bool> has_stopped_ = false;
  Queue* listener_ = nullptr;
  Lookout* lookout_ = nullptr;
  std::deque<Link> links_;
  Entry* oldest_ = nullptr;  // The open operations.
  Entry* newest_ = nullptr;
  Queue* with_news_ = nullptr;
  Courtesy courtesy_;
  std::tuple<Time, uint32_t, uint32_t> pulse_;  // Changes as datagrams come and go.
  std::array<Event, 64> events_;  // Dispatch()'s, kept so that no turn has to clear it.

  // By index: what a closing connection refused. It must not end before what was posted earlier.
  std::unordered_map<uint32_t, Fifo<Entry>> refused_;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ROUTER_H_
