// A domain's MPRUD endpoint. It keeps shared receives posted, queues what the endpoint has no room
// for, and hands each event to the owner of its connection. Every job that is posted ends in
// exactly one call of its owner, from a later Progress().
//
// Connections share the slots and the room for started jobs. One may take all but a reserve, and of
// that only a small part. One that has none may always take those of one message, so peers that
// have fallen silent do not hold up the others.
//
// If memory runs out in mid-work, the transport stops for good: its connections are aborted, its
// jobs fail, what is posted later is dropped, and callers are refused.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_TRANSPORT_H_
#define MPRUD_FRONTENDS_LIBFABRIC_TRANSPORT_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <new>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/base/prefetch.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/libfabric/chain.h"
#include "frontends/libfabric/completion.h"
#include "frontends/libfabric/object.h"
#include "frontends/libfabric/protocol.h"
#include "frontends/libfabric/service.h"

namespace mprud::fabric {

struct Deregister {
  void operator()(mprud_region* region) const { mprud_region_deregister(region); }
};
using Region = std::unique_ptr<mprud_region, Deregister>;

// What the program is doing as the transport works. It waits if it has polled or tried in vain.
enum class Program : uint8_t { kIsElsewhere, kWaits };

class Owner;
struct Job;

// What one connection holds. It lasts until the connection has closed and its jobs have gone.
struct Share {
  Owner* owner = nullptr;  // Null once the connection has closed.
  int cause = MPRUD_OK;    // And then why.
  size_t jobs = 0;
  size_t slots = 0;
  size_t started = 0;
  Chain<Job> backlog;
  Chain<Job> unexplained;  // They found the connection ended, and wait to learn why.
  Share* next = nullptr;
};

// One MPRUD operation, and what must last as long as it does.
struct Job {
  enum class Purpose : uint8_t {
    kControl,
    kReceipt,    // It completes something of the peer's.
    kUnhurried,  // It may wait for the program's answer to a message, as an acknowledgement does.
    kTransmit,
    kFetch,
  };

  std::byte* room() { return slot != nullptr ? slot : small.data(); }

  Owner* owner = nullptr;
  Purpose purpose = Purpose::kControl;
  mprud_operation operation{};
  Completion completion;
  uint64_t ticket = 0;  // Of the offer that is fetched.
  Region region;  // If it was registered for this job alone. It goes before the job's end is told.
  bool had_region = false;

  // The transport's own.
  Share* share = nullptr;
  Job* next = nullptr;
  bool is_posted = false;
  mprud_status refusal = MPRUD_OK;
  std::byte* slot = nullptr;
  std::vector<std::byte> extra_slot;  // Made for this job, since none was free.
  std::array<std::byte, MPRUD_MAX_UNREGISTERED> small{};
};

class Owner {
 public:
  virtual bool Admits(const Name& from) = 0;
  virtual uint32_t wishes() const = 0;
  virtual void OnAccepted(mprud_connection connection, const Greeting& greeting) = 0;
  virtual void OnWishes(mprud_connection connection, uint32_t wishes) = 0;  // Of one who accepts.
  virtual void OnMessage(mprud_connection connection, std::span<const std::byte> message) = 0;
  virtual void OnNotified(const mprud_event& event) = 0;
  virtual void OnDone(Job& job, int status) = 0;
  virtual void OnClosed(const mprud_event& event) = 0;
  virtual void OnStopped(int status) = 0;  // In place of OnClosed() for each connection.

  // After each poll, from AskForTurns() on until it returns false.
  virtual bool OnTurn() = 0;

  // Some ten times a second. The program waits if it has since the last.
  virtual void OnTick(Program program) = 0;

 protected:
  ~Owner() = default;
};

class Transport {
 public:
  // With a timeout of zero, the library chooses. Says why on standard error if it fails.
  int Open(uint32_t peer_timeout_ms, const Source& source);

  mprud_endpoint* endpoint() const { return endpoint_.get(); }
  bool pins_memory() const { return pins_memory_; }

  // Connections to the number that it returns go to the owner. Zero if none is left. With
  // `is_only`, it is 1.
  uint16_t Attach(Owner& owner, bool is_only);
  void Detach(uint16_t number);

  // Readable when there is work, once Progress() has found none.
  int GetDescriptor(int& descriptor);

  void AskForTurns(Owner& owner) { restless_.insert(&owner); }

  int Connect(Owner& owner, const Name& from, const Name& to, mprud_connection& connection);

  // Aborts one that has no jobs, with no word to its owner.
  void Abandon(mprud_connection connection);

  // With `whole`, as a part of that.
  mprud_status Register(std::span<const std::byte> bytes, mprud_region_options options,
                        Region& region, mprud_region* whole = nullptr) const;

  // A job whose buffer has room for `bytes`, at most kSlotBytes. Null if the connection may take no
  // slot now, which never happens for up to MPRUD_MAX_UNREGISTERED, nor while it has only the slots
  // of `earlier_parts`.
  Job* NewJob(Owner& owner, mprud_connection connection, size_t bytes, size_t earlier_parts);
  void Post(Job& job);
  void Release(Job& job);

  bool HasJobs(mprud_connection connection) const {
    const auto found = shares_.find(connection);
    return found != shares_.end() && found->second.jobs != 0;
  }

  // Whether a job that MPRUD has not yet been given will use it.
  bool IsAwaited(const mprud_region* region) const;

  // Whether anything happened. What the owners post meanwhile has been started when it returns,
  // unless it is unhurried.
  bool Progress(Program program);

  // A message that its sender awaits is acknowledged before Progress() returns. Any other waits for
  // the next, so that the program's answer goes first.
  void NoteDelivery(bool is_awaited) { (is_awaited ? has_new_work_ : awaits_answer_) = true; }

  // Once after such a message. A program that reads its queue until it is empty has yet to answer.
  bool SparesPoll() { return std::exchange(awaits_answer_, false); }

  // For a step that would lose something if a lack of memory cut it short.
  template <typename Step>
  void FinishOrStop(const Step& step) {
    try {
      step();
    } catch (const GpuFailure&) {
      if (!has_stopped()) Stop("a GPU failed");
    } catch (const std::bad_alloc&) {
      if (!has_stopped()) Stop("memory ran out");
    }
  }

  std::chrono::steady_clock::time_point turned_at() const { return turned_at_; }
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

  mprud_status Prepare(uint32_t peer_timeout_ms, const Source& source);
  size_t IndexOf(const std::byte* slot) const;
  bool GiveSlot(Job& job, Share& share, size_t bytes, size_t earlier_parts);
  bool Start(Job& job);
  void StartBacklog(Share& share);
  void PostSlots();
  void Resume();
  bool Work();
  void Tick();
  void WarmNextSlots();
  void Stop(const char* cause);
  void Dispatch(const mprud_event& event);
  void Answer(const mprud_event& request);
  void NoteAcceptance(const mprud_event& event);
  void Close(const mprud_event& event);
  void Deliver(const mprud_event& event);
  void End(Job& job, int status);

  // The endpoint goes before the memory that it may touch.
  std::vector<std::byte> slots_;
  std::deque<Job> jobs_;
  std::unique_ptr<mprud_endpoint, CloseEndpoint> endpoint_;
  mprud_queue* queue_ = nullptr;
  mprud_queue* idle_queue_ = nullptr;  // Through it the endpoint answers once all has stopped.
  mprud_region* slots_region_ = nullptr;
  bool pins_memory_ = false;

  std::vector<std::byte*> free_slots_;      // For sending.
  std::vector<std::byte*> unposted_slots_;  // For receiving.
  // Receives are taken in the order posted. For each slot, the one that was posted after it.
  std::vector<const std::byte*> successors_;
  size_t last_posted_ = 0;
  const std::byte* last_filled_ = nullptr;
  RecentLengths recent_;

  Chain<Job> free_jobs_;
  Chain<Job> refused_;
  Chain<Share> waiting_;  // Those with a backlog.
  size_t started_ = 0;
  bool has_new_work_ = false;
  bool awaits_answer_ = false;

  std::unordered_map<uint16_t, Owner*> owners_;
  std::unordered_set<Owner*> restless_;  // Those that have asked for turns.
  std::unordered_map<mprud_connection, Share> shares_;
  uint16_t last_number_ = 0;
  std::chrono::steady_clock::time_point turned_at_;
  std::chrono::steady_clock::time_point next_tick_;
  Program since_tick_ = Program::kIsElsewhere;
  Once other_version_;
  Once failed_accept_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_TRANSPORT_H_
