#include "tools/setup/channel.h"

#include <fmt/core.h>

#include <array>
#include <system_error>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/sleep.h"
#include "core/text/text.h"
#include "tools/setup/codec.h"
#include "tools/setup/running_clock.h"

namespace mprud::setup {
namespace {

constexpr std::string_view kMagic = "MPRD";
constexpr size_t kHeaderBytes = 12;
constexpr size_t kMostRefusalBytes = 4096;
constexpr Duration kHangUpTime = std::chrono::milliseconds(200);

struct Header {
  static Header Of(std::string_view frame) {
    Header header;
    Reader(frame.substr(kMagic.size()))(header.version, header.kind, header.length);
    return header;
  }

  uint16_t version = 0;
  Kind kind = Kind::kRefusal;
  uint32_t length = 0;
};

bool IsRefusal(Kind kind) { return kind == Kind::kRefusal || kind == Kind::kCallAgain; }

}  // namespace

Channel::Channel(std::unique_ptr<Stream> stream, Role role, Patience patience)
    : stream_(std::move(stream)), role_(role), patience_(std::move(patience)) {}

void Channel::Send(Kind kind, std::string_view body) {
  const bool seals = seal_ && !IsRefusal(kind);
  Writer fields;
  fields(kVersion, kind, static_cast<uint32_t>(body.size() + (seals ? Seal::kTagBytes : 0)));
  const std::string header = std::string(kMagic) + fields.Finish();
  stream_->Write(header + (seals ? seal_->Close(header, body) : std::string(body)));
}

// The size of the frame that has begun, as far as its bytes so far tell.
Result<size_t> Channel::FrameBytes(Kind expected, Kind other) const {
  if (!kMagic.starts_with(std::string_view{frame_}.substr(0, kMagic.size()))) {
    return Blame(
        Code::kProtocolError,
        "does not speak mprud's set-up protocol; run mprud at both ends, on the same port");
  }
  if (frame_.size() < kHeaderBytes) return kHeaderBytes;
  const Header header = Header::Of(frame_);
  if (header.kind != Kind::kRefusal && header.version != kVersion) {
    return Blame(Code::kVersionMismatch,
                 fmt::format("speaks version {} of the set-up protocol, and the other side version "
                             "{}; run the same release at both ends",
                             header.version, kVersion));
  }
  if (header.length > kMostFrameBytes) {
    return Blame(Code::kProtocolError, fmt::format("began a frame of {} bytes; the most is {}",
                                                   header.length, kMostFrameBytes));
  }
  if (!IsRefusal(header.kind) && header.kind != expected && header.kind != other) {
    return Blame(Code::kProtocolError,
                 fmt::format("sent a frame of kind {} where kind {} was due",
                             static_cast<int>(header.kind), static_cast<int>(expected)));
  }
  return kHeaderBytes + header.length;
}

Result<std::optional<std::string>> Channel::Poll(Kind kind) {
  Result<std::optional<Frame>> frame = PollEither(kind, kind);
  if (!frame.ok()) return frame.error();
  if (!frame->has_value()) return {std::nullopt};
  return {std::move((*frame)->body)};
}

Result<std::optional<Frame>> Channel::PollEither(Kind one, Kind other) {
  for (;;) {
    const Result<size_t> wanted = FrameBytes(one, other);
    if (!wanted.ok()) return wanted.error();
    const size_t had = frame_.size();
    if (had == *wanted) break;
    frame_.resize(*wanted);
    const std::optional<size_t> count = stream_->Read(std::span(frame_).subspan(had));
    frame_.resize(had + count.value_or(0));
    if (!count) {
      over_ = true;
      const std::error_code failure = stream_->failure();
      return Blame(Code::kPeerReset,
                   failure ? fmt::format("was cut off during the set-up: {}; see what it printed, "
                                         "and check the network",
                                         failure.message())
                           : "hung up during the set-up; see what it printed");
    }
    if (*count == 0) return {std::nullopt};
  }
  return Unpack(std::exchange(frame_, {}));
}

Result<std::optional<Frame>> Channel::Unpack(std::string_view bytes) {
  const Kind kind = Header::Of(bytes).kind;
  const std::string_view body = bytes.substr(kHeaderBytes);
  if (IsRefusal(kind)) {
    over_ = true;
    return Blame(kind == Kind::kRefusal ? Code::kRejected : Code::kExhausted,
                 "says: " + ShowText(body.substr(0, kMostRefusalBytes)));
  }
  std::optional<std::string> opened =
      seal_ ? seal_->Open(bytes.substr(0, kHeaderBytes), body) : std::string(body);
  if (opened) return {Frame{kind, *std::move(opened)}};
  return Blame(Code::kWrongKey,
               kind == Kind::kProof
                   ? "has the wrong key; give both ends the same MPRUD_KEY or MPRUD_KEY_FILE, or "
                     "the client the key that the server has printed"
                   : "proved the key, but a later frame was changed on the way; check the network");
}

Result<std::string> Channel::Receive(Kind kind, Duration patience) {
  for (RunningClock clock;; Sleep()) {
    const Duration waited = clock.Elapsed();
    Result<std::optional<std::string>> body = Poll(kind);
    if (!body.ok()) return body.error();
    if (body->has_value()) return **std::move(body);
    if (cancelled()) return Cancellation();
    if (patience_.IsOver(waited, patience)) {
      return Blame(Code::kPeerTimeout,
                   fmt::format("was silent for {:.0f} s during the set-up; check that it is mprud, "
                               "and still running",
                               Nanoseconds(waited) / 1e9));
    }
  }
}

void Channel::Refuse(const Error& error, Kind kind) {
  if (std::exchange(over_, true)) return;
  Send(kind, std::string_view{error.message}.substr(0, kMostRefusalBytes));
  stream_->EndWriting();
}

bool Channel::Drain() {
  std::string dropped(kMostFrameBytes, '\0');
  return !stream_->Read(dropped).has_value();
}

Error Channel::Fail(Error error) {
  if (over_) return error;
  Refuse(error);
  for (RunningClock clock; !Drain() && clock.Elapsed() < kHangUpTime;) Sleep();
  return error;
}

Error Channel::Blame(Code code, std::string_view deed) const {
  return {code, fmt::format("the {} at {} {}", role_ == Role::kClient ? "server" : "client",
                            os::FormatGid(stream_->remote()), deed)};
}

void Channel::Sleep() { os::SleepOn(std::array{stream_->descriptor()}, os::Now() + kLongestSleep); }

}  // namespace mprud::setup
