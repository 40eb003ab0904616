#include "sim/collective/values.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/random.h"

namespace mprud::sim {

void FillElements(uint32_t factor, uint64_t offset, std::span<std::byte> out) {
  constexpr uint32_t kFirst = 0x85ebca6b;
  constexpr uint32_t kStep = 0x9e3779b1;
  using Elements [[gnu::vector_size(4 * kElementBytes)]] = uint32_t;
  const uint32_t step = factor * kStep;
  const uint32_t first = factor * kFirst + static_cast<uint32_t>(offset / kElementBytes) * step;
  Elements elements = {first, first + step, first + 2 * step, first + 3 * step};
  size_t done = 0;
  for (; done + sizeof(elements) <= out.size(); done += sizeof(elements), elements += 4 * step) {
    std::memcpy(&out[done], &elements, sizeof(elements));
  }
  if (done < out.size()) std::memcpy(&out[done], &elements, out.size() - done);
}

Values::Values(const Collective& collective, uint32_t ranks, uint64_t seed)
    : kind_(collective.kind),
      bytes_(BytesOf(collective, ranks)),
      seed_(Mix(seed)),
      buffers_(ranks) {
  using enum CollectiveKind;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    total_ += InputOf(rank);
    if (kind_ == kBroadcast && rank != 0) continue;
    const bool has_share = kind_ == kAllGather || kind_ == kAllToAll;
    buffers_[rank].add({has_share ? ShareOf(rank) : ByteRange(0, bytes_), {InputOf(rank), 1}});
  }
}

uint32_t Values::InputOf(uint32_t rank) const {
  return static_cast<uint32_t>(Mix(seed_ + rank)) | 1;
}

ByteRange Values::ShareOf(uint32_t rank) const {
  const uint64_t share = bytes_ / buffers_.size();
  return {rank * share, (rank + 1) * share};
}

std::optional<Values::Sum> Values::Find(uint32_t rank, ByteRange range) const {
  const auto stretch = buffers_[rank].find(range.lower());
  if (stretch == buffers_[rank].end() || stretch->first.upper() < range.upper()) {
    return std::nullopt;
  }
  return stretch->second;
}

std::optional<uint32_t> Values::Read(uint32_t rank, const Transfer& transfer) const {
  if (transfer.needs == 0) return InputOf(rank);
  const std::optional<Sum> sum = Find(rank, {transfer.offset, transfer.offset + transfer.bytes});
  return sum && sum->ranks >= transfer.needs ? std::optional(sum->factor) : std::nullopt;
}

void Values::Write(uint32_t rank, const Transfer& transfer, uint32_t factor) {
  const std::pair<ByteRange, Sum> stretch({transfer.to_offset, transfer.to_offset + transfer.bytes},
                                          {factor, std::max(transfer.needs, 1U)});
  transfer.adds ? buffers_[rank].add(stretch) : buffers_[rank].set(stretch);
}

std::optional<uint64_t> Values::FindWrong(uint32_t rank) const {
  using enum CollectiveKind;
  const auto check = [&](ByteRange range, uint32_t factor) -> std::optional<uint64_t> {
    const std::optional<Sum> sum = Find(rank, range);
    if (sum && sum->factor == factor) return std::nullopt;
    const std::optional<Sum> front = Find(rank, {range.lower(), range.lower() + 1});
    return front && front->factor == factor ? buffers_[rank].find(range.lower())->first.upper()
                                            : range.lower();
  };
  if (kind_ == kAllReduce) return check({0, bytes_}, total_);
  if (kind_ == kBroadcast) return check({0, bytes_}, InputOf(0));
  if (kind_ == kReduceScatter) return check(ShareOf(rank), total_);
  for (uint32_t owner = 0; owner < buffers_.size(); ++owner) {
    if (const std::optional<uint64_t> wrong = check(ShareOf(owner), InputOf(owner))) return wrong;
  }
  return std::nullopt;
}

}  // namespace mprud::sim
