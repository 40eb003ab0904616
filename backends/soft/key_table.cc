#include "backends/soft/key_table.h"

#include <algorithm>
#include <string>

namespace mprud::soft {

class KeyTable::Registration final : public verbs::MemoryRegion {
 public:
  Registration(std::span<const std::byte> bytes, Region& region)
      : verbs::MemoryRegion(bytes, region.key), region_(region) {}
  ~Registration() override { region_ = {.key = key() + kCapacity}; }

 private:
  Region& region_;
};

Result<std::unique_ptr<verbs::MemoryRegion>> KeyTable::Register(std::span<const std::byte> bytes,
                                                                verbs::Access access) {
  auto* const place = std::ranges::find(regions_, false, &Region::in_use);
  if (place == regions_.end()) {
    return Error{Code::kExhausted, "all " + std::to_string(kCapacity) +
                                       " memory regions are in use; register fewer, larger ones"};
  }
  const auto first_key = static_cast<uint32_t>(kCapacity + (place - regions_.begin()));
  *place = {.begin = reinterpret_cast<uintptr_t>(bytes.data()),
            .size = bytes.size(),
            .key = place->key != 0 ? place->key : first_key,
            .writable = access == verbs::Access::kWritable,
            .in_use = true};
  return {std::make_unique<Registration>(bytes, *place)};
}

}  // namespace mprud::soft
