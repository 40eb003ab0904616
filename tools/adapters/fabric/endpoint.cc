#include "tools/adapters/fabric/endpoint.h"

#include <rdma/fi_cm.h>

#include <chrono>
#include <cstring>
#include <memory>

#include "tools/adapters/fabric/info.h"
#include "tools/adapters/fabric/transfer_calls.h"

namespace mprud::fabric {
namespace {

// Open MPI gives receives FI_REMOTE_CQ_DATA, which means nothing for them.
constexpr uint64_t kCommonFlags = FI_COMPLETION | FI_MORE | FI_REMOTE_CQ_DATA;
constexpr uint64_t kTransmitFlags = kCommonFlags | FI_INJECT | kCompletionLevels;
constexpr uint64_t kProbeFlags = FI_PEEK | FI_CLAIM | FI_DISCARD;

constexpr std::chrono::microseconds kClosingNap(50);

template <typename... Arguments>
int NoSuchOption(Arguments...) {
  return -FI_ENOPROTOOPT;
}

size_t BudgetOf(const fi_info& info) {
  const size_t asked = info.rx_attr != nullptr ? info.rx_attr->total_buffered_recv : 0;
  return asked != 0 ? asked : kDefaultUnexpectedBytes;
}

template <typename Call>
auto WithEndpoint(fid_t handle, const Call& call) {
  auto& endpoint = ObjectOf<Endpoint>(handle);
  return endpoint.domain().Locked([&] { return call(endpoint); });
}

}  // namespace

int Endpoint::Open(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) {
  if (info == nullptr || info->ep_attr == nullptr || info->ep_attr->type != FI_EP_RDM) {
    return -FI_EINVAL;
  }
  auto& parent = *static_cast<Domain*>(domain);
  return parent.Locked([&] {
    std::unique_ptr<Endpoint> made(new Endpoint(parent, *info, context));
    const uint16_t number = parent.transport().Attach(*made);
    if (number == 0) return -FI_ENOSPC;
    made->name_ = *Name::Pack(mprud_endpoint_address(parent.transport().endpoint()), number);
    *endpoint = made.release();
    return 0;
  });
}

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : fid_ep(TransferCalls()),
      Child(domain),
      caps_(info.caps),
      links_(domain.transport(), *this, name_),
      sender_(domain, *this, links_),
      receiver_(domain, *this, links_, BudgetOf(info)) {
  static fi_ops basic = BasicCalls(
      CloseChild<Endpoint>,
      [](fid_t handle, fid_t other, uint64_t flags) {
        return WithEndpoint(handle, [&](Endpoint& self) { return self.BindTo(other, flags); });
      },
      [](fid_t handle, int command, void* argument) {
        return WithEndpoint(handle,
                            [&](Endpoint& self) { return self.Control(command, argument); });
      });
  static fi_ops_ep calls = {.size = sizeof calls,
                            .cancel = [](fid_t handle, void* operation) -> ssize_t {
                              return WithEndpoint(handle, [&](Endpoint& self) {
                                return self.receiver_.Cancel(operation) ? 0 : -FI_ENOENT;
                              });
                            },
                            .getopt = NoSuchOption,
                            .setopt = NoSuchOption,
                            .tx_ctx = Unsupported,
                            .rx_ctx = Unsupported,
                            .rx_size_left = Unsupported,
                            .tx_size_left = Unsupported};
  static fi_ops_cm naming = {.size = sizeof naming,
                             .setname = Unsupported,
                             .getname =
                                 [](fid_t handle, void* name, size_t* length) {
                                   return CopyName(ObjectOf<Endpoint>(handle).name_, name, length);
                                 },
                             .getpeer = Unsupported,
                             .connect = Unsupported,
                             .listen = Unsupported,
                             .accept = Unsupported,
                             .reject = Unsupported,
                             .shutdown = Unsupported,
                             .join = Unsupported};
  fid = {FI_CLASS_EP, context, &basic};
  ops = &calls;
  cm = &naming;
  if (info.tx_attr != nullptr) transmit_.default_flags = info.tx_attr->op_flags;
  if (info.rx_attr != nullptr) receive_.default_flags = info.rx_attr->op_flags;
}

int Endpoint::BindTo(fid_t other, uint64_t flags) {
  if (is_enabled_) return -FI_EOPBADSTATE;
  if (other->fclass == FI_CLASS_EQ) return 0;
  if (other->fclass == FI_CLASS_CQ) return BindQueue(ObjectOf<CompletionQueue>(other), flags);
  if (other->fclass != FI_CLASS_AV) return -FI_ENOSYS;
  auto& addresses = ObjectOf<AddressVector>(other);
  if (&addresses.domain() != &domain()) return -FI_EDOMAIN;
  if (addresses_ != nullptr) return -FI_EINVAL;
  addresses_ = &addresses;
  addresses.Bind();
  return 0;
}

int Endpoint::BindQueue(CompletionQueue& queue, uint64_t flags) {
  if (&queue.domain() != &domain()) return -FI_EDOMAIN;
  if ((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0) return -FI_EBADFLAGS;
  Side* const sides[] = {(flags & FI_TRANSMIT) != 0 ? &transmit_ : nullptr,
                         (flags & FI_RECV) != 0 ? &receive_ : nullptr};
  for (const Side* side : sides) {
    if (side != nullptr && side->queue != nullptr) return -FI_EINVAL;
  }
  for (Side* side : sides) {
    if (side == nullptr) continue;
    side->queue = &queue;
    side->is_selective = (flags & FI_SELECTIVE_COMPLETION) != 0;
    queue.Bind();
  }
  return 0;
}

int Endpoint::Control(int command, void* argument) {
  if (command == FI_ENABLE) return Enable();
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return -FI_ENOSYS;
  uint64_t& flags = *static_cast<uint64_t*>(argument);
  const uint64_t direction = flags & (FI_TRANSMIT | FI_RECV);
  if (direction != FI_TRANSMIT && direction != FI_RECV) return -FI_EINVAL;
  Side& side = direction == FI_TRANSMIT ? transmit_ : receive_;
  if (command == FI_GETOPSFLAG) {
    flags = side.default_flags;
  } else {
    side.default_flags = flags & ~direction;
  }
  return 0;
}

int Endpoint::Enable() {
  if (addresses_ == nullptr) return -FI_ENOAV;
  if (transmit_.queue == nullptr && receive_.queue == nullptr) return -FI_ENOCQ;
  sender_.ReportTo(transmit_.queue);
  receiver_.ReportTo(receive_.queue);
  if ((caps_ & FI_SOURCE) != 0) receiver_.NameSourcesBy(addresses_);
  is_enabled_ = true;
  return 0;
}

ssize_t Endpoint::Start(Form form, Request request) {
  return domain().Locked([&] {
    const bool is_receive = (request.kind & FI_RECV) != 0;
    const Side& side = is_receive ? receive_ : transmit_;
    if (!is_enabled_) return -FI_EOPBADSTATE;
    if (side.queue == nullptr) return -FI_ENOCQ;
    if (domain().transport().has_stopped()) return -FI_EIO;
    if (form == Form::kPlain) request.flags |= side.default_flags;
    if (form != Form::kInject && !side.is_selective) request.flags |= FI_COMPLETION;
    const int error = is_receive ? StartReceive(request) : StartTransmit(request);

    // The program may not poll before it waits for the peer in some other way, or tries again.
    const bool has_work = domain().transport().has_new_work() && !request.Has(FI_MORE);
    if (has_work || error == -FI_EAGAIN) domain().Progress();
    return error;
  });
}

int Endpoint::StartReceive(const Request& request) {
  const bool is_tagged = (request.kind & FI_TAGGED) != 0;
  if (request.Has(~(kCommonFlags | (is_tagged ? kProbeFlags : 0)))) return -FI_EBADFLAGS;
  const bool was_claimed = request.Has(FI_CLAIM) && !request.Has(FI_PEEK);
  Receive receive = {.request = request};
  if ((caps_ & FI_DIRECTED_RECV) != 0 && request.address != FI_ADDR_UNSPEC && !was_claimed) {
    receive.from = addresses_->PeerAt(request.address);
    if (receive.from == nullptr) return -FI_EINVAL;
  }
  return receiver_.Start(receive);
}

int Endpoint::StartTransmit(const Request& request) {
  if (request.Has(~kTransmitFlags)) return -FI_EBADFLAGS;
  const Peer peer = addresses_->PeerAt(request.address);
  return peer != nullptr ? sender_.Start(request, peer) : -FI_EINVAL;
}

template <typename Test>
void Endpoint::ProgressUntil(const Test& is_done, std::chrono::steady_clock::time_point deadline) {
  Transport& transport = domain().transport();
  while (!is_done() && !transport.has_stopped() && std::chrono::steady_clock::now() < deadline) {
    transport.Progress();
    if (!is_done()) domain().Nap(kClosingNap);
  }
}

int Endpoint::PrepareToClose() {
  using Clock = std::chrono::steady_clock;
  is_closing_ = true;
  domain().transport().Detach(name_.endpoint);
  sender_.ReportTo(nullptr);
  receiver_.ReportTo(nullptr);

  const auto has_ended = [this] { return links_.empty() && !links_.has_jobs(); };
  ProgressUntil([this] { return !links_.has_jobs() && !sender_.has_injected_offers(); },
                Clock::now() + domain().peer_timeout());
  links_.EndAll(mprud_disconnect);
  ProgressUntil(has_ended, Clock::now() + domain().peer_timeout());
  links_.EndAll(mprud_abort);
  ProgressUntil(has_ended, Clock::time_point::max());

  for (Child* bound : std::initializer_list<Child*>{addresses_, transmit_.queue, receive_.queue}) {
    if (bound != nullptr) bound->Unbind();
  }
  return 0;
}

void Endpoint::OnAccepted(mprud_connection connection, const Name& from) {
  links_.Add(connection, domain().Intern(from));
}

void Endpoint::OnMessage(mprud_connection connection, std::span<const std::byte> message) {
  Link& link = *links_.Find(connection);
  Header header;
  if (message.size() >= sizeof header) {
    std::memcpy(&header, message.data(), sizeof header);
    if (Obey(link, header, message.subspan(sizeof header))) return;
  }
  Complain(link.peer->Describe() + " broke the provider's protocol; run one version on all hosts");
  mprud_abort(domain().transport().endpoint(), connection);
}

bool Endpoint::Obey(Link& link, const Header& header, std::span<const std::byte> body) {
  switch (header.type) {
    case Header::Type::kWhole:
    case Header::Type::kOffer:
      return is_closing_ || receiver_.OnMessage(link, header, body);
    case Header::Type::kTaken:
      sender_.OnTaken(link, header.tag, static_cast<int>(header.data));
      return true;
    case Header::Type::kCredit:
      link.credit += header.data;
      link.is_held = false;
      return true;
    case Header::Type::kHold:
      link.is_held = true;
      return true;
  }
  return false;
}

void Endpoint::OnNotified(const mprud_event& event) {
  receiver_.OnNotified(*links_.Find(event.connection), event);
}

void Endpoint::OnDone(Job& job, int status) {
  links_.NoteDone();
  if (job.purpose == Job::Purpose::kTransmit) sender_.OnDone(job, status);
  if (job.purpose == Job::Purpose::kFetch) receiver_.OnFetched(job, status);
}

void Endpoint::OnClosed(mprud_connection connection, int status) {
  const Link& link = *links_.Find(connection);
  sender_.OnClosed(link, status);
  if (status != MPRUD_OK && !is_closing_) {
    Complain("lost " + link.peer->Describe() + ": " + mprud_strerror(status) +
             "; check that it runs, and the paths with `mprud doctor`");
    receiver_.OnFailed(link.peer, status);
  }
  links_.Remove(link);
}

void Endpoint::OnStopped(int status) {
  sender_.OnStopped(status);
  receiver_.OnFailed(nullptr, status);
}

}  // namespace mprud::fabric
