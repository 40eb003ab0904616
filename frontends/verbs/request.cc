#include "frontends/verbs/request.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "frontends/verbs/limits.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr uint32_t kKnownFlags =
    IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE;

int CheckEntryCount(int count, uint32_t limit, const char* limit_name) {
  if (count >= 0 && static_cast<uint32_t>(count) <= limit) return 0;
  return Fail(EINVAL, "a work request has {} entries, and its queue pair takes {}; raise {}", count,
              limit, limit_name);
}

// Nothing if the status only says that the connection has ended.
std::optional<ibv_wc_status> StatusOf(int status, bool is_receive, bool is_misaligned) {
  switch (status) {
    case MPRUD_OK:
      return IBV_WC_SUCCESS;
    case MPRUD_ERR_TRUNCATED:
      return is_receive ? IBV_WC_LOC_LEN_ERR : IBV_WC_REM_INV_REQ_ERR;
    case MPRUD_ERR_RANGE:
      return is_misaligned ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_ACCESS_ERR;
    case MPRUD_ERR_KEY:
    case MPRUD_ERR_ACCESS:
      return IBV_WC_REM_ACCESS_ERR;
    default:
      return std::nullopt;
  }
}

}  // namespace

int Request::Fill(const ibv_pd* domain, const ibv_qp_init_attr& shape, const ibv_send_wr& send) {
  if (send.send_flags & ~kKnownFlags) {
    return Refuse(Line("the send flags {:#x}", send.send_flags & ~kKnownFlags).text());
  }
  const uint32_t flags = send.send_flags | (shape.sq_sig_all != 0 ? IBV_SEND_SIGNALED : 0);
  if (const int error = TakeOpcode(send, flags)) return error;
  if (const int error = shape.qp_type == IBV_QPT_UD ? TakeDestination(send) : 0) return error;
  if (const int error = CheckEntryCount(send.num_sge, shape.cap.max_send_sge, "max_send_sge")) {
    return error;
  }
  const std::span<const ibv_sge> entries(send.sg_list, send.num_sge);
  if ((flags & IBV_SEND_INLINE) && !fetches()) {
    return TakeInline(entries, shape.cap.max_inline_data);
  }
  return TakeEntries(domain, entries);
}

int Request::Fill(const ibv_pd* domain, const ibv_qp_init_attr& shape, const ibv_recv_wr& receive) {
  if (const int error = CheckEntryCount(receive.num_sge, shape.cap.max_recv_sge, "max_recv_sge")) {
    return error;
  }
  Start(receive.wr_id, MPRUD_RECEIVE, IBV_WC_RECV, IBV_SEND_SIGNALED);
  return TakeEntries(domain, {receive.sg_list, static_cast<size_t>(receive.num_sge)});
}

void Request::Start(uint64_t id, mprud_kind kind, ibv_wc_opcode opcode, uint32_t flags) {
  stage_ = Stage::kWaiting;
  kind_ = kind;
  flags_ = flags;
  immediate_.reset();
  length_ = 0;
  completion_ = {.wr_id = id, .status = IBV_WC_SUCCESS, .opcode = opcode, .qp_num = number()};
}

int Request::TakeOpcode(const ibv_send_wr& send, uint32_t flags) {
  switch (send.opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
      Start(send.wr_id, MPRUD_SEND, IBV_WC_SEND, flags);
      break;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      Start(send.wr_id, MPRUD_WRITE, IBV_WC_RDMA_WRITE, flags);
      break;
    case IBV_WR_RDMA_READ:
      Start(send.wr_id, MPRUD_READ, IBV_WC_RDMA_READ, flags);
      break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      Start(send.wr_id, MPRUD_FETCH_ADD, IBV_WC_FETCH_ADD, flags);
      operand_ = send.wr.atomic.compare_add;
      break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      Start(send.wr_id, MPRUD_COMPARE_SWAP, IBV_WC_COMP_SWAP, flags);
      operand_ = send.wr.atomic.swap;
      expected_ = send.wr.atomic.compare_add;
      break;
    default:
      return Refuse(Line("work requests with opcode {}", static_cast<int>(send.opcode)).text());
  }
  if (send.opcode == IBV_WR_SEND_WITH_IMM || send.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    immediate_ = send.imm_data;
  }
  rkey_ = is_atomic() ? send.wr.atomic.rkey : send.wr.rdma.rkey;
  address_ = is_atomic() ? send.wr.atomic.remote_addr : send.wr.rdma.remote_addr;
  return 0;
}

int Request::TakeDestination(const ibv_send_wr& send) {
  if (kind_ != MPRUD_SEND || send.wr.ud.ah == nullptr) {
    return Fail(EINVAL, "a UD queue pair takes only sends, each with an address handle");
  }
  destination_ = static_cast<const AddressHandle*>(send.wr.ud.ah)->peer;
  destination_.number = send.wr.ud.remote_qpn;
  rkey_ = send.wr.ud.remote_qkey;
  return 0;
}

int Request::TakeInline(std::span<const ibv_sge> entries, uint32_t limit) {
  for (const ibv_sge& entry : entries) length_ += entry.length;
  if (length_ > limit) {
    return Fail(EINVAL,
                "a send has {} inline bytes, and its queue pair takes {}; raise max_inline_data",
                length_, limit);
  }
  for (const ibv_sge& entry : entries) {
    const auto* bytes = reinterpret_cast<const std::byte*>(entry.addr);
    inline_.insert(inline_.end(), bytes, bytes + entry.length);
  }
  return 0;
}

int Request::TakeEntries(const ibv_pd* domain, std::span<const ibv_sge> entries) {
  parts_.reserve(entries.size());
  for (const ibv_sge& entry : entries) {
    if (entry.length == 0) continue;
    length_ += entry.length;
    if (Region* region = hub_.memory.Find(domain, entry, is_receive() || fetches())) {
      ++UsersOf(*region)[number()];
      parts_.push_back({region->BufferOf(entry), region});
    } else {
      completion_.status = IBV_WC_LOC_PROT_ERR;
    }
  }
  if (is_atomic() ? length_ != sizeof(uint64_t) : !is_receive() && length_ > kMaxMessage) {
    completion_.status = IBV_WC_LOC_LEN_ERR;
  }
  if (completion_.status != IBV_WC_SUCCESS) {
    // A bad receive has no room, and fails only when a message's bytes meet it.
    is_receive() ? Release() : End(completion_.status);
  }
  // No message is longer, and a receive with several entries is given a buffer of their size.
  uint64_t room = kMaxMessage;
  for (Part& part : parts_) room -= part.buffer.length = std::min(part.buffer.length, room);
  return 0;
}

// All but its connection and its buffers.
mprud_operation Request::Describe(const Terms& peer) const {
  mprud_operation operation{.struct_size = sizeof operation,
                            .kind = static_cast<uint16_t>(kind_),
                            .context = reinterpret_cast<uintptr_t>(this)};
  if (immediate_) {
    operation.flags = MPRUD_IMMEDIATE;
    operation.immediate = *immediate_;
  }
  // RC checks no key when a write or read is empty, and nor does MPRUD when that key is zero.
  if (kind_ != MPRUD_SEND && !is_receive() && length_ > 0) {
    operation.key = KeyOf(peer.secret, rkey_);
    operation.address = address_;
  }
  if (is_atomic()) {
    operation.operand = operand_;
    operation.expected = kind_ == MPRUD_COMPARE_SWAP ? expected_ : 0;
  }
  return operation;
}

bool Request::Issue(mprud_connection connection, const Terms& peer, uint16_t pool) {
  mprud_operation operation = Describe(peer);
  operation.pool = pool;
  operation.connection = connection;
  std::array<mprud_buffer, kMaxEntries> buffers;  // NOLINT(*-member-init): few are used.
  if (!inline_.empty()) {
    operation.flags |= MPRUD_INJECT;
    operation.buffer = {inline_.data(), inline_.size()};
  } else if (parts_.size() == 1 && !is_atomic()) {
    operation.buffer = parts_.front().buffer;
  } else if (!parts_.empty() && !is_atomic()) {
    std::ranges::transform(parts_, buffers.begin(), &Part::buffer);
    operation.parts = buffers.data();
    operation.part_count = static_cast<uint32_t>(parts_.size());
  }
  if (mprud_post(hub_.queue, &operation) != MPRUD_OK) {
    Say("a work request was refused: {}", mprud_last_error());
    End(IBV_WC_LOC_QP_OP_ERR);
    return false;
  }
  stage_ = Stage::kOpen;
  return true;
}

void Request::OnEvent(const mprud_event& event) {
  const std::optional<ibv_wc_status> status =
      StatusOf(event.status, is_receive(), is_atomic() && address_ % sizeof(uint64_t) != 0);
  if (!status) return Strand();
  if (status != IBV_WC_SUCCESS) {
    return End(completion_.status != IBV_WC_SUCCESS ? completion_.status : *status);
  }
  const bool is_notice = event.kind == MPRUD_NOTIFIED;
  completion_.byte_len = static_cast<uint32_t>(is_receive() ? event.length : length_);
  if (is_receive() && (is_notice || (event.flags & MPRUD_IMMEDIATE))) {
    completion_.wc_flags = IBV_WC_WITH_IMM;
    completion_.imm_data = static_cast<uint32_t>(event.value);
  }
  if (is_notice) {
    completion_.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
  } else if (is_atomic()) {
    Scatter(std::as_bytes(std::span(&event.value, 1)));
  }
  End(IBV_WC_SUCCESS);
}

void Request::SendDatagram(uint32_t qkey) {
  constexpr uint32_t kUseOwnKey = 0x8000'0000;
  if (length_ > kMaxDatagram) return End(IBV_WC_LOC_LEN_ERR);
  Datagram datagram;
  datagram.length = static_cast<uint16_t>(length_);
  datagram.from = number();
  datagram.to = destination_.number;
  datagram.qkey = (rkey_ & kUseOwnKey) != 0 ? qkey : rkey_;
  datagram.has_immediate = immediate_ ? 1 : 0;
  datagram.immediate = immediate_.value_or(0);
  std::byte* next_byte = std::ranges::copy(inline_, datagram.payload.data()).out;
  for (const Part& part : parts_) {
    next_byte =
        std::copy_n(static_cast<const std::byte*>(part.buffer.data), part.buffer.length, next_byte);
  }
  hub_.datagrams.Send(destination_, datagram);
  End(IBV_WC_SUCCESS);
}

void Request::TakeDatagram(const Datagram& datagram) {
  constexpr uint32_t kVersion6 = 6U << 28;
  constexpr uint8_t kTransportHeader = 0x1b;
  if (completion_.status != IBV_WC_SUCCESS) return End(completion_.status);
  if (length_ < sizeof(ibv_grh) + datagram.length) return End(IBV_WC_LOC_LEN_ERR);
  const ibv_grh header{.version_tclass_flow = htobe32(kVersion6),
                       .paylen = htobe16(datagram.length),
                       .next_hdr = kTransportHeader,
                       .hop_limit = 1,
                       .sgid = std::bit_cast<ibv_gid>(datagram.source),
                       .dgid = std::bit_cast<ibv_gid>(hub_.identity.gid())};
  Scatter(std::as_bytes(std::span(&header, 1)));
  Scatter(std::span(datagram.payload).first(datagram.length), sizeof header);
  completion_.byte_len = static_cast<uint32_t>(sizeof header + datagram.length);
  completion_.imm_data = datagram.immediate;
  completion_.src_qp = datagram.from;
  completion_.wc_flags = IBV_WC_GRH | (datagram.has_immediate != 0 ? IBV_WC_WITH_IMM : 0);
  completion_.slid = datagram.lid;
  End(IBV_WC_SUCCESS);
}

bool Request::names_leaving_region() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.region->leaving; });
}

void Request::Withdraw() {
  stage_ = Stage::kWaiting;
  if (!names_leaving_region()) return;
  completion_.status = IBV_WC_LOC_PROT_ERR;
  Release();
}

void Request::Strand() {
  if (stage_ != Stage::kEnded) stage_ = Stage::kStranded;
  Release();
}

void Request::End(ibv_wc_status status) {
  stage_ = Stage::kEnded;
  completion_.status = status;
  Release();
}

void Request::Release() {
  for (const Part& part : parts_) {
    Region::Users& users = UsersOf(*part.region);
    const auto user = users.find(number());
    if (--user->second == 0) users.erase(user);
  }
  parts_.clear();
  inline_.clear();
}

void Request::Scatter(std::span<const std::byte> bytes, size_t offset) {
  for (const Part& part : parts_) {
    const size_t skipped = std::min(part.buffer.length, offset);
    const size_t count = std::min(part.buffer.length - skipped, bytes.size());
    std::memcpy(static_cast<std::byte*>(const_cast<void*>(part.buffer.data)) + skipped,
                bytes.data(), count);
    bytes = bytes.subspan(count);
    offset -= skipped;
  }
}

}  // namespace mprud::preload
