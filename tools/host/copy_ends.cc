#include "tools/host/copy_ends.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#define XXH_STATIC_LINKING_ONLY  // NOLINT(readability-identifier-naming)
#include <xxhash.h>

#include "tools/host/threads.h"

namespace mprud::tool {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;
constexpr size_t kMaxBlocks = 16;

class Checksum {
 public:
  Checksum() { XXH3_128bits_reset(&state_); }

  void Add(std::span<const std::byte> bytes) {
    XXH3_128bits_update(&state_, bytes.data(), bytes.size());
  }

  Digest digest() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return {hash.high64, hash.low64};
  }

 private:
  XXH3_state_t state_{};
};

// Buffers that are used in turn. Each is a whole number of MTUs, so that all of it lands in place.
class Blocks {
 public:
  explicit Blocks(Channel& channel)
      : size_(kBlockBytes - kBlockBytes % std::max(channel.mtu(), 1U)),
        count_(std::clamp<size_t>(channel.session().memory_left() / size_, 1, kMaxBlocks)) {
    const Result<Session::Buffer> memory = channel.session().Allocate(count_ * size_);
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
  const verbs::MemoryRegion* region() const { return memory_.region; }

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
    if (end_ && !result_ && copied.status.code() != Code::kPeerReset) {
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
      channel_.ReceiveNote();
    } else if (note.kind == Note::Kind::kResult && end_) {
      result_ = note;
    } else {
      channel_.FailOnNonsense();
    }
  }

 private:
  void Advance() {
    while (ready_ && !input_ended_ && channel_.data_sent() < worker_.done()) {
      const uint64_t block = channel_.data_sent();
      const size_t filled = filled_[block % blocks_.count()];
      input_ended_ = filled < blocks_[block].size();
      if (filled > 0) channel_.Send(blocks_[block].first(filled), blocks_.region());
    }
    while (!input_ended_ && reads_ < channel_.data_confirmed() + blocks_.count()) {
      worker_.Post([this, block = reads_++](const Cancellation& cancellation) {
        return Read(block, cancellation);
      });
    }
    if (input_ended_ && !end_ && channel_.sends_open() == 0 && worker_.idle()) {
      end_ = {
          .kind = Note::Kind::kEnd, .digest = checksum_.digest(), .figures = channel_.figures()};
      channel_.Tell(*end_);
    }
  }

  // On the worker's thread.
  Status Read(uint64_t block, const Cancellation& cancellation) {
    const Result<size_t> filled = input_.Read(blocks_[block], cancellation);
    if (!filled.ok()) return filled.error();
    checksum_.Add(blocks_[block].first(*filled));
    filled_[block % blocks_.count()] = *filled;
    return {};
  }

  Checksum checksum_;
  Channel& channel_;
  InputFile& input_;
  Blocks blocks_;
  std::array<size_t, kMaxBlocks> filled_{};
  uint64_t reads_ = 0;
  bool ready_ = false;
  bool input_ended_ = false;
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
      channel_.Tell({.kind = Note::Kind::kReady});
    }
    while (channel_.ok() && !(end_ && worker_.idle())) {
      PostReceives();
      Turn();
    }
    const Figures own = channel_.figures();
    if (channel_.ok()) Commit(own);
    Copied copied{channel_.status(), end_ ? Beside(end_->figures, own) : own,
                  end_ ? end_->digest : Digest{}};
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
    if (note.kind != Note::Kind::kEnd || end_) return channel_.FailOnNonsense();
    end_ = note;
    worker_.Post([this](const Cancellation& cancellation) {
      const Status status = Compare();
      return status.ok() ? output_.Sync(cancellation) : status;
    });
  }

 private:
  void Turn() {
    channel_.Turn(kNever, *this);
    if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
  }

  void PostReceives() {
    while (!end_ && channel_.receives() < worker_.done() + blocks_.count()) {
      channel_.Receive(blocks_[channel_.receives()], blocks_.region());
    }
    // The sender may yet give up while the disk catches up.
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
