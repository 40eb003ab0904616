#include "backends/cuda/gpu.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <optional>
#include <utility>

namespace mprud::cuda {
namespace {

uintptr_t AddressOf(const void* place) { return reinterpret_cast<uintptr_t>(place); }

// Nothing for the host's memory.
std::optional<int> OrdinalAt(const Driver& driver, const void* place) {
  unsigned type = 0;
  int ordinal = 0;
  if (driver.ask_pointer(&type, kMemoryType, AddressOf(place)) != 0 || type != kDeviceMemory ||
      driver.ask_pointer(&ordinal, kDeviceOrdinal, AddressOf(place)) != 0) {
    return std::nullopt;
  }
  return ordinal;
}

}  // namespace

// Makes the GPU's context the thread's for a while, and leaves the program's as it was.
class Gpu::Current {
 public:
  explicit Current(const Gpu& gpu)
      : driver_(*gpu.driver_), result_(driver_.push_context(gpu.context_)) {}
  ~Current() {
    Context ours = nullptr;
    if (result_ == 0) driver_.pop_context(&ours);
  }

  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  int result() const { return result_; }

 private:
  const Driver& driver_;
  int result_;
};

Result<int> CountGpus() {
  const Result<Driver>& driver = Driver::Load();
  if (!driver.ok()) return driver.error();
  int count = 0;
  const Status status = driver->Check(driver->count_devices(&count), "count the GPUs");
  if (!status.ok()) return status.error();
  if (count > 0) return count;
  return Error{Code::kDeviceFailure, "the CUDA driver has no GPU; check CUDA_VISIBLE_DEVICES"};
}

Status CopyAndWait(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return {};
  const Result<Driver>& driver = Driver::Load();
  if (!driver.ok()) return driver.error();
  Gpu* gpu = nullptr;
  for (const void* place : {from, static_cast<const void*>(to)}) {
    if (!OrdinalAt(*driver, place)) continue;
    const Result<Gpu*> holder = Gpu::Holding({static_cast<const std::byte*>(place), bytes});
    if (!holder.ok()) return holder.error();
    gpu = *holder;
  }
  if (gpu == nullptr) {
    std::memcpy(to, from, bytes);
    return {};
  }
  const Result<Gpu::Channel> channel = gpu->Lend();
  if (!channel.ok()) return channel.error();
  const Gpu::Transfer transfer{AddressOf(to), AddressOf(from), bytes};
  const Status status = channel->Start({&transfer, 1}, false);
  return status.ok() ? channel->Await() : status;
}

Result<Gpu*> Gpu::Holding(std::span<const std::byte> bytes) {
  const Result<Driver>& driver = Driver::Load();
  if (!driver.ok()) return driver.error();
  const std::optional<int> ordinal = OrdinalAt(*driver, bytes.data());
  if (!ordinal || *ordinal >= verbs::kMostGpus || OrdinalAt(*driver, &bytes.back()) != ordinal) {
    return Error{Code::kInvalidArgument,
                 fmt::format("the {} bytes at {:#x} are not all in one GPU's memory; check the "
                             "address and the length",
                             bytes.size(), AddressOf(bytes.data()))};
  }
  static std::mutex mutex;
  static auto* const gpus = new std::map<int, Gpu>;
  const std::lock_guard lock(mutex);
  Gpu& gpu = (*gpus)[*ordinal];
  if (gpu.context_ != nullptr) return &gpu;
  const Status status = gpu.Open(*driver, *ordinal);
  if (!status.ok()) return status.error();
  return &gpu;
}

Status Gpu::Open(const Driver& driver, int ordinal) {
  driver_ = &driver;
  space_ = static_cast<verbs::Space>(ordinal + 1);
  int device = 0;
  if (const int result = driver.get_device(&device, ordinal)) {
    return driver.Check(result, "find the GPU");
  }
  // An old driver knows none of these.
  const auto ask = [&](int attribute) {
    int value = 0;
    return driver.ask_device(&value, attribute, device) == 0 ? value : 0;
  };
  needs_flush_ = ask(kWritesOrdering) < kToOwner;
  can_flush_ = driver.flush != nullptr && (ask(kFlushOptions) & kFlushByHost) != 0;
  has_dma_buf_ = driver.export_range != nullptr && ask(kHasDmaBuf) != 0;
  return driver.Check(driver.retain_context(&context_, device), "open the GPU");
}

// Managed memory moves, and a NIC would not follow.
bool Gpu::OpenToNics(std::span<const std::byte> bytes) const {
  unsigned is_managed = 0;
  driver_->ask_pointer(&is_managed, kIsManaged, AddressOf(bytes.data()));
  if (is_managed != 0 || (needs_flush_ && !can_flush_)) return false;
  // The program's cudaMemcpy() is then done when it returns. Not every allocation takes this.
  const Current current(*this);
  const unsigned yes = 1;
  driver_->tell_pointer(&yes, kSyncMemops, AddressOf(bytes.data()));
  return true;
}

os::Descriptor Gpu::Export(std::span<const std::byte> bytes) const {
  if (!has_dma_buf_) return {};
  const auto page = static_cast<uintptr_t>(getpagesize());
  const uintptr_t first = AddressOf(bytes.data()) / page * page;
  const uintptr_t end = (AddressOf(&bytes.back()) / page + 1) * page;
  const Current current(*this);
  int descriptor = -1;
  if (driver_->export_range(&descriptor, first, end - first, kDmaBufHandle, 0) != 0) return {};
  return os::Descriptor(descriptor);
}

Result<Gpu::Channel> Gpu::Lend() {
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) spare_.emplace_back();
  Channel::Parts& parts = spare_.front();
  if (parts.pinned == nullptr) {
    const Current current(*this);
    int result = current.result();
    if (result == 0 && parts.stream == nullptr) {
      result = driver_->create_stream(&parts.stream, kNonBlocking);
    }
    void* pinned = nullptr;
    if (result == 0) result = driver_->allocate_pinned(&pinned, Channel::kPinnedBytes, kPortable);
    if (result != 0) return driver_->Check(result, "make a stream with pinned memory").error();
    parts.pinned = static_cast<std::byte*>(pinned);
  }
  Channel channel;
  channel.gpu_ = this;
  channel.held_.splice(channel.held_.end(), spare_, spare_.begin());
  return channel;
}

Gpu::Channel::~Channel() {
  if (held_.empty()) return;
  const std::lock_guard lock(gpu_->mutex_);
  gpu_->spare_.splice(gpu_->spare_.begin(), held_);
}

Status Gpu::Channel::Start(std::span<const Transfer> transfers, bool flush) const {
  const Driver& driver = *gpu_->driver_;
  const Current current(*gpu_);
  int result = current.result();
  if (result == 0 && flush) result = driver.flush(kCurrentContext, kToOwner);
  for (const Transfer& one : transfers) {
    if (result == 0) result = driver.copy(one.to, one.from, one.bytes, held_.front().stream);
  }
  return driver.Check(result, "start a copy");
}

Status Gpu::Channel::Await() const {
  const Current current(*gpu_);
  return gpu_->driver_->Check(gpu_->driver_->await_stream(held_.front().stream), "finish a copy");
}

}  // namespace mprud::cuda
