// Takes the few sockets that keep sending out of the device's epoll set, since the kernel calls
// into that for each datagram that leaves. No error goes unseen: it fails the socket's next send,
// and the socket goes back once it has rested for a tick, or before the device sleeps.

#ifndef MPRUD_BACKENDS_UDP_BUSY_SOURCES_H_
#define MPRUD_BACKENDS_UDP_BUSY_SOURCES_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "backends/udp/source_ports.h"

namespace mprud::udp {

class BusySources {
 public:
  void OnSent(const std::shared_ptr<SourcePort>& source) {
    if (++sends_ < kSendsInTick && source->is_watched()) return;
    auto place = std::ranges::find(entries_, source.get(), &Entry::name);
    if (place == entries_.end() || source->is_watched()) {
      if (place == entries_.end()) place = std::ranges::find(entries_, nullptr, &Entry::name);
      if (place == entries_.end() || !source->Unwatch()) return;
      *place = {source, source.get()};
    }
    place->has_sent = true;
  }

  void OnTick() { WatchIf(&Entry::TakeRest); }

  // False if the poller has refused one.
  bool WatchAll() {
    return WatchIf([](const Entry&) { return true; });
  }

 private:
  static constexpr uint32_t kSendsInTick = 64;

  struct Entry {
    bool TakeRest() { return !std::exchange(has_sent, false); }

    std::weak_ptr<SourcePort> source;
    const SourcePort* name = nullptr;
    bool has_sent = false;
  };

  template <typename Test>
  bool WatchIf(const Test& test) {
    sends_ = 0;
    bool is_done = true;
    for (Entry& entry : entries_) {
      if (entry.name == nullptr || !std::invoke(test, entry)) continue;
      const std::shared_ptr<SourcePort> source = entry.source.lock();
      if (source == nullptr || source->is_watched() || source->Watch(/*departures=*/false)) {
        entry = {};
      } else {
        is_done = false;
      }
    }
    return is_done;
  }

  std::array<Entry, 8> entries_;
  uint32_t sends_ = 0;  // Since the last tick or sleep.
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_BUSY_SOURCES_H_
