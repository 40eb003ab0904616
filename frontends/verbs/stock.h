// The requests of one queue: as many as it has ever needed at once, up to its depth.

#ifndef MPRUD_FRONTENDS_VERBS_STOCK_H_
#define MPRUD_FRONTENDS_VERBS_STOCK_H_

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdint>
#include <exception>
#include <forward_list>

#include "frontends/verbs/hub.h"
#include "frontends/verbs/request.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

class Stock {
 public:
  Stock(Hub& hub, uint32_t number, uint32_t depth) : hub_(hub), number_(number), unmade_(depth) {}

  // Null, with errno, if the queue is full or the work request is refused.
  template <typename WorkRequest>
  Request* Fill(const ibv_pd* domain, const ibv_qp_init_attr& shape, const WorkRequest& posted) {
    int error = 0;
    try {
      error = MakeRoom() ? home_.spare.front()->Fill(domain, shape, posted) : ENOMEM;
    } catch (const std::exception&) {
      error = FailWithException("posting a work request");
    }
    if (error == 0) return home_.spare.Pop();
    if (!home_.spare.empty()) home_.spare.front()->Strand();
    errno = error;
    return nullptr;
  }

  Request::Home& home() { return home_; }
  std::forward_list<Request>& all() { return made_; }

 private:
  bool MakeRoom() {
    if (home_.spare.empty() && unmade_ > 0) {
      home_.spare.Push(&made_.emplace_front(hub_, home_, number_));
      --unmade_;
    }
    return !home_.spare.empty();
  }

  Hub& hub_;
  const uint32_t number_;
  uint32_t unmade_;
  std::forward_list<Request> made_;
  Request::Home home_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_STOCK_H_
