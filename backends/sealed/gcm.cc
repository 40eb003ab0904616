#include "backends/sealed/gcm.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <cstring>
#include <stdexcept>

#ifdef __x86_64__
#define NO_COMPAT_IMB_API_053
#include <intel-ipsec-mb.h>
#endif

namespace mprud::sealed {
namespace {

using Nonce = std::array<uint8_t, 12>;

Nonce NonceOf(uint64_t counter) {
  Nonce nonce{};
  std::memcpy(nonce.data(), &counter, sizeof(counter));
  return nonce;
}

const uint8_t* Octets(const std::byte* bytes) { return reinterpret_cast<const uint8_t*>(bytes); }
uint8_t* Octets(std::byte* bytes) { return reinterpret_cast<uint8_t*>(bytes); }

class PortableGcm final : public Gcm {
 public:
  explicit PortableGcm(const Key& key) {
    Require(context_ != nullptr && EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr,
                                                     key.data(), nullptr, 1) == 1);
  }

  wire::Block Seal(uint64_t counter, wire::Bytes associated, wire::Bytes in,
                   std::byte* out) override {
    wire::Block tag{};
    Run(true, counter, associated, in, out);
    Require(Finish() &&
            EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag.data()) == 1);
    return tag;
  }

  bool Open(uint64_t counter, wire::Bytes associated, std::span<std::byte> bytes,
            const wire::Block& tag) override {
    wire::Block given = tag;
    Run(false, counter, associated, bytes, bytes.data());
    return EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, given.data()) ==
               1 &&
           Finish();
  }

 private:
  static constexpr int kTagBytes = sizeof(wire::Block);

  static void Require(bool worked) {
    if (!worked) throw std::runtime_error("OpenSSL refuses AES-256-GCM; check its configuration");
  }

  void Run(bool seals, uint64_t counter, wire::Bytes associated, wire::Bytes in, std::byte* out) {
    const auto update = [this](uint8_t* to, wire::Bytes from) {
      int length = 0;
      return from.empty() || EVP_CipherUpdate(context_.get(), to, &length, Octets(from.data()),
                                              static_cast<int>(from.size())) == 1;
    };
    Require(EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, NonceOf(counter).data(),
                              seals ? 1 : 0) == 1 &&
            update(nullptr, associated) && update(Octets(out), in));
  }

  bool Finish() {
    wire::Block none{};
    int length = 0;
    return EVP_CipherFinal_ex(context_.get(), none.data(), &length) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free};
};

#ifdef __x86_64__

// The library's routines for this processor. They keep no state, so any thread may call them.
struct Routines {
  aes_gcm_pre_t expand = nullptr;  // Null if it has none.
  aes_gcm_enc_dec_t encrypt = nullptr;
  aes_gcm_enc_dec_t decrypt = nullptr;
};

Routines FindRoutines() {
  if ((imb_get_feature_flags() & IMB_CPUFLAGS_SSE) != IMB_CPUFLAGS_SSE) return {};
  const std::unique_ptr<IMB_MGR, decltype(&free_mb_mgr)> manager(alloc_mb_mgr(0), free_mb_mgr);
  if (manager == nullptr) return {};
  init_mb_mgr_auto(manager.get(), nullptr);
  if (imb_get_errno(manager.get()) != 0) return {};
  return {manager->gcm256_pre, manager->gcm256_enc, manager->gcm256_dec};
}

class VectorGcm final : public Gcm {
 public:
  VectorGcm(const Routines& routines, const Key& key) : routines_(routines) {
    routines_.expand(key.data(), &expanded_);
  }
  VectorGcm(const VectorGcm&) = delete;
  VectorGcm& operator=(const VectorGcm&) = delete;
  ~VectorGcm() override { OPENSSL_cleanse(&expanded_, sizeof(expanded_)); }

  wire::Block Seal(uint64_t counter, wire::Bytes associated, wire::Bytes in,
                   std::byte* out) override {
    return Run(routines_.encrypt, counter, associated, in, out);
  }

  bool Open(uint64_t counter, wire::Bytes associated, std::span<std::byte> bytes,
            const wire::Block& tag) override {
    return AreEqual(Run(routines_.decrypt, counter, associated, bytes, bytes.data()), tag);
  }

 private:
  wire::Block Run(aes_gcm_enc_dec_t routine, uint64_t counter, wire::Bytes associated,
                  wire::Bytes in, std::byte* out) {
    // A routine that dislikes its arguments returns without a word, and the tag must not then pass
    // for one that a forger could guess.
    wire::Block tag{};
    routine(&expanded_, &context_, Octets(out), Octets(in.data()), in.size(),
            NonceOf(counter).data(), Octets(associated.data()), associated.size(), tag.data(),
            tag.size());
    if (tag == wire::Block{}) throw std::runtime_error("the IPsec library refuses AES-256-GCM");
    return tag;
  }

  alignas(64) gcm_key_data expanded_{};
  gcm_context_data context_{};
  const Routines& routines_;
};

#endif

}  // namespace

std::unique_ptr<Gcm> MakeGcm(const Key& key) {
#ifdef __x86_64__
  static const Routines routines = FindRoutines();
  if (routines.expand != nullptr) return std::make_unique<VectorGcm>(routines, key);
#endif
  return MakePortableGcm(key);
}

std::unique_ptr<Gcm> MakePortableGcm(const Key& key) { return std::make_unique<PortableGcm>(key); }

bool AreEqual(const wire::Block& one, const wire::Block& other) {
  return CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

void Erase(std::span<uint8_t> secret) { OPENSSL_cleanse(secret.data(), secret.size()); }

}  // namespace mprud::sealed
