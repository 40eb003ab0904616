// Carries the datagrams of all UD queue pairs of a process.
//
// The first datagram for another endpoint makes a connection to it, over the one path that a Name
// spells. Each is copied into a message, and from a buffer of ours into the program's receive. As
// on UD, a send never waits for the peer, and what finds no room is dropped.

#ifndef MPRUD_FRONTENDS_VERBS_DATAGRAMS_H_
#define MPRUD_FRONTENDS_VERBS_DATAGRAMS_H_

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/identity.h"
#include "frontends/verbs/limits.h"

namespace mprud::preload {

struct AddressHandle : ibv_ah {
  Name peer;  // Without a number.
};

// Its bytes before the payload are sent as they are.
struct Datagram {
  std::span<const std::byte> bytes() const {
    return {reinterpret_cast<const std::byte*>(this), offsetof(Datagram, payload) + length};
  }

  Gid source;  // As programs see it.
  uint16_t lid;
  uint16_t length;
  uint32_t from;  // Queue pairs' numbers.
  uint32_t to;
  uint32_t qkey;
  uint32_t has_immediate;
  uint32_t immediate;
  std::array<std::byte, kMaxDatagram> payload;
};

class Datagrams {
 public:
  // Their share of the endpoint's pool.
  static constexpr uint32_t kMostSends = 4096;
  static constexpr uint32_t kReceives = 64;

  // The context of their operations and connections, which no request or queue pair has.
  static bool Owns(const mprud_event& event) {
    return event.kind < MPRUD_CONNECT_REQUEST ? event.context % 2 == 1 : event.context == 1;
  }

  Datagrams(mprud_endpoint* endpoint, mprud_queue* queue, const Identity& identity)
      : endpoint_(endpoint), queue_(queue), identity_(identity) {}

  // Before the first UD queue pair is made. It returns an errno, and alone may throw.
  int Open();

  // It fills in the source.
  void Send(const Name& peer, Datagram& datagram);

  // False if no UD queue pair has been made.
  bool Accept(mprud_connection request);

  // `deliver` is given the datagram that has come, if any.
  void OnEvent(const mprud_event& event, const std::function<void(const Datagram&)>& deliver);

  bool has_sends() const { return sends_ > 0; }

 private:
  struct Route {
    Name peer;
    uint32_t sends = 0;
  };

  mprud_connection Reach(const Name& peer);
  void Expect(size_t slot);

  mprud_endpoint* const endpoint_;
  mprud_queue* const queue_;
  const Identity& identity_;

  std::map<Name, mprud_connection> connections_;
  std::map<mprud_connection, Route> routes_;
  uint32_t sends_ = 0;

  std::vector<Datagram> slots_;
  mprud_region* region_ = nullptr;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_DATAGRAMS_H_
