#include "backends/udp/packer.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace mprud::udp {
namespace {

template <typename Value>
void AddControl(msghdr& message, int level, int type, Value value) {
  std::byte* const next = static_cast<std::byte*>(message.msg_control) + message.msg_controllen;
  const cmsghdr control{CMSG_LEN(sizeof(value)), level, type};
  std::memcpy(next, &control, sizeof(control));
  std::memcpy(next + CMSG_LEN(0), &value, sizeof(value));
  message.msg_controllen += CMSG_SPACE(sizeof(value));
}

}  // namespace

void Packer::Begin(const AddressHandle& handle) {
  handle_ = &handle;
  datagrams_ = count_ = copied_ = stretch_count_ = long_count_ = 0;
  last_ = nullptr;
}

bool Packer::Add(const Header& header, const verbs::SendRequest& send, uint32_t payload) {
  const uint32_t bytes = kHeaderBytes + payload;
  if (datagrams_ == kMostDatagrams) return false;
  const bool has_joined = count_ > 0 && (JoinPack(bytes) || JoinBundle(bytes));
  if (!has_joined && !BeginBundle(bytes)) return false;
  ++datagrams_;
  ++bundles_[count_ - 1].datagrams;
  last_header_ = &scratch_[copied_];
  last_payload_ = payload;
  last_ = &send;
  Copy(&header, kHeaderBytes);
  return true;
}

bool Packer::JoinPack(uint32_t bytes) {
  Bundle& bundle = bundles_[count_ - 1];
  const uint32_t most = bundle.packs == 1 ? kMostBundleBytes : bundle.pack_bytes;
  if (last_pack_bytes_ + bytes > std::min(most, handle_->pack_bytes)) return false;
  last_pack_bytes_ += bytes;
  if (bundle.packs == 1) bundle.pack_bytes = last_pack_bytes_;
  bundle.has_long_pack |= last_pack_bytes_ > kSafePackBytes;
  const auto mark = static_cast<uint16_t>(Header::kFollowed | last_payload_);
  std::memcpy(last_header_, &mark, sizeof(mark));
  if (last_payload_ <= kMostShortBytes) {
    Append(*last_);
  } else {
    long_ones_[long_count_++] = last_;
  }
  return true;
}

bool Packer::JoinBundle(uint32_t bytes) {
  Bundle& bundle = bundles_[count_ - 1];
  if (!handle_->takes_bundles || !handle_->source->socket().can_bundle() ||
      bundle.packs == kMostBundlePacks || last_pack_bytes_ != bundle.pack_bytes ||
      bytes > bundle.pack_bytes || (bundle.packs + 1) * bundle.pack_bytes > kMostBundleBytes) {
    return false;
  }
  EndPack();
  ++bundle.packs;
  last_pack_bytes_ = bytes;
  return true;
}

bool Packer::BeginBundle(uint32_t bytes) {
  EndPack();
  if (count_ == kMostBundles || copied_ + kMostBundleBytes > kScratchBytes) return false;
  bundles_[count_] = {.packs = 1, .pack_bytes = bytes};
  messages_[count_++].msg_hdr = {.msg_iov = &stretches_[stretch_count_]};
  last_pack_bytes_ = bytes;
  return true;
}

void Packer::EndPack() {
  if (last_ != nullptr) Append(*std::exchange(last_, nullptr));
  while (long_count_ > 0) Append(*long_ones_[--long_count_]);
}

void Packer::Append(const verbs::SendRequest& send) {
  for (const verbs::SendEntry& entry : std::span(send.entries).first(send.entry_count)) {
    if (entry.length <= kMostShortBytes) {
      Copy(entry.address, entry.length);
    } else {
      Refer(entry.address, entry.length);
    }
  }
}

void Packer::Copy(const void* bytes, size_t length) {
  Refer(std::memcpy(&scratch_[copied_], bytes, length), length);
  copied_ += length;
}

void Packer::Refer(const void* bytes, size_t length) {
  msghdr& message = messages_[count_ - 1].msg_hdr;
  if (message.msg_iovlen > 0) {
    iovec& last = stretches_[stretch_count_ - 1];
    if (static_cast<std::byte*>(last.iov_base) + last.iov_len == bytes) {
      last.iov_len += length;
      return;
    }
  }
  stretches_[stretch_count_++] = {const_cast<void*>(bytes), length};
  ++message.msg_iovlen;
}

std::span<mmsghdr> Packer::Finish() {
  EndPack();
  const bool is_ipv4 = handle_->destination.is_ipv4();
  for (size_t i = 0; i < count_; ++i) {
    msghdr& message = messages_[i].msg_hdr;
    if (!handle_->source->is_connected()) {
      message.msg_name = const_cast<os::SocketAddress*>(&handle_->destination);
      message.msg_namelen = handle_->destination.size();
    }
    message.msg_control = bundles_[i].control.data();
    if (handle_->source->socket().traffic_class() != handle_->traffic_class) {
      AddControl(message, is_ipv4 ? SOL_IP : SOL_IPV6, is_ipv4 ? IP_TOS : IPV6_TCLASS,
                 int{handle_->traffic_class});
    }
    if (bundles_[i].packs == 1) continue;
    AddControl(message, SOL_UDP, UDP_SEGMENT, static_cast<uint16_t>(bundles_[i].pack_bytes));
  }
  return std::span(messages_).first(count_);
}

}  // namespace mprud::udp
