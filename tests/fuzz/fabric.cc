// The libfabric provider against peers that the input plays: greetings, headers, offers, pieces and
// atomics, while a program sends, receives, reads and does atomics of its own.
//
// Each operation must complete once, with no more bytes than it has room for. Memory that peers may
// only read must not change, and the domain must not stop.

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <array>
#include <list>
#include <string>
#include <vector>

#include "frontends/libfabric/protocol.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/peers.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" fi_provider* fi_prov_ini();

// Memory is scarce, and the provider must survive an offer that it has no room for.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=64";
}
// NOLINTEND(readability-identifier-naming)

namespace mprud::fuzz {
namespace {

using fabric::Header;
using fabric::Name;

void Must(ssize_t result) { Require(result >= 0, fi_strerror(static_cast<int>(-result))); }

size_t DrawLength(Input& input) {
  return input.OneOf<size_t>({8, 0, 1, 200, fabric::kMaxWhole, 20'000, 70'000, 140'000});
}

Name PeerName(uint32_t index) { return *Name::Pack("udp://10.0.0.2:7000", index == 0 ? 1 : 2); }

// It serves all inputs. Key 0 may be written, and key 1 only read.
struct Domain {
  explicit Domain(const char* address) : peers(CatchEndpoint(address, [this] { Open(); })) {}

  void Open() {
    static fi_provider* const provider = fi_prov_ini();
    fi_info* hints = fi_allocinfo();
    hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_MULTI_RECV;
    hints->domain_attr->mr_mode = FI_MR_ALLOCATED;
    Must(provider->getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &info));
    fi_freeinfo(hints);
    Must(provider->fabric(info->fabric_attr, &fabric, nullptr));
    fabric->api_version = FI_VERSION(1, 17);
    Must(fi_domain(fabric, info, &domain, nullptr));
    fi_av_attr table{.type = FI_AV_TABLE};
    Must(fi_av_open(domain, &table, &addresses, nullptr));
    const std::array names{PeerName(0), PeerName(1)};
    Must(fi_av_insert(addresses, names.data(), names.size(), nullptr, 0, nullptr));
    for (const uint64_t key : {0, 1}) {
      const uint64_t rights = FI_REMOTE_READ | (key == 0 ? FI_REMOTE_WRITE : 0);
      Must(fi_mr_reg(domain, memory[key].data(), 256, rights, 0, key, 0, &regions[key], nullptr));
    }
  }

  fi_info* info = nullptr;
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* addresses = nullptr;
  std::array<std::string, 2> memory{std::string(256, 'w'), std::string(256, 'r')};
  std::array<fid_mr*, 2> regions{};
  mprud_endpoint& peers;
};

std::string DrawMessage(Input& input) {
  const Header header{.type = static_cast<Header::Type>(1 + input.Below(16)),
                      .flags = static_cast<uint8_t>(input.Number(1)),
                      .rest = input.Flag() ? static_cast<uint32_t>(DrawLength(input)) : 0,
                      .tag = input.Below(4),
                      .data = DrawLength(input)};
  if (header.type == Header::Type::kOffer || header.type == Header::Type::kKey) {
    return BytesOf(header) + BytesOf(fabric::Offer{header.tag, header.data, input.Below(2)});
  }
  if (header.type == Header::Type::kAtomic) {
    const fabric::AtomicOrder order{input.Below(3), input.Below(260), input.Below(65),
                                    input.Below(20), input.Below(20)};
    const std::string_view operands = input.Take(input.Below(3) * order.bytes);
    return BytesOf(header) + BytesOf(order).append(operands);
  }
  return BytesOf(header) + std::string(std::min(DrawLength(input), fabric::kMaxWhole), 'm');
}

class Program {
 public:
  explicit Program(Domain& domain) {
    fi_cq_attr shape{.format = FI_CQ_FORMAT_TAGGED};
    Must(fi_cq_open(domain.domain, &shape, &queue_, nullptr));
    Must(fi_endpoint(domain.domain, domain.info, &endpoint_, nullptr));
    Must(fi_ep_bind(endpoint_, &domain.addresses->fid, 0));
    Must(fi_ep_bind(endpoint_, &queue_->fid, FI_TRANSMIT | FI_RECV));
    Must(fi_enable(endpoint_));
    size_t length = sizeof name;
    Must(fi_getname(&endpoint_->fid, &name, &length));
  }

  void Start(Input& input) {
    const uint32_t kind = input.Below(7);
    Operation& operation = open_.emplace_back();
    operation.buffer.resize(kind == 6 ? 8 : DrawLength(input));
    operation.takes_many = kind == 0;
    iovec part{operation.buffer.data(), operation.buffer.size()};
    const fi_addr_t peer = input.Below(2);
    const fi_addr_t from = input.Flag() ? peer : FI_ADDR_UNSPEC;
    const fi_msg plain{&part, nullptr, 1, from, &operation};
    const fi_msg_tagged tagged{&part, nullptr, 1, peer, input.Below(4), 0, &operation};
    const auto level = input.OneOf<uint64_t>({0, FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE});
    const auto [data, size] = part;
    ssize_t result = 0;
    if (kind <= 1) result = fi_recvmsg(endpoint_, &plain, kind == 0 ? FI_MULTI_RECV : 0);
    if (kind == 2) {
      result = fi_trecv(endpoint_, data, size, nullptr, from, tagged.tag, 1, &operation);
    }
    if (kind == 3 || kind == 4) result = fi_tsendmsg(endpoint_, &tagged, level);
    if (kind == 5) result = fi_read(endpoint_, data, size, nullptr, peer, 0, 0, &operation);
    if (kind == 6) {
      result = fi_fetch_atomic(endpoint_, data, 1, nullptr, data, nullptr, peer, 0, 0, FI_UINT64,
                               FI_SUM, &operation);
    }
    if (result != 0) open_.pop_back();
  }

  // A buffer is freed at its completion, so that any later use shows.
  void Reap() {
    for (fi_cq_err_entry entry{};; entry = {}) {
      ssize_t result = fi_cq_read(queue_, &entry, 1);
      if (result == -FI_EAGAIN) return;
      if (result == -FI_EAVAIL) result = fi_cq_readerr(queue_, &entry, 0);
      Must(result);
      if ((entry.flags & FI_REMOTE_WRITE) != 0) continue;
      const auto found =
          std::ranges::find(open_, entry.op_context, [](Operation& one) -> void* { return &one; });
      Require(found != open_.end(), "a completion of nothing");
      Require(entry.len <= found->buffer.size(), "more bytes than there is room for");
      if (!found->takes_many || (entry.flags & FI_MULTI_RECV) != 0) open_.erase(found);
    }
  }

  // Once the peers have gone.
  void End() {
    Reap();
    for (Operation& operation : open_) fi_cancel(&endpoint_->fid, &operation);
    Reap();
    Require(open_.empty(), "an operation never completes");
    Must(fi_close(&endpoint_->fid));
    Must(fi_close(&queue_->fid));
  }

  Name name;

 private:
  struct Operation {
    std::vector<char> buffer;
    bool takes_many = false;
  };

  fid_cq* queue_ = nullptr;
  fid_ep* endpoint_ = nullptr;
  std::list<Operation> open_;
};

}  // namespace

bool Try(std::string_view bytes) {
  // Only the second pins memory.
  static const std::array domains{new Domain("udp://10.0.0.1:7000"),
                                  new Domain("rdma://10.0.0.1:0/0/17")};
  Input input(bytes);
  Domain& domain = *domains[input.Below(2)];
  std::ranges::fill(domain.memory[0], 'w');
  Program program(domain);
  const Speech speech{.request =
                          [&] {
                            return BytesOf(fabric::Greeting{.to = program.name.endpoint,
                                                            .from = PeerName(input.Below(2)),
                                                            .wishes = input.Below(2)});
                          },
                      .acceptance = [&] { return BytesOf(input.Below(2)); },
                      .rejection = [] { return std::string(); },
                      .message = [&] { return DrawMessage(input); }};
  while (!input.empty()) {
    const uint32_t turn = input.Below(4);
    turn == 3 ? program.Start(input) : Play(domain.peers, input, speech);
    if (turn != 2) program.Reap();
  }
  Desert(domain.peers);
  program.End();
  Require(domain.memory[1] == std::string(256, 'r'), "a peer has written what it may only read");
  return true;
}

}  // namespace mprud::fuzz
