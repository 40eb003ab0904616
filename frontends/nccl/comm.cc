#include "frontends/nccl/comm.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

constexpr size_t kMostPublishedAhead = 3;  // With the one that is tested, half of NCCL's steps.

}  // namespace

Comm::Comm(std::shared_ptr<Hub> hub, Role role, v1::Connection connection, std::string peer)
    : hub_(std::move(hub)),
      role_(role),
      traffic_(role == Role::kSender ? hub_->sends : hub_->receives),
      strands_(hub_->switchboard, connection),
      peer_(std::move(peer)) {}

// The calls fail only if the endpoint has stopped, and then it has no more events either.
Comm::~Comm() {
  try {
    for (Request& request : requests_) {
      for (const Part& part : request.parts()) {
        if (part.connection == 0 || traffic_.HasCome(part.ending)) continue;
        mprud_abort(hub_->endpoint.get(), part.connection);
        traffic_.Await(part.ending);
      }
    }
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

bool Comm::IsConnected() {
  const std::optional<int> answer = hub_->switchboard.Answer(strands_.first());
  if (answer.value_or(MPRUD_OK) == MPRUD_OK) return answer.has_value();
  throw Failure(OutcomeOf(*answer),
                fmt::format("cannot connect from {} to {}: {}", hub_->endpoint.address(), peer_,
                            mprud_strerror(*answer)));
}

Request* Comm::Send(const Message& message) {
  Request* request = FindFree(Role::kSender);
  if (message.buffer.size() > kMostMessageBytes) {
    throw Failure(Outcome::kInvalidArgument,
                  fmt::format("a message has {} bytes, and the most is {}", message.buffer.size(),
                              kMostMessageBytes));
  }
  if (request == nullptr) return nullptr;
  const std::optional<v1::Connection> connection = strands_.ToSend(message.tag, peer_);
  request->room[0].message = message;
  if (!connection || !TryPost(request->room[0], *connection)) return nullptr;
  free_.pop_back();
  request->comm = this;
  request->count = 1;
  return request;
}

Request* Comm::Receive(std::span<const Message> group) {
  Request* request = FindFree(Role::kReceiver);
  if (request == nullptr) return nullptr;
  for (const Message& message : group) {
    if (!strands_.Meet(message.tag)) return nullptr;
  }
  for (size_t i = 0; i < group.size(); ++i) {
    Part& part = request->room[i];
    std::span<std::byte>& buffer = (part.message = group[i]).buffer;
    buffer = buffer.first(std::min(buffer.size(), kMostMessageBytes));
    part.connection = 0;
    const bool bounces = part.message.may_be_polled && !buffer.empty();
    part.bounce = bounces ? hub_->bounce_pool.Take(buffer.size()) : nullptr;
  }
  free_.pop_back();
  request->comm = this;
  request->count = group.size();
  for (Part& part : request->parts()) {
    waiting_.push_back(&part);
    if (part.bounce != nullptr) bounced_.push_back(&part);
  }
  PostWaiting();
  return request;
}

Request* Comm::FindFree(Role role) {
  if (role != role_) {
    throw Failure(Outcome::kInvalidUsage,
                  "only a comm from connect can send, and only one from accept can receive");
  }
  const size_t most = kRequestsOfComm * (role == Role::kSender ? kMostInGroup : 1);
  if (free_.empty() && requests_.size() < most) free_.push_back(&requests_.emplace_back());
  return free_.empty() ? nullptr : free_.back();
}

bool Comm::TryPost(Part& part, v1::Connection connection) {
  const Message& message = part.message;
  const std::span bytes(part.bounce != nullptr ? part.bounce->memory.get() : message.buffer.data(),
                        message.buffer.size());
  v1::Operation operation =
      role_ == Role::kSender ? v1::Send(connection, bytes) : v1::Receive(connection, bytes);
  if (part.bounce != nullptr) {
    operation = operation.In(part.bounce->region);
  } else if (message.registration != nullptr) {
    operation = operation.In(message.registration->region);
  }
  if (!traffic_.TryPost(operation, part.ending)) return false;
  part.connection = connection;
  return true;
}

// A receive that must wait holds up those of its own tag, and no others.
void Comm::PostWaiting() {
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const int tag = (*next)->message.tag;
    const bool is_behind = std::any_of(
        waiting_.begin(), next, [tag](const Part* part) { return part->message.tag == tag; });
    const std::optional<v1::Connection> connection =
        is_behind ? std::nullopt : strands_.ToReceive(tag);
    next = connection && TryPost(**next, *connection) ? waiting_.erase(next) : next + 1;
  }
}

bool Comm::Test(Request& request, int* sizes) {
  if (!waiting_.empty()) PostWaiting();
  bool has_ended = true;
  for (Part& part : request.parts()) {
    if (part.connection == 0 || !traffic_.HasCome(part.ending)) {
      has_ended = false;
    } else if (part.ending.status != MPRUD_OK) {
      Fail(part);
    } else if (part.bounce != nullptr) {
      Publish(part);
      PublishNext();
    }
  }
  if (!has_ended) return false;
  for (size_t i = 0; sizes != nullptr && i < request.count; ++i) {
    sizes[i] = static_cast<int>(request.room[i].ending.length);
  }
  request.comm = nullptr;
  request.count = 0;
  free_.push_back(&request);
  return true;
}

void Comm::Publish(Part& part) {
  const std::span landed(part.bounce->memory.get(), part.ending.length);
  const Message& message = part.message;
  if (message.registration == nullptr || !message.registration->is_gpu) {
    PublishToHost(landed, message.buffer.data());
  } else if (PublishToGpu(landed, message.buffer.data(), mprud_gpu_copy) != MPRUD_OK) {
    throw Failure(Outcome::kSystemError, mprud_last_error());
  }
  hub_->bounce_pool.Give(std::move(part.bounce));
  std::erase(bounced_, &part);
}

// Receives that end together are then posted again together, which costs the engine far less than
// one between each two copies.
void Comm::PublishNext() {
  for (size_t left = kMostPublishedAhead; left > 0 && !bounced_.empty(); --left) {
    Part& part = *bounced_.front();
    if (part.connection == 0 || !traffic_.HasCome(part.ending)) return;
    if (part.ending.status != MPRUD_OK) return;
    Publish(part);
  }
}

void Comm::Fail(const Part& part) const {
  const int status = part.ending.status;
  std::string cause = mprud_strerror(status);
  if (status == MPRUD_ERR_TRUNCATED) {
    cause = fmt::format(
        "its message of {} bytes is larger than the receive; check that all ranks make the same "
        "calls, with the same counts and variables",
        part.ending.length);
  } else if (status == MPRUD_ERR_CANCELLED || status == MPRUD_ERR_NOT_CONNECTED) {
    cause = "the connection has ended; see whether that rank has failed or left";
  }
  throw Failure(OutcomeOf(status), fmt::format("a {} {} of {} bytes has failed: {}",
                                               role_ == Role::kSender ? "send to" : "receive from",
                                               peer_, part.message.buffer.size(), cause));
}

}  // namespace mprud::nccl
