// The topologies of HPCC, ConWeave and astra-sim: three counts, the ids of the switches, then a row
// for each cable. Prose may follow. Those of SimAI have a longer header, and list first the
// switches that are inside servers.

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/text/quantity.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

class GraphReader {
 public:
  explicit GraphReader(DataFile& file) : file_(file), header_(file.origin()) {}

  Topology Read() {
    const bool has_servers = file_.size() >= 5;
    if (!(has_servers
              ? file_.CheckSize(6, "NODES GPUS_PER_SERVER NVSWITCHES SWITCHES LINKS GPU_TYPE")
              : file_.CheckSize(3, "NODES SWITCHES LINKS"))) {
      return {};
    }
    nodes_.resize(file_.Cell(0, "nodes").Count32(2, kMaxScenarioHosts + kMaxSwitches));
    uint32_t inside = 0;
    if (has_servers) {
      file_.Cell(1, "GPUs of a server").Count32(1, kMaxScenarioHosts);
      inside = file_.Cell(2, "NVSwitches").Count32(0, kMaxSwitches);
    }
    const size_t column = has_servers ? 3 : 1;
    const uint32_t switches = file_.Cell(column, "switches").Count32(0, kMaxSwitches - inside);
    const uint32_t cables = file_.Cell(column + 1, "links").Count32(1, kMaxCables);
    file_.NextRow();
    ReadSwitches(inside + switches, inside);
    ReadCables(cables);
    if (!file_.failed()) NumberNodes();
    if (!file_.failed()) CheckConnected();
    return graph_;
  }

 private:
  struct Node {
    bool is_switch = false;
    bool is_inside = false;
    std::optional<Origin> cable;  // A host's first.
    uint32_t number = 0;          // In the graph.
  };

  uint32_t ReadId(size_t column, std::string_view name) {
    return file_.Cell(column, name).Count32(0, static_cast<uint32_t>(nodes_.size() - 1));
  }

  // The ids may take several lines; the first cable shows by the unit of its rate.
  bool AtSwitchIds() const {
    return file_.has_row() && (file_.Keyword(2).empty() || file_.Number(2));
  }

  void ReadSwitches(uint32_t declared, uint32_t inside) {
    uint32_t found = 0;
    Origin last = header_;
    for (; found < declared && AtSwitchIds(); file_.NextRow()) {
      last = file_.origin();
      for (size_t column = 0; column < file_.size() && !file_.failed(); ++column, ++found) {
        const uint32_t id = ReadId(column, "switch");
        if (nodes_[id].is_switch) {
          file_.Fail(fmt::format("switch {} is listed twice; keep one", id));
        }
        nodes_[id].is_switch = true;
        nodes_[id].is_inside = found < inside;
      }
    }
    if (found == declared) return;
    if (found < declared && file_.has_separators()) {
      if (found == 0) ++last.line;
      file_.FailAt(last, fmt::format("a cell is empty: the header declares {} switches, but this "
                                     "line lists {}; fill it in, or correct the header",
                                     declared, found));
    }
    file_.FailAt(header_, fmt::format("the header declares {} switches, but the next line lists "
                                      "{}; correct one of them",
                                      declared, found));
  }

  void ReadCables(uint32_t declared) {
    uint64_t found = 0;
    for (; file_.has_row(); file_.NextRow()) {
      if (file_.IsProse(2)) continue;
      if (found++ < declared) ReadCable();
    }
    file_.CheckRowCount(header_, "links", declared, found);
  }

  void ReadCable() {
    if (!file_.CheckSize(5, "NODE NODE RATE DELAY ERROR_RATE")) return;
    Link link{.from = ReadId(0, "node"),
              .to = ReadId(1, "node"),
              .rate = file_.Cell(2, "rate").Speed(),
              .delay = file_.Cell(3, "delay").Interval(),
              .error_rate = file_.Cell(4, "error rate").Parse(ParseProbability)};
    if (link.from == link.to) {
      file_.Fail(fmt::format("the link joins node {} to itself; name two nodes", link.to));
    }
    const Node& from = nodes_[link.from];
    const Node& to = nodes_[link.to];
    link.is_inside = from.is_inside || to.is_inside;
    if (from.is_switch && to.is_switch && from.is_inside != to.is_inside) {
      file_.Fail(
          fmt::format("the link joins an NVSwitch to a switch of the fabric, {} and {}; "
                      "join it only to GPUs",
                      link.from, link.to));
    }
    for (const uint32_t id : {link.from, link.to}) {
      if (!nodes_[id].is_switch && !nodes_[id].cable) nodes_[id].cable = file_.origin();
    }
    AddCable(graph_, link);
  }

  void NumberNodes() {
    std::vector<uint32_t> unused;
    for (const bool switches : {false, true}) {
      if (switches) graph_.hosts = static_cast<uint32_t>(graph_.nodes.size());
      for (uint32_t id = 0; id < nodes_.size(); ++id) {
        if (nodes_[id].is_switch != switches) continue;
        if (!switches && !nodes_[id].cable) {
          unused.push_back(id);
          continue;
        }
        nodes_[id].number = static_cast<uint32_t>(graph_.nodes.size());
        graph_.nodes.push_back(fmt::format("{}{}", switches ? 's' : 'h', id));
      }
    }
    for (Link& link : graph_.links) {
      link.from = nodes_[link.from].number;
      link.to = nodes_[link.to].number;
    }
    if (!unused.empty()) {
      file_.WarnAt(header_, fmt::format("hosts with no link are left out: {} of them, from node {}",
                                        unused.size(), unused.front()));
    }
    if (graph_.hosts < 2 || graph_.hosts > kMaxScenarioHosts) {
      file_.FailAt(header_, fmt::format("the file links {} hosts; make it from 2 to {}",
                                        graph_.hosts, kMaxScenarioHosts));
    }
  }

  void CheckConnected() const {
    const Topology built = BuildTopology({.kind = FabricKind::kFile, .file = graph_});
    if (built.nodes.size() - built.hosts > kMaxSwitches) {
      return file_.FailAt(header_, fmt::format("with the {} hosts that forward packets, the file "
                                               "has more than {} switches; use fewer",
                                               built.forwarders.size(), kMaxSwitches));
    }
    const std::vector<Reach> reach = ReachFrom(built, 0);
    for (const Node& node : nodes_) {
      if (!node.cable || reach[node.number].routes > 0) continue;
      file_.FailAt(*node.cable,
                   fmt::format("no route leads from {} to {}; add a link that joins them",
                               graph_.nodes[0], graph_.nodes[node.number]));
    }
  }

  DataFile& file_;
  Origin header_;
  std::vector<Node> nodes_;  // By id.
  Topology graph_;
};

}  // namespace

Topology ReadGraph(DataFile& file) { return GraphReader(file).Read(); }

}  // namespace mprud::sim
