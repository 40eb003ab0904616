#include "tools/program/doctor_rates.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <string>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/pages.h"
#include "tools/setup/codec.h"
#include "tools/setup/endpoint.h"
#include "tools/setup/running_clock.h"

namespace mprud::tool {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMessageBytes = size_t{1} << 20;
constexpr uint32_t kMessagesOpen = 32;
constexpr Duration kTimeForAll = milliseconds(1600);  // Of the paths, one way.
constexpr Duration kLongestStretch = milliseconds(100);
constexpr int kRoundTripsInStretch = 16;
constexpr Duration kLongestFarStretch = milliseconds(1000);
constexpr uint64_t kEnoughChunks = 16;
constexpr Duration kLongestWait = milliseconds(2000);  // For those.
constexpr Duration kLookInterval = milliseconds(1);

// One transfer. What arrives is thrown away, so all messages share one buffer.
class Trial {
 public:
  explicit Trial(setup::Channel& channel) : channel_(channel) {}

  Status Open(const setup::Link& link, uint64_t nonce);
  Result<WayRate> Send();
  Result<WayRate> Receive(Duration stretch);

 private:
  Status Turn(mprud_kind kind);
  uint64_t Count(const char* name) const {
    return setup::CounterOf(endpoint_.get(), connection_, name);
  }
  Result<uint64_t> CountArrivals(Duration stretch);

  setup::Channel& channel_;
  std::optional<os::Pages> pages_;
  setup::OwnedEndpoint endpoint_;
  mprud_queue* queue_ = nullptr;
  mprud_connection connection_ = 0;
  mprud_buffer buffer_{};
  uint32_t open_ = 0;
};

Status Trial::Open(const setup::Link& link, uint64_t nonce) {
  Result<setup::OwnedEndpoint> opened =
      setup::OpenEndpoint(link.device, {.paths = 1, .mtu = link.mtu, .key = channel_.ExportKey()});
  if (!opened.ok()) return opened.error();
  endpoint_ = *std::move(opened);
  Result<os::Pages> pages = os::Pages::Map(kMessageBytes);
  if (!pages.ok()) return pages.error();
  std::byte* const data = pages_.emplace(*std::move(pages)).bytes().data();
  buffer_ = {data, kMessageBytes};
  Status status = setup::StatusOfCall(mprud_queue_open(endpoint_.get(), 0, &queue_));
  if (!status.ok()) return status;
  status = setup::StatusOfCall(
      mprud_region_register(endpoint_.get(), data, kMessageBytes, nullptr, &buffer_.region));
  if (!status.ok()) return status;
  const Result<mprud_connection> joined =
      setup::Join(channel_, link, endpoint_.get(), queue_, nonce);
  if (!joined.ok()) return joined.error();
  connection_ = *joined;
  return {};
}

// A connection that fails carries nothing more, which the rate shows.
Status Trial::Turn(mprud_kind kind) {
  if (channel_.cancelled()) return setup::Cancellation();
  const mprud_operation operation{.struct_size = sizeof operation,
                                  .kind = static_cast<uint16_t>(kind),
                                  .connection = connection_,
                                  .buffer = buffer_};
  for (; open_ < kMessagesOpen; ++open_) {
    if (const mprud_status status = mprud_post(queue_, &operation)) {
      return setup::StatusOfCall(status);
    }
  }
  std::array<mprud_event, kMessagesOpen> events;  // NOLINT(*-member-init): the poll fills it.
  const int count = mprud_poll(queue_, events.data(), kMessagesOpen,
                               kLookInterval / std::chrono::microseconds(1));
  for (int i = 0; i < count; ++i) {
    if (events[i].kind == kind && events[i].status == MPRUD_OK) --open_;
  }
  return setup::StatusOfCall(count);
}

Result<WayRate> Trial::Send() {
  setup::RunningClock clock;
  Result<std::optional<std::string>> frame = std::optional<std::string>();
  while (frame.ok() && !frame->has_value()) {
    if (const Status status = Turn(MPRUD_SEND); !status.ok()) return status.error();
    if (clock.Elapsed() > channel_.patience().step) {
      return channel_.Blame(Code::kPeerTimeout, "did not finish a measurement in time");
    }
    frame = channel_.Poll(setup::Kind::kFinding);
  }
  if (!frame.ok()) return frame.error();
  WayRate rate;
  setup::Reader reader(**frame);
  reader(rate.bits_per_second);
  if (!reader.Finish()) return channel_.Blame(Code::kProtocolError, "sent a rate that is none");
  const uint64_t of_hosts = Count("limited_by_sender_ns") + Count("limited_by_receiver_ns") +
                            Count("limited_by_sender_cpu_ns") + Count("limited_by_receiver_cpu_ns");
  const uint64_t of_network = Count("limited_by_window_ns") + Count("limited_by_grants_ns") +
                              Count("limited_by_loss_ns") + Count("limited_by_link_ns");
  rate.is_of_hosts = of_hosts > of_network;
  channel_.Send(setup::Kind::kFinding, rate.is_of_hosts ? "hosts" : "path");
  return rate;
}

// Bits a second, over one stretch.
Result<uint64_t> Trial::CountArrivals(Duration stretch) {
  const auto chunks = [this] { return Count("chunks_in_place") + Count("chunks_copied"); };
  const uint64_t before = chunks();
  const Time start = os::Now();
  Duration elapsed{};
  while (elapsed < (chunks() - before < kEnoughChunks ? kLongestWait : stretch)) {
    if (const Status status = Turn(MPRUD_RECEIVE); !status.ok()) return status.error();
    elapsed = os::Now() - start;
  }
  return static_cast<uint64_t>(static_cast<double>((chunks() - before) * Count("mtu")) * 8e9 /
                               Nanoseconds(elapsed));
}

// The first stretch lets the window grow, and uses up any burst that a shaper allows.
Result<WayRate> Trial::Receive(Duration stretch) {
  WayRate rate;
  for (const bool counts : {false, true, true}) {
    const Result<uint64_t> arrived = CountArrivals(stretch);
    if (!arrived.ok()) return arrived.error();
    if (counts) rate.bits_per_second = std::max(rate.bits_per_second, *arrived);
  }
  setup::Writer writer;
  writer(rate.bits_per_second);
  channel_.Send(setup::Kind::kFinding, writer.Finish());
  const Result<std::string> limit = channel_.Receive(setup::Kind::kFinding);
  if (!limit.ok()) return limit.error();
  rate.is_of_hosts = *limit == "hosts";
  return rate;
}

setup::Link LinkOfOne(const setup::Link& link, const setup::LinkPath& path) {
  setup::Link one = link;
  one.paths = {path};
  one.device.addresses = {path.local.gid};
  one.device.can_sleep = true;
  one.mtu =
      link.backend == backends::Backend::kRdma ? std::bit_floor(path.largest()) : path.largest();
  return one;
}

Error OfPath(size_t number, const setup::LinkPath& path, const Error& error) {
  return {error.code,
          fmt::format("path {}, from {} to {}, answered its probes, but its rate could not be "
                      "measured: {}",
                      number, os::FormatGid(path.local.gid), os::FormatGid(path.remote.gid),
                      error.message)};
}

}  // namespace

Result<std::vector<std::optional<PathRate>>> MeasureRates(setup::Channel& channel,
                                                          const setup::Link& link, uint64_t nonce) {
  std::string sound;
  for (const setup::LinkPath& path : link.paths) {
    sound += path.largest() != 0 && 4 * path.out.lost < path.out.samples ? 'y' : 'n';
  }
  channel.Send(setup::Kind::kFinding, sound);
  const Result<std::string> peers = channel.Receive(setup::Kind::kFinding);
  if (!peers.ok()) return peers.error();
  if (peers->size() != sound.size()) {
    return channel.Blame(Code::kProtocolError, "spoke of another number of paths");
  }
  std::vector<std::optional<PathRate>> rates(link.paths.size());
  for (size_t i = 0; i < rates.size(); ++i) {
    if (sound[i] != 'y' || (*peers)[i] != 'y') continue;
    const Duration round_trip = link.paths[i].out.round_trip.value_or(Duration{});
    const Duration stretch =
        std::max(std::min(kLongestStretch, kTimeForAll / static_cast<int>(rates.size())) / 3,
                 std::min(kRoundTripsInStretch * round_trip, kLongestFarStretch));
    PathRate& rate = rates[i].emplace();
    for (const setup::Role sender : {setup::Role::kClient, setup::Role::kServer}) {
      Trial trial(channel);
      const Status opened = trial.Open(LinkOfOne(link, link.paths[i]), ++nonce);
      if (!opened.ok()) return OfPath(i, link.paths[i], opened.error());
      const bool sends = sender == channel.role();
      const Result<WayRate> way = sends ? trial.Send() : trial.Receive(stretch);
      if (!way.ok()) return OfPath(i, link.paths[i], way.error());
      (sends ? rate.out : rate.in) = *way;
    }
  }
  return rates;
}

}  // namespace mprud::tool
