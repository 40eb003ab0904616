// Receives that wait for messages, and messages that wait for receives. The oldest that fits wins,
// so no receive that waits fits a message that waits.
//
// A search takes logarithmic time, in whatever order things are matched, as long as the receives
// have few shapes. MPI's have four.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_MATCHER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_MATCHER_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "frontends/libfabric/landing.h"
#include "frontends/libfabric/protocol.h"
#include "frontends/libfabric/request.h"

namespace mprud::fabric {

struct Message {
  bool is_offer() const { return header.type == Header::Type::kOffer; }

  Header header;
  mprud_connection connection = 0;
  Peer from;
  Offer offer;                   // Of a whole message, only the length.
  std::vector<std::byte> copy;   // Of a whole message that has to wait.
  std::shared_ptr<Stash> stash;  // Of an offer that is no longer open.
  size_t cost = 0;               // Of keeping it.
  uint64_t serial = 0;           // The matcher's own.
};

struct Receive {
  Request request;
  Peer from;  // Null for anyone.
  std::shared_ptr<Tray> tray;
  uint64_t serial = 0;  // The matcher's own.
};

// What a receive looks at.
struct Shape {
  friend auto operator<=>(const Shape&, const Shape&) = default;

  uint64_t ignore = 0;
  bool is_directed = false;
};

// A message fits a receive if their keys, under the receive's shape, differ only in the serial.
struct MatchKey {
  friend auto operator<=>(const MatchKey&, const MatchKey&) = default;

  uintptr_t from = 0;
  uint64_t ignore = 0;
  uint64_t tag = 0;
  uint64_t serial = 0;
};

class WaitingReceives {
 public:
  void Add(Receive receive);

  // Each finds one or null. It waits on until it is taken.
  const Receive* FindFor(const Message& message) const;
  const Receive* FindFrom(const Peer& peer) const;  // With a null peer, any at all.
  const Receive* FindWith(void* context);

  Receive Take(const Receive& receive);

  // Those that receives are directed at.
  std::vector<Peer> ListPeers() const;

  size_t size() const { return receives_.size(); }

 private:
  using ContextKey = std::pair<uintptr_t, uint64_t>;

  const Receive& Insert(const MatchKey& key, Receive receive);

  // The node and the shape of the last one stay for the next, so that a message frees no memory.
  std::map<MatchKey, Receive> receives_;
  std::map<MatchKey, Receive>::node_type spare_;
  std::map<Shape, size_t> shapes_;                   // How many have each.
  std::map<ContextKey, const Receive*> by_context_;  // Empty until a search needs it.
  uint64_t last_serial_ = 0;
};

class WaitingMessages {
 public:
  using Place = std::list<Message>::iterator;

  Message& Add(Message message);

  // Or end().
  Place FindFor(const Receive& receive);

  Message Take(Place place);

  // From the oldest on. What a match depends on must stay as it is.
  Place begin() { return messages_.begin(); }
  Place end() { return messages_.end(); }

 private:
  struct Order {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name.

    MatchKey KeyOf(Place place) const;
    static MatchKey KeyOf(const MatchKey& key) { return key; }

    bool operator()(const auto& one, const auto& other) const { return KeyOf(one) < KeyOf(other); }

    Shape shape;
  };
  using Index = std::set<Place, Order>;

  const Index* IndexFor(const Shape& shape);

  std::list<Message> messages_;
  std::vector<Index> indexes_;  // Each is made when a search needs it.
  uint64_t last_serial_ = 0;
};

struct Matcher {
  WaitingReceives receives;
  WaitingMessages messages;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_MATCHER_H_
