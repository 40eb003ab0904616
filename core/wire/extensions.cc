#include "core/wire/extensions.h"

namespace mprud::wire {
namespace {

constexpr uint8_t kRequired = 0x80;
constexpr uint8_t kChunkMargin = kRequired | 1;

struct ExtensionHead {
  uint8_t kind;
  uint8_t length;
};

}  // namespace

std::vector<std::byte> EncodeExtensions(const Extensions& extensions) {
  if (extensions.chunk_margin == 0) return {};
  return {std::byte{kChunkMargin}, std::byte{1}, std::byte{extensions.chunk_margin}};
}

std::optional<Extensions> TakeExtensions(const Terms& terms, Bytes& bytes) {
  if (terms.extension_bytes > kMaxExtensionBytes || terms.extension_bytes > bytes.size()) {
    return std::nullopt;
  }
  Bytes list = bytes.first(terms.extension_bytes);
  bytes = bytes.subspan(list.size());
  Extensions extensions;
  while (!list.empty()) {
    const std::optional<ExtensionHead> head = Take<ExtensionHead>(list);
    if (!head || head->length > list.size()) return std::nullopt;
    if (head->kind == kChunkMargin) {
      if (head->length != 1 || list[0] > std::byte{kMaxChunkMargin}) return std::nullopt;
      extensions.chunk_margin = static_cast<uint8_t>(list[0]);
    } else {
      extensions.requires_unknown |= (head->kind & kRequired) != 0;
    }
    list = list.subspan(head->length);
  }
  return extensions;
}

}  // namespace mprud::wire
