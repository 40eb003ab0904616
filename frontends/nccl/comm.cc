#include "frontends/nccl/comm.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

v1::Operation Within(const Registration* registration, const v1::Operation& operation) {
  return registration != nullptr ? operation.In(registration->region) : operation;
}

}  // namespace

Comm::Comm(std::shared_ptr<Hub> hub, Role role, v1::Connection connection, std::string peer)
    : hub_(std::move(hub)),
      role_(role),
      traffic_(role == Role::kSender ? hub_->sends : hub_->receives),
      connection_(connection),
      peer_(std::move(peer)) {}

// The calls fail only if the endpoint has stopped, and then it has no more events either.
Comm::~Comm() {
  try {
    for (Request& request : requests_) {
      if (request.comm == nullptr || traffic_.HasCome(request.ending)) continue;
      mprud_abort(hub_->endpoint.get(), connection_);
      traffic_.Await(request.ending);
    }
    hub_->switchboard.Close(connection_);
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

bool Comm::IsConnected() {
  const std::optional<int> answer = hub_->switchboard.Answer(connection_);
  if (answer.value_or(MPRUD_OK) == MPRUD_OK) return answer.has_value();
  throw Failure(OutcomeOf(*answer),
                fmt::format("cannot connect from {} to {}: {}", hub_->endpoint.address(), peer_,
                            mprud_strerror(*answer)));
}

Request* Comm::Send(std::span<std::byte> message, const Registration* registration) {
  Request* request = Prepare(Role::kSender, message);
  if (request == nullptr) return nullptr;
  return Post(*request, Within(registration, v1::Send(connection_, message)));
}

Request* Comm::Receive(std::span<std::byte> buffer, const Registration* registration,
                       bool may_be_polled) {
  Request* request =
      Prepare(Role::kReceiver, buffer.first(std::min(buffer.size(), kMostMessageBytes)));
  if (request == nullptr) return nullptr;
  if (!may_be_polled || buffer.empty()) {
    return Post(*request, Within(registration, v1::Receive(connection_, request->buffer)));
  }
  std::unique_ptr<BounceBuffer> bounce = hub_->bounce_pool.Take(request->buffer.size());
  const std::span landing(bounce->memory.get(), request->buffer.size());
  if (Post(*request, v1::Receive(connection_, landing).In(bounce->region)) == nullptr) {
    hub_->bounce_pool.Give(std::move(bounce));
    return nullptr;
  }
  request->bounce = std::move(bounce);
  request->bounces_to_gpu = registration != nullptr && registration->is_gpu;
  return request;
}

Request* Comm::Prepare(Role role, std::span<std::byte> buffer) {
  if (role != role_) {
    throw Failure(Outcome::kInvalidUsage,
                  "only a comm from connect can send, and only one from accept can receive");
  }
  if (buffer.size() > kMostMessageBytes) {
    throw Failure(Outcome::kInvalidArgument,
                  fmt::format("a message has {} bytes, and the most is {}", buffer.size(),
                              kMostMessageBytes));
  }
  auto* request = std::ranges::find(requests_, nullptr, &Request::comm);
  if (request == requests_.end()) return nullptr;
  request->buffer = buffer;
  return request;
}

Request* Comm::Post(Request& request, const v1::Operation& operation) {
  if (!traffic_.TryPost(operation, request.ending)) return nullptr;
  request.comm = this;
  return &request;
}

std::optional<size_t> Comm::Test(Request& request) {
  if (!traffic_.HasCome(request.ending)) return std::nullopt;
  if (request.ending.status != MPRUD_OK) Fail(request);
  if (request.bounce != nullptr) Publish(request);
  request.comm = nullptr;
  return request.ending.length;
}

void Comm::Publish(Request& request) {
  const std::span message(request.bounce->memory.get(), request.ending.length);
  if (!request.bounces_to_gpu) {
    PublishToHost(message, request.buffer.data());
  } else if (PublishToGpu(message, request.buffer.data(), mprud_gpu_copy) != MPRUD_OK) {
    throw Failure(Outcome::kSystemError, mprud_last_error());
  }
  hub_->bounce_pool.Give(std::move(request.bounce));
}

void Comm::Fail(const Request& request) const {
  const int status = request.ending.status;
  std::string cause = mprud_strerror(status);
  if (status == MPRUD_ERR_TRUNCATED) {
    cause = fmt::format(
        "its message of {} bytes is larger than the receive; check that all ranks make the same "
        "calls, with the same counts and variables",
        request.ending.length);
  } else if (status == MPRUD_ERR_CANCELLED || status == MPRUD_ERR_NOT_CONNECTED) {
    cause = "the connection has ended; see whether that rank has failed or left";
  }
  throw Failure(OutcomeOf(status), fmt::format("a {} {} of {} bytes has failed: {}",
                                               role_ == Role::kSender ? "send to" : "receive from",
                                               peer_, request.buffer.size(), cause));
}

}  // namespace mprud::nccl
