#include "core/transport/send/outlet.h"

#include "core/base/random.h"

namespace mprud {

bool Outlet::CanSendShared(uint32_t path, Time now) {
  return paths_.load().Room(path, now) > 0 && HasRoomForShared(path);
}

bool Outlet::HasRoomForShared(uint32_t path) {
  const SendQueue& queue = routes_.queue(path);
  const bool has_room = queue.room() >= 2 && queue.HasHeaderRoom(mtu_) && ledger_.room() > 0;
  blocked_ |= !has_room;
  return has_room;
}

std::optional<uint32_t> Outlet::PickPath(IndexSet candidates, Time now) {
  for (uint32_t path = turn_; !candidates.empty(); candidates.Erase(path)) {
    path = candidates.After(path);
    if (CanSendShared(path, now)) return turn_ = path;
  }
  return std::nullopt;
}

std::optional<uint32_t> Outlet::PickPathInOrder(IndexSet candidates, Time now) {
  for (uint32_t path = turn_; !candidates.empty(); candidates.Erase(path)) {
    path = candidates.After(path);
    if (&routes_.queue(path) != &routes_.queue(turn_)) continue;
    if (paths_.load().Room(now) <= 0 || !HasRoomForShared(path)) return std::nullopt;
    return turn_ = path;
  }
  return PickPath(paths_.open(), now);
}

void Outlet::SendChunks(uint32_t path, uint32_t lane, const LaneFeed& feed,
                        const LaneFeed::Stretch& chunks, bool is_repair, Time now) {
  SendQueue& queue = routes_.queue(path);
  const verbs::AddressHandle* handle = routes_.handle(path);
  const uint32_t queue_pair = feed.queue_pair();
  const uint32_t q_key = feed.q_key();
  const Memory first = chunks.data;
  const uint32_t length = chunk_bytes_;
  const int64_t step = chunks.step;
  uint32_t name = chunks.chunk.wire();
  int64_t offset = 0;
  for (uint32_t left = chunks.count; left > 0;) {
    const std::span<verbs::SendRequest> requests = queue.Stage(left);
    left -= static_cast<uint32_t>(requests.size());
    for (verbs::SendRequest& request : requests) {
      request.handle = handle;
      request.remote_queue_pair = queue_pair;
      request.remote_q_key = q_key;
      request.immediate = name;
      request.entry_count = 1;
      request.entries[0] = (first + offset).ToSend(length);
      name += static_cast<uint32_t>(step);
      offset += step * length;
    }
  }
  const uint32_t bytes = length + kDatagramOverhead;
  ledger_.Record({.time = now,
                  .name = chunks.chunk.value(),
                  .bytes = static_cast<uint16_t>(bytes),
                  .kind = Transmission::Kind::kChunk,
                  .lane = static_cast<uint8_t>(lane),
                  .path = static_cast<uint8_t>(path),
                  .is_repair = is_repair,
                  .step = static_cast<int8_t>(step),
                  .count = chunks.count,
                  .queued = MostAhead(path)});
  paths_.OnSent(path, chunks.count, chunks.count * bytes, chunks.count * length, now);
  if (paths_.is_sprayed()) routes_.transmitter().Hurry(queue, chunks.count);
}

void Outlet::SendFiller(uint32_t path, uint32_t lane, const LaneFeed& feed, Time now) {
  const uint16_t number = ledger_.NextFiller(lane);
  verbs::SendRequest& request = routes_.queue(path).Stage(1).front();
  request.handle = routes_.handle(path);
  request.remote_queue_pair = feed.queue_pair();
  request.remote_q_key = feed.q_key();
  request.immediate = number;
  request.entry_count = 0;
  Enter(Transmission::Kind::kFiller, path, lane, number, kDatagramOverhead, 0, false, now);
}

void Outlet::SendPieces(uint32_t path, ChunkNumber chunk, Memory home, bool is_repair, Time now) {
  const uint32_t front = chunk_bytes_ - wire::kPieceHeaderBytes;
  // A full queue drops the second of two datagrams every time, so repairs vary their order.
  const bool back_leads = is_repair && (Mix(wire::Stamp(now)) & 1) != 0;
  for (const bool is_back : {back_leads, !back_leads}) {
    verbs::SendRequest& request =
        routes_.Stage({wire::Type::kPiece, channel_}, path,
                      wire::BytesOf(wire::Piece{chunk.wire(), is_back ? 1U : 0U}));
    request.entry_count = 2;
    request.entries[1] = is_back ? (home + front).ToSend(chunk_bytes_ - front) : home.ToSend(front);
  }
  Enter(Transmission::Kind::kChunk, path, Transmission::kNoLane, chunk.value(),
        chunk_bytes_ + 2 * (wire::kPieceHeaderBytes + kDatagramOverhead), chunk_bytes_, is_repair,
        now);
}

std::byte* Outlet::BeginSegment(wire::Type type, uint32_t path, size_t most) {
  const Staged staged = routes_.StageRoom({type, channel_}, path, most);
  segment_ = &staged.request;
  return staged.body;
}

void Outlet::EndSegment(const Departure& departure, SegmentNumber number, const std::byte* end,
                        uint32_t copied, const verbs::SendEntry& payload) {
  verbs::SendEntry& header = segment_->entries[0];
  const auto used = static_cast<uint32_t>(end - header.address);
  routes_.queue(departure.path).TrimHeader(header.length - used);
  header.length = used;
  if (payload.length > 0) {
    segment_->entry_count = 2;
    segment_->entries[1] = payload;
  }
  Enter(Transmission::Kind::kSegment, departure.path, Transmission::kNoLane, number.value(),
        used + payload.length + kDatagramOverhead, copied + payload.length, departure.is_repair,
        departure.now);
}

void Outlet::Enter(Transmission::Kind kind, uint32_t path, uint32_t lane, uint64_t name,
                   uint32_t bytes, uint32_t payload, bool is_repair, Time now) {
  ledger_.Record({nullptr, now, name, static_cast<uint16_t>(bytes), kind,
                  static_cast<uint8_t>(lane), static_cast<uint8_t>(path), is_repair, false, 0, 1,
                  MostAhead(path)});
  paths_.OnSent(path, 1, bytes, payload, now);
}

}  // namespace mprud
