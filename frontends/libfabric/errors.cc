#include "frontends/libfabric/errors.h"

#include "frontends/libfabric/object.h"

namespace mprud::fabric {

int ErrorOf(int status) {
  switch (status) {
    case MPRUD_OK:
      return 0;
    case MPRUD_ERR_INVALID:
      return FI_EINVAL;
    // Of connections or regions. Trying again would not free one.
    case MPRUD_ERR_FULL:
      return FI_ENOSPC;
    case MPRUD_ERR_NOT_CONNECTED:
      return FI_ENOTCONN;
    case MPRUD_ERR_REJECTED:
    case MPRUD_ERR_VERSION:
      return FI_ECONNREFUSED;
    case MPRUD_ERR_TIMEOUT:
      return FI_ETIMEDOUT;
    case MPRUD_ERR_RESET:
      return FI_ECONNRESET;
    // The provider cancels nothing of MPRUD's, so the connection has ended.
    case MPRUD_ERR_CANCELLED:
      return FI_ECONNABORTED;
    case MPRUD_ERR_PROTOCOL:
      return FI_EREMOTEIO;
    case MPRUD_ERR_TRUNCATED:
      return FI_ETRUNC;
    case MPRUD_ERR_AUTH:
    case MPRUD_ERR_KEY:
      return FI_EKEYREJECTED;
    case MPRUD_ERR_RANGE:
    case MPRUD_ERR_ACCESS:
      return FI_EACCES;
    case MPRUD_ERR_BUSY:
      return FI_EBUSY;
    default:
      return FI_EIO;
  }
}

int Explain(int status) {
  Complain(mprud_last_error());
  return -ErrorOf(status);
}

}  // namespace mprud::fabric
