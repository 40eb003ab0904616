// Tells the program how its receives end.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_REPORTER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_REPORTER_H_

#include "frontends/libfabric/completion_queue.h"
#include "frontends/libfabric/counter.h"
#include "frontends/libfabric/landing.h"

namespace mprud::fabric {

class Reporter {
 public:
  explicit Reporter(const Counters& counters) : counters_(counters) {}

  // Null drops completions.
  void ReportTo(CompletionQueue* queue) { queue_ = queue; }

  void Report(const Completion& completion) const {
    if (completion.TellErrand()) return;
    counters_.Count(completion.entry.flags & FI_RECV, completion.error);
    ReportUncounted(completion);
  }

  // For a peek, which receives nothing.
  void ReportUncounted(const Completion& completion) const {
    if (queue_ != nullptr) queue_->Add(completion);
  }

  void Land(const Landing& landing, int status = MPRUD_OK) const;

  // Lands the bytes of a stash whose status is known.
  void Land(const Landing& landing, const Stash& stash) const;

  // It takes no more messages.
  void Close(Tray& tray, Completion last_word) const;

  bool is_crowded() const { return queue_ != nullptr && queue_->is_crowded(); }

 private:
  const Counters& counters_;
  CompletionQueue* queue_ = nullptr;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_REPORTER_H_
