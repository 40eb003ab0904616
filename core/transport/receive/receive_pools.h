// Receives that several connections share, as with a shared receive queue in verbs.
//
// A pool holds either receives that wait for a message, or connections whose next message waits for
// a receive. Both are served oldest first.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVE_POOLS_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVE_POOLS_H_

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <deque>

#include "core/transport/operation.h"

namespace mprud {

// A connection's place in a line. It leaves the line when it is destroyed.
struct Waiter
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  explicit Waiter(ConnectionId connection) : id(connection) {}

  ConnectionId id;
};
using Waiters = boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>>;

struct ReceivePool {
  ReceiveQueue receives;
  Waiters starved;
};

class ReceivePools {
 public:
  // Allocates at the first mention of a number. A pool then stays where it is.
  ReceivePool& operator[](uint16_t number) {
    if (number >= pools_.size()) pools_.resize(number + 1);
    return pools_[number];
  }

 private:
  std::deque<ReceivePool> pools_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_RECEIVE_POOLS_H_
