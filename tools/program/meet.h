// Brings a client and a server to a session, and to the same request.

#ifndef MPRUD_TOOLS_PROGRAM_MEET_H_
#define MPRUD_TOOLS_PROGRAM_MEET_H_

#include <memory>
#include <string>

#include "core/base/result.h"
#include "tools/program/options.h"
#include "tools/program/request.h"
#include "tools/program/session.h"

namespace mprud::tool {

// A client sends `request`, with a new key. A server overwrites it with its client's.
template <typename Details>
Result<std::unique_ptr<Session>> Meet(const CommonOptions& options, const std::string& command,
                                      Details& request) {
  if (options.host.empty()) {
    return Session::Serve(options.session, command, [&request](const std::string& details) {
      return Decode(details, request);
    });
  }
  request.key = DrawNoteKey();
  return Session::Dial(options.session, options.host, {command, Encode(request)});
}

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_MEET_H_
