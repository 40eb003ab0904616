#include "sim/fabric/link_faults.h"

#include <algorithm>
#include <optional>
#include <ratio>

#include "sim/fabric/streams.h"

namespace mprud::sim {

TimeSpan SpanOf(const FaultSpec& spec, Picoseconds origin) {
  return {origin + ToPicoseconds(spec.at),
          spec.until ? origin + ToPicoseconds(*spec.until) : kForever};
}

void LinkFaults::Add(const FaultSpec& spec, Picoseconds origin, uint64_t seed) {
  const TimeSpan span = SpanOf(spec, origin);
  if (spec.kind == FaultKind::kDown) {
    outages_.Add(span, Picoseconds::zero());
  } else if (spec.kind == FaultKind::kFlap) {
    outages_.Add(span, ToPicoseconds(spec.period), spec.duty);
  } else if (spec.kind == FaultKind::kRate) {
    rate_faults_.push_back({span, spec.rate});
  } else {
    // Not named by its place in the scenario, so that taking other faults out of a failing
    // scenario leaves this one's draws as they were.
    const uint64_t earlier = std::ranges::count(packet_faults_, spec.kind, &PacketFault::kind);
    const uint64_t instance = earlier << 8 | static_cast<uint8_t>(spec.kind);
    packet_faults_.push_back({.kind = spec.kind,
                              .span = span,
                              .probability = spec.probability,
                              .delay = ToPicoseconds(spec.delay),
                              .mtu = spec.mtu,
                              .random = Random(StreamSeed(seed, Stream::kFault, link_, instance)),
                              .packets = spec.packets});
    std::ranges::sort(packet_faults_.back().packets);
  }
}

Fate LinkFaults::Judge(Picoseconds now, uint64_t payload_bytes) {
  Fate fate{.delay = DelayAt(now)};
  for (PacketFault& fault : packet_faults_) {
    if (!fault.span.Contains(now)) continue;
    if (fault.kind == FaultKind::kDrop) {
      fate.lost |= std::ranges::binary_search(fault.packets, ++fault.packets_seen);
    } else if (fault.kind == FaultKind::kMtu) {
      fate.lost |= payload_bytes > fault.mtu;
    } else if (fault.kind != FaultKind::kDelay && fault.random.Chance(fault.probability)) {
      fate.lost |= fault.kind == FaultKind::kLoss;
      fate.corrupt |= fault.kind == FaultKind::kCorrupt;
      fate.mangled |= fault.kind == FaultKind::kMangle;
      if (fault.kind == FaultKind::kDuplicate) ++fate.duplicates;
      if (fault.kind == FaultKind::kReorder) {
        fate.hold = std::min(fate.hold + fault.delay, kForever);
      }
    }
  }
  return fate;
}

Picoseconds LinkFaults::DelayAt(Picoseconds time) const {
  Picoseconds delay{};
  for (const PacketFault& fault : packet_faults_) {
    if (fault.kind == FaultKind::kDelay && fault.span.Contains(time)) {
      delay = std::min(delay + fault.delay, kForever);
    }
  }
  return delay;
}

Picoseconds LinkFaults::EndOfTransmission(Picoseconds start, uint64_t bytes) const {
  // In these units, a rate in bits per second is the work done in one picosecond.
  uint64_t work = bytes * 8 * std::pico::den;
  for (Picoseconds time = start; time < kForever;) {
    std::optional<Rate> slowest;
    Picoseconds change = kForever;
    for (const auto& [span, rate] : rate_faults_) {
      if (span.Contains(time)) slowest = std::min(slowest.value_or(rate), rate);
      if (time < span.until) change = std::min(change, time < span.from ? span.from : span.until);
    }
    const uint64_t speed = slowest.value_or(rate_).bits_per_second;
    if (speed > 0) {
      const Picoseconds needed(static_cast<int64_t>((work - 1) / speed + 1));
      if (time + needed <= change) return time + needed;
    }
    work -= speed * static_cast<uint64_t>((change - time).count());
    time = change;
  }
  return kForever;
}

}  // namespace mprud::sim
