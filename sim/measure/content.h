// What the messages of a flow hold. Content can be made again at any time from a message's
// number, so the checkers keep no copy of what was sent.

#ifndef MPRUD_SIM_MEASURE_CONTENT_H_
#define MPRUD_SIM_MEASURE_CONTENT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mprud {

// Fills every byte of a buffer that no message occupies.
inline constexpr std::byte kPoison{0xa4};

class Content {
 public:
  virtual ~Content() = default;

  // Sizes are used in turn. Only the last message may be shorter than its turn says.
  virtual const std::vector<uint64_t>& sizes() const = 0;
  virtual uint64_t count() const = 0;
  virtual uint64_t SizeOf(uint64_t message) const = 0;

  // Makes the bytes of `message` from `offset` on, which is a multiple of 8.
  virtual void Fill(uint64_t message, uint64_t offset, std::span<std::byte> out) const = 0;

  // Told of each message that arrived right, while its buffer still holds it.
  virtual void OnDelivered(uint64_t /*message*/, std::span<const std::byte> /*bytes*/) {}
};

// Bytes that depend on the flow, the message and the offset. None equals kPoison, so a byte that
// was never written is always wrong.
class Pattern : public Content {
 public:
  Pattern(uint32_t flow, std::vector<uint64_t> sizes, uint64_t count);

  const std::vector<uint64_t>& sizes() const override { return sizes_; }
  uint64_t count() const override { return count_; }
  uint64_t SizeOf(uint64_t message) const override { return sizes_[message % sizes_.size()]; }
  void Fill(uint64_t message, uint64_t offset, std::span<std::byte> out) const override;

 private:
  uint64_t key_;
  std::vector<uint64_t> sizes_;
  uint64_t count_;
};

struct Difference {
  uint64_t bytes = 0;
  uint64_t first_offset = 0;
};

// How `bytes` differ from the front of `message`, which must be at least as long.
Difference Compare(const Content& content, uint64_t message, std::span<const std::byte> bytes);

}  // namespace mprud

#endif  // MPRUD_SIM_MEASURE_CONTENT_H_
