#include "frontends/c/lookout.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "backends/os/interfaces.h"
#include "frontends/c/address.h"

namespace mprud::library {
namespace {

// A copy reads every connection, so with more of them it is made more seldom.
constexpr Duration kCopyInterval = std::chrono::milliseconds(20);
constexpr Duration kCopyIntervalForEach = std::chrono::microseconds(50);
constexpr int kEarlyCopies = 16;  // So that a program that does little is never behind.
constexpr size_t kMostExposedConnections = 8;

std::string NameOfProcess() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}[{}]", host.data(), getpid());
}

void ExposePath(const PathCounters& path, const std::string& labels,
                watch::Exposition& exposition) {
  const auto add = [&](const std::string& name, std::string_view help, auto value) {
    exposition.Add("mprud_path_" + name, help, labels, fmt::format("{}", value));
  };
  add("up", "Whether the path is in use.", path.up ? 1 : 0);
  add("bytes_sent_total", "Bytes of messages sent, with repairs.", path.bytes_sent);
  add("datagrams_sent_total", "Segments, chunks and fillers sent.", path.datagrams_sent);
  add("datagrams_lost_total", "Datagrams declared lost.", path.datagrams_lost);
  add("ecn_marks_total", "ECN marks among the datagrams that reports name.", path.ecn_marks);
  add("failures_total", "Times that the path was declared down.", path.failures);
  add("round_trip_seconds", "The path's round trip.", Nanoseconds(path.round_trip) / 1e9);
  add("window_bytes", "The most that may be in flight.", path.window_bytes);
}

}  // namespace

Result<Lookout::Wishes> Lookout::Wishes::Read() {
  const Result<watch::Outputs> outputs = watch::Outputs::Read();
  if (!outputs.ok()) return outputs.error();
  Result<std::shared_ptr<watch::MetricsServer>> server = watch::MetricsServer::OfVariable();
  if (!server.ok()) return server.error();
  return Wishes{*outputs, *std::move(server)};
}

Lookout::Lookout(Wishes wishes, Endpoint& core, const std::string& address,
                 const std::string& adapter)
    : server_(std::move(wishes.server)) {
  if (const watch::Outputs& outputs = wishes.outputs; outputs.any()) {
    const std::string name = NameOfProcess();
    const auto name_peer = [scheme = SchemeOf(address)](const Contact& contact) {
      return FormatAddress(scheme, {&contact, 1});
    };
    recorder_.emplace(outputs,
                      watch::Recorder::Subject{
                          .name = name,
                          .title = name + " " + address,
                          .number = outputs.trace != nullptr ? outputs.trace->TakeNumber() : 0,
                          .name_peer = name_peer});
    core.set_tracer(&*recorder_);
    recorder_->Log(
        watch::Level::kInfo,
        fmt::format("an endpoint{} is at {}{}", adapter.empty() ? "" : " of " + adapter, address,
                    server_ != nullptr ? "; its counters are at " + server_->url() : ""),
        {});
    recorder_->Flush();
  }
  if (server_ == nullptr) return;
  labels_ = fmt::format(R"(pid="{}",{},{})", getpid(), watch::Label("adapter", adapter),
                        watch::Label("address", address));
  Publish(core);
  source_ = server_->Add([this](watch::Exposition& exposition) { ExposeCopy(exposition); });
}

Lookout::~Lookout() {
  if (server_ != nullptr) server_->Remove(source_);
}

void Lookout::AfterTurn(const Endpoint& core, bool had_events, Time now) {
  is_behind_ = now < due_at_;
  if (is_behind_ && !had_events) return;
  const Duration interval =
      kCopyInterval + copy_.readings.endpoint.connections * kCopyIntervalForEach;
  if (is_behind_) {
    if (paid_until_ >= now + kEarlyCopies * interval) return;
    paid_until_ = std::max(paid_until_, now) + interval;
  }
  is_behind_ = false;
  due_at_ = now + interval;
  Flush();
  if (server_ != nullptr) Publish(core);
}

void Lookout::SumUpOpenConnections(const Endpoint& core, Time now) {
  if (!recorder_) return;
  for (const ConnectionInfo& info : core.Busiest(SIZE_MAX)) {
    if (core.Inspect(info.id).ok()) recorder_->SumUp(info, now);
  }
}

void Lookout::Publish(const Endpoint& core) {
  Copy copy{{core.totals(), core.counters(), core.address().mtu},
            core.Busiest(kMostExposedConnections)};
  const std::lock_guard lock(mutex_);
  std::swap(copy_, copy);
}

void Lookout::ExposeCopy(watch::Exposition& exposition) {
  std::unique_lock lock(mutex_);
  const Copy copy = copy_;
  lock.unlock();
  Expose(copy.readings, labels_, exposition);
  for (const ConnectionInfo& info : copy.busiest) {
    for (size_t path = 0; path < info.paths.size(); ++path) {
      ExposePath(info.paths[path],
                 fmt::format(R"({},connection="{}",remote="{}",path="{}")", labels_, info.id.index,
                             os::FormatGid(info.peer[path % info.peer.size()].address.gid), path),
                 exposition);
    }
  }
}

}  // namespace mprud::library
