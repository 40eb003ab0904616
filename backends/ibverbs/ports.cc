#include "backends/ibverbs/ports.h"

#include <algorithm>

namespace mprud::ibverbs {
namespace {

std::vector<Port> LayOut(std::span<const Choice> choices, bool share) {
  std::vector<Port> ports;
  for (const Choice& choice : choices) {
    const PortState& state = choice.port.state;
    auto port = std::ranges::find_if(ports, [&](const Port& other) {
      return share && other.nic == choice.port.nic.get() && other.number == state.number;
    });
    if (port == ports.end()) {
      port = ports.insert(port, {choice.port.nic.get(), state.number, state.is_infiniband,
                                 state.active(), state.lid, choice.mtu, state.rate, state.mtu});
    }
    port->mtu = std::min(port->mtu, choice.mtu);
    port->sources.push_back({choice.entry});
    if (choice.interface) port->sources.back().prefix_bits = choice.interface->prefix_bits;
  }
  return ports;
}

bool KeepsOrder(std::span<const Port> ports, std::span<const Choice> choices) {
  for (size_t rank = 0, next = 0; next < choices.size(); ++rank) {
    for (const Port& port : ports) {
      if (rank >= port.sources.size()) continue;
      if (port.sources[rank].entry.gid != choices[next++].entry.gid) return false;
    }
  }
  return true;
}

// An address may be on several interfaces of a port; one that was made anew has another index.
const GidEntry* FindAgain(const GidEntry& old, std::span<const GidEntry> table) {
  const GidEntry* found = nullptr;
  for (const GidEntry& entry : table) {
    if (entry.gid != old.gid || entry.type != old.type) continue;
    if (entry.interface == old.interface) return &entry;
    if (found == nullptr) found = &entry;
  }
  return found;
}

}  // namespace

const Port::Source* Port::Find(const verbs::Gid& gid) const {
  const auto found = std::ranges::find(sources, gid, [](const Source& s) { return s.entry.gid; });
  return found == sources.end() ? nullptr : &*found;
}

std::vector<const Port::Source*> Port::StandIns(const Source& own) const {
  std::vector<const Source*> found = {&own};
  if (nic->driver.entropy != Driver::Entropy::kNone) return found;
  const size_t first = &own - sources.data();
  for (size_t i = 1; i < sources.size(); ++i) {
    const Source& other = sources[(first + i) % sources.size()];
    if (other.present && other.entry.interface == own.entry.interface &&
        os::InSubnet(other.entry.gid, own.entry.gid, own.prefix_bits)) {
      found.push_back(&other);
    }
  }
  return found;
}

std::vector<verbs::Gid> Port::Update(const PortState& state) {
  std::vector<verbs::Gid> changed;
  active = state.active();
  const bool new_lid = active && state.lid != lid;
  if (active) {
    lid = state.lid;
    rate = state.rate;
    link_mtu = state.mtu;
  }
  for (Source& source : sources) {
    const GidEntry* entry = FindAgain(source.entry, state.gids);
    const bool moved = entry != nullptr && (entry->index != source.entry.index ||
                                            entry->interface != source.entry.interface);
    if (new_lid || moved || source.present != (entry != nullptr)) {
      changed.push_back(source.entry.gid);
    }
    source.present = entry != nullptr;
    if (source.present) source.entry = *entry;
  }
  return changed;
}

bool Port::up() const {
  return active && !nic->dead && std::ranges::any_of(sources, &Source::present);
}

std::vector<Port> LayOutPorts(std::span<const Choice> choices, bool keep_order) {
  std::vector<Port> ports = LayOut(choices, true);
  return !keep_order || KeepsOrder(ports, choices) ? ports : LayOut(choices, false);
}

}  // namespace mprud::ibverbs
