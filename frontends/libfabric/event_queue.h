// An event queue that stays empty: connections are hidden, and every control call ends before it
// returns. Programs open one all the same.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_EVENT_QUEUE_H_
#define MPRUD_FRONTENDS_LIBFABRIC_EVENT_QUEUE_H_

#include <rdma/fi_eq.h>

namespace mprud::fabric {

int OpenEventQueue(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue, void* context);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_EVENT_QUEUE_H_
