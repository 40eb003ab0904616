// An endpoint's address as text, with one entry for each contact:
//
//   udp://IP:PORT,...               udp://10.0.0.1:7000,[fd00::1]:7000
//   rdma://GID:LID/PORT/QUEUE,...   rdma://10.0.0.1:0/0/17,[fe80::2]:4/1/18
//
// Over UDP a last entry with the wildcard says that the others are one socket, and so a choice:
//
//   udp://10.0.0.1:7000,10.0.1.1:7000,0.0.0.0:7000

#ifndef MPRUD_FRONTENDS_C_ADDRESS_H_
#define MPRUD_FRONTENDS_C_ADDRESS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/wire/endpoint_address.h"

namespace mprud::library {

enum class Scheme : uint8_t { kRdma, kUdp };

std::string FormatAddress(Scheme scheme, std::span<const Contact> contacts);

// The one that the text begins with, or else UDP.
Scheme SchemeOf(std::string_view text);

using Resolver = std::function<Result<verbs::Gid>(const std::string& host)>;

// An address of another scheme is an error. With a resolver, a host's name may stand for an IP
// address.
Result<std::vector<Contact>> ParseAddress(Scheme scheme, std::string_view text,
                                          const Resolver& resolver = {});

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ADDRESS_H_
