#include "sim/check/memory_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "sim/check/receive_pool.h"
#include "sim/check/shared_region.h"
#include "sim/check/target.h"
#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

const std::byte* EndOf(const Buffer& buffer) { return std::to_address(buffer.room.end()); }

// For bytes that begin in the buffer's room.
bool Holds(const Buffer& buffer, std::span<const std::byte> bytes) {
  const ptrdiff_t offset = bytes.data() - buffer.bytes.data();
  return offset >= 0 && static_cast<size_t>(offset) + bytes.size() <= buffer.bytes.size();
}

std::string DescribeOverrun(const char* verb, const Buffer& buffer,
                            std::span<const std::byte> bytes) {
  return fmt::format("the NIC {} {} bytes at offset {} of {}, which has {} bytes", verb,
                     bytes.size(), bytes.data() - buffer.bytes.data(), Describe(buffer),
                     buffer.bytes.size());
}

std::string DescribeOwner(const Label& label, const Buffer& buffer) {
  if (label.tag == kSharedTag) return "another flow's read";
  return label.flow == buffer.flow ? "another of the flow's connections"
                                   : fmt::format("flow {}", label.flow);
}

}  // namespace

MemoryWatch::MemoryWatch(std::string host, ObservedNic& nic, Findings& findings)
    : host_(std::move(host)), findings_(findings) {
  Observe(nic);
}

MemoryWatch::~MemoryWatch() {
  for (ObservedNic* nic : nics_) nic->set_observer(nullptr);
}

void MemoryWatch::Observe(ObservedNic& nic) { nics_.emplace_back(&nic)->set_observer(this); }

bool MemoryWatch::ReceivePointsInto(std::span<const std::byte> bytes) const {
  return std::ranges::any_of(
      nics_, [bytes](const ObservedNic* nic) { return nic->ReceivePointsInto(bytes); });
}

void MemoryWatch::Watch(std::span<Buffer> buffers) { rings_[EndOf(buffers.back())] = buffers; }

Buffer* MemoryWatch::Find(const std::byte* address) const {
  // Most addresses are the transport's own, and lie to one side of all rooms.
  if (rings_.empty() || std::less()(address, rings_.begin()->second.front().room.data()) ||
      !std::less()(address, rings_.rbegin()->first)) {
    return nullptr;
  }
  const auto ring = rings_.upper_bound(address);
  if (std::less()(address, ring->second.front().room.data())) return nullptr;
  return &*std::ranges::upper_bound(ring->second, address, {}, EndOf);
}

void MemoryWatch::CheckReleased(const Buffer& buffer) {
  if (buffer.is_sink && ReceivePointsInto(buffer.bytes)) {
    findings_.Add(Rule::kOwnership,
                  Describe(buffer) + " was given back with a receive still posted into it");
  }
  const auto may_read = [&](const ObservedNic* nic) { return nic->SendPointsInto(buffer.bytes); };
  if (!buffer.is_sink && std::ranges::any_of(nics_, may_read)) {
    findings_.Add(Rule::kOwnership,
                  Describe(buffer) + " was given back while the NIC had yet to read it");
  }
}

Label MemoryWatch::OnRead(std::span<const std::byte> bytes) {
  if (shared_ != nullptr && shared_->Contains(bytes.data())) return shared_->OnRead(bytes);
  const Buffer* buffer = Find(bytes.data());
  if (buffer == nullptr) return label_own_ ? label_own_(bytes) : Label{};
  const Label label{.user_payload = true,
                    .connection = buffer->connection,
                    .tag = TagOf(buffer->flow, buffer->message),
                    .flow = buffer->flow};
  if (buffer->serves_reads) return label;
  if (!buffer->lent || buffer->is_sink) {
    findings_.Add(Rule::kOwnership,
                  "the NIC read " + Describe(*buffer) + ", which is not posted for sending");
    return {};
  }
  if (!Holds(*buffer, bytes)) findings_.Add(Rule::kBounds, DescribeOverrun("read", *buffer, bytes));
  return label;
}

void MemoryWatch::OnWrite(const NicWrite& write) {
  if (shared_ != nullptr && shared_->Contains(write.destination.data())) {
    return shared_->OnWrite(write);
  }
  if (pool_ != nullptr && pool_->Note(write)) return;
  Buffer* buffer = Find(write.destination.data());
  if (buffer == nullptr) return;
  if (!buffer->lent || !buffer->is_sink) {
    findings_.Add(Rule::kOwnership, "the NIC wrote into " + Describe(*buffer) +
                                        ", which is not posted for receiving");
    return;
  }
  if (!Holds(*buffer, write.destination)) {
    findings_.Add(Rule::kBounds, DescribeOverrun("wrote", *buffer, write.destination));
    return;
  }
  JudgeWrite(write, *buffer);
}

void MemoryWatch::JudgeWrite(const NicWrite& write, Buffer& sink) {
  const Label& label = write.label;
  const ptrdiff_t offset = write.destination.data() - sink.bytes.data();
  const uint64_t end = offset + write.destination.size();
  const bool home =
      label.user_payload && label.tag == sink.source_tag && write.source - sink.source == offset;
  const bool is_answer = label.tag == kSharedTag && sink.source_tag == kSharedTag &&
                         sink.target->WasAskedFor(write.source);
  if (!is_answer && IsForeign(label, sink.flow, sink.connection)) {
    findings_.Add(Rule::kIsolation, fmt::format("the NIC wrote bytes of {} into {}",
                                                DescribeOwner(label, sink), Describe(sink)));
  } else if (sink.receives == Receives::kRoomy) {
    // Its owner has allowed anything of its own connection.
  } else if (sink.is_forbidden) {
    findings_.Add(Rule::kRefusal, "the NIC wrote into " + Describe(sink) +
                                      ", though that message must not take effect");
  } else if (end > sink.covered) {
    findings_.Add(Rule::kBounds,
                  fmt::format("the NIC wrote into {} past the {} bytes of its message",
                              Describe(sink), sink.covered));
  } else if (!home && sink.is_watched) {
    findings_.Add(Rule::kStray,
                  fmt::format("the NIC misplaced {} bytes at offset {} of {}, whose owner may look",
                              write.destination.size(), offset, Describe(sink)));
  }
  if (end == sink.covered) sink.has_last_byte = home;
  (home ? sink.in_place : sink.misplaced) += ByteRange(offset, end);
  (home ? sink.misplaced : sink.in_place) -= ByteRange(offset, end);
}

void MemoryWatch::OnHollowCopy(std::span<const std::byte> destination) {
  Buffer* buffer = Find(destination.data());
  if (buffer == nullptr || !buffer->lent || !buffer->is_sink || !Holds(*buffer, destination)) {
    return findings_.Add(
        Rule::kBounds,
        fmt::format(
            "the transport of {} copied {} bytes to where no buffer is posted for receiving", host_,
            destination.size()));
  }
  if (destination.data() + destination.size() == buffer->bytes.data() + buffer->covered) {
    buffer->has_last_byte = true;
  }
}

void MemoryWatch::OnViolation(const Violation& violation) {
  findings_.Add(Rule::kDevice,
                fmt::format("the NIC of {} was misused: {}", host_, violation.message));
}

}  // namespace mprud::sim
