#include "tools/adapters/fabric/transport.h"

#include <cstring>
#include <string>

#include "tools/adapters/fabric/info.h"
#include "tools/adapters/fabric/object.h"

namespace mprud::fabric {
namespace {

constexpr size_t kReceiveSlots = 192;
constexpr size_t kSendSlots = 128;

// Far enough below the endpoint's own limit that receives always find room.
constexpr size_t kMaxStarted = 2048;

constexpr int kMaxTurns = 4;

}  // namespace

int ErrorOf(int status) {
  switch (status) {
    case MPRUD_OK:
      return 0;
    case MPRUD_ERR_INVALID:
      return FI_EINVAL;
    case MPRUD_ERR_FULL:
      return FI_EAGAIN;
    case MPRUD_ERR_NOT_CONNECTED:
      return FI_ENOTCONN;
    case MPRUD_ERR_REJECTED:
    case MPRUD_ERR_VERSION:
      return FI_ECONNREFUSED;
    case MPRUD_ERR_TIMEOUT:
      return FI_ETIMEDOUT;
    case MPRUD_ERR_RESET:
      return FI_ECONNRESET;
    // The provider cancels nothing of MPRUD's, so the connection has ended.
    case MPRUD_ERR_CANCELLED:
      return FI_ECONNABORTED;
    case MPRUD_ERR_TRUNCATED:
      return FI_ETRUNC;
    case MPRUD_ERR_KEY:
      return FI_EKEYREJECTED;
    case MPRUD_ERR_RANGE:
    case MPRUD_ERR_ACCESS:
      return FI_EACCES;
    case MPRUD_ERR_BUSY:
      return FI_EBUSY;
    default:
      return FI_EIO;
  }
}

int Transport::Open(uint32_t peer_timeout_ms) {
  const mprud_status status = Prepare(peer_timeout_ms);
  if (status != MPRUD_OK) {
    Complain(mprud_last_error());
    return -ErrorOf(status);
  }
  for (size_t i = 0; i < kReceiveSlots + kSendSlots; ++i) {
    (i < kReceiveSlots ? unposted_slots_ : free_slots_).push_back(&slots_[i * kSlotBytes]);
  }
  Resume();
  return 0;
}

mprud_status Transport::Prepare(uint32_t peer_timeout_ms) {
  const mprud_endpoint_options options = {.struct_size = sizeof options,
                                          .peer_timeout_ms = peer_timeout_ms};
  mprud_endpoint* opened = nullptr;
  mprud_status status = mprud_endpoint_open(&options, &opened);
  if (status != MPRUD_OK) return status;
  endpoint_.reset(opened);
  slots_.resize((kReceiveSlots + kSendSlots) * kSlotBytes);
  status = mprud_region_register(opened, slots_.data(), slots_.size(), nullptr, &slots_region_);
  if (status == MPRUD_OK) status = mprud_queue_open(opened, kMaxStarted + kReceiveSlots, &queue_);
  return status == MPRUD_OK ? mprud_listen(queue_) : status;
}

uint16_t Transport::Attach(Owner& owner) {
  if (owners_.size() == kMaxEndpoints) return 0;
  // Numbers go round, so that the name of a closed endpoint does not soon reach another.
  while (++last_number_ == 0 || owners_.contains(last_number_)) {
  }
  owners_[last_number_] = &owner;
  return last_number_;
}

int Transport::Connect(Owner& owner, const Name& from, const Name& to,
                       mprud_connection& connection) {
  const Greeting greeting = {.to = to.endpoint, .from = from};
  const mprud_connection_options options = {.struct_size = sizeof options,
                                            .flags = MPRUD_SHARE_RECEIVES,
                                            .private_data = &greeting,
                                            .private_length = sizeof greeting};
  const mprud_status status =
      mprud_connect(queue_, to.Address().value_or("").c_str(), &options, &connection);
  if (status != MPRUD_OK) {
    Complain(mprud_last_error());
    // Trying again would not free a connection.
    return status == MPRUD_ERR_FULL ? -FI_ENOSPC : -ErrorOf(status);
  }
  connections_[connection] = &owner;
  return 0;
}

int Transport::Register(const void* data, size_t length, mprud_region_options options,
                        Region& region) const {
  options.struct_size = sizeof options;
  mprud_region* made = nullptr;
  const mprud_status status =
      mprud_region_register(endpoint(), const_cast<void*>(data), length, &options, &made);
  if (status != MPRUD_OK) Complain(mprud_last_error());
  region.reset(made);
  return -ErrorOf(status);
}

Job* Transport::NewJob(Owner& owner, size_t bytes) {
  const bool needs_slot = bytes > MPRUD_MAX_UNREGISTERED;
  if (needs_slot && free_slots_.empty()) return nullptr;
  if (free_jobs_.empty()) free_jobs_.push_back(&jobs_.emplace_back());
  Job& job = *free_jobs_.back();
  free_jobs_.pop_back();
  job.owner = &owner;
  job.purpose = Job::Purpose::kControl;
  job.operation = {.struct_size = sizeof job.operation,
                   .kind = MPRUD_SEND,
                   .context = reinterpret_cast<uintptr_t>(&job),
                   .buffer = {job.small.data(), bytes}};
  if (needs_slot) {
    job.slot = free_slots_.back();
    free_slots_.pop_back();
    job.operation.buffer = {job.slot, bytes, slots_region_};
  }
  return &job;
}

void Transport::Release(Job& job) {
  job.region.reset();
  if (job.slot != nullptr) free_slots_.push_back(job.slot);
  job.slot = nullptr;
  free_jobs_.push_back(&job);
}

void Transport::Post(Job& job) {
  if (!backlog_.empty() || !Start(job)) backlog_.push_back(&job);
}

// False if it has to wait.
bool Transport::Start(Job& job) {
  if (started_ == kMaxStarted) return false;
  const mprud_status status = mprud_post(queue_, &job.operation);
  if (status == MPRUD_ERR_FULL) return false;
  if (status == MPRUD_OK) {
    ++started_;
  } else {
    refused_.emplace_back(&job, status);
  }
  has_new_work_ = true;
  return true;
}

void Transport::Resume() {
  while (!unposted_slots_.empty()) {
    std::byte* slot = unposted_slots_.back();
    const mprud_operation receive = {.struct_size = sizeof receive,
                                     .kind = MPRUD_RECEIVE,
                                     .context = reinterpret_cast<uintptr_t>(slot),
                                     .buffer = {slot, kSlotBytes, slots_region_}};
    if (mprud_post(queue_, &receive) != MPRUD_OK) break;
    unposted_slots_.pop_back();
  }
  for (; !refused_.empty(); refused_.pop_front()) {
    End(*refused_.front().first, refused_.front().second);
  }
  while (!backlog_.empty() && Start(*backlog_.front())) backlog_.pop_front();
}

bool Transport::Progress(int64_t timeout_us) {
  std::array<mprud_event, 64> events;
  bool happened = false;
  for (int turn = 0; turn < kMaxTurns; ++turn) {
    has_new_work_ = false;
    const int count = mprud_poll(queue_, events.data(), events.size(), turn == 0 ? timeout_us : 0);
    for (int i = 0; i < count; ++i) Dispatch(events[i]);
    Resume();
    happened |= count > 0;
    if (!has_new_work_ && count < std::ssize(events)) break;
  }
  return happened;
}

void Transport::Dispatch(const mprud_event& event) {
  switch (event.kind) {
    case MPRUD_RECEIVE:
    case MPRUD_NOTIFIED:
      return Deliver(event);
    case MPRUD_CONNECT_REQUEST:
      return Answer(event);
    case MPRUD_SEND:
    case MPRUD_WRITE:
    case MPRUD_READ:
      --started_;
      return End(*reinterpret_cast<Job*>(event.context), event.status);
    case MPRUD_CLOSED:
      if (const auto closed = connections_.extract(event.connection)) {
        closed.mapped()->OnClosed(event.connection, event.status);
      }
      return;
    default:
      return;
  }
}

void Transport::Answer(const mprud_event& request) {
  Greeting greeting = {.version = 0};
  if (request.length == sizeof greeting) std::memcpy(&greeting, request.data, sizeof greeting);
  const auto owner = owners_.find(static_cast<uint16_t>(greeting.to));
  const mprud_connection_options options = {.struct_size = sizeof options,
                                            .flags = MPRUD_SHARE_RECEIVES};
  if (greeting.version != kProtocolVersion || owner == owners_.end() ||
      mprud_accept(queue_, request.connection, &options) != MPRUD_OK) {
    mprud_reject(endpoint(), request.connection, nullptr, 0);
  } else {
    connections_[request.connection] = owner->second;
    owner->second->OnAccepted(request.connection, greeting.from);
  }
  has_new_work_ = true;
}

void Transport::Deliver(const mprud_event& event) {
  auto* slot = reinterpret_cast<std::byte*>(event.context);
  unposted_slots_.push_back(slot);
  const auto found = connections_.find(event.connection);
  if (found == connections_.end() || event.status != MPRUD_OK) return;
  if (event.kind == MPRUD_NOTIFIED) {
    found->second->OnNotified(event);
  } else {
    found->second->OnMessage(event.connection, {slot, event.length});
  }
}

void Transport::End(Job& job, int status) {
  job.region.reset();
  job.owner->OnDone(job, status);
  Release(job);
}

uint64_t Transport::Traffic() const {
  uint64_t sum = 0;
  for (const char* name : {"bytes_sent", "bytes_received", "chunks_in_place", "chunks_copied"}) {
    uint64_t value = 0;
    mprud_counter(endpoint(), 0, name, &value);
    sum += value;
  }
  return sum;
}

}  // namespace mprud::fabric
