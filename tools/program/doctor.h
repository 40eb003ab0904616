// `mprud doctor`: what this host offers, and whether full-size datagrams reach a peer.

#ifndef MPRUD_TOOLS_PROGRAM_DOCTOR_H_
#define MPRUD_TOOLS_PROGRAM_DOCTOR_H_

#include <string>

#include "tools/program/session.h"

namespace mprud::tool {

struct DoctorOptions {
  SessionOptions session;
  std::string host;     // Probes the paths to the doctor that listens there.
  bool listen = false;  // With neither, it looks at this host alone.
  bool json = false;
};

// Returns the exit code.
int RunDoctor(const DoctorOptions& options);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DOCTOR_H_
