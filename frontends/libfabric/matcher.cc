#include "frontends/libfabric/matcher.h"

#include <algorithm>

namespace mprud::fabric {
namespace {

// Most searches end among the oldest few, and need no index.
constexpr size_t kShortSearch = 16;
constexpr size_t kMaxIndexes = 8;

uintptr_t NumberOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

Shape ShapeOf(const Receive& receive) { return {receive.request.ignore, receive.from != nullptr}; }

MatchKey KeyUnder(const Shape& shape, const Peer& from, uint64_t tag, uint64_t serial = 0) {
  return {shape.is_directed ? NumberOf(from.get()) : 0, shape.ignore, tag & ~shape.ignore, serial};
}

MatchKey KeyOf(const Receive& receive, uint64_t serial) {
  return KeyUnder(ShapeOf(receive), receive.from, receive.request.tag, serial);
}

bool AreAlike(const MatchKey& one, const MatchKey& other) {
  return one.from == other.from && one.ignore == other.ignore && one.tag == other.tag;
}

}  // namespace

// All that can fail comes before anything changes.
void WaitingReceives::Add(Receive receive) {
  receive.serial = ++last_serial_;
  const Shape shape = ShapeOf(receive);
  const MatchKey key = KeyOf(receive, receive.serial);
  const ContextKey context = {NumberOf(receive.request.context), receive.serial};
  if (receives_.empty() && !shapes_.contains(shape)) shapes_.clear();
  size_t& count = shapes_[shape];
  decltype(by_context_) entry;
  if (!by_context_.empty()) entry[context] = nullptr;
  const Receive& added = Insert(key, std::move(receive));
  ++count;
  if (entry.empty()) return;
  entry.begin()->second = &added;
  by_context_.merge(entry);
}

const Receive& WaitingReceives::Insert(const MatchKey& key, Receive receive) {
  if (spare_.empty()) {
    return receives_.emplace_hint(receives_.end(), key, std::move(receive))->second;
  }
  spare_.key() = key;
  spare_.mapped() = std::move(receive);
  return receives_.insert(receives_.end(), std::move(spare_))->second;
}

const Receive* WaitingReceives::FindFor(const Message& message) const {
  const Receive* oldest = nullptr;
  for (const auto& [shape, count] : shapes_) {
    const MatchKey key = KeyUnder(shape, message.from, message.header.tag);
    const auto found = receives_.lower_bound(key);
    if (found == receives_.end() || !AreAlike(found->first, key)) continue;
    if (oldest == nullptr || found->second.serial < oldest->serial) oldest = &found->second;
  }
  return oldest;
}

const Receive* WaitingReceives::FindFrom(const Peer& peer) const {
  const auto found = receives_.lower_bound({.from = NumberOf(peer.get())});
  const bool is_found = found != receives_.end() && (peer == nullptr || found->second.from == peer);
  return is_found ? &found->second : nullptr;
}

const Receive* WaitingReceives::FindWith(void* context) {
  if (by_context_.empty()) {
    decltype(by_context_) index;
    for (const auto& [key, receive] : receives_) {
      index[{NumberOf(receive.request.context), receive.serial}] = &receive;
    }
    by_context_.swap(index);
  }
  const auto found = by_context_.lower_bound({NumberOf(context), 0});
  const bool is_found = found != by_context_.end() && found->first.first == NumberOf(context);
  return is_found ? found->second : nullptr;
}

Receive WaitingReceives::Take(const Receive& receive) {
  by_context_.erase({NumberOf(receive.request.context), receive.serial});
  const auto shape = shapes_.find(ShapeOf(receive));
  if (--shape->second == 0 && size() > 1) shapes_.erase(shape);
  spare_ = receives_.extract(KeyOf(receive, receive.serial));
  return std::move(spare_.mapped());
}

std::vector<Peer> WaitingReceives::ListPeers() const {
  std::vector<Peer> peers;
  for (auto next = receives_.lower_bound({.from = 1}); next != receives_.end();
       next = receives_.lower_bound({.from = next->first.from + 1})) {
    peers.push_back(next->second.from);
  }
  return peers;
}

MatchKey WaitingMessages::Order::KeyOf(Place place) const {
  return KeyUnder(shape, place->from, place->header.tag, place->serial);
}

Message& WaitingMessages::Add(Message message) {
  message.serial = ++last_serial_;
  const auto place = messages_.insert(messages_.end(), std::move(message));
  for (Index& index : indexes_) index.insert(index.end(), place);
  return *place;
}

WaitingMessages::Place WaitingMessages::FindFor(const Receive& receive) {
  const Order order = {ShapeOf(receive)};
  const MatchKey key = KeyOf(receive, 0);
  size_t searched = 0;
  for (auto place = begin(); place != end(); ++place) {
    if (AreAlike(order.KeyOf(place), key)) return place;
    const Index* index = ++searched == kShortSearch ? IndexFor(order.shape) : nullptr;
    if (index == nullptr) continue;
    const auto found = index->lower_bound(key);
    return found != index->end() && AreAlike(order.KeyOf(*found), key) ? *found : end();
  }
  return end();
}

// Null if there are too many.
const WaitingMessages::Index* WaitingMessages::IndexFor(const Shape& shape) {
  const auto found =
      std::ranges::find(indexes_, shape, [](const Index& index) { return index.key_comp().shape; });
  if (found != indexes_.end()) return &*found;
  if (indexes_.size() == kMaxIndexes) return nullptr;
  Index index(Order{shape});
  for (auto place = begin(); place != end(); ++place) index.insert(index.end(), place);
  return &indexes_.emplace_back(std::move(index));
}

Message WaitingMessages::Take(Place place) {
  for (Index& index : indexes_) index.erase(place);
  Message message = std::move(*place);
  messages_.erase(place);
  if (messages_.empty()) indexes_.clear();
  return message;
}

}  // namespace mprud::fabric
