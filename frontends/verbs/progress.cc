// The half of the adapter that does the transport's work, and decides which thread is to do it.

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>

#include "frontends/verbs/adapter.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

// ibv_get_cq_event() works this long before it sleeps, and on while messages are under way.
constexpr std::chrono::microseconds kTimeToSpin{100};
constexpr std::chrono::milliseconds kLongestSpin{2};

uint64_t CountChunks(mprud_endpoint* endpoint) {
  uint64_t in_place = 0;
  uint64_t copied = 0;
  mprud_counter(endpoint, 0, "chunks_in_place", &in_place);
  mprud_counter(endpoint, 0, "chunks_copied", &copied);
  return in_place + copied;
}

int MillisecondsUntil(Clock::time_point time) {
  if (time == kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now());
  return static_cast<int>(std::max<int64_t>(left.count(), 0));
}

}  // namespace

// While there are completions it does no work, so that what the program posts for them leaves
// together.
int Adapter::Poll(CompletionQueue& queue, std::span<ibv_wc> out) {
  int count = 0;
  {
    const Attention::Visit visit(attention_);
    const Lock lock(mutex_);
    count = queue.Poll(out);
    if (count == 0) {
      Pump();
      count = queue.Poll(out);
    }
  }
  attention_.YieldIfIdle(count > 0);
  return count;
}

int Adapter::Take(CompletionQueue& queue, std::span<ibv_wc> out) {
  const Lock lock(mutex_);
  return queue.Poll(out);
}

// The first send leaves at once. Those that follow it leave together, at the next turn. Datagrams
// complete at once, so their sender's polls never work.
int Adapter::Post(QueuePair& queue_pair, ibv_send_wr* first, ibv_send_wr** bad, Posting posting) {
  const Attention::Visit visit(attention_);
  const Lock lock(mutex_);
  const int error = queue_pair.Post(first, bad, posting);
  if (!has_sent_ || queue_pair.is_datagram()) Pump();
  has_sent_ = true;
  return error == 0 ? 0 : errno = error;
}

void Adapter::Arm(CompletionQueue& queue) {
  const Lock lock(mutex_);
  queue.Arm();
  if (queue.channel != nullptr && !static_cast<Channel*>(queue.channel)->is_attended) ExpectSleep();
}

void Adapter::ExpectSleep() {
  expects_sleep_ = true;
  if (napping_) hub_.alarm.Ring();
}

CompletionQueue* Adapter::AwaitEvent(Channel& channel) {
  pthread_testcancel();
  if (CompletionQueue* queue = WorkForEvent(channel)) return queue;
  while (channel.bell().Await()) {
    const Lock lock(mutex_);
    if (CompletionQueue* queue = channel.Take()) return queue;
  }
  return nullptr;
}

CompletionQueue* Adapter::WorkForEvent(Channel& channel) {
  std::optional<Attention::Visit> visit(std::in_place, attention_);
  Lock lock(mutex_);
  if (CompletionQueue* queue = channel.Take()) return queue;
  if ((fcntl(channel.fd, F_GETFL) & O_NONBLOCK) != 0) return nullptr;
  channel.is_attended = true;
  channel.Hush();
  channel.AnnounceOverlooked();
  const Clock::time_point start = Clock::now();
  for (Clock::time_point limit = start + kTimeToSpin; limit < start + kLongestSpin;) {
    channel.Hush();
    Pump();
    CompletionQueue* queue = channel.Take();
    lock.unlock();
    visit.reset();
    attention_.YieldIfIdle(queue != nullptr);
    if (queue != nullptr) return queue;
    visit.emplace(attention_);
    lock.lock();
    if (Clock::now() < limit) continue;
    const uint64_t chunks = CountChunks(hub_.endpoint);
    if (std::exchange(chunks_, chunks) == chunks && hub_.open_sends == 0) break;
    limit += kTimeToSpin;
  }
  channel.is_attended = false;
  ExpectSleep();
  return nullptr;
}

// One turn. The next would send the acknowledgements that are to leave behind the program's answer.
void Adapter::Pump() {
  if (has_stopped_) return;
  has_sent_ = false;
  std::array<mprud_event, 32> events;
  bool any = false;
  int count = 0;
  do {
    count = mprud_poll(hub_.queue, events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) Dispatch(events[i]);
    any = any || count != 0;
  } while (count == std::ssize(events));
  if (count < 0) OnStopped();
  if (any) pumped_.notify_all();
}

void Adapter::Dispatch(const mprud_event& event) {
  if (event.kind == MPRUD_CONNECT_REQUEST) return OnCall(event);
  if (Datagrams::Owns(event)) {
    return hub_.datagrams.OnEvent(event, [this](const Datagram& datagram) {
      if (QueuePair* queue_pair = Find(datagram.to)) queue_pair->OnDatagram(datagram);
    });
  }
  if (event.kind < MPRUD_CONNECT_REQUEST) return OnRequestEnded(event);
  if (QueuePair* queue_pair = Find(static_cast<uint32_t>(event.context))) {
    queue_pair->OnEvent(event);
  }
}

void Adapter::OnRequestEnded(const mprud_event& event) {
  Request& request = Request::Of(event);
  SharedQueue* shared = FindShared(request.number());
  if (shared == nullptr) return Find(request.number())->OnEvent(event);
  const auto found = hub_.takers.find(event.connection);
  QueuePair* taker = found != hub_.takers.end() ? Find(found->second) : nullptr;
  if (taker == nullptr || taker->is_discarded()) {
    shared->OnEvent(event, /*is_wanted=*/false);
  } else if (shared->OnEvent(event, /*is_wanted=*/true)) {
    taker->OnSharedReceive(request);
  }
}

void Adapter::OnCall(const mprud_event& event) {
  const std::optional<Call> call = Call::Of(event);
  if (call && call->kind == Call::kDatagrams && hub_.datagrams.Accept(event.connection)) return;
  QueuePair* queue_pair = call ? Find(call->to) : nullptr;
  if (queue_pair == nullptr) {
    return Decline(hub_.endpoint, event.connection, call, Standing::kGone, 0);
  }
  queue_pair->link().OnCall(event.connection, *call);
  queue_pair->Advance();
}

void Adapter::OnStopped() {
  has_stopped_ = true;
  const Line cause("{}", mprud_last_error());
  Say(cause);
  for (auto& [number, queue_pair] : queue_pairs_) {
    queue_pair->link().Lose(cause);
    queue_pair->Advance();
  }
}

void Adapter::Serve() {
  pthread_setname_np(pthread_self(), "mprud-verbs");
  Lock lock(mutex_);
  while (!stopping_) {
    // Events first, since this process may have been stopped while they came in time. One turn
    // only: a program that spins on memory then has a moment to answer before the acknowledgement.
    Pump();
    const Clock::time_point now = Clock::now();
    if (now >= hub_.next_tick) {
      hub_.next_tick = kNever;
      for (auto& [number, queue_pair] : queue_pairs_) {
        queue_pair->link().Tick(now);
        queue_pair->Advance();
      }
      pumped_.notify_all();
    }
    hub_.alarm.Clear();
    if (std::exchange(expects_sleep_, false)) attention_.Forget(now);
    const bool naps = napping_ = attention_.IsSteady(now) && sleepers_ == 0;
    const int descriptor = Watch(!naps && !has_stopped_);
    Clock::time_point until = hub_.next_tick;
    if (descriptor < 0 && !naps && !has_stopped_) until = std::min(until, now + Attention::kNap);
    lock.unlock();
    Sleep(descriptor, naps, until);
    lock.lock();
  }
}

// A descriptor that is readable whenever the endpoint needs a turn, or a negative number. While a
// queue has one, posts and polls make system calls to keep it true. So it has a queue of its own.
int Adapter::Watch(bool wanted) {
  int descriptor = -1;
  if (!wanted) {
    mprud_queue_close(std::exchange(watched_, nullptr));
  } else if (watched_ != nullptr || mprud_queue_open(hub_.endpoint, 1, &watched_) == MPRUD_OK) {
    mprud_queue_descriptor(watched_, &descriptor);
  }
  return descriptor;
}

// Between naps it does not take the lock, which a program that polls nearly always holds.
void Adapter::Sleep(int descriptor, bool naps, Clock::time_point until) {
  std::array<pollfd, 2> awaited{{{hub_.alarm.descriptor(), POLLIN}, {descriptor, POLLIN}}};
  int ready = 0;
  Clock::time_point now;
  do {
    const int timeout_ms =
        naps ? static_cast<int>(Attention::kNap.count()) : MillisecondsUntil(until);
    ready = poll(awaited.data(), awaited.size(), timeout_ms);
    now = Clock::now();
  } while (naps && ready == 0 && now < until && attention_.IsSteady(now));
  if (ready < 0 && errno != EINTR) {
    FailWithErrno("cannot wait for events");
    std::this_thread::sleep_for(Attention::kNap);
  }
}

}  // namespace mprud::preload
