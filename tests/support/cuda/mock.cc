#include "tests/support/cuda/mock.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace mprud::mock_cuda {
namespace {

constexpr int kGpus = 3;
constexpr int kInvalidValue = 1;
constexpr int kInvalidContext = 201;
constexpr int kIllegalAddress = 700;
constexpr int kNotSupported = 801;

struct Block {
  Model gpu;
  std::vector<std::byte> written;  // As NICs see it,
  std::vector<std::byte> visible;  // and as the GPU does.
};

struct Transfer {
  uintptr_t to;
  uintptr_t from;
  size_t bytes;
};

using Stream = std::vector<Transfer>;

struct State {
  std::mutex mutex;
  std::map<uintptr_t, Block> blocks;
  std::map<uintptr_t, std::vector<std::byte>> pinned;
  std::list<Stream> streams;
  Calls calls;
  bool is_broken = false;
};

struct Locked {
  State* operator->() const { return &Only(); }

  static State& Only() {
    static auto* const state = new State;
    return *state;
  }

  std::lock_guard<std::mutex> lock{Only().mutex};
};

thread_local int context = 0;  // One more than its GPU's number.

uintptr_t AddressOf(const void* place) { return reinterpret_cast<uintptr_t>(place); }

// A null block for the host's memory.
std::pair<Block*, size_t> Find(uintptr_t address) {
  auto& blocks = Locked::Only().blocks;
  auto found = blocks.upper_bound(address);
  if (found == blocks.begin()) return {};
  const size_t offset = address - (--found)->first;
  return {offset < found->second.written.size() ? &found->second : nullptr, offset};
}

bool IsPageable(uintptr_t address) {
  return Find(address).first == nullptr &&
         std::ranges::none_of(Locked::Only().pinned, [&](const auto& entry) {
           return address - entry.first < entry.second.size();
         });
}

void Carry(const Transfer& transfer, bool by_nic) {
  const auto [source, from] = Find(transfer.from);
  const auto [target, to] = Find(transfer.to);
  const void* bytes = reinterpret_cast<const void*>(transfer.from);
  if (source != nullptr) {
    if (from + transfer.bytes > source->written.size()) std::abort();
    bytes = &(by_nic ? source->written : source->visible)[from];
  }
  if (target == nullptr) {
    std::memcpy(reinterpret_cast<void*>(transfer.to), bytes, transfer.bytes);
    return;
  }
  if (to + transfer.bytes > target->written.size()) std::abort();
  std::memcpy(&target->written[to], bytes, transfer.bytes);
  if (by_nic && target->gpu != Model::kNewer) return;
  std::memcpy(&target->visible[to], &target->written[to], transfer.bytes);
}

void Run(Stream& stream) {
  for (const Transfer& transfer : std::exchange(stream, {})) Carry(transfer, false);
}

size_t InPages(size_t bytes) { return (bytes + getpagesize() - 1) / getpagesize() * getpagesize(); }

}  // namespace

Allocation::Allocation(std::span<const std::byte> content, Model gpu)
    : bytes_(static_cast<std::byte*>(
                 mmap(nullptr, content.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
             content.size()) {
  const std::vector<std::byte> copy(content.begin(), content.end());
  Locked()->blocks[AddressOf(bytes_.data())] = {gpu, copy, copy};
}

Allocation::~Allocation() {
  Locked()->blocks.erase(AddressOf(bytes_.data()));
  munmap(bytes_.data(), bytes_.size());
}

std::vector<std::byte> Allocation::Look() const {
  return Locked()->blocks.at(AddressOf(bytes_.data())).visible;
}

Calls TakeCalls() { return std::exchange(Locked()->calls, {}); }

void SetBroken(bool is_broken) { Locked()->is_broken = is_broken; }

bool IsOfGpu(const void* address) {
  const Locked state;
  return Find(AddressOf(address)).first != nullptr;
}

void Dma(void* to, const void* from, size_t bytes) {
  const Locked state;
  if (bytes > 0) Carry({AddressOf(to), AddressOf(from), bytes}, true);
}

uintptr_t StartOf(int dma_buf) {
  uintptr_t start = 0;
  return pread(dma_buf, &start, sizeof start, 0) == sizeof start ? start : 0;
}

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }

int cuGetErrorString(int /*result*/, const char** text) {
  *text = "the mock refuses";
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = kGpus;
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const auto gpu = static_cast<Model>(device);
  if (attribute == 117 || attribute == 124) {  // Flushes by the host, and dma-bufs.
    *value = gpu == Model::kOlder ? 1 : 0;
  } else if (attribute == 118) {  // The ordering of a NIC's writes.
    *value = gpu == Model::kNewer ? 100 : 0;
  } else {
    return kInvalidValue;
  }
  return 0;
}

int cuDevicePrimaryCtxRetain(uintptr_t* made, int device) {
  *made = device + 1;
  return 0;
}

int cuCtxPushCurrent_v2(uintptr_t pushed) {
  if (context != 0) std::abort();
  context = static_cast<int>(pushed);
  return 0;
}

int cuCtxPopCurrent_v2(uintptr_t* popped) {
  *popped = std::exchange(context, 0);
  return 0;
}

int cuPointerGetAttribute(int* value, int attribute, uintptr_t address) {
  const Locked state;
  const Block* block = Find(address).first;
  if (block == nullptr) return kInvalidValue;
  *value = attribute == 9 ? static_cast<int>(block->gpu) : 0;  // Its GPU's number.
  if (attribute == 2) *value = 2;                              // Its type is a device's.
  return 0;
}

int cuPointerSetAttribute(const void* /*value*/, int /*attribute*/, uintptr_t /*address*/) {
  return 0;
}

int cuMemHostAlloc(void** made, size_t size, unsigned /*flags*/) {
  if (context == 0) return kInvalidContext;
  std::vector<std::byte> bytes(size);
  *made = bytes.data();
  Locked()->pinned[AddressOf(*made)] = std::move(bytes);
  return 0;
}

int cuStreamCreate(Stream** made, unsigned flags) {
  if (context == 0) return kInvalidContext;
  if (flags != 1) std::abort();  // It would wait for the program's kernels.
  *made = &Locked()->streams.emplace_back();
  return 0;
}

int cuMemcpyAsync(uintptr_t to, uintptr_t from, size_t bytes, Stream* stream) {
  if (context == 0) return kInvalidContext;
  const Locked state;
  ++state->calls.copies;
  stream->push_back({to, from, bytes});
  if (IsPageable(to) || IsPageable(from)) Run(*stream);
  return 0;
}

int cuStreamSynchronize(Stream* stream) {
  const Locked state;
  ++state->calls.waits;
  if (state->is_broken) stream->clear();
  Run(*stream);
  return state->is_broken ? kIllegalAddress : 0;
}

int cuFlushGPUDirectRDMAWrites(int /*target*/, int /*scope*/) {
  if (context - 1 != static_cast<int>(Model::kOlder)) return kNotSupported;
  const Locked state;
  ++state->calls.flushes;
  for (auto& [address, block] : state->blocks) {
    if (block.gpu == Model::kOlder) block.visible = block.written;
  }
  return 0;
}

int cuMemGetHandleForAddressRange(int* descriptor, uintptr_t address, size_t size, int /*type*/,
                                  uint64_t /*flags*/) {
  if (context == 0) return kInvalidContext;
  if (InPages(address) != address || InPages(size) != size) return kInvalidValue;
  *descriptor = memfd_create("dma-buf", MFD_CLOEXEC);
  return write(*descriptor, &address, sizeof address) == sizeof address ? 0 : kInvalidValue;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace mprud::mock_cuda
