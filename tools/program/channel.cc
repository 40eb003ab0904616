#include "tools/program/channel.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>

#include "core/text/quantity.h"
#include "core/text/text.h"
#include "tools/program/file_error.h"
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

uint64_t BytesSent(const std::vector<mprud_path>& paths) {
  uint64_t bytes = 0;
  for (const mprud_path& path : paths) bytes += path.bytes_sent;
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
          peer, FormatTime(session.agreed().peer_timeout));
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
      queue_(session.queue()),
      id_(session.connection()),
      monitor_(monitor),
      key_(key),
      mtu_(static_cast<uint32_t>(Counter("mtu"))) {
  const Result<Session::Buffer> notes = session.Allocate((kIncomingNote + 1) * sizeof(Note), 0);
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

[[gnu::noinline]] void Channel::StartSending() {
  bytes_sent_before_ = BytesSent(Paths());
  first_post_ = os::Now();
}

void Channel::Send(std::span<const std::byte> data, mprud_region* region) {
  CountPosted();
  PostSend(data, region, data.size());
}

void Channel::Post(mprud_operation operation, uint64_t size) {
  CountPosted();
  if ((operation.flags & MPRUD_IMMEDIATE) != 0) ++sends_;
  ++sends_open_;
  operation.context = size;
  Submit(operation);
}

void Channel::SendBlank() { PostSend({}, nullptr, kNotData); }

void Channel::Tell(Note note) {
  if (notes_.bytes.empty()) return;
  note.key = key_;
  const std::span<std::byte> buffer = NoteBuffer(notes_told_++ % kOutgoingNotes);
  std::memcpy(buffer.data(), &note, sizeof(note));
  PostSend(buffer, notes_.region, kNotData);
}

void Channel::PostSend(std::span<const std::byte> bytes, mprud_region* region, uint64_t context) {
  ++sends_;
  ++sends_open_;
  send_.context = context;
  send_.buffer = {bytes.data(), bytes.size(), region};
  Submit(send_);
}

void Channel::Receive(std::span<std::byte> buffer, mprud_region* region) {
  ++receives_;
  ++receives_open_;
  receive_.context = reinterpret_cast<uintptr_t>(buffer.data());
  receive_.buffer = {buffer.data(), buffer.size(), region};
  Submit(receive_);
}

void Channel::ReceiveNote() {
  if (!notes_.bytes.empty()) Receive(NoteBuffer(kIncomingNote), notes_.region);
}

void Channel::Submit(mprud_operation& operation) {
  operation.struct_size = sizeof operation;
  operation.connection = id_;
  if (const mprud_status status = mprud_post(queue_, &operation)) FailOnCall(status);
}

[[gnu::noinline]] void Channel::FailOnCall(mprud_status status) {
  Fail(setup::StatusOfCall(status).error());
}

std::span<const mprud_event> Channel::TurnSession(Time until) {
  const std::span<const mprud_event> events = session_.Turn(std::min(until, next_show_));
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

// Unless the peer has refused it, an operation that fails is followed by a note or MPRUD_CLOSED,
// which know more.
void Channel::OnTrouble(const mprud_event& event) {
  const Code code = setup::CodeOf(event);
  if (event.kind == MPRUD_RECEIVE || event.kind == MPRUD_NOTIFIED) {
    --receives_open_;
    if (code == Code::kTruncated) FailOnNonsense();
  } else if (event.kind != MPRUD_CLOSED) {
    --sends_open_;
    if (IsRefusal(code)) Fail({code, Explain(code, session_)});
  } else {
    Show();
    closed_ = true;
    Fail({code == Code::kOk ? Code::kPeerReset : code, Explain(code, session_)});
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
  peers_source_changed_ = note.source_changed != 0;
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
    mprud_disconnect(endpoint_, id_);
    succeeded_ = true;
  } else {
    if (!closed_ && !peer_failed_ && !notes_.bytes.empty()) SayWhy();
    mprud_abort(endpoint_, id_);
  }
  AwaitClosed();
  monitor_.Wipe();
}

void Channel::SayWhy() {
  Note note{.kind = Note::Kind::kFailure, .source_changed = status_.code() == kChangedFile};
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

std::vector<mprud_path> Channel::Paths() const {
  std::vector<mprud_path> paths(session_.paths().size());
  const int count = mprud_paths(endpoint_, id_, paths.data(), static_cast<int>(paths.size()));
  paths.resize(std::min<size_t>(std::max(count, 0), paths.size()));
  return paths;
}

void Channel::Show() {
  next_show_ = now_ + kShowInterval;
  if (closed_) return;
  Snapshot snapshot{session_.device_name(), session_.peer_name(), ReadCounters(endpoint_, id_),
                    Paths(), session_.paths()};
  snapshot.ends.resize(snapshot.paths.size());
  monitor_.Show(std::move(snapshot), now_);
}

void Channel::ResetFigures() {
  figures_ = {};
  chunks_in_place_before_ = Counter("chunks_in_place");
  limited_before_ = ReadLimits(endpoint_, id_);
}

uint64_t Channel::TakeBytesAnswered() {
  const uint64_t accounted = notes_told_ * sizeof(Note) + bytes_answered_;
  const uint64_t answered = std::max(BytesSent(Paths()), accounted) - accounted;
  bytes_answered_ += answered;
  return answered;
}

Figures Channel::figures() const {
  Figures figures = figures_;
  const std::vector<mprud_path> paths = Paths();
  if (paths.empty()) return figures;
  figures.limited = ReadLimits(endpoint_, id_).Since(limited_before_);
  if (figures.messages_posted > 0) figures.bytes_sent = BytesSent(paths) - bytes_sent_before_;
  // After a failure, some chunks are of messages that never completed.
  figures.bytes_in_place = std::min((Counter("chunks_in_place") - chunks_in_place_before_) * mtu_,
                                    figures.bytes_received);
  return figures;
}

}  // namespace mprud::tool
