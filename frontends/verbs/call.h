// What two queue pairs tell each other in the private data of connect requests and their answers.

#ifndef MPRUD_FRONTENDS_VERBS_CALL_H_
#define MPRUD_FRONTENDS_VERBS_CALL_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/identity.h"

namespace mprud::preload {

// What goes with a dial, and with its acceptance.
struct Terms {
  static std::optional<Terms> Of(const mprud_event& connected);

  uint32_t secret = 0;  // Of the queue pair's domain.
};

// A connect request.
struct Call {
  static constexpr uint32_t kAsk = 0x3261'766d;        // "mva2"
  static constexpr uint32_t kDial = 0x3264'766d;       // "mvd2"
  static constexpr uint32_t kDatagrams = 0x3275'766d;  // "mvu2"

  static std::optional<Call> Of(const mprud_event& request);

  uint32_t kind = 0;
  uint32_t to = 0;  // The queue pair's number.
  Name from;
  uint32_t traffic_class = 0;
  uint32_t offset = 0;  // Asking: where in the address the answer is to start.
  Terms terms;          // Dialling.
};

// What has become of the queue pair that is asked for.
enum class Standing : char {
  kGone = 'g',
  kFailed = 'f',
  kUnready = 'u',  // Not in RTR, or so with another peer.
  kReady = 'r',
};

// The rejection of a question.
struct Answer {
  static std::optional<Answer> Of(const mprud_event& closed);

  Standing standing = Standing::kGone;
  uint8_t traffic_class = 0;
  bool is_last = true;
  std::string_view piece;  // Of the endpoint's address.
};

// Rejects a request that no link has accepted, and with that answers it if it is a question.
void Decline(mprud_endpoint* endpoint, mprud_connection request, const std::optional<Call>& call,
             Standing standing, uint8_t traffic_class);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_CALL_H_
