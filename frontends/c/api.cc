// The functions of mprud.h: each checks its arguments, and lets no exception out.

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/os/interfaces.h"
#include "core/base/release.h"
#include "frontends/c/checks.h"
#include "frontends/c/counters.h"
#include "frontends/c/errors.h"
#include "frontends/c/instance.h"
#include "frontends/c/short_address.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {
namespace {

Instance& OwnerOf(mprud_endpoint* endpoint) { return *reinterpret_cast<Instance*>(endpoint); }
Instance& OwnerOf(mprud_queue* queue) { return reinterpret_cast<Queue*>(queue)->owner(); }
Instance& OwnerOf(mprud_region* region) { return *RegionOf(region)->owner; }

template <typename Handle>
bool NeedsFreeing(Handle* handle) {
  return handle != nullptr && !OwnerOf(handle).is_inherited();
}

template <typename Handle>
Instance& Enter(Handle* handle) {
  if (OwnerOf(handle).is_inherited()) [[unlikely]] {
    throw Inherited();
  }
  return OwnerOf(handle);
}

Queue& Unwrap(mprud_queue* queue) { return *reinterpret_cast<Queue*>(queue); }

struct Needed {
  const char* name;
  const void* pointer;
};

template <typename Body>
auto Guard(std::initializer_list<Needed> arguments, const Body& body) -> decltype(body()) {
  try {
    for (const Needed& argument : arguments) {
      if (argument.pointer != nullptr) continue;
      return Fail(MPRUD_ERR_INVALID, fmt::format("`{}` is null; it is needed", argument.name));
    }
    return body();
  } catch (const std::exception&) {
    return FailWithException();
  }
}

std::span<const std::byte> BytesOf(const void* data, size_t length) {
  return {static_cast<const std::byte*>(data), length};
}

uint8_t DeniedBy(uint32_t flags) {
  uint8_t rights = 0;
  if ((flags & MPRUD_NO_READS) != 0) rights |= Exposure::kRead;
  if ((flags & MPRUD_NO_WRITES) != 0) rights |= Exposure::kWrite;
  if ((flags & MPRUD_NO_ATOMICS) != 0) rights |= Exposure::kAtomic;
  return rights;
}

ConnectionOptions ForCore(const mprud_connection_options& options) {
  return {.priority = static_cast<uint8_t>(options.priority),
          .shares_receives = (options.flags & MPRUD_SHARE_RECEIVES) != 0,
          .pool = static_cast<uint16_t>(options.pool),
          .stops_at_failure = (options.flags & MPRUD_STOP_AT_FAILURE) != 0,
          .patient = (options.flags & MPRUD_PATIENT) != 0,
          .denied = DeniedBy(options.flags),
          .whole_buffers = (options.flags & MPRUD_WHOLE_BUFFERS) != 0,
          .tag = options.context};
}

mprud_device ForCaller(const Offered& offered) {
  mprud_device device{.is_rdma = offered.device != "udp", .mtu = offered.candidate.mtu};
  offered.device.copy(device.name, sizeof device.name - 1);
  os::FormatGid(offered.candidate.gid).copy(device.address, sizeof device.address - 1);
  return device;
}

mprud_path ForCaller(const PathCounters& path) {
  return {.up = path.up,
          .round_trip_ns = static_cast<uint64_t>(path.round_trip.count()),
          .window_bytes = path.window_bytes,
          .datagrams_sent = path.datagrams_sent,
          .bytes_sent = path.bytes_sent,
          .datagrams_lost = path.datagrams_lost,
          .probes_sent = path.probes_sent,
          .ecn_marks = path.ecn_marks,
          .relabels = path.relabels,
          .failures = path.failures,
          .returns = path.returns};
}

template <typename Item, typename Out>
int HandList(const std::vector<Item>& items, Out* out, int count) {
  const int known = static_cast<int>(items.size());
  for (int i = 0; i < std::min(count, known); ++i) out[i] = ForCaller(items[i]);
  return known;
}

mprud_status HandAddress(const std::string& text, char* address) {
  address[text.copy(address, MPRUD_MAX_ADDRESS - 1)] = '\0';
  return MPRUD_OK;
}

Result<ConnectionInfo> Inspect(Instance& instance, mprud_connection connection) {
  return instance.Call([&] { return instance.core().Inspect(IdOf(connection)); });
}

template <typename Handle, typename Object>
mprud_status Hand(const Result<Object*>& made, Handle** handle) {
  if (!made.ok()) return Fail(made.error());
  *handle = reinterpret_cast<Handle*>(*made);
  return MPRUD_OK;
}

mprud_status Free(mprud_region* region, IfBusy if_busy) {
  return Guard({}, [&] {
    if (!NeedsFreeing(region) || Enter(region).Free(*RegionOf(region), if_busy)) return MPRUD_OK;
    return Fail(
        MPRUD_ERR_BUSY,
        "open operations use the region; poll until they end, or use mprud_region_destroy()");
  });
}

mprud_status Free(mprud_queue* queue, IfBusy if_busy) {
  return Guard({}, [&] {
    if (!NeedsFreeing(queue) || Enter(queue).Free(Unwrap(queue), if_busy)) return MPRUD_OK;
    return Fail(MPRUD_ERR_BUSY,
                "the queue has open operations or connections; poll until they end, or use "
                "mprud_queue_destroy()");
  });
}

[[gnu::noinline]] mprud_status PostAny(mprud_queue* queue, const mprud_operation* operation) {
  return Guard({{"queue", queue}, {"operation", operation}}, [&] {
    Instance& instance = Enter(queue);
    mprud_operation read;
    if (const mprud_status status = Read(*operation, instance, read)) return status;
    return instance.Post(Unwrap(queue), read);
  });
}

}  // namespace

// With C linkage, these are the functions that the header declares outside the namespace.
extern "C" {

const char* mprud_version() { return kRelease.data(); }

int mprud_list_devices(const mprud_endpoint_options* options, mprud_device* devices, int count) {
  return Guard({}, [&]() -> int {
    mprud_endpoint_options read;
    if (const mprud_status status = Read(options, read)) return status;
    if (const mprud_status status = CheckArray("devices", devices, count)) return status;
    const Result<PlatformOptions> wanted = ForPlatform(read);
    if (!wanted.ok()) return Fail(wanted.error());
    const Result<std::vector<Offered>> offered = ListOffered(*wanted);
    return offered.ok() ? HandList(*offered, devices, count) : Fail(offered.error());
  });
}

mprud_status mprud_endpoint_open(const mprud_endpoint_options* options, mprud_endpoint** endpoint) {
  return Guard({{"endpoint", endpoint}}, [&] {
    mprud_endpoint_options read;
    if (const mprud_status status = Read(options, read)) return status;
    Result<std::unique_ptr<Instance>> instance = Instance::Open(read);
    if (!instance.ok()) return Fail(instance.error());
    *endpoint = reinterpret_cast<mprud_endpoint*>(instance->release());
    return MPRUD_OK;
  });
}

void mprud_endpoint_close(mprud_endpoint* endpoint) {
  if (!NeedsFreeing(endpoint)) return;
  const std::unique_ptr<Instance> instance(&OwnerOf(endpoint));
  Guard({}, [&] { return AppendCounters(*instance); });
  Guard({}, [&] {
    instance->TakeLeave();
    return MPRUD_OK;
  });
}

const char* mprud_endpoint_address(const mprud_endpoint* endpoint) {
  return endpoint != nullptr ? reinterpret_cast<const Instance*>(endpoint)->address().c_str() : "";
}

int mprud_endpoint_is_inherited(const mprud_endpoint* endpoint) {
  return endpoint != nullptr && reinterpret_cast<const Instance*>(endpoint)->is_inherited();
}

int mprud_address_pack(const char* address, void* bytes, size_t size) {
  return Guard({{"address", address}, {"bytes", bytes}}, [&]() -> int {
    const Result<std::vector<uint8_t>> packed = ShortenAddress(address);
    if (!packed.ok()) return Fail(packed.error());
    if (packed->size() > size) {
      return Fail(MPRUD_ERR_FULL,
                  fmt::format("the short form of {} has {} bytes, not {}; make room, "
                              "or use fewer addresses",
                              address, packed->size(), size));
    }
    std::fill_n(std::ranges::copy(*packed, static_cast<uint8_t*>(bytes)).out, size - packed->size(),
                0);
    return static_cast<int>(packed->size());
  });
}

mprud_status mprud_address_unpack(const void* bytes, size_t size, char address[MPRUD_MAX_ADDRESS]) {
  return Guard({{"bytes", bytes}, {"address", address}}, [&] {
    const Result<std::string> text = ExpandAddress({static_cast<const uint8_t*>(bytes), size});
    return text.ok() ? HandAddress(*text, address) : Fail(text.error());
  });
}

mprud_status mprud_region_register(mprud_endpoint* endpoint, void* data, size_t length,
                                   const mprud_region_options* options, mprud_region** region) {
  return Guard({{"endpoint", endpoint}, {"region", region}}, [&] {
    mprud_region_options read;
    if (const mprud_status status = Read(options, data, length, read)) return status;
    return Hand(Enter(endpoint).Register(BytesOf(data, length), read), region);
  });
}

mprud_status mprud_region_expose(mprud_region* whole, void* data, size_t length,
                                 const mprud_region_options* options, mprud_region** part) {
  return Guard({{"whole", whole}, {"part", part}}, [&] {
    mprud_region_options read;
    if (Read(options, data, length, read) != MPRUD_OK ||
        CheckPart(*RegionOf(whole), data, length, read.flags) != MPRUD_OK) {
      return MPRUD_ERR_INVALID;
    }
    return Hand(Enter(whole).Register(BytesOf(data, length), read, RegionOf(whole)), part);
  });
}

mprud_status mprud_region_deregister(mprud_region* region) { return Free(region, IfBusy::kRefuse); }

void mprud_region_destroy(mprud_region* region) { Free(region, IfBusy::kEvict); }

uint64_t mprud_region_key(const mprud_region* region) {
  return region != nullptr ? reinterpret_cast<const Region*>(region)->key : 0;
}

int mprud_gpu_count() {
  return Guard({}, []() -> int {
    const Result<int> count = CountGpus();
    return count.ok() ? *count : Fail(count.error());
  });
}

int mprud_region_is_staged(const mprud_region* region) {
  return region != nullptr && reinterpret_cast<const Region*>(region)->is_staged();
}

mprud_status mprud_gpu_copy(void* to, const void* from, size_t length) {
  if (length == 0) return MPRUD_OK;
  return Guard({{"to", to}, {"from", from}}, [&] {
    const Status status = CopyWithGpu(to, from, length);
    return status.ok() ? MPRUD_OK : Fail(status.error());
  });
}

mprud_status mprud_queue_open(mprud_endpoint* endpoint, uint32_t depth, mprud_queue** queue) {
  return Guard({{"endpoint", endpoint}, {"queue", queue}}, [&] {
    if (const mprud_status status = CheckRange("depth", depth, 0, 1 << 22)) return status;
    return Hand(Enter(endpoint).OpenQueue(depth != 0 ? depth : 1024), queue);
  });
}

mprud_status mprud_queue_close(mprud_queue* queue) { return Free(queue, IfBusy::kRefuse); }

void mprud_queue_destroy(mprud_queue* queue) { Free(queue, IfBusy::kEvict); }

int mprud_poll(mprud_queue* queue, mprud_event* events, int count, int64_t timeout_us) {
  return Guard({{"queue", queue}}, [&]() -> int {
    if (const mprud_status status = CheckArray("events", events, count)) return status;
    return static_cast<int>(Enter(queue).Poll(Unwrap(queue), std::span(events, count), timeout_us));
  });
}

mprud_status mprud_queue_descriptor(mprud_queue* queue, int* descriptor) {
  return Guard({{"queue", queue}, {"descriptor", descriptor}}, [&] {
    if (const Status status = Enter(queue).Watch(Unwrap(queue)); !status.ok()) {
      return Fail(status.error());
    }
    *descriptor = Unwrap(queue).descriptor();
    return MPRUD_OK;
  });
}

mprud_status mprud_queue_wake(mprud_queue* queue) {
  return Guard({{"queue", queue}}, [&] {
    Enter(queue).Wake(Unwrap(queue));
    return MPRUD_OK;
  });
}

mprud_status mprud_listen(mprud_queue* queue) {
  return Guard({{"queue", queue}}, [&] {
    Instance& instance = Enter(queue);
    return instance.Call([&] {
      instance.router().Listen(&Unwrap(queue));
      return MPRUD_OK;
    });
  });
}

mprud_status mprud_connect(mprud_queue* queue, const char* address,
                           const mprud_connection_options* options, mprud_connection* connection) {
  return Guard({{"queue", queue}, {"address", address}, {"connection", connection}}, [&] {
    mprud_connection_options read;
    if (const mprud_status status = Read(options, read)) return status;
    Instance& instance = Enter(queue);
    const Result<EndpointAddress> peer = instance.Resolve(address);
    if (!peer.ok()) return Fail(peer.error());
    const Result<ConnectionId> id = instance.Call([&] {
      return instance.router().Connect(
          Unwrap(queue), *peer, BytesOf(read.private_data, read.private_length), ForCore(read));
    });
    if (!id.ok()) return Fail(id.error());
    *connection = NameOf(*id);
    return MPRUD_OK;
  });
}

mprud_status mprud_accept(mprud_queue* queue, mprud_connection connection,
                          const mprud_connection_options* options) {
  return Guard({{"queue", queue}}, [&] {
    mprud_connection_options read;
    if (const mprud_status status = Read(options, read)) return status;
    Instance& instance = Enter(queue);
    return Tell(instance.Call([&] {
      return instance.router().Accept(Unwrap(queue), IdOf(connection),
                                      BytesOf(read.private_data, read.private_length),
                                      ForCore(read));
    }),
                connection);
  });
}

mprud_status mprud_reject(mprud_endpoint* endpoint, mprud_connection connection,
                          const void* private_data, size_t private_length) {
  return Guard({{"endpoint", endpoint}}, [&] {
    if (const mprud_status status = CheckPrivateData(private_data, private_length)) return status;
    Instance& instance = Enter(endpoint);
    return Tell(instance.Call([&] {
      return instance.router().Reject(IdOf(connection), BytesOf(private_data, private_length));
    }),
                connection);
  });
}

mprud_status mprud_set_traffic_class(mprud_endpoint* endpoint, uint32_t priority,
                                     uint32_t traffic_class) {
  return Guard({{"endpoint", endpoint}}, [&] {
    if (CheckRange("priority", priority, 0, mprud::verbs::kPriorities - 1) != MPRUD_OK ||
        CheckRange("traffic_class", traffic_class, 0, UINT8_MAX) != MPRUD_OK) {
      return MPRUD_ERR_INVALID;
    }
    Enter(endpoint).SetTrafficClass(static_cast<uint8_t>(priority),
                                    static_cast<uint8_t>(traffic_class));
    return MPRUD_OK;
  });
}

mprud_status mprud_set_flags(mprud_endpoint* endpoint, mprud_connection connection,
                             uint32_t flags) {
  return Guard({{"endpoint", endpoint}}, [&] {
    if (const mprud_status status = CheckChangeableFlags(flags)) return status;
    Instance& instance = Enter(endpoint);
    return Tell(instance.Call([&] {
      return instance.core().Change(IdOf(connection), (flags & MPRUD_PATIENT) != 0,
                                    DeniedBy(flags));
    }),
                connection);
  });
}

mprud_status mprud_disconnect(mprud_endpoint* endpoint, mprud_connection connection) {
  return Guard({{"endpoint", endpoint}}, [&] {
    Instance& instance = Enter(endpoint);
    return Tell(instance.Call([&] { return instance.core().Close(IdOf(connection)); }), connection);
  });
}

mprud_status mprud_abort(mprud_endpoint* endpoint, mprud_connection connection) {
  return Guard({{"endpoint", endpoint}}, [&] {
    Instance& instance = Enter(endpoint);
    return Tell(instance.Call([&] { return instance.core().Abort(IdOf(connection)); }), connection);
  });
}

mprud_status mprud_peer_address(mprud_endpoint* endpoint, mprud_connection connection,
                                char address[MPRUD_MAX_ADDRESS]) {
  return Guard({{"endpoint", endpoint}, {"address", address}}, [&] {
    Instance& instance = Enter(endpoint);
    const Result<ConnectionInfo> info = Inspect(instance, connection);
    if (!info.ok()) return Tell(info.error(), connection);
    if (info->peer.empty()) {
      return Tell(Error{Code::kNotConnected, "it has no peer yet, or none any more"}, connection);
    }
    return HandAddress(FormatAddress(instance.platform().scheme(), info->peer), address);
  });
}

mprud_status mprud_counter(mprud_endpoint* endpoint, mprud_connection connection, const char* name,
                           uint64_t* value) {
  return Guard({{"endpoint", endpoint}, {"name", name}, {"value", value}},
               [&] { return ReadCounter(Enter(endpoint), connection, name, *value); });
}

const char* mprud_counter_name(uint32_t index) { return NameOfCounter(index); }

int mprud_paths(mprud_endpoint* endpoint, mprud_connection connection, mprud_path* paths,
                int count) {
  return Guard({{"endpoint", endpoint}}, [&]() -> int {
    if (const mprud_status status = CheckArray("paths", paths, count)) return status;
    const Result<ConnectionInfo> info = Inspect(Enter(endpoint), connection);
    return info.ok() ? HandList(info->paths, paths, count) : Tell(info.error(), connection);
  });
}

int mprud_explain(mprud_endpoint* endpoint, mprud_connection connection, char* text, int size) {
  return Guard({{"endpoint", endpoint}}, [&]() -> int {
    if (const mprud_status status = CheckArray("text", text, size)) return status;
    const Result<std::string> lines = ExplainConnection(Enter(endpoint), connection);
    if (!lines.ok()) return Tell(lines.error(), connection);
    if (size > 0) text[lines->copy(text, size - 1)] = '\0';
    return static_cast<int>(lines->size());
  });
}

mprud_status mprud_append_counters(mprud_endpoint* endpoint) {
  return Guard({{"endpoint", endpoint}}, [&] {
    Enter(endpoint).FinishLogAndTrace();
    return AppendCounters(Enter(endpoint));
  });
}

[[gnu::flatten]] mprud_status mprud_post(mprud_queue* queue, const mprud_operation* operation) {
  if (queue == nullptr || operation == nullptr || OwnerOf(queue).is_inherited() ||
      !IsPlain(*operation, OwnerOf(queue))) [[unlikely]] {
    return PostAny(queue, operation);
  }
  return Guard({}, [&] {
    const bool is_taken = OwnerOf(queue).TryPostPlain(Unwrap(queue), *operation);
    return is_taken ? MPRUD_OK : PostAny(queue, operation);
  });
}

mprud_status mprud_cancel(mprud_queue* queue, mprud_connection connection, uint64_t context) {
  return Guard({{"queue", queue}}, [&] {
    Instance& instance = Enter(queue);
    if (instance.Call(
            [&] { return instance.router().Cancel(Unwrap(queue), connection, context); })) {
      return MPRUD_OK;
    }
    return Fail(MPRUD_ERR_NOT_FOUND,
                fmt::format("no receive with context {} waits for a message; if one was posted, "
                            "poll for its event",
                            context));
  });
}

}  // extern "C"
}  // namespace mprud::library
