#include "tools/program/copy_ends.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "tools/program/checksum.h"
#include "tools/program/threads.h"

namespace mprud::tool {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;
constexpr size_t kMaxBlocks = 16;
static_assert(kMaxBlocks < Channel::kOutgoingNotes);  // Each may stand for a hole.

// Buffers that are used in turn. Each is a whole number of MTUs, so that all of it lands in place.
class Blocks {
 public:
  explicit Blocks(Channel& channel)
      : size_(kBlockBytes - kBlockBytes % std::max(channel.mtu(), 1U)),
        count_(std::clamp<size_t>(channel.session().memory_left() / size_, 1, kMaxBlocks)) {
    const Result<Session::Buffer> memory = channel.session().Allocate(count_ * size_, 0);
    if (memory.ok()) {
      memory_ = *memory;
    } else {
      channel.Fail(memory.error());
    }
  }

  std::span<std::byte> operator[](uint64_t block) const {
    return memory_.bytes.subspan(block % count_ * size_, size_);
  }
  size_t count() const { return count_; }
  mprud_region* region() const { return memory_.region; }

 private:
  size_t size_;
  size_t count_;
  Session::Buffer memory_{};
};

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
      channel_.Turn(kNever, *this);
      if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
    }
    if (result_) channel_.Succeed();
    Copied copied{channel_.status(),
                  result_ ? Beside(end_->figures, result_->figures) : channel_.figures()};
    if (result_) copied.digest = end_->digest;
    copied.bytes_in_holes = bytes_in_holes_;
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
      if (note.takes_holes != 0) input_.SkipHoles();
      channel_.ReceiveNote();
    } else if (note.kind == Note::Kind::kStored && end_ && !stored_) {
      stored_ = true;
      worker_.Post([this](const Cancellation& cancellation) { return Recheck(cancellation); });
      channel_.ReceiveNote();
    } else if (note.kind == Note::Kind::kResult && said_keep_) {
      result_ = note;
    } else {
      channel_.FailOnNonsense();
    }
  }

 private:
  // Each piece takes a block and is one message, and none is read before the receiver is ready.
  void Advance() {
    while (!input_ended_ && channel_.sends() < worker_.done()) Send(channel_.sends());
    while (ready_ && !input_ended_ &&
           reads_ < channel_.sends() - channel_.sends_open() + blocks_.count()) {
      worker_.Post([this, block = reads_++](const Cancellation& cancellation) {
        return Read(block, checksum_, cancellation);
      });
    }
    if (input_ended_ && !end_ && channel_.sends_open() == 0 && worker_.idle()) {
      end_ = {
          .kind = Note::Kind::kEnd, .digest = checksum_.digest(), .figures = channel_.figures()};
      channel_.Tell(*end_);
    }
    if (stored_ && !said_keep_ && worker_.idle()) {
      said_keep_ = true;
      channel_.Tell({.kind = Note::Kind::kKeep});
    }
  }

  void Send(uint64_t block) {
    const Piece& piece = pieces_[block % blocks_.count()];
    input_ended_ = piece.is_last;
    if (piece.data_bytes > 0) {
      channel_.Send(blocks_[block].first(piece.data_bytes), blocks_.region());
    } else if (piece.hole_bytes > 0) {
      channel_.Tell({.kind = Note::Kind::kHole, .hole_bytes = piece.hole_bytes});
      channel_.monitor().Discount(piece.hole_bytes);
      bytes_in_holes_ += piece.hole_bytes;
    }
  }

  // This and the next are on the worker's thread.
  Status Read(uint64_t block, Checksum& checksum, const Cancellation& cancellation) {
    const Result<Piece> piece = input_.Read(blocks_[block], cancellation);
    if (!piece.ok()) return piece.error();
    checksum.Add(blocks_[block].first(piece->data_bytes));
    checksum.AddZeros(piece->hole_bytes);
    pieces_[block % blocks_.count()] = *piece;
    return {};
  }

  Status Recheck(const Cancellation& cancellation) {
    const Result<bool> is_in_doubt = input_.RewindIfInDoubt();
    if (!is_in_doubt.ok()) return is_in_doubt.error();
    if (!*is_in_doubt) return {};
    Checksum again;
    do {
      if (Status status = Read(0, again, cancellation); !status.ok()) return status;
    } while (!pieces_[0].is_last);
    if (again.digest() == checksum_.digest()) return {};
    return input_.Changed("a second reading gave other bytes");
  }

  Checksum checksum_;
  Channel& channel_;
  InputFile& input_;
  Blocks blocks_;
  std::array<Piece, kMaxBlocks> pieces_{};
  uint64_t reads_ = 0;
  uint64_t bytes_in_holes_ = 0;
  bool ready_ = false;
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
    if (channel_.ok()) {
      PostReceives();
      channel_.Tell({.kind = Note::Kind::kReady, .takes_holes = output_.makes_holes()});
    }
    while (channel_.ok() && !may_keep_) {
      PostReceives();
      if (end_ && worker_.idle() && !std::exchange(said_stored_, true)) {
        channel_.Tell({.kind = Note::Kind::kStored});
      }
      Turn();
    }
    const Figures own = channel_.figures();
    if (channel_.ok()) Commit(own);
    Copied copied{channel_.status(), end_ ? Beside(end_->figures, own) : own,
                  end_ ? end_->digest : Digest{}, bytes_in_holes_};
    channel_.Finish();
    return copied;
  }

  void OnData(std::span<std::byte> bytes) {
    if (end_) return channel_.FailOnNonsense();
    worker_.Post([this, bytes](const Cancellation& cancellation) {
      checksum_.Add(bytes);
      return output_.Write(bytes, cancellation);
    });
  }

  void OnNote(const Note& note) {
    if (note.kind == Note::Kind::kHole && !end_ && output_.makes_holes() &&
        note.hole_bytes <= Piece::kMostHoleBytes) {
      OnHole(note.hole_bytes);
    } else if (note.kind == Note::Kind::kEnd && !end_) {
      end_ = note;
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
  void OnHole(uint64_t bytes) {
    channel_.monitor().Discount(bytes);
    bytes_in_holes_ += bytes;
    worker_.Post([this, bytes](const Cancellation& /*cancellation*/) {
      checksum_.AddZeros(bytes);
      return output_.Skip(bytes);
    });
  }

  void Turn() {
    channel_.Turn(kNever, *this);
    if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
  }

  void PostReceives() {
    while (!end_ && channel_.receives() < worker_.done() + blocks_.count()) {
      channel_.Receive(blocks_[channel_.receives()], blocks_.region());
    }
    if (end_ && channel_.receives_open() == 0) channel_.ReceiveNote();
  }

  // On the worker's thread.
  Status Compare() const {
    if (checksum_.digest() == end_->digest) return {};
    return Error{Code::kProtocolError,
                 fmt::format("the checksum of what arrived is {}, and of what was sent {}; check "
                             "the memory and NICs of both hosts, and copy again",
                             FormatDigest(checksum_.digest()), FormatDigest(end_->digest))};
  }

  // Once the rename has begun, nothing but its own outcome decides whether this side succeeds.
  void Commit(const Figures& own) {
    worker_.Post([this](const Cancellation& /*cancellation*/) { return output_.Commit(); });
    while (!worker_.idle() && worker_.status().ok()) Turn();
    if (const Status status = worker_.status(); !status.ok()) return channel_.Fail(status.error());
    channel_.Succeed();
    channel_.Tell({.kind = Note::Kind::kResult, .figures = own});
  }

  Checksum checksum_;
  Channel& channel_;
  OutputFile& output_;
  Blocks blocks_;
  uint64_t bytes_in_holes_ = 0;
  bool said_stored_ = false;
  bool may_keep_ = false;
  std::optional<Note> end_;
  Worker worker_;
};

}  // namespace

Copied Transfer(Channel& channel, InputFile& input) { return Sender(channel, input).Run(); }

Copied Transfer(Channel& channel, OutputFile& output) { return Receiver(channel, output).Run(); }

std::string FormatDigest(const Digest& digest) {
  return fmt::format("{:016x}{:016x}", digest[0], digest[1]);
}

}  // namespace mprud::tool
