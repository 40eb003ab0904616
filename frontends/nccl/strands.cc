#include "frontends/nccl/strands.h"

#include "frontends/nccl/log.h"

namespace mprud::nccl {

// The calls fail only if the endpoint has stopped.
Strands::~Strands() {
  try {
    for (const auto& [tag, strand] : strands_) {
      if (strand.connection == 0) {
        if (listens_) switchboard_.StopListening(strand.token);
      } else if (strand.connection != first_) {
        switchboard_.Close(strand.connection);
      }
    }
    switchboard_.Close(first_);
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

std::optional<v1::Connection> Strands::ToSend(int tag, const std::string& peer) {
  auto found = strands_.find(tag);
  for (; found == strands_.end(); found = strands_.find(tag)) {
    const std::optional<Switchboard::Note> note = switchboard_.Hear(first_);
    if (!note) return FirstIfEnded();
    strands_.try_emplace(static_cast<int>(note->tag),
                         Strand{note->token, strands_.empty() ? first_ : 0});
  }
  Strand& strand = found->second;
  if (strand.connection == 0) strand.connection = switchboard_.Connect(peer, strand.token);
  return strand.connection;
}

bool Strands::Meet(int tag) {
  if (strands_.contains(tag)) return true;
  listens_ = true;
  const Strand strand = strands_.empty() ? Strand{0, first_} : Strand{switchboard_.Listen(), 0};
  if (!switchboard_.Tell(first_, {tag, strand.token})) {
    if (strand.connection == 0) switchboard_.StopListening(strand.token);
    return false;
  }
  strands_[tag] = strand;
  return true;
}

std::optional<v1::Connection> Strands::ToReceive(int tag) {
  Strand& strand = strands_.at(tag);
  if (strand.connection != 0) return strand.connection;
  const std::optional<v1::Connection> caller = switchboard_.Accept(strand.token);
  if (!caller) return FirstIfEnded();
  switchboard_.StopListening(strand.token);
  return strand.connection = *caller;
}

std::optional<v1::Connection> Strands::FirstIfEnded() {
  return switchboard_.HasEnded(first_) ? std::optional(first_) : std::nullopt;
}

}  // namespace mprud::nccl
