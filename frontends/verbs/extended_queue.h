// ibv_create_cq_ex(), and polling with ibv_start_poll().

#ifndef MPRUD_FRONTENDS_VERBS_EXTENDED_QUEUE_H_
#define MPRUD_FRONTENDS_VERBS_EXTENDED_QUEUE_H_

#include <infiniband/verbs.h>

namespace mprud::preload {

// Null, with errno, if it is refused.
ibv_cq_ex* NewExtendedQueue(ibv_context* context, ibv_cq_init_attr_ex* shape);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_EXTENDED_QUEUE_H_
