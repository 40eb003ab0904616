#include "core/wire/report.h"

#include <algorithm>

namespace mprud::wire {
namespace {

constexpr size_t MostRecordBytes(uint32_t mtu) {
  return static_cast<size_t>(SegmentSpan(mtu) + ChunkSpan(mtu) + 128) / 64 * sizeof(Word) +
         kMaxPaths * (sizeof(LaneState) + 2 * sizeof(Arrival)) +
         ReportWriter::kMaxGrants * sizeof(Grant);
}

// A part is only ended when the next record does not fit.
constexpr size_t MostParts(uint32_t mtu) {
  return MostRecordBytes(mtu) / (mtu - sizeof(Header) - sizeof(Summary) - sizeof(Grant)) + 1;
}
constexpr size_t kMaxParts =
    std::max({MostParts(kMinMtu), MostParts(2 * kMinMtu), MostParts(4 * kMinMtu)});

template <Layout T>
bool TakeSection(Bytes& bytes, size_t count, Records<T>& records) {
  if (bytes.size() < count * sizeof(T)) return false;
  records = Records<T>(bytes.first(count * sizeof(T)));
  bytes = bytes.subspan(count * sizeof(T));
  return true;
}

}  // namespace

std::optional<ReportPart> DecodeReport(Bytes body) {
  const std::optional<Summary> summary = Take<Summary>(body);
  if (!summary) return std::nullopt;
  ReportPart part{.summary = *summary};
  const bool whole = TakeSection(body, summary->counts[kSegmentWords], part.segment_words) &&
                     TakeSection(body, summary->counts[kChunkWords], part.chunk_words) &&
                     TakeSection(body, summary->counts[kLanes], part.lanes) &&
                     TakeSection(body, summary->counts[kArrivals], part.arrivals) &&
                     TakeSection(body, summary->counts[kGrants], part.grants);
  if (!whole || !body.empty()) return std::nullopt;
  return part;
}

ReportWriter::ReportWriter() : bytes_(MostRecordBytes(kMaxMtu) + kMaxParts * sizeof(Summary)) {
  static_assert(kMaxParts <= IndexSet::kCapacity);
}

void ReportWriter::Begin(const Summary& summary, uint32_t mtu) {
  summary_ = summary;
  summary_.part = 0;
  part_bytes_ = mtu - static_cast<uint32_t>(sizeof(Header));
  used_ = 0;
  BeginPart();
}

void ReportWriter::Finish() { EndPart(Summary::kLastPart | Summary::kWordsComplete); }

void ReportWriter::BeginPart() {
  summary_.counts = {};
  part_limit_ = used_ + part_bytes_;
  used_ += sizeof(Summary);
}

void ReportWriter::EndPart(uint8_t flags) {
  Summary summary = summary_;
  summary.flags |= flags;
  std::memcpy(&bytes_[starts_[summary.part]], &summary, sizeof(summary));
  starts_[summary.part + 1] = static_cast<uint32_t>(used_);
}

void ReportWriter::BeginNextPart(Section section) {
  EndPart(section > kChunkWords ? Summary::kWordsComplete : 0);
  ++summary_.part;
  BeginPart();
}

}  // namespace mprud::wire
