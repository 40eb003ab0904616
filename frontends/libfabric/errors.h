// MPRUD's statuses in libfabric's terms.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ERRORS_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ERRORS_H_

#include "frontends/include/mprud/mprud.h"

namespace mprud::fabric {

// The FI_* code, not negated, for an mprud_status.
int ErrorOf(int status);

// For a call of the library's that has just failed: says why on standard error, and returns the
// negated code.
int Explain(int status);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ERRORS_H_
