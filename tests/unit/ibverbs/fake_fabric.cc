// What the fake NICs do with datagrams. The library's calls are in fake_library.cc.

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/os/interfaces.h"
#include "tests/unit/ibverbs/fake.h"

namespace mprud::fake {
namespace {

Fabric* current = nullptr;

Port& PortOf(const QueuePair& queue_pair) {
  return NicOf(queue_pair.context).ports[queue_pair.port - 1];
}

bool IsOpen(const Port& port) { return port.attributes.state == IBV_PORT_ACTIVE && !port.cut; }

bool Answers(const Port& port, const ibv_ah_attr& route) {
  return IsOpen(port) && port.attributes.lid == route.dlid &&
         std::ranges::any_of(port.gids, [&](const auto& entry) {
           return entry.second.gid == std::bit_cast<verbs::Gid>(route.grh.dgid);
         });
}

Handle& HandleOf(const QueuePair::Send& send) {
  return *static_cast<Handle*>(send.request.wr.ud.ah);
}

}  // namespace

verbs::Gid Gid(const std::string& text) { return os::ParseGid(text).value(); }

Nic& Nic::Imitate(Vendor vendor) {
  switch (vendor) {
    case Vendor::kNvidia:
      limits.vendor_id = 0x02c9;
      break;
    case Vendor::kIntel:
      limits.vendor_id = 0x8086;
      has_one_source_port = takes_reset_for_error = true;
      max_inline = 101;
      break;
    case Vendor::kAmd:
      limits.vendor_id = 0x1dd8;
      has_one_source_port = clears_ecn = true;
      break;
    case Vendor::kBroadcom:
      limits.vendor_id = 0x14e4;
      makes_handles_in_turn = true;
      max_inline = 96;
      break;
  }
  return *this;
}

Fabric::Fabric() { current = this; }

Fabric::~Fabric() { current = nullptr; }

Fabric& Fabric::Current() { return *current; }

Nic& Fabric::AddNic(const std::string& name, const std::vector<std::string>& addresses) {
  Nic& nic = nics.emplace_back();
  name.copy(nic.name, sizeof(nic.name) - 1);
  for (const std::string& address : addresses) {
    const verbs::Gid link_local = Gid("fe80::" + std::to_string(++last_number));
    nic.ports.emplace_back().gids = {{0, {link_local, IBV_GID_TYPE_ROCE_V1}},
                                     {1, {link_local}},
                                     {2, {Gid(address), IBV_GID_TYPE_ROCE_V1}},
                                     {3, {Gid(address)}}};
    nic.ports.back().interface = 1'000'000 + last_number;  // None of the host's.
  }
  return nic;
}

Nic& Fabric::AddInfiniBandNic(const std::string& name, uint16_t lid) {
  Nic& nic = AddNic(name, {});
  Port& port = nic.ports.emplace_back();
  port.attributes.link_layer = IBV_LINK_LAYER_INFINIBAND;
  port.attributes.lid = lid;
  port.gids[0] = {Gid("fe80::b:" + std::to_string(lid)), IBV_GID_TYPE_IB};
  return nic;
}

void Fabric::Announce(Nic& nic, const ibv_async_event& event) {
  for (Context* context : contexts) {
    if (context->device == &nic) context->mailbox.Put(event);
  }
}

void Fabric::Raise(Nic& nic, ibv_event_type type) {
  Change([&] { Announce(nic, {.element = {.port_num = 1}, .event_type = type}); });
}

void Fabric::SetPortState(Nic& nic, uint8_t port, ibv_port_state state) {
  Change([&] {
    nic.ports[port - 1].attributes.state = state;
    Announce(nic,
             {.element = {.port_num = port},
              .event_type = state == IBV_PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR});
  });
}

// Like Soft-RoCE, it flushes nothing of its own accord.
void Fabric::BreakQueuePair(uint32_t number) {
  Change([&] {
    QueuePair* queue_pair = queue_pairs.at(number);
    queue_pair->state = IBV_QPS_ERR;
    static_cast<Context*>(queue_pair->context)
        ->mailbox.Put({.element = {.qp = queue_pair}, .event_type = IBV_EVENT_QP_FATAL});
  });
}

void Fabric::ReleaseSends(Nic& nic) {
  Change([&] {
    nic.holds_sends = false;
    for (const auto& [number, queue_pair] : queue_pairs) Transmit(*queue_pair);
  });
}

Rate Fabric::QueryPortRate(ibv_context& context, uint8_t port) const {
  const std::lock_guard lock(mutex);
  return NicOf(&context).ports.at(port - 1).effective_rate;
}

std::optional<int64_t> Fabric::ReadInterface(uint32_t index, const std::string& file) const {
  const std::lock_guard lock(mutex);
  for (const Nic& nic : nics) {
    const auto port = std::ranges::find(nic.ports, index, &Port::interface);
    if (port != nic.ports.end() && port->files.contains(file)) return port->files.at(file);
  }
  return std::nullopt;
}

ibverbs::Neighbour Fabric::FindNeighbour(const ibverbs::Hop& hop) const {
  const std::lock_guard lock(mutex);
  const auto answers = [&hop](const Port& port) {
    return Answers(port, {.grh = {.dgid = std::bit_cast<ibv_gid>(hop.destination)}});
  };
  const bool known =
      neighbours_called.contains(hop.destination) && std::ranges::any_of(nics, [&](const Nic& nic) {
        return std::ranges::any_of(nic.ports, answers);
      });
  return known ? ibverbs::Neighbour::kKnown : ibverbs::Neighbour::kAwaited;
}

bool Fabric::CallNeighbour(const ibverbs::Hop& hop) const {
  const std::lock_guard lock(mutex);
  neighbours_called.insert(hop.destination);
  return true;
}

Port* Fabric::Reach(Nic& from, const ibv_ah_attr& route) {
  if (!IsOpen(from.ports[route.port_num - 1])) return nullptr;
  for (Nic& nic : nics) {
    for (Port& port : nic.ports) {
      if (Answers(port, route)) return &port;
    }
  }
  return nullptr;
}

bool Fabric::Allows(const QueuePair& queue_pair, const std::vector<ibv_sge>& entries,
                    unsigned access) const {
  return std::ranges::all_of(entries, [&](const ibv_sge& entry) {
    const auto found = regions.find(entry.lkey);
    if (found == regions.end()) return false;
    const Region& region = *found->second;
    const auto start = reinterpret_cast<uintptr_t>(region.addr);
    return region.pd == queue_pair.pd && (region.access & access) == access &&
           entry.addr >= start && entry.addr + entry.length <= start + region.length;
  });
}

std::vector<std::byte> Fabric::Gather(const QueuePair::Send& send, bool by_processor) const {
  std::vector<std::byte> bytes = send.inline_bytes;
  for (const ibv_sge& entry : send.entries) {
    bytes.resize(bytes.size() + entry.length);
    (by_processor ? CopyBytes : dma)(&*(bytes.end() - entry.length),
                                     reinterpret_cast<const void*>(entry.addr), entry.length);
  }
  return bytes;
}

void Fabric::Transmit(QueuePair& queue_pair) {
  while (!queue_pair.sends.empty() && queue_pair.state == IBV_QPS_RTS &&
         !NicOf(queue_pair.context).holds_sends) {
    const QueuePair::Send send = std::move(queue_pair.sends.front());
    queue_pair.sends.pop_front();
    --HandleOf(send).sends;
    const ibv_wc_status status = Carry(queue_pair, send);
    ++queue_pair.unsignalled;
    if (status != IBV_WC_SUCCESS || (send.request.send_flags & IBV_SEND_SIGNALED) != 0) {
      queue_pair.unsignalled = 0;
      Complete(queue_pair.send_cq, queue_pair, {.wr_id = send.request.wr_id, .status = status});
    }
    if (status != IBV_WC_SUCCESS) Fail(queue_pair);
  }
}

ibv_wc_status Fabric::Carry(QueuePair& from, const QueuePair::Send& send) {
  Nic& nic = NicOf(from.context);
  Port& port = PortOf(from);
  const Handle& handle = HandleOf(send);
  if (handle.pd != from.pd || handle.route.port_num != from.port) {
    misuses.emplace_back("a send named the handle of another port");
  }
  if (!Allows(from, send.entries, 0)) return IBV_WC_LOC_PROT_ERR;
  const auto source = port.gids.find(handle.route.grh.sgid_index);
  if (port.attributes.state != IBV_PORT_ACTIVE || source == port.gids.end() ||
      source->second.gid != handle.source) {
    return IBV_WC_LOC_QP_OP_ERR;
  }
  std::vector<std::byte> bytes = Gather(send);
  const auto length = static_cast<uint32_t>(bytes.size());
  if (length > 128U << port.attributes.active_mtu) return IBV_WC_LOC_LEN_ERR;
  ++port.datagrams_sent;
  nic.longest_datagram = std::max(nic.longest_datagram, length);
  nic.last_route = handle.route;
  nic.last_immediate = send.request.imm_data;
  const Flow flow{handle.source, std::bit_cast<verbs::Gid>(handle.route.grh.dgid),
                  nic.has_one_source_port ? 0 : handle.route.grh.flow_label};
  ++nic.flows[flow];
  if (nic.clears_ecn) nic.last_route.grh.traffic_class &= 0xfc;

  const Port* target = dead_flows.contains(flow) ? nullptr : Reach(nic, handle.route);
  const auto to = queue_pairs.find(send.request.wr.ud.remote_qpn);
  if (target == nullptr || to == queue_pairs.end()) return IBV_WC_SUCCESS;
  const uint32_t routers = port.routers + target->routers;
  const bool routable = source->second.type == IBV_GID_TYPE_ROCE_V2 &&
                        !os::IsLinkLocal(handle.source) && handle.route.grh.hop_limit > routers;
  QueuePair& receiver = *to->second;
  if (loses_one_in > 0 && losses_.Below(loses_one_in) == 0) return IBV_WC_SUCCESS;
  if ((routers == 0 || routable) && receiver.state == IBV_QPS_RTS && &PortOf(receiver) == target &&
      receiver.q_key == send.request.wr.ud.remote_qkey && !receiver.receives.empty()) {
    bytes.insert(bytes.begin(), verbs::kGrhBytes, std::byte{0xee});
    verbs::WriteGrh({flow.source, flow.destination, nic.last_route.grh.traffic_class}, length,
                    std::span(bytes).first<verbs::kGrhBytes>());
    ibv_wc completion{.opcode = IBV_WC_RECV, .byte_len = length + verbs::kGrhBytes};
    completion.imm_data = send.request.imm_data;
    completion.src_qp = from.qp_num;
    completion.wc_flags = IBV_WC_GRH | IBV_WC_WITH_IMM;
    // On RoCE the field holds something else.
    completion.slid = port.attributes.lid != 0 ? port.attributes.lid : 0xbad;
    Deliver(receiver, bytes, completion);
  }
  return IBV_WC_SUCCESS;
}

void Fabric::Deliver(QueuePair& to, const std::vector<std::byte>& bytes, ibv_wc completion) {
  const QueuePair::Receive receive = std::move(to.receives.front());
  to.receives.pop_front();
  completion.wr_id = receive.id;
  if (Allows(to, receive.entries, IBV_ACCESS_LOCAL_WRITE)) {
    size_t done = 0;
    for (const ibv_sge& entry : receive.entries) {
      const size_t count = std::min<size_t>(entry.length, bytes.size() - done);
      auto* place = reinterpret_cast<void*>(entry.addr);
      if ((regions.at(entry.lkey)->access & IBV_ACCESS_RELAXED_ORDERING) != 0) {
        relaxed_writes_.emplace_back(place,
                                     std::vector(bytes.data() + done, bytes.data() + done + count));
      } else {
        dma(place, bytes.data() + done, count);
      }
      done += count;
    }
    if (done < bytes.size()) completion.status = IBV_WC_LOC_LEN_ERR;
  } else {
    completion.status = IBV_WC_LOC_PROT_ERR;
  }
  Complete(to.recv_cq, to, completion);
  if (completion.status != IBV_WC_SUCCESS) Fail(to);
}

void Fabric::LandWrites() {
  for (; !relaxed_writes_.empty(); relaxed_writes_.pop_back()) {
    const auto& [place, bytes] = relaxed_writes_.back();
    if (!bytes.empty()) dma(place, bytes.data(), bytes.size());
  }
}

void Fabric::Complete(ibv_cq* queue, const QueuePair& queue_pair, ibv_wc completion) {
  auto& target = *static_cast<CompletionQueue*>(queue);
  if (std::ssize(target.completions) == target.cqe) {
    misuses.emplace_back("a completion queue overran");
    return;
  }
  completion.qp_num = queue_pair.qp_num;
  target.completions.push_back(completion);
  if (std::exchange(target.armed, false)) static_cast<Channel*>(target.channel)->mailbox.Put(queue);
}

void Fabric::Fail(QueuePair& queue_pair) {
  queue_pair.state = IBV_QPS_ERR;
  for (const QueuePair::Receive& receive : std::exchange(queue_pair.receives, {})) {
    Complete(queue_pair.recv_cq, queue_pair, {.wr_id = receive.id, .status = IBV_WC_WR_FLUSH_ERR});
  }
  for (const QueuePair::Send& send : std::exchange(queue_pair.sends, {})) {
    --HandleOf(send).sends;
    Complete(queue_pair.send_cq, queue_pair,
             {.wr_id = send.request.wr_id, .status = IBV_WC_WR_FLUSH_ERR});
  }
}

void Fabric::Clear(QueuePair& queue_pair) {
  LandWrites();
  int& longest_walk = NicOf(queue_pair.context).longest_walk;
  const bool has_two = queue_pair.send_cq != queue_pair.recv_cq;
  longest_walk =
      std::max(longest_walk, queue_pair.send_cq->cqe + (has_two ? queue_pair.recv_cq->cqe : 0));
  for (const QueuePair::Send& send : std::exchange(queue_pair.sends, {})) --HandleOf(send).sends;
  queue_pair.receives.clear();
  queue_pair.unsignalled = 0;
  for (ibv_cq* queue : {queue_pair.send_cq, queue_pair.recv_cq}) {
    std::erase_if(static_cast<CompletionQueue*>(queue)->completions,
                  [&](const ibv_wc& completion) { return completion.qp_num == queue_pair.qp_num; });
  }
}

}  // namespace mprud::fake
