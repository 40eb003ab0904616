#include "sim/run/sender.h"

#include <algorithm>
#include <utility>

namespace mprud::sim {
namespace {

constexpr size_t kMaxPathChanges = 256;

}  // namespace

Sender::Sender(uint32_t flow, const FlowSpec& spec, Host& host, Receiver& receiver,
               FlowChecker& checker, std::function<void()> on_change)
    : flow_(flow),
      spec_(spec),
      host_(host),
      receiver_(receiver),
      checker_(checker),
      on_change_(std::move(on_change)) {
  host_.Add(flow, *this);
}

void Sender::Admit() {
  admitted_ = true;
  host_.Wake(*this);
}

void Sender::Start(Time origin, Time start) {
  origin_ = origin;
  start_ = start;
  host_.Wake(*this, start_);
}

void Sender::OnRestart() {
  if (host_.gone_for_ever()) FailRest();
  host_.Wake(*this);
  on_change_();
}

void Sender::Close() {
  closed_ = true;
  sending_ = false;
  if (connection_) host_.Took("Close()", host_.endpoint()->Close(*connection_));
  host_.Wake(*this);
}

void Sender::OnProcessStart() {
  region_ = host_.Register(checker_.memory(Role::kSend), verbs::Access::kReadOnly);
  host_.Wake(*this);
  if (start_ != kNever) host_.Wake(*this, start_);
}

void Sender::OnProcessEnd() {
  next_ -= checker_.open(Role::kSend);
  checker_.OnEndpointGone(Role::kSend);
  connection_.reset();
  sending_ = false;
}

void Sender::OnEvent(const Event& event) {
  if (event.code != Code::kOk) {
    sending_ = false;
    if (first_error_ == Code::kOk) first_error_ = event.code;
  }
  switch (event.kind) {
    case Event::Kind::kConnected:
      OnConnected();
      break;
    case Event::Kind::kSent:
      checker_.CompleteSend(event.tag, event.code == Code::kOk);
      break;
    case Event::Kind::kClosed:
      OnClosed();
      break;
    default:
      host_.Object(Rule::kCompletion, "gave a receiver's event for a connection that only sends");
      break;
  }
}

void Sender::Advance() {
  if (admitted_ && !closed_ && !finished()) {
    if (!connection_) Connect();
    if (host_.now() >= start_) PostSends();
  }
  on_change_();
}

void Sender::Inspect() {
  if (!connection_) return;
  Result<ConnectionInfo> info = host_.endpoint()->Inspect(*connection_);
  if (!info.ok()) return;
  for (uint32_t path = 0; path < std::min(info->paths.size(), view_.paths.size()); ++path) {
    const bool up = info->paths[path].up;
    if (up != view_.paths[path].up && start_ != kNever &&
        view_.path_changes.size() < kMaxPathChanges) {
      view_.path_changes.push_back({.at = host_.now() - origin_, .path = path, .up = up});
    }
  }
  view_.counters = info->counters;
  if (flow_ < kDetailedFlows) view_.paths = std::move(info->paths);
}

void Sender::Connect() {
  Host& peer = receiver_.host();
  if (peer.gone_for_ever()) FailRest();
  if (peer.endpoint() == nullptr) return;

  const Greeting greeting{.flow = flow_, .attempt = ++attempts_, .first_message = next_};
  const Result<ConnectionId> id = host_.endpoint()->Connect(*peer.endpoint(), greeting.bytes());
  if (!id.ok()) {
    host_.Object(Rule::kProgress, "refused a valid Connect(): " + id.error().message);
    return;
  }
  connection_ = *id;
  peer_life_ = peer.life();
  view_.paths.clear();
  host_.Bind(*id, *this);
}

void Sender::OnConnected() {
  const std::optional<Greeting> answer = host_.GreetingOn(*connection_);
  if (!answer || closed_) return;
  next_ = std::clamp(answer->first_message, next_, checker_.count());
  sending_ = true;
}

void Sender::OnClosed() {
  Inspect();
  checker_.OnClosed(Role::kSend);
  connection_.reset();
  sending_ = false;
  Host& peer = receiver_.host();
  const bool restarted = peer.life() != peer_life_ || peer.endpoint() == nullptr;
  if (!restarted && !closed_) FailRest();
}

void Sender::FailRest() {
  checker_.FailRest();
  next_ = checker_.count();
}

void Sender::PostSends() {
  while (sending_ && next_ < checker_.count() && checker_.open(Role::kSend) < spec_.depth) {
    sending_ = checker_.Post(Role::kSend, next_, [this](std::span<std::byte> bytes) {
      return host_.Took("Send()", host_.endpoint()->Send(*connection_, bytes, region_, next_));
    });
    if (!sending_) return;
    ++next_;
    receiver_.OnPosted(attempts_);
  }
}

}  // namespace mprud::sim
