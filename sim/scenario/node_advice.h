// What to tell someone who named a node that the fabric lacks.

#ifndef MPRUD_SIM_SCENARIO_NODE_ADVICE_H_
#define MPRUD_SIM_SCENARIO_NODE_ADVICE_H_

#include <span>
#include <string>
#include <string_view>

namespace mprud::sim {

// Such as "did you mean 'spine1'? Choose from h0 to h1, leaf0 to leaf1 or spine0 to spine3".
// `pattern` is folded, and may hold `*`. In `nodes`, those of one tier stand together.
std::string AdviseOnNode(std::string_view pattern, std::span<const std::string> nodes);

// Such as "h0 to h7, leaf0 or spine0 to spine3". A long list is cut short.
std::string ListNodes(std::span<const std::string> nodes);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_NODE_ADVICE_H_
