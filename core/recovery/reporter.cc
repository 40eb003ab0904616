#include "core/recovery/reporter.h"

#include <utility>

#include "core/path/poller.h"

namespace mprud {

Reporter::Reporter(const Latest& latest, uint32_t paths)
    : paths_(paths),
      reply_path_(latest.reply_path),
      next_(ReportNumber::First(latest.report) + 1),
      wish_(WishNumber::First(latest.wish)) {}

Reporter::ProbeEffect Reporter::OnProbe(const wire::Probe& probe, uint32_t path, Time now) {
  ProbeEffect effect;
  paths_[path].probe = {wire::Type::kProbe, static_cast<uint8_t>(path), 0, 0, probe.stamp,
                        wire::Stamp(now)};
  with_probe_.Insert(path);
  is_repeat_ = probe.unanswered > 1 && probe.unanswered == round_ && !in_round_.Contains(path) &&
               (is_repeat_ || deadline_ == kNever);
  ReportAtOnce();

  if (const WishNumber wish = wish_.Nearest(probe.wish); wish > wish_) {
    wish_ = wish;
    reply_path_ = probe.reply_path;
    every_ = probe.report_every;
    delay_ = std::min<Duration>(Duration(probe.report_delay_ns), std::chrono::milliseconds(1));
    effect.is_new_wish = true;
  }

  // The sender hears nothing: answer on the probe's own path too, and from the second round on,
  // once a round, on several that the last round has not tried. Its answers may only be queueing at
  // a slow link, so there are no more than that.
  if (probe.unanswered > 0) asked_.Insert(path);
  if (probe.unanswered <= 1) answers_lost_ = 0;
  if (probe.unanswered > 1) unheard_at_ = now;
  if (probe.unanswered > 1 && probe.unanswered != round_) {
    const auto count = static_cast<uint32_t>(paths_.size());
    untried_ = IndexSet::Below(count) - in_round_;
    // Rounds that piled up while we were not polling say nothing about the way back.
    if (std::exchange(has_answered_, false) && RelabelsInRound(++answers_lost_ + 1, count)) {
      effect.relabel = answers_lost_ % count;
    }
  }
  if (std::exchange(round_, probe.unanswered) != probe.unanswered) in_round_ = {};
  in_round_ |= asked_;
  return effect;
}

void Reporter::Describe(wire::Summary& summary, Time now) const {
  summary.number = next_.wire();
  summary.stamp = wire::Stamp(now);
  summary.wish = wish_.wire();
  summary.duplicates = duplicates_;
}

void Reporter::WriteArrivals(wire::ReportWriter& report) const {
  for (const uint32_t path : with_data_) report.Add(wire::kArrivals, paths_[path].data);
  for (const uint32_t path : with_probe_) report.Add(wire::kArrivals, paths_[path].probe);
}

void Reporter::OnReportSent() {
  ++next_;
  has_answered_ = true;
  with_data_ = with_probe_ = asked_ = untried_ = {};
  is_repeat_ = false;
  unreported_ = 0;
  deadline_ = kNever;
}

}  // namespace mprud
