// How a listener tells a request from a recording of one, with no clock and no state for strangers.
//
// It answers a request with a cookie, and hears it only when it comes back with that. A cookie has
// a serial number, and a tag over that and the request's salt, under a secret of this life alone.
// When a request is over, the cookies given out for it so far are spent. Only the latest such
// requests are remembered, and forgetting one spends all cookies that are older than its end.

#ifndef MPRUD_BACKENDS_SEALED_COOKIES_H_
#define MPRUD_BACKENDS_SEALED_COOKIES_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <utility>

#include "backends/sealed/hkdf.h"
#include "core/wire/sealed.h"

namespace mprud::sealed {

inline uint64_t IdOf(const wire::Block& salt) {
  wire::Bytes bytes = wire::BytesOf(salt);
  return wire::Take<uint64_t>(bytes).value_or(0);
}

class Cookies {
 public:
  static constexpr size_t kRemembered = 4096;

  Cookies(Hkdf& hkdf, const Key& secret) : hkdf_(hkdf), secret_(secret) {}

  wire::Cookie Give(const wire::Block& salt) {
    ++given_;
    return {given_, TagOf(given_, salt)};
  }

  bool IsGood(const wire::Cookie& cookie, const wire::Block& salt) {
    const auto spent = spent_.find(IdOf(salt));
    return cookie.serial > (spent != spent_.end() ? spent->second : forgotten_) &&
           AreEqual(cookie.tag, TagOf(cookie.serial, salt));
  }

  void Spend(uint64_t id) {
    spent_[id] = given_;
    order_.emplace_back(id, given_);
    if (order_.size() <= kRemembered) return;
    const auto [oldest, serial] = order_.front();
    order_.pop_front();
    forgotten_ = serial;
    if (const auto found = spent_.find(oldest); found != spent_.end() && found->second == serial) {
      spent_.erase(found);
    }
  }

 private:
  wire::Block TagOf(uint64_t serial, const wire::Block& salt) {
    return hkdf_.Tag(secret_, "cookie", {wire::BytesOf(serial), wire::BytesOf(salt)});
  }

  Hkdf& hkdf_;
  Key secret_;
  uint64_t given_ = 0;
  uint64_t forgotten_ = 0;                        // No serial up to it is good.
  std::unordered_map<uint64_t, uint64_t> spent_;  // The same for one request, by its id.
  std::deque<std::pair<uint64_t, uint64_t>> order_;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_COOKIES_H_
