#include "frontends/nccl/switchboard.h"

#include <array>
#include <cstring>
#include <random>
#include <utility>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

// With no connection ending for so long, the rest have lost their peers.
constexpr std::chrono::seconds kLinger(1);

}  // namespace

Switchboard::Switchboard(const v1::Endpoint& endpoint, uint32_t receiver_flags)
    : endpoint_(endpoint), receiver_flags_(receiver_flags), queue_(endpoint, kMostNotes) {
  queue_.Listen();
}

Switchboard::~Switchboard() {
  try {
    while (!lines_.empty() && TakeEvents(kLinger)) continue;
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

uint64_t Switchboard::Listen() {
  std::random_device random;
  const uint64_t token = std::uniform_int_distribution<uint64_t>()(random);
  const std::lock_guard lock(mutex_);
  callers_.try_emplace(token);
  return token;
}

std::optional<v1::Connection> Switchboard::Accept(uint64_t token) {
  const std::lock_guard lock(mutex_);
  TakeEvents();
  std::deque<v1::Connection>& callers = callers_.at(token);
  if (callers.empty()) return std::nullopt;
  const v1::Connection caller = callers.front();
  callers.pop_front();
  return caller;
}

void Switchboard::StopListening(uint64_t token) {
  const std::lock_guard lock(mutex_);
  const auto listener = callers_.extract(token);
  for (const v1::Connection caller : listener.mapped()) GiveBack(caller);
}

v1::Connection Switchboard::Connect(const std::string& address, uint64_t token) {
  const std::lock_guard lock(mutex_);
  const v1::Connection connection =
      queue_.Connect(address, {.private_data = &token, .private_length = sizeof token});
  lines_[connection] = {};
  return connection;
}

std::optional<int> Switchboard::Answer(v1::Connection connection) {
  const std::lock_guard lock(mutex_);
  TakeEvents();
  return lines_.at(connection).answer;
}

bool Switchboard::HasEnded(v1::Connection connection) {
  const std::lock_guard lock(mutex_);
  return lines_.at(connection).has_ended;
}

bool Switchboard::Tell(v1::Connection connection, const Note& note) {
  const std::lock_guard lock(mutex_);
  TakeEvents();
  return queue_.TryPost(
      v1::Send(connection, std::as_bytes(std::span(&note, 1))).Injected().Quiet());
}

std::optional<Switchboard::Note> Switchboard::Hear(v1::Connection connection) {
  const std::lock_guard lock(mutex_);
  TakeEvents();
  Line& line = lines_.at(connection);
  if (std::exchange(line.has_note, false)) return line.note;
  if (!line.awaits_note && !line.has_ended) {
    const std::span<std::byte> room = std::as_writable_bytes(std::span(&line.note, 1));
    line.awaits_note = queue_.TryPost(v1::Receive(connection, room));
  }
  return std::nullopt;
}

void Switchboard::Close(v1::Connection connection) {
  const std::lock_guard lock(mutex_);
  GiveBack(connection);
  TakeEvents();
}

void Switchboard::GiveBack(v1::Connection connection) {
  Line& line = lines_.at(connection);
  line.is_given_back = true;
  if (line.has_ended) {
    lines_.erase(connection);
  } else if (line.answer) {
    endpoint_.Disconnect(connection);
  } else {
    endpoint_.Abort(connection);
  }
}

// Returns whether there were any.
bool Switchboard::TakeEvents(std::chrono::microseconds timeout) {
  std::array<mprud_event, 32> events;
  bool has_news = false;
  for (const mprud_event& event : queue_.Poll(events, timeout)) {
    has_news = true;
    if (event.kind == MPRUD_CONNECT_REQUEST) OnRequest(event);
    const auto found = lines_.find(event.connection);
    if (event.kind == MPRUD_CONNECT_REQUEST || found == lines_.end()) continue;
    Line& line = found->second;
    OnEvent(line, event);
    if (line.has_ended && line.is_given_back) lines_.erase(found);
  }
  return has_news;
}

// A note fails only with its connection, whose own event tells of that.
void Switchboard::OnEvent(Line& line, const mprud_event& event) {
  if (event.kind == MPRUD_RECEIVE) {
    line.awaits_note = false;
    line.has_note = event.status == MPRUD_OK;
  } else if (event.kind != MPRUD_SEND) {
    if (!line.answer) line.answer = event.status;
    line.has_ended = event.kind == MPRUD_CLOSED;
  }
}

void Switchboard::OnRequest(const mprud_event& request) {
  uint64_t token = 0;
  if (request.length == sizeof token) std::memcpy(&token, request.data, sizeof token);
  const auto listener = callers_.find(token);
  if (listener == callers_.end()) {
    endpoint_.Reject(request.connection);
  } else if (queue_.Accept(request.connection, {.flags = receiver_flags_})) {
    lines_[request.connection] = {.answer = MPRUD_OK};
    listener->second.push_back(request.connection);
  }
}

}  // namespace mprud::nccl
