// The rules for creating an RC queue pair and for changing its attributes. Each check returns an
// errno, and says why.

#ifndef MPRUD_FRONTENDS_VERBS_ATTRIBUTES_H_
#define MPRUD_FRONTENDS_VERBS_ATTRIBUTES_H_

#include <infiniband/verbs.h>

namespace mprud::preload {

int CheckShape(const ibv_context* context, const ibv_qp_init_attr& shape);

int CheckChange(const ibv_qp_attr& current, const ibv_qp_attr& wanted, int mask);

// All but the state.
void ApplyChange(ibv_qp_attr& current, const ibv_qp_attr& wanted, int mask);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_ATTRIBUTES_H_
