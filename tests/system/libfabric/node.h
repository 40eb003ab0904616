// One libfabric endpoint with a domain of its own, over UDP on loopback. It reaches the provider as
// any program does: libfabric loads libmprud-fi.so.

#ifndef MPRUD_TESTS_SYSTEM_LIBFABRIC_NODE_H_
#define MPRUD_TESTS_SYSTEM_LIBFABRIC_NODE_H_

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "frontends/libfabric/name.h"

namespace mprud::fabric::testing {

using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;
using Adjust = std::function<void(fi_info& hints)>;

inline constexpr uint64_t kAnyTag = ~uint64_t{0};  // As a mask.

// What fi_getinfo() answers to the usual hints once they are adjusted. Null for -FI_ENODATA.
Info Ask(const Adjust& adjust = {}, uint32_t version = FI_VERSION(1, 17));

// A completion, whether it told of success or of an error.
struct Outcome : fi_cq_err_entry {
  fi_addr_t source = FI_ADDR_NOTAVAIL;
};

// Different for each seed, and with no short period.
std::string Pattern(size_t length, uint64_t seed = 0);

inline void* Context(uintptr_t number) { return reinterpret_cast<void*>(number); }

// Whatever goes wrong in here throws, which fails the test.
class Node {
 public:
  explicit Node(const Adjust& adjust = {}, uint64_t binding_flags = 0);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Name name() const;

  // The other's address in this one's vector.
  fi_addr_t Meet(const Name& other);
  fi_addr_t Meet(const Node& other) { return Meet(other.name()); }

  // Repeats the call while it answers -FI_EAGAIN.
  void Post(const std::function<ssize_t()>& call);

  // Both are tagged. What is sent is a copy, so a test need not wait for its completion.
  void Send(fi_addr_t to, const std::string& bytes, uint64_t tag, void* context = nullptr);
  void Receive(std::string& buffer, uint64_t tag, uint64_t ignore = 0,
               fi_addr_t from = FI_ADDR_UNSPEC, void* context = nullptr);

  // Waits for the next completion.
  Outcome Next();

  // Those that there are now.
  std::deque<Outcome> Drain();

  // It is closed with the node, or by Close().
  fid_mr* Register(std::string& bytes, uint64_t access, uint64_t key = 0);
  void Close(fid_mr* region);

  void CloseEndpoint();

  // Replaces the endpoint with one that `bind` gives its queues and counters.
  void Reopen(const std::function<void()>& bind, const Adjust& adjust = {});

  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;
  fid_ep* ep = nullptr;

 private:
  bool Read(Outcome& outcome, int timeout_ms) const;

  std::vector<fid_mr*> regions_;
  std::deque<std::string> sent_;
};

// Makes the call until that has been refused for a while, or has succeeded `most` times.
size_t Flood(size_t most, const std::function<ssize_t(size_t)>& call);

// The line that a new node leaves in MPRUD_COUNTERS after this use, and a number in it.
std::string CountersOf(const std::function<void(Node& node)>& use);
uint64_t Counter(const std::string& line, const std::string& name);

}  // namespace mprud::fabric::testing

#endif  // MPRUD_TESTS_SYSTEM_LIBFABRIC_NODE_H_
