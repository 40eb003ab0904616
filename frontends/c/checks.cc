#include "frontends/c/checks.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "core/text/text.h"
#include "core/transport/config.h"
#include "core/wire/format.h"
#include "frontends/c/errors.h"

namespace mprud::library {
namespace {

// Beyond this, struct_size was surely never set, and the bytes may not be there to read.
constexpr uint32_t kLargestStruct = 1 << 16;

template <typename... Arguments>
[[gnu::cold]] mprud_status Invalid(fmt::format_string<Arguments...> format,
                                   Arguments&&... arguments) {
  return Fail(MPRUD_ERR_INVALID, fmt::format(format, std::forward<Arguments>(arguments)...));
}

constexpr uint32_t kChangeableFlags =
    MPRUD_PATIENT | MPRUD_NO_READS | MPRUD_NO_WRITES | MPRUD_NO_ATOMICS;

struct Layout {
  const char* name;
  std::span<const size_t> pointers;  // Their offsets.
  uint32_t flags;
  const char* flag_names;
};

constexpr std::array kEndpointPointers = {
    offsetof(mprud_endpoint_options, device), offsetof(mprud_endpoint_options, addresses),
    offsetof(mprud_endpoint_options, settings), offsetof(mprud_endpoint_options, adapter)};
constexpr std::array kConnectionPointers = {offsetof(mprud_connection_options, private_data)};
constexpr std::array kOperationPointers = {offsetof(mprud_operation, buffer.data),
                                           offsetof(mprud_operation, buffer.region),
                                           offsetof(mprud_operation, parts)};
constexpr Layout kEndpointLayout{
    "mprud_endpoint_options", kEndpointPointers,
    MPRUD_ENGINE_THREAD | MPRUD_BUSY_POLL | MPRUD_YIELD_WHEN_IDLE | MPRUD_ANSWERS_FIRST |
        MPRUD_PROMPT_ONE_SIDED | MPRUD_PORT_IF_FREE,
    "MPRUD_ENGINE_THREAD, MPRUD_BUSY_POLL, MPRUD_YIELD_WHEN_IDLE, "
    "MPRUD_ANSWERS_FIRST, MPRUD_PROMPT_ONE_SIDED and MPRUD_PORT_IF_FREE"};
constexpr Layout kConnectionLayout{
    "mprud_connection_options", kConnectionPointers,
    MPRUD_WHOLE_BUFFERS | MPRUD_SHARE_RECEIVES | MPRUD_STOP_AT_FAILURE | kChangeableFlags,
    "MPRUD_WHOLE_BUFFERS, MPRUD_SHARE_RECEIVES, MPRUD_STOP_AT_FAILURE, "
    "MPRUD_PATIENT, MPRUD_NO_READS, MPRUD_NO_WRITES and MPRUD_NO_ATOMICS"};
constexpr Layout kRegionLayout{
    "mprud_region_options",
    {},
    MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC | MPRUD_COPY_ONLY |
        MPRUD_READ_ONLY | MPRUD_ZERO_COPY_WRITES | MPRUD_GPU_MEMORY,
    "MPRUD_REMOTE_READ, MPRUD_REMOTE_WRITE, MPRUD_REMOTE_ATOMIC, "
    "MPRUD_COPY_ONLY, MPRUD_READ_ONLY, MPRUD_ZERO_COPY_WRITES and MPRUD_GPU_MEMORY"};
constexpr Layout kOperationLayout{"mprud_operation", kOperationPointers,
                                  MPRUD_IMMEDIATE | MPRUD_QUIET | MPRUD_INJECT,
                                  "MPRUD_IMMEDIATE, MPRUD_QUIET and MPRUD_INJECT"};

mprud_status CopyOtherVersion(const Layout& layout, const void* given, uint32_t size,
                              std::span<std::byte> out) {
  const char* name = layout.name;
  const auto is_cut = [size](size_t offset) {
    return size > offset && size < offset + sizeof(void*);
  };
  if (size == 0 || size % sizeof(size) != 0 || size > kLargestStruct ||
      std::ranges::any_of(layout.pointers, is_cut)) {
    return Invalid("struct_size is {}; set it to sizeof({})", size, name);
  }
  const std::span bytes(static_cast<const std::byte*>(given), size);
  const size_t known = std::min(bytes.size(), out.size());
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte b) { return b != std::byte{0}; })) {
    return Invalid(
        "{} sets fields beyond the {} bytes that version {} knows; zero them, or use a "
        "later library",
        name, known, mprud_version());
  }
  std::ranges::fill(out, std::byte{0});
  std::ranges::copy(bytes.first(known), out.begin());
  return MPRUD_OK;
}

template <typename Struct>
mprud_status Copy(const Layout& layout, const Struct* given, Struct& out) {
  if (given == nullptr) {
    out = {};
  } else if (given->struct_size == sizeof(Struct)) [[likely]] {
    out = *given;
  } else if (const mprud_status status = CopyOtherVersion(
                 layout, given, given->struct_size, std::as_writable_bytes(std::span(&out, 1)))) {
    return status;
  }
  if ((out.flags & ~layout.flags) == 0) return MPRUD_OK;
  return Invalid("{} has the flags {:#x}, which are not its own in version {}; use only {}",
                 layout.name, out.flags & ~layout.flags, mprud_version(), layout.flag_names);
}

uintptr_t OffsetIn(const Region& region, const void* data) {
  return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(region.bytes.data());
}

bool IsWithin(const Region& region, const void* data, size_t length) {
  return length <= region.bytes.size() && OffsetIn(region, data) <= region.bytes.size() - length;
}

bool FillsBuffer(uint16_t kind) { return kind == MPRUD_RECEIVE || kind == MPRUD_READ; }

mprud_status CheckWithin(const Region& region, const void* data, size_t length) {
  if (IsWithin(region, data, length)) return MPRUD_OK;
  return Invalid(
      "a buffer of {} bytes at offset {} is not within its region of {}; register all of it",
      length, static_cast<intptr_t>(OffsetIn(region, data)), region.bytes.size());
}

mprud_status CheckPool(uint64_t pool, bool is_allowed, const char* needed) {
  if (pool == 0) return MPRUD_OK;
  if (!is_allowed) return Invalid("pool is {}, which needs {}; leave it 0", pool, needed);
  return pool <= UINT16_MAX ? MPRUD_OK : Invalid("pool is {}; it must be from 0 to 65535", pool);
}

// It goes into JSON as it is.
mprud_status CheckAdapter(const char* name) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (name == nullptr || std::ranges::all_of(std::string_view(name), is_plain)) return MPRUD_OK;
  return Invalid("adapter is {}; use plain ASCII, with no quote or backslash", Quote(name));
}

mprud_status CheckBuffer(const mprud_buffer& buffer, const Instance& instance,
                         const mprud_operation& operation) {
  if (buffer.data == nullptr && buffer.length > 0) {
    return Invalid("a buffer of {} bytes is null; point it at the bytes", buffer.length);
  }
  if ((operation.flags & MPRUD_INJECT) != 0) return MPRUD_OK;
  const Region* region = RegionOf(buffer.region);
  if (region == nullptr) {
    if (buffer.length <= MPRUD_MAX_UNREGISTERED) return MPRUD_OK;
    return Invalid("a buffer of {} bytes has no region; above {} bytes, register it", buffer.length,
                   int{MPRUD_MAX_UNREGISTERED});
  }
  if (region->owner != &instance) {
    return Invalid("a buffer's region is another endpoint's; register it with this one too");
  }
  if (buffer.length == 0) return MPRUD_OK;
  if (const mprud_status status = CheckWithin(*region, buffer.data, buffer.length)) return status;
  if (FillsBuffer(operation.kind) && !region->writable) {
    return Invalid("a receive or read cannot fill a region that is MPRUD_READ_ONLY; use another");
  }
  return MPRUD_OK;
}

mprud_status CheckShape(const mprud_operation& operation) {
  const uint16_t kind = operation.kind;
  if (kind < MPRUD_SEND || kind > MPRUD_COMPARE_SWAP) {
    return Invalid("kind is {}; use one from MPRUD_SEND to MPRUD_COMPARE_SWAP", kind);
  }
  if (operation.connection == 0 && kind != MPRUD_RECEIVE) {
    return Invalid("connection is 0, which only a shared receive may have; name a connection");
  }
  if ((operation.flags & (MPRUD_IMMEDIATE | MPRUD_INJECT)) != 0 && kind != MPRUD_SEND &&
      kind != MPRUD_WRITE) {
    return Invalid("only a send or a write can carry {}; leave it out",
                   (operation.flags & MPRUD_INJECT) != 0 ? "MPRUD_INJECT" : "MPRUD_IMMEDIATE");
  }
  if (CheckPool(operation.pool, operation.connection == 0, "a shared receive") != MPRUD_OK) {
    return MPRUD_ERR_INVALID;
  }
  if ((operation.flags & MPRUD_QUIET) != 0 && kind == MPRUD_RECEIVE) {
    return Invalid("a receive cannot be MPRUD_QUIET; leave it out");
  }
  if (kind >= MPRUD_FETCH_ADD && (operation.buffer.length > 0 || operation.part_count > 0)) {
    return Invalid("an atomic takes no buffer; what it finds is its event's value");
  }
  if (operation.part_count == 0) return MPRUD_OK;
  if (operation.buffer.length > 0 || operation.parts == nullptr) {
    return Invalid("part_count is {}, which needs `parts` and no `buffer`", operation.part_count);
  }
  return CheckRange("part_count", operation.part_count, 0, MPRUD_MAX_PARTS);
}

}  // namespace

mprud_status CheckRange(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return MPRUD_OK;
  return Invalid("{} is {}; it must be from {} to {}", name, value, least, most);
}

mprud_status CheckChangeableFlags(uint32_t flags) {
  if ((flags & ~kChangeableFlags) == 0) return MPRUD_OK;
  return Invalid(
      "the flags {:#x} cannot be changed; use only MPRUD_PATIENT, MPRUD_NO_READS, MPRUD_NO_WRITES "
      "and MPRUD_NO_ATOMICS",
      flags & ~kChangeableFlags);
}

mprud_status CheckPrivateData(const void* data, size_t length) {
  if (length > MPRUD_MAX_PRIVATE_DATA) {
    return Invalid("the private data has {} bytes; the most is {}, so send the rest as a message",
                   length, int{MPRUD_MAX_PRIVATE_DATA});
  }
  if (data != nullptr || length == 0) return MPRUD_OK;
  return Invalid("the private data of {} bytes is null; point it at the bytes", length);
}

mprud_status Read(const mprud_endpoint_options* given, mprud_endpoint_options& options) {
  if (const mprud_status status = Copy(kEndpointLayout, given, options)) {
    return status;
  }
  const EndpointConfig defaults;
  if (options.max_connections == 0) options.max_connections = defaults.connections;
  if (options.max_operations == 0) options.max_operations = defaults.operations;
  const bool is_wrong =
      CheckRange("port", options.port, 0, UINT16_MAX) != MPRUD_OK ||
      CheckRange("paths", options.paths, 0, wire::kMaxPaths) != MPRUD_OK ||
      (options.mtu != 0 && CheckRange("mtu", options.mtu, wire::kMinMtu, UINT32_MAX) != MPRUD_OK) ||
      CheckAdapter(options.adapter) != MPRUD_OK ||
      CheckRange("bulk_connections", static_cast<int64_t>(options.bulk_connections), 0, 1 << 24) !=
          MPRUD_OK ||
      CheckRange("max_connections", options.max_connections, 1, 1 << 24) != MPRUD_OK ||
      CheckRange("max_operations", options.max_operations, MPRUD_MAX_PARTS / 2, 1 << 22) !=
          MPRUD_OK;
  return is_wrong ? MPRUD_ERR_INVALID : MPRUD_OK;
}

mprud_status Read(const mprud_connection_options* given, mprud_connection_options& options) {
  const bool is_wrong =
      Copy(kConnectionLayout, given, options) != MPRUD_OK ||
      CheckRange("priority", options.priority, 0, verbs::kPriorities - 1) != MPRUD_OK ||
      CheckPool(options.pool, (options.flags & MPRUD_SHARE_RECEIVES) != 0,
                "MPRUD_SHARE_RECEIVES") != MPRUD_OK ||
      CheckPrivateData(options.private_data, options.private_length) != MPRUD_OK;
  return is_wrong ? MPRUD_ERR_INVALID : MPRUD_OK;
}

mprud_status Read(const mprud_region_options* given, const void* data, size_t length,
                  mprud_region_options& options) {
  constexpr uint32_t kChanges = MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC;
  if (const mprud_status status = Copy(kRegionLayout, given, options)) {
    return status;
  }
  if (data == nullptr || length == 0) {
    return Invalid("the region is {}; register at least one byte", length == 0 ? "empty" : "null");
  }
  if (length > UINT64_MAX - std::max<uint64_t>(options.base, reinterpret_cast<uintptr_t>(data))) {
    return Invalid("a region of {} bytes with base {:#x} passes the last address; check both",
                   length, options.base);
  }
  if ((options.flags & MPRUD_READ_ONLY) != 0 && (options.flags & kChanges) != 0) {
    return Invalid(
        "a region that is MPRUD_READ_ONLY cannot take peers' writes or atomics; leave "
        "one flag out");
  }
  if ((options.flags & MPRUD_COPY_ONLY) != 0 && (options.flags & MPRUD_ZERO_COPY_WRITES) != 0) {
    return Invalid(
        "MPRUD_COPY_ONLY and MPRUD_ZERO_COPY_WRITES contradict each other; leave one out");
  }
  return MPRUD_OK;
}

mprud_status CheckPart(const Region& whole, const void* data, size_t length, uint32_t flags) {
  if (whole.writable || (flags & MPRUD_READ_ONLY) != 0) return CheckWithin(whole, data, length);
  return Invalid("the whole region is MPRUD_READ_ONLY; give its part that flag too");
}

mprud_status CheckArray(const char* items, const void* array, int count) {
  if (count == 0 || (count > 0 && array != nullptr)) return MPRUD_OK;
  return Invalid("count is {}; pass an array of {} and its length", count, items);
}

bool IsPlain(const mprud_operation& operation, const Instance& instance) {
  if (operation.struct_size != sizeof operation) return false;
  const uint16_t kind = operation.kind;
  if (kind < MPRUD_SEND || kind > MPRUD_READ || (operation.part_count | operation.pool) != 0 ||
      (operation.flags != 0 && (operation.flags != MPRUD_QUIET || kind == MPRUD_RECEIVE)) ||
      (operation.connection == 0 && kind != MPRUD_RECEIVE)) {
    return false;
  }
  const auto& [data, length, handle] = operation.buffer;
  if (handle == nullptr) return length <= MPRUD_MAX_UNREGISTERED && data != nullptr;
  const Region& region = *RegionOf(handle);
  return region.owner == &instance && length <= wire::kMaxMessageBytes &&
         IsWithin(region, data, length) && (region.writable || !FillsBuffer(kind));
}

mprud_status Read(const mprud_operation& given, const Instance& instance,
                  mprud_operation& operation) {
  if (Copy(kOperationLayout, &given, operation) != MPRUD_OK || CheckShape(operation) != MPRUD_OK) {
    return MPRUD_ERR_INVALID;
  }
  uint64_t total = 0;
  for (const mprud_buffer& buffer : BuffersOf(operation)) {
    if (const mprud_status status = CheckBuffer(buffer, instance, operation)) return status;
    if (__builtin_add_overflow(total, buffer.length, &total)) total = UINT64_MAX;
  }
  if ((operation.flags & MPRUD_INJECT) != 0 && total > MPRUD_MAX_INJECT) {
    return Invalid("MPRUD_INJECT takes up to {} bytes, not {}; register the buffer in its place",
                   int{MPRUD_MAX_INJECT}, total);
  }
  if (total <= wire::kMaxMessageBytes) return MPRUD_OK;
  return Invalid("the operation has {} bytes; the most is {}, so split it", total,
                 wire::kMaxMessageBytes);
}

}  // namespace mprud::library
