#include "backends/sealed/hkdf.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/params.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

namespace mprud::sealed {
namespace {

void RequireHmac(bool worked) {
  if (!worked) throw std::runtime_error("OpenSSL refuses HMAC-SHA256; check its configuration");
}

}  // namespace

Hkdf::Hkdf() : hmac_(nullptr, EVP_MAC_CTX_free) {
  const std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> kind(
      EVP_MAC_fetch(nullptr, OSSL_MAC_NAME_HMAC, nullptr), EVP_MAC_free);
  RequireHmac(kind != nullptr);
  hmac_.reset(EVP_MAC_CTX_new(kind.get()));
  std::string digest = "SHA256";
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_end()};
  RequireHmac(hmac_ != nullptr && EVP_MAC_CTX_set_params(hmac_.get(), parameters.data()) == 1);
}

Key Hkdf::Extract(wire::Bytes salt, wire::Bytes material) {
  Begin(salt);
  Add(material);
  return End();
}

Key Hkdf::Expand(const Key& key, std::string_view label, std::initializer_list<wire::Bytes> parts) {
  Begin(wire::BytesOf(key));
  Add(BytesOfText(label));
  Add(wire::BytesOf(uint8_t{0}));
  for (const wire::Bytes part : parts) Add(part);
  Add(wire::BytesOf(uint8_t{1}));  // The number of the block.
  return End();
}

wire::Block Hkdf::Tag(const Key& key, std::string_view label,
                      std::initializer_list<wire::Bytes> parts) {
  wire::Block tag{};
  std::copy_n(Expand(key, label, parts).begin(), tag.size(), tag.begin());
  return tag;
}

void Hkdf::Begin(wire::Bytes key) {
  RequireHmac(EVP_MAC_init(hmac_.get(), reinterpret_cast<const uint8_t*>(key.data()), key.size(),
                           nullptr) == 1);
}

void Hkdf::Add(wire::Bytes bytes) {
  RequireHmac(EVP_MAC_update(hmac_.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                             bytes.size()) == 1);
}

Key Hkdf::End() {
  Key key{};
  size_t length = 0;
  RequireHmac(EVP_MAC_final(hmac_.get(), key.data(), &length, key.size()) == 1);
  return key;
}

}  // namespace mprud::sealed
