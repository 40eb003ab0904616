// The cryptography of the set-up. libsodium stays behind this header.

#ifndef MPRUD_TOOLS_SETUP_SECRETS_H_
#define MPRUD_TOOLS_SETUP_SECRETS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace mprud::setup {

enum class Role : uint8_t { kClient, kServer };

// Encrypts and authenticates the frames of one exchange, with a key for each direction. A frame
// opens only once, at the other end, and in its turn.
class Seal {
 public:
  static constexpr size_t kTagBytes = 16;
  using Key = std::array<uint8_t, 32>;

  Seal(const Key& outgoing, const Key& incoming) : outgoing_(outgoing), incoming_(incoming) {}

  // The header is authenticated, and is not part of the result.
  std::string Close(std::string_view header, std::string_view body);
  std::optional<std::string> Open(std::string_view header, std::string_view sealed);

  // A key for the endpoints of this exchange alone, in hexadecimal. Both sides get the same.
  std::string ExportKey() const;

 private:
  Key outgoing_;
  Key incoming_;
  uint64_t closed_ = 0;
  uint64_t opened_ = 0;
};

using Share = std::array<uint8_t, 32>;

// One side of a password-authenticated key exchange, after CPace: Diffie-Hellman on ristretto255,
// from a generator that is a hash of the key. A share tells nothing of the key, so a listener has
// nothing to try guesses on, and an impostor tests one guess for each exchange.
class Agreement {
 public:
  // `purpose` too must be the same on both sides.
  Agreement(Role role, std::string_view key, std::string_view purpose);

  const Share& share() const { return share_; }

  // The two sides' seals match only if their keys do. Nothing if the peer's share is no valid one.
  std::optional<Seal> Conclude(const Share& peers) const;

 private:
  Role role_;
  std::array<uint8_t, 32> scalar_{};
  Share share_{};
};

// 128 random bits, in hexadecimal.
std::string DrawKey();

// From MPRUD_KEY or MPRUD_KEY_FILE. Nothing if neither is set.
Result<std::optional<std::string>> ReadUsersKey();

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_SECRETS_H_
