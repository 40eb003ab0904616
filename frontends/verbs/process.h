// The adapter of this process, through fork() and exit().

#ifndef MPRUD_FRONTENDS_VERBS_PROCESS_H_
#define MPRUD_FRONTENDS_VERBS_PROCESS_H_

#include <memory>

#include "frontends/verbs/adapter.h"

namespace mprud::preload {

// It is opened if no context holds one. Null, with errno, if that fails.
std::shared_ptr<Adapter> ShareAdapter();

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_PROCESS_H_
