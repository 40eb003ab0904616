// The half of the connection manager that serves its sockets.

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <exception>
#include <thread>
#include <utility>

#include "backends/os/signals.h"
#include "frontends/verbs/cm/manager.h"
#include "frontends/verbs/say.h"

namespace mprud::preload::cm {
namespace {

// For whoever has reached a listener to make a request.
constexpr std::chrono::seconds kTimeToAsk{60};

// Programs tell their peer the port and only then listen, which the kernel's slower start forgives.
constexpr int kMostRefusals = 20;
constexpr int kRedialMs = 10;

// InfiniBand pads private data to these sizes, and programs check the length against them.
constexpr uint8_t kRequestBytes = 56;
constexpr uint8_t kReplyBytes = 196;
constexpr uint8_t kRejectionBytes = 148;

void SayThatPeerIsAlien() {
  Say("the peer of an rdma_cm_id is another kind of program, or another version of libmprud-verbs");
}

template <typename Function>
void Survive(const Function& function) {
  try {
    function();
  } catch (const std::exception&) {
    FailWithException("an event of the connection manager was lost");
  }
}

}  // namespace

int Manager::Start() {
  if (poller_.valid()) return 0;
  os::Descriptor poller(epoll_create1(EPOLL_CLOEXEC));
  if (!poller.valid()) return FailWithErrno("cannot start the connection manager");
  const os::SignalBlock block;
  std::thread(&Manager::Serve, this).detach();
  poller_ = std::move(poller);
  return 0;
}

int Manager::Watch(const Identifier& id, uint32_t events) {
  epoll_event wanted{.events = events | EPOLLET, .data = {.u64 = id.serial}};
  if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, id.socket.get(), &wanted) == 0) return 0;
  return FailWithErrno("cannot watch the socket of an rdma_cm_id");
}

// A socket has room for all that it ever sends. If this fails, reading finds the end.
void Manager::SendFrame(const Identifier& id, const Frame& frame) {
  if (send(id.socket.get(), &frame, sizeof frame, MSG_NOSIGNAL) == sizeof frame) return;
  shutdown(id.socket.get(), SHUT_RDWR);
}

void Manager::Send(Identifier& id, const Greeting& greeting) {
  SendFrame(id, id.seal.Wrap(greeting));
}

// Closing alone would tell the peer nothing while a forked child holds the socket too.
void Manager::Hang(Identifier& id, State next) {
  if (id.socket.valid()) shutdown(id.socket.get(), SHUT_RDWR);
  id.socket = {};
  id.state = next;
}

void Manager::Serve() {
  pthread_setname_np(pthread_self(), "mprud-cm");
  std::array<epoll_event, 32> ready{};
  for (Lock lock(mutex_);;) {
    const int timeout_ms = !refused_.empty() ? kRedialMs : arrivals_.empty() ? -1 : 1000;
    lock.unlock();
    const int count = epoll_wait(poller_.get(), ready.data(), ready.size(), timeout_ms);
    if (count < 0 && errno != EINTR) {
      FailWithErrno("the connection manager has stopped");
      return;
    }
    lock.lock();
    for (int i = 0; i < count; ++i) {
      const auto found = identifiers_.find(uint64_t{ready[i].data.u64});
      if (found != identifiers_.end()) Survive([&] { OnReady(*found->second); });
    }
    DropSilent();
    Survive([&] { TryAgain(); });
  }
}

void Manager::DropSilent() {
  for (; !arrivals_.empty(); arrivals_.pop_front()) {
    const auto found = identifiers_.find(arrivals_.front());
    if (found == identifiers_.end() || found->second->state != State::kArriving) continue;
    if (std::chrono::steady_clock::now() < found->second->arrived_at + kTimeToAsk) return;
    Remove(*found->second);
  }
}

void Manager::TryAgain() {
  const auto now = std::chrono::steady_clock::now();
  if (now < tries_again_at_) return;
  tries_again_at_ = now + std::chrono::milliseconds(kRedialMs);
  for (const uint64_t serial : std::exchange(refused_, {})) {
    const auto found = identifiers_.find(serial);
    if (found == identifiers_.end()) continue;
    Identifier& id = *found->second;
    if (id.state == State::kListening) Admit(id);
    if (id.state != State::kRefused) continue;
    rdma_addr& ends = id.route.addr;
    const sockaddr nowhere{.sa_family = AF_UNSPEC};
    id.state = State::kDialling;
    if (connect(id.socket.get(), &nowhere, sizeof nowhere) != 0 ||
        (connect(id.socket.get(), &ends.dst_addr, SizeOf(&ends.dst_addr)) != 0 &&
         errno != EINPROGRESS)) {
      OnDialled(id, errno);
    }
    socklen_t size = sizeof ends.src_storage;
    getsockname(id.socket.get(), &ends.src_addr, &size);
  }
}

void Manager::OnReady(Identifier& id) {
  if (id.state == State::kListening) return Admit(id);
  if (id.state == State::kDialling) {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(id.socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error == ECONNREFUSED && ++id.refusals < kMostRefusals) {
      refused_.push_back(id.serial);
      id.state = State::kRefused;
    } else {
      OnDialled(id, error);
    }
  }
  while (id.socket.valid() && id.state != State::kRefused) {
    auto* rest = reinterpret_cast<std::byte*>(&id.incoming) + id.received;
    const ssize_t count = recv(id.socket.get(), rest, sizeof id.incoming - id.received, 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return OnEnd(id);
    id.received = (id.received + count) % sizeof id.incoming;
    if (id.incoming.mark != Frame::kMark) {
      SayThatPeerIsAlien();
      return OnEnd(id);
    }
    if (id.received == 0 && !OnFrame(id)) return OnEnd(id);
  }
}

void Manager::Admit(Identifier& listener) {
  for (;;) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    os::Descriptor accepted(accept4(listener.socket.get(), reinterpret_cast<sockaddr*>(&peer),
                                    &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!accepted.valid()) {
      if (errno == ECONNABORTED) continue;
      if (errno == EAGAIN) return;
      FailWithErrno("a listening rdma_cm_id cannot take a caller");
      if (std::ranges::count(refused_, listener.serial) == 0) refused_.push_back(listener.serial);
      return;
    }
    Identifier& id = Add(listener.channel, nullptr, listener.ps);
    id.state = State::kArriving;
    id.listener = &listener;
    id.arrived_at = std::chrono::steady_clock::now();
    id.traffic_class = listener.traffic_class;
    id.ack_timeout = listener.ack_timeout;
    id.socket = std::move(accepted);
    id.route.addr.dst_storage = peer;
    size = sizeof peer;
    getsockname(id.socket.get(), &id.route.addr.src_addr, &size);
    arrivals_.push_back(id.serial);
    if (Attach(id) != 0 || Watch(id, EPOLLIN) != 0) Remove(id);
  }
}

void Manager::OnDialled(Identifier& id, int error) {
  if (error == 0) {
    id.state = State::kCalling;
    return secret_ ? SendFrame(id, id.seal.Hello(*secret_)) : Send(id, id.request);
  }
  Hang(id, State::kFailed);
  if (error == ECONNREFUSED || error == ECONNRESET) {
    Raise(id, RDMA_CM_EVENT_REJECTED, kNobodyListens);
  } else {
    Raise(id, RDMA_CM_EVENT_UNREACHABLE, -error);
  }
}

// False, once it has said why, if the socket is to end.
bool Manager::OnFrame(Identifier& id) {
  if (id.seal.is_agreed()) {
    if (!id.seal.Open(id.incoming)) {
      Say("what came to an rdma_cm_id was changed on the way, or replayed; check the network");
      return false;
    }
  } else if (secret_ || id.incoming.form != Frame::kPlain) {
    if (secret_ && TakeProof(id)) return true;
    Say("the peer of an rdma_cm_id has another key, or only one end has one; give both the same "
        "MPRUD_KEY or MPRUD_KEY_FILE");
    if (id.state == State::kArriving) SendFrame(id, {.form = Frame::kWrongKey});
    return false;
  }
  if (OnGreeting(id)) return true;
  SayThatPeerIsAlien();
  return false;
}

// The peer's first frame, which is answered if it was made with the key.
bool Manager::TakeProof(Identifier& id) {
  if (id.state == State::kArriving) {
    const std::optional<Frame> welcome = id.seal.Welcome(*secret_, id.incoming);
    if (welcome) SendFrame(id, *welcome);
    return welcome.has_value();
  }
  if (id.state != State::kCalling || !id.seal.TakeWelcome(*secret_, id.incoming)) return false;
  Send(id, id.request);
  return true;
}

// False if it is out of turn.
bool Manager::OnGreeting(Identifier& id) {
  const Greeting::Kind kind = id.incoming.greeting.kind;
  if (id.state == State::kArriving && kind == Greeting::kRequest) {
    id.route.path_rec = &id.path;
    id.route.num_paths = 1;
    RaiseGreeting(id, RDMA_CM_EVENT_CONNECT_REQUEST, kRequestBytes);
    id.state = State::kRequested;
  } else if (id.state == State::kCalling && kind == Greeting::kReply) {
    RaiseGreeting(id, RDMA_CM_EVENT_CONNECT_RESPONSE, kReplyBytes);
    id.state = State::kAnswered;
  } else if (id.state == State::kAccepted && kind == Greeting::kReady) {
    Raise(id, RDMA_CM_EVENT_ESTABLISHED);
    id.state = State::kConnected;
  } else if ((id.state == State::kCalling || id.state == State::kAccepted) &&
             kind == Greeting::kRejection) {
    RaiseGreeting(id, RDMA_CM_EVENT_REJECTED, kRejectionBytes, kPeerRejects);
    Hang(id, State::kFailed);
  } else {
    return false;
  }
  return true;
}

// What the peer initiates, this side responds to.
void Manager::RaiseGreeting(Identifier& id, rdma_cm_event_type type, uint8_t least_length,
                            int status) {
  const Greeting& peer = id.peer.emplace(id.incoming.greeting);
  id.path.dgid = id.route.addr.addr.ibaddr.dgid = std::bit_cast<ibv_gid>(peer.gid);
  id.path.dlid = htobe16(peer.lid);
  Event& event = Raise(id, type, status);
  if (id.listener != nullptr) event.listen_id = event.counted = id.listener;
  event.greeting = peer;
  event.param.conn = {
      .private_data = event.greeting.private_data.data(),
      .private_data_len = std::max(static_cast<uint8_t>(peer.private_length), least_length),
      .responder_resources = peer.initiator_depth,
      .initiator_depth = peer.responder_resources,
      .flow_control = peer.flow_control,
      .retry_count = peer.retry_count,
      .rnr_retry_count = peer.rnr_retry_count,
      .srq = peer.srq,
      .qp_num = peer.number};
}

void Manager::OnEnd(Identifier& id) {
  if (id.state == State::kArriving) return Remove(id);
  if (id.state == State::kConnected || id.state == State::kAnswered) {
    Hang(id, State::kDisconnected);
    Raise(id, RDMA_CM_EVENT_DISCONNECTED);
  } else {
    Hang(id, State::kFailed);
    Raise(id, RDMA_CM_EVENT_REJECTED, kPeerRejects);
  }
}

}  // namespace mprud::preload::cm
