// How an operation ends, in the widest of libfabric's formats.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_COMPLETION_H_
#define MPRUD_FRONTENDS_LIBFABRIC_COMPLETION_H_

#include <rdma/fi_eq.h>

#include <cstddef>

#include "frontends/libfabric/errors.h"

namespace mprud::fabric {

// The context of a collective operation's messages, whose ends the program does not see.
struct Errand {
  size_t open = 0;
  int error = 0;  // The first.
};

struct Completion {
  // MPRUD_OK changes nothing.
  Completion After(int outcome) const {
    Completion ended = *this;
    if (outcome == MPRUD_OK) return ended;
    ended.error = ErrorOf(outcome);
    ended.status = outcome;
    return ended;
  }

  // False if it is the program's.
  bool TellErrand() const {
    if ((entry.flags & FI_COLLECTIVE) == 0) return false;
    Errand& errand = *static_cast<Errand*>(entry.op_context);
    --errand.open;
    if (errand.error == 0) errand.error = error;
    return true;
  }

  fi_cq_tagged_entry entry{};
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  size_t overflow = 0;      // The bytes that did not fit.
  int error = 0;            // An FI_* code.
  int status = 0;           // The mprud_status behind it, if any.
  bool wanted = true;       // An error is told even if not.
  bool is_unasked = false;  // No call of the program's stands for it alone.
  bool is_bare = false;     // An error is the result of a read, and has no entry.
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_COMPLETION_H_
