#include "backends/sealed/direction.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mprud::sealed {
namespace {

// All that is authenticated and not encrypted.
class Associated {
 public:
  // NOLINTNEXTLINE(*-member-init): it is filled as far as it is used.
  Associated(const wire::SealHeader& header, const Envelope& envelope, wire::Bytes trailer)
      : size_(kFixedBytes + trailer.size()) {
    std::memcpy(bytes_.data(), &header, kHeaderBytes);
    std::ranges::copy(trailer, wire::Put(&bytes_[kHeaderBytes], envelope));
  }

  wire::Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  static constexpr size_t kHeaderBytes = offsetof(wire::SealHeader, tag);
  static constexpr size_t kFixedBytes = kHeaderBytes + sizeof(Envelope);

  std::array<std::byte, kFixedBytes + sizeof(wire::Hello)> bytes_;
  size_t size_;
};

}  // namespace

void Direction::Seal(wire::SealHeader& header, const Envelope& envelope, wire::Bytes trailer,
                     wire::Bytes in, std::byte* out) {
  const uint64_t phase = header.counter() >> key_bits_;
  Phase& key = keys_.front();
  if (key.gcm == nullptr || key.number != phase) key = {phase, Derive(phase)};
  header.tag =
      key.gcm->Seal(header.counter(), Associated(header, envelope, trailer).bytes(), in, out);
}

bool Direction::Open(const wire::SealHeader& header, const Envelope& envelope, wire::Bytes trailer,
                     std::span<std::byte> bytes) {
  const Associated associated(header, envelope, trailer);
  const uint64_t phase = header.counter() >> key_bits_;
  Phase& key = keys_[phase % keys_.size()];
  if (key.gcm != nullptr && key.number == phase) {
    return key.gcm->Open(header.counter(), associated.bytes(), bytes, header.tag);
  }
  // A forger must not push out a key that is in use.
  std::unique_ptr<Gcm> gcm = Derive(phase);
  if (!gcm->Open(header.counter(), associated.bytes(), bytes, header.tag)) return false;
  if (key.gcm == nullptr || phase > key.number) key = {phase, std::move(gcm)};
  return true;
}

std::unique_ptr<Gcm> Direction::Derive(uint64_t phase) {
  Key key = hkdf_.Expand(secret_, "phase", {wire::BytesOf(phase)});
  std::unique_ptr<Gcm> gcm = MakeGcm(key);
  Erase(key);
  return gcm;
}

}  // namespace mprud::sealed
