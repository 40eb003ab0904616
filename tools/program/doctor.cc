#include "tools/program/doctor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>
#include <vector>

#include "backends/os/interfaces.h"
#include "tools/cli/program.h"
#include "tools/program/doctor_checks.h"
#include "tools/program/doctor_library.h"
#include "tools/program/doctor_rates.h"
#include "tools/program/session_meeting.h"

namespace mprud::tool {
namespace {

using os::Finding;
using Severity = Finding::Severity;
using Json = nlohmann::ordered_json;

constexpr const char* kCommand = "doctor";
constexpr uint32_t kSamples = 200;

struct Diagnosis {
  size_t Count(Severity severity) const {
    return std::ranges::count(findings, severity, &Finding::severity);
  }
  bool passed() const { return status.ok() && Count(Severity::kProblem) == 0; }

  std::string device;
  std::vector<Finding> findings;
  Status status;  // Why the paths could not be probed.
  std::string peer;
  std::vector<setup::LinkPath> paths;
  std::vector<std::optional<PathRate>> rates;  // One for each.
  uint32_t mtu = 0;
};

const char* NameOf(Severity severity) {
  return std::array{"ok", "warning", "problem"}[static_cast<size_t>(severity)];
}

void Print(std::span<const Finding> findings) {
  for (const Finding& finding : findings) {
    std::cout << fmt::format("{:<8} {}: {}\n", NameOf(finding.severity), finding.subject,
                             finding.fact);
    if (!finding.advice.empty()) std::cout << fmt::format("{:<8} -> {}\n", "", finding.advice);
  }
  std::cout.flush();
}

void PrintVerdict(const Diagnosis& diagnosis) {
  const auto count = [&diagnosis](Severity severity) {
    const size_t number = diagnosis.Count(severity);
    return fmt::format("{} {}{}", number, NameOf(severity), number == 1 ? "" : "s");
  };
  std::cout << fmt::format("\n{}, {}.\n", count(Severity::kProblem), count(Severity::kWarning));
  if (diagnosis.passed() && diagnosis.paths.empty()) {
    std::cout << "To probe the paths to another host, run `mprud doctor --listen` there and "
                 "`mprud doctor HOST` here.\n";
  }
}

Json JsonOf(const setup::LinkPath& path, const std::optional<PathRate>& rate) {
  const setup::ProbeResult& out = path.out;
  Json json;
  json["local"] = os::FormatGid(path.local.gid);
  json["remote"] = os::FormatGid(path.remote.gid);
  json["alive"] = path.largest() != 0;
  json["full_size"] = out.tried;
  json["largest_size"] = path.largest();
  json["round_trip_us"] = out.round_trip ? Json(Nanoseconds(*out.round_trip) / 1e3) : Json();
  json["loss_percent"] = out.samples == 0 ? 100.0 : 100.0 * out.lost / out.samples;
  const auto gbps = [](const WayRate& way) {
    return static_cast<double>(way.bits_per_second) / 1e9;
  };
  json["out_gbps"] = rate ? Json(gbps(rate->out)) : Json();
  json["in_gbps"] = rate ? Json(gbps(rate->in)) : Json();
  return json;
}

void PrintJson(const Diagnosis& diagnosis) {
  Json report;
  report["version"] = 1;
  report["command"] = kCommand;
  report["passed"] = diagnosis.passed();
  if (!diagnosis.status.ok()) report["error"] = diagnosis.status.error().message;
  report["device"] = diagnosis.device.empty() ? Json() : Json(diagnosis.device);
  for (const Finding& finding : diagnosis.findings) {
    Json json;
    json["severity"] = NameOf(finding.severity);
    json["subject"] = finding.subject;
    json["fact"] = finding.fact;
    if (!finding.advice.empty()) json["advice"] = finding.advice;
    report["findings"].push_back(json);
  }
  Json metrics;
  metrics["problems"] = diagnosis.Count(Severity::kProblem);
  metrics["warnings"] = diagnosis.Count(Severity::kWarning);
  if (!diagnosis.paths.empty()) {
    report["peer"] = diagnosis.peer;
    for (size_t i = 0; i < diagnosis.paths.size(); ++i) {
      report["paths"].push_back(JsonOf(diagnosis.paths[i], diagnosis.rates[i]));
    }
    metrics["paths"] = diagnosis.paths.size();
    metrics["paths_alive"] = std::ranges::count_if(diagnosis.paths, &setup::LinkPath::largest);
    metrics["mtu"] = diagnosis.mtu == 0 ? Json() : Json(diagnosis.mtu);
  }
  report["metrics"] = metrics;
  // A variable's value need not be UTF-8.
  std::cout << report.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

void ProbePeer(const DoctorOptions& options, Diagnosis& diagnosis) {
  const auto record = [&](setup::Channel& channel, const setup::Terms& terms,
                          setup::Link link) -> Status {
    auto rates = MeasureRates(channel, link, terms.nonce);
    if (!rates.ok()) return rates.error();
    const auto library = TryLibraryAddresses(channel, link, options.session.device, terms.nonce);
    if (!library.ok()) return library.error();
    if (*library) diagnosis.findings.push_back(**library);
    for (Finding& finding : CheckPaths(link, *rates)) {
      diagnosis.findings.push_back(std::move(finding));
    }
    diagnosis.rates = *std::move(rates);
    diagnosis.device = link.device_name;
    diagnosis.peer = os::FormatGid(channel.stream().remote());
    diagnosis.paths = std::move(link.paths);
    diagnosis.mtu = link.mtu;
    return Status();
  };
  diagnosis.status = options.listen
                         ? MeetClients(options.session, kCommand, nullptr, record)
                         : MeetServer(options.session, options.host, {kCommand}, kSamples, record);
}

}  // namespace

int RunDoctor(const DoctorOptions& options) {
  HostCheck host = CheckHost(options.session.device);
  Diagnosis diagnosis{std::move(host.device), std::move(host.findings)};
  if (!options.json) Print(diagnosis.findings);
  const size_t printed = diagnosis.findings.size();
  if (!diagnosis.device.empty() && (options.listen || !options.host.empty())) {
    ProbePeer(options, diagnosis);
  }
  if (options.json) {
    PrintJson(diagnosis);
  } else if (diagnosis.status.ok()) {
    Print(std::span(diagnosis.findings).subspan(printed));
    PrintVerdict(diagnosis);
  }
  if (!diagnosis.status.ok()) {
    const int refused = cli::Refuse(diagnosis.status.error().message);
    if (diagnosis.status.code() == Code::kInvalidArgument) return refused;
  }
  return diagnosis.passed() ? cli::kExitSuccess : cli::kExitFailure;
}

}  // namespace mprud::tool
