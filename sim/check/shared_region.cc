#include "sim/check/shared_region.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <utility>

#include "sim/check/poisoned_memory.h"
#include "sim/check/strays.h"

namespace mprud::sim {
namespace {

constexpr uint64_t kRegionGuardBytes = 64;
constexpr uint32_t kNoFlow = UINT32_MAX;
constexpr uint64_t kMostRegionBytes = uint64_t{1} << 50;

// So many bytes of a Pattern do not turn up by chance.
constexpr uint64_t kTellingBytes = 8;

// A write that has taken less has not stalled.
constexpr Duration kShortestStall = std::chrono::milliseconds(2);

// How many of `bytes` differ from the message's, from any `offset` on.
uint64_t CountDifferent(const Content& content, uint64_t message, uint64_t offset,
                        std::span<const std::byte> bytes) {
  std::array<std::byte, 4096> right;  // NOLINT(*-member-init): Fill() writes it.
  uint64_t different = 0;
  while (!bytes.empty()) {
    const uint64_t skip = offset % sizeof(uint64_t);
    const uint64_t length = std::min(right.size() - skip, bytes.size());
    content.Fill(message, offset - skip, std::span(right).first(skip + length));
    if (std::memcmp(bytes.data(), &right[skip], length) != 0) {
      for (uint64_t i = 0; i < length; ++i) different += bytes[i] != right[skip + i] ? 1 : 0;
    }
    bytes = bytes.subspan(length);
    offset += length;
  }
  return different;
}

}  // namespace

class SharedRegion::View final : public Target {
 public:
  View(SharedRegion& region, uint32_t flow, const Content& content, bool zero_copy_writes)
      : region_(region), flow_(flow), content_(content), zero_copy_writes_(zero_copy_writes) {}

  std::span<std::byte> memory() override { return region_.bytes_; }
  uint64_t Aim(uint64_t message) override { return region_.Aim(content_.SizeOf(message)); }

  void BeginWrite(const Buffer& source, uint64_t offset) override {
    auto write = std::make_shared<Write>(Write{.flow = flow_,
                                               .connection = source.connection,
                                               .is_zero_copy = zero_copy_writes_,
                                               .message = source.message,
                                               .content = &content_,
                                               .begin = offset,
                                               .end = offset + source.bytes.size(),
                                               .source = source.bytes.data()});
    if (source.bytes.size() >= kTellingBytes) {
      write->tail.assign(source.bytes.end() - kTellingBytes, source.bytes.end());
    }
    region_.Begin(write);
    writes_[source.message] = std::move(write);
  }

  // A later write may have covered it at once, so its absence proves nothing.
  Sight LookAtLastByte(uint64_t message) override {
    return region_.ShowsTail(*writes_.at(message)) ? Sight::kThere : Sight::kCannotTell;
  }

  ByteFigures FinishWrite(uint64_t message) override {
    return region_.Finish(*writes_.extract(message).mapped());
  }

  void AbandonWrite(uint64_t message) override {
    const std::shared_ptr<Write> write = writes_.extract(message).mapped();
    write->state = Write::State::kFailed;
    write->ended = ++region_.tick_;
    region_.Scan(write->begin, write->end);
  }

  // To the region it is no write, so whatever it changes is out of place. This only names the
  // cause.
  void Forbid(const Buffer& source, uint64_t offset) override {
    forbidden_[source.message] = offset;
  }
  void EndForbidden(const Buffer& source) override {
    const auto range = memory().subspan(forbidden_.extract(source.message).mapped());
    if (source.bytes.size() < kTellingBytes ||
        !std::ranges::equal(source.bytes.first(kTellingBytes), range.first(kTellingBytes))) {
      return;
    }
    region_.findings_.Add(
        Rule::kRefusal,
        fmt::format("flow {}, message {} is in the region of {}, though it must not take effect",
                    flow_, source.message, region_.host_));
  }

  uint64_t Scan(uint64_t message) override {
    const Write& write = *writes_.at(message);
    region_.Scan(write.begin, write.end);
    return write.end - write.begin;
  }

  void BeginRead(Buffer& sink, uint64_t offset) override {
    region_.Begin(reads_[sink.message] = {flow_, offset, offset + sink.bytes.size()});
    sink.source = memory().data() + offset;
    sink.source_tag = kSharedTag;
    sink.target = this;
    asked_ += ByteRange(offset, offset + sink.bytes.size());
  }

  bool WasAskedFor(const std::byte* address) const override {
    if (!region_.Contains(address)) return false;
    const auto offset = static_cast<uint64_t>(address - region_.bytes_.data());
    return contains(asked_, offset);
  }

  ByteFigures CheckRead(const Buffer& sink) override {
    return {sink.bytes.size(), region_.Check(reads_.at(sink.message), sink), length(sink.in_place)};
  }

  void EndRead(uint64_t message) override {
    std::erase(region_.reads_, &reads_.at(message));
    reads_.erase(message);
  }

  void CheckResting() override { region_.CheckResting(); }

 private:
  SharedRegion& region_;
  uint32_t flow_;
  const Content& content_;
  bool zero_copy_writes_;
  std::map<uint64_t, std::shared_ptr<Write>> writes_;  // By message.
  std::map<uint64_t, Read> reads_;
  std::map<uint64_t, uint64_t> forbidden_;  // Their offsets.
  ByteRanges asked_;
};

uint64_t SharedRegion::BytesNeeded(const Content& content, uint32_t depth) {
  const uint64_t ranges = std::min<uint64_t>(content.count(), depth) + 1;
  const uint64_t largest = std::min(std::ranges::max(content.sizes()), kMostRegionBytes / ranges);
  return PoisonedMemory::InPages(ranges * largest + 2 * kRegionGuardBytes + 1);
}

SharedRegion::SharedRegion(std::string host, std::span<std::byte> memory, uint64_t seed,
                           Findings& findings)
    : host_(std::move(host)),
      guarded_(memory),
      bytes_(memory.subspan(kRegionGuardBytes, memory.size() - 2 * kRegionGuardBytes)),
      findings_(findings),
      random_(seed),
      first_content_(kNoFlow, {bytes_.size()}, 1) {
  first_content_.Fill(0, 0, bytes_);
  const auto first = std::make_shared<Write>(Write{.flow = kNoFlow,
                                                   .content = &first_content_,
                                                   .end = bytes_.size(),
                                                   .state = Write::State::kInPlace,
                                                   .ended = 0});
  writes_.add({ByteRange(0, bytes_.size()), {first}});
}

std::unique_ptr<Target> SharedRegion::TargetFor(uint32_t flow, const Content& content, bool reads,
                                                bool zero_copy_writes) {
  has_readers_ |= reads;
  return std::make_unique<View>(*this, flow, content, zero_copy_writes);
}

bool SharedRegion::Contains(const std::byte* address) const {
  return !std::less()(address, guarded_.data()) &&
         std::less()(address, guarded_.data() + guarded_.size());
}

Label SharedRegion::OnRead(std::span<const std::byte> bytes) {
  if (!has_readers_) {
    findings_.Add(Rule::kOwnership,
                  fmt::format("the NIC read the region of {}, which no flow reads", host_));
  }
  const auto offset = static_cast<uint64_t>(bytes.data() - bytes_.data());
  const auto read = std::ranges::find_if(
      reads_, [offset](const Read* one) { return one->begin <= offset && offset < one->end; });
  return {.user_payload = true,
          .tag = kSharedTag,
          .flow = read != reads_.end() ? (*read)->flow : kNoFlow};
}

void SharedRegion::OnWrite(const NicWrite& write) {
  const auto begin = static_cast<uint64_t>(write.destination.data() - bytes_.data());
  const uint64_t end = begin + write.destination.size();
  const Label& label = write.label;
  bool is_within = false;
  bool is_own = false;
  bool may_lie_here = false;
  for (const std::shared_ptr<Write>& open : writes_(begin)) {
    if (open->state != Write::State::kOpen || open->end < end) continue;
    is_within = true;
    const bool home = label.user_payload && label.tag == TagOf(open->flow, open->message) &&
                      static_cast<uint64_t>(write.source - open->source) == begin - open->begin;
    home ? open->in_place.add({begin, end}) : open->in_place.subtract({begin, end});
    if (IsForeign(label, open->flow, open->connection)) continue;
    is_own = true;
    may_lie_here |= home || open->is_zero_copy;
    if (!home && open->is_zero_copy) open->misplaced.add({begin - open->begin, end - open->begin});
  }
  if (may_lie_here) return;
  if (is_own) {
    return findings_.Add(
        Rule::kStray,
        fmt::format(
            "the NIC misplaced {} bytes at offset {} of the region of {}, whose owner may look",
            end - begin, begin, host_));
  }
  findings_.Add(
      is_within ? Rule::kIsolation : Rule::kBounds,
      fmt::format("the NIC wrote {} bytes at offset {} of the region of {}, outside every "
                  "open write{}",
                  end - begin, static_cast<int64_t>(begin), host_,
                  is_within ? " of their connection" : ""));
}

// Mostly downwards, which leaves the last bytes of the earlier range to be seen.
uint64_t SharedRegion::Aim(uint64_t size) {
  const uint64_t inside = last_begin_ + random_.Below(std::max<uint64_t>(last_size_, 1));
  const uint64_t manner = random_.Below(8);
  uint64_t end = inside + 1;
  if (manner == 0) end = last_begin_ + last_size_;
  if (manner == 1) end = inside + size;
  if (end < size || end > bytes_.size()) end = bytes_.size();
  if (size > 0) {
    last_begin_ = end - size;
    last_size_ = size;
  }
  return end - size;
}

bool SharedRegion::Precedes(const Write& other, const Write& write) {
  return other.ended < write.posted || (other.flow == write.flow && other.posted < write.posted);
}

// Against the write that `bytes` resemble most.
uint64_t SharedRegion::CountWrong(const Writes& list, uint64_t begin,
                                  std::span<const std::byte> bytes) {
  uint64_t least = bytes.size();
  for (const std::shared_ptr<Write>& write : list) {
    least = std::min(least,
                     CountDifferent(*write->content, write->message, begin - write->begin, bytes));
    if (least == 0) break;
  }
  return least;
}

uint64_t SharedRegion::CountStraysAmong(const Writes& list, uint64_t since, uint64_t begin,
                                        std::span<const std::byte> bytes) {
  std::vector<Layer> layers;
  layers.reserve(list.size());
  for (const std::shared_ptr<Write>& write : list) {
    const bool is_whole = write->state == Write::State::kInPlace && write->ended <= since;
    layers.push_back({write->content, write->message, begin - write->begin,
                      is_whole ? nullptr : &write->misplaced});
  }
  return CountStrays(layers, bytes);
}

bool SharedRegion::Has(const Writes& list, Write::State state) {
  return std::ranges::any_of(list, [state](const auto& write) { return write->state == state; });
}

void SharedRegion::Scan(uint64_t begin, uint64_t end) {
  for (const auto& [range, list] : Within(writes_, begin, end)) CheckStretch(range, list);
}

void SharedRegion::CheckStretch(ByteRange range, const Writes& list) {
  const uint64_t begin = range.lower();
  const uint64_t strays =
      CountStraysAmong(list, tick_, begin, bytes_.subspan(begin, length(range)));
  if (strays == 0) return;
  findings_.Add(Rule::kStray,
                fmt::format("{} of the {} bytes at offset {} of the region of {} were neither old "
                            "nor new",
                            strays, length(range), begin, host_));
}

uint64_t SharedRegion::CheckRange(uint64_t begin, uint64_t end, Rule rule,
                                  const std::string& when) {
  uint64_t all_wrong = 0;
  for (const auto& [range, list] : Within(writes_, begin, end)) {
    if (Has(list, Write::State::kOpen)) continue;
    if (Has(list, Write::State::kFailed)) {
      CheckStretch(range, list);
      continue;
    }
    const uint64_t from = range.lower();
    const uint64_t wrong = CountWrong(list, from, bytes_.subspan(from, length(range)));
    if (wrong > 0 && all_wrong == 0) {
      findings_.Add(rule,
                    fmt::format("{}, {} of the {} bytes at offset {} of the region of {} were "
                                "not those of the latest write there",
                                when, wrong, length(range), from, host_));
    }
    all_wrong += wrong;
  }
  return all_wrong;
}

void SharedRegion::Begin(const std::shared_ptr<Write>& write) {
  CheckRange(write->begin, write->end, Rule::kBounds, "with no write under way");
  write->posted = ++tick_;
  write->posted_at = findings_.now();
  if (ShowsTail(*write)) write->tail.clear();  // An earlier life of its process has written it.
  const ByteRange range(write->begin, write->end);
  writes_.add({range, {write}});
  for (Read* read : reads_) {
    if (read->flow == write->flow) continue;
    read->writes.add({range & ByteRange(read->begin, read->end), {write}});
  }
}

bool SharedRegion::ShowsTail(const Write& write) const {
  return !write.tail.empty() &&
         std::ranges::equal(write.tail, bytes_.first(write.end).last(write.tail.size()));
}

ByteFigures SharedRegion::Finish(Write& write) {
  write.state = Write::State::kInPlace;
  write.ended = ++tick_;
  write.ended_at = findings_.now();
  for (const std::shared_ptr<Suspicion>& suspicion : std::exchange(write.suspicions, {})) {
    if (--suspicion->excuses == 0) findings_.Add(Rule::kContent, suspicion->text);
  }
  for (const auto& [range, list] : Within(writes_, write.begin, write.end)) {
    for (const std::shared_ptr<Write>& other : list) {
      if (Precedes(*other, write)) writes_.subtract({range, {other}});
    }
  }
  const uint64_t wrong =
      CheckRange(write.begin, write.end, Rule::kContent,
                 fmt::format("when flow {}, message {} was delivered", write.flow, write.message));
  return {write.end - write.begin, wrong, length(std::exchange(write.in_place, {}))};
}

void SharedRegion::Begin(Read& read) {
  read.posted = tick_;
  reads_.push_back(&read);
  read.writes = Within(writes_, read.begin, read.end);
}

bool SharedRegion::MayHavePassed(const Read& read, const Write& write) const {
  return write.flow != read.flow && write.ended > read.posted &&
         std::min(write.ended_at, findings_.now()) - write.posted_at >= kShortestStall;
}

uint64_t SharedRegion::Check(Read& read, const Buffer& sink) {
  uint64_t all_wrong = 0;
  for (const auto& [range, seen] : read.writes) {
    // The flow's own earlier writes came before the read, whatever was known when it was posted.
    Writes list = seen;
    for (const std::shared_ptr<Write>& own : seen) {
      if (own->flow != read.flow || own->state != Write::State::kInPlace) continue;
      std::erase_if(list, [&own](const auto& other) { return Precedes(*other, *own); });
    }
    const uint64_t from = range.lower();
    const auto bytes = sink.bytes.subspan(from - read.begin, length(range));
    const uint64_t wrong = CountWrong(list, from, bytes);
    if (wrong == 0) continue;
    const bool is_mixture = CountStraysAmong(list, read.posted, from, bytes) == 0;
    const auto excuses = [&](const std::shared_ptr<Write>& write) {
      return write->state == Write::State::kFailed || MayHavePassed(read, *write);
    };
    if (is_mixture && std::ranges::any_of(list, excuses)) continue;
    const auto suspicion = std::make_shared<Suspicion>(Suspicion{fmt::format(
        "flow {}, message {} read {} wrong bytes among the {} at offset {} of the region "
        "of {}: they were not those of the latest write there",
        read.flow, sink.message, wrong, length(range), from, host_)});
    for (const std::shared_ptr<Write>& write : list) {
      if (!is_mixture || write->state != Write::State::kOpen) continue;
      write->suspicions.push_back(suspicion);
      ++suspicion->excuses;
    }
    if (suspicion->excuses > 0) continue;
    if (all_wrong == 0) findings_.Add(Rule::kContent, suspicion->text);
    all_wrong += wrong;
  }
  return all_wrong;
}

// Each of its flows asks, and once is enough.
void SharedRegion::CheckResting() {
  if (std::exchange(rested_at_, tick_) == tick_) return;
  CheckRange(0, bytes_.size(), Rule::kBounds, "at the end");
  for (const auto guard : {guarded_.first(kRegionGuardBytes), guarded_.last(kRegionGuardBytes)}) {
    if (std::ranges::count(guard, kPoison) == std::ssize(guard)) continue;
    findings_.Add(Rule::kBounds, "bytes were written just outside the region of " + host_);
  }
}

}  // namespace mprud::sim
