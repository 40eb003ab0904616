#include "tools/program/copy_ends.h"

#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "tools/program/blocks.h"
#include "tools/program/checksum.h"
#include "tools/program/copy_time.h"
#include "tools/program/marks.h"
#include "tools/program/threads.h"

namespace mprud::tool {
namespace {

static_assert(Blocks::kMost < Channel::kOutgoingNotes);  // Each may stand for a hole.

constexpr size_t kMarksBytes = Marks::kMostDigests * sizeof(Digest);
static_assert(kMarksBytes <= sizeof(Note::cause));

class Sender {
 public:
  Sender(Channel& channel, InputFile& input)
      : channel_(channel),
        input_(input),
        blocks_(channel),
        worker_([&channel] { channel.session().Wake(); }) {}

  Copied Run() {
    channel_.ReceiveNote();
    while (channel_.ok() && !result_) {
      Advance();
      const Awaited awaited = FindAwaited();
      channel_.Turn(kNever, *this);
      clock_.Charge(awaited, channel_.now());
      if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
    }
    if (result_) channel_.Succeed();
    Copied copied{channel_.status(),
                  result_ ? WholeCopy(end_->figures, result_->figures) : channel_.figures()};
    if (result_) copied.digest = end_->digest;
    copied.bytes_in_holes = bytes_in_holes_;
    if (result_) copied.bytes_resumed = bytes_resumed_;
    if (said_keep_ && !result_ && !channel_.peer_failed()) {
      copied.status = Error{copied.status.code(),
                            copied.status.error().message +
                                "; every byte had arrived, so the receiver may have kept the file"};
    }
    channel_.Finish();
    return copied;
  }

  void OnData(std::span<std::byte> /*bytes*/) { channel_.FailOnNonsense(); }

  void OnNote(const Note& note) {
    if (note.kind == Note::Kind::kReady && !ready_) {
      ready_ = true;
      OnReady(note);
      channel_.ReceiveNote();
    } else if (note.kind == Note::Kind::kStored && end_ && !stored_) {
      stored_ = true;
      worker_.Post([this](const Cancellation& cancellation) {
        return Recheck(input_, end_->digest, blocks_[0], cancellation);
      });
      channel_.ReceiveNote();
    } else if (note.kind == Note::Kind::kResult && said_keep_) {
      result_ = note;
    } else {
      channel_.FailOnNonsense();
    }
  }

 private:
  Awaited FindAwaited() const {
    if (!ready_) return Awaited::kOutput;
    const bool lacks_data = IsMost(blocks_.count() - channel_.sends_open(), blocks_.count());
    return !input_ended_ && lacks_data ? Awaited::kSource : Awaited::kNetwork;
  }

  // The comparison with an earlier draft takes the turn of the first piece.
  void OnReady(const Note& note) {
    const bool skips_holes = note.takes_holes != 0;
    resumes_ = note.bytes > 0;
    if (!resumes_) {
      if (skips_holes) input_.SkipHoles();
      return;
    }
    Marks marks{note.bytes, std::vector<Digest>(Marks::kMostDigests)};
    std::memcpy(marks.digests.data(), note.cause.data(), kMarksBytes);
    ++reads_;
    worker_.Post([this, marks, skips_holes](const Cancellation& cancellation) -> Status {
      const Result<uint64_t> kept = MatchMarks(input_, marks, checksum_, blocks_[0], cancellation);
      if (!kept.ok()) return kept.error();
      bytes_resumed_ = *kept;
      if (skips_holes) input_.SkipHoles();
      return {};
    });
  }

  // Each piece takes a block and is one message, and none is read before the receiver is ready.
  void Advance() {
    while (!input_ended_ && channel_.sends() < worker_.done()) Send(channel_.sends());
    while (ready_ && !input_ended_ &&
           reads_ < channel_.sends() - channel_.sends_open() + blocks_.count()) {
      worker_.Post([this, block = reads_++](const Cancellation& cancellation) {
        return Read(block, cancellation);
      });
    }
    if (input_ended_ && !end_ && channel_.sends_open() == 0 && worker_.idle()) {
      end_ = {.kind = Note::Kind::kEnd,
              .digest = checksum_.digest(),
              .figures = clock_.OfSender(channel_.figures())};
      channel_.Tell(*end_);
    }
    if (stored_ && !said_keep_ && worker_.idle()) {
      said_keep_ = true;
      channel_.Tell({.kind = Note::Kind::kKeep});
    }
  }

  void Send(uint64_t block) {
    if (block == 0 && resumes_) {
      channel_.Tell({.kind = Note::Kind::kResume, .bytes = bytes_resumed_});
      return channel_.monitor().Discount(bytes_resumed_);
    }
    const Piece& piece = pieces_[block % blocks_.count()];
    input_ended_ = piece.is_last;
    if (piece.data_bytes > 0) {
      channel_.Send(blocks_[block].first(piece.data_bytes), blocks_.region());
    } else if (piece.hole_bytes > 0) {
      channel_.Tell({.kind = Note::Kind::kHole, .bytes = piece.hole_bytes});
      channel_.monitor().Discount(piece.hole_bytes);
      bytes_in_holes_ += piece.hole_bytes;
    }
  }

  // On the worker's thread.
  Status Read(uint64_t block, const Cancellation& cancellation) {
    const Result<Piece> piece = input_.Read(blocks_[block], cancellation);
    if (!piece.ok()) return piece.error();
    checksum_.Add(blocks_[block].first(piece->data_bytes));
    checksum_.AddZeros(piece->hole_bytes);
    pieces_[block % blocks_.count()] = *piece;
    return {};
  }

  Checksum checksum_;
  Channel& channel_;
  InputFile& input_;
  CopyClock clock_{channel_.now()};
  Blocks blocks_;
  std::array<Piece, Blocks::kMost> pieces_{};
  uint64_t reads_ = 0;
  uint64_t bytes_in_holes_ = 0;
  uint64_t bytes_resumed_ = 0;
  bool ready_ = false;
  bool resumes_ = false;
  bool input_ended_ = false;
  bool stored_ = false;
  bool said_keep_ = false;
  std::optional<Note> end_;
  std::optional<Note> result_;
  Worker worker_;
};

class Receiver {
 public:
  Receiver(Channel& channel, OutputFile& output)
      : channel_(channel),
        output_(output),
        blocks_(channel),
        worker_([&channel] { channel.session().Wake(); }) {}

  Copied Run() {
    if (channel_.ok()) GetReady();
    while (channel_.ok() && !may_keep_) {
      PostReceives();
      if (end_ && worker_.idle() && !std::exchange(said_stored_, true)) {
        channel_.Tell({.kind = Note::Kind::kStored});
      }
      Turn();
    }
    const Figures own = channel_.figures();
    if (channel_.ok()) Commit(own);
    Copied copied{channel_.status(), end_ ? WholeCopy(end_->figures, clock_.OfReceiver(own)) : own,
                  end_ ? end_->digest : Digest{}, bytes_in_holes_, bytes_resumed_};
    channel_.Finish();
    return copied;
  }

  // Rather than failed over something that would spoil the draft, or need its room.
  bool WasBrokenOff() const {
    return worker_.status().ok() && channel_.status().code() != Code::kProtocolError &&
           !channel_.peers_source_changed();
  }

  void OnData(std::span<std::byte> bytes) {
    if (end_ || !takes_data_) return channel_.FailOnNonsense();
    worker_.Post([this, bytes](const Cancellation& cancellation) {
      checksum_.Add(bytes);
      return output_.Write(bytes, cancellation);
    });
  }

  void OnNote(const Note& note) {
    if (!takes_data_) {
      OnResume(note);
    } else if (note.kind == Note::Kind::kHole && !end_ && output_.makes_holes() &&
               note.bytes <= Piece::kMostHoleBytes) {
      OnHole(note.bytes);
    } else if (note.kind == Note::Kind::kEnd && !end_) {
      end_ = note;
      clock_.OnEndHeard(channel_.now());
      worker_.Post([this](const Cancellation& cancellation) {
        const Status status = Compare();
        return status.ok() ? output_.Sync(cancellation) : status;
      });
    } else if (note.kind == Note::Kind::kKeep && said_stored_ && !may_keep_) {
      may_keep_ = true;
    } else {
      channel_.FailOnNonsense();
    }
  }

 private:
  // Reading a long draft takes a while, in which the sender may give up.
  void GetReady() {
    Note ready{.kind = Note::Kind::kReady, .takes_holes = output_.makes_holes()};
    takes_data_ = output_.earlier_bytes() == 0;
    if (!takes_data_) {
      worker_.Post([this](const Cancellation& cancellation) {
        std::vector<std::byte> scratch(Blocks::kBytes);
        held_ = Held(output_.descriptor(), output_.earlier_bytes(), Marks::kMostDigests, scratch,
                     cancellation);
        const bool is_unreadable = held_.marks().digests.empty() && cancellation.Pause(0) == 0;
        return is_unreadable ? output_.KeepFirst(0) : Status();
      });
      channel_.Receive(blocks_[0], blocks_.region());
      while (channel_.ok() && !worker_.idle()) Turn();
      if (!channel_.ok()) return;
      jobs_before_ = 1;
      ready.bytes = held_.marks().length;
      takes_data_ = ready.bytes == 0;
      if (!takes_data_) std::memcpy(ready.cause.data(), held_.marks().digests.data(), kMarksBytes);
    }
    PostReceives();
    channel_.Tell(ready);
  }

  void OnResume(const Note& note) {
    if (note.kind != Note::Kind::kResume || jobs_before_ == 0) return channel_.FailOnNonsense();
    const std::optional<Checksum> kept = held_.ChecksumOfFirst(note.bytes);
    if (!kept) return channel_.FailOnNonsense();
    checksum_ = *kept;
    takes_data_ = true;
    bytes_resumed_ = note.bytes;
    channel_.monitor().Discount(note.bytes);
    worker_.Post(
        [this](const Cancellation& /*cancellation*/) { return output_.KeepFirst(bytes_resumed_); });
  }

  void OnHole(uint64_t bytes) {
    channel_.monitor().Discount(bytes);
    bytes_in_holes_ += bytes;
    worker_.Post([this, bytes](const Cancellation& /*cancellation*/) {
      checksum_.AddZeros(bytes);
      return output_.Skip(bytes);
    });
  }

  Awaited FindAwaited() const {
    if (said_stored_ && !may_keep_) return Awaited::kSource;
    return end_ || IsMost(worker_.pending(), blocks_.count()) ? Awaited::kOutput
                                                              : Awaited::kNetwork;
  }

  void Turn() {
    const Awaited awaited = FindAwaited();
    channel_.Turn(kNever, *this);
    clock_.Charge(awaited, channel_.now());
    if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
  }

  void PostReceives() {
    while (!end_ && channel_.receives() < worker_.done() - jobs_before_ + blocks_.count()) {
      channel_.Receive(blocks_[channel_.receives()], blocks_.region());
    }
    if (end_ && channel_.receives_open() == 0) channel_.ReceiveNote();
  }

  // On the worker's thread.
  Status Compare() const {
    if (checksum_.digest() == end_->digest) return {};
    return WrongChecksum(output_.name(), checksum_.digest(), end_->digest);
  }

  // Once the rename has begun, nothing but its own outcome decides whether this side succeeds.
  void Commit(const Figures& own) {
    worker_.Post([this](const Cancellation& /*cancellation*/) { return output_.Commit(); });
    while (!worker_.idle() && worker_.status().ok()) Turn();
    if (const Status status = worker_.status(); !status.ok()) return channel_.Fail(status.error());
    channel_.Succeed();
    channel_.Tell({.kind = Note::Kind::kResult, .figures = clock_.OfReceiver(own)});
  }

  Checksum checksum_;
  Channel& channel_;
  OutputFile& output_;
  CopyClock clock_{channel_.now()};
  Blocks blocks_;
  uint64_t bytes_in_holes_ = 0;
  uint64_t bytes_resumed_ = 0;
  Held held_;
  uint64_t jobs_before_ = 0;  // Each later job is for one message.
  bool takes_data_ = false;
  bool said_stored_ = false;
  bool may_keep_ = false;
  std::optional<Note> end_;
  Worker worker_;
};

}  // namespace

Copied Transfer(Channel& channel, InputFile& input) { return Sender(channel, input).Run(); }

Copied Transfer(Channel& channel, OutputFile& output) {
  std::optional<Receiver> receiver(std::in_place, channel, output);
  Copied copied = receiver->Run();
  const bool was_broken_off = !copied.status.ok() && receiver->WasBrokenOff();
  receiver.reset();
  if (was_broken_off && output.LeaveDraft()) {
    copied.status =
        Error{copied.status.code(), copied.status.error().message +
                                        "; what has arrived is kept, so copy again to resume"};
  }
  return copied;
}

}  // namespace mprud::tool
