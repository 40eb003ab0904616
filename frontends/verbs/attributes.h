// The rules for creating queues, and for changing a queue pair's attributes. Each check returns an
// errno, and says why.

#ifndef MPRUD_FRONTENDS_VERBS_ATTRIBUTES_H_
#define MPRUD_FRONTENDS_VERBS_ATTRIBUTES_H_

#include <infiniband/verbs.h>

#include <cstdint>

namespace mprud::preload {

int CheckShape(const ibv_context* context, const ibv_qp_init_attr& shape);
int CheckShape(const ibv_srq_attr& shape);
int CheckQueueSize(int64_t size);  // Of a completion queue.

int CheckChange(ibv_qp_type type, const ibv_qp_attr& current, const ibv_qp_attr& wanted, int mask);

// All but the state.
void ApplyChange(ibv_qp_attr& current, const ibv_qp_attr& wanted, int mask);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_ATTRIBUTES_H_
