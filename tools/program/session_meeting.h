// The first half of a session, which `doctor` shares: two programs meet, open their devices and
// probe their paths. Notices, and clients that are turned away, are noted on standard error.

#ifndef MPRUD_TOOLS_PROGRAM_SESSION_MEETING_H_
#define MPRUD_TOOLS_PROGRAM_SESSION_MEETING_H_

#include <functional>
#include <string>

#include "core/base/result.h"
#include "tools/program/session.h"
#include "tools/setup/channel.h"
#include "tools/setup/exchange.h"

namespace mprud::tool {

// Goes on from there. Its failure is told to the peer.
using OnLink = std::function<Status(setup::Channel&, const setup::Terms&, setup::Link)>;

// This side's own choice, or else the client's, or else the default.
Duration PeerTimeoutOf(const SessionOptions& options, const setup::Terms& terms);

// `samples` full-size datagrams measure each path's loss.
Status MeetServer(const SessionOptions& given, const std::string& host, const Request& request,
                  uint32_t samples, const OnLink& on_link);

// Until `on_link` succeeds for one. With `work`, it does that for each such, and goes on.
Status MeetClients(const SessionOptions& given, const std::string& command,
                   const std::function<Status(const std::string& details)>& vet,
                   const OnLink& on_link, const std::function<void()>& work = nullptr);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_SESSION_MEETING_H_
