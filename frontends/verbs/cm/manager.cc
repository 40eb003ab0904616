#include "frontends/verbs/cm/manager.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "frontends/c/key.h"
#include "frontends/verbs/cm/queues.h"
#include "frontends/verbs/device.h"
#include "frontends/verbs/limits.h"
#include "frontends/verbs/say.h"

namespace mprud::preload::cm {
namespace {

int OutOfTurn(const char* call, const char* needs) {
  return Fail(EINVAL, "{} needs {}", call, needs);
}

int CheckFamily(const sockaddr* address) {
  if (address == nullptr) return EINVAL;
  if (SizeOf(address) != 0) return 0;
  Refuse("addresses other than IPv4 and IPv6");
  return EAFNOSUPPORT;
}

int MakeChannel(Manager& manager, std::unique_ptr<EventChannel>& out) {
  out = std::make_unique<EventChannel>(manager);
  return out->fd < 0 ? errno : 0;
}

EventChannel& ChannelOf(const Identifier& id) { return *static_cast<EventChannel*>(id.channel); }

// It counts right also if the thread is cancelled.
class Waiting {
 public:
  explicit Waiting(std::atomic<uint32_t>& count) : count_(count) { ++count_; }
  ~Waiting() { --count_; }

  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  std::atomic<uint32_t>& count_;
};

void DropEvents(const Identifier& id) {
  if (id.channel == nullptr) return;
  std::erase_if(ChannelOf(id).events, [&](auto& event) { return event->id == &id; });
  ChannelOf(id).Announce();
}

}  // namespace

Manager& Manager::Get() {
  static constinit std::atomic<Manager*> current = nullptr;
  Manager* known = current;
  if (known != nullptr && !known->is_inherited()) return *known;
  auto made = std::make_unique<Manager>();
  return current.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

ibv_context* Manager::Device() {
  const Lock lock(mutex_);
  return OpenDevice() == 0 ? device_ : nullptr;
}

int Manager::OpenDevice() {
  if (device_ == nullptr) device_ = ibv_open_device(TheDevice());
  if (device_ == nullptr) return errno;
  if (domain_ != nullptr) return 0;
  const auto key = library::ReadKey(library::KeySource::OfVariables());
  if (!key.ok()) return Fail(EINVAL, "{}", key.error().message);
  if (key->has_value()) secret_ = Seal::SecretOf(**key);
  const Identity& identity = AdapterOf(device_).identity();
  gid_ = std::bit_cast<ibv_gid>(identity.gid());
  lid_ = identity.lid();
  domain_ = ibv_alloc_pd(device_);
  return domain_ == nullptr ? errno : 0;
}

int Manager::Attach(Identifier& id) {
  if (const int error = OpenDevice()) return error;
  id.verbs = device_;
  id.port_num = kPort;
  if (id.pd == nullptr) id.pd = domain_;
  id.path = {.sgid = gid_,
             .slid = htobe16(lid_),
             .reversible = 1,
             .pkey = UINT16_MAX,
             .mtu = IBV_MTU_4096};
  id.route.addr.addr.ibaddr = {.sgid = gid_, .pkey = UINT16_MAX};
  return 0;
}

Identifier& Manager::Add(rdma_event_channel* channel, void* context, rdma_port_space space) {
  auto made = std::make_unique<Identifier>();
  Identifier& id = *made;
  id.channel = channel;
  id.context = context;
  id.ps = space;
  id.qp_type = IBV_QPT_RC;
  id.manager = this;
  id.serial = ++next_serial_;
  identifiers_.emplace(id.serial, std::move(made));
  return id;
}

int Manager::Open(rdma_event_channel*& out) {
  std::unique_ptr<EventChannel> made;
  if (const int error = MakeChannel(*this, made)) return error;
  const Lock lock(mutex_);
  out = channels_.emplace_back(std::move(made)).get();
  return 0;
}

// Programs, rping among them, destroy a channel while a thread of theirs loops on its events. On
// the kernel's that thread sleeps on. So it does here, for which the channel's few bytes stay.
void Manager::Close(EventChannel* channel) {
  const Lock lock(mutex_);
  for (auto& [serial, id] : identifiers_) {
    if (id->channel != channel) continue;
    Hang(*id, State::kFailed);
    id->channel = nullptr;
  }
  channel->events.clear();
  channel->Announce();
  channel->is_closed = true;
  if (channel->waiters == 0) channel->bell.Close();
}

int Manager::Create(EventChannel* channel, void* context, rdma_port_space space, rdma_cm_id*& out) {
  if (space != RDMA_PS_TCP && space != RDMA_PS_IB) return Refuse("UD with librdmacm (RDMA_PS_UDP)");
  std::unique_ptr<EventChannel> own;
  if (const int error = channel == nullptr ? MakeChannel(*this, own) : 0) return error;
  const Lock lock(mutex_);
  if (const int error = Start()) return error;
  Identifier& id = Add(channel != nullptr ? channel : own.get(), context, space);
  id.own_channel = std::move(own);
  out = &id;
  return 0;
}

void Manager::Destroy(Identifier& id) {
  if (id.event != nullptr) Acknowledge(static_cast<Event*>(std::exchange(id.event, nullptr)));
  Lock lock(mutex_);
  const bool has_callers = id.state == State::kListening || id.channel == nullptr;
  Hang(id, State::kFailed);
  for (auto next = identifiers_.begin(); has_callers && next != identifiers_.end();) {
    if (Identifier& caller = *(next++)->second; caller.listener == &id) Remove(caller);
  }
  DropEvents(id);
  acknowledged_.wait(lock, [&] { return id.unacknowledged == 0; });
  identifiers_.erase(uint64_t{id.serial});
}

// One that the program has not heard of.
void Manager::Remove(Identifier& id) {
  Hang(id, State::kFailed);
  DropEvents(id);
  identifiers_.erase(uint64_t{id.serial});
}

// Callers that the program has not heard of go with their listener.
void Manager::MoveEvents(Identifier& id, EventChannel& to) {
  EventChannel& from = ChannelOf(id);
  if (&from == &to) return;
  for (auto next = from.events.begin(); next != from.events.end();) {
    const auto event = next++;
    const auto* about = static_cast<const Identifier*>((*event)->id);
    if (about == &id || about->listener == &id) {
      to.events.splice(to.events.end(), from.events, event);
    }
  }
  from.Announce();
  to.Announce();
  id.channel = &to;
  if (id.state != State::kListening) return;
  for (auto& [serial, caller] : identifiers_) {
    if (caller->listener == &id) caller->channel = &to;
  }
}

int Manager::Migrate(Identifier& id, EventChannel* channel) {
  if (channel == nullptr && id.own_channel != nullptr) return EINVAL;
  std::unique_ptr<EventChannel> own;
  if (const int error = channel == nullptr ? MakeChannel(*this, own) : 0) return error;
  if (id.own_channel != nullptr && id.event != nullptr) {
    Acknowledge(static_cast<Event*>(std::exchange(id.event, nullptr)));
  }
  const Lock lock(mutex_);
  MoveEvents(id, channel != nullptr ? *channel : *own);
  id.own_channel = std::move(own);
  return 0;
}

int Manager::SetOption(Identifier& id, int level, int name, const void* value, size_t size) {
  if (level != RDMA_OPTION_ID || name < RDMA_OPTION_ID_TOS || name > RDMA_OPTION_ID_ACK_TIMEOUT) {
    return Refuse(Line("the option {} of level {} of rdma_set_option", name, level).text());
  }
  const bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
  if (value == nullptr || size != (is_byte ? 1 : sizeof(int))) return EINVAL;
  const Lock lock(mutex_);
  if (name == RDMA_OPTION_ID_TOS) id.traffic_class = *static_cast<const uint8_t*>(value);
  if (name == RDMA_OPTION_ID_ACK_TIMEOUT) id.ack_timeout = *static_cast<const uint8_t*>(value);
  if (name == RDMA_OPTION_ID_AFONLY) id.only_ipv6 = *static_cast<const int*>(value);
  return 0;
}

// RDMA has no TIME_WAIT that keeps a port, so the address may always be reused.
int Manager::OpenSocket(Identifier& id, const sockaddr* address) {
  os::Descriptor made(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made.valid()) return FailWithErrno("cannot make the socket of an rdma_cm_id");
  const int on = 1;
  setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (id.only_ipv6) setsockopt(made.get(), IPPROTO_IPV6, IPV6_V6ONLY, &*id.only_ipv6, sizeof(int));
  if (bind(made.get(), address, SizeOf(address)) != 0) return errno;
  if (const int error = IsWildcard(address) ? 0 : Attach(id)) return error;
  socklen_t size = sizeof id.route.addr.src_storage;
  getsockname(made.get(), &id.route.addr.src_addr, &size);
  id.socket = std::move(made);
  id.state = State::kBound;
  return 0;
}

int Manager::Bind(Identifier& id, const sockaddr* address) {
  if (const int error = CheckFamily(address)) return error;
  const Lock lock(mutex_);
  if (id.state != State::kIdle) return OutOfTurn("rdma_bind_addr", "an identifier with no address");
  return OpenSocket(id, address);
}

int Manager::Listen(Identifier& id) {
  const Lock lock(mutex_);
  const sockaddr_in any{.sin_family = AF_INET};
  if (id.state == State::kIdle) {
    if (const int error = OpenSocket(id, reinterpret_cast<const sockaddr*>(&any))) return error;
  }
  if (id.state != State::kBound) {
    return OutOfTurn("rdma_listen", "an identifier that is only bound");
  }
  if (const int error = OpenDevice()) return error;
  if (listen(id.socket.get(), SOMAXCONN) != 0) return errno;
  if (const int error = Watch(id, EPOLLIN)) return error;
  id.state = State::kListening;
  return 0;
}

int Manager::ResolveAddress(Identifier& id, const sockaddr* source, const sockaddr* destination) {
  if (const int error = CheckFamily(destination)) return error;
  const Lock lock(mutex_);
  if (id.state == State::kIdle && source != nullptr && source->sa_family != AF_UNSPEC) {
    if (const int error = CheckFamily(source)) return error;
    if (const int error = OpenSocket(id, source)) return error;
  }
  rdma_addr& ends = id.route.addr;
  if (id.state != State::kIdle &&
      (id.state != State::kBound || ends.src_addr.sa_family != destination->sa_family)) {
    return OutOfTurn("rdma_resolve_addr", "an identifier that is new, or bound in the same family");
  }
  std::memmove(&ends.dst_storage, destination, SizeOf(destination));
  sockaddr_storage found{};
  if (const int error = FindSource(ends.dst_storage, found)) {
    Raise(id, RDMA_CM_EVENT_ADDR_ERROR, -error);
    return 0;
  }
  if (id.state == State::kIdle) {
    if (const int error = OpenSocket(id, reinterpret_cast<sockaddr*>(&found))) return error;
  } else if (IsWildcard(&ends.src_addr)) {
    const __be16 port = PortOf(&ends.src_addr);
    ends.src_storage = found;
    ends.src_sin.sin_port = port;
  }
  if (const int error = Attach(id)) return error;
  Raise(id, RDMA_CM_EVENT_ADDR_RESOLVED);
  id.state = State::kResolved;
  return 0;
}

int Manager::ResolveRoute(Identifier& id) {
  const Lock lock(mutex_);
  if (id.state != State::kResolved) return OutOfTurn("rdma_resolve_route", "a resolved address");
  Raise(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
  id.route.path_rec = &id.path;
  id.route.num_paths = 1;
  id.state = State::kRouted;
  return 0;
}

Greeting Manager::Greet(const Identifier& id, Greeting::Kind kind,
                        const rdma_conn_param& terms) const {
  constexpr uint8_t kMostReads = 128;
  Greeting greeting{
      .number = id.qp != nullptr ? id.qp->qp_num : terms.qp_num,
      .gid = std::bit_cast<Gid>(gid_),
      .lid = lid_,
      .kind = kind,
      .traffic_class = id.traffic_class,
      .responder_resources = std::min(terms.responder_resources, kMostReads),
      .initiator_depth = std::min(terms.initiator_depth, kMostReads),
      .flow_control = terms.flow_control,
      .retry_count = kind == Greeting::kReply ? id.peer->retry_count : terms.retry_count,
      .rnr_retry_count = terms.rnr_retry_count,
      .srq = id.qp != nullptr ? uint8_t{id.qp->srq != nullptr} : terms.srq};
  if (terms.private_data != nullptr) {
    greeting.private_length = terms.private_data_len;
    std::memcpy(greeting.private_data.data(), terms.private_data, terms.private_data_len);
  }
  return greeting;
}

int Manager::Connect(Identifier& id, const rdma_conn_param* terms) {
  constexpr rdma_conn_param kUsual{.responder_resources = RDMA_MAX_RESP_RES,
                                   .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                   .retry_count = 7,
                                   .rnr_retry_count = 7};
  const Lock lock(mutex_);
  if (id.state != State::kRouted) return OutOfTurn("rdma_connect", "a resolved route");
  id.request = Greet(id, Greeting::kRequest, terms != nullptr ? *terms : kUsual);
  id.state = State::kDialling;
  const sockaddr* peer = &id.route.addr.dst_addr;
  const bool has_begun = connect(id.socket.get(), peer, SizeOf(peer)) == 0 || errno == EINPROGRESS;
  if (const int error = has_begun ? Watch(id, EPOLLIN | EPOLLOUT) : errno) OnDialled(id, error);
  return 0;
}

int Manager::Establish(Identifier& id) {
  const Lock lock(mutex_);
  if (id.state == State::kDisconnected) return 0;  // Its next event tells.
  if (id.state != State::kAnswered || id.qp != nullptr) {
    return OutOfTurn("rdma_establish", "an identifier with a response, and no queue pair");
  }
  Send(id, {.kind = Greeting::kReady});
  id.state = State::kConnected;
  return 0;
}

int Manager::Accept(Identifier& id, const rdma_conn_param* terms) {
  const Lock lock(mutex_);
  if (id.state == State::kFailed) return ECONNRESET;  // The caller has given up.
  if (id.state != State::kRequested) return OutOfTurn("rdma_accept", "the identifier of a request");
  if (const int error = ConnectQueuePair(id)) return error;
  const rdma_conn_param as_asked{.responder_resources = id.peer->initiator_depth,
                                 .initiator_depth = id.peer->responder_resources,
                                 .rnr_retry_count = id.peer->rnr_retry_count};
  Send(id, Greet(id, Greeting::kReply, terms != nullptr ? *terms : as_asked));
  id.state = State::kAccepted;
  return 0;
}

int Manager::Reject(Identifier& id, const void* data, uint8_t length) {
  const Lock lock(mutex_);
  if (id.state == State::kFailed || id.state == State::kDisconnected) return 0;
  if (id.state != State::kRequested && id.state != State::kAnswered) {
    return OutOfTurn("rdma_reject", "the identifier of a request or a response");
  }
  Send(id, Greet(id, Greeting::kRejection, {.private_data = data, .private_data_len = length}));
  Hang(id, State::kFailed);
  return 0;
}

// The queue pair first, so that what it has sent arrives before the peer is told.
int Manager::Disconnect(Identifier& id) {
  if (const int error = StopQueuePair(id)) return error;
  Lock lock(mutex_);
  if (id.state == State::kConnected || id.state == State::kAccepted) {
    Raise(id, RDMA_CM_EVENT_DISCONNECTED);
    Hang(id, State::kDisconnected);
  }
  if (id.state < State::kDialling) return EINVAL;
  if (id.state != State::kDisconnected || ChannelOf(id).events.empty()) return 0;
  lock.unlock();
  return Complete(id);
}

int Manager::Describe(const Identifier& id, ibv_qp_attr& attributes, int& mask) {
  const Lock lock(mutex_);
  return DescribeStep(id, attributes, mask);
}

Event& Manager::Raise(Identifier& id, rdma_cm_event_type type, int status) {
  auto made = std::make_unique<Event>();
  Event& event = *made;
  event.id = event.counted = &id;
  event.event = type;
  event.status = status;
  event.manager = this;
  ChannelOf(id).events.push_back(std::move(made));
  ChannelOf(id).Announce();
  return event;
}

// Headers that are older than such events have no names for them, or for the value.
void Manager::Inject(Identifier& id, int type, int status, uint64_t value) {
  const Lock lock(mutex_);
  Event& event = Raise(id, RDMA_CM_EVENT_ADDR_ERROR, status);
  std::memcpy(&event.event, &type, sizeof type);
  std::memcpy(&event.param, &value, sizeof value);
}

int Manager::TakeEvent(EventChannel& channel, rdma_cm_event*& out) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!channel.events.empty()) return TakeFirst(channel, out);
    const bool is_closed = channel.is_closed;
    const Waiting waiting(channel.waiters);
    lock.unlock();
    if (is_closed ? pause() != 0 : !channel.bell.Await()) return errno;
  }
}

// The callers of a synchronous listener are synchronous too, and may outlast its channel.
int Manager::TakeFirst(EventChannel& channel, rdma_cm_event*& out) {
  const adapters::Uncancellable uncancellable;
  auto& id = *static_cast<Identifier*>(channel.events.front()->id);
  std::unique_ptr<EventChannel> own;
  if (id.listener != nullptr && id.listener->own_channel != nullptr) {
    if (const int error = MakeChannel(*this, own)) return error;
  }
  Event& event = *channel.events.front().release();
  channel.events.pop_front();
  channel.Announce();
  if (own != nullptr) {
    MoveEvents(id, *own);
    id.own_channel = std::move(own);
  }
  OnTaken(event);
  out = &event;
  return 0;
}

// Queue pairs are moved here, on a thread of the program, which may else destroy them.
void Manager::OnTaken(Event& event) {
  auto& id = *static_cast<Identifier*>(event.id);
  ++event.counted->unacknowledged;
  if (id.listener != nullptr) id.context = std::exchange(id.listener, nullptr)->context;
  uint32_t type = 0;  // Newer versions of the library have types that this enum cannot hold.
  std::memcpy(&type, &event.event, sizeof type);
  if (type == RDMA_CM_EVENT_REJECTED) StopQueuePair(id);
  if (event.greeting.kind != Greeting::kReply || id.qp == nullptr) return;
  if (const int error = ConnectQueuePair(id)) {
    event.event = RDMA_CM_EVENT_CONNECT_ERROR;
    event.status = -error;
    return Hang(id, State::kFailed);
  }
  event.event = RDMA_CM_EVENT_ESTABLISHED;
  if (id.state != State::kAnswered) return;
  Send(id, {.kind = Greeting::kReady});
  id.state = State::kConnected;
}

void Manager::Acknowledge(Event* event) {
  const Lock lock(mutex_);
  if (--event->counted->unacknowledged == 0) acknowledged_.notify_all();
  delete event;
}

int Manager::Complete(Identifier& id) {
  if (id.own_channel == nullptr) return 0;
  if (id.event != nullptr) Acknowledge(static_cast<Event*>(std::exchange(id.event, nullptr)));
  if (const int error = TakeEvent(*id.own_channel, id.event)) return error;
  if (id.event->status <= 0) return -id.event->status;
  return ECONNREFUSED;
}

}  // namespace mprud::preload::cm
