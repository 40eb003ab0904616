#include "sim/check/memory_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "sim/check/shared_region.h"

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

}  // namespace

MemoryWatch::MemoryWatch(std::string host, ObservedNic& nic, Findings& findings)
    : host_(std::move(host)), nic_(nic), findings_(findings) {
  nic_.set_observer(this);
}

MemoryWatch::~MemoryWatch() { nic_.set_observer(nullptr); }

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
  if (buffer.is_sink && nic_.ReceivePointsInto(buffer.bytes)) {
    findings_.Add(Rule::kOwnership,
                  Describe(buffer) + " was given back with a receive still posted into it");
  }
  if (!buffer.is_sink && nic_.SendPointsInto(buffer.bytes)) {
    findings_.Add(Rule::kOwnership,
                  Describe(buffer) + " was given back while the NIC had yet to read it");
  }
}

Label MemoryWatch::OnRead(std::span<const std::byte> bytes) {
  if (shared_ != nullptr && shared_->Contains(bytes.data())) return shared_->OnRead(bytes);
  const Buffer* buffer = Find(bytes.data());
  if (buffer == nullptr) return label_own_ ? label_own_(bytes) : Label{};
  const Label label{
      .user_payload = true, .tag = TagOf(buffer->flow, buffer->message), .flow = buffer->flow};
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
  if (write.label.user_payload && write.label.flow != buffer->flow &&
      write.label.tag != kSharedTag) {
    findings_.Add(Rule::kIsolation, fmt::format("the NIC wrote bytes of flow {} into {}",
                                                write.label.flow, Describe(*buffer)));
  }

  const ptrdiff_t offset = write.destination.data() - buffer->bytes.data();
  const bool home = write.label.user_payload && write.label.tag == buffer->source_tag &&
                    write.source - buffer->source == offset;
  if (home) {
    buffer->in_place.Add(offset, offset + write.destination.size());
  } else {
    buffer->in_place.Remove(offset, offset + write.destination.size());
  }
}

void MemoryWatch::OnViolation(const Violation& violation) {
  findings_.Add(Rule::kDevice,
                fmt::format("the NIC of {} was misused: {}", host_, violation.message));
}

}  // namespace mprud::sim
