// MPRUD_METRICS: serves the counters of all the endpoints of a process to Prometheus, over HTTP.
//
// The ranks on a host all get the same variable, so each takes the first free port of a range. The
// server has a thread of its own, and lives for as long as anything holds it.

#ifndef MPRUD_FRONTENDS_WATCH_METRICS_SERVER_H_
#define MPRUD_FRONTENDS_WATCH_METRICS_SERVER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "backends/os/fork.h"
#include "backends/os/sleep.h"
#include "core/base/result.h"
#include "core/verbs/address.h"
#include "frontends/watch/exposition.h"

namespace mprud::watch {

struct MetricsAddress {
  // "9464", "9464-9471", "10.0.0.1:9464" or "[::]:9464". An error names the variable.
  static Result<MetricsAddress> Parse(std::string_view text);

  verbs::Gid gid;
  uint16_t first_port;
  uint16_t last_port;
};

class MetricsServer {
 public:
  using Source = std::function<void(Exposition&)>;

  // That of this process, which is started if there is none. kExhausted if every port is taken.
  static Result<std::shared_ptr<MetricsServer>> Share(const MetricsAddress& address);

  // The one that MPRUD_METRICS asks for, or null. If every port is taken it only warns.
  static Result<std::shared_ptr<MetricsServer>> OfVariable();

  MetricsServer(std::unique_ptr<os::UnsharedDescriptor> listener, std::string url);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  const std::string& url() const { return url_; }

  // The server's thread calls it at each scrape, until Remove() returns. Returns its number, which
  // counts the sources of this server.
  uint32_t Add(Source source);
  void Remove(uint32_t number);

 private:
  struct Client;

  void Run();
  bool Serve(Client& client);
  std::string Scrape();

  std::unique_ptr<os::UnsharedDescriptor> listener_;
  std::string url_;
  os::Bell stop_;
  std::mutex mutex_;
  std::map<uint32_t, Source> sources_;
  uint32_t next_number_ = 0;
  std::thread thread_;
};

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_METRICS_SERVER_H_
