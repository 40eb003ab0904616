// Ctrl-C and its kin become a flag, so that a program can tell its peer and tidy up.

#ifndef MPRUD_TOOLS_PROGRAM_INTERRUPT_H_
#define MPRUD_TOOLS_PROGRAM_INTERRUPT_H_

namespace mprud::tool {

// From now on SIGINT, SIGTERM and SIGHUP set the flag, and interrupt system calls. A second one
// ends the program as usual. SIGPIPE and SIGXFSZ are ignored, so that they show as errors.
void CatchInterrupts();

bool Interrupted();

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_INTERRUPT_H_
