// The topologies of HPCC and ConWeave: three counts, the ids of the switches, then a row for each
// cable. Prose may follow.

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <optional>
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
    if (!file_.CheckSize(3, "NODES SWITCHES LINKS")) return {};
    const uint32_t nodes = file_.Cell(0, "nodes").Count32(3, kMaxScenarioHosts + kMaxSwitches);
    const uint32_t switches = file_.Cell(1, "switches").Count32(1, kMaxSwitches);
    const uint32_t cables = file_.Cell(2, "links").Count32(2, kMaxCables);
    nodes_.resize(nodes);
    file_.NextRow();
    ReadSwitches(switches);
    ReadCables(cables);
    if (!file_.failed()) NumberNodes();
    if (!file_.failed()) CheckConnected();
    return graph_;
  }

 private:
  struct Node {
    bool is_switch = false;
    std::optional<Origin> cable;  // Of a host.
    uint32_t number = 0;          // In the graph.
  };

  uint32_t ReadId(size_t column, std::string_view name) {
    return file_.Cell(column, name).Count32(0, static_cast<uint32_t>(nodes_.size() - 1));
  }

  // The ids may take several lines; the first cable shows by the unit of its rate.
  bool AtSwitchIds() const {
    return file_.has_row() && (file_.Keyword(2).empty() || file_.Number(2));
  }

  void ReadSwitches(uint32_t declared) {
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
    const Link link{.from = ReadId(0, "node"),
                    .to = ReadId(1, "node"),
                    .rate = file_.Cell(2, "rate").Speed(),
                    .delay = file_.Cell(3, "delay").Interval(),
                    .error_rate = file_.Cell(4, "error rate").Parse(ParseProbability)};
    if (link.from == link.to) {
      file_.Fail(fmt::format("the link joins node {} to itself; name two nodes", link.to));
    } else if (!nodes_[link.from].is_switch && !nodes_[link.to].is_switch) {
      file_.Fail(fmt::format("the link joins two hosts, {} and {}; put a switch between them",
                             link.from, link.to));
    }
    for (const uint32_t id : {link.from, link.to}) {
      Node& node = nodes_[id];
      if (node.is_switch) continue;
      if (node.cable) {
        file_.Fail(
            fmt::format("host {} has a link already, on line {}; give a host one link, or "
                        "list the node as a switch",
                        id, node.cable->line));
      }
      node.cable = file_.origin();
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
    const std::vector<Reach> reach = ReachFrom(graph_, 0);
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
