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

void Sealing::OnOpening(size_t bytes) { nic_->Spend(nic_->copier.CostOf(bytes)); }

void Sealing::OnWiped(std::span<const std::byte> slot) {
  if (nic_->observer != nullptr) nic_->observer->OnWrite({.destination = slot});
}

}  // namespace mprud::sim
