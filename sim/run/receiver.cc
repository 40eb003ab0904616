#include "sim/run/receiver.h"

#include <algorithm>
#include <utility>

namespace mprud::sim {

Receiver::Receiver(uint32_t flow, const FlowSpec& spec, Host& host, FlowChecker& checker,
                   std::function<void()> on_change)
    : flow_(flow), spec_(spec), host_(host), checker_(checker), on_change_(std::move(on_change)) {
  host_.Add(flow, *this);
  host_.Listen(flow, *this);
}

void Receiver::OnPosted(uint32_t attempt) {
  if (!spec_.receive_delay || !receiving_ || attempt != newest_attempt_) return;
  const Time due = host_.now() + *spec_.receive_delay;
  due_.Push(due);
  host_.Wake(*this, due);
}

void Receiver::Close(bool actively) {
  closed_ = true;
  receiving_ = false;
  if (actively && connection_) host_.Took("Close()", host_.endpoint()->Close(*connection_));
  host_.Wake(*this);
}

void Receiver::OnProcessStart() {
  region_ = host_.Register(checker_.memory(Role::kReceive), verbs::Access::kWritable);
}

void Receiver::OnProcessEnd() {
  checker_.OnEndpointGone(Role::kReceive);
  ForgetConnection();
  waiting_.reset();
}

void Receiver::OnEvent(const Event& event) {
  const bool current = event.connection == connection_;
  if (event.kind == Event::Kind::kConnectRequest) {
    OnRequest(event.connection);
  } else if (event.kind == Event::Kind::kConnected) {
    connected_ |= current;
  } else if (event.kind == Event::Kind::kReceived && current) {
    if (event.code != Code::kOk) receiving_ = false;
    if (event.code == Code::kTruncated) {
      host_.Object(Rule::kContent, "called a message truncated that fits its receive");
    }
    checker_.CompleteReceive(event.tag, event.code == Code::kOk, event.size);
  } else if (event.kind != Event::Kind::kClosed) {
    host_.Object(Rule::kCompletion, "completed an operation that was never posted");
  } else if (current) {
    Inspect();
    checker_.OnClosed(Role::kReceive);
    ForgetConnection();
  } else if (waiting_ && waiting_->id == event.connection) {
    waiting_.reset();
  }
}

void Receiver::Advance() {
  if (waiting_ && !connection_) Accept();
  PostReceives();
  on_change_();
}

void Receiver::Inspect() {
  if (!connection_) return;
  Result<ConnectionInfo> info = host_.endpoint()->Inspect(*connection_);
  if (!info.ok()) return;
  view_.counters = info->counters;
  if (flow_ < kDetailedFlows) view_.paths = std::move(info->paths);
}

void Receiver::OnRequest(ConnectionId id) {
  Transport& endpoint = *host_.endpoint();
  const std::optional<Greeting> greeting = host_.GreetingOn(id);
  // The network may hold a request back until a later one has been answered.
  if (!greeting || greeting->attempt <= newest_attempt_ || closed_) {
    host_.Took("Reject()", endpoint.Reject(id));
    return;
  }
  if (waiting_) host_.Took("Reject()", endpoint.Reject(waiting_->id));
  newest_attempt_ = greeting->attempt;
  waiting_ = {.id = id, .greeting = *greeting};
  receiving_ = false;
  if (connection_) host_.Took("Abort()", endpoint.Abort(*connection_));
}

void Receiver::Accept() {
  auto [id, greeting] = *std::exchange(waiting_, std::nullopt);
  greeting.first_message = std::max(greeting.first_message, checker_.next_delivery());
  if (!host_.Took("Accept()", host_.endpoint()->Accept(id, greeting.bytes()))) return;
  connection_ = id;
  receiving_ = true;
  next_ = greeting.first_message;
}

void Receiver::ForgetConnection() {
  connection_.reset();
  connected_ = false;
  receiving_ = false;
  due_ = {};
}

void Receiver::PostReceives() {
  while (receiving_ && next_ < checker_.count() && checker_.open(Role::kReceive) < spec_.depth) {
    if (spec_.receive_delay) {
      if (due_.empty() || due_[0] > host_.now()) return;
      due_.Pop();
    }
    receiving_ = checker_.Post(Role::kReceive, next_, [this](std::span<std::byte> bytes) {
      return host_.Took("Receive()",
                        host_.endpoint()->Receive(*connection_, bytes, region_, next_));
    });
    ++next_;
  }
}

}  // namespace mprud::sim
