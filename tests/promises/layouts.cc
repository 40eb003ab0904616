// Prints the bytes of everything that crosses a network, with a value of its own in every field.
// Each line begins with the version that governs it.

#include <cstdio>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/setup/messages.h"
#include "core/wire/message.h"
#include "core/wire/offer.h"
#include "core/wire/report.h"
#include "tools/adapters/fabric/protocol.h"
#include "tools/host/note.h"

namespace mprud {
namespace {

class Printer {
 public:
  Printer(const char* format, uint32_t version) : format_(format), version_(version) {}

  void Bytes(const char* name, std::span<const std::byte> bytes) const {
    std::printf("%s %u %s ", format_, version_, name);
    for (const std::byte byte : bytes) std::printf("%02x", std::to_integer<unsigned>(byte));
    std::printf("\n");
  }
  void Text(const char* name, std::string_view text) const {
    Bytes(name, std::as_bytes(std::span(text)));
  }
  template <typename T>
  void Struct(const char* name, const T& value) const {
    Bytes(name, std::as_bytes(std::span(&value, 1)));
  }
  template <typename... Numbers>
  void List(const char* name, Numbers... numbers) const {
    std::printf("%s %u %s", format_, version_, name);
    (std::printf(" %s", std::to_string(static_cast<uint64_t>(numbers)).c_str()), ...);
    std::printf("\n");
  }

 private:
  const char* format_;
  uint32_t version_;
};

Contact SomeContact() {
  return {
      .address = {.gid = verbs::GidFromIpv4(0x0a010203), .lid = 4}, .port = 5, .shared_queue = 6};
}

void PrintNumbers(const Printer& print) {
  using enum wire::Type;
  print.List("types", kConnect, kAccept, kReject, kSegment, kPiece, kProbe, kReport, kClose, kReset,
             kBundle, kPing);
  using enum wire::Verb;
  print.List("verbs", kSend, kWrite, kRead, kFetchAdd, kCompareSwap);
  print.List("streams", wire::kRequests, wire::kAnswers);
  print.List("rejections", wire::Reject::Reason::kDeclined, wire::Reject::Reason::kOtherVersion);
  print.List("refusals", wire::RefusalFlags(Code::kTruncated), wire::RefusalFlags(Code::kWrongKey),
             wire::RefusalFlags(Code::kOutOfRange), wire::RefusalFlags(Code::kNotAllowed));
  print.List("record-flags", wire::Record::kImmediate, wire::Record::kMore);
  using Summary = wire::Summary;
  print.List("summary-flags", Summary::kLastPart, Summary::kWordsComplete, Summary::kRepeatsLanes,
             Summary::kAllLanes, Summary::kNoWish);
  print.List("lane-flags", wire::LaneState::kMarked, wire::LaneState::kEmpty, wire::Grant::kNoLane);
  print.List("shared-key", wire::kSharedQKey);
  print.List("bounds", wire::kMinMtu, wire::kMaxMtu, wire::kMaxPaths, wire::kMaxPrivateData,
             wire::kMaxRuns, wire::kSegmentWindow, wire::kChunkWindow, wire::kMaxTinyBytes,
             wire::kTailBytes, wire::kFragmentBytes);
  print.List("lanes", wire::LaneCount(1), wire::LaneCount(2), wire::LaneCount(3),
             wire::LaneCount(5));
}

void PrintDatagrams(const Printer& print) {
  const wire::Origin origin{.index = 0xa1, .token = 0xa2, .shared_queue = 0xa3};
  const wire::Terms terms{.first_sequence = 0xb1, .mtu = 0x1b2, .credit = 0xb3};
  print.Struct(
      "header",
      wire::Header{.type = wire::Type::kProbe, .version = 1, .path = 2, .stream = 3, .token = 4});
  print.Struct(
      "connect",
      wire::Connect{.origin = origin, .offer_bytes = 1, .fragment = 2, .round = 3, .nonce = 4});
  print.Bytes("offer", wire::EncodeOffer({.terms = terms,
                                          .paths = 1,
                                          .contacts = {SomeContact()},
                                          .private_data = {std::byte{7}},
                                          .priority = 2}));
  print.Struct("accept", wire::Accept{.origin = origin, .terms = terms});
  print.Struct("reject", wire::Reject{.reason = wire::Reject::Reason::kOtherVersion});
  print.Struct("segment", wire::Segment{.number = 1, .stream_bytes = 2, .front_bytes = 3});
  print.Struct("bundle", wire::Bundle{.number = 1, .first_message = 2});
  print.Struct("piece", wire::Piece{.chunk = 2, .is_back = 1});
  print.Struct("probe", wire::Probe{.origin = origin,
                                    .stamp = 1,
                                    .wish = 2,
                                    .granted = 3,
                                    .completed = 4,
                                    .report_delay_ns = 5,
                                    .report_every = 6,
                                    .reply_path = 7,
                                    .unanswered = 8,
                                    .window = 9,
                                    .wants_all = 10});
  print.Struct("ping", wire::Ping{.origin = origin, .is_answer = 1});
  print.Struct("close", wire::Close{.origin = origin,
                                    .delivered = 1,
                                    .is_final = 2,
                                    .heard_close = 3,
                                    .is_last = 4,
                                    .has_sends = 5});

  std::vector<std::byte> bytes(wire::kLongestRecord);
  const std::byte last{0xee};
  const std::byte* end = wire::PutMessage(
      bytes.data(), {.verb = wire::Verb::kWrite, .flags = wire::Record::kImmediate, .length = 1},
      {.key = 2, .address = 3}, 4, &last);
  print.Bytes("write", {bytes.data(), end});
}

void PrintReport(const Printer& print) {
  wire::ReportWriter report;
  report.Begin({.number = 1,
                .stamp = 2,
                .segments = 3,
                .segment_limit = 4,
                .chunks = 5,
                .granted = 6,
                .delivered = 7,
                .wish = 8,
                .senders = 9,
                .peers = 10,
                .duplicates = 11},
               wire::kMinMtu);
  report.Add(wire::kSegmentWords, wire::Word{.offset = 1, .repeat = 2, .low = 3, .high = 4});
  report.Add(wire::kChunkWords, wire::Word{.offset = 5});
  report.Add(wire::kChunkWords, wire::Word{.offset = 6});
  report.Add(
      wire::kLanes,
      wire::LaneState{.lane = 1, .flags = 2, .fillers = 3, .consumed = 4, .chunk = 5, .stamp = 6});
  report.Add(
      wire::kArrivals,
      wire::Arrival{.type = wire::Type::kPiece, .path = 2, .marked = 1, .name = 3, .stamp = 4});
  report.Add(wire::kGrants, wire::Grant{.chunk = 2,
                                        .slot = 3,
                                        .queue_pair = 4,
                                        .q_key = 5,
                                        .count = 6,
                                        .lane = 7,
                                        .descending = 1});
  report.Finish();
  print.Bytes("report", report.part(0));
}

void PrintExchange(const Printer& print) {
  using enum setup::Kind;
  print.List("kinds", kRefusal, kHello, kWelcome, kProbeContacts, kProbing, kSizes, kEndpoint,
             kConnected);
  print.List("placements", Placement::kAuto, Placement::kReverse, Placement::kScatter,
             Placement::kCopy);
  const setup::Offer offer{
      .rdma = {{.gid = verbs::GidFromIpv4(1), .prefix_bits = 2, .mtu = 3, .port = "mlx5_0:1"}},
      .udp = {{.gid = verbs::GidFromIpv4(4), .prefix_bits = 5, .mtu = 6, .port = "eth0"}},
      .named_device = true,
      .tcp_address = verbs::GidFromIpv4(7)};
  const setup::Terms terms{.command = "copy",
                           .details = "{}",
                           .paths = 3,
                           .placement = Placement::kScatter,
                           .peer_timeout_ns = 4,
                           .samples = 5,
                           .nonce = 6};
  print.Text("hello", setup::Encode(setup::Hello{.terms = terms, .offer = offer}));
  print.Text("welcome", setup::Encode(offer));
  print.Text("probe-contacts",
             setup::Encode(setup::ProbeContacts{
                 {.address = SomeContact().address, .queue_pair = 7, .q_key = 8, .mtu = 9}}));
  print.Text("sizes", setup::Encode(setup::Sizes{256, 0}));
  print.Text("endpoint", setup::Encode(EndpointAddress{.mtu = 7, .contacts = {SomeContact()}}));
}

void PrintNote(const Printer& print) {
  using tool::Figures;
  using tool::Note;
  using enum Note::Kind;
  print.List("note-kinds", kReady, kStop, kEnd, kResult, kFailure);
  print.List("note-offsets", offsetof(Note, key), offsetof(Note, kind), offsetof(Note, verify),
             offsetof(Note, is_last), offsetof(Note, receives), offsetof(Note, region_key),
             offsetof(Note, slots), offsetof(Note, digest), offsetof(Note, figures),
             offsetof(Note, cause), sizeof(Note));
  print.Struct("figures", Figures{.messages_posted = 1,
                                  .messages_confirmed = 2,
                                  .bytes_confirmed = 3,
                                  .bytes_sent = 4,
                                  .duration = Duration(5),
                                  .peak_bytes_per_second = 6,
                                  .messages_received = 7,
                                  .bytes_received = 8,
                                  .bytes_in_place = 9,
                                  .bytes_wrong = 10,
                                  .longest_gap = Duration(11),
                                  .latency = {.samples = 1,
                                              .min = 2,
                                              .max = 3,
                                              .mean = 4,
                                              .deviation = 5,
                                              .p50 = 6,
                                              .p99 = 7,
                                              .p999 = 8}});
}

void PrintProvider(const Printer& print) {
  using enum fabric::Header::Type;
  print.List("types", kWhole, kOffer, kTaken, kCredit, kHold);
  print.List("flags", fabric::Header::kTagged, fabric::Header::kHasData);
  print.List("bounds", fabric::kSlotBytes, fabric::kCreditBytes, fabric::CostOf(0));
  print.List("greeting-offsets", offsetof(fabric::Greeting, to), offsetof(fabric::Greeting, from),
             sizeof(fabric::Greeting));
  print.Struct("header", fabric::Header{.type = kWhole, .flags = 2, .tag = 3, .data = 4});
  print.Struct("offer", fabric::Offer{.ticket = 1, .length = 2, .key = 3});
}

}  // namespace
}  // namespace mprud

int main() {
  const mprud::Printer transport("transport", mprud::wire::kVersion);
  mprud::PrintNumbers(transport);
  mprud::PrintDatagrams(transport);
  mprud::PrintReport(transport);
  const mprud::Printer exchange("set-up", mprud::setup::kVersion);
  mprud::PrintExchange(exchange);
  mprud::PrintNote(exchange);
  mprud::PrintProvider({"libfabric", mprud::fabric::kProtocolVersion});
}
