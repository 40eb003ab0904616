#include "sim/fabric/capture.h"

#include <ns3/crc32.h>
#include <ns3/pcap-file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <span>
#include <system_error>
#include <utility>

#include "core/verbs/address.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kLinkTypeEthernet = 1;
constexpr size_t kEthernetBytes = 14;
constexpr size_t kIpv4Bytes = 20;
constexpr size_t kUdpBytes = 8;
constexpr size_t kBthBytes = 12;
constexpr size_t kIcrcBytes = 4;

void Put(std::vector<uint8_t>& frame, uint64_t value, size_t bytes) {
  while (bytes-- > 0) frame.push_back(static_cast<uint8_t>(value >> 8 * bytes));
}

void Put(std::vector<uint8_t>& frame, std::span<const std::byte> bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  frame.insert(frame.end(), data, data + bytes.size());
}

void PutEthernetAndIpv4(std::vector<uint8_t>& frame, const Packet& packet) {
  constexpr uint64_t kLocalMac = uint64_t{0x02} << 40;
  constexpr uint16_t kEtherTypeIpv4 = 0x0800;
  Put(frame, kLocalMac | packet.destination_ipv4, 6);
  Put(frame, kLocalMac | packet.source_ipv4, 6);
  Put(frame, kEtherTypeIpv4, 2);

  // WriteGrh() reckons with UD's headers, so it is given the UD payload of the same length.
  const size_t payload = packet.wire_bytes() - kRoceBytes - kUdExtensionBytes;
  std::array<std::byte, verbs::kGrhBytes> grh{};
  verbs::WriteGrh({.source = verbs::GidFromIpv4(packet.source_ipv4),
                   .destination = verbs::GidFromIpv4(packet.destination_ipv4),
                   .traffic_class = packet.datagram.traffic_class},
                  static_cast<uint32_t>(payload), grh);
  Put(frame, std::span(grh).last(kIpv4Bytes));
}

void PutUdpAndTransport(std::vector<uint8_t>& frame, const Packet& packet) {
  constexpr uint16_t kRoceV2Port = 4791;
  constexpr uint8_t kUdSendWithImmediate = 0x65;
  constexpr uint16_t kDefaultPartition = 0xffff;
  constexpr uint32_t kLow24Bits = 0xffffff;
  const Datagram& datagram = packet.datagram;
  const size_t pad = (4 - datagram.size() % 4) % 4;

  Put(frame, packet.udp_source_port, 2);
  Put(frame, kRoceV2Port, 2);
  Put(frame, kUdpBytes + kBthBytes + packet.extension_bytes() + datagram.size() + pad + kIcrcBytes,
      2);
  Put(frame, 0, 2);  // RoCEv2 leaves the UDP checksum out.

  Put(frame, datagram.rc ? datagram.rc->opcode : kUdSendWithImmediate, 1);
  Put(frame, pad << 4, 1);
  Put(frame, kDefaultPartition, 2);
  Put(frame, datagram.destination_queue_pair & kLow24Bits, 4);
  Put(frame, datagram.rc && datagram.rc->ack_request ? 0x80 : 0, 1);
  Put(frame, datagram.sequence, 3);

  if (datagram.rc) {
    Put(frame, std::span(datagram.rc->extension).first(datagram.rc->extension_bytes));
  } else {
    Put(frame, datagram.q_key, 4);
    Put(frame, datagram.source_queue_pair, 4);
    Put(frame, datagram.immediate, 4);
  }
  Put(frame, datagram.payload);
  frame.resize(frame.size() + datagram.hollow_bytes);
  Put(frame, 0, pad);
}

// The ICRC covers ones in place of InfiniBand's local header and of each field that a switch may
// change: the type of service, the TTL, both checksums, and the BTH's congestion bits.
uint32_t Icrc(const std::vector<uint8_t>& frame, std::vector<uint8_t>& masked) {
  constexpr size_t kLocalHeaderBytes = 8;
  constexpr std::array<size_t, 7> kVariantBytes = {
      1, 8, 10, 11, kIpv4Bytes + 6, kIpv4Bytes + 7, kIpv4Bytes + kUdpBytes + 4};
  masked.assign(frame.begin() + (kEthernetBytes - kLocalHeaderBytes), frame.end());
  std::fill_n(masked.begin(), kLocalHeaderBytes, 0xff);
  for (const size_t offset : kVariantBytes) masked[kLocalHeaderBytes + offset] = 0xff;
  return ns3::CRC32Calculate(masked.data(), static_cast<int>(masked.size()));
}

}  // namespace

Capture::Capture(std::string path)
    : path_(std::move(path)), file_(std::make_unique<ns3::PcapFile>()) {
  file_->Open(path_, std::ios::out);
  CheckFile();
  if (!status_.ok()) return;
  file_->Init(kLinkTypeEthernet, ns3::PcapFile::SNAPLEN_DEFAULT, ns3::PcapFile::ZONE_DEFAULT,
              /*swapMode=*/false, /*nanosecMode=*/true);
}

Capture::~Capture() = default;

void Capture::Write(Duration time, const Packet& packet) {
  if (!status_.ok()) return;
  frame_.clear();
  PutEthernetAndIpv4(frame_, packet);
  PutUdpAndTransport(frame_, packet);
  const uint32_t icrc = Icrc(frame_, masked_) ^ uint32_t { packet.datagram.corrupt };
  for (size_t i = 0; i < kIcrcBytes; ++i) Put(frame_, icrc >> 8 * i, 1);  // Low byte first.

  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  file_->Write(static_cast<uint32_t>(seconds.count()),
               static_cast<uint32_t>((time - seconds).count()), frame_.data(),
               static_cast<uint32_t>(frame_.size()));
  CheckFile();
}

void Capture::Close() {
  file_->Close();
  CheckFile();
}

void Capture::CheckFile() {
  if (!status_.ok() || !file_->Fail()) return;
  const std::string cause = std::generic_category().message(errno);
  status_ = Error{Code::kInvalidArgument,
                  "cannot write the capture file '" + path_ + "': " + cause +
                      "; name a file in a folder that exists, is writable and has room"};
}

}  // namespace mprud::sim
