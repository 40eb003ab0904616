// Stands between a client and a server on loopback, and harms what the client sends. The server
// answers directly.

#ifndef MPRUD_TESTS_API_RELAY_H_
#define MPRUD_TESTS_API_RELAY_H_

#include <netinet/in.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "backends/os/descriptor.h"

namespace mprud::api_test {

class Relay {
 public:
  // One datagram in `period` is lost, one doubled and one late. Zero for none.
  Relay(const std::string& server, uint32_t period);
  ~Relay();

  const std::string& address() const { return address_; }
  uint32_t harmed() const { return harmed_; }

  // Bit N is set if a datagram had the DSCP class N since the last call.
  uint32_t TakeClasses() { return classes_.exchange(0); }

 private:
  void Run(uint32_t period);
  std::string Take();
  void Pass(const std::string& datagram);

  os::Descriptor socket_;
  sockaddr_in server_{};
  std::string address_;
  std::atomic<uint32_t> harmed_ = 0;
  std::atomic<uint32_t> classes_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace mprud::api_test

#endif  // MPRUD_TESTS_API_RELAY_H_
