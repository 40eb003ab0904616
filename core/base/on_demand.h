// Room for a large part that many connections never use. It is made, zeroed, when it is first asked
// for, and then kept. So a connection that carries only small messages stays small and close
// together, which decides the speed of an endpoint with more peers than its cache holds.

#ifndef MPRUD_CORE_BASE_ON_DEMAND_H_
#define MPRUD_CORE_BASE_ON_DEMAND_H_

#include <memory>

namespace mprud {

template <typename T>
class OnDemand {
 public:
  // Null until it has been made.
  T* get() { return made_.get(); }
  const T* get() const { return made_.get(); }

  T& Make() {
    if (made_ == nullptr) [[unlikely]] {
      Allocate();
    }
    return *made_;
  }

 private:
  [[gnu::cold, gnu::noinline]] void Allocate() { made_ = std::make_unique<T>(); }

  std::unique_ptr<T> made_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_BASE_ON_DEMAND_H_
