// Ends the program with a message when it runs out of memory. It does not unwind: a simulation that
// stops halfway through an event is in no state to be taken apart.

#ifndef MPRUD_TOOLS_SIM_OUT_OF_MEMORY_H_
#define MPRUD_TOOLS_SIM_OUT_OF_MEMORY_H_

#include <string>
#include <string_view>

namespace mprud::sim {

// From now on. `message` is for standard error and `output` for standard output. A worker process
// prints nothing.
void ExitWhenOutOfMemory(std::string_view message, std::string output);

// A draft that must not be left behind then.
void RemoveWhenOutOfMemory(std::string path);

inline constexpr std::string_view kOutOfMemory = "out of memory; ask for less work at a time";

}  // namespace mprud::sim

#endif  // MPRUD_TOOLS_SIM_OUT_OF_MEMORY_H_
