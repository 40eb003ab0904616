// The part of Streams that makes a stream begin again: with another MTU, or after its connection
// has yielded its claims to others.

#include <memory>
#include <optional>

#include "core/transport/connection/streams.h"

namespace mprud {

void Streams::Restart(Sender& sender, uint32_t mtu, Time now) {
  ties_.rare.Note("stream_restarted");
  if (mtu != sender.mtu()) ties_.rare.Note("mtu_changed");
  const Position first = sender.position().Restarted(
      static_cast<uint16_t>(receiving_.random.Next32()), ties_.mtu - mtu);
  const Outbox::Legacy legacy = sender.legacy();
  if (sender.channel().stream() == wire::kRequests) {
    sender_.emplace(sending_, ties_, wire::kRequests, first, now).Inherit(legacy);
  } else {
    answering_ = std::make_unique<Sender>(sending_, ties_, wire::kAnswers, first, now);
    answering_->Inherit(legacy);
  }
}

// A probe of the next epoch begins it. Anything else is left over from an earlier one.
bool Streams::OnOtherEpoch(const wire::Header& header, wire::Bytes body, Time now) {
  const wire::Stream stream = header.channel.stream();
  const bool is_request = stream == wire::kRequests;
  std::optional<Receiver>& receiver = is_request ? receiver_ : awaiting_->receiver;
  if (header.type != wire::Type::kProbe || header.channel != receiver->channel().next() ||
      receiver->is_broken()) {
    return true;
  }
  wire::Bytes rest = body;
  const std::optional<wire::Probe> probe = wire::Take<wire::Probe>(rest);
  if (!probe || probe->mtu < wire::kMinMtu || probe->mtu > ties_.mtu) return false;
  const Receiver::Legacy legacy = receiver->Abandon(probe->completed);
  const Position first = receiver->position().Restarted(probe->start, ties_.mtu - probe->mtu);
  const Inbox::Takers takers{is_request ? matcher_ : awaiting_->matcher,
                             is_request ? &responder_ : nullptr};
  receiver.emplace(receiving_, ties_, stream, first, takers).Inherit(legacy);
  return receiver->OnProbe(body, header.path, now);
}

Time Streams::WatchClaims(Time now) {
  const uint64_t answered = answering_ != nullptr ? answering_->position().numbers.message : 0;
  const Stall::Status status{
      receiver_->progress() + (answering_ != nullptr ? answering_->progress() : 0),
      receiver_->delivered().wire() + answered, sender_->paths().timeout(),
      sending_.setting.device.jitter};
  const Time deadline = stall_.Watch(status, now);
  Peer& peer = ties_.seat.peer();
  // What has stalled may belong to an earlier process at the same address.
  if (Duration(wire::Stamp(now) - heard_stamp_) < Stall::kLeastPatience) peer.has_stalled = false;
  const bool obstructs = peer.obstructing > 0;
  if (now < deadline && !(obstructs && peer.has_stalled)) return deadline;

  // Other connections of the same peer would get no further. Perhaps it has missed a report.
  if (!obstructs) {
    receiver_->ReportAgain();
    stall_.Reset();
    return kAtOnce;
  }
  ties_.rare.Note("claims_yielded");
  stall_.OnYield();
  has_yielded_ = peer.has_stalled = true;
  receiver_->Yield();
  if (const std::optional<uint64_t> ticket = responder_.YieldClaims()) {
    answering_->Suspend();
    ties_.routes.transmitter().Purge(*ticket, ties_.routes.priority());
  }
  return kAtOnce;
}

// Before any request can begin again, so that the reads keep their place in front of those.
void Streams::OnHeardAgain() {
  has_yielded_ = ties_.seat.peer().has_stalled = false;
  responder_.RenewClaims();
}

}  // namespace mprud
