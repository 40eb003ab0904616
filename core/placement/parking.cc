#include "core/placement/parking.h"

namespace mprud {

bool Parking::Park(uint64_t name, uint32_t offset, Memory from, size_t bytes) {
  const Buffer* buffer = Reserve(name, offset, bytes);
  if (buffer != nullptr) copier_.CopyNow(pool_.PayloadOf(*buffer), from, bytes);
  return buffer != nullptr;
}

const Buffer* Parking::Reserve(uint64_t name, uint32_t offset, size_t bytes) {
  if (room() == 0) return nullptr;
  Buffer* buffer = pool_.Take(use_);
  buffer->name = name;
  buffer->offset = offset;
  buffer->length = static_cast<uint32_t>(bytes);
  parked_.InsertAfter(Before(name), buffer);
  ++size_;
  return buffer;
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
