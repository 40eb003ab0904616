#include "tools/program/session.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/locked_memory.h"
#include "backends/os/pages.h"
#include "backends/os/sleep.h"
#include "frontends/c/pools.h"
#include "tools/program/session_meeting.h"
#include "tools/setup/exchange.h"
#include "tools/setup/running_clock.h"

namespace mprud::tool {
namespace {

// A peer on a core of its own has mostly answered by then.
constexpr Duration kSpinBeforeYield = std::chrono::microseconds(20);

// For the Reset to leave the device, and for the abort to run its course.
constexpr Duration kLeastFarewell = std::chrono::milliseconds(2);
constexpr Duration kLongestFarewell = std::chrono::milliseconds(200);

class OpenSession final : public Session {
 public:
  OpenSession(setup::Link link, bool can_sleep) : link_(std::move(link)), can_sleep_(can_sleep) {}
  ~OpenSession() override;

  Status Connect(setup::Channel& channel, const SessionOptions& options, const setup::Terms& terms);

  Endpoint& endpoint() override { return *endpoint_; }
  ConnectionId connection() const override { return connection_; }
  Result<Buffer> Allocate(size_t bytes) override;
  size_t memory_left() const override { return library::RoomToRegister(link_.pins, memlock_); }
  std::span<const Event> Turn(Time until) override;
  bool HasPeerEnded() override;
  void Wake() override {
    if (can_sleep_) bell_.Ring();
  }

  const std::string& device_name() const override { return link_.device_name; }
  const std::string& peer_name() const override { return peer_name_; }
  const std::vector<PathEnds>& paths() const override { return paths_; }
  const EndpointConfig& config() const override { return config_; }

 private:
  struct Allocation {
    os::Pages pages;
    std::unique_ptr<verbs::MemoryRegion> region;
  };

  void Sleep(Time until);
  void YieldIfIdle();

  // Destroyed in reverse: the endpoint, then the regions, then the device.
  std::unique_ptr<setup::Stream> lifeline_;
  setup::Link link_;
  std::vector<Allocation> allocations_;
  std::unique_ptr<Endpoint> endpoint_;

  bool can_sleep_;
  std::optional<size_t> memlock_ = os::RaiseMemlockLimit();
  EndpointConfig config_;
  ConnectionId connection_;
  bool open_ = false;
  std::string peer_name_;
  std::vector<PathEnds> paths_;
  os::Bell bell_;
  std::array<Event, 256> events_;
  bool had_events_ = true;
  std::tuple<Time, uint32_t, uint32_t> pulse_;  // Changes as datagrams come and go.
  Time now_;
  Time idle_since_;
};

Status OpenSession::Connect(setup::Channel& channel, const SessionOptions& options,
                            const setup::Terms& terms) {
  if (Status status = setup::RequireLivePath(link_); !status.ok()) return status;
  config_.paths = static_cast<uint32_t>(link_.paths.size());
  config_.mtu = link_.mtu;
  config_.idle_after = std::nullopt;  // Or the counters of its paths would be forgotten.
  config_.answers_first = true;
  config_.seed = setup::DrawSeed();
  config_.placement = options.placement.value_or(terms.placement);
  config_.peer_timeout = PeerTimeoutOf(options, terms);
  config_.connections = 8;
  auto endpoint = library::CreateWithinLimit(*link_.device, link_.pins, memlock_, 1, config_);
  if (!endpoint.ok()) return endpoint.error();
  endpoint_ = *std::move(endpoint);
  config_.mtu = endpoint_->address().mtu;

  const Result<ConnectionId> connection = setup::Join(channel, link_, *endpoint_, terms.nonce);
  if (!connection.ok()) return connection.error();
  connection_ = *connection;
  open_ = true;
  peer_name_ = os::FormatGid(channel.stream().remote());
  for (const setup::LinkPath& path : link_.paths) {
    paths_.push_back({os::FormatGid(path.local.gid), os::FormatGid(path.remote.gid)});
  }
  if (link_.is_direct) lifeline_ = channel.TakeStream();
  if (can_sleep_) os::TightenTimers();
  return {};
}

OpenSession::~OpenSession() {
  if (endpoint_ == nullptr) return;
  if (open_) static_cast<void>(endpoint_->Abort(connection_));
  setup::RunningClock clock;
  do {
    Turn(os::Now() + kLeastFarewell);
  } while (clock.Elapsed() < (open_ ? kLongestFarewell : kLeastFarewell));
}

// Only an orderly close counts. A reset may be a firewall's, which has tired of an idle connection.
bool OpenSession::HasPeerEnded() {
  if (lifeline_ == nullptr) return false;
  std::array<char, 64> dropped{};
  return !lifeline_->Read(dropped).has_value() && !lifeline_->failure();
}

Result<Session::Buffer> OpenSession::Allocate(size_t bytes) {
  // A device registers no empty region.
  Result<os::Pages> pages = os::Pages::Map(std::max<size_t>(bytes, 1));
  if (!pages.ok()) return pages.error();
  auto region = link_.device->Register(pages->bytes(), verbs::Access::kWritable);
  if (!region.ok()) return region.error();
  const Buffer buffer{pages->bytes().first(bytes), region->get()};
  allocations_.push_back({*std::move(pages), *std::move(region)});
  return buffer;
}

std::span<const Event> OpenSession::Turn(Time until) {
  if (!had_events_ && can_sleep_) Sleep(until);
  if (!had_events_ && !can_sleep_ && until > now_) YieldIfIdle();
  now_ = os::Now();
  endpoint_->Progress(now_);
  const size_t polled = endpoint_->Poll(events_);
  had_events_ = polled != 0;
  if (had_events_) idle_since_ = now_;
  size_t kept = 0;
  for (const Event& event : std::span(events_).first(polled)) {
    if (event.kind == Event::Kind::kConnectRequest) {
      static_cast<void>(endpoint_->Reject(event.connection));
    } else if (event.connection == connection_) {
      open_ = open_ && event.kind != Event::Kind::kClosed;
      events_[kept++] = event;
    }
  }
  return std::span(events_).first(kept);
}

void OpenSession::Sleep(Time until) {
  // A signal that comes just before the sleep does not end it, so no sleep is long.
  const Time now = os::Now();
  until = std::min({until, endpoint_->next_deadline(), now + setup::kLongestSleep});
  if (until <= now || !link_.device->Arm()) return;
  os::SleepOn(std::array{link_.device->descriptor(), bell_.descriptor()}, until);
  bell_.Silence();
}

// A yield can cost a whole time slice on a busy machine, so there is none while data moves.
void OpenSession::YieldIfIdle() {
  const Time deadline = endpoint_->next_deadline();
  const EndpointCounters counters = endpoint_->counters();
  const std::tuple pulse(deadline, counters.transmissions_in_flight, counters.slots_posted);
  if (std::exchange(pulse_, pulse) != pulse || deadline <= now_) idle_since_ = now_;
  if (now_ >= idle_since_ + kSpinBeforeYield) sched_yield();
}

OnLink OpenInto(std::unique_ptr<Session>& opened, const SessionOptions& options) {
  return [&](setup::Channel& channel, const setup::Terms& terms, setup::Link link) {
    auto session = std::make_unique<OpenSession>(std::move(link), options.device.can_sleep);
    Status status = session->Connect(channel, options, terms);
    if (status.ok()) opened = std::move(session);
    return status;
  };
}

}  // namespace

Result<std::unique_ptr<Session>> Session::Dial(const SessionOptions& options,
                                               const std::string& host, const Request& request) {
  std::unique_ptr<Session> session;
  const Status status = MeetServer(options, host, request, 0, OpenInto(session, options));
  if (!status.ok()) return status.error();
  return session;
}

Result<std::unique_ptr<Session>> Session::Serve(
    const SessionOptions& options, const std::string& command,
    const std::function<Status(const std::string& details)>& vet) {
  std::unique_ptr<Session> session;
  const Status status = MeetClients(options, command, vet, OpenInto(session, options));
  if (!status.ok()) return status.error();
  return session;
}

}  // namespace mprud::tool
