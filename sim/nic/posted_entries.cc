#include "sim/nic/posted_entries.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/verbs/address.h"
#include "core/wire/format.h"
#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

bool Covers(std::span<const std::byte> region, std::span<const std::byte> bytes) {
  // An entry below the region wraps round to a huge offset.
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(region.data());
  return offset <= region.size() && bytes.size() <= region.size() - offset;
}

std::shared_ptr<const RegionRecord> FindRegion(NicState& nic, std::span<const std::byte> bytes,
                                               uint32_t key, bool writing) {
  const auto found = nic.regions.find(key);
  std::string_view problem;
  if (found == nic.regions.end()) {
    problem = "names no region; register the memory first";
  } else if (!Covers(found->second->bytes, bytes)) {
    problem = "lies outside its region; use the key of a region that covers it";
  } else if (writing && !found->second->writable) {
    problem = "lies in a read-only region; register the memory as writable";
  } else {
    return found->second;
  }
  nic.Report(Violation::Kind::kOutsideRegion, std::string(writing ? "a receive" : "a send") +
                                                  " entry of " + std::to_string(bytes.size()) +
                                                  " bytes with key " + std::to_string(key) + " " +
                                                  std::string(problem));
  return nullptr;
}

// Fills a scatter list from the front, as far as it goes.
class ScatterCursor {
 public:
  ScatterCursor(const ScatterList& list, NicState& nic) : list_(&list), nic_(&nic) {}

  // `write` says where `bytes` came from.
  void Write(std::span<const std::byte> bytes, NicWrite write, bool is_sealed_chunk = false) {
    while (!bytes.empty()) {
      if (room_.empty() && next_entry_ == list_->size()) return;
      if (room_.empty()) room_ = (*list_)[next_entry_++];
      const size_t length = std::min(bytes.size(), room_.size());
      write.destination = room_.first(length);
      if (nic_->observer != nullptr) nic_->observer->OnWrite(write);
      if (is_sealed_chunk) nic_->sealing.OnLanded(write);
      nic_->memory.OnReceived((*list_)[next_entry_ - 1].data(), write.destination);
      if (!IsHollow(room_) && !IsHollow(bytes)) std::memcpy(room_.data(), bytes.data(), length);
      room_ = room_.subspan(length);
      bytes = bytes.subspan(length);
      if (write.source != nullptr) write.source += length;
    }
  }

 private:
  const ScatterList* list_;
  NicState* nic_;
  std::span<std::byte> room_;
  size_t next_entry_ = 0;
};

std::array<std::byte, verbs::kGrhBytes> MakeGrh(const Datagram& datagram, Random& rubbish) {
  std::array<std::byte, verbs::kGrhBytes> area{};
  const std::array<uint64_t, 3> noise = {rubbish.Next(), rubbish.Next(), rubbish.Next()};
  std::memcpy(area.data(), noise.data(), sizeof(noise));
  verbs::WriteGrh({.source = datagram.source,
                   .destination = datagram.destination,
                   .traffic_class = datagram.traffic_class},
                  static_cast<uint32_t>(datagram.size()), area);
  return area;
}

}  // namespace

template <typename Byte>
void PostedEntries<Byte>::Add(NicState& nic, std::span<Byte> bytes, uint32_t key) {
  if (bytes.empty()) return;
  constexpr bool kWriting = !std::is_const_v<Byte>;
  RangeIndex& index = kWriting ? nic.receive_ranges : nic.send_ranges;
  entries_[count_++] = {
      .bytes = bytes, .region = FindRegion(nic, bytes, key, kWriting), .range = index.Add(bytes)};
}

template <typename Byte>
void PostedEntries<Byte>::Release(NicState& nic) {
  RangeIndex& index = std::is_const_v<Byte> ? nic.send_ranges : nic.receive_ranges;
  for (Entry& entry : std::span(entries_).first(count_)) {
    index.Remove(entry.range);
    entry.region.reset();
  }
  count_ = 0;
}

template <typename Byte>
bool PostedEntries<Byte>::accessible() const {
  return std::all_of(entries_.begin(), entries_.begin() + count_,
                     [](const Entry& entry) { return entry.region && entry.region->registered; });
}

template <typename Byte>
uint64_t PostedEntries<Byte>::total_bytes() const {
  uint64_t total = 0;
  for (const Entry& entry : std::span(entries_).first(count_)) total += entry.bytes.size();
  return total;
}

template class PostedEntries<const std::byte>;
template class PostedEntries<std::byte>;

Source SourceOf(NicState& nic, std::span<const std::byte> bytes) {
  const auto length = static_cast<uint32_t>(bytes.size());
  if (const SimCopier::Original* original = nic.copier.OriginalOf(bytes.data())) {
    return {original->address, length, original->label};
  }
  return {bytes.data(), length, nic.observer != nullptr ? nic.observer->OnRead(bytes) : Label{}};
}

void Gather(NicState& nic, const GatherList& list, Datagram& out) {
  out.payload.clear();
  out.hollow_bytes = out.front_bytes = out.user_bytes = 0;
  out.sources = {};
  if (const Sealing::Clear* clear =
          list.size() == 1 ? nic.sealing.ClearOf(list[0].data()) : nullptr) {
    out.payload.assign(list[0].begin(), list[0].end());
    out.front_bytes = clear->front_bytes;
    out.sources = clear->sources;
  } else {
    for (size_t i = 0; i < list.size(); ++i) {
      const std::span<const std::byte> bytes = list[i];
      out.sources[i] = SourceOf(nic, bytes);
      if (IsHollow(out.sources[i].address)) {
        out.hollow_bytes += out.sources[i].length;
      } else {
        out.payload.reserve(out.payload.size() + bytes.size());
        out.payload.insert(out.payload.end(), bytes.data(), bytes.data() + bytes.size());
      }
    }
  }
  for (const Source& source : out.sources) {
    out.user_bytes += source.label.user_payload ? source.length : source.label.copied;
  }
}

void Scatter(NicState& nic, const Datagram& datagram, const ScatterList& list) {
  ScatterCursor cursor(list, nic);
  cursor.Write(MakeGrh(datagram, nic.rubbish), {.grh = true});

  // A test's network may have made the payload shorter or longer than its sources.
  std::span<const std::byte> rest = datagram.payload;
  const size_t front = std::min<size_t>(datagram.front_bytes, rest.size());
  cursor.Write(rest.first(front), {});
  rest = rest.subspan(front);
  for (const Source& source : datagram.sources) {
    if (IsHollow(source.address)) {
      cursor.Write({source.address, source.length},
                   {.source = source.address, .label = source.label});
      continue;
    }
    const size_t length = std::min<size_t>(source.length, rest.size());
    cursor.Write(rest.first(length), {.source = source.address, .label = source.label},
                 front > 0 && datagram.q_key != wire::kSharedQKey);
    rest = rest.subspan(length);
  }
  cursor.Write(rest, {});
}

}  // namespace mprud::sim
