// A program's traffic_class and sl, as the priority of a connection.
//
// The endpoint has one traffic class for each priority. A class goes to the priority that its top
// three bits name, and the first to come there keeps it. Priority 0 is left to MPRUD_TCLASS.

#ifndef MPRUD_FRONTENDS_VERBS_TRAFFIC_CLASS_H_
#define MPRUD_FRONTENDS_VERBS_TRAFFIC_CLASS_H_

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>

#include "frontends/include/mprud/mprud.h"

namespace mprud::preload {

// Without a class of its own, a service level stands for the class selector of that number.
uint8_t TrafficClassOf(const ibv_ah_attr& route);

class Priorities {
 public:
  explicit Priorities(mprud_endpoint* endpoint) : endpoint_(endpoint) {}

  // It says so if that priority carries another class.
  uint32_t For(uint8_t traffic_class);

 private:
  mprud_endpoint* endpoint_;
  std::array<uint8_t, 8> classes_{};  // Zero where none has come.
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_TRAFFIC_CLASS_H_
