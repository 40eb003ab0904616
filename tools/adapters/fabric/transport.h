// A domain's MPRUD endpoint. It keeps shared receives posted, queues what the endpoint has no room
// for, and hands each event to the owner of its connection. Every job that is posted ends in
// exactly one call of its owner, from a later Progress().
//
// Connections share the slots and the room for started jobs. One may take all but a reserve, and of
// that only a small part, so a peer that has fallen silent does not hold up the others.
//
// If memory runs out in mid-work, the transport stops for good: its connections are aborted, its
// jobs fail, and what is posted later is dropped.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_TRANSPORT_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_TRANSPORT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <new>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/api/mprud/mprud.h"
#include "tools/adapters/fabric/chain.h"
#include "tools/adapters/fabric/completion.h"
#include "tools/adapters/fabric/protocol.h"

namespace mprud::fabric {

struct Deregister {
  void operator()(mprud_region* region) const { mprud_region_deregister(region); }
};
using Region = std::unique_ptr<mprud_region, Deregister>;

// The FI_* code, not negated, for an mprud_status.
int ErrorOf(int status);

class Owner;
struct Job;

// What one connection holds. It lasts until the connection has closed and its jobs have gone.
struct Share {
  Owner* owner = nullptr;  // Null once the connection has closed.
  size_t jobs = 0;
  size_t slots = 0;
  size_t started = 0;
  Chain<Job> backlog;
  Share* next = nullptr;
};

// One MPRUD operation, and what must last as long as it does.
struct Job {
  enum class Purpose : uint8_t { kControl, kTransmit, kFetch };

  std::byte* room() { return slot != nullptr ? slot : small.data(); }

  Owner* owner = nullptr;
  Purpose purpose = Purpose::kControl;
  mprud_operation operation{};
  Completion completion;
  uint64_t ticket = 0;  // Of the offer that is fetched.
  Region region;        // If it was registered for this job alone.

  // The transport's own.
  Share* share = nullptr;
  Job* next = nullptr;
  bool is_posted = false;
  mprud_status refusal = MPRUD_OK;
  std::byte* slot = nullptr;
  std::array<std::byte, MPRUD_MAX_UNREGISTERED> small{};
};

class Owner {
 public:
  virtual void OnAccepted(mprud_connection connection, const Name& from) = 0;
  virtual void OnMessage(mprud_connection connection, std::span<const std::byte> message) = 0;
  virtual void OnNotified(const mprud_event& event) = 0;
  virtual void OnDone(Job& job, int status) = 0;
  virtual void OnClosed(mprud_connection connection, int status) = 0;
  virtual void OnStopped(int status) = 0;  // In place of OnClosed() for each connection.

 protected:
  ~Owner() = default;
};

class Transport {
 public:
  // Says why on standard error if it fails.
  int Open(uint32_t peer_timeout_ms);

  mprud_endpoint* endpoint() const { return endpoint_.get(); }

  // Connections to the number that it returns go to the owner. Zero if none is left.
  uint16_t Attach(Owner& owner);
  void Detach(uint16_t number) { owners_.erase(number); }

  int Connect(Owner& owner, const Name& from, const Name& to, mprud_connection& connection);

  // Aborts one that has no jobs, with no word to its owner.
  void Abandon(mprud_connection connection);

  int Register(const void* data, size_t length, mprud_region_options options, Region& region) const;

  // A job whose buffer has room for `bytes`, at most kSlotBytes. Null if the connection may take no
  // slot now, which never happens for up to MPRUD_MAX_UNREGISTERED.
  Job* NewJob(Owner& owner, mprud_connection connection, size_t bytes = 0);
  void Post(Job& job);
  void Release(Job& job);

  // Whether a job that MPRUD has not yet been given will use it.
  bool IsAwaited(const mprud_region* region) const;

  // Whether anything happened. What the owners post meanwhile has been started when it returns.
  bool Progress();

  // For a step that would lose something if a lack of memory cut it short.
  template <typename Step>
  void FinishOrStop(const Step& step) {
    try {
      step();
    } catch (const std::bad_alloc&) {
      if (!has_stopped()) Stop(MPRUD_ERR_DEVICE);
    }
  }

  bool has_new_work() const { return has_new_work_; }
  bool has_stopped() const { return queue_ == nullptr; }
  size_t connections() const { return shares_.size(); }

  // It visits every connection. It grows whenever data moves, also for a peer's one-sided
  // operation.
  uint64_t Traffic() const;

 private:
  struct CloseEndpoint {
    void operator()(mprud_endpoint* endpoint) const { mprud_endpoint_close(endpoint); }
  };

  mprud_status Prepare(uint32_t peer_timeout_ms);
  bool Start(Job& job);
  void StartBacklog(Share& share);
  void Resume();
  bool Work();
  void Stop(int status);
  void Dispatch(const mprud_event& event);
  void Answer(const mprud_event& request);
  void Close(const mprud_event& event);
  void Deliver(const mprud_event& event);
  void End(Job& job, int status);

  // The endpoint goes before the memory that it may touch.
  std::vector<std::byte> slots_;
  std::deque<Job> jobs_;
  std::unique_ptr<mprud_endpoint, CloseEndpoint> endpoint_;
  mprud_queue* queue_ = nullptr;
  mprud_region* slots_region_ = nullptr;

  std::vector<std::byte*> free_slots_;      // For sending.
  std::vector<std::byte*> unposted_slots_;  // For receiving.
  Chain<Job> free_jobs_;
  Chain<Job> refused_;
  Chain<Share> waiting_;  // Those with a backlog.
  size_t started_ = 0;
  bool has_new_work_ = false;

  std::unordered_map<uint16_t, Owner*> owners_;
  std::unordered_map<mprud_connection, Share> shares_;
  uint16_t last_number_ = 0;
  bool has_met_other_version_ = false;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_TRANSPORT_H_
