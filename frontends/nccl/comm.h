// What NCCL calls a comm: one end of a link that carries messages one way. One thread at a time may
// post and test, while another registers memory.

#ifndef MPRUD_FRONTENDS_NCCL_COMM_H_
#define MPRUD_FRONTENDS_NCCL_COMM_H_

#include <array>
#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "frontends/nccl/abi.h"
#include "frontends/nccl/hub.h"
#include "frontends/nccl/strands.h"

namespace mprud::nccl {

// NCCL is told a message's size as an int.
inline constexpr size_t kMostMessageBytes = size_t{1} << 30;

class Comm;

struct Message {
  std::span<std::byte> buffer;
  const Registration* registration = nullptr;
  int tag = 0;
  bool may_be_polled = false;
};

struct Part {
  Message message;
  v1::Connection connection = 0;  // Zero until it is posted.
  Ending ending;
  std::unique_ptr<BounceBuffer> bounce;
};

// A send, or a group of receives.
struct Request {
  std::span<Part> parts() { return {room.data(), count}; }

  Comm* comm = nullptr;  // Null while it is free.
  size_t count = 0;
  std::array<Part, kMostInGroup> room;
};

class Comm {
 public:
  enum class Role : uint8_t { kSender, kReceiver };

  Comm(std::shared_ptr<Hub> hub, Role role, v1::Connection connection, std::string peer);

  // It aborts the connections that have requests open. Afterwards nothing touches their buffers.
  ~Comm();

  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;

  Registry& registry() { return hub_->registry; }
  const std::string& peer() const { return peer_; }

  // Throws a Failure if it never will be.
  bool IsConnected();

  // These two return null if they are to be called again.
  Request* Send(const Message& message);
  Request* Receive(std::span<const Message> group);

  // Once the request has ended, it fills in the sizes, if there is a place for them, and frees the
  // request. Throws if it has failed.
  bool Test(Request& request, int* sizes);

 private:
  Request* FindFree(Role role);
  bool TryPost(Part& part, v1::Connection connection);
  void PostWaiting();
  void Publish(Part& part);
  void PublishNext();
  [[noreturn]] void Fail(const Part& part) const;

  std::shared_ptr<Hub> hub_;
  Role role_;
  Traffic& traffic_;
  Strands strands_;
  std::string peer_;
  std::list<Request> requests_;  // As many as have been open at once.
  std::vector<Request*> free_;
  std::vector<Part*> waiting_;  // Receives that lack a connection, or room in the queue.
  std::vector<Part*> bounced_;  // Those that have yet to be published, oldest first.
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_COMM_H_
