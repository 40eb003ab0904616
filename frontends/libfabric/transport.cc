#include "frontends/libfabric/transport.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "frontends/libfabric/info.h"
#include "frontends/libfabric/object.h"

namespace mprud::fabric {
namespace {

constexpr size_t kReceiveSlots = 192;
constexpr size_t kSlotsPostedTogether = 4;  // Fewer wait for an idle turn, and so delay no answer.
constexpr size_t kSendSlots = 160;
constexpr size_t kReservedSlots = 32;

// Their fronts then fall into different sets of the cache.
constexpr size_t kSlotStride = kSlotBytes + 64;

constexpr size_t kSharedStarts = 2560;
constexpr size_t kReservedStarts = 512;

// With those that are the only one of their connection. Receives still find room in the endpoint.
constexpr size_t kMaxStarted = 8000;

constexpr int kMaxTurns = 4;

// A tick visits every connection, so it is rarer among many.
constexpr std::chrono::milliseconds kTick(100);
constexpr std::chrono::microseconds kTickPerConnection(10);

constexpr uint32_t kConnectionFlags = MPRUD_SHARE_RECEIVES | MPRUD_PATIENT;

// Whether a connection that has `held` may take one more of those that are `free`.
constexpr bool MayTake(size_t held, size_t free, size_t reserve) {
  return free > reserve || 8 * held < free;
}

// A greeting of any version begins with that, and so does the answer that refuses it. Zero if there
// is none.
uint32_t VersionIn(const mprud_event& event) {
  uint32_t version = 0;
  if (event.length >= sizeof version) std::memcpy(&version, event.data, sizeof version);
  return version;
}

// An endpoint that has stopped fails each shared receive, so posting them again would keep its
// polls from ever failing.
bool TellsOfStop(const mprud_event& event) {
  return event.status == MPRUD_ERR_DEVICE && event.connection == 0;
}

std::string DescribeVersion(uint32_t version) {
  return "a peer speaks version " + std::to_string(version) +
         " of the provider's protocol, and this is version " + std::to_string(kProtocolVersion) +
         "; run one version on all hosts";
}

}  // namespace

int Transport::Open(uint32_t peer_timeout_ms, const Source& source) {
  const mprud_status status = Prepare(peer_timeout_ms, source);
  if (status != MPRUD_OK) return Explain(status);
  pins_memory_ = std::string_view(mprud_endpoint_address(endpoint())).starts_with("rdma:");
  for (size_t i = 0; i < kReceiveSlots + kSendSlots; ++i) {
    (i < kReceiveSlots ? unposted_slots_ : free_slots_).push_back(&slots_[i * kSlotStride]);
  }
  successors_.assign(kReceiveSlots, slots_.data());
  PostSlots();
  return 0;
}

mprud_status Transport::Prepare(uint32_t peer_timeout_ms, const Source& source) {
  const uint32_t flags = MPRUD_YIELD_WHEN_IDLE | MPRUD_ANSWERS_FIRST | MPRUD_PROMPT_ONE_SIDED;
  const mprud_endpoint_options options = {.struct_size = sizeof options,
                                          .flags = flags,
                                          .addresses = source.address,
                                          .port = source.port,
                                          .peer_timeout_ms = peer_timeout_ms,
                                          .max_operations = kMaxStarted + kReceiveSlots,
                                          .adapter = "libfabric"};
  mprud_endpoint* opened = nullptr;
  mprud_status status = mprud_endpoint_open(&options, &opened);
  if (status != MPRUD_OK) return status;
  endpoint_.reset(opened);
  slots_.resize((kReceiveSlots + kSendSlots) * kSlotStride);
  status = mprud_region_register(opened, slots_.data(), slots_.size(), nullptr, &slots_region_);
  if (status == MPRUD_OK) status = mprud_queue_open(opened, kMaxStarted + kReceiveSlots, &queue_);
  if (status == MPRUD_OK) status = mprud_queue_open(opened, 1, &idle_queue_);
  return status == MPRUD_OK ? mprud_listen(queue_) : status;
}

uint16_t Transport::Attach(Owner& owner, bool is_only) {
  if (owners_.size() == (is_only ? 1 : kMaxEndpoints)) return 0;
  if (is_only) last_number_ = 0;
  // Numbers go round, so that the name of a closed endpoint does not soon reach another.
  while (++last_number_ == 0 || owners_.contains(last_number_)) {
  }
  owners_[last_number_] = &owner;
  return last_number_;
}

void Transport::Detach(uint16_t number) { restless_.erase(owners_.extract(number).mapped()); }

int Transport::GetDescriptor(int& descriptor) {
  if (has_stopped()) return -FI_EIO;
  const mprud_status status = mprud_queue_descriptor(queue_, &descriptor);
  return status == MPRUD_OK ? 0 : Explain(status);
}

int Transport::Connect(Owner& owner, const Name& from, const Name& to,
                       mprud_connection& connection) {
  const Greeting greeting = {.to = to.endpoint, .from = from, .wishes = owner.wishes()};
  const mprud_connection_options options = {.struct_size = sizeof options,
                                            .flags = kConnectionFlags,
                                            .private_data = &greeting,
                                            .private_length = sizeof greeting};
  const mprud_status status =
      mprud_connect(queue_, to.Address().value_or("").c_str(), &options, &connection);
  if (status != MPRUD_OK) return Explain(status);
  shares_[connection].owner = &owner;
  return 0;
}

void Transport::Abandon(mprud_connection connection) {
  shares_.erase(connection);
  mprud_abort(endpoint(), connection);
}

mprud_status Transport::Register(std::span<const std::byte> bytes, mprud_region_options options,
                                 Region& region, mprud_region* whole) const {
  options.struct_size = sizeof options;
  mprud_region* made = nullptr;
  void* data = const_cast<std::byte*>(bytes.data());
  const mprud_status status =
      whole != nullptr ? mprud_region_expose(whole, data, bytes.size(), &options, &made)
                       : mprud_region_register(endpoint(), data, bytes.size(), &options, &made);
  region.reset(made);
  return status;
}

Job* Transport::NewJob(Owner& owner, mprud_connection connection, size_t bytes,
                       size_t earlier_parts) {
  if (free_jobs_.empty()) free_jobs_.PushFront(jobs_.emplace_back());
  Share& share = shares_[connection];
  Job& job = *free_jobs_.front();
  job.operation = {.struct_size = sizeof job.operation,
                   .kind = MPRUD_SEND,
                   .connection = connection,
                   .context = reinterpret_cast<uintptr_t>(&job),
                   .buffer = {job.small.data(), bytes}};
  if (bytes > MPRUD_MAX_UNREGISTERED && !GiveSlot(job, share, bytes, earlier_parts)) return nullptr;
  free_jobs_.Pop();
  ++share.jobs;
  job.share = &share;
  job.owner = &owner;
  job.purpose = Job::Purpose::kControl;
  return &job;
}

bool Transport::GiveSlot(Job& job, Share& share, size_t bytes, size_t earlier_parts) {
  mprud_region* region = slots_region_;
  if (MayTake(share.slots, free_slots_.size(), kReservedSlots)) {
    job.slot = free_slots_.back();
    free_slots_.pop_back();
  } else {
    if (share.slots > earlier_parts) return false;
    std::vector<std::byte> extra(bytes);
    if (Register(extra, {}, job.region) != MPRUD_OK) return false;
    job.extra_slot = std::move(extra);
    job.slot = job.extra_slot.data();
    region = job.region.get();
  }
  ++share.slots;
  job.operation.buffer = {job.slot, bytes, region};
  return true;
}

void Transport::Release(Job& job) {
  job.region.reset();
  Share& share = *job.share;
  if (std::byte* slot = std::exchange(job.slot, nullptr)) {
    --share.slots;
    if (std::exchange(job.extra_slot, {}).empty()) free_slots_.push_back(slot);
  }
  if (--share.jobs == 0 && share.owner == nullptr) shares_.erase(job.operation.connection);
  free_jobs_.PushFront(job);
}

void Transport::Post(Job& job) {
  if (has_stopped()) return Release(job);
  job.is_posted = true;
  Share& share = *job.share;
  if (share.backlog.empty()) {
    if (Start(job)) return;
    waiting_.PushBack(share);
  }
  share.backlog.PushBack(job);
}

bool Transport::IsAwaited(const mprud_region* region) const {
  for (const Share* share = waiting_.front(); share != nullptr; share = share->next) {
    for (const Job* job = share->backlog.front(); job != nullptr; job = job->next) {
      if (job->operation.buffer.region == region) return true;
    }
  }
  return false;
}

// False if it has to wait.
bool Transport::Start(Job& job) {
  const size_t held = job.share->started;
  const size_t free = kSharedStarts - std::min(started_, kSharedStarts);
  if (held == 0 ? started_ == kMaxStarted : !MayTake(held, free, kReservedStarts)) return false;
  const mprud_status status = mprud_post(queue_, &job.operation);
  if (status == MPRUD_ERR_FULL) return false;
  if (status == MPRUD_OK) {
    ++started_;
    ++job.share->started;
  } else {
    if (status != MPRUD_ERR_NOT_CONNECTED) Explain(status);
    job.refusal = status;
    refused_.PushBack(job);
  }
  has_new_work_ |= job.purpose != Job::Purpose::kUnhurried || !awaits_answer_;
  return true;
}

void Transport::PostSlots() {
  while (!unposted_slots_.empty()) {
    std::byte* slot = unposted_slots_.back();
    const mprud_operation receive = {.struct_size = sizeof receive,
                                     .kind = MPRUD_RECEIVE,
                                     .context = reinterpret_cast<uintptr_t>(slot),
                                     .buffer = {slot, kSlotBytes, slots_region_}};
    if (mprud_post(queue_, &receive) != MPRUD_OK) break;
    successors_[std::exchange(last_posted_, IndexOf(slot))] = slot;
    unposted_slots_.pop_back();
  }
}

void Transport::Resume() {
  while (!refused_.empty()) {
    Job& job = refused_.Pop();
    End(job, job.refusal);
  }
  // Each gets one turn, and the next call goes on where the room ran out.
  for (const Share* last = waiting_.back(); last != nullptr && started_ < kMaxStarted;) {
    Share& share = waiting_.Pop();
    StartBacklog(share);
    if (!share.backlog.empty()) waiting_.PushBack(share);
    if (&share == last) break;
  }
}

void Transport::StartBacklog(Share& share) {
  while (!share.backlog.empty()) {
    Job& job = share.backlog.Pop();
    if (!Start(job)) return share.backlog.PushFront(job);
  }
}

bool Transport::Progress(Program program) {
  turned_at_ = std::chrono::steady_clock::now();
  if (has_stopped()) {
    mprud_poll(idle_queue_, nullptr, 0, 0);  // If it fails, the endpoint itself has stopped.
    return false;
  }
  if (program == Program::kWaits) since_tick_ = program;
  bool happened = true;
  FinishOrStop([&] {
    Tick();
    happened = Work();
  });
  if (!happened && program == Program::kWaits && !recent_.empty()) WarmNextSlots();
  return happened;
}

void Transport::WarmNextSlots() {
  const std::byte* slot = last_filled_;
  for (const size_t length : recent_.Take()) {
    slot = successors_[IndexOf(slot)];
    PrefetchBytes(slot, length);
  }
}

size_t Transport::IndexOf(const std::byte* slot) const {
  return (slot - slots_.data()) / kSlotStride;
}

void Transport::Tick() {
  if (turned_at_ < next_tick_) return;
  next_tick_ = turned_at_ + kTick + kTickPerConnection * static_cast<int64_t>(connections());
  const Program program = std::exchange(since_tick_, Program::kIsElsewhere);
  for (const auto& [number, owner] : owners_) owner->OnTick(program);
}

[[gnu::always_inline]] inline bool Transport::Work() {
  std::array<mprud_event, 64> events;
  bool happened = false;
  for (int turn = 0; turn < kMaxTurns; ++turn) {
    has_new_work_ = awaits_answer_ = false;
    const int count = mprud_poll(queue_, events.data(), events.size(), 0);
    int dispatched = 0;
    while (dispatched < count && !TellsOfStop(events[dispatched])) Dispatch(events[dispatched++]);
    if (dispatched != count) {
      Stop(count < 0 ? mprud_last_error() : "memory ran out");
      return true;
    }
    if (count == 0 || unposted_slots_.size() >= kSlotsPostedTogether) PostSlots();
    Resume();
    std::erase_if(restless_, [](Owner* owner) { return !owner->OnTurn(); });
    happened |= count > 0;
    if (!has_new_work_ && count < std::ssize(events)) break;
  }
  return happened;
}

void Transport::Stop(const char* cause) {
  // Nothing here may need memory.
  std::array<char, 1024> text{};
  std::snprintf(text.data(), text.size(), "a libfabric domain has stopped: %s", cause);
  Complain(text.data());
  mprud_queue_destroy(std::exchange(queue_, nullptr));
  waiting_ = {};
  has_new_work_ = false;
  // A completion for which there is no memory is lost, but reading its queue then fails.
  const auto attempt = [](const auto& call) {
    Guarded([&] {
      call();
      return 0;
    });
  };
  // NOLINTNEXTLINE(modernize-loop-convert): owners may add jobs meanwhile.
  for (size_t i = 0; i < jobs_.size(); ++i) {
    if (jobs_[i].is_posted) attempt([&] { End(jobs_[i], MPRUD_ERR_DEVICE); });
  }
  for (const auto& numbered : owners_) {
    attempt([&] { numbered.second->OnStopped(MPRUD_ERR_DEVICE); });
  }
}

void Transport::Dispatch(const mprud_event& event) {
  switch (event.kind) {
    case MPRUD_RECEIVE:
    case MPRUD_NOTIFIED:
      return Deliver(event);
    case MPRUD_CONNECT_REQUEST:
      return Answer(event);
    case MPRUD_CONNECTED:
      return NoteAcceptance(event);
    case MPRUD_SEND:
    case MPRUD_WRITE:
    case MPRUD_READ: {
      Job& job = *reinterpret_cast<Job*>(event.context);
      --started_;
      --job.share->started;
      return End(job, event.status);
    }
    case MPRUD_CLOSED:
      return Close(event);
    default:
      return;
  }
}

void Transport::Answer(const mprud_event& request) {
  has_new_work_ = true;
  if (const uint32_t version = VersionIn(request); version != 0 && version != kProtocolVersion) {
    mprud_reject(endpoint(), request.connection, &kProtocolVersion, sizeof kProtocolVersion);
    return other_version_.Complain(DescribeVersion(version));
  }
  Greeting greeting = {.version = 0};
  if (request.length == sizeof greeting) std::memcpy(&greeting, request.data, sizeof greeting);
  const auto owner = owners_.find(static_cast<uint16_t>(greeting.to));
  if (greeting.version == kProtocolVersion && owner != owners_.end() &&
      owner->second->Admits(greeting.from)) {
    const uint32_t wishes = owner->second->wishes();
    const mprud_connection_options options = {.struct_size = sizeof options,
                                              .flags = kConnectionFlags,
                                              .private_data = &wishes,
                                              .private_length = sizeof wishes};
    const mprud_status status = mprud_accept(queue_, request.connection, &options);
    if (status == MPRUD_OK) {
      shares_[request.connection].owner = owner->second;
      return owner->second->OnAccepted(request.connection, greeting);
    }
    // Unless the caller has given up.
    if (status != MPRUD_ERR_NOT_CONNECTED) {
      failed_accept_.Complain(std::string("cannot accept a peer: ") + mprud_last_error());
    }
  }
  mprud_reject(endpoint(), request.connection, nullptr, 0);
}

void Transport::NoteAcceptance(const mprud_event& event) {
  uint32_t wishes = 0;
  const auto found = shares_.find(event.connection);
  if (event.length != sizeof wishes || found == shares_.end()) return;
  std::memcpy(&wishes, event.data, sizeof wishes);
  found->second.owner->OnWishes(event.connection, wishes);
}

void Transport::Close(const mprud_event& event) {
  const auto found = shares_.find(event.connection);
  if (found == shares_.end() || found->second.owner == nullptr) return;
  Share& share = found->second;
  share.cause = event.status != MPRUD_OK ? event.status : MPRUD_ERR_CANCELLED;
  while (!share.unexplained.empty()) End(share.unexplained.Pop(), share.cause);
  if (const uint32_t version = VersionIn(event); version != 0) Complain(DescribeVersion(version));
  Owner& owner = *std::exchange(share.owner, nullptr);
  if (share.jobs == 0) shares_.erase(found);
  owner.OnClosed(event);
}

void Transport::Deliver(const mprud_event& event) {
  auto* slot = reinterpret_cast<std::byte*>(event.context);
  unposted_slots_.push_back(slot);
  last_filled_ = slot;
  recent_.Add(std::min<size_t>(event.length, kSlotBytes));
  const auto found = shares_.find(event.connection);
  Owner* owner = found != shares_.end() ? found->second.owner : nullptr;
  if (owner == nullptr || event.status != MPRUD_OK) return;
  if (event.kind == MPRUD_NOTIFIED) {
    owner->OnNotified(event);
  } else {
    owner->OnMessage(event.connection, {slot, event.length});
  }
}

void Transport::End(Job& job, int status) {
  if (status == MPRUD_ERR_NOT_CONNECTED) {
    if (job.share->cause == MPRUD_OK) return job.share->unexplained.PushBack(job);
    status = job.share->cause;
  }
  job.is_posted = false;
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
