// The sessions of one endpoint, and the sealing and opening of their datagrams.
//
// The handshake of the keys rides on the core's, whose repeats recover it from any loss:
//
//   Hello, with a Connect    under a key of the client's salt
//   Challenge                a cookie; the listener keeps nothing
//   Hello, with the cookie   only now does the core hear the request
//   Welcome, with an Accept  under keys of both salts, as is all that follows

#ifndef MPRUD_BACKENDS_SEALED_KEYRING_H_
#define MPRUD_BACKENDS_SEALED_KEYRING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "backends/sealed/cookies.h"
#include "backends/sealed/hkdf.h"
#include "backends/sealed/options.h"
#include "backends/sealed/session.h"
#include "core/verbs/device.h"
#include "core/verbs/seals.h"

namespace mprud::sealed {

// A datagram as it has arrived. Its first bytes lie apart from the rest.
struct Arrival {
  wire::Bytes front;  // Up to kSealBytes.
  std::span<std::byte> rest;
  Envelope envelope;
};

// Where a datagram is to go.
struct Way {
  const verbs::Route& route;
  uint32_t queue_pair;
};

class Keyring {
 public:
  using Notice = verbs::Seals::Notice;

  // A datagram in the clear, which now lies where the rest of the arrival did, or else a notice.
  struct Opened {
    uint32_t length = 0;
    uint32_t immediate = 0;
    std::optional<Notice> notice;
  };

  Keyring(const Options& options, const verbs::DeviceInfo& info);
  Keyring(const Keyring&) = delete;
  Keyring& operator=(const Keyring&) = delete;
  ~Keyring() { Erase(master_); }

  void OnSharedQueue(uint32_t port, uint32_t number);

  // As those of verbs::Seals.
  void Adopt(uint32_t ticket, uint32_t index, uint32_t token);
  void End(uint32_t index);
  const std::shared_ptr<Session>& OfRequest(uint32_t ticket) const { return requests_.at(ticket); }
  const std::shared_ptr<Session>& OfConnection(uint32_t index) const { return by_index_.at(index); }
  const std::shared_ptr<Session>& FindOrBegin(uint32_t index, uint32_t token);

  // Voids the tickets.
  void DropRequests() {
    if (!requests_.empty()) DropUnadopted();
  }

  // Returns the length of what it has written to `out`, where `clear` lies after kSealBytes or
  // not at all. Zero if the session has no key or counter for it.
  size_t Seal(Session& session, const Way& way, const Envelope& envelope, wire::Bytes clear,
              std::byte* out);

  // `rest` has room for a handshake's datagram, however short it is.
  Opened OpenShared(const Arrival& arrival);

  // The counter must be at least `least`.
  static bool OpenOnLane(Session& session, uint64_t least, const Arrival& arrival);

  // Makes its quote one that the core knows. False if the event is not to be believed.
  bool Translate(verbs::DeviceEvent& event) const;

 private:
  using Sessions = std::unordered_map<uint64_t, Session*>;

  static constexpr std::string_view kFromClient = "from client";
  static constexpr std::string_view kFromListener = "from listener";

  static Session* Find(const Sessions& sessions, uint64_t id);
  std::shared_ptr<Session> MakeSession();
  void Attach(const std::shared_ptr<Session>& session, uint32_t index, uint32_t token);
  void Forget(Session& session);
  void DropUnadopted();
  std::unique_ptr<Session::Opening> MakeOpening(const wire::Block& client);
  std::unique_ptr<Direction> MakeDirection(std::string_view label, const wire::Block& client,
                                           const wire::Block& listener);
  wire::Hello HelloOf(const Session& session, const Way& way) const;
  bool IsAsked(const wire::Hello& hello) const;
  wire::Block TagOfChallenge(const wire::Block& salt, uint64_t counter, const wire::Cookie& cookie);
  wire::Block TagOfUnknown(const wire::Block& place, uint64_t id);

  Opened OnClear(const Arrival& arrival) const;
  Opened OnHello(const wire::SealHeader& header, const Arrival& arrival);
  Opened Challenge(const wire::SealHeader& header, const wire::Hello& hello);
  Opened OnChallenge(const wire::SealHeader& header, const Arrival& arrival);
  Opened OnWelcome(const wire::SealHeader& header, const Arrival& arrival);
  Opened OnOther(const wire::SealHeader& header, const Arrival& arrival);
  Opened SayUnknown(const wire::SealHeader& header, uint32_t shared_queue);
  Opened OnUnknown(const wire::SealHeader& header, const Arrival& arrival);

  const Options& options_;
  const verbs::DeviceInfo& info_;
  Hkdf hkdf_;
  Key master_;
  Cookies cookies_;
  std::vector<uint32_t> shared_queues_;  // By port.
  wire::Block place_{};
  std::vector<std::shared_ptr<Session>> by_index_;
  std::vector<std::shared_ptr<Session>> requests_;  // By ticket.
  Sessions by_id_;
  Sessions by_peer_id_;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_KEYRING_H_
