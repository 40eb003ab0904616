// What two runs of `mprud` say over their connection. The input plays the library and the peer, for
// either end of a copy or of a round of `perf`.
//
// A file that is reported as copied holds what was sent, any other is as it was, and every error is
// plain text.

#include <chrono>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <semaphore>
#include <string>
#include <tuple>
#include <vector>

#include "tests/fuzz/input.h"
#include "tests/fuzz/scratch.h"
#include "tools/program/copy_ends.h"
#include "tools/program/draft.h"
#include "tools/program/folder/ends.h"
#include "tools/program/perf_round.h"
#include "tools/program/perf_table.h"

namespace mprud::fuzz {
namespace {

namespace fs = std::filesystem;
using tool::Note;

constexpr tool::NoteKey kKey{1, 2};
constexpr size_t kMemoryBytes = size_t{2} << 20;
constexpr size_t kDraftBytes = 5000;

class PlayedSession final : public tool::Session {
 public:
  explicit PlayedSession(Input& input) : input_(input) {}

  // It stands for its own queue, which is how a post finds it.
  mprud_queue* queue() const override {
    return reinterpret_cast<mprud_queue*>(const_cast<PlayedSession*>(this));
  }
  mprud_endpoint* endpoint() const override { return nullptr; }
  mprud_connection connection() const override { return 1; }
  size_t memory_left() const override { return kMemoryBytes; }
  const std::string& device_name() const override { return name_; }
  const std::string& peer_name() const override { return name_; }
  const std::vector<tool::PathEnds>& paths() const override { return paths_; }
  const setup::Agreed& agreed() const override { return agreed_; }
  void Wake() override { wakes_.release(); }

  Result<Buffer> Allocate(size_t bytes, uint32_t /*region_flags*/) override {
    auto* const made = static_cast<std::byte*>(std::calloc(bytes, 1));
    return Buffer{{buffers_.emplace_back(made, std::free).get(), bytes}, nullptr};
  }

  void OnPost(const mprud_operation& operation) {
    (operation.kind == MPRUD_RECEIVE ? receives_ : others_).push_back(operation);
  }

  std::span<const mprud_event> Turn(Time /*until*/) override {
    events_.clear();
    if (input_.empty()) {
      events_.push_back({.kind = MPRUD_CLOSED, .status = MPRUD_ERR_RESET});
    } else {
      (this->*input_.OneOf({&PlayedSession::AwaitWorker, &PlayedSession::CompleteOwn,
                            &PlayedSession::DeliverNote, &PlayedSession::DeliverData,
                            &PlayedSession::Notify, &PlayedSession::Refuse}))();
    }
    return events_;
  }

  // What a copy's output should hold.
  const std::string& sent() const { return sent_; }

 private:
  mprud_event& Complete(std::deque<mprud_operation>& open) {
    const mprud_operation& oldest = open.front();
    mprud_event& event = events_.emplace_back();
    event.kind = oldest.kind;
    event.context = oldest.context;
    event.length = oldest.buffer.length;
    open.pop_front();
    return event;
  }

  void AwaitWorker() { std::ignore = wakes_.try_acquire_for(std::chrono::microseconds(300)); }

  void CompleteOwn() {
    const uint32_t value = input_.Below(4);
    for (int left = 8; left > 0 && !others_.empty(); --left) Complete(others_).value = value;
  }

  void Refuse() {
    if (others_.empty()) return;
    Complete(others_).status = input_.OneOf({MPRUD_ERR_CANCELLED, MPRUD_ERR_RANGE});
  }

  void Notify() {
    if (receives_.empty()) return;
    mprud_event& event = Complete(receives_);
    event.kind = MPRUD_NOTIFIED;
    event.length = input_.OneOf<uint64_t>({8, 0, 3000, UINT64_MAX});
    event.value = input_.Below(8);
  }

  void Deliver(const std::string& bytes) {
    if (receives_.empty()) return;
    const mprud_buffer buffer = receives_.front().buffer;
    mprud_event& event = Complete(receives_);
    event.length = bytes.copy(static_cast<char*>(const_cast<void*>(buffer.data)), buffer.length);
    if (bytes.size() > buffer.length) event.status = MPRUD_ERR_TRUNCATED;
  }

  void DeliverData() {
    const std::string bytes(input_.OneOf<size_t>({8, 0, 3000, 4096, sizeof(Note)}),
                            static_cast<char>(input_.Below(2)));
    if (!receives_.empty()) sent_ += bytes;
    Deliver(bytes);
  }

  // Its checksums are mostly the right ones, which a search would never find.
  void DeliverNote() {
    Note note{kKey, static_cast<Note::Kind>(input_.Below(10)), input_.Flag(), input_.Flag()};
    note.receives = note.slots = input_.OneOf<uint64_t>({2, 0, 9, UINT64_MAX});
    note.takes_holes = note.source_changed = input_.Flag() ? 1 : 0;
    note.bytes = input_.OneOf<uint64_t>({0, kDraftBytes, 4096, 1, UINT64_MAX});
    note.figures.messages_posted = note.figures.messages_confirmed = input_.Below(4);
    input_.Take(input_.Below(8)).copy(note.cause.data(), note.cause.size());
    tool::Checksum checksum;
    checksum.Add(std::as_bytes(std::span(sent_)));
    note.digest = checksum.digest();
    const std::string bytes = Spoiled(input_, BytesOf(note));
    if (bytes == BytesOf(note) && !receives_.empty() && note.bytes <= kDraftBytes) {
      if (note.kind == Note::Kind::kHole) sent_.append(note.bytes, '\0');
      if (note.kind == Note::Kind::kResume) sent_.append(note.bytes, 'd');
    }
    Deliver(bytes);
  }

  Input& input_;
  std::string name_ = "played";
  std::vector<tool::PathEnds> paths_;
  setup::Agreed agreed_;
  std::vector<std::unique_ptr<std::byte, decltype(&std::free)>> buffers_;
  std::deque<mprud_operation> receives_;
  std::deque<mprud_operation> others_;
  std::vector<mprud_event> events_;
  std::string sent_;
  std::counting_semaphore<> wakes_{0};
};

struct Play {
  Input& input;
  PlayedSession& session;
  tool::Channel& channel;
  fs::path home;
};

Status ReceiveFile(const Play& play) {
  const fs::path name = play.home / "out";
  const fs::path draft = play.home / tool::LastingDraftName("out");
  std::ofstream(name) << "old";
  std::ofstream(draft) << std::string(play.input.Flag() ? kDraftBytes : 0, 'd');
  fs::permissions(draft, fs::perms{0600});
  const std::unique_ptr<tool::OutputFile> output = *tool::OutputFile::Reserve(name);
  output->NeverSync();
  Require(output->Begin(0600, play.input.Flag(), kMemoryBytes).ok(), "there is no draft");
  Status status = Transfer(play.channel, *output).status;
  std::ifstream file(name);
  const std::string held{std::istreambuf_iterator<char>(file), {}};
  Require(status.ok() ? play.session.sent().starts_with(held) : held == "old",
          "the output has other bytes");
  return status;
}

Status SendFile(const Play& play) {
  Result<tool::InputFile> input = tool::InputFile::Open(play.home / "in/file");
  return Transfer(play.channel, *input).status;
}

Status ReceiveFolder(const Play& play) {
  tool::folder::Unpacker unpacker(*tool::folder::OutputFolder::OpenTop(play.home / "folder"), false,
                                  RequirePlain);
  return Transfer(play.channel, unpacker).status;
}

Status SendFolder(const Play& play) {
  tool::folder::Packer packer(*tool::folder::Walker::Open(play.home / "in"), RequirePlain);
  return Transfer(play.channel, packer).status;
}

Status RunPerfRound(const Play& play) {
  Input& input = play.input;
  tool::PerfSide side{{.latency = input.Flag(),
                       .op = static_cast<tool::PerfOp>(input.Below(tool::kPerfOpNames.size())),
                       .iterations = 1 + input.Below(3),
                       .both_ways = input.Flag(),
                       .tx_depth = 2,
                       .verify = input.Flag()},
                      input.Flag()};
  side.plan.both_ways &= !side.plan.latency;
  const uint64_t size = side.plan.size = side.plan.is_atomic() || input.Flag() ? 8 : 3000;
  Require(Equip(side, play.session).ok(), "there is no memory");
  const tool::Figures figures = tool::PerfRound(play.channel, side, 0, size, input.Flag()).Run();
  if (play.channel.status().ok()) Require(!FormatRow(side.plan, size, figures).empty(), "no row");
  play.channel.Finish();
  return play.channel.status();
}

fs::path Furnish(const fs::path& home) {
  fs::create_directory(home / "in");
  std::ofstream(home / "in/file") << std::string(kDraftBytes, 'd');
  return home;
}

}  // namespace

bool Try(std::string_view bytes) {
  static const Scratch scratch;
  static const fs::path home = Furnish(scratch.path());
  Input input(bytes);
  PlayedSession session(input);
  tool::Monitor monitor("fuzz", "");
  tool::Channel channel(session, monitor, kKey);
  const auto run = input.OneOf({ReceiveFile, SendFile, RunPerfRound, ReceiveFolder, SendFolder});
  const Status status = run({input, session, channel, home});
  if (!status.ok()) RequirePlain(status.error().message);
  return true;
}

}  // namespace mprud::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): the linker's name.
extern "C" mprud_status __wrap_mprud_post(mprud_queue* queue, const mprud_operation* operation) {
  reinterpret_cast<mprud::fuzz::PlayedSession*>(queue)->OnPost(*operation);
  return MPRUD_OK;
}
