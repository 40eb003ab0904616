#include "frontends/libfabric/endpoint.h"

#include <rdma/fi_cm.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "frontends/libfabric/atomic_target.h"
#include "frontends/libfabric/info.h"
#include "frontends/libfabric/transfer_calls.h"

namespace mprud::fabric {
namespace {

// Open MPI gives receives FI_REMOTE_CQ_DATA, which means nothing for them.
constexpr uint64_t kCommonFlags = FI_COMPLETION | FI_MORE | FI_REMOTE_CQ_DATA | kCompletionLevels;
constexpr uint64_t kTransmitFlags = kCommonFlags | FI_INJECT;
constexpr uint64_t kProbeFlags = FI_PEEK | FI_CLAIM | FI_DISCARD;

// How long a closing endpoint waits for a sign of life: for transfers whose completions the program
// has not waited for, and for words of its own.
constexpr std::chrono::seconds kGraceOfTransfers(5);
constexpr std::chrono::seconds kGraceOfGoodbye(1);
constexpr std::chrono::microseconds kShortestClosingNap(50);
constexpr std::chrono::microseconds kLongestClosingNap(2000);

std::string DescribeLoss(const Link& link, const mprud_event& event) {
  std::string text = "lost " + link.peer->Describe() + ": " + mprud_strerror(event.status);
  if (event.status == MPRUD_ERR_DEVICE && event.value != 0) {
    text.append(" (").append(std::strerror(static_cast<int>(event.value))).append(")");
  }
  return text + "; check that it runs, and the paths with `mprud doctor`";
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
    made->name_ = *Name::Pack(mprud_endpoint_address(parent.transport().endpoint()), 0);
    made->name_.endpoint = parent.transport().Attach(*made, parent.format().is_socket());
    if (made->name_.endpoint == 0) return -FI_ENOSPC;
    parent.regions().Follow(*info);
    *endpoint = made.release();
    return 0;
  });
}

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : fid_ep(TransferCalls()),
      Child(domain),
      caps_(info.caps),
      mode_(info.mode),
      links_(domain.transport(), *this, name_),
      sender_(domain, links_, counters_, InjectSize(info.caps)),
      receiver_(domain, links_, counters_, BudgetOf(info)),
      collectives_(domain, links_, sender_, receiver_) {
  static fi_ops basic = BasicCalls(
      CloseChild<Endpoint>,
      [](fid_t handle, fid_t other, uint64_t flags) {
        return WithEndpoint(handle, [&](Endpoint& self) { return self.BindTo(other, flags); });
      },
      [](fid_t handle, int command, void* argument) {
        return WithEndpoint(handle,
                            [&](Endpoint& self) { return self.Control(command, argument); });
      });
  static fi_ops_ep calls = {
      .size = sizeof calls,
      .cancel = [](fid_t handle, void* operation) -> ssize_t {
        return WithEndpoint(handle, [&](Endpoint& self) {
          return self.receiver_.Cancel(operation) ? 0 : -FI_ENOENT;
        });
      },
      .getopt =
          [](fid_t handle, int level, int name, void* value, size_t* length) {
            return WithEndpoint(
                handle, [&](Endpoint& self) { return self.GetOption(level, name, value, length); });
          },
      .setopt =
          [](fid_t handle, int level, int name, const void* value, size_t length) {
            return WithEndpoint(
                handle, [&](Endpoint& self) { return self.SetOption(level, name, value, length); });
          },
      .tx_ctx = Unsupported,
      .rx_ctx = Unsupported,
      .rx_size_left = Unsupported,
      .tx_size_left = Unsupported};
  static fi_ops_cm naming = {
      .size = sizeof naming,
      .setname = Unsupported,
      .getname =
          [](fid_t handle, void* name, size_t* length) {
            const auto& self = ObjectOf<Endpoint>(handle);
            return Guarded([&] { return self.domain().format().Write(self.name_, name, length); });
          },
      .getpeer = Unsupported,
      .connect = Unsupported,
      .listen = Unsupported,
      .accept = Unsupported,
      .reject = Unsupported,
      .shutdown = Unsupported,
      .join =
          [](fid_ep* handle, const void* address, uint64_t flags, fid_mc** group,
             void* join_context) {
            return WithEndpoint(&handle->fid, [&](Endpoint& self) {
              return self.Join(address, flags, group, join_context);
            });
          }};
  fid = {FI_CLASS_EP, context, &basic};
  ops = &calls;
  cm = &naming;
  if (info.tx_attr != nullptr) transmit_.default_flags = info.tx_attr->op_flags;
  if (info.rx_attr != nullptr) receive_.default_flags = info.rx_attr->op_flags;
}

int Endpoint::BindTo(fid_t other, uint64_t flags) {
  if (is_enabled_) return -FI_EOPBADSTATE;
  if (other->fclass == FI_CLASS_EQ) {
    if ((caps_ & FI_COLLECTIVE) == 0) return 0;  // It would stay empty.
    if (events_ != nullptr) return -FI_EINVAL;
    events_ = &ObjectOf<EventQueue>(other);
    events_->Bind();
    return 0;
  }
  if (other->fclass == FI_CLASS_CQ) return BindQueue(ObjectOf<CompletionQueue>(other), flags);
  if (other->fclass == FI_CLASS_CNTR) return BindCounter(ObjectOf<Counter>(other), flags);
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
  receiver_.ReportTo(receive_.queue);  // Peers that know the name may write before it is enabled.
  return 0;
}

int Endpoint::BindCounter(Counter& counter, uint64_t flags) {
  if (&counter.domain() != &domain()) return -FI_EDOMAIN;
  const bool counts_peers = (flags & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0;
  if (counts_peers && (caps_ & FI_RMA_EVENT) == 0) return -FI_EINVAL;
  return counters_.Bind(counter, flags);
}

int Endpoint::Join(const void* address, uint64_t flags, fid_mc** group, void* context) {
  if (flags != FI_COLLECTIVE) return -FI_ENOSYS;
  if (!is_enabled_) return -FI_EOPBADSTATE;
  if (events_ == nullptr) return -FI_ENOEQ;
  if (domain().transport().has_stopped()) return -FI_EIO;
  const fid_av_set* set = static_cast<const fi_collective_addr*>(address)->set;
  const int error = collectives_.Join(*addresses_, *static_cast<const AddressSet*>(set),
                                      domain().Intern(name_), *events_, group, context);
  domain().Progress(Program::kIsElsewhere);
  return error;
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

int Endpoint::GetOption(int level, int name, void* value, size_t* length) const {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  if (std::exchange(*length, sizeof(size_t)) < sizeof(size_t)) return -FI_ETOOSMALL;
  std::memcpy(value, &least_multi_receive_, sizeof(size_t));
  return 0;
}

int Endpoint::SetOption(int level, int name, const void* value, size_t length) {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  if (length != sizeof(size_t)) return -FI_EINVAL;
  std::memcpy(&least_multi_receive_, value, length);
  return 0;
}

int Endpoint::Enable() {
  if (addresses_ == nullptr) return -FI_ENOAV;
  if (transmit_.queue == nullptr && receive_.queue == nullptr) return -FI_ENOCQ;
  // Open MPI asks for both, and takes the context of every error entry for a request of its own.
  const bool needs_contexts = (mode_ & FI_CONTEXT) != 0 && transmit_.is_selective;
  sender_.ReportTo(transmit_.queue, !needs_contexts);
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
    if (form == Form::kPlain) request.flags |= side.DefaultsFor(request);
    if (form != Form::kInject && !side.is_selective) request.flags |= FI_COMPLETION;
    if (request.buffer.data == nullptr && request.buffer.length != 0 &&
        !request.Has(FI_PEEK | FI_DISCARD)) {
      return -FI_EINVAL;
    }
    if (!side.queue->Admit(request.Has(FI_COMPLETION | FI_MULTI_RECV))) {
      domain().Progress(Program::kIsElsewhere);
      return -FI_EAGAIN;
    }
    request.buffer.is_gpus = domain().regions().IsGpus(request.buffer.descriptor);
    const int error = is_receive ? StartReceive(request) : StartTransmit(request);

    // The program may not poll before it waits for the peer in some other way, or tries again.
    if (error == -FI_EAGAIN) {
      domain().Progress(Program::kWaits);
    } else if (domain().transport().has_new_work() && !request.Has(FI_MORE)) {
      if (is_receive) {
        domain().Progress(Program::kIsElsewhere);
      } else {
        domain().OnTransmit(request.address, request.buffer.length);
      }
    }
    return error;
  });
}

ssize_t Endpoint::Start(const Collective& call, std::initializer_list<void*> descriptors,
                        uint64_t flags, void* context) {
  return domain().Locked([&] {
    if ((flags & ~(FI_COMPLETION | FI_MORE | FI_SEND | FI_RECV)) != 0) return -FI_EBADFLAGS;
    if (transmit_.queue == nullptr) return -FI_ENOCQ;
    if (domain().transport().has_stopped()) return -FI_EIO;
    for (const void* descriptor : descriptors) {
      if (domain().regions().IsGpus(descriptor)) return -FI_EOPNOTSUPP;
    }
    const Completion completion = {
        .entry = {.op_context = context, .flags = FI_COLLECTIVE},
        .wanted =
            !transmit_.is_selective || ((flags | transmit_.default_flags) & FI_COMPLETION) != 0};
    const int error = transmit_.queue->Admit(completion.wanted)
                          ? collectives_.Start(call, completion, *transmit_.queue)
                          : -FI_EAGAIN;
    domain().Progress(Program::kIsElsewhere);
    return error;
  });
}

int Endpoint::StartReceive(const Request& request) {
  const bool is_tagged = (request.kind & FI_TAGGED) != 0;
  if (request.Has(~(kCommonFlags | (is_tagged ? kProbeFlags : FI_MULTI_RECV)))) {
    return -FI_EBADFLAGS;
  }
  const bool was_claimed = request.Has(FI_CLAIM) && !request.Has(FI_PEEK);
  Receive receive = {.request = request};
  if ((caps_ & FI_DIRECTED_RECV) != 0 && request.address != FI_ADDR_UNSPEC && !was_claimed) {
    receive.from = addresses_->PeerAt(request.address);
    if (receive.from == nullptr) return -FI_EINVAL;
  }
  if (request.Has(FI_MULTI_RECV)) {
    receive.tray = std::make_shared<Tray>(Tray{.least = least_multi_receive_});
  }
  return receiver_.Start(receive);
}

int Endpoint::StartTransmit(const Request& request) {
  if (request.Has(~kTransmitFlags)) return -FI_EBADFLAGS;
  const Peer peer = addresses_->PeerAt(request.address);
  return peer != nullptr ? sender_.Start(request, peer) : -FI_EINVAL;
}

// The test is told for how long no job has ended. That is counted in naps, so that a pause of our
// own is no part of it.
template <typename Test>
void Endpoint::ProgressWhile(const Test& goes_on) {
  Transport& transport = domain().transport();
  std::chrono::microseconds still(0);
  for (uint64_t done = links_.jobs_done(); !transport.has_stopped() && goes_on(still);) {
    transport.Progress(Program::kIsElsewhere);
    if (std::exchange(done, links_.jobs_done()) != links_.jobs_done()) still = {};
    if (!goes_on(still)) return;
    const auto nap = std::clamp(still / 16, kShortestClosingNap, kLongestClosingNap);
    domain().Nap(nap);
    still += nap;
  }
}

int Endpoint::PrepareToClose() {
  stage_ = Stage::kDelivering;
  sender_.ReportTo(nullptr);
  counters_.UnbindAll();
  receiver_.ReportTo(nullptr);
  receiver_.FailReceives(nullptr, FI_ECANCELED, 0);
  domain().transport().FinishOrStop([this] {
    for (auto& [connection, link] : links_.all()) {
      links_.Tell(link, {.type = Header::Type::kClosing});
    }
  });
  ProgressWhile([this](auto still) {
    if (sender_.has_unawaited() || links_.has_receipts()) return true;
    return sender_.has_short() ? still < kGraceOfTransfers
                               : links_.has_jobs() && still < kGraceOfGoodbye;
  });

  stage_ = Stage::kParting;
  const auto is_open = [this] { return !links_.empty() || links_.has_jobs(); };
  links_.EndAll(mprud_disconnect);
  ProgressWhile([&](auto still) { return is_open() && still < kGraceOfGoodbye; });
  links_.EndAll(mprud_abort);
  ProgressWhile([&](auto /*still*/) { return is_open(); });

  domain().transport().Detach(name_.endpoint);
  for (Child* bound : std::initializer_list<Child*>{addresses_, transmit_.queue, receive_.queue}) {
    if (bound != nullptr) bound->Unbind();
  }
  if (events_ != nullptr) events_->Unbind();
  return 0;
}

// A peer that we still deliver to would take a refusal for our end, and give up its receives.
bool Endpoint::Admits(const Name& from) {
  return stage_ == Stage::kOpen ||
         (stage_ == Stage::kDelivering && links_.CountOf(domain().Intern(from)) != 0);
}

void Endpoint::OnAccepted(mprud_connection connection, const Greeting& greeting) {
  Link& link = links_.Add(connection, domain().Intern(greeting.from));
  link.wishes = greeting.wishes;
  if (stage_ != Stage::kOpen) links_.Tell(link, {.type = Header::Type::kClosing});
}

void Endpoint::OnWishes(mprud_connection connection, uint32_t wishes) {
  links_.Find(connection)->wishes = wishes;
}

void Endpoint::OnMessage(mprud_connection connection, std::span<const std::byte> message) {
  Link& link = *links_.Find(connection);
  links_.NoteHeard(link);
  if (!link.is_broken && !Obey(link, message)) Expel(link);
}

bool Endpoint::Obey(Link& link, std::span<const std::byte> message) {
  Header header;
  if (message.size() < sizeof header) return false;
  std::memcpy(&header, message.data(), sizeof header);
  const std::span<const std::byte> body = message.subspan(sizeof header);
  switch (header.type) {
    case Header::Type::kWhole:
      domain().transport().NoteDelivery((header.flags & Header::kUnawaited) == 0);
      return header.rest == 0 ? receiver_.OnMessage(link, header, body)
                              : receiver_.OnFirstPart(link, header, body);
    case Header::Type::kOffer:
      return receiver_.OnMessage(link, header, body);
    case Header::Type::kPart:
      domain().transport().NoteDelivery((header.flags & Header::kUnawaited) == 0);
      return receiver_.OnPart(link, body);
    case Header::Type::kKey:
      return receiver_.fetcher().OnKey(link, body);
    case Header::Type::kPiece:
      return receiver_.fetcher().OnPiece(link, header.tag, body);
    case Header::Type::kAtomic:
      return OnAtomic(link, header, body);
    case Header::Type::kFound:
      return sender_.OnFound(link, header, body);
    case Header::Type::kAccessed:
      counters_.Count(header.data & (FI_REMOTE_READ | FI_REMOTE_WRITE));
      return true;
    case Header::Type::kClosing:
      receiver_.OnLeaving(link);
      return true;
    default:
      return sender_.OnAnswer(link, header);
  }
}

bool Endpoint::OnAtomic(Link& link, const Header& header, std::span<const std::byte> body) {
  std::optional<AtomicOutcome> outcome = CarryOut(domain().regions(), header, body);
  if (!outcome) return false;
  if (outcome->error == 0) {
    counters_.Count((header.flags & Header::kFetches) != 0 ? FI_REMOTE_READ : FI_REMOTE_WRITE);
  }
  const Header answer = {.type = Header::Type::kFound,
                         .data = static_cast<uint64_t>(outcome->error)};
  return sender_.Answer(link, {answer, std::move(outcome->found)});
}

void Endpoint::Expel(Link& link) {
  link.is_broken = true;
  Complain(link.peer->Describe() + " broke the provider's protocol; run one version on all hosts");
  mprud_abort(domain().transport().endpoint(), link.connection);
}

void Endpoint::OnNotified(const mprud_event& event) {
  Link& link = *links_.Find(event.connection);
  if (!link.is_broken && !receiver_.OnNotified(link, event)) Expel(link);
}

void Endpoint::OnDone(Job& job, int status) {
  links_.NoteDone(job);
  if (job.purpose == Job::Purpose::kTransmit) sender_.OnDone(job, status);
  if (job.purpose == Job::Purpose::kFetch) receiver_.fetcher().OnRead(job, status);
}

void Endpoint::OnClosed(const mprud_event& event) {
  Link& link = *links_.Find(event.connection);
  const bool is_orderly = event.status == MPRUD_OK || link.is_leaving;
  int status = is_orderly ? MPRUD_ERR_CANCELLED : event.status;
  if (link.is_broken) status = MPRUD_ERR_PROTOCOL;
  sender_.OnClosed(link, status);
  receiver_.OnClosed(link, status);

  // Then nothing was lost on this link, and more may come on the other.
  const bool is_harmless = is_orderly || status == MPRUD_ERR_REJECTED;
  if (!is_harmless || links_.CountOf(link.peer) == 1) {
    if (!is_orderly && !link.is_broken && stage_ == Stage::kOpen) {
      Complain(DescribeLoss(link, event));
    }
    receiver_.FailReceives(link.peer, ErrorOf(status), status);
  }
  links_.Remove(link);
}

void Endpoint::OnStopped(int status) {
  for (auto& [connection, link] : links_.all()) {
    sender_.OnClosed(link, status);
    receiver_.FailLandings(link, status);
  }
  receiver_.FailReceives(nullptr, ErrorOf(status), status);
  if (stage_ == Stage::kOpen) collectives_.Advance();
}

bool Endpoint::OnTurn() {
  const bool is_collecting = stage_ == Stage::kOpen && collectives_.Advance();
  const bool is_stalled = sender_.Resume();
  return receiver_.creditor().RenewWithheld() || is_stalled || is_collecting;
}

// Most waits are over before a tick, so they cost no connection and no change to one.
void Endpoint::OnTick(Program program) {
  if (program == Program::kWaits && (receiver_.is_waiting() || sender_.is_waiting())) {
    receiver_.Relieve();
  }
  receiver_.ForgetMiss();
  sender_.ForgetRefusal();
  for (const Peer& peer : receiver_.ListAwaited()) {
    Link* link = nullptr;
    const int error = links_.CountOf(peer) == 0 ? links_.To(peer, link) : 0;
    if (error != 0) receiver_.FailReceives(peer, -error, 0);
  }
  for (auto& [connection, link] : links_.all()) {
    links_.SetPatient(link, !link.awaits_peer() && !receiver_.Awaits(link.peer));
  }
}

}  // namespace mprud::fabric
