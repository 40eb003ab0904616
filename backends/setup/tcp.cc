#include "backends/setup/tcp.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/write.hpp>
#include <chrono>
#include <utility>
#include <vector>

#include "backends/host/clock.h"
#include "backends/host/sleep.h"
#include "tools/text/text.h"

namespace mprud::setup {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Context = std::shared_ptr<asio::io_context>;

// Enough for a first packet that is lost twice.
constexpr Duration kConnectTime = std::chrono::seconds(4);
constexpr Duration kWriteTime = std::chrono::seconds(5);

verbs::Gid GidOf(const tcp::endpoint& endpoint) {
  const asio::ip::address address = endpoint.address();
  return address.is_v4() ? verbs::GidFromIpv4(address.to_v4().to_uint())
                         : static_cast<verbs::Gid>(address.to_v6().to_bytes());
}

void CloseOnExec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

// Runs the operation that was started on `socket`. At `until` it closes the socket, to end it.
void Finish(asio::io_context& context, tcp::socket& socket, Time until,
            const Cancelled& cancelled) {
  context.restart();
  while (!context.stopped()) {
    if (ErrorCode ignored; host::Now() >= until || (cancelled && cancelled())) {
      socket.close(ignored);
    }
    context.run_for(kLongestSleep);
  }
}

class AsioStream final : public Stream {
 public:
  AsioStream(Context context, tcp::socket socket)
      : context_(std::move(context)), socket_(std::move(socket)) {
    ErrorCode ignored;
    socket_.non_blocking(true, ignored);
    socket_.set_option(tcp::no_delay(true), ignored);
    CloseOnExec(socket_.native_handle());
    local_ = GidOf(socket_.local_endpoint(ignored));
    remote_ = GidOf(socket_.remote_endpoint(ignored));
  }

  std::optional<size_t> Read(std::span<char> out) override {
    ErrorCode error;
    const size_t count = socket_.read_some(asio::buffer(out.data(), out.size()), error);
    if (error && error != asio::error::would_block) return std::nullopt;
    return count;
  }

  void Write(std::string_view bytes) override {
    asio::async_write(socket_, asio::buffer(bytes.data(), bytes.size()),
                      [](const ErrorCode&, size_t) {});
    Finish(*context_, socket_, host::Now() + kWriteTime, nullptr);
  }

  void EndWriting() override {
    ErrorCode ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  int descriptor() override { return socket_.native_handle(); }
  const verbs::Gid& local() const override { return local_; }
  const verbs::Gid& remote() const override { return remote_; }

 private:
  Context context_;
  tcp::socket socket_;
  verbs::Gid local_{};
  verbs::Gid remote_{};
};

class AsioListener final : public Listener {
 public:
  ErrorCode Listen(const tcp::endpoint& endpoint) {
    ErrorCode error;
    acceptor_.close(error);
    acceptor_.open(endpoint.protocol(), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error && endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false), error);
    if (!error) acceptor_.bind(endpoint, error);
    if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    if (!error) acceptor_.non_blocking(true, error);
    if (error) return error;
    CloseOnExec(acceptor_.native_handle());
    address_ = GidOf(endpoint);
    port_ = acceptor_.local_endpoint(error).port();
    return error;
  }

  Result<std::unique_ptr<Stream>> Accept() override {
    ErrorCode error;
    tcp::socket socket(*context_);
    acceptor_.accept(socket, error);
    if (!error) return {std::make_unique<AsioStream>(context_, std::move(socket))};
    if (error == asio::error::no_descriptors || error == asio::error::no_memory ||
        error == asio::error::no_buffer_space || error.value() == ENFILE) {
      return Error{Code::kExhausted,
                   fmt::format("cannot take a client: {}; check `ulimit -n`", error.message())};
    }
    return {nullptr};
  }

  asio::io_context& context() { return *context_; }
  int descriptor() override { return acceptor_.native_handle(); }
  const verbs::Gid& address() const override { return address_; }
  uint16_t port() const override { return port_; }

 private:
  Context context_ = std::make_shared<asio::io_context>();
  tcp::acceptor acceptor_{*context_};
  verbs::Gid address_{};
  uint16_t port_ = 0;
};

Result<std::vector<tcp::endpoint>> Resolve(asio::io_context& context, std::string_view host,
                                           uint16_t port) {
  const bool in_brackets = host.starts_with('[') && host.ends_with(']');
  const std::string name(in_brackets ? host.substr(1, host.size() - 2) : host);
  ErrorCode error;
  const auto entries = tcp::resolver(context).resolve(name, std::to_string(port),
                                                      tcp::resolver::numeric_service, error);
  if (!error && !name.empty()) return std::vector<tcp::endpoint>(entries.begin(), entries.end());
  const bool has_port = std::ranges::count(host, ':') == 1 || host.find("]:") != std::string::npos;
  return Error{Code::kNotConnected,
               fmt::format("cannot find the host {}; {}", Quote(host),
                           has_port ? "give the port with -p" : "check it, or give an IP address")};
}

ErrorCode Connect(asio::io_context& context, tcp::socket& socket, const tcp::endpoint& endpoint,
                  const Cancelled& cancelled) {
  ErrorCode error;
  socket.async_connect(endpoint, [&error](const ErrorCode& result) { error = result; });
  Finish(context, socket, host::Now() + kConnectTime, cancelled);
  if (error == asio::error::operation_aborted) return asio::error::timed_out;
  // A socket that dials a free port of its own host can be given that very port, and meet itself.
  if (!error && socket.local_endpoint(error) == endpoint) return asio::error::connection_refused;
  return error;
}

Result<std::unique_ptr<Stream>> DialAny(const std::string& host, uint16_t port, Time until,
                                        const Cancelled& cancelled) {
  const auto context = std::make_shared<asio::io_context>();
  const auto endpoints = Resolve(*context, host, port);
  if (!endpoints.ok()) return endpoints.error();
  ErrorCode error;
  bool refused = false;
  do {
    for (const tcp::endpoint& endpoint : *endpoints) {
      tcp::socket socket(*context);
      error = Connect(*context, socket, endpoint, cancelled);
      if (cancelled && cancelled()) return Cancellation();
      if (!error) return {std::make_unique<AsioStream>(context, std::move(socket))};
      refused |= error == asio::error::connection_refused;
    }
    if (refused) host::SleepOn({}, host::Now() + kLongestSleep);
  } while (refused && host::Now() < until);
  return Error{Code::kNotConnected,
               fmt::format("cannot connect to {} port {}: {}", host, port,
                           refused ? "connection refused; start the server there first, with the "
                                     "same -p"
                                   : error.message() + "; check the address, the route, and that "
                                                       "no firewall blocks this TCP port")};
}

Result<std::unique_ptr<Listener>> ListenOnAny(const std::string& bind, uint16_t port) {
  auto listener = std::make_unique<AsioListener>();
  Result<std::vector<tcp::endpoint>> endpoints =
      std::vector<tcp::endpoint>{{tcp::v6(), port}, {tcp::v4(), port}};
  if (!bind.empty()) endpoints = Resolve(listener->context(), bind, port);
  if (!endpoints.ok()) return Error{Code::kInvalidArgument, "--bind: " + endpoints.error().message};
  // Of a name with both kinds of address, clients are likelier to give the IPv4 one.
  if (!bind.empty()) std::ranges::stable_sort(*endpoints, {}, [](auto& e) { return e.size(); });
  ErrorCode error;
  for (const tcp::endpoint& endpoint : *endpoints) {
    error = listener->Listen(endpoint);
    if (!error) return {std::move(listener)};
    if (error == asio::error::address_in_use) break;
  }
  const bool is_foreign = error.value() == EADDRNOTAVAIL;
  return Error{is_foreign ? Code::kInvalidArgument : Code::kDeviceFailure,
               fmt::format("cannot listen on {}TCP port {}: {}; {}", bind.empty() ? "" : bind + " ",
                           port, error.message(),
                           is_foreign ? "give --bind an address of this host"
                                      : "choose another port with -p")};
}

// Asio throws when it cannot have the descriptors for its own loop.
Error NoDescriptors(const boost::system::system_error& error) {
  return {Code::kExhausted, fmt::format("cannot use TCP: {}; check `ulimit -n`", error.what())};
}

}  // namespace

Result<std::unique_ptr<Stream>> Stream::Dial(const std::string& host, uint16_t port,
                                             Duration patience, const Cancelled& cancelled) try {
  return DialAny(host, port, host::Now() + patience, cancelled);
} catch (const boost::system::system_error& error) {
  return NoDescriptors(error);
}

Result<std::unique_ptr<Listener>> Listener::Open(const std::string& bind, uint16_t port) try {
  return ListenOnAny(bind, port);
} catch (const boost::system::system_error& error) {
  return NoDescriptors(error);
}

}  // namespace mprud::setup
