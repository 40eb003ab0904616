#include "frontends/nccl/bounce.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace mprud::nccl {
namespace {

constexpr size_t kPageBytes = 4096;

// Each word of LL holds data and a flag. A line of LL128 has its flag in the last word.
using Word = uint64_t;
constexpr size_t kWordsInLine = 16;
constexpr size_t kWordsInPage = kPageBytes / sizeof(Word);

std::byte* AllocatePages(size_t bytes) {
  void* pages = std::aligned_alloc(kPageBytes, bytes);
  if (pages == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(pages);
}

void Store(std::byte* to, const std::byte* from, size_t index, std::memory_order order) {
  Word word;
  std::memcpy(&word, from + index * sizeof word, sizeof word);
  std::atomic_ref(reinterpret_cast<Word*>(to)[index]).store(word, order);
}

// All of a line but its last word. A store of two aligned words tears neither, which is more than
// memcpy() promises, and than the sanitizer knows.
[[gnu::no_sanitize_thread]] void StoreFronts(std::byte* to, const std::byte* from, size_t first,
                                             size_t end) {
  using Pair [[gnu::vector_size(2 * sizeof(Word)), gnu::aligned(sizeof(Word)), gnu::may_alias]] =
      Word;
  for (size_t line = first; line < end; line += kWordsInLine) {
    const auto* source = reinterpret_cast<const Pair*>(from + line * sizeof(Word));
    auto* target = reinterpret_cast<volatile Pair*>(to + line * sizeof(Word));
    __builtin_prefetch(source + kWordsInPage / 2);
    __builtin_prefetch(source + (kWordsInPage + kWordsInLine / 2) / 2);
    constexpr size_t kLast = kWordsInLine / 2 - 1;
#pragma GCC unroll 7
    for (size_t pair = 0; pair < kLast; ++pair) target[pair] = source[pair];
    *reinterpret_cast<volatile Word*>(target + kLast) = source[kLast][0];
  }
}

void InvertEndsOfLines(std::span<std::byte> message) {
  constexpr size_t kLineBytes = kWordsInLine * sizeof(Word);
  for (size_t end = kLineBytes; end <= message.size(); end += kLineBytes) {
    for (std::byte& byte : message.subspan(end - sizeof(Word), sizeof(Word))) byte = ~byte;
  }
}

}  // namespace

BounceBuffer::BounceBuffer(const v1::Endpoint& endpoint, size_t bytes)
    : size(bytes),
      memory(AllocatePages(bytes), std::free),
      region(endpoint, {memory.get(), size}) {}

std::unique_ptr<BounceBuffer> BouncePool::Take(size_t least_bytes) {
  const size_t bytes = std::bit_ceil(std::max(least_bytes, kPageBytes));
  std::unique_lock lock(mutex_);
  auto& spare = spare_[std::countr_zero(bytes)];
  if (spare.empty()) {
    lock.unlock();
    return std::make_unique<BounceBuffer>(endpoint_, bytes);
  }
  std::unique_ptr<BounceBuffer> buffer = std::move(spare.back());
  spare.pop_back();
  return buffer;
}

void BouncePool::Give(std::unique_ptr<BounceBuffer> buffer) {
  const std::lock_guard lock(mutex_);
  spare_[std::countr_zero(buffer->size)].push_back(std::move(buffer));
}

// A line of LL128 spans two of the processor's cache lines, which a GPU may read at different
// moments. So the flags of a page follow all its data, and not just their own.
void PublishToHost(std::span<const std::byte> message, std::byte* to) {
  const std::byte* from = message.data();
  const bool can_have_flags = reinterpret_cast<uintptr_t>(to) % sizeof(Word) == 0;
  const size_t words = can_have_flags ? message.size() / sizeof(Word) : 0;
  const size_t in_lines = words - words % kWordsInLine;
  for (size_t page = 0; page < in_lines; page += kWordsInPage) {
    const size_t end = std::min(page + kWordsInPage, in_lines);
    StoreFronts(to, from, page, end);
    for (size_t flag = page + kWordsInLine - 1; flag < end; flag += kWordsInLine) {
      Store(to, from, flag, std::memory_order_release);
    }
  }
  for (size_t word = in_lines; word < words; ++word) {
    Store(to, from, word, std::memory_order_relaxed);
  }
  std::ranges::copy(message.subspan(words * sizeof(Word)), to + words * sizeof(Word));
}

// The first copy brings the data, with the flags of LL128 spoiled. The second changes only those.
mprud_status PublishToGpu(std::span<std::byte> message, std::byte* to, const GpuCopy& copy) {
  if (message.size() >= kWordsInLine * sizeof(Word)) {
    InvertEndsOfLines(message);
    const mprud_status status = copy(to, message.data(), message.size());
    InvertEndsOfLines(message);
    if (status != MPRUD_OK) return status;
  }
  return copy(to, message.data(), message.size());
}

}  // namespace mprud::nccl
