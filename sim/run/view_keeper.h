// Keeps what the transport says of one end's connections, which outlasts them.

#ifndef MPRUD_SIM_RUN_VIEW_KEEPER_H_
#define MPRUD_SIM_RUN_VIEW_KEEPER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "sim/run/host.h"
#include "sim/run/outcome.h"

namespace mprud::sim {

class ViewKeeper {
 public:
  explicit ViewKeeper(uint32_t flow) : is_detailed_(flow < kDetailedFlows) {}

  void OnNewConnection() { view_.paths.clear(); }

  void Inspect(const Host& host, const Transport& transport, ConnectionId id) {
    Result<ConnectionInfo> info = transport.Inspect(id);
    if (!info.ok()) return;
    for (uint32_t path = 0; path < std::min(info->paths.size(), view_.paths.size()); ++path) {
      const bool up = info->paths[path].up;
      if (up != view_.paths[path].up && host.timed() && view_.path_changes.size() < kMaxChanges) {
        view_.path_changes.push_back({.at = host.now() - host.origin(), .path = path, .up = up});
      }
    }
    view_.counters = info->counters;
    // A connection that is packed away has no paths to show.
    if (is_detailed_ && !info->paths.empty()) view_.paths = std::move(info->paths);
  }

  const TransportView& view() const { return view_; }

 private:
  static constexpr size_t kMaxChanges = 256;

  bool is_detailed_;
  TransportView view_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_VIEW_KEEPER_H_
