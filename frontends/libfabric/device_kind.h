// What fi_getinfo() must know of the device before a domain has opened it.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_DEVICE_KIND_H_
#define MPRUD_FRONTENDS_LIBFABRIC_DEVICE_KIND_H_

namespace mprud::fabric {

// Whether a domain would run on RDMA. False if it could not open at all, which fi_domain()
// explains.
bool WouldPinMemory();

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_DEVICE_KIND_H_
