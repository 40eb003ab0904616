// Two devices of one kind, and the network between them. Port N of one reaches port N of the other.

#ifndef MPRUD_TESTS_CONTRACT_RIG_H_
#define MPRUD_TESTS_CONTRACT_RIG_H_

#include <array>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/verbs/device.h"

namespace mprud::contract {

class Rig {
 public:
  virtual ~Rig() = default;

  // `side` is 0 or 1.
  virtual verbs::Device& device(int side) = 0;

  // Lets the network do a little work.
  virtual void Pump() = 0;
  virtual Time now() const = 0;

  // Of the side's port 0. Only for kinds with kLinks.
  virtual bool SetLink(int /*side*/, bool /*up*/) { return false; }
};

// What only some kinds have.
enum Trait : uint8_t {
  kAny = 0,
  kTwoPorts = 1,
  kSleeps = 2,  // The devices are os::Devices.
  kLinks = 4,
  kTerse = 8,  // A receive that fails does not say why, and a send above the MTU succeeds.
};

struct Kind {
  std::string_view name;
  uint8_t traits;
  Result<std::unique_ptr<Rig>> (*make)(bool can_sleep);

  friend std::ostream& operator<<(std::ostream& out, const Kind& kind) { return out << kind.name; }
};

// The kinds that $CONTRACT_DEVICES names, or those that run anywhere. A case is never skipped: a
// kind without the trait has no such case, and one that cannot be opened fails.
std::vector<Kind> KindsWith(Trait trait);

}  // namespace mprud::contract

#endif  // MPRUD_TESTS_CONTRACT_RIG_H_
