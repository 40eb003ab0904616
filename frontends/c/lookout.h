// An endpoint's part in MPRUD_LOG, MPRUD_TRACE and MPRUD_METRICS. With none of them set it has
// none.
//
// The core belongs to one thread, which need not be the library's, and a scrape must not wait for
// the program to poll. So that thread copies the counters out now and then, and a scrape reads the
// copy.

#ifndef MPRUD_FRONTENDS_C_LOOKOUT_H_
#define MPRUD_FRONTENDS_C_LOOKOUT_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/transport/endpoint.h"
#include "frontends/c/counters.h"
#include "frontends/watch/metrics_server.h"
#include "frontends/watch/recorder.h"

namespace mprud::library {

class Lookout {
 public:
  // What the variables ask for.
  struct Wishes {
    static Result<Wishes> Read();

    bool any() const { return outputs.any() || server != nullptr; }

    watch::Outputs outputs;
    std::shared_ptr<watch::MetricsServer> server;
  };

  // It must outlive the core.
  Lookout(Wishes wishes, Endpoint& core, const std::string& address, const std::string& adapter);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;
  ~Lookout();

  void AfterTurn(const Endpoint& core, bool had_events, Time now);

  // When a turn is due, for what the last ones have changed.
  Time deadline() const { return is_behind_ ? due_at_ : kNever; }

  void SumUpOpenConnections(const Endpoint& core, Time now);

  void Flush() {
    if (recorder_) recorder_->Flush();
  }

 private:
  struct Copy {
    Readings readings;
    std::vector<ConnectionInfo> busiest;
  };

  void Publish(const Endpoint& core);
  void ExposeCopy(watch::Exposition& exposition);

  std::optional<watch::Recorder> recorder_;
  std::shared_ptr<watch::MetricsServer> server_;
  uint32_t source_ = 0;
  std::string labels_;
  Time due_at_;
  Time paid_until_;  // For copies that were made before they were due.
  bool is_behind_ = false;

  std::mutex mutex_;
  Copy copy_;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_LOOKOUT_H_
