#include "frontends/libfabric/domain.h"

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>

#include "frontends/libfabric/address_vector.h"
#include "frontends/libfabric/atomic_calls.h"
#include "frontends/libfabric/collective_calls.h"
#include "frontends/libfabric/completion_queue.h"
#include "frontends/libfabric/counter.h"
#include "frontends/libfabric/endpoint.h"
#include "frontends/libfabric/info.h"
#include "frontends/libfabric/memory_region.h"
#include "frontends/libfabric/poll_set.h"

namespace mprud::fabric {
namespace {

// Zero if it is not set. libfabric would read "10s" as 10.
std::optional<uint32_t> ReadPeerTimeout() {
  char* value = nullptr;
  if (fi_param_get_str(&Provider(), kPeerTimeoutParameter, &value) != 0 || *value == '\0') return 0;
  const std::string_view text = value;
  uint32_t timeout_ms = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), timeout_ms);
  if (error == std::errc() && rest == text.end() && timeout_ms != 0) return timeout_ms;
  Complain("FI_MPRUD_PEER_TIMEOUT_MS is '" + std::string(text) +
           "'; set it to a number of milliseconds above 0, or unset it");
  return std::nullopt;
}

}  // namespace

int Domain::Open(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  if (info == nullptr || info->domain_attr == nullptr) return -FI_EINVAL;
  return Guarded([&] {
    std::unique_ptr<Domain> made(new Domain(*fabric, *info, context));
    const int error = made->Start(*info);
    if (error == 0) *domain = made.release();
    return error;
  });
}

Domain::Domain(const fid_fabric& fabric, const fi_info& info, void* context)
    : api_version_(fabric.api_version), format_(info.addr_format), regions_(transport_, info) {
  static fi_ops basic = BasicCalls(Close);
  static fi_ops_domain calls = {.size = sizeof calls,
                                .av_open = AddressVector::Open,
                                .cq_open = CompletionQueue::Open,
                                .endpoint = Endpoint::Open,
                                .scalable_ep = Unsupported,
                                .cntr_open = Counter::Open,
                                .poll_open = OpenPollSet,
                                .stx_ctx = Unsupported,
                                .srx_ctx = Unsupported,
                                .query_atomic = QueryAtomic,
                                .query_collective = QueryCollective,
                                .endpoint2 = Unsupported};
  fid = {FI_CLASS_DOMAIN, context, &basic};
  ops = &calls;
  mr = RegistrationCalls();
}

int Domain::Start(const fi_info& info) {
  const std::optional<uint32_t> timeout_ms = ReadPeerTimeout();
  if (!timeout_ms) return -FI_EINVAL;
  Source source = format_.ReadSource(info.src_addr, info.src_addrlen).value_or(Source());
  if (format_.is_socket() && !source.Settle(format_.family())) {
    Complain("this host has no UDP address of the family that addr_format names");
    return -FI_EADDRNOTAVAIL;
  }
  if (const int error = transport_.Open(*timeout_ms, source); error != 0) {
    return error;
  }

  const std::string address = mprud_endpoint_address(transport_.endpoint());
  if (!Name::Pack(address, 0)) {
    Complain("the address " + address +
             " does not fit a libfabric name of 64 bytes; choose fewer with MPRUD_ADDRESS");
    return -FI_EADDRNOTAVAIL;
  }
  try {
    // Such a program may wait for its transfers without polling.
    const bool is_automatic = info.domain_attr->data_progress == FI_PROGRESS_AUTO;
    stand_in_.emplace(transport_, mutex_, is_automatic ? Program::kWaits : Program::kIsElsewhere);
  } catch (const std::system_error& error) {
    Complain(std::string("cannot start a thread and its timer: ") + error.what() +
             "; check `ulimit -u`, `ulimit -v` and `ulimit -n`");
    return -FI_ENOMEM;
  }
  return 0;
}

bool Domain::TakeTurn(Program program) {
  const bool happened = transport_.Progress(program);
  stand_in_->TakeOverWithin(StandIn::kAfterPoll, transport_.turned_at());
  return happened;
}

// A NIC's doorbell costs too little to wait for.
void Domain::OnTransmit(fi_addr_t to, size_t bytes) {
  using Clock = std::chrono::steady_clock;
  if (transport_.pins_memory() || !batcher_.IsInSeries(to)) {
    TakeTurn(Program::kIsElsewhere);
    return;
  }
  if (const Clock::time_point now = Clock::now(); batcher_.Holds(CostOf(bytes), now)) {
    return stand_in_->TakeOverWithin(StandIn::kAfterHeldPost, now);
  }
  // Within a series the alarm stays near, since moving it costs as much as a send.
  transport_.Progress(Program::kIsElsewhere);
  const Clock::time_point now = Clock::now();
  batcher_.OnLeft(now);
  if (stand_in_->IsDueWithin(StandIn::kAfterHeldPost / 4, now)) {
    stand_in_->TakeOverWithin(StandIn::kAfterPoll, now);
  }
}

int Domain::RefuseChild() {
  used_in_child_.Complain(
      "a forked child can only close the libfabric objects that it has inherited; open a domain of "
      "its own");
  return -FI_EOPBADSTATE;
}

void Domain::Nap(std::chrono::microseconds time) {
  mutex_.unlock();
  std::this_thread::sleep_for(time);
  mutex_.lock();
}

Peer Domain::Intern(const Name& name) {
  const auto entry = names_.try_emplace(name).first;
  if (Peer known = entry->second.lock()) return known;
  Peer peer(&entry->first, [this, entry](const Name*) { names_.erase(entry); });
  entry->second = peer;
  return peer;
}

int Domain::Close(fid_t handle) {
  auto& domain = ObjectOf<Domain>(handle);
  if (domain.is_inherited()) return 0;
  const int error = domain.Locked([&] { return domain.children_ != 0 ? -FI_EBUSY : 0; });
  if (error == 0) delete &domain;
  return error;
}

}  // namespace mprud::fabric
