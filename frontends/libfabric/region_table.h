// The memory that a program has registered with a domain, and a region for any buffer of a
// transfer.
//
// An RDMA device pins the pages that it finds, and that takes long. Only the program knows when its
// memory is unmapped, so nothing is cached, and a descriptor counts only under FI_MR_ALLOCATED.
// Buffers of middling size are copied instead.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_REGION_TABLE_H_
#define MPRUD_FRONTENDS_LIBFABRIC_REGION_TABLE_H_

#include <rdma/fi_domain.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "frontends/libfabric/object.h"
#include "frontends/libfabric/transport.h"

namespace mprud::fabric {

// A program's buffer, with what fi_mr_desc() gave for it or anything else.
struct Buffer {
  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(data), length}; }

  // Both reach a GPU's memory too. What the first returns may lie in `scratch`.
  std::span<const std::byte> Read(size_t offset, size_t count,
                                  std::vector<std::byte>& scratch) const;
  void Write(size_t offset, std::span<const std::byte> from) const;

  void* data = nullptr;
  size_t length = 0;
  void* descriptor = nullptr;
  bool is_gpus = false;  // As its descriptor says.
};

// Where a peer can read a buffer, for as long as this lasts. Nowhere if the region is null.
struct Window {
  std::shared_ptr<mprud_region> region;
  uint64_t address = 0;
};

// Zero is a key to libfabric, but asks MPRUD for a random one. All ones is no key to libfabric.
constexpr uint64_t MprudKey(uint64_t key) { return key + 1; }

// Whether a program in that mr_mode leaves the pages of its regions in place.
constexpr bool KeepsPages(int mode) { return (mode & (FI_MR_ALLOCATED | FI_MR_BASIC)) != 0; }

inline bool IsOneSided(const fi_info& info) {
  return info.caps == 0 || (info.caps & (FI_RMA | FI_ATOMIC)) != 0;
}

class RegionTable {
 public:
  RegionTable(Transport& transport, const fi_info& info)
      : transport_(transport),
        mode_(info.domain_attr->mr_mode),
        has_hmem_((info.caps & FI_HMEM) != 0),
        is_for_rma_(IsOneSided(info)) {}

  // For each endpoint. Open MPI 5 opens a domain for messages, and then in it an endpoint for RMA
  // whose mr_mode it goes by.
  void Follow(const fi_info& info) {
    if (is_for_rma_ || !IsOneSided(info) || info.domain_attr == nullptr) return;
    mode_ = info.domain_attr->mr_mode;
    is_for_rma_ = true;
  }

  // Sets the handle's key and descriptor.
  int Add(const fi_mr_attr& attributes, fid_mr& handle);
  int Remove(const fid_mr& handle);

  bool IsGpus(const void* descriptor) const {
    const auto found = has_hmem_ ? entries_.find(descriptor) : entries_.end();
    return found != entries_.end() && found->second.buffer.is_gpus;
  }

  // For a peer that needs those rights. Zero, or the FI_* code of the refusal.
  int Reach(uint64_t key, uint64_t address, size_t length, uint64_t rights, Buffer& part) const;

  // Whether the descriptor covers it.
  bool IsRegistered(const Buffer& buffer, bool is_written) const;

  // Makes it the job's buffer, registered for the job if the descriptor does not cover it.
  mprud_status Lend(const Buffer& buffer, bool is_written, Job& job);

  // Through the descriptor, where that spares pinning. Its key is a secret of the provider's.
  Window Share(const Buffer& buffer);

  // Registers it, unless `whole` holds it.
  Window Expose(const Buffer& buffer, mprud_region* whole = nullptr);

  // Whether a message is worth exposing before its receiver asks, which saves a round trip.
  bool MayExposeAhead(const Buffer& buffer) const;

  // Up to this size, copying a message costs less than registering it.
  size_t most_copied() const;

  // Whether a write is better made from a slot.
  bool PrefersSlot(const Buffer& buffer) const;

  // For a registration that has just failed.
  void ExplainCopying();

 private:
  struct Entry {
    Region region;  // Null if its pages may change.
    Buffer buffer;
    bool writable = false;
    uint64_t rights = 0;  // Of peers.
    uint64_t base = 0;
    Window window;  // Made for the first long message that is sent from it.
  };

  const Entry* Find(const Buffer& buffer, bool is_written) const;

  Transport& transport_;
  int mode_;
  bool has_hmem_;
  bool is_for_rma_;
  size_t exposed_ = 0;
  std::unordered_map<const void*, Entry> entries_;   // By descriptor.
  std::unordered_map<uint64_t, const Entry*> keys_;  // Of those that peers may reach.
  Once copies_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_REGION_TABLE_H_
