// A plugin as one communicator of NCCL sees it: the same calls, whichever table is behind them.
// A call that fails throws a Refusal.

#ifndef MPRUD_TOOLS_NCCL_NET_H_
#define MPRUD_TOOLS_NCCL_NET_H_

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "frontends/nccl/abi.h"

namespace mprud::nccl::driver {

using Handle = std::array<std::byte, kHandleBytes>;

using Table =
    std::variant<const Table8*, const Table9*, const Table10*, const Table11*, const Table12*>;

// Of the library at `path`, which stays loaded.
Table LoadTable(const std::string& path, int version);

// All lines that plugins have logged since the last call.
std::string TakeLog();

struct Refusal : std::runtime_error {
  Refusal(Outcome why, const std::string& warning) : std::runtime_error(warning), outcome(why) {}

  Outcome outcome;
};

struct Buffer {
  std::span<std::byte> bytes;
  void* registration = nullptr;
  int tag = 0;
};

using GroupSizes = std::array<int, kMostInGroup>;

class Net {
 public:
  explicit Net(Table table, CommConfig config = {});
  ~Net();

  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;

  int version() const { return 8 + static_cast<int>(table_.index()); }
  std::string name() const;
  int CountDevices() const;

  // Fields that the version lacks are zero.
  Properties12 Describe(int device) const;

  void* Listen(int device, Handle& handle) const;

  // These four return null if they are to be called again.
  void* Connect(int device, Handle& handle) const;
  void* Accept(void* listener) const;
  void* Send(void* comm, Buffer message) const;
  void* Receive(void* comm, std::span<const Buffer> group, bool is_polled) const;

  void* Register(void* comm, std::span<std::byte> bytes, int kind = kHostMemory) const;
  void* RegisterDmaBuf(void* comm, std::span<std::byte> bytes, int descriptor) const;
  void Deregister(void* comm, void* registration) const;

  // Null if it is done.
  void* Flush(void* comm, Buffer message) const;

  // The size of the message, once the request has ended.
  std::optional<size_t> Test(void* request) const;
  std::optional<GroupSizes> TestGroup(void* request) const;

  void CloseSend(void* comm) const;
  void CloseReceive(void* comm) const;
  void CloseListen(void* listener) const;

  // The two ends of a new connection from this to `peer`, which may be this too.
  std::pair<void*, void*> ConnectTo(const Net& peer, int device = 0) const;

 private:
  template <typename Call>
  void Visit(const Call& call) const;

  Table table_;
  mutable CommConfig config_;
  void* context_ = nullptr;
};

}  // namespace mprud::nccl::driver

#endif  // MPRUD_TOOLS_NCCL_NET_H_
