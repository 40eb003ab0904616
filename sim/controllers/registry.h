// The congestion controllers that a scenario can name in `transport.controller`.

#ifndef MPRUD_SIM_CONTROLLERS_REGISTRY_H_
#define MPRUD_SIM_CONTROLLERS_REGISTRY_H_

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/congestion/controller.h"

namespace mprud::sim {

inline std::map<std::string, ControllerFactory, std::less<>>& Controllers() {
  static std::map<std::string, ControllerFactory, std::less<>> controllers;
  return controllers;
}

// Call it to initialize a constant. `Made` is constructed from a ControllerSetting.
template <typename Made>
bool AddController(const std::string& name) {
  const ControllerFactory make = [](const ControllerSetting& setting) {
    return std::unique_ptr<Controller>(new Made(setting));
  };
  return Controllers().emplace(name, make).second;
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CONTROLLERS_REGISTRY_H_
