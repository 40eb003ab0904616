// NCCL's calls in each version's form. No exception gets past them.

#include "frontends/nccl/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>
#include <utility>

#include "frontends/nccl/comm.h"
#include "frontends/nccl/log.h"
#include "frontends/nccl/meeting.h"
#include "frontends/nccl/plugin.h"

namespace mprud::nccl {
namespace {

constexpr const char* kName = "mprud";

// From version 11, each communicator has a context. NCCL 2.28.3 goes on using that of a destroyed
// one for those that were split from it. So a context is no object, but the traffic class itself.
void* ContextFor(const CommConfig* config) {
  const int traffic_class = config != nullptr ? std::max(config->traffic_class, -1) : -1;
  return reinterpret_cast<void*>(intptr_t{traffic_class} + 2);
}

CommConfig ConfigIn(void* context) {
  return {static_cast<int>(reinterpret_cast<intptr_t>(context) - 2)};
}

template <typename Call>
Outcome Guard(const Call& call) noexcept {
  try {
    call();
    return Outcome::kSuccess;
  } catch (const Failure& failure) {
    Warn(failure.what());
    return failure.outcome();
  } catch (const v1::Error& error) {
    Warn(error.what());
    return OutcomeOf(error.status());
  } catch (const std::exception& error) {
    Warn(error.what());
    return Outcome::kSystemError;
  }
}

Outcome Init(Logger logger) {
  SetLogger(logger);
  return Guard([] { PluginOfProcess().Init(); });
}

Outcome Init10(Logger logger, void* /*profiler*/) { return Init(logger); }

// Some releases call finalize also if this fails.
Outcome Init11(void** context, uint64_t /*communicator*/, CommConfig* config, Logger logger,
               void* /*profiler*/) {
  *context = nullptr;
  if (const Outcome outcome = Init(logger); outcome != Outcome::kSuccess) return outcome;
  *context = ContextFor(config);
  PluginOfProcess().AddCommunicator();
  return Outcome::kSuccess;
}

Outcome Finalize(void* context) {
  if (context != nullptr) PluginOfProcess().RemoveCommunicator();
  return Outcome::kSuccess;
}

template <typename Object>
Outcome Delete(void* object) {
  delete static_cast<Object*>(object);
  return Outcome::kSuccess;
}

Outcome CountDevices(int* count) {
  *count = PluginOfProcess().CountDevices();
  return Outcome::kSuccess;
}

Identity IdentityOf(const Nic& nic, bool has_marks) {
  const bool wants_gpu_memory = PluginOfProcess().WantsGpuMemory(nic, has_marks);
  return {.name = nic.name.c_str(),
          .pci_path = nic.pci_path.empty() ? nullptr : nic.pci_path.c_str(),
          .guid = nic.guid,
          .memory_kinds = kHostMemory | (wants_gpu_memory ? kGpuMemory | kDmaBufMemory : 0)};
}

Abilities AbilitiesOf(const Nic& nic) {
  return {.megabits_per_second = nic.megabits_per_second,
          .port = nic.port,
          .max_comms = Hub::kMostComms,
          .max_receives = kMostInGroup};
}

void Fill(int /*device*/, const Nic& nic, Properties8& properties) {
  properties = {IdentityOf(nic, false), AbilitiesOf(nic)};
}

template <size_t kMostMembers>
void Fill(int device, const Nic& nic, PropertiesSince9<kMostMembers>& properties) {
  properties = {.identity = IdentityOf(nic, true),
                .abilities = AbilitiesOf(nic),
                .member_count = 1,
                .members = {device},
                .max_message_bytes = kMostMessageBytes,
                .max_collective_bytes = kMostMessageBytes};
}

void Fill(int device, const Nic& nic, Properties11& properties) {
  properties = {.max_multi_requests = 1};
  Fill(device, nic, properties.common);
}

void Fill(int device, const Nic& nic, Properties12& properties) {
  properties = {.max_multi_requests = 1, .rail = -1, .plane = -1};
  Fill(device, nic, properties.common);
}

// NCCL asks while it makes each communicator, also in the versions that call init only once.
template <typename Properties>
Outcome DescribeDevice(int device, Properties* properties) {
  return Guard([&] {
    PluginOfProcess().NoteProtocols();
    Fill(device, PluginOfProcess().nic(device), *properties);
  });
}

Outcome ListenWith(CommConfig config, int device, void* handle, void** listener) {
  *listener = nullptr;
  return Guard([&] { *listener = new Listener(PluginOfProcess().HubOf(device, config), handle); });
}

Outcome Listen(int device, void* handle, void** listener) {
  return ListenWith({}, device, handle, listener);
}

Outcome Listen11(void* context, int device, void* handle, void** listener) {
  return ListenWith(ConfigIn(context), device, handle, listener);
}

Outcome ConnectWith(CommConfig config, int device, void* handle, void** comm) {
  *comm = nullptr;
  return Guard([&] {
    Plugin& plugin = PluginOfProcess();
    *comm = plugin.dialer().Connect(plugin.HubOf(device, config), handle).release();
  });
}

Outcome Connect(int device, void* handle, void** comm, void** /*offload*/) {
  return ConnectWith({}, device, handle, comm);
}

Outcome Connect10(int device, CommConfig* config, void* handle, void** comm, void** /*offload*/) {
  return ConnectWith(config != nullptr ? *config : CommConfig(), device, handle, comm);
}

Outcome Connect11(void* context, int device, void* handle, void** comm, void** /*offload*/) {
  return ConnectWith(ConfigIn(context), device, handle, comm);
}

Outcome Accept(void* listener, void** comm, void** /*offload*/) {
  *comm = nullptr;
  return Guard([&] { *comm = static_cast<Listener*>(listener)->Accept().release(); });
}

std::span<std::byte> BytesAt(void* data, size_t size) {
  return {static_cast<std::byte*>(data), size};
}

Outcome AddMemory(void* comm, void* data, size_t size, int kind, void** registration) {
  return Guard([&] {
    if (kind != kHostMemory && kind != kGpuMemory) {
      throw Failure(Outcome::kInvalidArgument,
                    fmt::format("memory of the kind {} cannot be registered", kind));
    }
    *registration =
        static_cast<Comm*>(comm)->registry().Add(BytesAt(data, size), kind == kGpuMemory);
  });
}

// The library gets a dma-buf of the same range from the driver. Without this call, NCCL would not
// register a user's buffer that is made of several allocations.
Outcome AddDmaBuf(void* comm, void* data, size_t size, int kind, uint64_t /*offset*/,
                  int /*descriptor*/, void** registration) {
  return AddMemory(comm, data, size, kind, registration);
}

Outcome RemoveMemory(void* comm, void* registration) {
  return Guard([&] {
    static_cast<Comm*>(comm)->registry().Remove(static_cast<Registration*>(registration));
  });
}

template <typename Size>
size_t CheckSize(Size size) {
  if (std::cmp_greater_equal(size, 0)) return size;
  throw Failure(Outcome::kInvalidArgument, fmt::format("a buffer's size is {}", size));
}

template <typename Size>
Message MessageOf(void* data, Size size, int tag, void* registration) {
  return {BytesAt(data, CheckSize(size)), static_cast<Registration*>(registration), tag};
}

template <typename Size>
Outcome PostSend(void* comm, void* data, Size size, int tag, void* registration, void** request) {
  *request = nullptr;
  return Guard(
      [&] { *request = static_cast<Comm*>(comm)->Send(MessageOf(data, size, tag, registration)); });
}

// Only version 8 has sizes as int, and only it lacks the marks.
template <typename Size>
Outcome PostReceive(void* comm, int count, void** data, Size* sizes, int* tags,
                    void** registrations, void** request) {
  const bool is_marked =
      reinterpret_cast<uintptr_t>(std::exchange(*request, nullptr)) == kPolledReceive;
  return Guard([&] {
    if (count < 1 || std::cmp_greater(count, kMostInGroup)) {
      throw Failure(
          Outcome::kInvalidArgument,
          fmt::format("a group has {} receives, and maxRecvs is {}", count, kMostInGroup));
    }
    const Plugin& plugin = PluginOfProcess();
    const bool are_polled = is_marked || plugin.MayPollUnmarked(!std::is_same_v<Size, int>);
    std::array<Message, kMostInGroup> group;
    for (int i = 0; i < count; ++i) {
      Message& message = group[i] = MessageOf(data[i], sizes[i], tags[i], registrations[i]);
      const bool is_gpu = message.registration != nullptr && message.registration->is_gpu;
      message.may_be_polled = are_polled || (count > 1 && plugin.MayPollInGroup(is_gpu));
    }
    *request = static_cast<Comm*>(comm)->Receive(std::span(group).first(count));
  });
}

Outcome PostSend10(void* comm, void* data, size_t size, int tag, void* registration,
                   void* /*profile*/, void** request) {
  return PostSend(comm, data, size, tag, registration, request);
}

Outcome PostReceive10(void* comm, int count, void** data, size_t* sizes, int* tags,
                      void** registrations, void** /*profiles*/, void** request) {
  return PostReceive(comm, count, data, sizes, tags, registrations, request);
}

// When a receive has ended, kernels can see its bytes already: the library has done the flush.
Outcome Flush(void* /*comm*/, int /*count*/, void** /*data*/, int* /*sizes*/,
              void** /*registrations*/, void** request) {
  *request = nullptr;
  return Outcome::kSuccess;
}

Outcome TestRequest(void* request, int* done, int* sizes) {
  *done = 0;
  return Guard([&] {
    Request& own = *static_cast<Request*>(request);
    if (own.comm == nullptr) throw Failure(Outcome::kInvalidUsage, "that request has ended before");
    *done = own.comm->Test(own, sizes) ? 1 : 0;
  });
}

template <typename Properties>
constexpr DeviceCalls<Properties> kDeviceCalls = {CountDevices, DescribeDevice<Properties>};
constexpr MemoryCalls kMemoryCalls = {AddMemory, AddDmaBuf, RemoveMemory};
constexpr ProfiledPostingCalls kPostingCalls = {PostSend10, PostReceive10};
constexpr EndingCalls kEndingCalls = {Flush, TestRequest, Delete<Comm>, Delete<Comm>,
                                      Delete<Listener>};

template <typename Properties, typename Size>
constexpr TableBefore10<Properties, Size> kTableBefore10 = {
    .name = kName,
    .init = Init,
    .devices = kDeviceCalls<Properties>,
    .listen = Listen,
    .connect = Connect,
    .accept = Accept,
    .memory = kMemoryCalls,
    .posting = {PostSend<Size>, PostReceive<Size>},
    .ending = kEndingCalls};

constexpr Table10 kTable10 = {.name = kName,
                              .init = Init10,
                              .devices = kDeviceCalls<Properties9>,
                              .listen = Listen,
                              .connect = Connect10,
                              .accept = Accept,
                              .memory = kMemoryCalls,
                              .posting = kPostingCalls,
                              .ending = kEndingCalls};

template <typename Properties>
constexpr TableSince11<Properties> kTableSince11 = {.name = kName,
                                                    .init = Init11,
                                                    .devices = kDeviceCalls<Properties>,
                                                    .listen = Listen11,
                                                    .connect = Connect11,
                                                    .accept = Accept,
                                                    .memory = kMemoryCalls,
                                                    .posting = kPostingCalls,
                                                    .ending = kEndingCalls,
                                                    .finalize = Finalize};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
const Table8 ncclNetPlugin_v8 = kTableBefore10<Properties8, int>;
const Table9 ncclNetPlugin_v9 = {kTableBefore10<Properties9, size_t>};
const Table10 ncclNetPlugin_v10 = kTable10;
const Table11 ncclNetPlugin_v11 = kTableSince11<Properties11>;
const Table12 ncclNetPlugin_v12 = kTableSince11<Properties12>;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace mprud::nccl
