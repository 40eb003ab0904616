#include "frontends/verbs/cm/seal.h"

#include <array>
#include <bit>
#include <cstddef>
#include <span>

#include "backends/os/random.h"
#include "backends/sealed/hkdf.h"

namespace mprud::preload::cm {
namespace {

wire::Block DrawSalt() {
  return std::bit_cast<wire::Block>(std::array{os::DrawSecret(), os::DrawSecret()});
}

wire::Block TagOfHello(const sealed::Key& secret, const wire::Block& callers) {
  return sealed::Hkdf().Tag(secret, "hello", {wire::BytesOf(callers)});
}

wire::Block TagOfWelcome(const sealed::Key& secret, const wire::Block& callers,
                         const wire::Block& listeners) {
  return sealed::Hkdf().Tag(secret, "welcome", {wire::BytesOf(callers), wire::BytesOf(listeners)});
}

wire::Bytes HeadOf(const Frame& frame) { return wire::BytesOf(frame).first(offsetof(Frame, tag)); }

std::span<std::byte> BodyOf(Frame& frame) {
  return std::as_writable_bytes(std::span(&frame.greeting, 1));
}

}  // namespace

sealed::Key Seal::SecretOf(std::string_view key) {
  return sealed::Hkdf().Extract(sealed::BytesOfText("mprud connection manager"),
                                sealed::BytesOfText(key));
}

Frame Seal::Hello(const sealed::Key& secret) {
  callers_salt_ = DrawSalt();
  return {.form = Frame::kHello, .salt = callers_salt_, .tag = TagOfHello(secret, callers_salt_)};
}

std::optional<Frame> Seal::Welcome(const sealed::Key& secret, const Frame& hello) {
  if (hello.form != Frame::kHello || !sealed::AreEqual(hello.tag, TagOfHello(secret, hello.salt))) {
    return std::nullopt;
  }
  callers_salt_ = hello.salt;
  const wire::Block salt = DrawSalt();
  Agree(secret, salt, /*is_caller=*/false);
  return Frame{
      .form = Frame::kWelcome, .salt = salt, .tag = TagOfWelcome(secret, hello.salt, salt)};
}

bool Seal::TakeWelcome(const sealed::Key& secret, const Frame& welcome) {
  if (welcome.form != Frame::kWelcome ||
      !sealed::AreEqual(welcome.tag, TagOfWelcome(secret, callers_salt_, welcome.salt))) {
    return false;
  }
  Agree(secret, welcome.salt, /*is_caller=*/true);
  return true;
}

void Seal::Agree(const sealed::Key& secret, const wire::Block& listeners_salt, bool is_caller) {
  sealed::Hkdf hkdf;
  const auto derive = [&](bool is_from_caller) {
    sealed::Key key = hkdf.Expand(secret, is_from_caller ? "from caller" : "from listener",
                                  {wire::BytesOf(callers_salt_), wire::BytesOf(listeners_salt)});
    std::unique_ptr<sealed::Gcm> gcm = sealed::MakeGcm(key);
    sealed::Erase(key);
    return gcm;
  };
  incoming_ = derive(!is_caller);
  outgoing_ = derive(is_caller);
}

Frame Seal::Wrap(const Greeting& greeting) {
  Frame frame{.form = is_agreed() ? Frame::kSealed : Frame::kPlain, .greeting = greeting};
  if (is_agreed()) {
    frame.tag = outgoing_->Seal(sent_++, HeadOf(frame), BodyOf(frame), BodyOf(frame).data());
  }
  return frame;
}

bool Seal::Open(Frame& frame) {
  return incoming_->Open(opened_++, HeadOf(frame), BodyOf(frame), frame.tag);
}

}  // namespace mprud::preload::cm
