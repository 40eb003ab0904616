#include "tools/setup/tcp.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/write.hpp>
#include <cerrno>
#include <chrono>
#include <initializer_list>
#include <utility>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/sleep.h"
#include "core/text/text.h"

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

ErrorCode CloseOnExec(int descriptor) {
  if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0) return {};
  return {errno, boost::system::system_category()};
}

bool IsAnyOf(const ErrorCode& error, std::initializer_list<int> causes) {
  return error.category() == boost::system::system_category() &&
         std::ranges::count(causes, error.value()) > 0;
}

// `otherwise` is for what is no shortage on this host, nor a ban.
std::string Explain(const ErrorCode& error, std::string_view otherwise) {
  std::string_view advice = otherwise;
  if (IsAnyOf(error, {EMFILE})) advice = "raise `ulimit -n`";
  if (IsAnyOf(error, {ENFILE})) advice = "raise the sysctl fs.file-max";
  if (IsAnyOf(error, {ENOMEM, ENOBUFS})) advice = "free some memory";
  if (IsAnyOf(error, {EPERM})) advice = "a firewall or security policy of this host forbids it";
  return fmt::format("{}; {}", error.message(), advice);
}

// Runs the operation that was started on `socket`. After `limit` it closes the socket, to end it.
void Finish(asio::io_context& context, tcp::socket& socket, RunningClock& clock, Duration limit,
            const Cancelled& cancelled) {
  const Time until = clock.Now() + limit;
  context.restart();
  while (!context.stopped()) {
    if (ErrorCode ignored; clock.Now() >= until || (cancelled && cancelled())) {
      socket.close(ignored);
    }
    context.run_for(kLongestSleep);
  }
}

ErrorCode OrTimedOut(const ErrorCode& error) {
  return error == asio::error::operation_aborted ? asio::error::timed_out : error;
}

class AsioStream final : public Stream {
 public:
  AsioStream(Context context, tcp::socket socket, const tcp::endpoint& remote)
      : context_(std::move(context)), socket_(std::move(socket)), remote_(GidOf(remote)) {
    socket_.non_blocking(true, failure_);
    if (!failure_) socket_.set_option(tcp::no_delay(true), failure_);
    if (!failure_) failure_ = CloseOnExec(socket_.native_handle());
    if (!failure_) local_ = GidOf(socket_.local_endpoint(failure_));
    if (ErrorCode ignored; failure_) socket_.close(ignored);
  }

  // What came before a write failed is still read, since it may be a refusal.
  std::optional<size_t> Read(std::span<char> out) override {
    ErrorCode error;
    const size_t count = socket_.read_some(asio::buffer(out.data(), out.size()), error);
    if (!error || (error == asio::error::would_block && !failure_)) return count;
    if (error != asio::error::eof) Record(error);
    return std::nullopt;
  }

  void Write(std::string_view bytes) override {
    asio::async_write(socket_, asio::buffer(bytes.data(), bytes.size()),
                      [this](const ErrorCode& error, size_t) { Record(OrTimedOut(error)); });
    RunningClock clock;
    Finish(*context_, socket_, clock, kWriteTime, nullptr);
  }

  void EndWriting() override {
    ErrorCode error;
    socket_.shutdown(tcp::socket::shutdown_send, error);
    Record(error);
  }

  std::error_code failure() const override { return {failure_.value(), std::system_category()}; }
  int descriptor() override { return socket_.native_handle(); }
  const verbs::Gid& local() const override { return local_; }
  const verbs::Gid& remote() const override { return remote_; }

 private:
  void Record(const ErrorCode& error) {
    if (!failure_) failure_ = error;
  }

  Context context_;
  tcp::socket socket_;
  ErrorCode failure_;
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
    if (!error) error = CloseOnExec(acceptor_.native_handle());
    if (error) return error;
    address_ = GidOf(endpoint);
    port_ = acceptor_.local_endpoint(error).port();
    return error;
  }

  Result<std::unique_ptr<Stream>> Accept() override {
    ErrorCode error;
    tcp::socket socket(*context_);
    tcp::endpoint remote;
    acceptor_.accept(socket, remote, error);
    if (!error) return {std::make_unique<AsioStream>(context_, std::move(socket), remote)};
    // Linux reports here what has befallen a caller that waited.
    if (IsAnyOf(error, {EAGAIN, EINTR, ECONNABORTED, ECONNRESET, ETIMEDOUT, EPROTO, ENOPROTOOPT,
                        EOPNOTSUPP, ENETDOWN, ENETUNREACH, ENONET, EHOSTDOWN, EHOSTUNREACH})) {
      return {nullptr};
    }
    return Error{Code::kExhausted,
                 "cannot take a client: " + Explain(error, "start the server again")};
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
  const char* advice = has_port ? "give the port with -p" : "check it, or give an IP address";
  return Error{Code::kNotConnected,
               fmt::format("cannot find the host {}: {}", Quote(host),
                           Explain(error ? error : asio::error::host_not_found, advice))};
}

ErrorCode Connect(asio::io_context& context, tcp::socket& socket, const tcp::endpoint& endpoint,
                  RunningClock& clock, const Cancelled& cancelled) {
  ErrorCode error;
  socket.async_connect(endpoint, [&error](const ErrorCode& result) { error = result; });
  Finish(context, socket, clock, kConnectTime, cancelled);
  // A socket that dials a free port of its own host can be given that very port, and meet itself.
  if (!error && socket.local_endpoint(error) == endpoint) return asio::error::connection_refused;
  return OrTimedOut(error);
}

Result<std::unique_ptr<Stream>> DialAny(const std::string& host, uint16_t port, Duration patience,
                                        const Cancelled& cancelled) {
  const auto context = std::make_shared<asio::io_context>();
  const auto endpoints = Resolve(*context, host, port);
  if (!endpoints.ok()) return endpoints.error();
  RunningClock clock;
  ErrorCode error;
  bool refused = false;
  do {
    refused = false;
    for (const tcp::endpoint& endpoint : *endpoints) {
      tcp::socket socket(*context);
      error = Connect(*context, socket, endpoint, clock, cancelled);
      if (cancelled && cancelled()) return Cancellation();
      if (!error) return {std::make_unique<AsioStream>(context, std::move(socket), endpoint)};
      refused |= error == asio::error::connection_refused;
    }
    if (refused) os::SleepOn({}, os::Now() + kLongestSleep);
  } while (refused && clock.Elapsed() < patience);
  return Error{Code::kNotConnected,
               fmt::format("cannot connect to {} port {}: {}", host, port,
                           refused ? "connection refused; start the server there first, with the "
                                     "same -p"
                                   : Explain(error,
                                             "check the address, the route, and that no firewall "
                                             "blocks this TCP port"))};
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
  return Error{
      is_foreign ? Code::kInvalidArgument : Code::kDeviceFailure,
      fmt::format("cannot listen on {}TCP port {}: {}", bind.empty() ? "" : bind + " ", port,
                  Explain(error, is_foreign ? "give --bind an address of this host"
                                            : "choose another port with -p"))};
}

// Asio throws when it cannot have the descriptors for its own loop.
Error NoDescriptors(const boost::system::system_error& error) {
  return {Code::kExhausted, "cannot use TCP: " + Explain(error.code(), error.what())};
}

}  // namespace

Result<std::unique_ptr<Stream>> Stream::Dial(const std::string& host, uint16_t port,
                                             Duration patience, const Cancelled& cancelled) try {
  return DialAny(host, port, patience, cancelled);
} catch (const boost::system::system_error& error) {
  return NoDescriptors(error);
}

Result<std::unique_ptr<Listener>> Listener::Open(const std::string& bind, uint16_t port) try {
  return ListenOnAny(bind, port);
} catch (const boost::system::system_error& error) {
  return NoDescriptors(error);
}

}  // namespace mprud::setup
