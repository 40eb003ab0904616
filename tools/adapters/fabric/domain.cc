#include "tools/adapters/fabric/domain.h"

#include <memory>
#include <string>
#include <system_error>
#include <thread>

#include "tools/adapters/common/counters.h"
#include "tools/adapters/fabric/address_vector.h"
#include "tools/adapters/fabric/completion_queue.h"
#include "tools/adapters/fabric/endpoint.h"
#include "tools/adapters/fabric/info.h"
#include "tools/adapters/fabric/memory_region.h"

namespace mprud::fabric {

int Domain::Open(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  if (info == nullptr || info->domain_attr == nullptr) return -FI_EINVAL;
  return Guarded([&] {
    std::unique_ptr<Domain> made(new Domain(*fabric, *info, context));
    const int error = made->Start();
    if (error == 0) *domain = made.release();
    return error;
  });
}

Domain::Domain(const fid_fabric& fabric, const fi_info& info, void* context)
    : api_version_(fabric.api_version), regions_(transport_, info.domain_attr->mr_mode) {
  static fi_ops basic = BasicCalls(Close);
  static fi_ops_domain calls = {.size = sizeof calls,
                                .av_open = AddressVector::Open,
                                .cq_open = CompletionQueue::Open,
                                .endpoint = Endpoint::Open,
                                .scalable_ep = Unsupported,
                                .cntr_open = Unsupported,
                                .poll_open = Unsupported,
                                .stx_ctx = Unsupported,
                                .srx_ctx = Unsupported,
                                .query_atomic = Unsupported,
                                .query_collective = Unsupported,
                                .endpoint2 = Unsupported};
  fid = {FI_CLASS_DOMAIN, context, &basic};
  ops = &calls;
  mr = RegistrationCalls();
}

int Domain::Start() {
  int timeout_ms = static_cast<int>(peer_timeout_.count());
  fi_param_get_int(&Provider(), kPeerTimeoutParameter, &timeout_ms);
  if (timeout_ms <= 0) {
    Complain("FI_MPRUD_PEER_TIMEOUT_MS reads as " + std::to_string(timeout_ms) +
             "; set it to a number of milliseconds above 0, or unset it");
    return -FI_EINVAL;
  }
  peer_timeout_ = std::chrono::milliseconds(timeout_ms);
  if (const int error = transport_.Open(timeout_ms); error != 0) return error;

  const std::string address = mprud_endpoint_address(transport_.endpoint());
  if (!Name::Pack(address, 0)) {
    Complain("the address " + address +
             " does not fit a libfabric name of 64 bytes; choose fewer with MPRUD_ADDRESS");
    return -FI_EADDRNOTAVAIL;
  }
  try {
    stand_in_.emplace(transport_, mutex_);
  } catch (const std::system_error& error) {
    Complain(std::string("cannot start a thread: ") + error.what() + "; raise `ulimit -u`");
    return -FI_ENOMEM;
  }
  return 0;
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
  const int error = domain.Locked([&] {
    if (domain.children_ != 0) return -FI_EBUSY;
    adapters::AppendCounters(domain.transport_.endpoint(), "libfabric");
    return 0;
  });
  if (error == 0) delete &domain;
  return error;
}

}  // namespace mprud::fabric
