#include "sim/fabric/mangler.h"

#include <algorithm>

#include "core/wire/format.h"

namespace mprud::sim {
namespace {

constexpr size_t kFirstRecorded = 16;
constexpr size_t kMostRecorded = 64;
constexpr uint64_t kHeaderReach = 48;  // Half of all changes fall on so many bytes at the front.

// It is nobody's message any more.
void Disown(Datagram& datagram) {
  datagram.sources = {};
  datagram.front_bytes = datagram.user_bytes = 0;
}

}  // namespace

void Mangler::Record(const Datagram& datagram) {
  if (recorded_.size() < kMostRecorded) return recorded_.push_back(datagram);
  if (random_.Below(datagram.q_key == wire::kSharedQKey ? 2 : 8) != 0) return;
  recorded_[kFirstRecorded + random_.Below(kMostRecorded - kFirstRecorded)] = datagram;
}

std::optional<Datagram> Mangler::Strike(Datagram& datagram) {
  const uint64_t deed = random_.Below(4);
  if (deed == 0) {
    Alter(datagram);
    Disown(datagram);
    return std::nullopt;
  }
  Datagram extra = deed == 1 ? datagram : Replay(datagram);
  if (deed == 1 || random_.Below(8) == 0) Alter(extra);
  Disown(extra);
  return extra;
}

void Mangler::Alter(Datagram& datagram) {
  std::vector<std::byte>& bytes = datagram.payload;
  const auto noise = [this] { return static_cast<std::byte>(random_.Next()); };
  const uint64_t deed = bytes.empty() ? 0 : random_.Below(8);
  if (deed == 0) {
    datagram.immediate ^= 1U << random_.Below(3);
  } else if (deed == 1) {
    bytes.resize(random_.Below(bytes.size()));
  } else if (deed == 2) {
    std::generate_n(std::back_inserter(bytes), 1 + random_.Below(kHeaderReach), noise);
  } else if (deed == 3) {
    std::generate(bytes.begin() + random_.Below(bytes.size()), bytes.end(), noise);
  } else {
    const uint64_t reach = deed % 2 == 0 ? std::min(kHeaderReach, bytes.size()) : bytes.size();
    bytes[random_.Below(reach)] ^= std::byte{1} << random_.Below(8);
  }
}

// A recording may be of any connection, in either direction, and of an earlier life.
Datagram Mangler::Replay(const Datagram& like) {
  Datagram replay = recorded_[random_.Below(recorded_.size())];
  replay.destination = like.destination;
  replay.corrupt = false;
  const uint64_t deed = random_.Below(4);
  if (deed == 0) replay.source = like.source;
  if (deed < 2) return replay;
  replay.destination_queue_pair = like.destination_queue_pair;
  replay.q_key = like.q_key;
  if (deed == 2) replay.immediate = like.immediate;
  return replay;
}

}  // namespace mprud::sim
