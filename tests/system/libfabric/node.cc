#include "tests/system/libfabric/node.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>

namespace mprud::fabric::testing {
namespace {

constexpr int kPatienceMs = 60'000;

void Must(ssize_t result, const char* what) {
  if (result >= 0) return;
  throw std::runtime_error(std::string(what) + ": " + fi_strerror(static_cast<int>(-result)));
}

}  // namespace

Info Ask(const Adjust& adjust, uint32_t version) {
  setenv("FI_PROVIDER_PATH", "tools", 0);
  setenv("FI_PROVIDER", "mprud", 1);
  setenv("MPRUD_DEVICE", "udp", 0);
  setenv("MPRUD_ADDRESS", "127.0.0.1", 0);
  // A starved machine must not pass for a dead peer.
  setenv("FI_MPRUD_PEER_TIMEOUT_MS", "30000", 0);

  const Info hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | FI_SOURCE;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = FI_MR_ALLOCATED;
  if (adjust) adjust(*hints);
  fi_info* info = nullptr;
  const int result = fi_getinfo(version, nullptr, nullptr, 0, hints.get(), &info);
  if (result != -FI_ENODATA) Must(result, "fi_getinfo");
  return {info, fi_freeinfo};
}

std::string Pattern(size_t length, uint64_t seed) {
  std::string bytes(length + sizeof seed, 0);
  char* const data = bytes.data();
  for (size_t at = 0; at < length; at += sizeof seed) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    std::memcpy(data + at, &seed, sizeof seed);
  }
  bytes.resize(length);
  return bytes;
}

size_t Flood(size_t most, const std::function<ssize_t(size_t)>& call) {
  size_t count = 0;
  for (int refusals = 0; count < most && refusals < 300;) {
    const ssize_t result = call(count);
    if (result == 0) {
      ++count;
      refusals = 0;
    } else {
      EXPECT_EQ(result, -FI_EAGAIN);
      ++refusals;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return count;
}

Node::Node(const Adjust& adjust, uint64_t binding_flags) {
  const Info info = Ask(adjust);
  Must(info != nullptr ? 0 : -FI_ENODATA, "fi_getinfo");
  Must(fi_fabric(info->fabric_attr, &fabric, nullptr), "fi_fabric");
  Must(fi_domain(fabric, info.get(), &domain, nullptr), "fi_domain");
  fi_av_attr table = {.type = FI_AV_TABLE};
  Must(fi_av_open(domain, &table, &av, nullptr), "fi_av_open");
  fi_cq_attr queue = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC};
  Must(fi_cq_open(domain, &queue, &cq, nullptr), "fi_cq_open");
  Must(fi_endpoint(domain, info.get(), &ep, nullptr), "fi_endpoint");
  Must(fi_ep_bind(ep, &av->fid, 0), "fi_ep_bind");
  Must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV | binding_flags), "fi_ep_bind");
  Must(fi_enable(ep), "fi_enable");
}

Node::~Node() {
  CloseEndpoint();
  while (!regions_.empty()) Close(regions_.back());
  for (fid_t handle : {&cq->fid, &av->fid, &domain->fid, &fabric->fid}) {
    EXPECT_EQ(fi_close(handle), 0);
  }
}

void Node::CloseEndpoint() {
  if (ep == nullptr) return;
  EXPECT_EQ(fi_close(&ep->fid), 0);
  ep = nullptr;
}

void Node::Reopen(const std::function<void()>& bind, const Adjust& adjust) {
  CloseEndpoint();
  Must(fi_endpoint(domain, Ask(adjust).get(), &ep, nullptr), "fi_endpoint");
  Must(fi_ep_bind(ep, &av->fid, 0), "fi_ep_bind");
  bind();
  Must(fi_enable(ep), "fi_enable");
}

Name Node::name() const {
  Name own;
  size_t length = sizeof own;
  Must(fi_getname(&ep->fid, &own, &length), "fi_getname");
  return own;
}

// NOLINTNEXTLINE(readability-make-member-function-const): the vector changes.
fi_addr_t Node::Meet(const Name& other) {
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  Must(fi_av_insert(av, &other, 1, &address, 0, nullptr) == 1 ? 0 : -FI_EINVAL, "fi_av_insert");
  return address;
}

void Node::Post(const std::function<ssize_t()>& call) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kPatienceMs);
  ssize_t result = call();
  for (; result == -FI_EAGAIN && std::chrono::steady_clock::now() < deadline; result = call()) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  Must(result, "a transfer call");
}

void Node::Send(fi_addr_t to, const std::string& bytes, uint64_t tag, void* context) {
  const std::string& copy = sent_.emplace_back(bytes);
  Post([&] { return fi_tsend(ep, copy.data(), copy.size(), nullptr, to, tag, context); });
}

void Node::Receive(std::string& buffer, uint64_t tag, uint64_t ignore, fi_addr_t from,
                   void* context) {
  Post([&] {
    return fi_trecv(ep, buffer.data(), buffer.size(), nullptr, from, tag, ignore, context);
  });
}

bool Node::Read(Outcome& outcome, int timeout_ms) const {
  outcome = {};
  const ssize_t result = fi_cq_sreadfrom(cq, &outcome, 1, &outcome.source, nullptr, timeout_ms);
  if (result == -FI_EAGAIN) return false;
  Must(result == -FI_EAVAIL ? fi_cq_readerr(cq, &outcome, 0) : result, "reading the queue");
  return true;
}

Outcome Node::Next() {
  Outcome outcome;
  Must(Read(outcome, kPatienceMs) ? 0 : -FI_ETIMEDOUT, "waiting for a completion");
  return outcome;
}

std::deque<Outcome> Node::Drain() {
  std::deque<Outcome> outcomes;
  for (Outcome outcome; Read(outcome, 0);) outcomes.push_back(outcome);
  return outcomes;
}

fid_mr* Node::Register(std::string& bytes, uint64_t access, uint64_t key) {
  fid_mr* region = nullptr;
  Must(fi_mr_reg(domain, bytes.data(), bytes.size(), access, 0, key, 0, &region, nullptr),
       "fi_mr_reg");
  return regions_.emplace_back(region);
}

void Node::Close(fid_mr* region) {
  std::erase(regions_, region);
  EXPECT_EQ(fi_close(&region->fid), 0);
}

std::string CountersOf(const std::function<void(Node& node)>& use) {
  const std::string path = ::testing::TempDir() + "/counters";
  std::filesystem::remove(path);
  {
    Node node;
    use(node);
    setenv("MPRUD_COUNTERS", path.c_str(), 1);
  }
  unsetenv("MPRUD_COUNTERS");
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

uint64_t Counter(const std::string& line, const std::string& name) {
  return std::stoull(line.substr(line.find(name) + name.size() + 2));
}

}  // namespace mprud::fabric::testing
