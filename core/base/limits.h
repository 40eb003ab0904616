// What can keep a connection from sending faster. docs/troubleshooting.md explains each.

#ifndef MPRUD_CORE_BASE_LIMITS_H_
#define MPRUD_CORE_BASE_LIMITS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mprud {

enum class Limit : uint8_t {
  kSender,
  kReceiver,
  kWindow,
  kGrants,
  kLoss,
  kSlowPath,
  kSenderCpu,
  kReceiverCpu,
  kLink,
};

inline constexpr auto kLimitNames =
    std::to_array<std::string_view>({"sender", "receiver", "window", "grants", "loss", "slow_path",
                                     "sender_cpu", "receiver_cpu", "link"});

constexpr std::string_view NameOf(Limit limit) { return kLimitNames[static_cast<size_t>(limit)]; }

// For how many nanoseconds each has held.
struct LimitTimes {
  uint64_t& operator[](Limit limit) { return ns[static_cast<size_t>(limit)]; }
  uint64_t operator[](Limit limit) const { return ns[static_cast<size_t>(limit)]; }

  LimitTimes& operator+=(const LimitTimes& more) {
    for (size_t i = 0; i < ns.size(); ++i) ns[i] += more.ns[i];
    return *this;
  }

  LimitTimes Since(const LimitTimes& before) const {
    LimitTimes added = *this;
    for (size_t i = 0; i < ns.size(); ++i) added.ns[i] -= before.ns[i];
    return added;
  }

  uint64_t total() const {
    uint64_t sum = 0;
    for (const uint64_t one : ns) sum += one;
    return sum;
  }

  Limit longest() const {
    size_t most = 0;
    for (size_t i = 1; i < ns.size(); ++i) most = ns[i] > ns[most] ? i : most;
    return static_cast<Limit>(most);
  }

  std::array<uint64_t, kLimitNames.size()> ns{};
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_LIMITS_H_
