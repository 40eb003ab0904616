// The calls of librdmacm. MPRUD itself makes none of them, so none is passed on.

#include <netdb.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <exception>
#include <new>
#include <utility>

#include "frontends/verbs/cm/addresses.h"
#include "frontends/verbs/cm/manager.h"
#include "frontends/verbs/cm/queues.h"
#include "frontends/verbs/say.h"

namespace mprud::preload::cm {
namespace {

// Event types that older headers lack.
constexpr int kAddressesResolved = 16;
constexpr int kAddressesFailed = 17;
constexpr int kUserEvent = 18;

// Turns an errno or an exception into -1.
template <typename Function>
int Attempt(const char* call, const Function& function) {
  try {
    const int error = function();
    if (error == 0) return 0;
    errno = error;
  } catch (const std::exception&) {
    FailWithException(call);
  }
  return -1;
}

int CheckProcess(const char* call, const Manager& manager) {
  if (!manager.is_inherited()) return 0;
  return Fail(EPERM, "{}: a forked child can only destroy what it inherited", call);
}

template <typename Function>
int With(const char* call, rdma_cm_id* face, const Function& function) {
  return Attempt(call, [&] {
    if (face == nullptr) return EINVAL;
    auto& id = *static_cast<Identifier*>(face);
    if (const int error = CheckProcess(call, *id.manager)) return error;
    if (id.channel == nullptr) {
      return Fail(EBADF, "{}: the identifier's channel was destroyed", call);
    }
    return function(*id.manager, id);
  });
}

// For a call that ends with an event.
template <typename Function>
int WithEvent(const char* call, rdma_cm_id* face, const Function& function) {
  return With(call, face, [&](Manager& manager, Identifier& id) {
    const int error = function(manager, id);
    return error != 0 ? error : manager.Complete(id);
  });
}

int RefuseMulticast() {
  Refuse("multicast");
  return -1;
}

int MakeSharedQueue(Identifier& id, ibv_srq_init_attr_ex& shape) {
  if (id.verbs == nullptr || id.srq != nullptr) {
    return Fail(EINVAL,
                "rdma_create_srq needs an identifier that has an address, and no such queue");
  }
  if (!(shape.comp_mask & IBV_SRQ_INIT_ATTR_PD) || shape.pd == nullptr) shape.pd = id.pd;
  shape.comp_mask |= IBV_SRQ_INIT_ATTR_PD;
  id.srq = ibv_create_srq_ex(id.verbs, &shape);
  if (id.srq == nullptr) return errno;
  id.pd = shape.pd;
  return 0;
}

int PrepareEndpoint(Manager& manager, Identifier& id, const rdma_addrinfo& where, ibv_pd* domain,
                    ibv_qp_init_attr* shape) {
  if (shape != nullptr) shape->qp_type = static_cast<ibv_qp_type>(where.ai_qp_type);
  if (where.ai_flags & RAI_PASSIVE) {
    if (domain != nullptr) id.pd = domain;
    if (shape != nullptr) id.shape_for_requests = *shape;
    return manager.Bind(id, where.ai_src_addr);
  }
  if (const int error = manager.ResolveAddress(id, where.ai_src_addr, where.ai_dst_addr)) {
    return error;
  }
  if (const int error = manager.Complete(id)) return error;
  if (const int error = manager.ResolveRoute(id)) return error;
  if (const int error = manager.Complete(id)) return error;
  return shape != nullptr ? MakeQueuePair(id, domain, *shape) : 0;
}

int TakeRequest(Manager& manager, Identifier& listener, rdma_cm_id*& out) {
  if (listener.own_channel == nullptr) {
    return Fail(EINVAL, "rdma_get_request needs a listener with no channel");
  }
  if (const int error = manager.Complete(listener)) return error;
  rdma_cm_event* event = std::exchange(listener.event, nullptr);
  auto& id = *static_cast<Identifier*>(event->id);
  if (&id == &listener) {
    listener.event = event;
    return EINVAL;
  }
  id.event = event;
  int error = 0;
  if (listener.shape_for_requests) {
    ibv_qp_init_attr shape = *listener.shape_for_requests;
    error = MakeQueuePair(id, listener.pd, shape);
  }
  if (error == 0) {
    out = &id;
  } else {
    manager.Destroy(id);
  }
  return error;
}

}  // namespace

// The calls that librdmacm has gained since rdma-core 44, under names that no header contradicts.
int ResolveAddresses(rdma_cm_id* face, const char* node, const char* service,
                     const rdma_addrinfo* hints) __asm__("rdma_resolve_addrinfo");
int QueryAddresses(rdma_cm_id* face, rdma_addrinfo** out) __asm__("rdma_query_addrinfo");
int WriteEvent(rdma_cm_id* face, int type, int status,
               uint64_t value) __asm__("rdma_write_cm_event");
const char* NameEvent(unsigned type) __asm__("rdma_event_str");

int ResolveAddresses(rdma_cm_id* face, const char* node, const char* service,
                     const rdma_addrinfo* hints) {
  return WithEvent("rdma_resolve_addrinfo", face, [&](Manager& manager, Identifier& id) {
    constexpr int kAskSubnetAdministrator = 0x10;
    if (hints != nullptr && (hints->ai_flags & kAskSubnetAdministrator)) return Refuse("RAI_SA");
    const bool is_found = LookUp(node, service, hints, id.resolved) == 0;
    manager.Inject(id, is_found ? kAddressesResolved : kAddressesFailed, is_found ? 0 : -ENOENT, 0);
    return 0;
  });
}

int QueryAddresses(rdma_cm_id* face, rdma_addrinfo** out) {
  return With("rdma_query_addrinfo", face, [&](Manager&, Identifier& id) {
    AddressList copy;
    if (id.resolved == nullptr || LookUp(nullptr, nullptr, id.resolved.get(), copy) != 0) {
      return ENOENT;
    }
    *out = copy.release();
    return 0;
  });
}

int WriteEvent(rdma_cm_id* face, int type, int status, uint64_t value) {
  return With("rdma_write_cm_event", face, [&](Manager& manager, Identifier& id) {
    if (type != kUserEvent) return EINVAL;
    manager.Inject(id, type, status, value);
    return 0;
  });
}

const char* NameEvent(unsigned type) {
  static constexpr std::array kNames = {"RDMA_CM_EVENT_ADDR_RESOLVED",
                                        "RDMA_CM_EVENT_ADDR_ERROR",
                                        "RDMA_CM_EVENT_ROUTE_RESOLVED",
                                        "RDMA_CM_EVENT_ROUTE_ERROR",
                                        "RDMA_CM_EVENT_CONNECT_REQUEST",
                                        "RDMA_CM_EVENT_CONNECT_RESPONSE",
                                        "RDMA_CM_EVENT_CONNECT_ERROR",
                                        "RDMA_CM_EVENT_UNREACHABLE",
                                        "RDMA_CM_EVENT_REJECTED",
                                        "RDMA_CM_EVENT_ESTABLISHED",
                                        "RDMA_CM_EVENT_DISCONNECTED",
                                        "RDMA_CM_EVENT_DEVICE_REMOVAL",
                                        "RDMA_CM_EVENT_MULTICAST_JOIN",
                                        "RDMA_CM_EVENT_MULTICAST_ERROR",
                                        "RDMA_CM_EVENT_ADDR_CHANGE",
                                        "RDMA_CM_EVENT_TIMEWAIT_EXIT",
                                        "RDMA_CM_EVENT_ADDRINFO_RESOLVED",
                                        "RDMA_CM_EVENT_ADDRINFO_ERROR",
                                        "RDMA_CM_EVENT_USER"};
  return type < kNames.size() ? kNames[type] : "UNKNOWN EVENT";
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_context** rdma_get_devices(int* count) {
  ibv_context** list = nullptr;
  Attempt("rdma_get_devices", [&] {
    ibv_context* device = Manager::Get().Device();
    if (device == nullptr) return errno;
    list = new ibv_context* [2] { device, nullptr };
    return 0;
  });
  if (count != nullptr) *count = list != nullptr ? 1 : 0;
  return list;
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

rdma_event_channel* rdma_create_event_channel() {
  rdma_event_channel* made = nullptr;
  Attempt("rdma_create_event_channel", [&] { return Manager::Get().Open(made); });
  return made;
}

void rdma_destroy_event_channel(rdma_event_channel* face) {
  auto* channel = static_cast<EventChannel*>(face);
  if (channel->manager.is_inherited()) return channel->bell.Close();
  channel->manager.Close(channel);
}

int rdma_get_cm_event(rdma_event_channel* face, rdma_cm_event** out) {
  return Attempt("rdma_get_cm_event", [&] {
    if (face == nullptr || out == nullptr) return EINVAL;
    auto& channel = *static_cast<EventChannel*>(face);
    if (const int error = CheckProcess("rdma_get_cm_event", channel.manager)) return error;
    return channel.manager.TakeEvent(channel, *out);
  });
}

int rdma_ack_cm_event(rdma_cm_event* face) {
  return Attempt("rdma_ack_cm_event", [&] {
    if (face == nullptr) return EINVAL;
    auto* event = static_cast<Event*>(face);
    if (!event->manager->is_inherited()) event->manager->Acknowledge(event);
    return 0;
  });
}

int rdma_create_id(rdma_event_channel* face, rdma_cm_id** out, void* context,
                   rdma_port_space space) {
  return Attempt("rdma_create_id", [&] {
    auto* channel = static_cast<EventChannel*>(face);
    Manager& manager = channel != nullptr ? channel->manager : Manager::Get();
    if (const int error = CheckProcess("rdma_create_id", manager)) return error;
    return manager.Create(channel, context, space, *out);
  });
}

int rdma_destroy_id(rdma_cm_id* face) {
  auto& id = *static_cast<Identifier*>(face);
  if (!id.manager->is_inherited()) id.manager->Destroy(id);
  return 0;
}

int rdma_migrate_id(rdma_cm_id* face, rdma_event_channel* channel) {
  return With("rdma_migrate_id", face, [&](Manager& manager, Identifier& id) {
    return manager.Migrate(id, static_cast<EventChannel*>(channel));
  });
}

int rdma_set_option(rdma_cm_id* face, int level, int name, void* value, size_t size) {
  return With("rdma_set_option", face, [&](Manager& manager, Identifier& id) {
    return manager.SetOption(id, level, name, value, size);
  });
}

int rdma_bind_addr(rdma_cm_id* face, sockaddr* address) {
  return With("rdma_bind_addr", face,
              [&](Manager& manager, Identifier& id) { return manager.Bind(id, address); });
}

int rdma_listen(rdma_cm_id* face, int /*backlog*/) {
  return With("rdma_listen", face,
              [](Manager& manager, Identifier& id) { return manager.Listen(id); });
}

int rdma_resolve_addr(rdma_cm_id* face, sockaddr* source, sockaddr* destination,
                      int /*timeout_ms*/) {
  return WithEvent("rdma_resolve_addr", face, [&](Manager& manager, Identifier& id) {
    return manager.ResolveAddress(id, source, destination);
  });
}

int rdma_resolve_route(rdma_cm_id* face, int /*timeout_ms*/) {
  return WithEvent("rdma_resolve_route", face,
                   [](Manager& manager, Identifier& id) { return manager.ResolveRoute(id); });
}

int rdma_connect(rdma_cm_id* face, rdma_conn_param* terms) {
  return WithEvent("rdma_connect", face,
                   [&](Manager& manager, Identifier& id) { return manager.Connect(id, terms); });
}

int rdma_establish(rdma_cm_id* face) {
  return With("rdma_establish", face,
              [](Manager& manager, Identifier& id) { return manager.Establish(id); });
}

int rdma_accept(rdma_cm_id* face, rdma_conn_param* terms) {
  return WithEvent("rdma_accept", face,
                   [&](Manager& manager, Identifier& id) { return manager.Accept(id, terms); });
}

int rdma_reject(rdma_cm_id* face, const void* data, uint8_t length) {
  return With("rdma_reject", face,
              [&](Manager& manager, Identifier& id) { return manager.Reject(id, data, length); });
}

int rdma_disconnect(rdma_cm_id* face) {
  return With("rdma_disconnect", face,
              [](Manager& manager, Identifier& id) { return manager.Disconnect(id); });
}

// The caller's word that it is ready is never lost, so a message need not stand in for it.
int rdma_notify(rdma_cm_id* face, ibv_event_type type) {
  return With("rdma_notify", face,
              [&](Manager&, Identifier&) { return type == IBV_EVENT_COMM_EST ? 0 : EINVAL; });
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return PortOf(&id->route.addr.src_addr); }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return PortOf(&id->route.addr.dst_addr); }

int rdma_init_qp_attr(rdma_cm_id* face, ibv_qp_attr* attributes, int* mask) {
  return With("rdma_init_qp_attr", face, [&](Manager& manager, Identifier& id) {
    return manager.Describe(id, *attributes, *mask);
  });
}

int rdma_create_qp(rdma_cm_id* face, ibv_pd* domain, ibv_qp_init_attr* shape) {
  return With("rdma_create_qp", face,
              [&](Manager&, Identifier& id) { return MakeQueuePair(id, domain, *shape); });
}

int rdma_create_qp_ex(rdma_cm_id* face, ibv_qp_init_attr_ex* shape) {
  return With("rdma_create_qp_ex", face,
              [&](Manager&, Identifier& id) { return MakeQueuePair(id, *shape); });
}

void rdma_destroy_qp(rdma_cm_id* face) { DestroyQueuePair(*static_cast<Identifier*>(face)); }

int rdma_create_srq_ex(rdma_cm_id* face, ibv_srq_init_attr_ex* shape) {
  return With("rdma_create_srq", face,
              [&](Manager&, Identifier& id) { return MakeSharedQueue(id, *shape); });
}

int rdma_create_srq(rdma_cm_id* face, ibv_pd* domain, ibv_srq_init_attr* shape) {
  ibv_srq_init_attr_ex extended{shape->srq_context, shape->attr, IBV_SRQ_INIT_ATTR_PD,
                                IBV_SRQT_BASIC, domain};
  const int result = rdma_create_srq_ex(face, &extended);
  shape->attr = extended.attr;
  return result;
}

void rdma_destroy_srq(rdma_cm_id* id) {
  if (id->srq != nullptr) ibv_destroy_srq(std::exchange(id->srq, nullptr));
}

int rdma_create_ep(rdma_cm_id** out, rdma_addrinfo* where, ibv_pd* domain,
                   ibv_qp_init_attr* shape) {
  rdma_cm_id* made = nullptr;
  if (rdma_create_id(nullptr, &made, nullptr, static_cast<rdma_port_space>(where->ai_port_space)) !=
      0) {
    return -1;
  }
  const int result = With("rdma_create_ep", made, [&](Manager& manager, Identifier& id) {
    return PrepareEndpoint(manager, id, *where, domain, shape);
  });
  if (result == 0) {
    *out = made;
    return 0;
  }
  const int error = errno;
  rdma_destroy_id(made);
  errno = error;
  return -1;
}

void rdma_destroy_ep(rdma_cm_id* id) {
  rdma_destroy_qp(id);
  rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

int rdma_get_request(rdma_cm_id* face, rdma_cm_id** out) {
  return With("rdma_get_request", face,
              [&](Manager& manager, Identifier& id) { return TakeRequest(manager, id, *out); });
}

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                     rdma_addrinfo** out) {
  try {
    AddressList found;
    const int error = LookUp(node, service, hints, found);
    if (error == 0) *out = found.release();
    return error;
  } catch (const std::bad_alloc&) {
    return EAI_MEMORY;
  }
}

void rdma_freeaddrinfo(rdma_addrinfo* list) { FreeAddresses()(list); }

// Two sides that have no vendor's options agree on none.
int rdma_set_local_ece(rdma_cm_id* face, ibv_ece* options) {
  return With("rdma_set_local_ece", face,
              [&](Manager&, Identifier&) { return options != nullptr ? 0 : EINVAL; });
}

int rdma_get_remote_ece(rdma_cm_id* face, ibv_ece* options) {
  return With("rdma_get_remote_ece", face, [&](Manager&, Identifier&) {
    if (options == nullptr) return EINVAL;
    *options = {};
    return 0;
  });
}

int rdma_reject_ece(rdma_cm_id* face, const void* data, uint8_t length) {
  return rdma_reject(face, data, length);
}

int rdma_join_multicast(rdma_cm_id* /*id*/, sockaddr* /*group*/, void* /*context*/) {
  return RefuseMulticast();
}
int rdma_join_multicast_ex(rdma_cm_id* /*id*/, rdma_cm_join_mc_attr_ex* /*group*/,
                           void* /*context*/) {
  return RefuseMulticast();
}
int rdma_leave_multicast(rdma_cm_id* /*id*/, sockaddr* /*group*/) { return RefuseMulticast(); }

// The other calls of rsockets stay with librdmacm, and take what this would have made.
int rsocket(int /*domain*/, int /*type*/, int /*protocol*/) {
  Refuse("rsockets");
  return -1;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace mprud::preload::cm
