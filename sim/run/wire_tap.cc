#include "sim/run/wire_tap.h"

#include <optional>

#include "core/wire/format.h"
#include "core/wire/message.h"
#include "sim/fabric/figures.h"

namespace mprud::sim {

void WireTap::Name(ConnectionId id, uint32_t flow) {
  if (flow < kTracedFlows) flows_[id.token] = flow;
}

Label WireTap::Read(std::span<const std::byte> bytes) const {
  const std::optional<wire::Header> header = wire::Take<wire::Header>(bytes);
  if (!header) return {};
  const bool has_records =
      (header->type == wire::Type::kBundle && wire::Take<wire::Bundle>(bytes)) ||
      (header->type == wire::Type::kSegment && wire::Take<wire::Segment>(bytes));
  if (!has_records) return {};
  const auto flow = flows_.find(header->token);
  Label label{.flow = flow != flows_.end() ? flow->second : kTracedFlows};
  for (wire::Message message{}; wire::TakeMessage(bytes, message);) {
    // The bytes of any other record are arguments.
    if (message.record.verb <= wire::Verb::kWrite) label.copied += message.record.length;
  }
  return label;
}

}  // namespace mprud::sim
