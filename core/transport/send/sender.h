// The sending half of a stream. Reports go in, and segments, chunks and probes come out.
//
// It joins these parts. The Outbox holds the messages and sends their segments, and the Feeder
// sends their chunks, both through the Outlet. The Ledger finds what is lost, the PathSet what each
// path may take, and the Poller when to ask. A side that never sends has one too, to learn that its
// peer has died.

#ifndef MPRUD_CORE_TRANSPORT_SEND_SENDER_H_
#define MPRUD_CORE_TRANSPORT_SEND_SENDER_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "core/base/counters.h"
#include "core/path/mtu_search.h"
#include "core/path/path_set.h"
#include "core/path/pileup.h"
#include "core/path/poller.h"
#include "core/path/reply_choice.h"
#include "core/recovery/ledger.h"
#include "core/recovery/report_tracker.h"
#include "core/transport/position.h"
#include "core/transport/queues/routes.h"
#include "core/transport/send/feeder.h"
#include "core/transport/send/holdup.h"
#include "core/transport/send/outbox.h"
#include "core/transport/send/outlet.h"
#include "core/transport/send/send_side.h"
#include "core/transport/send/wish.h"

namespace mprud {

class Sender {
 public:
  Sender(SendSide& side, const Ties& ties, wire::Stream stream, const Position& first, Time now);
  ~Sender() {
    CountAsSending(false);
    CountAsHeld(0);
  }
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;

  // When it is quiet, it can be made again from this.
  Position position() const;
  bool is_quiet() const {
    return !is_busy() && !holds_buffers() && poller_.unanswered() == 0 && !has_stopped_ &&
           !is_suspended_ && !restart_mtu_;
  }

  wire::Channel channel() const { return channel_; }
  uint32_t mtu() const { return mtu_; }

  // The MTU with which the stream is to begin again, if it is. The sender of the next epoch is made
  // from position() and legacy(), and only the destructor may follow here.
  std::optional<uint32_t> restart_mtu() const { return cancelled_ ? std::nullopt : restart_mtu_; }
  Outbox::Legacy legacy() const { return outbox_.legacy(); }
  void Inherit(const Outbox::Legacy& legacy);

  // Until the receiver has answered in this epoch, nothing has been sent in it.
  void Restart() {
    if (has_caught_up_ && !restart_mtu_) restart_mtu_ = mtu_;
  }

  // It sends no data, and afterwards begins again, since the bytes may have changed.
  void Suspend() { is_suspended_ = true; }
  void Unsuspend() {
    is_suspended_ = false;
    Restart();
  }
  bool is_suspended() const { return is_suspended_; }

  // It has something to send, for which the receiver is ready.
  bool wants_seat() { return is_busy() && !IsHeld(); }
  bool has_begun() const { return was_held_ || !has_posted_; }
  uint64_t arrived() const { return ledger_.arrived(); }

  // The receiver has refused a message, and the stream stops at that.
  bool has_stopped() const { return has_stopped_; }

  // Probes the paths before there is anything to send.
  void Greet();

  // The peer has not answered a ping. It is not quiet again until a probe has been answered.
  void ProbeAtOnce(Time now) { greet_ = poller_.BeginRound(paths_.open(), now); }

  void Post(Operation* send) {
    if (!std::exchange(has_posted_, true)) Start();
    const bool had_bodies = !outbox_.bodies().empty();
    outbox_.Push(send);
    if (!had_bodies && send->has_body) next_plan_ = kAtOnce;
  }

  // Its bytes are now at its `data`.
  void OnMoved(Operation& send);

  Fifo<Operation>& answered() { return outbox_.answered(); }

  // False if the report makes no sense.
  bool OnReport(const wire::ReportPart& part, uint32_t path, Time now);
  void OnSizing(const wire::Sizing& answer, Time now);
  void OnPortChanged(uint32_t port, bool up, Time now);

  // Returns when it must be called again.
  Time Service(bool expects_messages, Time now);

  // In its place, while the connection waits for a seat.
  Time Wait(Time now);

  // Whether it waits for the device, and must be called again after the next completion.
  bool is_blocked() const { return blocked_ || outbox_.is_waiting_for_device(); }

  // Sends nothing more. Of the open sends, those below `delivered` succeed.
  void Cancel(std::optional<uint32_t> delivered, Code code);
  Time GiveBack(Time now) { return outbox_.GiveBack(now); }

  bool has_undelivered() const { return outbox_.has_undelivered(); }
  bool holds_buffers() const { return has_undelivered() || outbox_.has_finished(); }
  void OnVouched(Time when) { poller_.OnVouched(when); }
  Time unanswered_since() const { return poller_.unanswered_since(); }
  // kDataLost if for peer_timeout the peer has answered, and nothing that was sent again has
  // helped. kDeviceFailure if no path could be opened again after an idle time.
  Code failure() const { return failure_; }
  const PathSet& paths() const { return paths_; }

  // For the connection's account of its time. The first is in holdup.cc.
  Holdup FindHoldup(Time now);
  bool is_receiver_busy() const { return is_receiver_busy_; }
  uint64_t backlog_bytes() const { return outbox_.backlog_bytes(); }

  // Grows whenever the transfer moves on.
  uint64_t progress() const { return ledger_.arrived() + outbox_.completed().value(); }

  // What the next small message will probably need.
  void PrefetchPath() const {
    if (const std::optional<uint32_t> path = LikelyPath()) {
      paths_.Prefetch(*path);
      ledger_.Prefetch(*path);
      routes_.Prefetch(*path);
    }
  }
  void PrefetchHandle() const {
    if (const std::optional<uint32_t> path = LikelyPath()) PrefetchObject(routes_.handle(*path));
  }

 private:
  std::optional<uint32_t> LikelyPath() const {
    if (!has_undelivered() || paths_.prompt().empty()) return std::nullopt;
    return paths_.prompt().After(outlet_.last_picked());
  }

  bool is_busy() const {
    return !cancelled_ && (has_undelivered() || feeder_.has_slots() || !wish_.is_confirmed());
  }

  // Whether reports have been lost, and later ones have not made up for it.
  bool misses_news() const {
    return reports_.has_last_part() && (feeder_.known() < granted_ || reports_.misses_lanes());
  }

  // Whether a probe is owed outside the poller's rounds, which carry the news while they last.
  bool has_news() const {
    return is_busy() && (misses_news() || !wish_.is_confirmed()) && poller_.unanswered() == 0;
  }

  bool IsHeld() {
    return held_ > 0 && paths_.load().in_flight() == 0 && !outbox_.HasSendable(ledger_);
  }

  [[gnu::noinline]] void Start();
  void CheckInvariants() const;
  void CountAsHeld(uint32_t held);
  Time Transmit(Time now);
  [[gnu::noinline]] Time TransmitInRota(Time now);
  Time Dither(Time now);
  Time NextProbeAllowed(bool is_held) const;
  [[gnu::noinline]] void SearchMtu(bool has_repaired, Time now);
  Time FollowAt() const;
  void ForgetFlightIfSilent(Time now);
  [[gnu::cold]] void ForgetRefusedFlight(Time now);
  uint32_t FirstWindow(Time now) const;
  void CountAsSending(bool sending);
  void CompareReplies(uint32_t path, uint32_t delay);
  bool IsNewest(const wire::Summary& summary);
  PathSet::Lateness LatenessOf(const wire::ReportPart& part, uint32_t path) const;
  bool TakeSnapshot(const wire::ReportPart& part, Time now);
  bool TakeGrants(const wire::ReportPart& part, Time now);
  void TakeEchoes(const wire::ReportPart& part, Time now);
  void Resume(Time now);
  IndexSet RunPathTimers(Time now);
  void WatchForVainRepairs(Time now);
  void Relabel(uint32_t path, Time now);
  void TellReceiver();
  void Plan(Time now);

  IndexSet AskForReport(Time now);
  bool Probe(IndexSet due, bool needs_report, Time now);

  // When the transfer last moved, or had other cause not to.
  struct Mark {
    Time time = kNever;
    uint64_t progress = 0;
  };

  SendSide& side_;
  RarePathCounts& rare_;
  const ConnectionCounters& counters_;
  Routes& routes_;
  PathSet paths_;
  Ledger ledger_;
  Outlet outlet_;
  Outbox outbox_;
  Feeder feeder_;
  Poller poller_;
  Pileup pileup_;
  ReplyChoice reply_choice_;
  Wish wish_;
  ReportTracker reports_;
  MtuSearch mtu_search_;

  Time probed_at_;  // Or when it came to be busy, or held.
  Time next_plan_ = kAtOnce;
  Time next_ask_ = kAtOnce;  // For a probe that carries news.
  ChunkNumber granted_;      // By the latest report.
  IndexSet greet_;           // Paths that are owed their first probe.
  uint32_t planned_revision_ = 0;
  uint32_t peers_ = 0;  // Of the receiver, by its latest report.
  Time idle_since_ = kAtOnce;
  Rota* rota_ = nullptr;  // While it is sending, if it has many paths.
  Time next_portion_ = kAtOnce;
  Mark mark_;
  Time dithered_until_ = kNever;
  uint64_t repairs_ = 0;  // Since then. The connection's counter has the other stream's too.

  uint32_t held_ = 0;  // As in the latest report.
  uint32_t mtu_;
  std::optional<uint32_t> restart_mtu_;
  uint16_t mtu_cut_;
  uint16_t start_;
  wire::Channel channel_;
  Code failure_ = Code::kOk;
  bool stops_;
  bool is_sending_ = false;
  bool has_stopped_ = false;
  bool has_caught_up_ = true;
  bool is_suspended_ = false;
  bool was_held_ = false;
  bool has_greeted_ = false;
  bool is_paced_ = false;
  bool has_posted_ = false;
  bool has_sized_window_ = false;
  bool was_busy_ = false;
  bool blocked_ = false;
  bool awaits_portion_ = false;
  bool cancelled_ = false;
  bool is_receiver_busy_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_SEND_SENDER_H_
