// Lays out datagrams of one route for sendmmsg(). The kernel's work is mostly by the piece, so the
// pieces are made few.
//
// Datagrams that fit one UDP payload together form a pack. Packs of one size form a bundle, which
// is cut up as late as can be (UDP_SEGMENT). Short payloads are copied in beside their headers,
// which costs less than it saves the kernel.

#ifndef MPRUD_BACKENDS_UDP_PACKER_H_
#define MPRUD_BACKENDS_UDP_PACKER_H_

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backends/udp/address_handle.h"
#include "backends/udp/header.h"
#include "core/verbs/device.h"

namespace mprud::udp {

class Packer {
 public:
  static constexpr size_t kMostDatagrams = 256;

  struct Bundle {
    uint32_t datagrams;
    uint32_t packs;
    uint32_t pack_bytes;  // The last may have fewer.
    bool has_long_pack;   // One of several datagrams that is longer than kSafePackBytes.
    alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> control;
  };

  void Begin(const AddressHandle& handle);

  // False if there is no room for it, which is never so for the first. Finish() then follows.
  bool Add(const Header& header, const verbs::SendRequest& send, uint32_t payload);

  // One message for each bundle.
  std::span<mmsghdr> Finish();

  size_t datagrams() const { return datagrams_; }
  std::span<const Bundle> bundles() const { return std::span(bundles_).first(count_); }

 private:
  static constexpr size_t kMostBundles = 64;
  static constexpr size_t kScratchBytes = kMostBundleBytes + (16 << 10);

  bool JoinPack(uint32_t bytes);
  bool JoinBundle(uint32_t bytes);
  bool BeginBundle(uint32_t bytes);
  void EndPack();
  void Append(const verbs::SendRequest& send);
  void Copy(const void* bytes, size_t length);
  void Refer(const void* bytes, size_t length);

  const AddressHandle* handle_ = nullptr;
  size_t datagrams_ = 0;
  size_t count_ = 0;  // Of bundles.
  uint32_t last_pack_bytes_ = 0;

  // The last datagram. Where its payload lies depends on whether another follows.
  const verbs::SendRequest* last_ = nullptr;
  uint32_t last_payload_ = 0;
  std::byte* last_header_ = nullptr;

  // Those whose payloads will end the last pack.
  std::array<const verbs::SendRequest*, kMostBundleBytes / kMostShortBytes> long_ones_{};
  size_t long_count_ = 0;

  std::unique_ptr<std::byte[]> scratch_ =
      std::make_unique_for_overwrite<std::byte[]>(kScratchBytes);
  size_t copied_ = 0;
  size_t stretch_count_ = 0;
  std::array<iovec, kMostDatagrams * (1 + verbs::kMaxEntries)> stretches_{};
  std::array<Bundle, kMostBundles> bundles_{};
  std::array<mmsghdr, kMostBundles> messages_{};
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_PACKER_H_
