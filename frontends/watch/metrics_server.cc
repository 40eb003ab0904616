#include "frontends/watch/metrics_server.h"

#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <list>
#include <new>
#include <optional>
#include <vector>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/signals.h"
#include "backends/os/socket_address.h"
#include "core/text/text.h"
#include "frontends/watch/log.h"
#include "frontends/watch/per_process.h"

namespace mprud::watch {
namespace {

namespace http = boost::beast::http;

constexpr int kPortsInRange = 64;
constexpr size_t kMostClients = 16;
constexpr size_t kMostRequestBytes = 8192;
constexpr Duration kLongestVisit = std::chrono::seconds(10);
constexpr std::chrono::milliseconds kNapWithoutDescriptors(100);

struct Running {
  std::mutex mutex;
  std::weak_ptr<MetricsServer> server;
};

std::optional<uint16_t> ParsePort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc() || end != text.data() + text.size() || port == 0) return std::nullopt;
  return port;
}

// Zero or an errno.
int Listen(int socket, const os::SocketAddress& address) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return bind(socket, &address.any, address.size()) == 0 && listen(socket, kMostClients) == 0
             ? 0
             : errno;
}

std::string Response(std::string_view status, const std::string& body, bool has_body = true) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      status, body.size(), has_body ? body : "");
}

}  // namespace

struct MetricsServer::Client {
  explicit Client(int listener)
      : socket([listener] {
          return accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        }) {}

  os::UnsharedDescriptor socket;
  Time leaves_at = os::Now() + kLongestVisit;
  std::string request;
  std::string response;  // What is left to send.
};

Result<MetricsAddress> MetricsAddress::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const std::string_view ports = text.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::optional<verbs::Gid> gid =
      os::ParseGid(host.empty() || host == "localhost" ? "127.0.0.1" : host);
  const size_t dash = ports.find('-');
  const std::optional<uint16_t> first = ParsePort(ports.substr(0, dash));
  const std::optional<uint16_t> last =
      dash != std::string_view::npos
          ? ParsePort(ports.substr(dash + 1))
          : static_cast<uint16_t>(std::min(first.value_or(0) + kPortsInRange - 1, UINT16_MAX));
  if (gid && first && last && *first <= *last) return MetricsAddress{*gid, *first, *last};
  return Error{Code::kInvalidArgument,
               fmt::format("MPRUD_METRICS: {} is not a port from 1 to 65535, or a range of them, "
                           "after an optional IP address; write it like 9464, 9464-9471 or "
                           "0.0.0.0:9464",
                           Quote(text))};
}

Result<std::shared_ptr<MetricsServer>> MetricsServer::Share(const MetricsAddress& address) {
  auto& running = PerProcess<Running>();
  const std::lock_guard lock(running.mutex);
  if (std::shared_ptr<MetricsServer> server = running.server.lock()) return server;
  const std::string host = os::FormatGid(address.gid);
  for (int port = address.first_port; port <= address.last_port; ++port) {
    const auto own = os::SocketAddress::Of({address.gid, static_cast<uint16_t>(port)});
    auto listener = std::make_unique<os::UnsharedDescriptor>([&own] {
      return socket(own.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    });
    const int error = listener->valid() ? Listen(listener->get(), own) : listener->error();
    if (error == EADDRINUSE) continue;
    if (error != 0) {
      return Error{Code::kInvalidArgument,
                   fmt::format("MPRUD_METRICS: cannot listen on {} port {}: {}; name an address "
                               "of this host and a port that you may use",
                               host, port, std::strerror(error))};
    }
    auto server = std::make_shared<MetricsServer>(
        std::move(listener),
        fmt::format("http://{}:{}/metrics", own.is_ipv4() ? host : "[" + host + "]", port));
    running.server = server;
    return server;
  }
  return Error{Code::kExhausted,
               fmt::format("MPRUD_METRICS: ports {} to {} of {} are all taken, so this process "
                           "serves no counters; give a wider range",
                           address.first_port, address.last_port, host)};
}

Result<std::shared_ptr<MetricsServer>> MetricsServer::OfVariable() {
  const std::string_view value = ValueOfVariable("MPRUD_METRICS");
  if (value.empty() || Fold(value) == "off") return std::shared_ptr<MetricsServer>();
  const Result<MetricsAddress> address = MetricsAddress::Parse(value);
  if (!address.ok()) return address.error();
  Result<std::shared_ptr<MetricsServer>> server = Share(*address);
  if (server.code() != Code::kExhausted) return server;
  // What other processes hold is no reason to stop a job.
  std::fprintf(stderr, "mprud: warning: %s\n", server.error().message.c_str());
  return std::shared_ptr<MetricsServer>();
}

MetricsServer::MetricsServer(std::unique_ptr<os::UnsharedDescriptor> listener, std::string url)
    : listener_(std::move(listener)), url_(std::move(url)) {
  if (stop_.descriptor() < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
  const os::SignalBlock block;
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "mprud-metrics");
    try {
      Run();
    } catch (const std::bad_alloc&) {
      shutdown(listener_->get(), SHUT_RDWR);  // The program may yet get by.
    }
  });
}

MetricsServer::~MetricsServer() {
  stop_.Ring();
  thread_.join();
}

uint32_t MetricsServer::Add(Source source) {
  const std::lock_guard lock(mutex_);
  sources_[next_number_] = std::move(source);
  return next_number_++;
}

void MetricsServer::Remove(uint32_t number) {
  const std::lock_guard lock(mutex_);
  sources_.erase(number);
}

std::string MetricsServer::Scrape() {
  Exposition exposition;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, source] : sources_) source(exposition);
  return exposition.Format();
}

// A client that stalls holds up no other, and gives way to newer ones.
void MetricsServer::Run() {
  std::list<Client> clients;
  for (;;) {
    std::vector<pollfd> watched{{stop_.descriptor(), POLLIN, 0}, {listener_->get(), POLLIN, 0}};
    for (const Client& client : clients) {
      watched.push_back({client.socket.get(),
                         static_cast<int16_t>(client.response.empty() ? POLLIN : POLLOUT), 0});
    }
    os::SleepOnEvents(watched, clients.empty() ? kNever : clients.front().leaves_at);
    if (watched[0].revents != 0) return;
    clients.remove_if(
        [this](Client& client) { return os::Now() >= client.leaves_at || !Serve(client); });
    if (watched[1].revents == 0) continue;
    if (clients.size() == kMostClients) clients.pop_front();
    if (clients.emplace_back(listener_->get()).socket.valid()) continue;
    clients.pop_back();
    std::this_thread::sleep_for(kNapWithoutDescriptors);
  }
}

// Returns whether there is more to do.
bool MetricsServer::Serve(Client& client) {
  if (client.response.empty()) {
    std::array<char, kMostRequestBytes> bytes{};
    const ssize_t count = recv(client.socket.get(), bytes.data(), bytes.size(), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN;
    client.request.append(bytes.data(), count);
    http::request_parser<http::empty_body> parser;
    parser.header_limit(kMostRequestBytes);
    boost::beast::error_code error;
    parser.put(boost::asio::const_buffer(client.request.data(), client.request.size()), error);
    if (error == http::error::need_more && client.request.size() < kMostRequestBytes) return true;
    const http::verb method = parser.get().method();
    const std::string_view target(parser.get().target().data(), parser.get().target().size());
    if (error) {
      client.response = Response("400 Bad Request", "The request is not HTTP, or is too long.\n");
    } else if ((method == http::verb::get || method == http::verb::head) &&
               target.substr(0, target.find('?')) == "/metrics") {
      client.response = Response("200 OK", Scrape(), method == http::verb::get);
    } else {
      client.response = Response("404 Not Found", "GET /metrics is all that there is.\n");
    }
  }
  const ssize_t sent =
      send(client.socket.get(), client.response.data(), client.response.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN;
  return !client.response.erase(0, sent).empty();
}

}  // namespace mprud::watch
