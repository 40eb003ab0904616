#include "tools/setup/pairing.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "backends/os/interfaces.h"
#include "core/wire/format.h"

namespace mprud::setup {
namespace {

using backends::Backend;
using os::Candidate;
using Candidates = std::vector<Candidate>;
using Pairs = std::vector<Pair>;

bool IsIpv4(const Candidate& candidate) { return verbs::Ipv4FromGid(candidate.gid).has_value(); }
bool SameFamily(const Candidate& a, const Candidate& b) { return IsIpv4(a) == IsIpv4(b); }

bool SameSubnet(const Candidate& a, const Candidate& b) {
  return SameFamily(a, b) && os::InSubnet(a.gid, b.gid, std::max(a.prefix_bits, b.prefix_bits));
}

bool Routable(const Candidate& a, const Candidate& b) {
  return SameFamily(a, b) && !os::IsLinkLocal(a.gid) && !os::IsLinkLocal(b.gid);
}

bool Identical(const Candidate& a, const Candidate& b) { return a.gid == b.gid; }

bool Has(const Candidates& list, const verbs::Gid& gid) {
  return std::ranges::find(list, gid, &Candidate::gid) != list.end();
}

std::string List(const Candidates& candidates) {
  std::vector<std::string> texts;
  for (const Candidate& candidate : candidates) texts.push_back(os::FormatGid(candidate.gid));
  return fmt::format("{}", fmt::join(texts, ","));
}

// One side, once the backend is settled.
struct Side {
  Side(const char* its_name, const Offer& offer, Backend backend)
      : name(its_name),
        named(offer.named_addresses),
        candidates(backend == Backend::kUdp ? offer.udp : offer.rdma),
        tcp{.gid = offer.tcp_address} {
    const auto listed = std::ranges::find(candidates, tcp.gid, &Candidate::gid);
    if (listed != candidates.end()) tcp = *listed;
  }

  const char* name;
  bool named;
  Candidates candidates;
  Candidate tcp;
};

class Matcher {
 public:
  Matcher(const Offer& client, const Offer& server, Backend backend)
      : client_("client", client, backend),
        server_("server", server, backend),
        udp_(backend == Backend::kUdp),
        on_loopback_(os::IsLoopback(client.tcp_address) && os::IsLoopback(server.tcp_address)),
        same_host_(on_loopback_ || client.tcp_address == server.tcp_address) {}

  Result<Pairs> Match() const {
    if (!client_.named && !server_.named) return MatchFound();
    Result<Candidates> ours = client_.named ? client_.candidates : FindPartners(server_, client_);
    if (!ours.ok()) return ours.error();
    Result<Candidates> theirs = server_.named ? server_.candidates : FindPartners(client_, server_);
    if (!theirs.ok()) return theirs.error();
    return Zip(*ours, *theirs);
  }

 private:
  enum class Fit : uint8_t { kSubnet, kItself, kTcp, kRouted, kNone };  // Best first.

  // The shorter list starts again.
  Result<Pairs> Zip(const Candidates& ours, const Candidates& theirs) const {
    Pairs pairs;
    for (size_t i = 0; i < std::max(ours.size(), theirs.size()); ++i) {
      const auto& [a, b] =
          pairs.emplace_back(Pair{ours[i % ours.size()], theirs[i % theirs.size()]});
      const bool leaves_host = !same_host_ && (os::IsLoopback(a.gid) || os::IsLoopback(b.gid));
      if (SameFamily(a, b) && !leaves_host) continue;
      return Error{
          Code::kRejected,
          fmt::format("entry {} of --address pairs the client's {} with the server's {}; {}", i + 1,
                      os::FormatGid(a.gid), os::FormatGid(b.gid),
                      leaves_host ? "loopback reaches no other host, so name another"
                                  : "pair IPv4 with IPv4, and IPv6 with IPv6")};
    }
    return pairs;
  }

  Fit Judge(const Candidate& named, const Candidate& found, const Side& namer,
            const Side& finder) const {
    if (!SameFamily(named, found) || os::IsLoopback(named.gid) != os::IsLoopback(found.gid)) {
      return Fit::kNone;
    }
    if (os::IsLoopback(named.gid)) {
      if (!same_host_) return Fit::kNone;
      return Identical(found, finder.tcp) ? Fit::kSubnet : Fit::kRouted;
    }
    if (Has(namer.candidates, found.gid)) {
      return same_host_ && Identical(named, found) ? Fit::kItself : Fit::kNone;
    }
    if (SameSubnet(named, found)) return Fit::kSubnet;
    if (udp_ && Identical(found, finder.tcp)) return Fit::kTcp;
    return Routable(named, found) ? Fit::kRouted : Fit::kNone;
  }

  // For each named address the best fit, and among equals the one that has been used least.
  Result<Candidates> FindPartners(const Side& namer, const Side& finder) const {
    Candidates choices = finder.candidates;
    if (udp_ && !Has(choices, finder.tcp.gid)) choices.push_back(finder.tcp);
    std::vector<size_t> uses(choices.size());
    std::vector<std::optional<size_t>> chosen(namer.candidates.size());
    for (const Fit fit : {Fit::kSubnet, Fit::kItself, Fit::kTcp, Fit::kRouted}) {
      for (size_t i = 0; i < chosen.size(); ++i) {
        if (chosen[i]) continue;
        for (size_t j = 0; j < choices.size(); ++j) {
          if (Judge(namer.candidates[i], choices[j], namer, finder) != fit) continue;
          if (!chosen[i] || uses[j] < uses[*chosen[i]]) chosen[i] = j;
        }
        if (chosen[i]) ++uses[*chosen[i]];
      }
    }
    Candidates partners;
    for (const std::optional<size_t>& index : chosen) {
      if (!index) {
        return Error{Code::kRejected,
                     fmt::format("none of the {}'s addresses ({}) can reach the {}'s {}; name "
                                 "matching addresses on both sides with --address",
                                 finder.name, List(choices), namer.name,
                                 os::FormatGid(namer.candidates[partners.size()].gid))};
      }
      partners.push_back(choices[*index]);
    }
    return partners;
  }

  // Both hosts may have a bridge such as docker0, with the same address and no way between them.
  Candidates Usable(const Side& side, const Side& other, bool even_if_shared) const {
    Candidates usable = side.candidates;
    std::erase_if(usable, [&](const Candidate& candidate) {
      return (os::IsLoopback(candidate.gid) && !on_loopback_) ||
             (!even_if_shared && Has(other.candidates, candidate.gid));
    });
    return usable;
  }

  // Adds, in order, each pair that fits and whose addresses are both still free.
  void AddPairs(bool (*fits)(const Candidate&, const Candidate&), bool even_if_shared,
                Pairs& pairs) const {
    const Candidates theirs = Usable(server_, client_, even_if_shared);
    for (const Candidate& a : Usable(client_, server_, even_if_shared)) {
      for (const Candidate& b : theirs) {
        const auto clashes = [&](const Pair& pair) {
          // IPv6 beside IPv4 would be the same wire twice.
          const bool same_ports = pair.client.port == a.port && pair.server.port == b.port;
          return Identical(pair.client, a) || Identical(pair.server, b) ||
                 (same_ports && !SameFamily(pair.client, a));
        };
        if (fits(a, b) && std::ranges::none_of(pairs, clashes)) pairs.push_back({a, b});
      }
    }
  }

  Result<Pairs> MatchFound() const {
    Pairs pairs;
    if (!udp_ || !on_loopback_) AddPairs(SameSubnet, false, pairs);
    if (!udp_) AddPairs(Routable, false, pairs);
    if (!udp_ && same_host_ && pairs.empty()) AddPairs(Identical, true, pairs);
    // A subnet that both hosts have may be private to each, but these two are known to meet.
    const bool has_tcp_pair = std::ranges::any_of(pairs, [&](const Pair& pair) {
      return pair.client.port == client_.tcp.port || pair.server.port == server_.tcp.port;
    });
    if (udp_ && !has_tcp_pair && SameFamily(client_.tcp, server_.tcp)) {
      pairs.push_back({client_.tcp, server_.tcp});
    }
    if (pairs.size() > wire::kMaxPaths) pairs.resize(wire::kMaxPaths);
    if (!pairs.empty()) return pairs;
    return Error{
        Code::kRejected,
        fmt::format("none of the client's {} addresses ({}) pairs with one of the "
                    "server's ({}); give both hosts routable addresses of one family, or "
                    "name them with --address",
                    udp_ ? "UDP" : "RDMA", List(client_.candidates), List(server_.candidates))};
  }

  Side client_;
  Side server_;
  bool udp_;
  bool on_loopback_;
  bool same_host_;
};

Result<Pairing> PairOn(Backend backend, const Offer& client, const Offer& server,
                       std::string notice = {}) {
  Result<Pairs> pairs = Matcher(client, server, backend).Match();
  if (!pairs.ok()) return pairs.error();
  return Pairing{backend, *std::move(pairs), std::move(notice)};
}

}  // namespace

Result<Pairing> PairUp(const Offer& client, const Offer& server) {
  if (client.rdma.empty() && server.rdma.empty()) return PairOn(Backend::kUdp, client, server);
  const bool may_fall_back =
      !client.named_device && !server.named_device && !client.udp.empty() && !server.udp.empty();
  if (!client.rdma.empty() && !server.rdma.empty()) {
    Result<Pairing> pairing = PairOn(Backend::kRdma, client, server);
    if (pairing.ok() || !may_fall_back) return pairing;
    return PairOn(Backend::kUdp, client, server,
                  "this runs over UDP, as " + pairing.error().message);
  }
  const auto [with, without] =
      client.rdma.empty() ? std::pair("server", "client") : std::pair("client", "server");
  if (may_fall_back) {
    return PairOn(Backend::kUdp, client, server,
                  fmt::format("the {} has no RDMA device, so this runs over UDP", without));
  }
  return Error{Code::kRejected,
               fmt::format("the {} uses RDMA and the {} UDP; give both sides `-d udp`, or both an "
                           "RDMA device",
                           with, without)};
}

uint32_t CountPaths(const Terms& terms, const Pairing& pairing) {
  if (terms.paths != 0) return terms.paths;
  const bool all_spread = std::ranges::all_of(
      pairing.pairs, [](const Pair& pair) { return pair.client.spreads && pair.server.spreads; });
  return backends::DefaultPaths(pairing.pairs.size(), all_spread && terms.samples == 0);
}

}  // namespace mprud::setup
