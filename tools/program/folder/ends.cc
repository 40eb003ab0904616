#include "tools/program/folder/ends.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "tools/program/blocks.h"
#include "tools/program/copy_time.h"

namespace mprud::tool::folder {
namespace {

class FolderSender {
 public:
  FolderSender(Channel& channel, Packer& packer)
      : channel_(channel),
        packer_(packer),
        answer_(AllocateOn(channel, kMostAnswerBytes)),
        blocks_(channel),
        worker_([&channel] { channel.session().Wake(); }) {}

  Copied Run() {
    if (channel_.ok()) channel_.Receive(answer_.bytes, answer_.region);
    while (channel_.ok() && !result_) {
      Advance();
      const Awaited awaited = FindAwaited();
      channel_.Turn(kNever, *this);
      clock_.Charge(awaited, channel_.now());
      if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
    }
    if (result_) channel_.Succeed();
    Copied copied{channel_.status(), result_ ? WholeCopy(*end_, *result_) : OwnFigures()};
    channel_.Finish();
    return copied;
  }

  void OnData(std::span<std::byte> bytes) {
    if (end_ || answers_++ > sent_) return channel_.FailOnNonsense();
    worker_.Post([this, answer = std::string(reinterpret_cast<char*>(bytes.data()), bytes.size())](
                     const Cancellation& cancellation) {
      const Status status = packer_.TakeAnswer(answer);
      return status.ok() ? Pack(cancellation) : status;
    });
    channel_.Receive(answer_.bytes, answer_.region);
  }

  void OnNote(const Note& note) {
    if (note.kind != Note::Kind::kResult || !end_) return channel_.FailOnNonsense();
    result_ = note.figures;
  }

 private:
  // With nothing to pack and nothing under way, it waits for an answer.
  Awaited FindAwaited() const {
    const uint64_t open = channel_.sends_open();
    if (worker_.idle()) return open == 0 ? Awaited::kOutput : Awaited::kNetwork;
    return IsMost(blocks_.count() - open, blocks_.count()) ? Awaited::kSource : Awaited::kNetwork;
  }

  void Advance() {
    if (end_) return;
    for (; sent_ < filled_; ++sent_) {
      channel_.Send(blocks_[sent_].first(sizes_[sent_ % blocks_.count()]), blocks_.region());
    }
    if (const uint64_t freed = sent_ - channel_.sends_open(); freed_.exchange(freed) != freed) {
      worker_.Post([this](const Cancellation& cancellation) { return Pack(cancellation); });
    }
    if (channel_.sends_open() == 0 && worker_.idle() && packer_.done()) {
      end_ = clock_.OfSender(OwnFigures());
      channel_.Tell({.kind = Note::Kind::kEnd, .figures = *end_});
    }
  }

  // On the worker's thread, for as long as there is a block and something to put in it.
  Status Pack(const Cancellation& cancellation) {
    while (filled_ < freed_ + blocks_.count() && cancellation.Pause(0) == 0) {
      const Result<size_t> size = packer_.Fill(blocks_[filled_], cancellation);
      if (!size.ok()) return size.error();
      if (*size == 0) break;
      sizes_[filled_ % blocks_.count()] = *size;
      ++filled_;
      channel_.session().Wake();
    }
    return {};
  }

  // Answers are not data.
  Figures OwnFigures() const {
    Figures own = channel_.figures();
    own.messages_received = own.bytes_received = own.bytes_in_place = 0;
    own.longest_gap = {};
    return own;
  }

  Channel& channel_;
  Packer& packer_;
  CopyClock clock_{channel_.now()};
  Session::Buffer answer_;
  Blocks blocks_;
  std::array<size_t, Blocks::kMost> sizes_{};
  std::atomic<uint64_t> filled_ = 0;
  std::atomic<uint64_t> freed_ = 0;
  uint64_t sent_ = 0;
  uint64_t answers_ = 0;
  std::optional<Figures> end_;
  std::optional<Figures> result_;
  Worker worker_;
};

class FolderReceiver {
 public:
  FolderReceiver(Channel& channel, Unpacker& unpacker)
      : channel_(channel),
        unpacker_(unpacker),
        answer_(AllocateOn(channel, kMostAnswerBytes)),
        blocks_(channel),
        answers_{unpacker.Greet()},
        worker_([&channel] { channel.session().Wake(); }) {}

  Copied Run() {
    while (channel_.ok() && !(end_ && worker_.idle())) {
      while (!end_ && channel_.receives() < worker_.done() + blocks_.count()) {
        channel_.Receive(blocks_[channel_.receives()], blocks_.region());
      }
      SendAnswer();
      const bool is_behind = end_ || IsMost(worker_.pending(), blocks_.count());
      channel_.Turn(kNever, *this);
      clock_.Charge(is_behind ? Awaited::kOutput : Awaited::kNetwork, channel_.now());
      if (const Status status = worker_.status(); !status.ok()) channel_.Fail(status.error());
    }
    if (channel_.ok() && !unpacker_.done()) channel_.FailOnNonsense();
    const Figures all = channel_.figures();
    const Figures own{.messages_received = all.messages_received,
                      .bytes_received = all.bytes_received,
                      .bytes_in_place = all.bytes_in_place,
                      .longest_gap = all.longest_gap};
    if (channel_.ok()) {
      channel_.Succeed();
      channel_.Tell({.kind = Note::Kind::kResult, .figures = clock_.OfReceiver(own)});
    }
    Copied copied{channel_.status(), end_ ? WholeCopy(*end_, clock_.OfReceiver(own)) : own};
    channel_.Finish();
    return copied;
  }

  void OnData(std::span<std::byte> bytes) {
    if (end_) return channel_.FailOnNonsense();
    worker_.Post([this, bytes](const Cancellation& cancellation) -> Status {
      Result<std::string> answer = unpacker_.Take(bytes, cancellation);
      if (!answer.ok()) return answer.error();
      if (answer->empty()) return {};
      const std::lock_guard lock(mutex_);
      if (answers_.size() > kMostBatches || answer->size() > kMostAnswerBytes) {
        return Breach("too many questions at a time");
      }
      answers_.push_back(*std::move(answer));
      return {};
    });
  }

  void OnNote(const Note& note) {
    if (note.kind != Note::Kind::kEnd || end_) return channel_.FailOnNonsense();
    end_ = note.figures;
    clock_.OnEndHeard(channel_.now());
  }

 private:
  void SendAnswer() {
    if (channel_.sends_open() > 0) return;
    const std::lock_guard lock(mutex_);
    if (answers_.empty()) return;
    const std::string& answer = answers_.front();
    std::memcpy(answer_.bytes.data(), answer.data(), answer.size());
    channel_.Send(answer_.bytes.first(answer.size()), answer_.region);
    answers_.pop_front();
  }

  Channel& channel_;
  Unpacker& unpacker_;
  CopyClock clock_{channel_.now()};
  Session::Buffer answer_;
  Blocks blocks_;
  std::mutex mutex_;
  std::deque<std::string> answers_;
  std::optional<Figures> end_;
  Worker worker_;
};

// The figures become those of the files' bytes, without the records around them.
Copied WithTally(Copied copied, const Tally& tally) {
  if (copied.status.ok()) copied.status = tally.verdict();
  copied.counts = tally;
  copied.bytes_in_holes = tally.hole_bytes;
  copied.bytes_resumed = tally.resumed_bytes;
  Figures& figures = copied.figures;
  const uint64_t all = figures.bytes_delivered();
  if (all <= tally.data_bytes) return copied;
  const double share = static_cast<double>(tally.data_bytes) / static_cast<double>(all);
  for (uint64_t* bytes : {&figures.bytes_confirmed, &figures.bytes_sent, &figures.bytes_received,
                          &figures.bytes_in_place}) {
    *bytes = *bytes == all ? tally.data_bytes
                           : static_cast<uint64_t>(static_cast<double>(*bytes) * share);
  }
  return copied;
}

}  // namespace

// The tally is read once the worker has gone.
Copied Transfer(Channel& channel, Packer& packer) {
  const Copied copied = FolderSender(channel, packer).Run();
  return WithTally(copied, packer.tally());
}

Copied Transfer(Channel& channel, Unpacker& unpacker) {
  const Copied copied = FolderReceiver(channel, unpacker).Run();
  return WithTally(copied, unpacker.tally());
}

}  // namespace mprud::tool::folder
