#include "backends/ibverbs/handle_cache.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <string>
#include <utility>

#include "backends/os/interfaces.h"

namespace mprud::ibverbs {
namespace {

using std::chrono::milliseconds;

constexpr uint8_t kHopLimit = 255;
constexpr uint32_t kFlowLabelMask = 0xfffff;
constexpr size_t kMaxIdlePlaces = 256;

// Doubles with each failure.
constexpr milliseconds kFirstRetry(10);
constexpr uint32_t kMaxDoublings = 5;

// Waiting for first handles draws on a store of patience, which fills at a small share of the time
// that passes. It is large until the device carries traffic, since nothing is held up until then.
constexpr uint64_t kSendsOfBusyDevice = 256;
constexpr milliseconds kQuietPatience(400);
constexpr milliseconds kBusyPatience(2);
constexpr int kPatienceShare = 32;
constexpr int kWaitsInPatience = 4;

// Anything else says that the path is dead, for now.
bool IsRefusal(int error) {
  return error == ENOMEM || error == ENOSPC || error == EINVAL || error == EPERM ||
         error == EACCES || error == EOPNOTSUPP;
}

// Of one place, while so many of a NIC's handles are taken. The last are kept for new peers.
size_t MostLabels(int64_t taken, int64_t limit) {
  if (limit <= 0 || 4 * taken < limit) return SIZE_MAX;
  if (2 * taken < limit) return 64;
  return 8 * taken < 7 * limit ? 8 : 1;
}

}  // namespace

HandleCache::Handle::Handle(HandleCache& cache, Place& place, uint32_t flow_label)
    : current_(place.newest), cache_(cache), place_(place), flow_label_(flow_label) {
  for (const Handle* other : place.handles) {
    if (other->flow_label_ == flow_label && other->settled()) current_ = other->current_;
  }
  place.handles.reserve(std::bit_ceil(place.handles.size() + 1));
  if (place.labels[flow_label]++ == 0) ++cache.usage_[cache.NicOf(place).index].labels;
  place.handles.push_back(this);
}

HandleCache::HandleCache(std::span<const Port> ports, size_t nics,
                         const os::TrafficClasses& classes, uint8_t service_level)
    : ports_(ports),
      classes_(classes),
      service_level_(service_level),
      usage_(nics),
      patience_(kQuietPatience),
      last_wait_(Clock::now()) {
  idle_.reserve(kMaxIdlePlaces + 1);
}

Result<std::unique_ptr<verbs::AddressHandle>> HandleCache::Create(const verbs::Route& route) {
  if (route.port >= ports_.size() || ports_[route.port].Find(route.source.gid) == nullptr) {
    return Error{Code::kInvalidArgument, "port " + std::to_string(route.port) + " has no address " +
                                             os::FormatGid(route.source.gid) +
                                             "; use one that the device lists"};
  }
  if (const Status status = os::CheckPriority(route); !status.ok()) return status.error();
  const Port& port = ports_[route.port];
  Collect();
  const Status room = MakeRoom(*port.nic);
  const Key key = KeyOf(route);
  if (!room.ok() && !places_.contains(key)) return room.error();
  const auto [entry, is_new] = places_.try_emplace(key, Place{key});
  Place& place = entry->second;
  if (place.handles.empty()) std::erase(idle_, &place);
  const uint32_t label = ChooseLabel(place, route.flow_label & kFlowLabelMask, room.ok());
  auto handle = std::make_unique<Handle>(*this, place, label);
  Resolve(place);
  if (is_new && place.ticket != 0) Await(place);
  if (handle->current() == nullptr && IsRefusal(place.error)) {
    return port.nic->Refusal("an address handle from " + os::FormatGid(key.source) + " to " +
                                 os::FormatGid(key.destination.gid),
                             place.error);
  }
  return {std::move(handle)};
}

HandleCache::Key HandleCache::KeyOf(const verbs::Route& route) const {
  Key key{route.port, route.source.gid, route.destination, classes_.Of(route.priority),
          route.priority};
  if (!ports_[route.port].is_infiniband) {
    key.destination.lid = 0;
    // It becomes the priority of a VLAN tag, which should name the same queue as the DSCP does.
    key.service_level = key.traffic_class >> 5;
  }
  if (route.priority == 0) key.service_level = service_level_;
  return key;
}

Status HandleCache::MakeRoom(const Nic& nic) {
  const Usage& usage = usage_[nic.index];
  const auto is_full = [&] {
    // Some drivers leave the limit at zero.
    return nic.limits.max_ah > 0 &&
           std::max(usage.labels, usage.nic_handles) >= static_cast<uint32_t>(nic.limits.max_ah);
  };
  Sweep();
  while (is_full() && !idle_.empty()) ForgetIdle(idle_.size() - 1);
  if (!is_full()) return {};
  return Error{Code::kDeviceFailure, "all " + std::to_string(nic.limits.max_ah) +
                                         " address handles of " + nic.name +
                                         " are in use; use fewer paths, or close connections"};
}

uint32_t HandleCache::ChooseLabel(Place& place, uint32_t wanted, bool has_room) {
  const Nic& nic = NicOf(place);
  const size_t most = has_room ? MostLabels(usage_[nic.index].labels, nic.limits.max_ah) : 1;
  if (place.labels.size() < most || place.labels.contains(wanted)) return wanted;
  const auto next = place.labels.upper_bound(place.last_shared);
  return place.last_shared = (next != place.labels.end() ? next : place.labels.begin())->first;
}

void HandleCache::Release(Handle& handle) {
  Place& place = handle.place_;
  if (const auto label = place.labels.find(handle.flow_label_); --label->second == 0) {
    place.labels.erase(label);
    --usage_[NicOf(place).index].labels;
  }
  std::erase(place.handles, &handle);
  if (!place.handles.empty()) return;
  // A first handle is still made, or a caller whose handles are all short-lived might never get
  // one.
  const bool awaits_first = place.newest == nullptr && place.ticket != 0 && place.failures == 0;
  if (!awaits_first) Cancel(place);
  if (place.newest == nullptr && !awaits_first) {
    places_.erase(Key(place.key));
    return;
  }
  idle_.push_back(&place);
  ForgetIdle(kMaxIdlePlaces);
}

void HandleCache::ForgetIdle(size_t keep) {
  for (; idle_.size() > keep; idle_.erase(idle_.begin())) {
    Cancel(*idle_.front());
    places_.erase(Key(idle_.front()->key));
  }
}

// Asks for the next handle that the place lacks.
void HandleCache::Resolve(Place& place) {
  const Port& port = ports_[place.key.port];
  const Port::Source& source = *port.Find(place.key.source);
  const auto wanting = std::ranges::find_if_not(place.handles, &Handle::settled);
  if (place.ticket != 0 || wanting == place.handles.end() || !port.up() || !source.present) return;
  const std::vector<const Port::Source*> stand_ins = port.StandIns(source);
  const GidEntry& from = stand_ins[place.made % stand_ins.size()]->entry;
  // InfiniBand gets a GRH too, because a receiver finds the sender's GID in it.
  Resolver::Job job{.ticket = ++last_ticket_,
                    .nic = port.nic,
                    .hop = {from.interface, from.gid, place.key.destination.gid},
                    .route = {.grh = {.dgid = std::bit_cast<ibv_gid>(place.key.destination.gid),
                                      .flow_label = (*wanting)->flow_label_,
                                      .sgid_index = static_cast<uint8_t>(from.index),
                                      .hop_limit = kHopLimit,
                                      .traffic_class = place.key.traffic_class},
                              .dlid = place.key.destination.lid,
                              .sl = place.key.service_level,
                              .is_global = 1,
                              .port_num = port.number},
                    .is_retry = place.failures > 0};
  if (job.is_retry) {
    job.not_before =
        Clock::now() + kFirstRetry * (1 << std::min(place.failures - 1, kMaxDoublings));
  }
  place.ticket = job.ticket;
  tickets_[job.ticket] = &place;
  resolver_.Submit(job);
}

void HandleCache::Cancel(Place& place) {
  if (place.ticket == 0) return;
  resolver_.Cancel(place.ticket);
  tickets_.erase(std::exchange(place.ticket, 0));
}

void HandleCache::Restart(Place& place) {
  Cancel(place);
  place.failures = 0;
  place.error = 0;
  Resolve(place);
}

void HandleCache::Await(const Place& place) {
  const Clock::duration most = sends_ < kSendsOfBusyDevice ? kQuietPatience : kBusyPatience;
  const Clock::time_point start = Clock::now();
  patience_ = std::min(patience_ + (start - last_wait_) / kPatienceShare, most);
  if (patience_.count() > 0) {
    resolver_.Await(place.ticket, start + std::min(patience_, most / kWaitsInPatience));
  }
  last_wait_ = Clock::now();
  patience_ -= last_wait_ - start;
  Collect();
}

void HandleCache::TakeOutcomes() {
  for (Resolver::Outcome& outcome : resolver_.TakeOutcomes()) {
    const auto ticket = tickets_.extract(outcome.ticket);
    if (ticket.empty()) continue;
    Place& place = *ticket.mapped();
    place.ticket = 0;
    if (outcome.handle != nullptr) {
      Install(place, outcome);
    } else {
      ++place.failures;
      place.error = outcome.error;
    }
    Resolve(place);
    // Other processes share the NIC's handles, so it may be full before our count says so.
    if (IsRefusal(place.error)) ForgetIdle(0);
  }
}

void HandleCache::Install(Place& place, Resolver::Outcome& outcome) {
  const uint32_t nic = NicOf(place).index;
  size_t all = 1;
  for (const Usage& usage : usage_) all += usage.nic_handles;
  retired_.reserve(std::bit_ceil(all));
  ++usage_[nic].nic_handles;
  ++place.made;
  place.failures = 0;
  place.error = 0;
  place.newest.reset(new NicHandle{std::move(outcome.handle), nic, outcome.flow_label},
                     [this](NicHandle* unused) {
                       retired_.emplace_back(unused);
                       Sweep();
                     });
  for (Handle* handle : place.handles) {
    if (!handle->settled()) handle->current_ = place.newest;
  }
}

void HandleCache::Rebuild(uint32_t port, const verbs::Gid& source) {
  const bool may_stand_in = ports_[port].nic->driver.entropy == Driver::Entropy::kNone;
  for (auto& [key, place] : places_) {
    if (key.port != port || (key.source != source && !may_stand_in)) continue;
    place.newest = nullptr;
    place.made = 0;
    for (Handle* handle : place.handles) handle->current_ = nullptr;
    Restart(place);
  }
}

void HandleCache::Retry(uint32_t port) {
  for (auto& [key, place] : places_) {
    if (key.port == port && (place.ticket == 0 || place.failures > 0)) Restart(place);
  }
}

void HandleCache::Sweep() {
  std::erase_if(retired_, [&](const std::unique_ptr<NicHandle>& handle) {
    if (handle->sends > 0) return false;
    --usage_[handle->nic].nic_handles;
    return true;
  });
}

}  // namespace mprud::ibverbs
