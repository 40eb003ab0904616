#include "tools/program/copy.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <iostream>
#include <memory>
#include <optional>
#include <utility>

#include "core/text/text.h"
#include "tools/cli/program.h"
#include "tools/program/channel.h"
#include "tools/program/copy_ends.h"
#include "tools/program/destination.h"
#include "tools/program/folder/ends.h"
#include "tools/program/interrupt.h"
#include "tools/program/key.h"
#include "tools/program/live_line.h"
#include "tools/program/meet.h"
#include "tools/program/report.h"
#include "tools/setup/secrets.h"

namespace mprud::tool {
namespace {

constexpr const char* kCommand = "copy";

constexpr watch::ProgramCauses kCauses{
    .sender = "it waited for the source to be read, or was not run",
    .receiver = "it waited for the output to be written and synced, or was not run"};

std::string FormatSummary(const std::string& name, bool sent, const Copied& copied,
                          const Session& session) {
  const Figures& figures = copied.figures;
  std::string text = fmt::format(
      "{} '{}' {} {}: {} bytes in {:.3f} s, {}\n  device    {}, {} paths\n",
      sent ? "sent" : "received", ShowText(name), sent ? "to" : "from", session.peer_name(),
      figures.bytes_delivered() + copied.bytes_in_holes, Nanoseconds(figures.duration) / 1e9,
      Rounded(figures.goodput_gbps() * 1e9, "b/s"), session.device_name(), session.paths().size());
  if (const std::optional<folder::Counts>& counts = copied.counts) {
    text += fmt::format("  entries   files: {}, folders: {}, links: {}\n", counts->files,
                        counts->folders, counts->links);
  } else {
    text += fmt::format("  checksum  {} (XXH128)\n", FormatDigest(copied.digest));
  }
  if (const auto bytes = static_cast<double>(figures.bytes_delivered()); bytes > 0) {
    text += fmt::format("  payload   {:.1f}% in place, {:.3f} sent for each byte needed\n",
                        100 * static_cast<double>(figures.bytes_in_place) / bytes,
                        static_cast<double>(figures.bytes_sent) / bytes);
  }
  if (copied.bytes_in_holes > 0) {
    text += fmt::format("  holes     {} bytes, which were not sent\n", copied.bytes_in_holes);
  }
  if (copied.bytes_resumed > 0) {
    text += fmt::format("  resumed   {} more bytes were there already\n", copied.bytes_resumed);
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

Status PrepareToCopy(CommonOptions& options) {
  const Result<SessionKey> key = FindKey(options.host.empty());
  if (!key.ok()) return key.error();
  options.session.key = *key;
  // A copy often waits for a disk, whose worker can use the core meanwhile.
  options.session.device.can_sleep = true;
  // Each level of a tree takes a descriptor. If there are too few, that folder's error says so.
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  return {};
}

void ShowProblem(const std::string& problem) { std::cerr << "not copied: " + problem + "\n"; }

int ConcludeCopy(const CommonOptions& options, const std::string& name, const Copied& copied,
                 const Session& session, Monitor& monitor) {
  Outcome outcome{.status = copied.status, .facts = {{"file", name}}, .causes = kCauses};
  outcome.figures = copied.figures;
  outcome.bytes_in_holes = copied.bytes_in_holes;
  if (const std::optional<folder::Counts>& counts = copied.counts) {
    outcome.facts.emplace_back("files", counts->files);
    outcome.facts.emplace_back("folders", counts->folders);
    outcome.facts.emplace_back("links", counts->links);
    outcome.facts.emplace_back("not_copied", counts->problems);
  }
  if (outcome.status.ok()) {
    outcome.checked = true;
    if (!copied.counts) outcome.facts.emplace_back("xxh128", FormatDigest(copied.digest));
    outcome.facts.emplace_back("bytes_in_holes", copied.bytes_in_holes);
    outcome.facts.emplace_back("bytes_resumed", copied.bytes_resumed);
    if (!options.json) std::cout << FormatSummary(name, !options.host.empty(), copied, session);
  } else {
    // A file's name may be the peer's choice.
    outcome.status = Error{copied.status.code(), ShowText(copied.status.error().message)};
  }
  return Conclude(outcome, monitor, options.json);
}

int ConcludeUnmet(const CommonOptions& options, const std::string& name, const Error& error,
                  Monitor& monitor) {
  return Conclude({.status = error, .facts = {{"file", name}}}, monitor, options.json);
}

template <typename Source>
int SendSource(CommonOptions options, const std::string& name, CopyRequest request,
               Source& source) {
  const Status status = PrepareToCopy(options);
  if (!status.ok()) return RefuseUsage(kCommand, status.error().message, options.json);
  Monitor monitor(kCommand, options.prometheus);
  const Result<std::unique_ptr<Session>> session = Meet(options, kCommand, request);
  if (!session.ok()) return ConcludeUnmet(options, name, session.error(), monitor);
  monitor.set_total_bytes(request.size);
  Channel channel(**session, monitor, request.key);
  return ConcludeCopy(options, name, Transfer(channel, source), **session, monitor);
}

Copied GiveUp(Channel& channel, const Error& error) {
  channel.Fail(error);
  channel.Finish();
  return {error};
}

Copied ReceiveFolder(Channel& channel, const std::string& name, const ListenerOptions& listener) {
  Result<std::unique_ptr<folder::OutputFolder>> top =
      folder::OutputFolder::OpenTop(name, /*is_inbox=*/listener.stays);
  if (!top.ok()) return GiveUp(channel, top.error());
  folder::Unpacker unpacker(*std::move(top), listener.syncs.value_or(false), ShowProblem);
  return Transfer(channel, unpacker);
}

// `name` becomes that of the file, which may be in a folder.
Copied ReceiveFile(Channel& channel, Destination& destination, const CopyRequest& request,
                   bool syncs, std::string& name) {
  const Result<std::unique_ptr<OutputFile>> taken = destination.TakeFile(request);
  if (!taken.ok()) return GiveUp(channel, taken.error());
  OutputFile& output = **taken;
  name = output.name();
  if (!syncs) output.NeverSync();
  const Status status = output.Begin(request.mode, request.has_holes, request.size.value_or(0));
  return status.ok() ? Transfer(channel, output) : GiveUp(channel, status.error());
}

}  // namespace

int SendCopy(CommonOptions options, const std::string& name) {
  if (name != "-" && IsFolder(name)) {
    Result<folder::Walker> walker = folder::Walker::Open(name);
    if (!walker.ok()) return RefuseUsage(kCommand, walker.error().message, options.json);
    folder::Packer packer(*std::move(walker), ShowProblem);
    return SendSource(std::move(options), name, {.source = CopyRequest::Source::kFolder}, packer);
  }
  Result<InputFile> input = InputFile::Open(name);
  if (!input.ok()) return RefuseUsage(kCommand, input.error().message, options.json);
  return SendSource(std::move(options), name,
                    {.size = input->size(),
                     .mode = input->mode(),
                     .has_holes = input->has_holes(),
                     .name = input->own_name()},
                    *input);
}

int ReceiveCopies(CommonOptions options, const std::string& name, const ListenerOptions& listener) {
  Result<Destination> destination = Destination::Open(name);
  const Status status = destination.ok() ? PrepareToCopy(options) : destination.error();
  if (!status.ok()) return RefuseUsage(kCommand, status.error().message, options.json);

  CopyRequest request;
  const auto vet = [&](const std::string& details) {
    const Status decoded = Decode(details, request);
    return decoded.ok() ? destination->Vet(request) : decoded;
  };
  // Between copies there is none, so that its file keeps the last one's figures.
  std::optional<Monitor> monitor(std::in_place, kCommand, options.prometheus);
  const auto receive = [&](Session& session) {
    if (!monitor) monitor.emplace(kCommand, options.prometheus);
    monitor->set_total_bytes(request.size);
    Channel channel(session, *monitor, request.key);
    std::string written = name;
    const Copied copied =
        request.source == CopyRequest::Source::kFolder
            ? ReceiveFolder(channel, name, listener)
            : ReceiveFile(channel, *destination, request, listener.syncs.value_or(true), written);
    return ConcludeCopy(options, written, copied, session, *monitor);
  };
  if (!listener.stays) {
    const auto session = Session::Serve(options.session, kCommand, vet);
    return session.ok() ? receive(**session)
                        : ConcludeUnmet(options, name, session.error(), *monitor);
  }

  int code = cli::kExitSuccess;
  const Error end = Session::ServeAll(options.session, kCommand, vet, [&](Session& session) {
    const int own = receive(session);
    if (Interrupted()) code = own;
    monitor.reset();
    std::cout.flush();
  });
  if (end.code == Code::kCancelled) {
    if (monitor) monitor->End(/*passed=*/true);
    return code;
  }
  if (!monitor) monitor.emplace(kCommand, options.prometheus);
  return ConcludeUnmet(options, name, end, *monitor);
}

}  // namespace mprud::tool
