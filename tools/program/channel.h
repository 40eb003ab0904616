// Data and notes over a session's connection, and the figures of the data.
//
// The first failure sticks, whether it is this side's, the peer's, the connection's or Ctrl-C, and
// Finish() tells the peer its cause. Every receive must have room for a note.

#ifndef MPRUD_TOOLS_PROGRAM_CHANNEL_H_
#define MPRUD_TOOLS_PROGRAM_CHANNEL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/os/clock.h"
#include "core/base/result.h"
#include "tools/program/figures.h"
#include "tools/program/monitor.h"
#include "tools/program/note.h"
#include "tools/program/session.h"

namespace mprud::tool {

class Channel {
 public:
  static constexpr size_t kOutgoingNotes = 20;  // The most that may be under way.

  Channel(Session& session, Monitor& monitor, const NoteKey& key);

  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  void Send(std::span<const std::byte> data, mprud_region* region);
  void Receive(std::span<std::byte> buffer, mprud_region* region);
  void Tell(Note note);

  // A one-sided operation, which counts as data of this size.
  void Post(mprud_operation operation, uint64_t size);

  // Posts a receive in a buffer of the channel's own. One at a time.
  void ReceiveNote();

  // An empty message that uses up a receive, and is not counted as data.
  void SendBlank();

  // One turn of the loop, which may sleep until `until`. Each receive that completes goes to
  // listener.OnData(std::span<std::byte>) or listener.OnNote(const Note&). The events of one-sided
  // operations go to listener.OnOneSided(const mprud_event&), if it has that.
  template <typename Listener>
  void Turn(Time until, Listener& listener) {
    for (const mprud_event& event : TurnSession(until)) {
      if (event.status != MPRUD_OK || event.kind == MPRUD_CLOSED) {
        OnTrouble(event);
      } else if (event.kind == MPRUD_SEND) {
        OnDone(event);
      } else if (event.kind == MPRUD_RECEIVE) {
        --receives_open_;
        const std::span bytes(reinterpret_cast<std::byte*>(event.context), event.length);
        if (!IsNote(bytes)) {
          CountReceived(1, bytes.size());
          listener.OnData(bytes);
        } else if (const std::optional<Note> note = ReadNote(bytes)) {
          listener.OnNote(*note);
        }
      } else if (event.kind < MPRUD_CONNECT_REQUEST) {
        OnOneSided(event);
        if constexpr (requires { listener.OnOneSided(event); }) listener.OnOneSided(event);
      }
    }
  }

  // Closes the connection, or after a failure says why and aborts it.
  void Finish();

  void Fail(const Error& error);
  void FailOnNonsense();

  // For when the work is done, and what went wrong meanwhile no longer matters.
  void Succeed() { succeeded_ = true; }

  // Leaves Ctrl-C to the caller.
  void IgnoreInterrupts() { heeds_interrupts_ = false; }

  bool ok() const { return status_.ok(); }
  bool peer_failed() const { return peer_failed_; }  // And has said why.
  bool peers_source_changed() const { return peers_source_changed_; }
  Status status() const { return succeeded_ ? Status() : status_; }

  // Starts the figures afresh. No data may be on its way in.
  void ResetFigures();

  // Of the data since then, as far as it has completed.
  Figures figures() const;

  // For data that takes no receive.
  void CountReceived(uint64_t messages, uint64_t bytes) {
    if (figures_.messages_received > 0) {
      figures_.longest_gap = std::max(figures_.longest_gap, now_ - last_receipt_);
    }
    last_receipt_ = now_;
    figures_.messages_received += messages;
    figures_.bytes_received += bytes;
  }

  // What has been sent beside notes since the last call. No note may be on its way out.
  uint64_t TakeBytesAnswered();

  uint64_t data_sent() const { return figures_.messages_posted; }
  uint64_t data_confirmed() const { return figures_.messages_confirmed; }
  uint64_t data_received() const { return figures_.messages_received; }

  // Of every kind, since the start. A one-sided operation is open like a send, but is among
  // sends() only if it takes a receive.
  uint64_t sends() const { return sends_; }
  uint64_t receives() const { return receives_; }
  uint64_t sends_open() const { return sends_open_; }
  uint64_t receives_open() const { return receives_open_; }

  Session& session() { return session_; }
  Monitor& monitor() { return monitor_; }
  uint32_t mtu() const { return mtu_; }
  Time now() const { return now_; }  // When the last turn ended.

 private:
  // The context of data is its size.
  static constexpr uint64_t kNotData = UINT64_MAX;

  std::span<const mprud_event> TurnSession(Time until);
  void CountPosted() {
    if (figures_.messages_posted++ == 0) StartSending();
  }
  void StartSending();
  void PostSend(std::span<const std::byte> bytes, mprud_region* region, uint64_t context);
  void Submit(mprud_operation& operation);
  void FailOnCall(mprud_status status);
  void OnTrouble(const mprud_event& event);
  bool IsNote(std::span<const std::byte> bytes) const;
  std::optional<Note> ReadNote(std::span<const std::byte> bytes);
  std::span<std::byte> NoteBuffer(size_t index) const;
  void SayWhy();
  void AwaitClosed();
  void WatchPeer();
  void Show();
  uint64_t Counter(const char* name) const { return setup::CounterOf(endpoint_, id_, name); }
  std::vector<mprud_path> Paths() const;  // None if the connection has gone.

  void OnDone(const mprud_event& event) {
    --sends_open_;
    if (event.context == kNotData) return;
    ++figures_.messages_confirmed;
    figures_.bytes_confirmed += event.context;
    figures_.duration = now_ - first_post_;
  }

  void OnOneSided(const mprud_event& event) {
    if (event.kind != MPRUD_NOTIFIED) return OnDone(event);
    --receives_open_;
    CountReceived(1, event.length);
  }

  Session& session_;
  mprud_endpoint* const endpoint_;
  mprud_queue* const queue_;
  const mprud_connection id_;
  Monitor& monitor_;
  const NoteKey key_;
  const uint32_t mtu_;
  Session::Buffer notes_{};
  uint64_t notes_told_ = 0;

  // Kept, since filling in a whole operation for each message would show in the figures.
  mprud_operation send_{.kind = MPRUD_SEND};
  mprud_operation receive_{.kind = MPRUD_RECEIVE};

  Time now_ = os::Now();
  Time next_show_ = kAtOnce;
  uint64_t sends_ = 0;
  uint64_t receives_ = 0;
  uint64_t sends_open_ = 0;
  uint64_t receives_open_ = 0;

  Figures figures_;
  LimitTimes limited_before_;
  Time first_post_;
  Time last_receipt_;
  uint64_t chunks_in_place_before_ = 0;
  uint64_t bytes_sent_before_ = 0;
  uint64_t bytes_answered_ = 0;

  Status status_;
  bool succeeded_ = false;
  bool heeds_interrupts_ = true;
  bool peer_failed_ = false;
  bool peers_source_changed_ = false;
  bool closed_ = false;  // Or the peer's process has ended.
  uint32_t looks_since_end_ = 0;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_CHANNEL_H_
