// What NCCL calls a comm: one end of a connection that carries messages one way. One thread at a
// time may post and test, while another registers memory.

#ifndef MPRUD_FRONTENDS_NCCL_COMM_H_
#define MPRUD_FRONTENDS_NCCL_COMM_H_

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "frontends/nccl/abi.h"
#include "frontends/nccl/hub.h"

namespace mprud::nccl {

// NCCL is told a message's size as an int.
inline constexpr size_t kMostMessageBytes = size_t{1} << 30;

class Comm;

struct Request {
  Comm* comm = nullptr;  // Null while it is free.
  Ending ending;
  std::span<std::byte> buffer;
  std::unique_ptr<BounceBuffer> bounce;
  bool bounces_to_gpu = false;
};

class Comm {
 public:
  enum class Role : uint8_t { kSender, kReceiver };

  Comm(std::shared_ptr<Hub> hub, Role role, v1::Connection connection, std::string peer);

  // With requests open, it aborts the connection. Afterwards nothing touches their buffers.
  ~Comm();

  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;

  Registry& registry() { return hub_->registry; }
  const std::string& peer() const { return peer_; }

  // Throws a Failure if it never will be.
  bool IsConnected();

  // These two return null if there is no room yet.
  Request* Send(std::span<std::byte> message, const Registration* registration);
  Request* Receive(std::span<std::byte> buffer, const Registration* registration,
                   bool may_be_polled);

  // The size of the message once the request has ended, which frees it. Throws if it has failed.
  std::optional<size_t> Test(Request& request);

 private:
  Request* Prepare(Role role, std::span<std::byte> buffer);
  Request* Post(Request& request, const v1::Operation& operation);
  void Publish(Request& request);
  [[noreturn]] void Fail(const Request& request) const;

  std::shared_ptr<Hub> hub_;
  Role role_;
  Traffic& traffic_;
  v1::Connection connection_;
  std::string peer_;
  std::array<Request, kRequestsOfComm> requests_;
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_COMM_H_
