#include "backends/sealed/queues.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/prefetch.h"

namespace mprud::sealed {
namespace {

using verbs::kGrhBytes;

constexpr size_t kBurst = 64;
constexpr size_t kLine = 64;

// The id of a send is this bit, its queue pair's place, and the low bits of its number there.
constexpr uint64_t kSend = uint64_t{1} << 63;
constexpr int kNumberBits = 40;
constexpr uint64_t kNumberMask = (uint64_t{1} << kNumberBits) - 1;

}  // namespace

AddressHandle::~AddressHandle() {
  if (session == nullptr) return;
  --session->handles;
  session->ShedIfIdle();
}

void AddressHandle::Bind(const std::shared_ptr<Session>& owner) {
  session = owner;
  ++session->handles;
  if (!session->is_connecting()) return;
  std::vector<verbs::Route>& routes = session->opening->routes;
  const auto has_same_ends = [this](const verbs::Route& other) {
    return other.source == route.source && other.destination == route.destination;
  };
  if (std::ranges::none_of(routes, has_same_ends)) routes.push_back(route);
}

size_t CompletionQueue::Poll(std::span<verbs::Completion> out) {
  if (slots_.is_open()) common_.keyring.DropRequests();
  size_t kept = 0;
  for (bool may_be_more = true; may_be_more && kept < out.size();) {
    const std::span<verbs::Completion> room = out.subspan(kept);
    const size_t count = below_->Poll(room);
    may_be_more = count == room.size();
    for (size_t i = 0; i < count; ++i) {
      if (i + 1 < count && (room[i + 1].id & kSend) == 0) {
        const Slots::Slot& next = slots_[static_cast<uint32_t>(room[i + 1].id)];
        PrefetchBytes(next.payload, std::min(next.length, room[i + 1].length));
      }
      if (Translate(room[i])) out[kept++] = room[i];
    }
  }
  return kept;
}

bool CompletionQueue::Translate(verbs::Completion& completion) {
  if ((completion.id & kSend) != 0) {
    QueuePair* sender = common_.senders[(completion.id & ~kSend) >> kNumberBits];
    return sender != nullptr && sender->OnSent(completion);
  }
  const auto index = static_cast<uint32_t>(completion.id);
  if (slots_.IdOf(index) != completion.id) return false;
  slots_[index].owner->OnReceived(index, completion);
  return true;
}

Result<std::unique_ptr<verbs::QueuePair>> QueuePair::Create(Common& common,
                                                            const verbs::QueuePairConfig& config) {
  auto& receives = static_cast<CompletionQueue&>(*config.receive_completions);
  verbs::QueuePairConfig lower = config;
  lower.send_completions = static_cast<CompletionQueue&>(*config.send_completions).below();
  lower.receive_completions = receives.below();
  auto below = common.below.CreateQueuePair(lower);
  if (!below.ok()) return below;
  auto made = std::make_unique<QueuePair>(common, config);
  made->below_ = *std::move(below);
  Status status = config.send_depth > 0 ? made->OpenBuffers() : Status();
  if (status.ok() && config.receive_depth > 0) status = receives.OpenSlots();
  if (!status.ok()) return status.error();
  if (config.receive_depth > 0 && !made->is_lane()) {
    common.keyring.OnSharedQueue(config.port, made->number());
  }
  return {std::move(made)};
}

QueuePair::QueuePair(Common& common, const verbs::QueuePairConfig& config)
    : common_(common),
      q_key_(config.q_key),
      mtu_(common.below.info().ports[config.port].mtu),
      sent_(config.send_depth),
      slots_(static_cast<CompletionQueue&>(*config.receive_completions).slots()) {}

QueuePair::~QueuePair() {
  below_.reset();
  if (region_ != nullptr) common_.senders[sender_] = nullptr;
  while (oldest_ != Slots::kNone) Unlink(oldest_);
}

// What follows a header begins on a cache line, and has room for the longest trailer after it.
Status QueuePair::OpenBuffers() {
  const size_t stride = (mtu_ + sizeof(wire::Hello) + kLine) / kLine * kLine;
  const size_t bytes = sent_.size() * stride + 2 * kLine;
  buffers_ = std::make_unique_for_overwrite<std::byte[]>(bytes);  // NOLINT(*-avoid-c-arrays)
  auto region = common_.below.Register({buffers_.get(), bytes}, verbs::Access::kWritable);
  if (!region.ok()) return region.error();
  const size_t first =
      2 * kLine - reinterpret_cast<uintptr_t>(buffers_.get()) % kLine - wire::kSealBytes;
  for (size_t i = sent_.size(); i-- > 0;) free_buffers_.push_back(&buffers_[first + i * stride]);
  sender_ = common_.senders.size();
  common_.senders.push_back(this);
  region_ = *std::move(region);
  return {};
}

size_t QueuePair::PostSends(std::span<const verbs::SendRequest> requests) {
  std::array<verbs::SendRequest, kBurst> burst;  // NOLINT(*-member-init): filled before use.
  size_t done = 0;
  while (done < requests.size()) {
    const size_t most = std::min(kBurst, requests.size() - done);
    size_t count = 0;
    for (; count < most; ++count) {
      // The cipher would wait for memory, so the next chunk is fetched while it works on this one.
      const size_t next = done + count + 1;
      if (next < requests.size() && requests[next].entry_count == 1 && free_buffers_.size() > 1) {
        PrefetchBytes(requests[next].entries[0].address, requests[next].entries[0].length);
        PrefetchBytes(free_buffers_.end()[-2], requests[next].entries[0].length);
      }
      if (!Seal(requests[done + count], burst[count])) break;
    }
    const size_t taken = count > 0 ? below_->PostSends(std::span(burst).first(count)) : 0;
    for (; count > taken; --count) free_buffers_.push_back(sent_[--posted_ % sent_.size()].buffer);
    done += taken;
    if (taken < most) break;
  }
  return done;
}

bool QueuePair::Seal(const verbs::SendRequest& clear, verbs::SendRequest& sealed) {
  if (free_buffers_.empty() || clear.entry_count > verbs::kMaxEntries) return false;
  const auto entries = std::span(clear.entries).first(clear.entry_count);
  size_t length = 0;
  for (const verbs::SendEntry& entry : entries) length += entry.length;
  if (length + wire::kSealBytes > mtu_) return false;

  const auto& handle = static_cast<const AddressHandle&>(*clear.handle);
  std::byte* const buffer = free_buffers_.back();
  std::byte* const body = buffer + (handle.session != nullptr ? wire::kSealBytes : 0);
  const bool is_gathered = entries.size() != 1 || handle.session == nullptr;
  if (std::byte* end = body; is_gathered) {
    for (const verbs::SendEntry& entry : entries) {
      end = std::copy_n(entry.address, entry.length, end);
    }
  }
  if (handle.session != nullptr) {
    const Envelope envelope{clear.immediate, clear.remote_q_key,
                            clear.remote_q_key != wire::kSharedQKey ? clear.remote_queue_pair : 0};
    length =
        common_.keyring.Seal(*handle.session, {handle.route, clear.remote_queue_pair}, envelope,
                             {is_gathered ? body : entries[0].address, length}, buffer);
  }
  if (common_.observer != nullptr) common_.observer->OnSealed(clear, {buffer, length});

  sealed = clear;
  sealed.id = kSend | sender_ << kNumberBits | (posted_ & kNumberMask);
  sealed.handle = handle.below.get();
  sealed.entry_count = length > 0 ? 1 : 0;
  sealed.entries[0] = {buffer, static_cast<uint32_t>(length), region_->key()};
  sent_[posted_++ % sent_.size()] = {clear.id, buffer};
  free_buffers_.pop_back();
  return true;
}

bool QueuePair::OnSent(verbs::Completion& completion) {
  const uint64_t number = completed_ + ((completion.id - completed_) & kNumberMask);
  if (number >= posted_) return false;
  completion.id = sent_[number % sent_.size()].id;
  FreeBuffersUpTo(number + 1);
  return true;
}

// From the last, so that the next burst takes them in the same order.
void QueuePair::FreeBuffersUpTo(uint64_t end) {
  for (uint64_t number = end; number > completed_;) {
    free_buffers_.push_back(sent_[--number % sent_.size()].buffer);
  }
  completed_ = end;
}

size_t QueuePair::PostReceives(std::span<const verbs::ReceiveRequest> requests) {
  std::array<verbs::ReceiveRequest, kBurst> burst;  // NOLINT(*-member-init): filled before use.
  size_t done = 0;
  while (done < requests.size()) {
    const size_t most = std::min(kBurst, requests.size() - done);
    size_t count = 0;
    while (count < most && TakeSlot(requests[done + count], burst[count])) ++count;
    const size_t taken = count > 0 ? below_->PostReceives(std::span(burst).first(count)) : 0;
    for (size_t i = 0; i < taken; ++i) {
      const auto index = static_cast<uint32_t>(burst[i].id);
      (oldest_ == Slots::kNone ? oldest_ : slots_[newest_].next) = index;
      newest_ = index;
    }
    for (size_t i = taken; i < count; ++i) slots_.Give(static_cast<uint32_t>(burst[i].id));
    done += taken;
    if (taken < most) break;
  }
  return done;
}

bool QueuePair::TakeSlot(const verbs::ReceiveRequest& wanted, verbs::ReceiveRequest& posted) {
  const verbs::ReceiveEntry& first = wanted.entries[0];
  const bool is_whole = wanted.entry_count == 1 && first.length > kGrhBytes;
  if (!is_whole && (wanted.entry_count != 2 || first.length != kGrhBytes)) return false;
  const verbs::ReceiveEntry payload =
      is_whole ? verbs::ReceiveEntry{first.address + kGrhBytes, first.length - kGrhBytes, first.key}
               : wanted.entries[1];
  if (!is_lane() && payload.length < wire::kMinMtu) return false;
  const uint32_t index = slots_.Take();
  if (index == Slots::kNone) return false;
  Slots::Slot& slot = slots_[index];
  // The GRH of a reverse slot lies on the next chunk, which has landed when this one is opened.
  slot = {wanted.id,       is_whole && is_lane() ? nullptr : first.address,
          payload.address, this,
          payload.length,  slot.uses,
          Slots::kNone};
  wire::Put(slots_.front(index) + kGrhBytes, common_.blank);
  posted = {
      slots_.IdOf(index), 2, {{{slots_.front(index), Slots::kFrontBytes, slots_.key()}, payload}}};
  return true;
}

// Completions come in order, but for those of a queue pair that has failed.
void QueuePair::Unlink(uint32_t index) {
  uint32_t before = Slots::kNone;
  uint32_t* link = &oldest_;
  while (*link != index) link = &slots_[before = *link].next;
  *link = slots_[index].next;
  if (newest_ == index) newest_ = before;
  slots_.Give(index);
}

bool QueuePair::HasLanded(uint32_t index) {
  return std::memcmp(slots_.front(index) + kGrhBytes, &common_.blank, sizeof(common_.blank)) != 0;
}

void QueuePair::Wipe(std::byte* payload, size_t length) const {
  std::memset(payload, 0, length);
  if (common_.observer != nullptr && length > 0) common_.observer->OnWiped({payload, length});
}

void QueuePair::OnReceived(uint32_t index, verbs::Completion& completion) {
  const Slots::Slot slot = slots_[index];
  const std::byte* const grh = slots_.front(index);
  completion.id = slot.id;
  Unlink(index);  // Its bytes last until the next is posted.
  if (completion.status != verbs::CompletionStatus::kOk) {
    if (is_lane() && HasLanded(index)) Wipe(slot.payload, slot.length);
    return;
  }
  const uint32_t length = completion.length - std::min(completion.length, kGrhBytes);
  const uint32_t front = std::min(length, wire::kSealBytes);
  const Arrival arrival{{grh + kGrhBytes, completion.has_immediate ? front : 0},
                        {slot.payload, std::min(length - front, slot.length)},
                        {completion.immediate, q_key_, lane_number_}};
  if (common_.observer != nullptr) common_.observer->OnOpening(arrival.rest);
  completion.length = static_cast<uint32_t>(kGrhBytes + arrival.rest.size());
  if (!is_lane()) {
    OpenShared(arrival, slot, completion);
  } else if (borrower_ == nullptr || !Keyring::OpenOnLane(*borrower_, least_counter_, arrival)) {
    completion.has_immediate = false;
    return Wipe(slot.payload, arrival.rest.size());
  }
  if (slot.grh != nullptr) std::memcpy(slot.grh, grh, kGrhBytes);
}

void QueuePair::OpenShared(const Arrival& arrival, const Slots::Slot& slot,
                           verbs::Completion& completion) {
  const Keyring::Opened opened = common_.keyring.OpenShared(arrival);
  completion.has_immediate = !opened.notice;
  completion.immediate = opened.immediate;
  completion.length = kGrhBytes + opened.length;
  if (!opened.notice) return;
  completion.length += sizeof(*opened.notice);
  wire::Put(slot.payload, *opened.notice);
}

void QueuePair::Lend(const std::shared_ptr<Session>& session) {
  borrower_ = session;
  least_counter_ = session->seen.end();
  lane_number_ = number();
}

Status QueuePair::SetQKey(uint32_t q_key) {
  borrower_.reset();
  q_key_ = q_key;
  return below_->SetQKey(q_key);
}

// Whatever has landed and not been opened may be a forgery, and must not stay in a buffer.
Status QueuePair::Reset(uint32_t q_key) {
  Status status = below_->Reset(q_key);
  for (; oldest_ != Slots::kNone; Unlink(oldest_)) {
    if (is_lane() && HasLanded(oldest_)) Wipe(slots_[oldest_].payload, slots_[oldest_].length);
  }
  FreeBuffersUpTo(posted_);
  borrower_.reset();
  q_key_ = q_key;
  return status;
}

}  // namespace mprud::sealed
