// The connection manager of a process, in place of the kernel's.
//
// An identifier is a TCP socket on the same address and port. Over it the two sides exchange what
// their queue pairs need to find each other, and its end tells of a disconnect or of a process that
// has gone. A thread watches the sockets, and makes the events: that half is in sockets.cc.

#ifndef MPRUD_FRONTENDS_VERBS_CM_MANAGER_H_
#define MPRUD_FRONTENDS_VERBS_CM_MANAGER_H_

#include <rdma/rdma_cma.h>
#include <sys/types.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backends/os/descriptor.h"
#include "frontends/common/uncancellable.h"
#include "frontends/verbs/cm/identifier.h"

namespace mprud::fuzz {
class Conversation;
}

namespace mprud::preload::cm {

// What returns an int returns an errno. Whatever makes an object or an event may throw.
class Manager {
 public:
  // This process's. It is never destroyed.
  static Manager& Get();

  // It was made before this process was forked.
  bool is_inherited() const { return owner_ != getpid(); }

  // The context of all identifiers. Null, with errno, if it does not open.
  ibv_context* Device();

  int Open(rdma_event_channel*& out);

  // Identifiers that the program has left on it end, and make no more events.
  void Close(EventChannel* channel);

  // With no channel it is synchronous.
  int Create(EventChannel* channel, void* context, rdma_port_space space, rdma_cm_id*& out);
  void Destroy(Identifier& id);
  int Migrate(Identifier& id, EventChannel* channel);
  int SetOption(Identifier& id, int level, int name, const void* value, size_t size);

  int Bind(Identifier& id, const sockaddr* address);
  int Listen(Identifier& id);
  int ResolveAddress(Identifier& id, const sockaddr* source, const sockaddr* destination);
  int ResolveRoute(Identifier& id);

  int Connect(Identifier& id, const rdma_conn_param* terms);
  int Establish(Identifier& id);
  int Accept(Identifier& id, const rdma_conn_param* terms);
  int Reject(Identifier& id, const void* data, uint8_t length);
  int Disconnect(Identifier& id);
  int Describe(const Identifier& id, ibv_qp_attr& attributes, int& mask);

  // An event of the program's own.
  void Inject(Identifier& id, int type, int status, uint64_t value);

  int TakeEvent(EventChannel& channel, rdma_cm_event*& out);
  void Acknowledge(Event* event);

  // A synchronous identifier waits for its next event, and keeps it. Others do nothing.
  int Complete(Identifier& id);

 private:
  friend class fuzz::Conversation;  // It stands in for the thread.

  using State = Identifier::State;
  struct Lock : adapters::Uncancellable, std::unique_lock<std::mutex> {
    using unique_lock::unique_lock;
  };

  // InfiniBand's reasons, which are the status of RDMA_CM_EVENT_REJECTED.
  static constexpr int kNobodyListens = 8;
  static constexpr int kPeerRejects = 28;

  int OpenDevice();
  int Attach(Identifier& id);
  Identifier& Add(rdma_event_channel* channel, void* context, rdma_port_space space);
  void Remove(Identifier& id);
  int OpenSocket(Identifier& id, const sockaddr* address);
  Greeting Greet(const Identifier& id, Greeting::Kind kind, const rdma_conn_param& terms) const;
  Event& Raise(Identifier& id, rdma_cm_event_type type, int status = 0);
  void MoveEvents(Identifier& id, EventChannel& to);
  int TakeFirst(EventChannel& channel, rdma_cm_event*& out);
  void OnTaken(Event& event);

  int Start();
  int Watch(const Identifier& id, uint32_t events);
  static void SendFrame(const Identifier& id, const Frame& frame);
  static void Send(Identifier& id, const Greeting& greeting);
  static void Hang(Identifier& id, State next);
  void Serve();
  void OnReady(Identifier& id);
  void Admit(Identifier& listener);
  void OnDialled(Identifier& id, int error);
  bool OnFrame(Identifier& id);
  bool TakeProof(Identifier& id);
  bool OnGreeting(Identifier& id);
  void RaiseGreeting(Identifier& id, rdma_cm_event_type type, uint8_t least_length, int status = 0);
  void OnEnd(Identifier& id);
  void DropSilent();
  void TryAgain();

  const pid_t owner_ = getpid();
  std::mutex mutex_;
  std::condition_variable acknowledged_;
  std::unordered_map<uint64_t, std::unique_ptr<Identifier>> identifiers_;  // By serial.
  uint64_t next_serial_ = 0;
  std::deque<uint64_t> arrivals_;  // Those that may have yet to make their request, oldest first.
  std::vector<uint64_t> refused_;  // Callers, and listeners that could not take one.
  std::chrono::steady_clock::time_point tries_again_at_;
  std::list<std::unique_ptr<EventChannel>> channels_;  // The program's, closed ones too.
  os::Descriptor poller_;                              // It has one once the thread runs.

  ibv_context* device_ = nullptr;
  ibv_pd* domain_ = nullptr;
  std::optional<sealed::Key> secret_;  // If there is a key.
  ibv_gid gid_{};
  uint16_t lid_ = 0;
};

}  // namespace mprud::preload::cm

#endif  // MPRUD_FRONTENDS_VERBS_CM_MANAGER_H_
