#include "tools/setup/exchange.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <memory>
#include <utility>

#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/random.h"
#include "backends/os/sleep.h"
#include "core/text/text.h"
#include "core/wire/format.h"
#include "frontends/c/address.h"
#include "tools/setup/endpoint.h"
#include "tools/setup/pairing.h"
#include "tools/setup/prober.h"
#include "tools/setup/running_clock.h"

namespace mprud::setup {
namespace {

using backends::Backend;

// Polls a device and the channel together, until this side's work is done and the peer has sent
// its frame. The peer needs our answers until then.
class Duet {
 public:
  Duet(Channel& channel, Kind last, Duration longest_work)
      : channel_(channel), last_(last), limit_(longest_work + channel.patience().step) {}

  Time Now() { return clock_.Now(); }
  bool done() const { return finished_ && peers_frame_.has_value(); }
  bool finished() const { return finished_; }
  const std::string& peers_frame() const { return *peers_frame_; }

  void Finish(std::string_view body = {}) {
    channel_.Send(last_, body);
    finished_ = true;
  }

  // Between turns. While the device is busy it only yields, so that round trips are timed well.
  Status Rest(bool was_busy) {
    constexpr Duration kAlert = std::chrono::microseconds(500);
    constexpr Duration kNap = std::chrono::microseconds(200);
    const Time now = clock_.Now();
    if (was_busy) busy_at_ = now;
    if (!peers_frame_) {
      Result<std::optional<std::string>> frame = channel_.Poll(last_);
      if (!frame.ok()) return frame.error();
      peers_frame_ = *std::move(frame);
    }
    if (done()) return {};
    if (channel_.cancelled()) return Cancellation();
    if (channel_.patience().IsOver(clock_.Elapsed(), limit_)) {
      return channel_.Blame(Code::kPeerTimeout, "did not finish the set-up in time");
    }
    if (now < busy_at_ + kAlert) {
      sched_yield();
    } else {
      os::SleepOn({}, os::Now() + kNap);
    }
    return {};
  }

 private:
  Channel& channel_;
  Kind last_;
  Duration limit_;
  RunningClock clock_;
  Time busy_at_ = clock_.Now();
  bool finished_ = false;
  std::optional<std::string> peers_frame_;
};

template <typename Message>
Result<Message> Swap(Channel& channel, Kind kind, const Message& own) {
  channel.Send(kind, Encode(own));
  return Await<Message>(channel, kind, channel.patience().step);
}

// Datagrams go only to the addresses that were paired. Path i takes contact i mod their number.
template <typename Contacts>
Status CheckContacts(const Channel& channel, const Link& link, const Contacts& contacts) {
  for (size_t i = 0; i < link.paths.size(); ++i) {
    const verbs::Gid& due = link.paths[i].remote.gid;
    const verbs::Gid& given = contacts[i % contacts.size()].address.gid;
    if (given == due) continue;
    return channel.Blame(Code::kProtocolError,
                         fmt::format("gave {} for path {}, which was paired with {}",
                                     os::FormatGid(given), i, os::FormatGid(due)));
  }
  return {};
}

Status CheckCount(const Channel& channel, const Link& link, size_t count) {
  if (count == link.paths.size()) return {};
  return channel.Blame(Code::kProtocolError,
                       fmt::format("spoke of {} paths, not {}", count, link.paths.size()));
}

Offer MakeOffer(const Channel& channel, const Means& means) {
  Offer offer{means.choices.rdma, means.choices.udp, means.choices.named,
              !means.device.addresses.empty(), channel.stream().local()};
  for (std::vector<os::Candidate>* list : {&offer.rdma, &offer.udp}) {
    list->resize(std::min(list->size(), kMostCandidates));
    for (os::Candidate& candidate : *list) {
      candidate.port = ShowText(candidate.port.substr(0, kMostNameBytes));
    }
  }
  return offer;
}

// The fewest addresses that, taken round and round, give each path its own.
std::vector<os::Candidate> ShortestCycle(const std::vector<LinkPath>& paths) {
  const auto repeats_after = [&paths](size_t length) {
    return std::equal(
        paths.begin() + length, paths.end(), paths.begin(),
        [](const LinkPath& a, const LinkPath& b) { return a.local.gid == b.local.gid; });
  };
  std::vector<os::Candidate> cycle;
  do {
    cycle.push_back(paths[cycle.size()].local);
  } while (!repeats_after(cycle.size()));
  return cycle;
}

Link PlanLink(Role role, const Means& means, const Pairing& pairing, uint32_t paths) {
  Link link{.backend = pairing.backend, .notice = means.choices.rdma.empty() ? "" : pairing.notice};
  for (uint32_t path = 0; path < paths; ++path) {
    const auto& [client, server] = pairing.pairs[path % pairing.pairs.size()];
    link.paths.push_back(role == Role::kClient ? LinkPath{client, server}
                                               : LinkPath{server, client});
  }
  const std::vector<os::Candidate> own = ShortestCycle(link.paths);
  link.device = means.device;
  if (link.backend == Backend::kUdp) link.device.name = "udp";
  link.device.addresses.clear();
  for (const os::Candidate& candidate : own) link.device.addresses.push_back(candidate.gid);
  link.device_name = backends::NameDevice(link.backend, own);
  return link;
}

Result<std::unique_ptr<Prober>> StartProber(Channel& channel, const Link& link,
                                            verbs::Device& device, uint32_t mtu, uint32_t samples) {
  std::vector<verbs::Gid> sources;
  sources.reserve(link.paths.size());
  for (const LinkPath& path : link.paths) sources.push_back(path.local.gid);
  auto prober = Prober::Create(device, sources, mtu, DrawSeed());
  if (!prober.ok()) return prober;
  const Result<ProbeContacts> peer = Swap(channel, Kind::kProbeContacts, (*prober)->contacts());
  if (!peer.ok()) return peer.error();
  Status status = CheckCount(channel, link, peer->size());
  if (status.ok()) status = CheckContacts(channel, link, *peer);
  if (status.ok()) {
    status = (*prober)->Aim(*peer,
                            {.powers_of_two = link.backend == Backend::kRdma, .samples = samples});
  }
  if (!status.ok()) return status.error();
  // Address handles can take long, and a peer that is not ready would make paths look dead.
  channel.Send(Kind::kProbing);
  if (const auto ready = channel.Receive(Kind::kProbing); !ready.ok()) return ready.error();
  return prober;
}

// The device is open only meanwhile, since the endpoint opens it anew.
Status Probe(Channel& channel, Link& link, const Means& means, uint32_t samples) {
  constexpr Duration kLongestProbe = std::chrono::seconds(10);
  const auto device = means.open(link.backend, link.device);
  if (!device.ok()) return device.error();
  const auto started =
      StartProber(channel, link, **device, means.mtu.value_or(wire::kMaxMtu), samples);
  if (!started.ok()) return started.error();
  Prober& prober = **started;
  Duet duet(channel, Kind::kSizes, kLongestProbe);
  while (!duet.done()) {
    const bool was_busy = prober.Turn(duet.Now());
    if (prober.done() && !duet.finished()) {
      Sizes sizes;
      for (const ProbeResult& result : prober.results()) {
        link.paths[sizes.size()].out = result;
        sizes.push_back(result.largest);
      }
      duet.Finish(Encode(sizes));
    }
    if (Status status = duet.Rest(was_busy); !status.ok()) return status;
  }
  link.trouble = prober.trouble();
  const Result<Sizes> sizes = Decode<Sizes>(channel, duet.peers_frame());
  if (!sizes.ok()) return sizes.error();
  if (Status status = CheckCount(channel, link, sizes->size()); !status.ok()) return status;
  for (size_t i = 0; i < link.paths.size(); ++i) {
    link.paths[i].largest_in = (*sizes)[i];
    const uint32_t largest = link.paths[i].largest();
    if (largest != 0 && (link.mtu == 0 || largest < link.mtu)) link.mtu = largest;
  }
  if (link.backend == Backend::kRdma) link.mtu = std::bit_floor(link.mtu);
  return {};
}

Result<Link> Explore(Channel& channel, const Means& means, const Hello& hello,
                     const Offer& server) {
  const Result<Pairing> pairing = PairUp(hello.offer, server);
  if (!pairing.ok()) return pairing.error();
  Link link = PlanLink(channel.role(), means, *pairing, CountPaths(hello.terms, *pairing));
  link.named_addresses = hello.offer.named_addresses || server.named_addresses;
  const Offer& peers = channel.role() == Role::kClient ? server : hello.offer;
  link.is_direct = peers.tcp_address == channel.stream().remote();
  const Status status = Probe(channel, link, means, hello.terms.samples);
  if (!status.ok()) return status.error();
  return link;
}

// Takes only the request that bears the nonce.
Status OnRequest(mprud_endpoint* endpoint, mprud_queue* queue, const mprud_event& request,
                 uint64_t nonce, mprud_connection& connection) {
  if (connection != 0 || request.length != sizeof nonce ||
      std::memcmp(request.data, &nonce, sizeof nonce) != 0) {
    mprud_reject(endpoint, request.connection, nullptr, 0);
    return {};
  }
  connection = request.connection;
  return StatusOfCall(mprud_accept(queue, connection, nullptr));
}

}  // namespace

uint64_t DrawSeed() { return os::DrawSecret(); }

Result<Link> Call(Channel& channel, const Means& means, const Terms& terms) {
  const Hello hello{terms, MakeOffer(channel, means)};
  channel.Send(Kind::kHello, Encode(hello));
  const Result<Offer> server = Await<Offer>(channel, Kind::kWelcome, channel.patience().answer());
  if (!server.ok()) return server.error();
  return Explore(channel, means, hello, *server);
}

Result<Link> Answer(Channel& channel, const Means& means, const Hello& hello) {
  const Offer offer = MakeOffer(channel, means);
  channel.Send(Kind::kWelcome, Encode(offer));
  return Explore(channel, means, hello, offer);
}

std::string AdviseOnDeadPath(Backend backend) {
  return backend == Backend::kUdp
             ? "check the routes, and that firewalls let UDP reach both hosts on the number of the "
               "TCP port; or name other addresses with --address"
             : "check the links and routes, and that firewalls let UDP port 4791 reach both hosts; "
               "or name other addresses with --address, or use `-d udp`";
}

Status RequireLivePath(const Link& link) {
  if (link.mtu != 0) return {};
  std::vector<std::string> pairs;
  for (const LinkPath& path : link.paths) {
    const std::string pair =
        os::FormatGid(path.local.gid) + " to " + os::FormatGid(path.remote.gid);
    if (std::ranges::count(pairs, pair) == 0) pairs.push_back(pair);
  }
  return Error{Code::kPeerTimeout,
               fmt::format("no datagram crossed any path and back on {} ({}); {}", link.device_name,
                           fmt::join(pairs, ", "),
                           link.trouble.empty() ? AdviseOnDeadPath(link.backend) : link.trouble)};
}

Result<std::string> SwapAddresses(Channel& channel, const Link& link, const std::string& own) {
  Result<std::string> peer = Swap(channel, Kind::kEndpoint, own);
  if (!peer.ok()) return peer;
  const auto contacts = library::ParseAddress(library::SchemeOf(own), *peer);
  // A choice would make the endpoint try entries that were never paired.
  if (!contacts.ok() || verbs::IsWildcard(contacts->back().address.gid)) {
    return channel.Blame(Code::kProtocolError, "gave " + Quote(*peer) + " as its address");
  }
  const Status status = CheckContacts(channel, link, *contacts);
  if (!status.ok()) return status.error();
  return peer;
}

Result<mprud_connection> Join(Channel& channel, const Link& link, mprud_endpoint* endpoint,
                              mprud_queue* queue, uint64_t nonce) {
  const Result<std::string> peer = SwapAddresses(channel, link, mprud_endpoint_address(endpoint));
  if (!peer.ok()) return peer.error();
  const mprud_connection_options options{
      .struct_size = sizeof options, .private_data = &nonce, .private_length = sizeof nonce};
  mprud_connection connection = 0;
  Status status = StatusOfCall(channel.role() == Role::kClient
                                   ? mprud_connect(queue, peer->c_str(), &options, &connection)
                                   : mprud_listen(queue));
  for (Duet duet(channel, Kind::kConnected, {}); status.ok() && !duet.done();) {
    // Events that follow MPRUD_CONNECTED are the caller's.
    mprud_event event{};
    const int count = mprud_poll(queue, &event, duet.finished() ? 0 : 1, 0);
    const bool is_ours = count > 0 && event.connection == connection;
    status = StatusOfCall(count);
    if (event.kind == MPRUD_CONNECT_REQUEST) {
      status = OnRequest(endpoint, queue, event, nonce, connection);
    } else if (is_ours && event.kind == MPRUD_CONNECTED) {
      duet.Finish();
    } else if (is_ours) {
      status = Error{CodeOf(event), fmt::format("cannot connect over {}: {}; `mprud doctor` probes "
                                                "the paths",
                                                link.device_name, Describe(CodeOf(event)))};
    }
    if (status.ok()) status = duet.Rest(count > 0);
  }
  if (!status.ok()) return status.error();
  return connection;
}

}  // namespace mprud::setup
