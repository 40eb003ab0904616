#include "backends/setup/channel.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "backends/host/clock.h"
#include "backends/host/interfaces.h"
#include "backends/host/sleep.h"
#include "backends/setup/codec.h"
#include "tools/text/text.h"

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

}  // namespace

Channel::Channel(std::unique_ptr<Stream> stream, Role role, Patience patience)
    : stream_(std::move(stream)), role_(role), patience_(std::move(patience)) {}

void Channel::Send(Kind kind, std::string_view body) {
  Writer header;
  header(kVersion, kind, static_cast<uint32_t>(body.size()));
  stream_->Write(fmt::format("{}{}{}", kMagic, header.Finish(), body));
}

// The size of the frame that has begun, as far as its bytes so far tell.
Result<size_t> Channel::FrameBytes(Kind expected) const {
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
  if (header.kind != Kind::kRefusal && header.kind != expected) {
    return Blame(Code::kProtocolError,
                 fmt::format("sent a frame of kind {} where kind {} was due",
                             static_cast<int>(header.kind), static_cast<int>(expected)));
  }
  return kHeaderBytes + header.length;
}

Result<std::optional<std::string>> Channel::Poll(Kind kind) {
  for (;;) {
    const Result<size_t> wanted = FrameBytes(kind);
    if (!wanted.ok()) return wanted.error();
    const size_t had = frame_.size();
    if (had == *wanted) break;
    frame_.resize(*wanted);
    const std::optional<size_t> count = stream_->Read(std::span(frame_).subspan(had));
    frame_.resize(had + count.value_or(0));
    if (!count) {
      over_ = true;
      return Blame(Code::kPeerReset, "hung up during the set-up; see what it printed");
    }
    if (*count == 0) return {std::nullopt};
  }
  const std::string frame = std::exchange(frame_, {});
  if (Header::Of(frame).kind != Kind::kRefusal) return {frame.substr(kHeaderBytes)};
  over_ = true;
  return Blame(Code::kRejected, "says: " + ShowText(frame.substr(kHeaderBytes, kMostRefusalBytes)));
}

Result<std::string> Channel::Receive(Kind kind, Duration patience) {
  for (const Time until = host::Now() + patience;; SleepUntil(until)) {
    const bool is_late = host::Now() >= until;
    Result<std::optional<std::string>> body = Poll(kind);
    if (!body.ok()) return body.error();
    if (body->has_value()) return **std::move(body);
    if (cancelled()) return Cancellation();
    if (is_late) {
      return Blame(Code::kPeerTimeout,
                   fmt::format("was silent for {:g} s during the set-up; check that it is mprud, "
                               "and still running",
                               Nanoseconds(patience) / 1e9));
    }
  }
}

void Channel::Refuse(const Error& error) {
  if (std::exchange(over_, true)) return;
  Send(Kind::kRefusal, std::string_view{error.message}.substr(0, kMostRefusalBytes));
  stream_->EndWriting();
}

bool Channel::Drain() {
  std::string dropped(kMostFrameBytes, '\0');
  return !stream_->Read(dropped).has_value();
}

Error Channel::Fail(Error error) {
  if (over_) return error;
  Refuse(error);
  for (const Time until = host::Now() + kHangUpTime; !Drain() && host::Now() < until;) {
    SleepUntil(until);
  }
  return error;
}

Error Channel::Blame(Code code, std::string_view deed) const {
  return {code, fmt::format("the {} at {} {}", role_ == Role::kClient ? "server" : "client",
                            host::FormatGid(stream_->remote()), deed)};
}

void Channel::SleepUntil(Time until) {
  host::SleepOn(std::array{stream_->descriptor()}, std::min(until, host::Now() + kLongestSleep));
}

}  // namespace mprud::setup
