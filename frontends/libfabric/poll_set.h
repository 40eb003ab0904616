// A poll set: it drives the domain once, and tells which of its queues and counters have news.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_POLL_SET_H_
#define MPRUD_FRONTENDS_LIBFABRIC_POLL_SET_H_

#include <rdma/fi_domain.h>

namespace mprud::fabric {

int OpenPollSet(fid_domain* domain, fi_poll_attr* attributes, fid_poll** set);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_POLL_SET_H_
