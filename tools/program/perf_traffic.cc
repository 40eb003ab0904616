#include "tools/program/perf_traffic.h"

#include <algorithm>
#include <cstring>

namespace mprud::tool {
namespace {

// What sends and writes share. Unless messages must differ, they are all read from one buffer.
class Outgoing : public Traffic {
 public:
  using Traffic::Traffic;

  void Stage() override {
    if (!verify_ && channel_.data_sent() > 0) return;
    staged_ = local_.Next().first(size_);
    if (verify_ || side_.plan.latency) outgoing_.Fill(channel_.data_sent(), 0, staged_);
  }

 protected:
  void CheckLatest(std::span<const std::byte> bytes) {
    if (verify_) bytes_wrong_ += Compare(incoming_, channel_.data_received() - 1, bytes).bytes;
  }

  std::span<std::byte> staged_;
};

class Sends final : public Outgoing {
 public:
  using Outgoing::Outgoing;

  void Post() override { channel_.Send(staged_, side_.region); }

  bool OnMessage(std::span<std::byte> bytes) override {
    if (bytes.size() != size_) return false;
    CheckLatest(bytes);
    return true;
  }
};

// Writes take the peer's slots in turn. The peer learns of one by its immediate. Without that it
// watches the last byte in a ping-pong, and otherwise a blank follows each that is to be checked.
//
// A slot must be checked before it is written again. So at most half of the slots are being
// written, and the peer, which posts a receive again only after its check, has at most half posted.
class Writes final : public Outgoing {
 public:
  Writes(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size)
      : Outgoing(channel, side, round, size),
        has_immediate_(side.plan.op == PerfOp::kWriteImm),
        is_watched_(side.plan.latency && !has_immediate_) {
    if (is_watched_) last_byte() = kPoison;
  }

  uint64_t most_receives() const override {
    return side_.receives() && !side_.plan.latency ? exposed_.depth() / 2 : UINT64_MAX;
  }

  bool HasRoom() const override {
    if (side_.plan.latency) return Traffic::HasRoom();
    const uint64_t each = has_blank() ? 2 : 1;
    const uint64_t depth = std::clamp<uint64_t>(peer_slots_ / 2, 1, local_.depth());
    return channel_.sends_open() + each <= depth * each;
  }

  void Post() override {
    const uint64_t number = channel_.data_sent();
    channel_.Post({.kind = MPRUD_WRITE,
                   .flags = static_cast<uint16_t>(has_immediate_ ? MPRUD_IMMEDIATE : 0),
                   .buffer = {staged_.data(), staged_.size(), side_.region},
                   .immediate = static_cast<uint32_t>(number),
                   .key = peer_key_,
                   .address = AddressOf(number)},
                  size_);
    if (has_blank()) channel_.SendBlank();
  }

  bool OnMessage(std::span<std::byte> bytes) override {
    if (!has_blank() || !bytes.empty()) return false;
    channel_.CountReceived(0, size_);
    CheckSlot();
    return true;
  }

  bool OnEvent(const mprud_event& event) override {
    if (event.kind != MPRUD_NOTIFIED) return true;
    const auto number = static_cast<uint32_t>(channel_.data_received() - 1);
    if (!has_immediate_ || !side_.receives() || event.length != size_ || event.value != number) {
      return false;
    }
    CheckSlot();
    return true;
  }

  // No byte of a pattern is poison.
  void Watch() override {
    if (!is_watched_ || last_byte() == kPoison) return;
    channel_.CountReceived(1, size_);
    CheckSlot();
    last_byte() = kPoison;
  }

  void OnPeerEnd(const Figures& peer) override {
    if (has_immediate_ || is_watched_ || has_blank()) return;
    channel_.CountReceived(peer.messages_confirmed, peer.bytes_confirmed);
  }

 private:
  bool has_blank() const { return verify_ && !has_immediate_ && !is_watched_; }
  std::byte& last_byte() const { return exposed_.front()[size_ - 1]; }
  void CheckSlot() { CheckLatest(exposed_.At(channel_.data_received() - 1).first(size_)); }

  const bool has_immediate_;
  const bool is_watched_;
};

// Each of the peer's slots holds a pattern of its own.
class Reads final : public Traffic {
 public:
  Reads(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size)
      : Traffic(channel, side, round, size) {
    for (uint64_t slot = 0; slot < exposed_.depth(); ++slot) {
      outgoing_.Fill(slot, 0, exposed_.At(slot).first(size));
    }
  }

  void Stage() override {
    if (verify_) std::ranges::fill(BufferOf(channel_.data_sent()), kPoison);
  }

  void Post() override {
    const uint64_t number = channel_.data_sent();
    channel_.Post({.kind = MPRUD_READ,
                   .buffer = {BufferOf(number).data(), size_, side_.region},
                   .key = peer_key_,
                   .address = AddressOf(number)},
                  size_);
  }

  bool OnEvent(const mprud_event& event) override {
    if (event.kind != MPRUD_READ) return false;
    const uint64_t number = channel_.data_confirmed() - 1;
    channel_.CountReceived(1, size_);
    if (verify_) bytes_wrong_ += Compare(incoming_, number % peer_slots_, BufferOf(number)).bytes;
    return true;
  }

 private:
  std::span<std::byte> BufferOf(uint64_t number) const { return local_.At(number).first(size_); }
};

// Both kinds count one word up from zero, so the nth must find n.
class Atomics final : public Traffic {
 public:
  Atomics(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size)
      : Traffic(channel, side, round, size) {
    std::ranges::fill(side.exposed_area, std::byte{0});
  }

  void Post() override {
    const uint64_t number = channel_.data_sent();
    const bool adds = kind_ == MPRUD_FETCH_ADD;
    channel_.Post(
        {.kind = kind_, .key = peer_key_, .operand = adds ? 1 : number + 1, .expected = number},
        size_);
  }

  bool OnEvent(const mprud_event& event) override {
    if (event.kind != kind_) return false;
    Check(event.value, channel_.data_confirmed() - 1);
    return true;
  }

  void OnPeerEnd(const Figures& peer) override {
    if (!side_.receives()) return;
    uint64_t word = 0;
    std::memcpy(&word, side_.exposed_area.data(), sizeof(word));
    Check(word, peer.messages_confirmed);
  }

 private:
  void Check(uint64_t found, uint64_t right) {
    if (verify_ && found != right) bytes_wrong_ += size_;
  }

  const uint16_t kind_ = side_.plan.op == PerfOp::kFetchAdd ? MPRUD_FETCH_ADD : MPRUD_COMPARE_SWAP;
};

}  // namespace

std::unique_ptr<Traffic> Traffic::For(Channel& channel, const PerfSide& side, uint32_t round,
                                      uint64_t size) {
  if (side.plan.op == PerfOp::kSend) return std::make_unique<Sends>(channel, side, round, size);
  if (side.plan.writes()) return std::make_unique<Writes>(channel, side, round, size);
  if (side.plan.is_atomic()) return std::make_unique<Atomics>(channel, side, round, size);
  return std::make_unique<Reads>(channel, side, round, size);
}

Traffic::Traffic(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size)
    : channel_(channel),
      side_(side),
      size_(size),
      local_(side.send_area, size, side.plan.tx_depth),
      exposed_(side.exposed_area, size, side.exposed_depth()),
      outgoing_(2 * round + (side.is_client ? 0 : 1), {size}, UINT64_MAX),
      incoming_(2 * round + (side.is_client ? 1 : 0), {size}, UINT64_MAX),
      verify_(side.plan.verify) {}

Note Traffic::Ready() const {
  return {.kind = Note::Kind::kReady,
          .verify = verify_,
          .region_key = side_.key,
          .slots = exposed_.depth()};
}

bool Traffic::OnPeerReady(const Note& ready) {
  verify_ |= ready.verify != 0;
  peer_key_ = ready.region_key;
  peer_slots_ = ready.slots;
  return peer_slots_ > 0 || !side_.sends() || side_.plan.op == PerfOp::kSend;
}

bool Traffic::HasRoom() const {
  return channel_.data_sent() - channel_.data_confirmed() < local_.depth();
}

}  // namespace mprud::tool
