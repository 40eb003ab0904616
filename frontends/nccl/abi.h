// The tables through which NCCL calls a network plugin, versions 8 to 12. NCCL installs no header
// for them. Runs of fields that versions share are structs here, which leaves the layout the same.

#ifndef MPRUD_FRONTENDS_NCCL_ABI_H_
#define MPRUD_FRONTENDS_NCCL_ABI_H_

#include <cstddef>
#include <cstdint>

namespace mprud::nccl {

enum class Outcome : int {
  kSuccess = 0,
  kSystemError = 2,
  kInternalError = 3,
  kInvalidArgument = 4,
  kInvalidUsage = 5,
  kRemoteError = 6,
};

// NOLINTNEXTLINE(google-runtime-int)
using Logger = void (*)(int level, unsigned long subsystems, const char* file, int line,
                        const char* format, ...);
inline constexpr int kLogWarning = 2;
inline constexpr int kLogInfo = 3;
inline constexpr unsigned kLogInit = 0x1;
inline constexpr unsigned kLogNet = 0x10;

inline constexpr size_t kHandleBytes = 128;
inline constexpr size_t kRequestsOfComm = 32;  // For a sender, times the size of a group.
inline constexpr size_t kMostInGroup = 8;

// Kinds of memory.
inline constexpr int kHostMemory = 1;
inline constexpr int kGpuMemory = 2;
inline constexpr int kDmaBufMemory = 4;  // Only among those that a device offers.

// From version 9, what `*request` holds on entry to irecv if the protocol is LL or LL128.
inline constexpr uintptr_t kPolledReceive = 1;

struct CommConfig {
  int traffic_class = -1;  // Not set.
};

struct Identity {
  const char* name;
  const char* pci_path;
  uint64_t guid;
  int memory_kinds;
  int registration_is_global;
};

struct Abilities {
  int megabits_per_second;
  int port;
  float latency_us;
  int max_comms;
  int max_receives;
  int offload_kind;
  int offload_version;
};

struct Properties8 {
  Identity identity;
  Abilities abilities;
};

template <size_t kMostMembers>
struct PropertiesSince9 {
  Identity identity;
  int forces_flush;
  Abilities abilities;
  int member_count;
  int members[kMostMembers];
  size_t max_message_bytes;
  size_t max_collective_bytes;
};

using Properties9 = PropertiesSince9<4>;

struct Properties11 {
  PropertiesSince9<4> common;
  int max_multi_requests;
};

struct Properties12 {
  PropertiesSince9<8> common;
  int max_multi_requests;
  int16_t rail;
  int16_t plane;
};

template <typename Properties>
struct DeviceCalls {
  Outcome (*count)(int* count);
  Outcome (*describe)(int device, Properties* properties);
};

struct MemoryCalls {
  Outcome (*add)(void* comm, void* data, size_t size, int kind, void** registration);
  Outcome (*add_dma_buf)(void* comm, void* data, size_t size, int kind, uint64_t offset,
                         int descriptor, void** registration);
  Outcome (*remove)(void* comm, void* registration);
};

template <typename Size>
struct PostingCalls {
  Outcome (*send)(void* comm, void* data, Size size, int tag, void* registration, void** request);
  Outcome (*receive)(void* comm, int count, void** data, Size* sizes, int* tags,
                     void** registrations, void** request);
};

struct ProfiledPostingCalls {
  Outcome (*send)(void* comm, void* data, size_t size, int tag, void* registration, void* profile,
                  void** request);
  Outcome (*receive)(void* comm, int count, void** data, size_t* sizes, int* tags,
                     void** registrations, void** profiles, void** request);
};

struct EndingCalls {
  Outcome (*flush)(void* comm, int count, void** data, int* sizes, void** registrations,
                   void** request);
  Outcome (*test)(void* request, int* done, int* sizes);
  Outcome (*close_send)(void* comm);
  Outcome (*close_receive)(void* comm);
  Outcome (*close_listen)(void* listener);
};

// In the place of a call that a plugin may leave out.
using Absent = void (*)();

using AcceptCall = Outcome (*)(void* listener, void** comm, void** offload);

template <typename Properties, typename Size>
struct TableBefore10 {
  const char* name;
  Outcome (*init)(Logger logger);
  DeviceCalls<Properties> devices;
  Outcome (*listen)(int device, void* handle, void** listener);
  Outcome (*connect)(int device, void* handle, void** comm, void** offload);
  AcceptCall accept;
  MemoryCalls memory;
  PostingCalls<Size> posting;
  EndingCalls ending;
  Absent offload_calls[2];
};

using Table8 = TableBefore10<Properties8, int>;

struct Table9 {
  TableBefore10<Properties9, size_t> common;
  Absent merge_devices;
};

struct Table10 {
  const char* name;
  Outcome (*init)(Logger logger, void* profiler);
  DeviceCalls<Properties9> devices;
  Outcome (*listen)(int device, void* handle, void** listener);
  Outcome (*connect)(int device, CommConfig* config, void* handle, void** comm, void** offload);
  AcceptCall accept;
  MemoryCalls memory;
  ProfiledPostingCalls posting;
  EndingCalls ending;
  Absent offload_calls[2];
  Absent merge_devices;
};

template <typename Properties>
struct TableSince11 {
  const char* name;
  Outcome (*init)(void** context, uint64_t communicator, CommConfig* config, Logger logger,
                  void* profiler);
  DeviceCalls<Properties> devices;
  Outcome (*listen)(void* context, int device, void* handle, void** listener);
  Outcome (*connect)(void* context, int device, void* handle, void** comm, void** offload);
  AcceptCall accept;
  MemoryCalls memory;
  ProfiledPostingCalls posting;
  EndingCalls ending;
  Absent offload_calls[2];
  Absent merge_devices;
  Outcome (*finalize)(void* context);
  Absent set_attributes;
};

using Table11 = TableSince11<Properties11>;
using Table12 = TableSince11<Properties12>;

static_assert(sizeof(Properties8) == 64 && sizeof(Properties9) == 104 &&
              sizeof(Properties11) == 112 && sizeof(Properties12) == 128);
static_assert(sizeof(Table8) == 152 && sizeof(Table9) == 160 && sizeof(Table10) == 160 &&
              sizeof(Table11) == 176 && sizeof(Table12) == 176);

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_ABI_H_
