#include "tools/program/channel.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>

#include "core/text/quantity.h"
#include "core/text/text.h"
#include "tools/program/interrupt.h"
#include "tools/setup/running_clock.h"

namespace mprud::tool {
namespace {

constexpr std::chrono::milliseconds kShowInterval(250);

// How long a side that has failed waits for its last note to get past the data ahead of it.
constexpr std::chrono::seconds kLastWordsLimit(3);

// The last datagrams of a peer that has ended have so many intervals to arrive in.
constexpr uint32_t kLooksAfterEnd = 3;

constexpr size_t kIncomingNote = Channel::kOutgoingNotes;

uint64_t BytesSent(const ConnectionInfo& info) {
  uint64_t bytes = 0;
  for (const PathCounters& path : info.paths) bytes += path.bytes_sent;
  return bytes;
}

bool IsRefusal(Code code) {
  return code == Code::kWrongKey || code == Code::kOutOfRange || code == Code::kNotAllowed;
}

std::string Explain(Code code, const Session& session) {
  const std::string& peer = session.peer_name();
  if (IsRefusal(code)) {
    return fmt::format("the peer {} refused an operation: {}; run the same mprud on both sides",
                       peer, Describe(code));
  }
  switch (code) {
    case Code::kPeerTimeout:
      return fmt::format(
          "the peer {} was silent for {}: it has died or no path reaches it; check it and the "
          "network, or raise --peer-timeout",
          peer, FormatTime(session.config().peer_timeout));
    case Code::kOk:
    case Code::kPeerReset:
      return fmt::format(
          "the peer {} broke off the connection: it has ended, failed or been interrupted; see "
          "its output",
          peer);
    default:
      return fmt::format("the connection to {} failed: {}; run `mprud doctor`", peer,
                         Describe(code));
  }
}

struct Deaf {
  void OnData(std::span<std::byte> /*bytes*/) {}
  void OnNote(const Note& /*note*/) {}
};

}  // namespace

Channel::Channel(Session& session, Monitor& monitor, const NoteKey& key)
    : session_(session),
      endpoint_(session.endpoint()),
      id_(session.connection()),
      monitor_(monitor),
      key_(key),
      mtu_(Inspect().counters.mtu) {
  const Result<Session::Buffer> notes = session.Allocate((kIncomingNote + 1) * sizeof(Note));
  if (notes.ok()) {
    notes_ = *notes;
  } else {
    Fail(notes.error());
  }
  Show();
}

std::span<std::byte> Channel::NoteBuffer(size_t index) const {
  return notes_.bytes.subspan(index * sizeof(Note), sizeof(Note));
}

void Channel::CountPosted() {
  if (figures_.messages_posted++ > 0) return;
  bytes_sent_before_ = BytesSent(Inspect());
  first_post_ = os::Now();
}

void Channel::Send(std::span<const std::byte> data, const verbs::MemoryRegion* region) {
  CountPosted();
  PostSend(data, region, data.size());
}

void Channel::Post(Work work, uint64_t size) {
  CountPosted();
  if (work.immediate) ++sends_;
  ++sends_open_;
  work.tag = size;
  if (const Status status = endpoint_.Post(id_, work); !status.ok()) OnRefusal(status);
}

void Channel::SendBlank() { PostSend({}, nullptr, kNotData); }

void Channel::Tell(Note note) {
  if (notes_.bytes.empty()) return;
  note.key = key_;
  const std::span<std::byte> buffer = NoteBuffer(notes_told_++ % kOutgoingNotes);
  std::memcpy(buffer.data(), &note, sizeof(note));
  PostSend(buffer, notes_.region, kNotData);
}

void Channel::PostSend(std::span<const std::byte> bytes, const verbs::MemoryRegion* region,
                       uint64_t tag) {
  ++sends_;
  ++sends_open_;
  if (const Status status = endpoint_.Send(id_, bytes, region, tag); !status.ok()) {
    OnRefusal(status);
  }
}

void Channel::Receive(std::span<std::byte> buffer, const verbs::MemoryRegion* region) {
  ++receives_;
  ++receives_open_;
  const auto tag = reinterpret_cast<uintptr_t>(buffer.data());
  if (const Status status = endpoint_.Receive(id_, buffer, region, tag); !status.ok()) {
    OnRefusal(status);
  }
}

void Channel::ReceiveNote() {
  if (!notes_.bytes.empty()) Receive(NoteBuffer(kIncomingNote), notes_.region);
}

// A connection that takes no operations is ending, and its last events will give the cause.
void Channel::OnRefusal(const Status& status) {
  if (status.code() != Code::kNotConnected) Fail(status.error());
}

std::span<const Event> Channel::TurnSession(Time until) {
  const std::span<const Event> events = session_.Turn(std::min(until, next_show_));
  now_ = os::Now();
  if (!events.empty()) looks_since_end_ = 0;
  if (now_ >= next_show_) {
    Show();
    WatchPeer();
  }
  if (heeds_interrupts_ && Interrupted()) {
    Fail({Code::kCancelled, "interrupted by Ctrl-C or a signal"});
  }
  return events;
}

void Channel::WatchPeer() {
  if (closed_ || !session_.HasPeerEnded() || ++looks_since_end_ < kLooksAfterEnd) return;
  closed_ = true;
  Fail({Code::kPeerReset, Explain(Code::kPeerReset, session_)});
}

// Unless the peer has refused it, an operation that fails is followed by a note or a kClosed, which
// know more.
void Channel::OnTrouble(const Event& event) {
  if (event.kind == Event::Kind::kReceived || event.kind == Event::Kind::kNotified) {
    --receives_open_;
    if (event.code == Code::kTruncated) FailOnNonsense();
  } else if (event.ends_operation()) {
    --sends_open_;
    if (IsRefusal(event.code)) Fail({event.code, Explain(event.code, session_)});
  }
  if (event.kind == Event::Kind::kClosed) {
    Show();
    closed_ = true;
    Fail({event.code == Code::kOk ? Code::kPeerReset : event.code, Explain(event.code, session_)});
  }
}

bool Channel::IsNote(std::span<const std::byte> bytes) const {
  return bytes.size() == sizeof(Note) && std::memcmp(bytes.data(), key_.data(), sizeof(key_)) == 0;
}

std::optional<Note> Channel::ReadNote(std::span<const std::byte> bytes) {
  Note note;
  std::memcpy(&note, bytes.data(), sizeof(note));
  if (note.kind != Note::Kind::kFailure) return note;
  peer_failed_ = true;
  const std::string_view cause(note.cause.begin(), std::ranges::find(note.cause, '\0'));
  Fail({Code::kPeerReset,
        fmt::format("the peer {} failed: {}", session_.peer_name(), ShowText(cause))});
  return std::nullopt;
}

void Channel::Fail(const Error& error) {
  if (ok()) status_ = error;
}

void Channel::FailOnNonsense() {
  Fail({Code::kProtocolError,
        fmt::format("a message from {} was not what had been agreed; run the same mprud on both "
                    "sides",
                    session_.peer_name())});
}

void Channel::Finish() {
  if (status().ok()) {
    static_cast<void>(endpoint_.Close(id_));
    succeeded_ = true;
  } else {
    if (!closed_ && !peer_failed_ && !notes_.bytes.empty()) SayWhy();
    static_cast<void>(endpoint_.Abort(id_));
  }
  AwaitClosed();
  monitor_.Wipe();
}

void Channel::SayWhy() {
  Note note{.kind = Note::Kind::kFailure};
  status_.error().message.copy(note.cause.data(), note.cause.size());
  Tell(note);
  Deaf deaf;
  setup::RunningClock clock;
  while (sends_open_ > 0 && !closed_ && !peer_failed_ && clock.Elapsed() < kLastWordsLimit) {
    // The peer may be doing the same, and its note too is behind its data.
    if (receives_open_ == 0) ReceiveNote();
    Turn(kNever, deaf);
  }
}

// The transport bounds a close by peer_timeout. Only a result that the peer still lacks is worth so
// long a wait.
void Channel::AwaitClosed() {
  Deaf deaf;
  const auto owes_result = [this] { return succeeded_ && sends_open_ > 0 && !Interrupted(); };
  for (setup::RunningClock clock;
       !closed_ && (clock.Elapsed() < kLastWordsLimit || owes_result());) {
    Turn(kNever, deaf);
  }
}

ConnectionInfo Channel::Inspect() const {
  Result<ConnectionInfo> info = endpoint_.Inspect(id_);
  return info.ok() ? *std::move(info) : ConnectionInfo{};
}

void Channel::Show() {
  next_show_ = now_ + kShowInterval;
  if (closed_) return;
  ConnectionInfo info = Inspect();
  Snapshot snapshot{session_.device_name(), session_.peer_name(), info.counters,
                    std::move(info.paths), session_.paths()};
  snapshot.ends.resize(snapshot.paths.size());
  monitor_.Show(std::move(snapshot), now_);
}

void Channel::ResetFigures() {
  figures_ = {};
  chunks_in_place_before_ = Inspect().counters.chunks_in_place;
}

uint64_t Channel::TakeBytesAnswered() {
  const uint64_t accounted = notes_told_ * sizeof(Note) + bytes_answered_;
  const uint64_t answered = std::max(BytesSent(Inspect()), accounted) - accounted;
  bytes_answered_ += answered;
  return answered;
}

Figures Channel::figures() const {
  Figures figures = figures_;
  const ConnectionInfo info = Inspect();
  if (info.paths.empty()) return figures;
  if (figures.messages_posted > 0) figures.bytes_sent = BytesSent(info) - bytes_sent_before_;
  // After a failure, some chunks are of messages that never completed.
  figures.bytes_in_place = std::min(
      (info.counters.chunks_in_place - chunks_in_place_before_) * mtu_, figures.bytes_received);
  return figures;
}

}  // namespace mprud::tool
