#include "tools/program/session.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/pages.h"
#include "backends/os/sleep.h"
#include "tools/program/session_meeting.h"
#include "tools/setup/exchange.h"
#include "tools/setup/running_clock.h"

namespace mprud::tool {
namespace {

// For the Reset to leave the device, and for the abort to run its course.
constexpr Duration kLeastFarewell = std::chrono::milliseconds(2);
constexpr Duration kLongestFarewell = std::chrono::milliseconds(200);

class OpenSession final : public Session {
 public:
  explicit OpenSession(setup::Link link) : link_(std::move(link)) {}
  ~OpenSession() override;

  Status Connect(setup::Channel& channel, const SessionOptions& options, const setup::Terms& terms);

  mprud_endpoint* endpoint() const override { return endpoint_.get(); }
  mprud_queue* queue() const override { return queue_; }
  mprud_connection connection() const override { return connection_; }
  Result<Buffer> Allocate(size_t bytes, uint32_t region_flags) override;
  size_t memory_left() const override {
    return setup::CounterOf(endpoint(), 0, "registrable_bytes");
  }
  std::span<const mprud_event> Turn(Time until) override;
  bool HasPeerEnded() override;
  void Wake() override {
    if (descriptor_ >= 0) mprud_queue_wake(queue_);
  }

  const std::string& device_name() const override { return link_.device_name; }
  const std::string& peer_name() const override { return peer_name_; }
  const std::vector<PathEnds>& paths() const override { return paths_; }
  const setup::Agreed& agreed() const override { return agreed_; }

 private:
  Status Open();

  // Destroyed in reverse: the endpoint, and then the memory that it may touch.
  std::unique_ptr<setup::Stream> lifeline_;
  std::vector<os::Pages> allocations_;
  setup::OwnedEndpoint endpoint_;

  setup::Link link_;
  setup::Agreed agreed_;
  mprud_queue* queue_ = nullptr;
  int descriptor_ = -1;  // Only in event mode.
  mprud_connection connection_ = 0;
  bool open_ = false;
  std::string peer_name_;
  std::vector<PathEnds> paths_;

  // A poll takes all that there are, so the connection's counters can still be read at its last.
  std::vector<mprud_event> events_ = std::vector<mprud_event>(setup::kOperations + 64);
  bool had_events_ = true;
};

Status OpenSession::Open() {
  Result<setup::OwnedEndpoint> opened = setup::OpenEndpoint(link_.device, agreed_);
  if (!opened.ok()) return opened.error();
  endpoint_ = *std::move(opened);
  Status status = setup::StatusOfCall(mprud_queue_open(endpoint(), setup::kOperations, &queue_));
  if (!status.ok() || !link_.device.can_sleep) return status;
  os::TightenTimers();
  return setup::StatusOfCall(mprud_queue_descriptor(queue_, &descriptor_));
}

Status OpenSession::Connect(setup::Channel& channel, const SessionOptions& options,
                            const setup::Terms& terms) {
  if (Status status = setup::RequireLivePath(link_); !status.ok()) return status;
  agreed_ = {.paths = static_cast<uint32_t>(link_.paths.size()),
             .mtu = link_.mtu,
             .placement = options.placement.value_or(terms.placement),
             .peer_timeout = PeerTimeoutOf(options, terms),
             .key = channel.ExportKey()};
  if (Status status = Open(); !status.ok()) return status;
  const auto connection = setup::Join(channel, link_, endpoint(), queue_, terms.nonce);
  if (!connection.ok()) return connection.error();
  connection_ = *connection;
  open_ = true;
  peer_name_ = os::FormatGid(channel.stream().remote());
  for (const setup::LinkPath& path : link_.paths) {
    paths_.push_back({os::FormatGid(path.local.gid), os::FormatGid(path.remote.gid)});
  }
  if (link_.is_direct) lifeline_ = channel.TakeStream();
  return {};
}

OpenSession::~OpenSession() {
  if (queue_ == nullptr) return;
  if (open_) mprud_abort(endpoint(), connection_);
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

Result<Session::Buffer> OpenSession::Allocate(size_t bytes, uint32_t region_flags) {
  // A device registers no empty region.
  Result<os::Pages> pages = os::Pages::Map(std::max<size_t>(bytes, 1));
  if (!pages.ok()) return pages.error();
  const std::span<std::byte> all = allocations_.emplace_back(*std::move(pages)).bytes();
  const mprud_region_options options{.struct_size = sizeof options, .flags = region_flags};
  Buffer buffer{all.first(bytes)};
  const Status status = setup::StatusOfCall(
      mprud_region_register(endpoint(), all.data(), all.size(), &options, &buffer.region));
  if (!status.ok()) return status.error();
  return buffer;
}

// It sleeps outside the poll, since a peer's write and a signal must end the sleep too.
std::span<const mprud_event> OpenSession::Turn(Time until) {
  if (!had_events_ && descriptor_ >= 0) {
    // A signal that comes just before the sleep does not end it, so no sleep is long.
    pollfd watched{descriptor_, POLLIN, 0};
    os::SleepOnEvents({&watched, 1}, std::min(until, os::Now() + setup::kLongestSleep));
  }
  const int polled = mprud_poll(queue_, events_.data(), static_cast<int>(events_.size()), 0);
  had_events_ = polled > 0;
  const auto is_foreign = [this](const mprud_event& event) {
    if (event.connection == connection_) {
      if (event.kind == MPRUD_CLOSED) open_ = false;
      return false;
    }
    if (event.kind == MPRUD_CONNECT_REQUEST) mprud_reject(endpoint(), event.connection, nullptr, 0);
    return true;
  };
  const auto first = events_.begin();
  return {first, std::remove_if(first, first + std::max(polled, 0), is_foreign)};
}

OnLink OpenInto(std::unique_ptr<Session>& opened, const SessionOptions& options) {
  return [&](setup::Channel& channel, const setup::Terms& terms, setup::Link link) {
    auto session = std::make_unique<OpenSession>(std::move(link));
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

Error Session::ServeAll(const SessionOptions& options, const std::string& command,
                        const std::function<Status(const std::string& details)>& vet,
                        const std::function<void(Session&)>& work) {
  std::unique_ptr<Session> session;
  const auto serve = [&] { work(*std::exchange(session, nullptr)); };
  return MeetClients(options, command, vet, OpenInto(session, options), serve).error();
}

}  // namespace mprud::tool
