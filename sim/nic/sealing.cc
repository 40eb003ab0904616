#include "sim/nic/sealing.h"

#include "core/wire/sealed.h"
#include "sim/nic/nic_state.h"
#include "sim/nic/posted_entries.h"

namespace mprud::sim {

void Sealing::OnSealed(const verbs::SendRequest& clear, std::span<const std::byte> sealed) {
  Clear& kept = clear_[sealed.data()] = {};
  size_t length = 0;
  for (size_t i = 0; i < clear.entry_count; ++i) {
    const std::span bytes(clear.entries[i].address, clear.entries[i].length);
    nic_->copier.CheckPosted(bytes);
    kept.sources[i] = SourceOf(*nic_, bytes);
    length += bytes.size();
  }
  if (sealed.size() > length) kept.front_bytes = wire::kSealBytes;
  nic_->Spend(nic_->copier.CostOf(length));
}

void Sealing::OnLanded(const NicWrite& write) {
  unopened_[write.destination.data()] = write;
  if (nic_->observer != nullptr) nic_->observer->OnWrite({.destination = write.destination});
}

void Sealing::OnOpening(std::span<const std::byte> landed) {
  nic_->Spend(nic_->copier.CostOf(landed.size()));
  const auto chunk = unopened_.extract(landed.data());
  if (!chunk.empty() && nic_->observer != nullptr) nic_->observer->OnWrite(chunk.mapped());
}

void Sealing::OnWiped(std::span<const std::byte> slot) {
  unopened_.erase(slot.data());
  if (nic_->observer != nullptr) nic_->observer->OnWrite({.destination = slot});
}

}  // namespace mprud::sim
