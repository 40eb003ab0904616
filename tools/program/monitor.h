// Shows a running command to people and to Prometheus. Nothing here holds up or fails the work.

#ifndef MPRUD_TOOLS_PROGRAM_MONITOR_H_
#define MPRUD_TOOLS_PROGRAM_MONITOR_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/base/units.h"
#include "tools/cli/program.h"
#include "tools/program/counters.h"
#include "tools/program/threads.h"

namespace mprud::tool {

class Monitor {
 public:
  // `prometheus` names a file, or is empty.
  Monitor(std::string command, std::string prometheus);

  // Gives the live line a bar.
  void set_total_bytes(std::optional<uint64_t> bytes) { total_bytes_ = bytes; }

  // For some of those that need not cross.
  void Discount(uint64_t bytes) {
    if (total_bytes_) *total_bytes_ -= std::min(bytes, *total_bytes_);
  }

  // A few times a second.
  void Show(Snapshot snapshot, Time now);

  // Makes room for other output.
  void Wipe() { line_.Wipe(); }

  // Writes the file for the last time.
  void End(bool passed);

  const std::string& command() const { return command_; }
  const Snapshot* latest() const { return latest_ ? &*latest_ : nullptr; }

 private:
  void PublishInBackground();
  void Publish(const std::string& text, const Cancellation& cancellation);

  std::string command_;
  std::string prometheus_;
  std::optional<uint64_t> total_bytes_;
  cli::ProgressLine line_;
  std::optional<Snapshot> latest_;
  Time shown_ = kAtOnce;
  Time next_publication_ = kAtOnce;
  bool warned_ = false;  // The worker's, while there is one.
  std::unique_ptr<Worker> worker_;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_MONITOR_H_
