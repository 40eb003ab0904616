// HKDF with SHA-256 (RFC 5869), for outputs of one block. Every key and every tag that is not
// GCM's comes from here.

#ifndef MPRUD_BACKENDS_SEALED_HKDF_H_
#define MPRUD_BACKENDS_SEALED_HKDF_H_

#include <openssl/types.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include "backends/sealed/gcm.h"
#include "core/wire/sealed.h"

namespace mprud::sealed {

inline wire::Bytes BytesOfText(std::string_view text) { return std::as_bytes(std::span(text)); }

class Hkdf {
 public:
  Hkdf();

  Key Extract(wire::Bytes salt, wire::Bytes material);

  // The info is `label`, a zero and the parts. All but the last have lengths that the label fixes.
  Key Expand(const Key& key, std::string_view label, std::initializer_list<wire::Bytes> parts);

  // The first half of that.
  wire::Block Tag(const Key& key, std::string_view label, std::initializer_list<wire::Bytes> parts);

 private:
  void Begin(wire::Bytes key);
  void Add(wire::Bytes bytes);
  Key End();

  std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)> hmac_;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_HKDF_H_
