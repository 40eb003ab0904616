#include "core/placement/parking.h"

#include <cstring>

namespace mprud {

bool Parking::Park(uint64_t name, uint32_t offset, std::span<const std::byte> bytes) {
  if (room() == 0) return false;
  Buffer* buffer = pool_.Take(use_);
  buffer->name = name;
  buffer->offset = offset;
  buffer->length = static_cast<uint32_t>(bytes.size());
  std::memcpy(buffer->data, bytes.data(), bytes.size());
  parked_.InsertAfter(Before(name), buffer);
  ++size_;
  return true;
}

void Parking::Clear() {
  while (!parked_.empty()) Free(parked_.Pop());
}

Buffer* Parking::Before(uint64_t name) const {
  if (parked_.empty() || parked_.back()->name < name) return parked_.back();
  Buffer* previous = nullptr;
  for (Buffer* buffer = parked_.front(); buffer->name < name; buffer = buffer->next) {
    previous = buffer;
  }
  return previous;
}

void Parking::Free(Buffer* buffer) {
  pool_.Give(use_, buffer);
  --size_;
}

}  // namespace mprud
