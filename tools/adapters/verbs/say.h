// The lines that tell a program's user what a bare errno cannot.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_SAY_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_SAY_H_

#include <string_view>

namespace mprud::preload {

// On standard error. A program may repeat a mistake in a loop, so each line is said only once.
void Say(std::string_view line);

// These set errno, and return it.
int Fail(int error, std::string_view line);
int Refuse(std::string_view what);  // With EOPNOTSUPP.

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_SAY_H_
