// The endpoint's connections by index, and which of them have work to do.
//
// A turn of the loop must not cost more with more peers. So it serves only the connections that a
// datagram, a post or a timer has woken. One that stays quiet is packed away, and whoever finds it
// here gets it unpacked.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_CONNECTION_TABLE_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_CONNECTION_TABLE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/base/fifo.h"
#include "core/base/random.h"
#include "core/base/timers.h"
#include "core/transport/connection/connection.h"
#include "core/transport/endpoint/half_open.h"
#include "core/transport/endpoint/resources.h"

namespace mprud {

class ConnectionTable {
 public:
  explicit ConnectionTable(Resources& resources) : resources_(resources) {}

  // Null if the table is full. A nonce names the request that the connection answers.
  Connection* Add(std::optional<uint64_t> nonce);
  void Remove(uint32_t index);

  // Removes it in the next Service(), so that the caller can still inspect it until then.
  void RemoveLater(uint32_t index) { doomed_.push_back(index); }

  Connection* Find(ConnectionId id) {
    Connection* connection = FindUnpacked(id);
    return connection == nullptr && FindIdle(id) != nullptr ? Unpack(id.index) : connection;
  }

  Connection* Unpacked(uint32_t index) {
    return entries_[index].idle != nullptr ? Unpack(index) : at(index);
  }

  // These four leave an idle one as it is.
  Connection* FindUnpacked(ConnectionId id) const {
    Connection* connection = id.index < size_ ? at(id.index) : nullptr;
    return connection != nullptr && connection->id() == id ? connection : nullptr;
  }
  Connection* FindAwake(ConnectionId id) const {
    return id.index < size_ && entries_[id.index].is_awake ? FindUnpacked(id) : nullptr;
  }
  IdleConnection* FindIdle(ConnectionId id) const {
    IdleConnection* idle = id.index < size_ ? entries_[id.index].idle.get() : nullptr;
    return idle != nullptr && idle->id() == id ? idle : nullptr;
  }
  Connection* at(uint32_t index) const { return entries_[index].connection.get(); }

  // An open connection that has had no turn for long has left the cache, and even a look at it
  // would stall whoever posts. So its operations wait here while it is fetched.
  // HandOverDeferred() must precede anything else that could wake or change such a connection.
  bool Defers(ConnectionId id) const {
    if (id.index >= size_) return false;
    const Entry& entry = entries_[id.index];
    return IsCold(entry) && !entry.is_awake && entry.streams != nullptr && entry.token == id.token;
  }
  void Defer(Operation* operation);
  void HandOverDeferred() {
    if (!deferred_.empty()) HandOver();
  }

  ConnectionCounters totals() const;
  std::vector<ConnectionInfo> Busiest(size_t most) const;

  // Of an entry that holds a connection, idle or not.
  ConnectionInfo Inspect(uint32_t index) const;

  Time now() const { return now_; }
  bool has_awake() const { return !awake_.empty(); }
  uint32_t size() const { return size_; }

  // Nothing for a new request. Null for one that is over or idle, of which a repeat may still turn
  // up.
  std::optional<Connection*> FindRequest(uint64_t nonce) const;

  // Whether a Connect may be heard, for which FindRequest() gave this.
  bool MayHear(std::optional<Connection*> request) const;
  void ChargeForConnect(uint32_t index);

  void Wake(uint32_t index) {
    if (!std::exchange(entries_[index].is_awake, true)) awake_.push_back(index);
  }

  // The device has made progress, which may free what these wait for.
  // They are woken a few at a time, for as long as any of those gets on.
  void WakeBlocked() { owed_a_turn_ = blocked_.size(); }

  // A turn begins.
  void SetTime(Time now) {
    now_ = now;
    resources_.attention.OnTurn(has_postponed() ? kAtOnce : timers_.earliest(), now);
  }

  // Serves all that are awake or due.
  void Service(Time now);

  // In place of that: those that are awake wait until the caller has posted its answer.
  void Postpone() { postponed_ = awake_.size(); }
  bool has_postponed() const { return postponed_ > 0; }
  void ServicePostponed(Time now);

  Time deadline() const {
    const bool has_work = !awake_.empty() || !deferred_.empty() || !doomed_.empty() ||
                          owed_a_turn_ > 0 || resources_.receiving.regions.claims.has_woken() ||
                          resources_.peers.has_woken();
    return has_work ? kAtOnce : timers_.earliest();
  }

 private:
  struct Entry {
    void Prefetch() const {
      connection->Prefetch();
      PrefetchObject(streams);
    }

    std::unique_ptr<Connection> connection;
    std::unique_ptr<IdleConnection> idle;  // In its place.
    const Streams* streams = nullptr;      // Its open_streams() after its last turn.
    uint64_t nonce = 0;
    uint32_t token = 0;
    uint32_t served_at = 0;
    HalfOpen::Share half_open;
    bool has_nonce = false;
    bool is_awake = false;
    bool is_blocked = false;
  };

  // After this many turns of others, a connection has probably left the core's own cache.
  static constexpr uint32_t kServedToTurnCold = 512;

  bool IsCold(const Entry& entry) const { return served_ - entry.served_at > kServedToTurnCold; }
  void HandOver();
  [[gnu::noinline]] Connection* Unpack(uint32_t index);
  void Grow();
  void Serve(uint32_t index, Time now);
  void WakeSomeBlocked();
  void PrefetchAfter(size_t turn) const;

  Resources& resources_;
  uint32_t size_ = 0;  // Of entries_, which every post would otherwise have to divide for.
  std::vector<Entry> entries_;
  std::deque<uint32_t> free_;
  // Each has room for every entry, so that none allocates while data flows.
  std::vector<uint32_t> awake_;
  std::vector<uint32_t> blocked_;
  std::vector<uint32_t> doomed_;
  Fifo<Operation> deferred_;
  size_t owed_a_turn_ = 0;  // Of the blocked.
  size_t postponed_ = 0;    // At the front of the awake.
  uint32_t served_ = 0;     // Turns, of any connection.
  Timers timers_;
  Time now_;
  ConnectionCounters removed_;
  ConnectionInfo busiest_removed_;

  // A stranger chooses nonces, and could choose all for one bucket.
  struct NonceHash {
    size_t operator()(uint64_t nonce) const noexcept { return Mix(nonce ^ key); }

    uint64_t key;
  };

  static constexpr uint32_t kOver = UINT32_MAX;
  HalfOpen half_open_;
  // From nonce to index.
  std::unordered_map<uint64_t, uint32_t, NonceHash> requests_{
      0, NonceHash{resources_.setting.config.seed}};
  std::deque<uint64_t> old_requests_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_CONNECTION_TABLE_H_
