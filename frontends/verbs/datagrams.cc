#include "frontends/verbs/datagrams.h"

#include <cerrno>
#include <new>

#include "frontends/verbs/call.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

// So that one peer that is stopped leaves room for the others.
constexpr uint32_t kMostSendsToPeer = Datagrams::kMostSends / 4;

constexpr uint64_t kDatagramContext = 1;

}  // namespace

int Datagrams::Open() {
  if (region_ != nullptr) return 0;
  slots_.resize(kReceives);
  if (mprud_region_register(endpoint_, slots_.data(), kReceives * sizeof(Datagram), nullptr,
                            &region_) != MPRUD_OK) {
    return Fail(ENOMEM, "ibv_create_qp: {}", mprud_last_error());
  }
  for (size_t slot = 0; slot < kReceives; ++slot) Expect(slot);
  return 0;
}

// It fails only if the endpoint has stopped, which polls tell.
void Datagrams::Expect(size_t slot) {
  const mprud_operation receive{.struct_size = sizeof receive,
                                .kind = MPRUD_RECEIVE,
                                .context = 2 * slot + kDatagramContext,
                                .buffer = {&slots_[slot], sizeof(Datagram), region_}};
  mprud_post(queue_, &receive);
}

// Zero if it cannot.
mprud_connection Datagrams::Reach(const Name& peer) {
  if (const auto found = connections_.find(peer); found != connections_.end()) return found->second;
  const Call call{.kind = Call::kDatagrams};
  const mprud_connection_options options{
      .struct_size = sizeof options,
      .flags = MPRUD_PATIENT | MPRUD_NO_READS | MPRUD_NO_WRITES | MPRUD_NO_ATOMICS,
      .context = kDatagramContext,
      .private_data = &call,
      .private_length = sizeof call};
  mprud_connection connection = 0;
  try {
    if (mprud_connect(queue_, identity_.AddressOf(peer).c_str(), &options, &connection) !=
        MPRUD_OK) {
      Say("a datagram was dropped: {}", mprud_last_error());
      return 0;
    }
    routes_[connection] = {peer};
    return connections_[peer] = connection;
  } catch (const std::bad_alloc&) {
    if (connection != 0) mprud_abort(endpoint_, connection);
    return 0;
  }
}

void Datagrams::Send(const Name& peer, Datagram& datagram) {
  const mprud_connection connection = Reach(Identity::EndpointOf(peer));
  if (connection == 0) return;
  Route& route = routes_.at(connection);
  if (sends_ == kMostSends || route.sends == kMostSendsToPeer) return;
  datagram.source = identity_.gid();
  datagram.lid = identity_.lid();
  const mprud_operation send{.struct_size = sizeof send,
                             .kind = MPRUD_SEND,
                             .flags = MPRUD_INJECT,
                             .connection = connection,
                             .context = kDatagramContext,
                             .buffer = {datagram.bytes().data(), datagram.bytes().size()}};
  if (mprud_post(queue_, &send) != MPRUD_OK) return;
  ++sends_;
  ++route.sends;
}

bool Datagrams::Accept(mprud_connection request) {
  const mprud_connection_options options{.struct_size = sizeof options,
                                         .flags = MPRUD_SHARE_RECEIVES | MPRUD_PATIENT |
                                                  MPRUD_NO_READS | MPRUD_NO_WRITES |
                                                  MPRUD_NO_ATOMICS,
                                         .context = kDatagramContext};
  return region_ != nullptr && mprud_accept(queue_, request, &options) == MPRUD_OK;
}

void Datagrams::OnEvent(const mprud_event& event,
                        const std::function<void(const Datagram&)>& deliver) {
  if (event.kind == MPRUD_RECEIVE || event.kind == MPRUD_NOTIFIED) {
    if (event.connection == 0) return;  // The endpoint has stopped.
    const size_t slot = event.context / 2;
    if (event.kind == MPRUD_RECEIVE && event.status == MPRUD_OK &&
        event.length == slots_[slot].bytes().size()) {
      deliver(slots_[slot]);
    }
    return Expect(slot);
  }
  if (event.kind == MPRUD_SEND) --sends_;
  const auto route = routes_.find(event.connection);
  if (route == routes_.end()) return;
  if (event.kind == MPRUD_SEND) --route->second.sends;
  if (event.kind == MPRUD_CLOSED) {
    connections_.erase(route->second.peer);
    routes_.erase(route);
  }
}

}  // namespace mprud::preload
