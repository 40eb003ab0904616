// The calls of the CUDA driver that the library makes. The driver is loaded when a GPU's memory is
// first used, so its binary interface is declared here.

#ifndef MPRUD_BACKENDS_CUDA_DRIVER_H_
#define MPRUD_BACKENDS_CUDA_DRIVER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/base/result.h"

namespace mprud::cuda {

using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;

// CU_DEVICE_ATTRIBUTE_*
inline constexpr int kFlushOptions = 117;
inline constexpr int kWritesOrdering = 118;
inline constexpr int kHasDmaBuf = 124;

// CU_POINTER_ATTRIBUTE_*
inline constexpr int kMemoryType = 2;
inline constexpr int kSyncMemops = 6;
inline constexpr int kIsManaged = 8;
inline constexpr int kDeviceOrdinal = 9;

inline constexpr unsigned kDeviceMemory = 2;
inline constexpr int kFlushByHost = 1;
inline constexpr int kCurrentContext = 0;
inline constexpr int kToOwner = 100;  // As an ordering, and as the scope of a flush.
inline constexpr int kDmaBufHandle = 1;
inline constexpr unsigned kNonBlocking = 1;
inline constexpr unsigned kPortable = 1;

// Each call returns zero for success.
struct Driver {
  // Any thread may call it. The outcome of the first call stays.
  static const Result<Driver>& Load();

  // For the result of a call. `what` goes on from "could not".
  Status Check(int result, std::string_view what) const;

  int (*init)(unsigned flags);
  int (*describe)(int result, const char** text);
  int (*count_devices)(int* count);
  int (*get_device)(int* device, int ordinal);
  int (*ask_device)(int* value, int attribute, int device);
  int (*retain_context)(Context* context, int device);
  int (*push_context)(Context context);
  int (*pop_context)(Context* context);
  int (*ask_pointer)(void* value, int attribute, uintptr_t address);
  int (*tell_pointer)(const void* value, int attribute, uintptr_t address);
  int (*allocate_pinned)(void** bytes, size_t size, unsigned flags);
  int (*create_stream)(Stream* stream, unsigned flags);
  int (*await_stream)(Stream stream);
  int (*copy)(uintptr_t to, uintptr_t from, size_t bytes, Stream stream);

  // Null in drivers before CUDA 11.3 and 11.7.
  int (*flush)(int target, int scope);
  int (*export_range)(void* handle, uintptr_t address, size_t size, int type, uint64_t flags);
};

}  // namespace mprud::cuda

#endif  // MPRUD_BACKENDS_CUDA_DRIVER_H_
