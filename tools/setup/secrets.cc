#include "tools/setup/secrets.h"

#include <sodium.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "frontends/c/key.h"
#include "tools/setup/codec.h"

namespace mprud::setup {
namespace {

static_assert(Seal::kTagBytes == crypto_aead_chacha20poly1305_ietf_ABYTES &&
              sizeof(Seal::Key) == crypto_aead_chacha20poly1305_ietf_KEYBYTES &&
              sizeof(Share) == crypto_core_ristretto255_BYTES);

using Nonce = std::array<uint8_t, crypto_aead_chacha20poly1305_ietf_NPUBBYTES>;
using Hash = std::array<uint8_t, crypto_hash_sha512_BYTES>;

void StartSodium() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium could not start");
}

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

uint8_t* RoomOf(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

Nonce NonceOf(uint64_t count) {
  Nonce nonce{};
  for (size_t i = 0; i < sizeof(count); ++i) nonce[i] = static_cast<uint8_t>(count >> (8 * i));
  return nonce;
}

// Text goes in with its length, so no two lists of parts give the same bytes.
template <typename... Parts>
Hash HashOf(const std::string& label, const Parts&... parts) {
  Writer writer;
  writer(label, parts...);
  const std::string bytes = writer.Finish();
  Hash hash{};
  crypto_hash_sha512(hash.data(), BytesOf(bytes), bytes.size());
  return hash;
}

}  // namespace

std::string Seal::Close(std::string_view header, std::string_view body) {
  std::string sealed(body.size() + kTagBytes, '\0');
  crypto_aead_chacha20poly1305_ietf_encrypt(RoomOf(sealed), nullptr, BytesOf(body), body.size(),
                                            BytesOf(header), header.size(), nullptr,
                                            NonceOf(closed_++).data(), outgoing_.data());
  return sealed;
}

std::optional<std::string> Seal::Open(std::string_view header, std::string_view sealed) {
  if (sealed.size() < kTagBytes) return std::nullopt;
  std::string body(sealed.size() - kTagBytes, '\0');
  if (crypto_aead_chacha20poly1305_ietf_decrypt(RoomOf(body), nullptr, nullptr, BytesOf(sealed),
                                                sealed.size(), BytesOf(header), header.size(),
                                                NonceOf(opened_).data(), incoming_.data()) != 0) {
    return std::nullopt;
  }
  ++opened_;
  return body;
}

std::string Seal::ExportKey() const {
  const Hash hash =
      HashOf("mprud datagrams", std::min(outgoing_, incoming_), std::max(outgoing_, incoming_));
  std::array<char, 2 * sizeof(Key) + 1> text{};
  return sodium_bin2hex(text.data(), text.size(), hash.data(), sizeof(Key));
}

Agreement::Agreement(Role role, std::string_view key, std::string_view purpose) : role_(role) {
  StartSodium();
  Share generator{};
  crypto_core_ristretto255_from_hash(
      generator.data(), HashOf("mprud generator", std::string(key), std::string(purpose)).data());
  crypto_core_ristretto255_scalar_random(scalar_.data());
  if (crypto_scalarmult_ristretto255(share_.data(), scalar_.data(), generator.data()) != 0) {
    throw std::runtime_error("libsodium could not make a share from the key");
  }
}

std::optional<Seal> Agreement::Conclude(const Share& peers) const {
  Share common{};
  // This refuses the identity, whose multiples anybody knows.
  if (crypto_scalarmult_ristretto255(common.data(), scalar_.data(), peers.data()) != 0) {
    return std::nullopt;
  }
  const bool is_client = role_ == Role::kClient;
  const Hash hash =
      HashOf("mprud seal", common, is_client ? share_ : peers, is_client ? peers : share_);
  std::array<Seal::Key, 2> keys{};  // The client's, and the server's.
  static_assert(sizeof(keys) == sizeof(hash));
  std::memcpy(keys.data(), hash.data(), sizeof(keys));
  return is_client ? Seal(keys[0], keys[1]) : Seal(keys[1], keys[0]);
}

std::string DrawKey() {
  StartSodium();
  std::array<uint8_t, 16> bits{};
  randombytes_buf(bits.data(), bits.size());
  std::array<char, 2 * sizeof(bits) + 1> text{};
  return sodium_bin2hex(text.data(), text.size(), bits.data(), bits.size());
}

Result<std::optional<std::string>> ReadUsersKey() {
  return library::ReadKey(library::KeySource::OfVariables());
}

}  // namespace mprud::setup
