// The memory that a program has registered with a domain, and a region for any buffer of a
// transfer. Nothing is cached: only the program knows when its memory is unmapped.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_REGION_TABLE_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_REGION_TABLE_H_

#include <rdma/fi_domain.h>

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "tools/adapters/fabric/transport.h"

namespace mprud::fabric {

// A program's buffer, with what fi_mr_desc() gave for it or anything else.
struct Buffer {
  void* data = nullptr;
  size_t length = 0;
  void* descriptor = nullptr;
};

// Zero is a key to libfabric, but asks MPRUD for a random one. All ones is no key to libfabric.
constexpr uint64_t MprudKey(uint64_t key) { return key + 1; }

class RegionTable {
 public:
  RegionTable(Transport& transport, int mode) : transport_(transport), mode_(mode) {}

  // Sets the handle's key and descriptor.
  int Add(const fi_mr_attr& attributes, fid_mr& handle);
  int Remove(const fid_mr& handle);

  // Makes it the job's buffer, registered for the job if the descriptor does not cover it.
  int Lend(const Buffer& buffer, bool is_written, Job& job);

 private:
  struct Entry {
    Region region;
    uintptr_t start = 0;
    size_t length = 0;
    bool writable = false;
  };

  mprud_region* Find(const Buffer& buffer, bool is_written) const;

  Transport& transport_;
  int mode_;
  std::unordered_map<const void*, Entry> entries_;  // By descriptor.
  std::unordered_set<uint64_t> keys_;               // Of those that peers may reach.
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_REGION_TABLE_H_
