#include "sim/run/wire_tap.h"

#include <optional>

#include "core/wire/format.h"
#include "core/wire/message.h"
#include "sim/fabric/figures.h"

namespace mprud::sim {

void WireTap::Name(ConnectionId id, uint32_t flow, uint32_t connection) {
  labels_[id.token] = {.connection = connection, .flow = flow};
}

Label WireTap::Read(std::span<const std::byte> bytes) const {
  const std::optional<wire::Header> header = wire::Take<wire::Header>(bytes);
  if (!header) return {};
  const auto named = labels_.find(header->token);
  Label label = named != labels_.end() ? named->second : Label{.flow = kTracedFlows};
  const bool has_records =
      (header->type == wire::Type::kBundle && wire::Take<wire::Bundle>(bytes)) ||
      (header->type == wire::Type::kSegment && wire::Take<wire::Segment>(bytes));
  if (!has_records) return label;
  for (wire::Message message{}; wire::TakeMessage(bytes, message);) {
    // The bytes of any other record are arguments.
    if (message.record.verb <= wire::Verb::kWrite) label.copied += message.record.length;
  }
  return label;
}

}  // namespace mprud::sim
