#include "tools/setup/messages.h"

#include <fmt/core.h>

#include <chrono>

#include "backends/os/interfaces.h"
#include "core/text/text.h"
#include "core/wire/format.h"
#include "tools/setup/codec.h"

namespace mprud::setup {

// The codec finds these by its own namespace.

template <typename Codec>
void Fields(Codec& codec, verbs::Address& address) {
  codec(address.gid, address.lid);
}

template <typename Codec>
void Fields(Codec& codec, os::Candidate& candidate) {
  codec(candidate.gid, candidate.prefix_bits, candidate.mtu, candidate.port, candidate.spreads);
}

template <typename Codec>
void Fields(Codec& codec, Offer& offer) {
  codec(offer.rdma, offer.udp, offer.named_device, offer.named_addresses, offer.tcp_address);
}

template <typename Codec>
void Fields(Codec& codec, Greeting& greeting) {
  codec(greeting.command, greeting.share);
}

template <typename Codec>
void Fields(Codec& codec, Hello& hello) {
  Terms& terms = hello.terms;
  codec(terms.command, terms.details, terms.paths, terms.placement, terms.peer_timeout_ns,
        terms.samples, terms.nonce, hello.offer);
}

template <typename Codec>
void Fields(Codec& codec, ProbeContact& contact) {
  codec(contact.address, contact.queue_pair, contact.q_key, contact.mtu);
}

namespace {

constexpr uint32_t kLastQueuePair = 0xfffffe;  // The next is for multicast.
constexpr Duration kLongestTimeout = std::chrono::hours(24 * 365);

// Keeps the first fault.
class Checker {
 public:
  const std::string& fault() const { return fault_; }

  void Check(const Greeting& greeting) { Name("command", greeting.command); }
  void Check(const Share& /*share*/) {}          // Whoever uses it finds out.
  void Check(const std::string& /*address*/) {}  // Likewise.

  void Check(const Hello& hello) {
    const Terms& terms = hello.terms;
    Name("command", terms.command);
    Range("length of details", terms.details.size(), 0, kMostDetailBytes);
    Range("number of paths", terms.paths, 0, wire::kMaxPaths);
    Range("placement", static_cast<uint8_t>(terms.placement), 0,
          static_cast<uint8_t>(Placement::kCopy));
    Range("peer timeout in ns", terms.peer_timeout_ns, 0, kLongestTimeout.count());
    Range("number of samples", terms.samples, 0, kMostSamples);
    Check(hello.offer);
  }

  void Check(const Offer& offer) {
    if (offer.rdma.empty() && offer.udp.empty()) Fail("an offer with no address");
    for (const auto* list : {&offer.rdma, &offer.udp}) {
      Range("number of addresses", list->size(), 0,
            offer.named_addresses ? wire::kMaxPaths : kMostCandidates);
      for (const os::Candidate& candidate : *list) {
        Check(candidate.gid);
        Range("prefix length", candidate.prefix_bits, 0, 128);
        Range("MTU", candidate.mtu, 0, wire::kMaxMtu);
        Name("port name", candidate.port);
      }
    }
    Check(offer.tcp_address);
  }

  void Check(const ProbeContacts& contacts) {
    for (const ProbeContact& contact : contacts) {
      Check(contact.address.gid);
      Range("queue pair", contact.queue_pair, 2, kLastQueuePair);
      Range("Q_Key", contact.q_key, 0, INT32_MAX);
      Range("MTU", contact.mtu, wire::kMinMtu, wire::kMaxMtu);
    }
  }

  void Check(const Sizes& sizes) {
    for (const uint32_t size : sizes) {
      if (size != 0) Range("datagram size", size, wire::kMinMtu, wire::kMaxMtu);
    }
  }

 private:
  void Fail(const std::string& fault) {
    if (fault_.empty()) fault_ = fault;
  }

  void Check(const verbs::Gid& gid) {
    if (!os::IsUnicast(gid)) Fail(os::FormatGid(gid) + " as its own address");
  }

  void Range(const char* name, uint64_t value, uint64_t least, uint64_t most) {
    if (value >= least && value <= most) return;
    Fail(fmt::format("{} as the {}, which must be from {} to {}", value, name, least, most));
  }

  void Name(const char* name, const std::string& text) {
    if (text.size() <= kMostNameBytes && text == ShowText(text)) return;
    Fail(fmt::format("a {} that is not plain text of up to {} bytes", name, kMostNameBytes));
  }

  std::string fault_;
};

}  // namespace

template <typename Message>
std::string Encode(const Message& message) {
  Writer writer;
  writer(message);
  return writer.Finish();
}

template <typename Message>
Result<Message> Decode(const Channel& channel, std::string_view body) {
  Message message;
  Reader reader(body);
  reader(message);
  if (!reader.Finish()) {
    return channel.Blame(Code::kProtocolError,
                         "sent a frame that cannot be read; run the same release at both ends");
  }
  Checker checker;
  checker.Check(message);
  if (checker.fault().empty()) return message;
  return channel.Blame(Code::kProtocolError, "sent " + checker.fault());
}

template std::string Encode(const Greeting&);
template std::string Encode(const Share&);
template std::string Encode(const Hello&);
template std::string Encode(const Offer&);
template std::string Encode(const ProbeContacts&);
template std::string Encode(const Sizes&);
template std::string Encode(const std::string&);
template Result<Greeting> Decode(const Channel&, std::string_view);
template Result<Share> Decode(const Channel&, std::string_view);
template Result<Hello> Decode(const Channel&, std::string_view);
template Result<Offer> Decode(const Channel&, std::string_view);
template Result<ProbeContacts> Decode(const Channel&, std::string_view);
template Result<Sizes> Decode(const Channel&, std::string_view);
template Result<std::string> Decode(const Channel&, std::string_view);

}  // namespace mprud::setup
