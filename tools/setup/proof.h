// The steps before a hello, by which each side proves to the other that it knows the key:
//
//   client  kGreeting, with its command and its share
//   server  kChallenge, with its own share
//   client  kProof, the first frame under its seal
//   server  kProof, if that has opened
//
// All later frames are sealed too, so whoever has proved the key is who goes on.

#ifndef MPRUD_TOOLS_SETUP_PROOF_H_
#define MPRUD_TOOLS_SETUP_PROOF_H_

#include <string>
#include <string_view>

#include "core/base/result.h"
#include "tools/setup/channel.h"
#include "tools/setup/messages.h"

namespace mprud::setup {

// All of the client's steps. kExhausted asks it to call again.
Status Prove(Channel& channel, const std::string& command, std::string_view key);

// The server's answer to a greeting. It does not wait.
Status Challenge(Channel& channel, const Greeting& greeting, std::string_view key);

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_PROOF_H_
