// What the provider offers, and fi_getinfo(): the offer, fitted to a program's hints.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_INFO_H_
#define MPRUD_FRONTENDS_LIBFABRIC_INFO_H_

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace mprud::fabric {

// The size of a queue, unless the program asks for more. Programs allocate by what they are told.
inline constexpr size_t kQueueSize = 16384;

// What an endpoint really takes of open sends, of receives, and of messages that wait for one.
inline constexpr size_t kMaxOpen = size_t{1} << 23;

inline constexpr size_t kMaxMessage = size_t{1} << 48;
inline constexpr size_t kMaxEndpoints = 65535;
inline constexpr size_t kDefaultUnexpectedBytes = size_t{16} << 20;

inline constexpr uint64_t kCompletionLevels =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;

fi_provider& Provider();

// Of an endpoint with these. An injected write has to fit one slot.
size_t InjectSize(uint64_t caps);

// For an endpoint that has met kMaxOpen.
std::string DescribeLimit(std::string_view what);

int GetInfo(uint32_t version, const char* node, const char* service, uint64_t flags,
            const fi_info* hints, fi_info** info);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_INFO_H_
