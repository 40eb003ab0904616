#include "sim/fabric/tally.h"

#include <algorithm>
#include <utility>

#include "core/base/random.h"

namespace mprud::sim {
namespace {

constexpr uint64_t Join(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

// An empty optional is less than any value.
void KeepLongest(std::optional<Duration>& longest, std::optional<Duration> time) {
  longest = std::max(longest, time);
}

void JoinPairs(std::vector<uint64_t>& series) {
  for (size_t i = 1; i < series.size(); ++i) series[i / 2] += std::exchange(series[i], 0);
  series.resize((series.size() + 1) / 2);
}

}  // namespace

void Tally::Open(Picoseconds origin, std::vector<Outages> outages) {
  open_ = true;
  origin_ = origin;
  accounts_.reserve(outages.size());
  for (Outages& of_link : outages) {
    const Picoseconds next_down = of_link.NextDown(origin);
    accounts_.push_back({.outages = std::move(of_link), .next_down = next_down});
  }
}

void Tally::Record(Picoseconds now, uint32_t link, const Packet& packet, PacketEvent event) {
  if (!open_) return;
  AddToDigest(now, link, packet, event);
  LinkAccount& account = accounts_[link];
  LinkFigures& figures = account.figures;
  const uint32_t payload_bytes = packet.datagram.user_bytes;
  if (payload_bytes > 0 && !series_start_) series_start_ = now;

  switch (event) {
    case PacketEvent::kSent:
      ++packets_;
      payload_bytes_sent_ += payload_bytes;
      break;
    case PacketEvent::kMarked:
      ++figures.ecn_marks;
      break;
    case PacketEvent::kCarried:
      ++figures.packets;
      if (payload_bytes > 0) RecordPayloadCarried(now, account, packet.datagram);
      break;
    case PacketEvent::kBufferFull:
      ++figures.drops;
      ++figures.buffer_drops;
      break;
    case PacketEvent::kFoundDown:
      ++figures.drops;
      if (payload_bytes > 0) {
        KeepLongest(figures.failover, ToDuration(now - account.outages.DownSince(now)));
      }
      break;
    case PacketEvent::kLost:
    case PacketEvent::kNoRoute:
      ++figures.drops;
      break;
    case PacketEvent::kNicFull:
      ++figures.drops;
      ++figures.nic_drops;
      break;
  }
}

void Tally::RecordArrival(Picoseconds now, const Packet& packet, Arrival arrival) {
  if (!open_) return;
  digest_ = Mix(digest_ + static_cast<uint8_t>(arrival));
  const uint32_t bytes = packet.datagram.user_bytes;
  if (arrival != Arrival::kDelivered || bytes == 0 || !packet.counted) return;
  payload_bytes_arrived_ += bytes;
  AddToSeries(now, arrived_series_, bytes);
  if (Series* series = PathSeriesOf(packet)) AddToSeries(now, *series, bytes);
}

void Tally::RecordPause(Picoseconds now, uint32_t link, Picoseconds until) {
  if (!open_) return;
  digest_ = Mix(Mix(digest_ + static_cast<uint64_t>((until - origin_).count())) + link);
  LinkAccount& account = accounts_[link];
  if (account.paused_until <= now && until > now) ++account.figures.pauses;
  account.paused += until - std::max(now, account.paused_until);
  account.paused_until = until;
}

void Tally::RecordQueue(uint32_t link, uint64_t bytes) {
  if (!open_) return;
  uint64_t& peak = accounts_[link].figures.peak_queue_bytes;
  peak = std::max(peak, bytes);
}

void Tally::RecordCacheMiss(uint32_t link) {
  if (open_) ++accounts_[link].figures.cache_misses;
}

void Tally::AddToDigest(Picoseconds now, uint32_t link, const Packet& packet, PacketEvent event) {
  const Datagram& datagram = packet.datagram;
  const uint32_t flags = static_cast<uint32_t>(event) << 16 | uint32_t{datagram.corrupt} << 8 |
                         uint32_t{datagram.traffic_class};
  for (const uint64_t word : {static_cast<uint64_t>((now - origin_).count()), Join(link, flags),
                              Join(packet.source_ipv4, packet.destination_ipv4),
                              Join(datagram.source_queue_pair, datagram.destination_queue_pair),
                              Join(datagram.q_key, datagram.immediate),
                              Join(datagram.flow_label, datagram.sequence), packet.wire_bytes()}) {
    digest_ = Mix(digest_ + word);
  }
}

void Tally::RecordPayloadCarried(Picoseconds now, LinkAccount& account, const Datagram& datagram) {
  const uint32_t bytes = datagram.user_bytes;
  LinkFigures& figures = account.figures;
  figures.payload_bytes += bytes;

  // Of the repairs since payload last crossed, the first has waited longest. What a NIC held
  // through the outage is no sign that the transport has come back.
  if (account.next_down < now && !datagram.held) {
    KeepLongest(figures.reuse, ToDuration(now - account.outages.NextUp(account.next_down, now)));
    account.next_down = account.outages.NextDown(now);
  }

  AddToSeries(now, figures.payload_series, bytes);
}

// Null unless the packet has payload of a traced flow.
Tally::Series* Tally::PathSeriesOf(const Packet& packet) {
  for (const Source& source : packet.datagram.sources) {
    const Label& label = source.label;
    if ((label.user_payload || label.copied > 0) && label.flow < kTracedFlows) {
      auto& routes = path_series_[label.flow];
      const bool own = routes.size() < kMaxTracedRoutes || routes.contains(packet.forks);
      return &routes[own ? std::optional(packet.forks) : std::nullopt];
    }
  }
  return nullptr;
}

void Tally::AddToSeries(Picoseconds now, Series& series, uint32_t bytes) {
  const Picoseconds age = now - *series_start_;
  while (age >= series_step_ * int64_t{kMaxSeriesSteps}) DoubleSeriesStep();
  const auto step = static_cast<size_t>(age / series_step_);
  if (step >= series.size()) series.resize(step + 1);
  series[step] += bytes;
}

void Tally::DoubleSeriesStep() {
  series_step_ *= 2;
  for (LinkAccount& account : accounts_) JoinPairs(account.figures.payload_series);
  for (auto& routes : path_series_) {
    for (auto& [forks, series] : routes) JoinPairs(series);
  }
  JoinPairs(arrived_series_);
}

// Brings every series to the length of the longest.
void Tally::ListSeries(FabricFigures& all) const {
  all.series_steps = arrived_series_.size();
  for (const LinkFigures& link : all.links) {
    all.series_steps = std::max(all.series_steps, link.payload_series.size());
  }
  for (LinkFigures& link : all.links) {
    if (!link.payload_series.empty()) link.payload_series.resize(all.series_steps);
  }
  all.arrived_series = arrived_series_;
  all.arrived_series.resize(all.series_steps);
  for (uint32_t flow = 0; flow < kTracedFlows; ++flow) {
    for (const auto& [forks, series] : path_series_[flow]) {
      PathSeries path{.flow = flow, .payload_series = series};
      if (forks) path.forks.emplace(forks->links.begin(), forks->links.begin() + forks->count);
      path.payload_series.resize(all.series_steps);
      all.paths.push_back(std::move(path));
    }
  }
}

void Tally::ListOutages(Picoseconds now, const Outages& outages, LinkFigures& figures) const {
  for (Picoseconds from = outages.NextDown(origin_); from <= now && from < kForever;) {
    if (figures.down.size() == kMaxDownIntervals) {
      figures.down_truncated = true;
      return;
    }
    const Picoseconds until = outages.NextUp(from, now);
    figures.down.push_back({.from = ToDuration(from - origin_)});
    if (until > now) return;
    figures.down.back().until = ToDuration(until - origin_);
    from = outages.NextDown(until);
  }
}

FabricFigures Tally::Figures(Picoseconds now, size_t links) const {
  FabricFigures all{.series_start = ToDuration(series_start_.value_or(origin_) - origin_),
                    .series_step = ToDuration(series_step_),
                    .packets = packets_,
                    .payload_bytes_sent = payload_bytes_sent_,
                    .digest = digest_};
  for (const LinkAccount& account : accounts_) {
    LinkFigures& figures = all.links.emplace_back(account.figures);
    ListOutages(now, account.outages, figures);
    if (!figures.down.empty()) KeepLongest(figures.failover, Duration::zero());
    KeepLongest(all.failover, figures.failover);
    KeepLongest(all.reuse, figures.reuse);
    all.switch_drops += figures.buffer_drops;
    all.pauses += figures.pauses;
    all.cache_misses += figures.cache_misses;
    figures.paused = ToDuration(account.paused - (std::max(now, account.paused_until) - now));
  }
  all.links.resize(links);
  ListSeries(all);
  return all;
}

}  // namespace mprud::sim
