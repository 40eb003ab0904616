// The queues of an identifier, made and moved through their states with ordinary verbs.
// What returns an int returns an errno.

#ifndef MPRUD_FRONTENDS_VERBS_CM_QUEUES_H_
#define MPRUD_FRONTENDS_VERBS_CM_QUEUES_H_

#include <infiniband/verbs.h>

#include "frontends/verbs/cm/identifier.h"

namespace mprud::preload::cm {

// For the step to `attributes.qp_state`.
int DescribeStep(const Identifier& id, ibv_qp_attr& attributes, int& mask);

int MakeQueuePair(Identifier& id, ibv_qp_init_attr_ex& shape);
int MakeQueuePair(Identifier& id, ibv_pd* domain, ibv_qp_init_attr& shape);
void DestroyQueuePair(Identifier& id);

// From INIT to RTS, once the peer is known.
int ConnectQueuePair(const Identifier& id);

// To ERR.
int StopQueuePair(const Identifier& id);

}  // namespace mprud::preload::cm

#endif  // MPRUD_FRONTENDS_VERBS_CM_QUEUES_H_
