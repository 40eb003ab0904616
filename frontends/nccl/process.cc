#include "frontends/nccl/plugin.h"

namespace mprud::nccl {

// It is never destroyed, since NCCL's threads may still run while the process exits.
Plugin& PluginOfProcess() {
  static auto* plugin = new Plugin;
  return *plugin;
}

namespace {

[[gnu::destructor]] void AppendCountersAtExit() { PluginOfProcess().AppendCounters(); }

}  // namespace

}  // namespace mprud::nccl
