#include "tools/program/copy.h"

#include <fmt/core.h>

#include <iostream>
#include <memory>
#include <optional>
#include <type_traits>

#include "tools/program/channel.h"
#include "tools/program/copy_ends.h"
#include "tools/program/key.h"
#include "tools/program/live_line.h"
#include "tools/program/meet.h"
#include "tools/program/report.h"
#include "tools/setup/secrets.h"

namespace mprud::tool {
namespace {

constexpr const char* kCommand = "copy";

std::string FormatSummary(const std::string& name, bool sent, const Copied& copied,
                          const Session& session) {
  const Figures& figures = copied.figures;
  std::string text = fmt::format(
      "{} '{}' {} {}: {} bytes in {:.3f} s, {}\n  device    {}, {} paths\n  checksum  {} "
      "(XXH128)\n",
      sent ? "sent" : "received", name, sent ? "to" : "from", session.peer_name(),
      figures.bytes_delivered() + copied.bytes_in_holes, Nanoseconds(figures.duration) / 1e9,
      Rounded(figures.goodput_gbps() * 1e9, "b/s"), session.device_name(), session.paths().size(),
      FormatDigest(copied.digest));
  if (const auto bytes = static_cast<double>(figures.bytes_delivered()); bytes > 0) {
    text += fmt::format("  payload   {:.1f}% in place, {:.3f} sent for each byte needed\n",
                        100 * static_cast<double>(figures.bytes_in_place) / bytes,
                        static_cast<double>(figures.bytes_sent) / bytes);
  }
  if (copied.bytes_in_holes > 0) {
    text += fmt::format("  holes     {} bytes, which were not sent\n", copied.bytes_in_holes);
  }
  return text;
}

Result<SessionKey> FindKey(bool listens) {
  const Result<std::optional<std::string>> given = ReadKey();
  if (!given.ok()) return given.error();
  if (given->has_value()) return SessionKey{**given};
  if (listens) return SessionKey{setup::DrawKey(), /*is_one_time=*/true};
  return Error{Code::kInvalidArgument,
               "there is no key; set MPRUD_KEY to the one that `mprud copy --listen` has printed, "
               "or give both ends the same MPRUD_KEY or MPRUD_KEY_FILE"};
}

template <typename File>
int Copy(CommonOptions options, const std::string& name, CopyRequest request, File& file) {
  constexpr bool kReceives = std::is_same_v<File, OutputFile>;
  const Result<SessionKey> key = FindKey(kReceives);
  if (!key.ok()) return RefuseUsage(kCommand, key.error().message, options.json);
  options.session.key = *key;
  Monitor monitor(kCommand, options.prometheus);
  Outcome outcome{.facts = {{"file", name}}};
  const Result<std::unique_ptr<Session>> session = Meet(options, kCommand, request);
  if (!session.ok()) {
    outcome.status = session.error();
    return Conclude(outcome, monitor, options.json);
  }
  monitor.set_total_bytes(request.size);
  Channel channel(**session, monitor, request.key);
  if constexpr (kReceives) {
    const Status status = file.Begin(request.mode, request.has_holes);
    if (!status.ok()) channel.Fail(status.error());
  }
  const Copied copied = Transfer(channel, file);
  outcome.status = copied.status;
  outcome.figures = copied.figures;
  outcome.bytes_in_holes = copied.bytes_in_holes;
  if (outcome.status.ok()) {
    outcome.checked = true;
    outcome.facts.emplace_back("xxh128", FormatDigest(copied.digest));
    outcome.facts.emplace_back("bytes_in_holes", copied.bytes_in_holes);
    if (!options.json) std::cout << FormatSummary(name, !kReceives, copied, **session);
  }
  return Conclude(outcome, monitor, options.json);
}

}  // namespace

int SendFile(const CommonOptions& options, const std::string& name) {
  Result<InputFile> input = InputFile::Open(name);
  if (!input.ok()) return RefuseUsage(kCommand, input.error().message, options.json);
  return Copy(options, name,
              {.size = input->size(), .mode = input->mode(), .has_holes = input->has_holes()},
              *input);
}

int ReceiveFile(const CommonOptions& options, const std::string& name) {
  if (name == "-" || IsSameFile(name, "/dev/stdout")) {
    return RefuseUsage(kCommand,
                       fmt::format("--output '{}' is standard output, where the result is printed; "
                                   "name a file, a FIFO or >(COMMAND)",
                                   name),
                       options.json);
  }
  const Result<std::unique_ptr<OutputFile>> output = OutputFile::Reserve(name);
  if (!output.ok()) return RefuseUsage(kCommand, output.error().message, options.json);
  return Copy(options, name, {}, **output);
}

}  // namespace mprud::tool
