// What the two sides of a connection of librdmacm tell each other, over TCP.

#ifndef MPRUD_FRONTENDS_VERBS_CM_GREETING_H_
#define MPRUD_FRONTENDS_VERBS_CM_GREETING_H_

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "core/wire/sealed.h"

namespace mprud::preload::cm {

// The caller sends a request, and after the reply says that it is ready. Closing disconnects.
struct Greeting {
  enum Kind : uint8_t { kRequest, kReply, kRejection, kReady };

  uint32_t number = 0;  // Of the sender's queue pair.
  std::array<uint8_t, sizeof(ibv_gid)> gid{};
  uint16_t lid = 0;
  Kind kind = kRequest;
  uint8_t traffic_class = 0;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t flow_control = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry_count = 0;
  uint8_t srq = 0;
  uint16_t private_length = 0;
  std::array<uint8_t, 256> private_data{};
};

// All that crosses the socket. seal.h tells of the forms that come with a key.
struct Frame {
  static constexpr uint32_t kMark = 0x3263'766d;  // "mvc2"
  enum Form : uint32_t { kPlain, kHello, kWelcome, kSealed, kWrongKey };

  uint32_t mark = kMark;
  Form form = kPlain;
  wire::Block salt{};
  wire::Block tag{};
  Greeting greeting{};
};
static_assert(std::has_unique_object_representations_v<Frame>);

}  // namespace mprud::preload::cm

#endif  // MPRUD_FRONTENDS_VERBS_CM_GREETING_H_
