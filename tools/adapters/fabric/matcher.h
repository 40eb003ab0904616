// Receives that wait for messages, and messages that wait for receives. The oldest that fits wins,
// so no receive that waits fits a message that waits.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_MATCHER_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_MATCHER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "tools/adapters/fabric/protocol.h"
#include "tools/adapters/fabric/request.h"

namespace mprud::fabric {

struct Message {
  bool is_offer() const { return header.type == Header::Type::kOffer; }

  Header header;
  mprud_connection connection = 0;
  Peer from;
  Offer offer;                  // Of a whole message, only the length.
  std::vector<std::byte> copy;  // Of a whole message that has to wait.
};

struct Receive {
  bool Fits(const Message& message) const {
    return (from == nullptr || from == message.from) &&
           ((message.header.tag ^ request.tag) & ~request.ignore) == 0;
  }

  Request request;
  Peer from;  // Null for anyone.
};

class Matcher {
 public:
  void Add(const Receive& receive) { receives_.push_back(receive); }
  void Add(Message message) { messages_.push_back(std::move(message)); }

  template <typename Test>
  std::optional<Receive> TakeReceive(const Test& test) {
    return Take(receives_, test);
  }

  std::optional<Message> TakeMessage(const Receive& receive) {
    return Take(messages_, [&](const Message& message) { return receive.Fits(message); });
  }

  const Message* FindMessage(const Receive& receive) const {
    const auto found = std::ranges::find_if(
        messages_, [&](const Message& message) { return receive.Fits(message); });
    return found != messages_.end() ? &*found : nullptr;
  }

  size_t receives() const { return receives_.size(); }

 private:
  template <typename Item, typename Test>
  static std::optional<Item> Take(std::deque<Item>& items, const Test& test) {
    const auto found = std::ranges::find_if(items, test);
    if (found == items.end()) return std::nullopt;
    std::optional<Item> taken = std::move(*found);
    items.erase(found);
    return taken;
  }

  std::deque<Receive> receives_;
  std::deque<Message> messages_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_MATCHER_H_
