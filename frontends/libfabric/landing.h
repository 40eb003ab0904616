// A message that has met a receive, on its way into that receive's buffer.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_LANDING_H_
#define MPRUD_FRONTENDS_LIBFABRIC_LANDING_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "frontends/libfabric/completion.h"
#include "frontends/libfabric/region_table.h"

namespace mprud::fabric {

// The buffer of an FI_MULTI_RECV. The program has it back once it takes no more messages, and those
// that it has taken have landed.
struct Tray {
  size_t used = 0;
  size_t least = 0;  // With less room it takes no more.
  size_t landing = 0;
  std::optional<Completion> last_word;  // Set once it takes no more.
};

struct Landing {
  Buffer buffer;  // Just the bytes that are to be filled.
  Completion completion;
  std::shared_ptr<Tray> tray;
};

// The bytes of an offer that was taken up before it met a receive, or why there will be none.
struct Stash {
  std::unique_ptr<std::byte[]> bytes;
  std::optional<int> status;     // Once it is known.
  std::optional<Landing> taker;  // The receive that it has met until then.
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_LANDING_H_
