#include "tools/program/monitor.h"

#include <chrono>
#include <iostream>
#include <span>
#include <utility>

#include "tools/program/live_line.h"
#include "tools/program/output_file.h"

namespace mprud::tool {
namespace {

constexpr std::chrono::seconds kPublicationInterval(1);

Status Replace(const std::string& name, const std::string& text, const Cancellation& cancellation) {
  const Result<std::unique_ptr<OutputFile>> file = OutputFile::Open(name);
  if (!file.ok()) return file.error();
  const Status status = (*file)->Write(std::as_bytes(std::span(text)), cancellation);
  return status.ok() ? (*file)->Commit() : status;
}

}  // namespace

Monitor::Monitor(std::string command, std::string prometheus)
    : command_(std::move(command)), prometheus_(std::move(prometheus)) {
  if (prometheus_.empty()) return;
  worker_ = std::make_unique<Worker>([] {});
  PublishInBackground();  // An earlier run's figures must not pass for this one's.
}

void Monitor::Show(Snapshot snapshot, Time now) {
  if (latest_ && now > shown_) {
    line_.Show(FormatLiveLine(*latest_, snapshot, now - shown_, total_bytes_));
  }
  latest_ = std::move(snapshot);
  shown_ = now;
  if (worker_ != nullptr && worker_->idle() && now >= next_publication_) {
    next_publication_ = now + kPublicationInterval;
    PublishInBackground();
  }
}

void Monitor::End(bool passed) {
  Wipe();
  if (worker_ == nullptr) return;
  worker_.reset();
  Cancellation no_waiting;
  no_waiting.Cancel();
  Publish(FormatPrometheus(command_, passed ? RunState::kPassed : RunState::kFailed, latest()),
          no_waiting);
}

void Monitor::PublishInBackground() {
  worker_->Post([this, snapshot = latest_](const Cancellation& cancellation) {
    Publish(FormatPrometheus(command_, RunState::kRunning, snapshot ? &*snapshot : nullptr),
            cancellation);
    return Status();
  });
}

void Monitor::Publish(const std::string& text, const Cancellation& cancellation) {
  const Status status = Replace(prometheus_, text, cancellation);
  if (status.ok() || std::exchange(warned_, true)) return;
  std::cerr << "warning: --prometheus: " + status.error().message + "\n";
}

}  // namespace mprud::tool
