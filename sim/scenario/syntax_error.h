// Turns the YAML parser's complaints, which are terse and often point past the slip, into advice.

#ifndef MPRUD_SIM_SCENARIO_SYNTAX_ERROR_H_
#define MPRUD_SIM_SCENARIO_SYNTAX_ERROR_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace mprud::sim {

struct SyntaxError {
  uint32_t line;  // From 1.
  std::string cause;
};

// `open_line` is where the innermost unfinished map or list of `text` began.
SyntaxError ExplainSyntaxError(std::string_view text, const SyntaxError& error, uint32_t open_line);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_SYNTAX_ERROR_H_
