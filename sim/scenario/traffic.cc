#include "sim/scenario/traffic.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>

namespace mprud::sim {
namespace {

// Every order in which no host keeps its place is as likely. A try succeeds once in three or
// better.
std::vector<uint32_t> Derange(uint32_t hosts, Random& random) {
  std::vector<uint32_t> order(hosts);
  for (bool deranged = false; !deranged;) {
    std::iota(order.begin(), order.end(), 0);
    deranged = true;
    for (uint32_t host = 0; host < hosts && deranged; ++host) {
      std::swap(order[host], order[host + random.Below(hosts - host)]);
      deranged = order[host] != host;
    }
  }
  return order;
}

uint64_t DrawBytes(const std::vector<SizePoint>& sizes, Random& random) {
  const double share = random.Fraction();
  const auto above = std::ranges::upper_bound(sizes, share, {}, &SizePoint::share);
  double bytes = above->bytes;
  if (above != sizes.begin()) {
    const SizePoint& below = *std::prev(above);
    bytes = std::lerp(below.bytes, bytes, (share - below.share) / (above->share - below.share));
  }
  return std::max<uint64_t>(1, std::llround(bytes));
}

// By host, in flows a nanosecond.
std::vector<double> ArrivalRates(const Arrivals& arrivals, const Topology& topology) {
  const double flow_bits = 8 * std::max(1.0, MeanBytes(arrivals.sizes));
  std::vector<double> rates(topology.hosts);
  for (const Link& link : topology.links) {
    if (link.from >= topology.hosts || link.is_inside) continue;
    rates[link.from] +=
        arrivals.load * static_cast<double>(link.rate.bits_per_second) / 1e9 / flow_bits;
  }
  return rates;
}

}  // namespace

uint64_t CountFlows(TrafficPattern pattern, uint64_t hosts) {
  if (pattern == TrafficPattern::kAllToAll) return hosts * (hosts - 1);
  return pattern == TrafficPattern::kIncast ? hosts - 1 : hosts;
}

std::vector<FlowSpec> ExpandPattern(TrafficPattern pattern, const FlowSpec& model, uint32_t hosts,
                                    Random& random) {
  std::vector<FlowSpec> flows;
  const auto add = [&](uint32_t from, uint32_t to) {
    FlowSpec& flow = flows.emplace_back(model);
    flow.from = from;
    flow.to = to;
  };
  std::vector<uint32_t> partners;
  if (pattern == TrafficPattern::kPermutation) partners = Derange(hosts, random);
  for (uint32_t host = 0; host < hosts; ++host) {
    switch (pattern) {
      case TrafficPattern::kPermutation:
        add(host, partners[host]);
        break;
      case TrafficPattern::kAllToAll:
        for (uint32_t step = 1; step < hosts; ++step) add(host, (host + step) % hosts);
        break;
      case TrafficPattern::kRing:
        add(host, (host + 1) % hosts);
        break;
      case TrafficPattern::kIncast:
        if (host != model.to) add(host, model.to);
        break;
    }
  }
  return flows;
}

double MeanBytes(const std::vector<SizePoint>& sizes) {
  double mean = sizes.front().bytes * sizes.front().share;
  for (size_t i = 1; i < sizes.size(); ++i) {
    mean += (sizes[i - 1].bytes + sizes[i].bytes) / 2 * (sizes[i].share - sizes[i - 1].share);
  }
  return mean;
}

double ExpectedFlows(const Arrivals& arrivals, const Topology& topology) {
  const std::vector<double> rates = ArrivalRates(arrivals, topology);
  return std::accumulate(rates.begin(), rates.end(), 0.0) *
         static_cast<double>(arrivals.duration.count());
}

std::vector<FlowSpec> ExpandArrivals(const Arrivals& arrivals, const FlowSpec& model,
                                     const Topology& topology, Random& random) {
  const std::vector<double> rates = ArrivalRates(arrivals, topology);
  const auto end = static_cast<double>(arrivals.duration.count());
  std::vector<FlowSpec> flows;
  for (uint32_t host = 0; host < topology.hosts; ++host) {
    // With a stream for each host, a longer duration only adds flows to those of a shorter one.
    Random stream(random.Next());
    const auto gap = [&] { return -std::log1p(-stream.Fraction()) / rates[host]; };
    double time = gap();
    while (time < end) {
      FlowSpec& flow = flows.emplace_back(model);
      flow.from = host;
      flow.to =
          static_cast<uint32_t>((host + 1 + stream.Below(topology.hosts - 1)) % topology.hosts);
      flow.sizes = {DrawBytes(arrivals.sizes, stream)};
      flow.start += Duration(static_cast<int64_t>(time));
      time += gap();
    }
  }
  std::ranges::stable_sort(flows, {}, &FlowSpec::start);
  return flows;
}

}  // namespace mprud::sim
