// A domain's MPRUD endpoint. It keeps shared receives posted, queues what the endpoint has no room
// for, and hands each event to the owner of its connection. Every job that is posted ends in
// exactly one call of its owner, from a later Progress().

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_TRANSPORT_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_TRANSPORT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/api/mprud/mprud.h"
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

  int Register(const void* data, size_t length, mprud_region_options options, Region& region) const;

  // A job whose buffer has room for `bytes`, at most kSlotBytes. Null if none is free, which never
  // happens for up to MPRUD_MAX_UNREGISTERED.
  Job* NewJob(Owner& owner, size_t bytes = 0);
  void Post(Job& job);
  void Release(Job& job);

  // Whether anything happened. What the owners post meanwhile has been started when it returns.
  bool Progress(int64_t timeout_us = 0);

  bool has_new_work() const { return has_new_work_; }

  // Slow. It grows whenever data moves, also for a peer's one-sided operation.
  uint64_t Traffic() const;

 private:
  struct Close {
    void operator()(mprud_endpoint* endpoint) const { mprud_endpoint_close(endpoint); }
  };

  mprud_status Prepare(uint32_t peer_timeout_ms);
  bool Start(Job& job);
  void Resume();
  void Dispatch(const mprud_event& event);
  void Answer(const mprud_event& request);
  void Deliver(const mprud_event& event);
  void End(Job& job, int status);

  // The endpoint goes before the memory that it may touch.
  std::vector<std::byte> slots_;
  std::deque<Job> jobs_;
  std::unique_ptr<mprud_endpoint, Close> endpoint_;
  mprud_queue* queue_ = nullptr;
  mprud_region* slots_region_ = nullptr;

  std::vector<std::byte*> free_slots_;      // For sending.
  std::vector<std::byte*> unposted_slots_;  // For receiving.
  std::vector<Job*> free_jobs_;
  std::deque<Job*> backlog_;
  std::deque<std::pair<Job*, int>> refused_;
  size_t started_ = 0;
  bool has_new_work_ = false;

  std::unordered_map<uint16_t, Owner*> owners_;
  std::unordered_map<mprud_connection, Owner*> connections_;
  uint16_t last_number_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_TRANSPORT_H_
