#include "frontends/libfabric/info.h"

#include <rdma/providers/fi_log.h>
#include <strings.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>

#include "frontends/libfabric/address_format.h"
#include "frontends/libfabric/object.h"
#include "frontends/libfabric/protocol.h"
#include "frontends/libfabric/region_table.h"
#include "frontends/libfabric/service.h"

namespace mprud::fabric {
namespace {

constexpr uint64_t kKinds = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_COLLECTIVE;
constexpr uint64_t kOneSided = FI_RMA | FI_ATOMIC;
constexpr uint64_t kMessageRoles = FI_SEND | FI_RECV;
constexpr uint64_t kTargetRoles = FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t kRmaRoles = FI_READ | FI_WRITE | kTargetRoles;
constexpr uint64_t kReach = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr uint64_t kTransmitCaps = kKinds | FI_HMEM | FI_SEND | FI_READ | FI_WRITE;
constexpr uint64_t kReceiveCaps = kKinds | FI_HMEM | FI_RECV | kTargetRoles | FI_DIRECTED_RECV |
                                  FI_SOURCE | FI_MULTI_RECV | FI_RMA_EVENT;
constexpr uint64_t kCaps = kTransmitCaps | kReceiveCaps | kReach;

// Nothing is ordered after a send but a send, since a long one's bytes move when it is matched.
constexpr uint64_t kOrder = FI_ORDER_SAS | FI_ORDER_SAW | FI_ORDER_RAR | FI_ORDER_RAW |
                            FI_ORDER_WAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW |
                            FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |
                            FI_ORDER_ATOMIC_WAW;
constexpr uint32_t kProtocol = FI_PROV_SPECIFIC | 0x6d70;
constexpr size_t kCqDataBytes = 4;  // A write's immediate.
constexpr size_t kMaxRegions = 65536;
constexpr size_t kMaxCounters = 65536;

struct Demand {
  const char* name;
  bool met;
};

bool AllMet(std::initializer_list<Demand> demands) {
  for (const Demand& demand : demands) {
    if (demand.met) continue;
    FI_INFO(&Provider(), FI_LOG_CORE, "cannot offer the %s asked for\n", demand.name);
    return false;
  }
  return true;
}

bool Within(uint64_t asked, uint64_t offered) { return (asked & ~offered) == 0; }

bool IsOurs(const char* name) { return name == nullptr || strcasecmp(name, kProviderName) == 0; }

bool Suits(const fi_tx_attr& hints, uint64_t caps) {
  return AllMet({
      {"tx_attr->caps", Within(hints.caps, kCaps)},
      {"tx_attr->op_flags", Within(hints.op_flags, FI_COMPLETION | FI_INJECT | kCompletionLevels)},
      {"tx_attr->msg_order", Within(hints.msg_order, kOrder)},
      {"tx_attr->comp_order", hints.comp_order == FI_ORDER_NONE},
      {"tx_attr->inject_size", hints.inject_size <= InjectSize(caps)},
      {"tx_attr->size", hints.size <= kMaxOpen},
      {"tx_attr->iov_limit", hints.iov_limit <= 1},
      {"tx_attr->rma_iov_limit", hints.rma_iov_limit <= 1},
  });
}

bool Suits(const fi_rx_attr& hints) {
  return AllMet({
      {"rx_attr->caps", Within(hints.caps, kCaps)},
      {"rx_attr->op_flags",
       Within(hints.op_flags, FI_COMPLETION | FI_MULTI_RECV | kCompletionLevels)},
      {"rx_attr->msg_order", Within(hints.msg_order, kOrder)},
      {"rx_attr->comp_order", hints.comp_order == FI_ORDER_NONE},
      {"rx_attr->size", hints.size <= kMaxOpen},
      {"rx_attr->iov_limit", hints.iov_limit <= 1},
  });
}

bool Suits(const fi_ep_attr& hints) {
  return AllMet({
      {"ep_attr->type", hints.type == FI_EP_UNSPEC || hints.type == FI_EP_RDM},
      {"ep_attr->protocol", hints.protocol == FI_PROTO_UNSPEC || hints.protocol == kProtocol},
      {"ep_attr->protocol_version", hints.protocol_version <= kProtocolVersion},
      {"ep_attr->max_msg_size", hints.max_msg_size <= kMaxMessage},
      {"ep_attr->max_order_raw_size", hints.max_order_raw_size <= kMaxMessage},
      {"ep_attr->max_order_war_size", hints.max_order_war_size <= kMaxAtomicBytes},
      {"ep_attr->max_order_waw_size", hints.max_order_waw_size <= kMaxMessage},
      {"ep_attr->tx_ctx_cnt", hints.tx_ctx_cnt <= 1},
      {"ep_attr->rx_ctx_cnt", hints.rx_ctx_cnt <= 1},
      {"ep_attr->auth_key", hints.auth_key_size == 0},
  });
}

bool Suits(const fi_domain_attr& hints) {
  return AllMet({
      {"domain_attr->name", IsOurs(hints.name)},
      {"domain_attr->caps", Within(hints.caps, kReach)},
      {"domain_attr->mr_key_size", hints.mr_key_size <= sizeof(uint64_t)},
      {"domain_attr->cq_data_size", hints.cq_data_size <= kCqDataBytes},
      {"domain_attr->ep_cnt", hints.ep_cnt <= kMaxEndpoints},
      {"domain_attr->max_ep_tx_ctx", hints.max_ep_tx_ctx <= 1},
      {"domain_attr->max_ep_rx_ctx", hints.max_ep_rx_ctx <= 1},
      {"domain_attr->max_ep_stx_ctx", hints.max_ep_stx_ctx == 0},
      {"domain_attr->max_ep_srx_ctx", hints.max_ep_srx_ctx == 0},
      {"domain_attr->cntr_cnt", hints.cntr_cnt <= kMaxCounters},
      {"domain_attr->mr_iov_limit", hints.mr_iov_limit <= 1},
      {"domain_attr->mr_cnt", hints.mr_cnt <= kMaxRegions},
      {"domain_attr->auth_key", hints.auth_key_size == 0},
  });
}

template <typename Attributes>
Attributes OrBlank(const Attributes* hints) {
  return hints != nullptr ? *hints : Attributes{};
}

template <typename Value>
Value Or(Value asked, Value otherwise) {
  return asked != Value{} ? asked : otherwise;
}

// Only a descriptor tells that a buffer is a GPU's. The driver is loaded only for those who ask.
bool SuitsGpus(const fi_info& hints) {
  return (hints.caps & FI_HMEM) == 0 ||
         (AllMet({{"FI_HMEM without FI_MR_HMEM",
                   (OrBlank(hints.domain_attr).mr_mode & FI_MR_HMEM) != 0}}) &&
          AllMet({{"FI_HMEM with no CUDA GPU", mprud_gpu_count() > 0}}));
}

bool Suits(const fi_info& hints) {
  return AllMet({
             {"caps", Within(hints.caps, kCaps)},
             {"addr_format", hints.addr_format <= FI_SOCKADDR_IN6},
             {"fabric_attr->name", IsOurs(OrBlank(hints.fabric_attr).name)},
         }) &&
         Suits(OrBlank(hints.tx_attr), hints.caps) && Suits(OrBlank(hints.rx_attr)) &&
         Suits(OrBlank(hints.ep_attr)) && Suits(OrBlank(hints.domain_attr)) && SuitsGpus(hints);
}

// A kind of transfer that is named with no role has them all. What costs something must be named.
uint64_t CapsFor(uint64_t asked) {
  if (asked == 0) return kCaps & ~(FI_HMEM | FI_RMA_EVENT);
  uint64_t caps = asked | kReach;
  if ((caps & kKinds) == 0) caps |= kKinds;
  if ((caps & (FI_MSG | FI_TAGGED)) != 0 && (caps & kMessageRoles) == 0) caps |= kMessageRoles;
  if ((caps & kOneSided) != 0 && (caps & kRmaRoles) == 0) caps |= kRmaRoles;
  return caps;
}

// A program that can take the provider's keys gets them, as they are random.
int RegistrationMode(uint32_t version, int asked) {
  if (asked == FI_MR_BASIC || asked == FI_MR_SCALABLE) return asked;
  if (version < FI_VERSION(1, 5)) return FI_MR_SCALABLE;
  return asked & (FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED);
}

fi_domain_attr DomainFor(uint32_t version, const fi_domain_attr& hints) {
  return {.domain = hints.domain,
          .name = strdup(kProviderName),
          .threading = Or(hints.threading, FI_THREAD_SAFE),
          .control_progress = Or(hints.control_progress, FI_PROGRESS_AUTO),
          .data_progress = Or(hints.data_progress, FI_PROGRESS_MANUAL),
          .resource_mgmt = FI_RM_ENABLED,
          .av_type = hints.av_type,
          .mr_mode = RegistrationMode(version, hints.mr_mode),
          .mr_key_size = sizeof(uint64_t),
          .cq_data_size = kCqDataBytes,
          .cq_cnt = 2 * kMaxEndpoints,
          .ep_cnt = kMaxEndpoints,
          .tx_ctx_cnt = 1,
          .rx_ctx_cnt = 1,
          .max_ep_tx_ctx = 1,
          .max_ep_rx_ctx = 1,
          .cntr_cnt = kMaxCounters,
          .mr_iov_limit = 1,
          .caps = kReach,
          .mr_cnt = kMaxRegions};
}

void Fill(uint32_t version, const fi_info& hints, fi_info& info) {
  const fi_rx_attr receive = OrBlank(hints.rx_attr);
  info.caps = CapsFor(hints.caps);
  info.mode = hints.mode & FI_CONTEXT;  // So that the endpoint learns of it.
  *info.tx_attr = {.caps = info.caps & kTransmitCaps,
                   .op_flags = OrBlank(hints.tx_attr).op_flags,
                   .msg_order = kOrder,
                   .inject_size = InjectSize(info.caps),
                   .size = std::max(OrBlank(hints.tx_attr).size, kQueueSize),
                   .iov_limit = 1,
                   .rma_iov_limit = 1};
  *info.rx_attr = {.caps = info.caps & kReceiveCaps,
                   .op_flags = receive.op_flags,
                   .msg_order = kOrder,
                   .total_buffered_recv = Or(receive.total_buffered_recv, kDefaultUnexpectedBytes),
                   .size = std::max(receive.size, kQueueSize),
                   .iov_limit = 1};
  *info.ep_attr = {
      .type = FI_EP_RDM,
      .protocol = kProtocol,
      .protocol_version = kProtocolVersion,
      .max_msg_size = kMaxMessage,
      .max_order_raw_size = kMaxMessage,
      .max_order_war_size = kMaxAtomicBytes,
      .max_order_waw_size = kMaxMessage,
      // Alternating bits say that all 64 are matched, under any mask.
      .mem_tag_format = Or(OrBlank(hints.ep_attr).mem_tag_format, uint64_t{0xaaaaaaaaaaaaaaaa}),
      .tx_ctx_cnt = 1,
      .rx_ctx_cnt = 1};
  *info.domain_attr = DomainFor(version, OrBlank(hints.domain_attr));
  if ((info.caps & FI_HMEM) != 0) info.domain_attr->mr_mode |= FI_MR_HMEM;
  info.fabric_attr->name = strdup(kProviderName);
}

// Whether a domain would run on RDMA. False if it could not open at all, which fi_domain()
// explains.
bool WouldPinMemory() {
  const mprud_endpoint_options options = {.struct_size = sizeof options,
                                          .settings = "warnings=off"};
  mprud_device best{};
  return mprud_list_devices(&options, &best, 1) > 0 && best.is_rdma != 0;
}

// An RDMA device pins the pages that a region has when it is registered. So a program can be the
// target of RMA only if it leaves them in place. False if it has asked for that and does not.
bool FitToPinning(uint32_t version, const fi_info* hints, fi_info& info) {
  int& mode = info.domain_attr->mr_mode;
  if ((info.caps & kTargetRoles) == 0 || KeepsPages(mode) || !WouldPinMemory()) return true;
  if (version < FI_VERSION(1, 5) && OrBlank(OrBlank(hints).domain_attr).mr_mode == FI_MR_UNSPEC) {
    mode = FI_MR_BASIC;
  } else if (hints == nullptr) {
    mode = FI_MR_ALLOCATED;
  } else if ((hints->caps & (kOneSided | kTargetRoles)) == 0) {
    for (uint64_t* caps : {&info.caps, &info.tx_attr->caps, &info.rx_attr->caps}) {
      *caps &= ~(kOneSided | kRmaRoles);
    }
  } else {
    FI_WARN(&Provider(), FI_LOG_CORE,
            "on an RDMA device, FI_RMA needs FI_MR_ALLOCATED in mr_mode\n");
    return false;
  }
  return true;
}

template <typename Address>
void CopyAddress(const AddressFormat& format, const Address& from, void*& to, size_t& length) {
  length = format.size();
  to = std::malloc(length);
  if (to == nullptr) throw std::bad_alloc();
  format.Write(from, to, &length);
}

// False if the hints, node or service name nothing in that format.
bool FillAddresses(const char* node, const char* service, uint64_t flags, const fi_info& hints,
                   fi_info& info) {
  const AddressFormat format(info.addr_format);
  std::optional<Source> source = Source();
  std::optional<Name> destination;
  if (hints.src_addr != nullptr) source = format.ReadSource(hints.src_addr, hints.src_addrlen);
  if (hints.dest_addr != nullptr) {
    if (hints.dest_addrlen == format.size()) destination = format.ReadName(hints.dest_addr);
    if (!destination) return false;
  }
  if (node != nullptr || service != nullptr) {
    const std::optional<Source> place = FindPlace(node, service, flags, format.family());
    if (!place) return false;
    if ((flags & FI_SOURCE) != 0) {
      source = place;
    } else if (service != nullptr) {
      destination = place->NameOfFirst();
      if (!destination) return false;
    }
  }
  if (!source || (format.is_socket() && !source->Settle(format.family()))) return false;
  CopyAddress(format, *source, info.src_addr, info.src_addrlen);
  if (destination) CopyAddress(format, *destination, info.dest_addr, info.dest_addrlen);
  return true;
}

int MakeOffer(uint32_t version, const char* node, const char* service, uint64_t flags,
              const fi_info* hints, fi_info** info) {
  const fi_info asked = OrBlank(hints);
  const bool is_socket = asked.addr_format != FI_FORMAT_UNSPEC;
  // An RDMA device chooses the number of its queue pair.
  if (!Suits(asked) || !AllMet({{"service or socket address on an RDMA device",
                                 (service == nullptr && !is_socket) || !WouldPinMemory()}})) {
    return -FI_ENODATA;
  }
  std::unique_ptr<fi_info, decltype(&fi_freeinfo)> offer(fi_allocinfo(), fi_freeinfo);
  if (offer == nullptr) return -FI_ENOMEM;
  Fill(version, asked, *offer);
  if (offer->domain_attr->name == nullptr || offer->fabric_attr->name == nullptr) return -FI_ENOMEM;
  if (!FitToPinning(version, hints, *offer)) return -FI_ENODATA;
  if (is_socket) offer->domain_attr->ep_cnt = 1;
  const auto fits = [&](uint32_t format) {
    offer->addr_format = format;
    return FillAddresses(node, service, flags, asked, *offer);
  };
  const bool has_addresses = asked.addr_format == FI_SOCKADDR
                                 ? fits(FI_SOCKADDR_IN) || fits(FI_SOCKADDR_IN6)
                                 : fits(asked.addr_format);
  if (!AllMet({{"addresses, node and service", has_addresses}})) return -FI_ENODATA;
  *info = offer.release();
  return 0;
}

}  // namespace

size_t InjectSize(uint64_t caps) {
  return (CapsFor(caps) & kOneSided) != 0 ? kMaxWhole : kMaxInParts;
}

std::string DescribeLimit(std::string_view what) {
  return "an endpoint has " + std::to_string(kMaxOpen) + " " + std::string(what) +
         ", and takes no more until some have ended";
}

int GetInfo(uint32_t version, const char* node, const char* service, uint64_t flags,
            const fi_info* hints, fi_info** info) {
  return Guarded([&] { return MakeOffer(version, node, service, flags, hints, info); });
}

}  // namespace mprud::fabric
