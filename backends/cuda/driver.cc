#include "backends/cuda/driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

namespace mprud::cuda {
namespace {

Result<Driver> OpenDriver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return Error{Code::kDeviceFailure,
                 fmt::format("the CUDA driver cannot be loaded ({}); install NVIDIA's driver, or "
                             "use the host's memory",
                             dlerror())};
  }
  const char* missing = nullptr;
  const auto find = [&]<typename Call>(Call& call, const char* name, bool is_needed = true) {
    call = reinterpret_cast<Call>(dlsym(library, name));
    if (call == nullptr && is_needed) missing = name;
  };
  Driver driver{};
  find(driver.init, "cuInit");
  find(driver.describe, "cuGetErrorString");
  find(driver.count_devices, "cuDeviceGetCount");
  find(driver.get_device, "cuDeviceGet");
  find(driver.ask_device, "cuDeviceGetAttribute");
  find(driver.retain_context, "cuDevicePrimaryCtxRetain");
  find(driver.push_context, "cuCtxPushCurrent_v2");
  find(driver.pop_context, "cuCtxPopCurrent_v2");
  find(driver.ask_pointer, "cuPointerGetAttribute");
  find(driver.tell_pointer, "cuPointerSetAttribute");
  find(driver.allocate_pinned, "cuMemHostAlloc");
  find(driver.create_stream, "cuStreamCreate");
  find(driver.await_stream, "cuStreamSynchronize");
  find(driver.copy, "cuMemcpyAsync");
  find(driver.flush, "cuFlushGPUDirectRDMAWrites", false);
  find(driver.export_range, "cuMemGetHandleForAddressRange", false);
  if (missing != nullptr) {
    return Error{Code::kDeviceFailure,
                 fmt::format("the CUDA driver lacks {}; install a later one", missing)};
  }
  if (const Status status = driver.Check(driver.init(0), "start"); !status.ok()) {
    return status.error();
  }
  return driver;
}

}  // namespace

// Never destroyed, since endpoints may outlive main().
const Result<Driver>& Driver::Load() {
  static const auto* const loaded = new Result<Driver>(OpenDriver());
  return *loaded;
}

Status Driver::Check(int result, std::string_view what) const {
  if (result == 0) return {};
  const char* text = nullptr;
  if (describe(result, &text) != 0 || text == nullptr) text = "unknown";
  return Error{Code::kDeviceFailure,
               fmt::format("the CUDA driver could not {} (error {}: {}); check the GPU with "
                           "nvidia-smi",
                           what, result, text)};
}

}  // namespace mprud::cuda
