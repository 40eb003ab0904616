#include "tools/setup/proof.h"

#include <optional>

#include "tools/setup/secrets.h"

namespace mprud::setup {
namespace {

Status StartSealing(Channel& channel, const Agreement& agreement, const Share& peers) {
  const std::optional<Seal> seal = agreement.Conclude(peers);
  if (!seal) return channel.Blame(Code::kProtocolError, "sent a share that no key could give");
  channel.set_seal(*seal);
  return {};
}

}  // namespace

Status Prove(Channel& channel, const std::string& command, std::string_view key) {
  const Agreement agreement(Role::kClient, key, command);
  channel.Send(Kind::kGreeting, Encode(Greeting{command, agreement.share()}));
  const Result<Share> share = Await<Share>(channel, Kind::kChallenge, channel.patience().answer());
  if (!share.ok()) return share.error();
  if (Status status = StartSealing(channel, agreement, *share); !status.ok()) return status;
  channel.Send(Kind::kProof);
  const Result<std::string> proof = channel.Receive(Kind::kProof, channel.patience().answer());
  return proof.ok() ? Status() : proof.error();
}

Status Challenge(Channel& channel, const Greeting& greeting, std::string_view key) {
  const Agreement agreement(Role::kServer, key, greeting.command);
  channel.Send(Kind::kChallenge, Encode(agreement.share()));
  return StartSealing(channel, agreement, greeting.share);
}

}  // namespace mprud::setup
