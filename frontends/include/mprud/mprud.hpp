// MPRUD for C++20: owners for the handles of mprud.h, spans for its buffers, and exceptions for its
// failed calls. The rules are those of mprud.h, and get() leads back to it.
//
//   mprud::Endpoint endpoint({.flags = MPRUD_ENGINE_THREAD});
//   mprud::Queue queue(endpoint);
//   mprud::Region region(endpoint, bytes);
//   const mprud::Connection peer = queue.Connect(address);
//   queue.Post(mprud::Read(peer, bytes, {key, offset}).In(region).WithContext(7));
//
// Options need no struct_size. The objects may be destroyed in any order: an endpoint closes when
// the last of its queues and regions has gone too. An operation that fails throws nothing, since
// its event tells.

#ifndef MPRUD_FRONTENDS_INCLUDE_MPRUD_MPRUD_HPP_
#define MPRUD_FRONTENDS_INCLUDE_MPRUD_MPRUD_HPP_

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "mprud.h"

namespace mprud {

// It keeps these names from meeting the library's own when that is linked in.
inline namespace v1 {

using Connection = mprud_connection;

class Error : public std::runtime_error {
 public:
  Error(mprud_status status, const char* message) : std::runtime_error(message), status_(status) {}

  mprud_status status() const noexcept { return status_; }

 private:
  mprud_status status_;
};

namespace detail {

inline int Check(int result) {
  if (result < 0) throw Error(static_cast<mprud_status>(result), mprud_last_error());
  return result;
}

// False for the one failure that is to be expected.
inline bool CheckUnless(mprud_status expected, mprud_status status) {
  return status != expected && Check(status) == MPRUD_OK;
}

template <typename Handle, void (*destroy)(Handle*)>
struct Destroy {
  void operator()(Handle* handle) {
    destroy(handle);
    endpoint.reset();
  }

  std::shared_ptr<mprud_endpoint> endpoint;
};

template <typename Handle, void (*destroy)(Handle*)>
using Owned = std::unique_ptr<Handle, Destroy<Handle, destroy>>;

}  // namespace detail

inline std::vector<mprud_device> ListDevices(mprud_endpoint_options options = {}) {
  options.struct_size = sizeof options;
  for (std::vector<mprud_device> devices;;) {
    const size_t room = devices.size();
    const int count = mprud_list_devices(&options, devices.data(), static_cast<int>(room));
    devices.resize(static_cast<size_t>(detail::Check(count)));
    if (devices.size() <= room) return devices;
  }
}

inline std::vector<std::byte> PackAddress(const std::string& address) {
  std::vector<std::byte> bytes(MPRUD_MAX_ADDRESS);
  const int length = mprud_address_pack(address.c_str(), bytes.data(), bytes.size());
  bytes.resize(static_cast<size_t>(detail::Check(length)));
  return bytes;
}

inline std::string UnpackAddress(std::span<const std::byte> bytes) {
  char address[MPRUD_MAX_ADDRESS];
  detail::Check(mprud_address_unpack(bytes.data(), bytes.size(), address));
  return address;
}

class Endpoint {
 public:
  explicit Endpoint(mprud_endpoint_options options = {}) {
    options.struct_size = sizeof options;
    mprud_endpoint* handle = nullptr;
    detail::Check(mprud_endpoint_open(&options, &handle));
    handle_.reset(handle, mprud_endpoint_close);
  }
  Endpoint(Endpoint&&) noexcept = default;
  Endpoint& operator=(Endpoint&&) noexcept = default;

  mprud_endpoint* get() const noexcept { return handle_.get(); }
  std::string address() const { return mprud_endpoint_address(get()); }

  // These are false if the connection has gone already, which the peer can bring about at any time.
  bool Reject(Connection connection, std::span<const std::byte> private_data = {}) const {
    return detail::CheckUnless(
        MPRUD_ERR_NOT_CONNECTED,
        mprud_reject(get(), connection, private_data.data(), private_data.size()));
  }
  bool Disconnect(Connection connection) const {
    return detail::CheckUnless(MPRUD_ERR_NOT_CONNECTED, mprud_disconnect(get(), connection));
  }
  bool SetFlags(Connection connection, uint32_t flags) const {
    return detail::CheckUnless(MPRUD_ERR_NOT_CONNECTED, mprud_set_flags(get(), connection, flags));
  }
  bool Abort(Connection connection) const {
    return detail::CheckUnless(MPRUD_ERR_NOT_CONNECTED, mprud_abort(get(), connection));
  }

  void SetTrafficClass(uint32_t priority, uint32_t traffic_class) const {
    detail::Check(mprud_set_traffic_class(get(), priority, traffic_class));
  }

  uint64_t Counter(const char* name, Connection connection = 0) const {
    uint64_t value = 0;
    detail::Check(mprud_counter(get(), connection, name, &value));
    return value;
  }

  std::string Explain(Connection connection = 0) const {
    std::string text(MPRUD_MAX_EXPLANATION, '\0');
    text.resize(static_cast<size_t>(
        detail::Check(mprud_explain(get(), connection, text.data(), MPRUD_MAX_EXPLANATION))));
    return text;
  }

  // These two are empty if the connection has gone.
  std::string PeerAddress(Connection connection) const {
    char address[MPRUD_MAX_ADDRESS];
    const mprud_status status = mprud_peer_address(get(), connection, address);
    return detail::CheckUnless(MPRUD_ERR_NOT_CONNECTED, status) ? address : "";
  }
  std::vector<mprud_path> Paths(Connection connection) const {
    std::vector<mprud_path> paths(MPRUD_MAX_PATHS);
    const int count = mprud_paths(get(), connection, paths.data(), MPRUD_MAX_PATHS);
    paths.resize(count == MPRUD_ERR_NOT_CONNECTED ? 0 : static_cast<size_t>(detail::Check(count)));
    return paths;
  }

 private:
  friend class Queue;
  friend class Region;

  std::shared_ptr<mprud_endpoint> handle_;
};

// It ends as by mprud_region_destroy(), so declare it after its memory.
class Region {
 public:
  Region(const Endpoint& endpoint, std::span<std::byte> bytes, mprud_region_options options = {})
      : handle_(nullptr, {endpoint.handle_}) {
    options.struct_size = sizeof options;
    mprud_region* handle = nullptr;
    detail::Check(
        mprud_region_register(endpoint.get(), bytes.data(), bytes.size(), &options, &handle));
    handle_.reset(handle);
  }

  // Part of `whole`, as by mprud_region_expose().
  Region(const Region& whole, std::span<std::byte> bytes, mprud_region_options options)
      : handle_(nullptr, whole.handle_.get_deleter()) {
    options.struct_size = sizeof options;
    mprud_region* handle = nullptr;
    detail::Check(mprud_region_expose(whole.get(), bytes.data(), bytes.size(), &options, &handle));
    handle_.reset(handle);
  }

  // Adds MPRUD_READ_ONLY.
  static Region ReadOnly(const Endpoint& endpoint, std::span<const std::byte> bytes,
                         mprud_region_options options = {}) {
    options.flags |= MPRUD_READ_ONLY;
    return {endpoint, {const_cast<std::byte*>(bytes.data()), bytes.size()}, options};
  }

  mprud_region* get() const noexcept { return handle_.get(); }
  uint64_t key() const noexcept { return mprud_region_key(get()); }

  // For Gather() and WithParts().
  mprud_buffer Part(std::span<const std::byte> bytes) const noexcept {
    return {bytes.data(), bytes.size(), get()};
  }

 private:
  detail::Owned<mprud_region, mprud_region_destroy> handle_;
};

// A place in a peer's region.
struct Remote {
  uint64_t key = 0;
  uint64_t address = 0;
};

// Made by the functions below. Each member returns a changed copy.
struct [[nodiscard]] Operation : mprud_operation {
  Operation In(const Region& region) const noexcept {
    Operation changed = *this;
    changed.buffer.region = region.get();
    return changed;
  }
  Operation WithContext(uint64_t value) const noexcept {
    Operation changed = *this;
    changed.context = value;
    return changed;
  }
  Operation WithImmediate(uint32_t value) const noexcept {
    Operation changed = *this;
    changed.flags |= MPRUD_IMMEDIATE;
    changed.immediate = value;
    return changed;
  }
  Operation Quiet() const noexcept {
    Operation changed = *this;
    changed.flags |= MPRUD_QUIET;
    return changed;
  }
  Operation Injected() const noexcept {
    Operation changed = *this;
    changed.flags |= MPRUD_INJECT;
    return changed;
  }
  Operation InPool(uint64_t number) const noexcept {
    Operation changed = *this;
    changed.pool = number;
    return changed;
  }

  // For an operation that was made with no bytes.
  Operation WithParts(std::span<const mprud_buffer> buffers) const noexcept {
    Operation changed = *this;
    changed.parts = buffers.data();
    changed.part_count = static_cast<uint32_t>(std::min<size_t>(buffers.size(), UINT32_MAX));
    return changed;
  }
};

namespace detail {

inline Operation Make(mprud_kind kind, Connection connection, std::span<const std::byte> bytes,
                      Remote remote = {}) noexcept {
  Operation operation{};
  operation.struct_size = sizeof(mprud_operation);
  operation.kind = static_cast<uint16_t>(kind);
  operation.connection = connection;
  operation.buffer = {bytes.data(), bytes.size(), nullptr};
  operation.key = remote.key;
  operation.address = remote.address;
  return operation;
}

}  // namespace detail

inline Operation Send(Connection connection, std::span<const std::byte> message) noexcept {
  return detail::Make(MPRUD_SEND, connection, message);
}

inline Operation Gather(Connection connection, std::span<const mprud_buffer> parts) noexcept {
  return Send(connection, {}).WithParts(parts);
}

// With connection zero, a shared receive.
inline Operation Receive(Connection connection, std::span<std::byte> buffer) noexcept {
  return detail::Make(MPRUD_RECEIVE, connection, buffer);
}

inline Operation Write(Connection connection, std::span<const std::byte> bytes,
                       Remote to) noexcept {
  return detail::Make(MPRUD_WRITE, connection, bytes, to);
}

inline Operation Read(Connection connection, std::span<std::byte> buffer, Remote from) noexcept {
  return detail::Make(MPRUD_READ, connection, buffer, from);
}

inline Operation FetchAdd(Connection connection, Remote word, uint64_t addend) noexcept {
  Operation operation = detail::Make(MPRUD_FETCH_ADD, connection, {}, word);
  operation.operand = addend;
  return operation;
}

inline Operation CompareSwap(Connection connection, Remote word, uint64_t expected,
                             uint64_t desired) noexcept {
  Operation operation = detail::Make(MPRUD_COMPARE_SWAP, connection, {}, word);
  operation.expected = expected;
  operation.operand = desired;
  return operation;
}

// It ends as by mprud_queue_destroy(), and so owns its connections. Declare it after its buffers.
class Queue {
 public:
  static constexpr std::chrono::microseconds kForever = std::chrono::microseconds::max();

  explicit Queue(const Endpoint& endpoint, uint32_t depth = 0)
      : handle_(nullptr, {endpoint.handle_}) {
    mprud_queue* handle = nullptr;
    detail::Check(mprud_queue_open(endpoint.get(), depth, &handle));
    handle_.reset(handle);
  }

  mprud_queue* get() const noexcept { return handle_.get(); }

  int Descriptor() const {
    int descriptor = -1;
    detail::Check(mprud_queue_descriptor(get(), &descriptor));
    return descriptor;
  }

  void Wake() const { detail::Check(mprud_queue_wake(get())); }

  void Listen() const { detail::Check(mprud_listen(get())); }

  [[nodiscard]] Connection Connect(const std::string& address,
                                   mprud_connection_options options = {}) const {
    options.struct_size = sizeof options;
    Connection connection = 0;
    detail::Check(mprud_connect(get(), address.c_str(), &options, &connection));
    return connection;
  }

  // False if the request has gone meanwhile.
  bool Accept(Connection connection, mprud_connection_options options = {}) const {
    options.struct_size = sizeof options;
    return detail::CheckUnless(MPRUD_ERR_NOT_CONNECTED, mprud_accept(get(), connection, &options));
  }

  void Post(const mprud_operation& operation) const {
    detail::Check(mprud_post(get(), &operation));
  }

  // False, in place of an exception, for MPRUD_ERR_FULL.
  [[nodiscard]] bool TryPost(const mprud_operation& operation) const {
    return detail::CheckUnless(MPRUD_ERR_FULL, mprud_post(get(), &operation));
  }

  // False if no such receive waits for a message.
  bool Cancel(Connection connection, uint64_t context) const {
    return detail::CheckUnless(MPRUD_ERR_NOT_FOUND, mprud_cancel(get(), connection, context));
  }

  // Returns the part of `events` that it has filled in. A negative timeout, as from a deadline that
  // has passed, does not wait.
  [[nodiscard]] std::span<mprud_event> Poll(std::span<mprud_event> events,
                                            std::chrono::microseconds timeout = {}) const {
    const int most = static_cast<int>(std::min<size_t>(events.size(), INT_MAX));
    const int64_t timeout_us = timeout == kForever ? -1 : std::max<int64_t>(timeout.count(), 0);
    const int count = detail::Check(mprud_poll(get(), events.data(), most, timeout_us));
    return events.first(static_cast<size_t>(count));
  }

 private:
  detail::Owned<mprud_queue, mprud_queue_destroy> handle_;
};

// Of MPRUD_CONNECT_REQUEST, or of the answer to one. It lasts until the queue's next poll.
inline std::span<const std::byte> PrivateData(const mprud_event& event) noexcept {
  if (event.data == nullptr) return {};
  return {static_cast<const std::byte*>(event.data), static_cast<size_t>(event.length)};
}

}  // namespace v1
}  // namespace mprud

#endif  // MPRUD_FRONTENDS_INCLUDE_MPRUD_MPRUD_HPP_
