// What a key does to the frames of one identifier's socket:
//
//   caller    kHello    its salt, and a tag over that
//   listener  kWelcome  its salt, and a tag over both
//   either    kSealed   a greeting, under a key of both salts and the direction
//
// A hello can be replayed, but what must follow it cannot.

#ifndef MPRUD_FRONTENDS_VERBS_CM_SEAL_H_
#define MPRUD_FRONTENDS_VERBS_CM_SEAL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "backends/sealed/gcm.h"
#include "frontends/verbs/cm/greeting.h"

namespace mprud::preload::cm {

class Seal {
 public:
  // From the user's key. It has nothing in common with the keys of datagrams.
  static sealed::Key SecretOf(std::string_view key);

  Frame Hello(const sealed::Key& secret);

  // These two fail if the frame is not the one that is due, or was made with another key.
  std::optional<Frame> Welcome(const sealed::Key& secret, const Frame& hello);
  bool TakeWelcome(const sealed::Key& secret, const Frame& welcome);

  bool is_agreed() const { return outgoing_ != nullptr; }

  // A plain frame unless it is agreed.
  Frame Wrap(const Greeting& greeting);

  // In place, once it is agreed. False for all but the peer's next frame.
  bool Open(Frame& frame);

 private:
  void Agree(const sealed::Key& secret, const wire::Block& listeners_salt, bool is_caller);

  wire::Block callers_salt_{};
  std::unique_ptr<sealed::Gcm> outgoing_;
  std::unique_ptr<sealed::Gcm> incoming_;
  uint64_t sent_ = 0;  // These are the nonces.
  uint64_t opened_ = 0;
};

}  // namespace mprud::preload::cm

#endif  // MPRUD_FRONTENDS_VERBS_CM_SEAL_H_
