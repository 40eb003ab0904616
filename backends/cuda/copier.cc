#include "backends/cuda/copier.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace mprud::cuda {
namespace {

verbs::Space SpaceOf(Memory to, Memory from) { return std::max(to.space(), from.space()); }

}  // namespace

Result<GpuCopier::Registered> GpuCopier::Register(os::Device& device,
                                                  std::span<const std::byte> bytes,
                                                  verbs::Access access, bool must_stage) {
  const Result<Gpu*> holder = Gpu::Holding(bytes);
  if (!holder.ok()) return holder.error();
  Gpu& gpu = **holder;
  if (const std::lock_guard lock(mutex_); batches_[gpu.space()] == nullptr) {
    Result<Gpu::Channel> channel = gpu.Lend();
    if (!channel.ok()) return channel.error();
    batches_[gpu.space()] = std::make_unique<Batch>(*std::move(channel));
  }
  Status direct = Error{Code::kDeviceFailure,
                        "it is managed memory, or its driver cannot flush a NIC's writes"};
  if (!must_stage && device.may_reach_gpus() && gpu.OpenToNics(bytes)) {
    auto region = device.RegisterGpu(bytes, access, {gpu.space(), gpu.Export(bytes).get()});
    if (region.ok()) return Registered{*std::move(region), {}};
    direct = region.error();
  }
  return Registered{
      std::make_unique<verbs::MemoryRegion>(bytes, verbs::kStagedKey + gpu.space(), gpu.space()),
      std::move(direct)};
}

void GpuCopier::Copy(Memory to, Memory from, size_t bytes) {
  if (SpaceOf(to, from) != 0) [[unlikely]] {
    return MakeDue(Queue(to, from, bytes, false));
  }
  uses_gpus_ ? Crew::CopyNow(to, from, bytes) : Crew::Copy(to, from, bytes);
}

void GpuCopier::CopyNow(Memory to, Memory from, size_t bytes) {
  if (SpaceOf(to, from) == 0) return Crew::CopyNow(to, from, bytes);
  Await(Queue(to, from, bytes, false));
}

Copier::Ticket GpuCopier::CopyLater(Memory to, Memory from, size_t bytes, Ticket after) {
  if (const verbs::Space space = SpaceOf(to, from); space != 0) {
    // What the NIC has put in a wrong slot must be there before it is read or replaced.
    if (!to.is_staged() && !from.is_staged()) BatchOf(space).AddFlush();
    return Queue(to, from, bytes, !HasPassed(after));
  }
  if (!uses_gpus_) return Crew::CopyLater(to, from, bytes, after);
  // A chunk may have been on its way through a GPU's slot.
  Await(after);
  Crew::CopyNow(to, from, bytes);
  return 0;
}

void GpuCopier::Publish(Memory to, Memory from, size_t bytes) {
  if (to.space() == 0) return Crew::Publish(to, from, bytes);
  if (bytes == 0) return;
  constexpr size_t kWord = sizeof(uint64_t);
  const size_t front = bytes - (bytes >= kWord && (to + bytes).address() % kWord == 0 ? kWord : 1);
  Queue(to, from, front, false);
  BatchOf(to.space()).Separate();
  MakeDue(Queue(to + front, from + front, bytes - front, false));
  BatchOf(to.space()).Separate();
}

void GpuCopier::Flush(Memory landed) {
  if (!landed.is_staged() && BatchOf(landed.space()).AddFlush()) MakeDue(TakeTicket());
}

Batch& GpuCopier::BatchOf(verbs::Space space) {
  if (!uses_gpus_) AwaitAll();
  uses_gpus_ = true;
  Batch* batch = batches_[space].get();
  if (std::ranges::find(used_, batch) == used_.end()) used_.push_back(batch);
  return *batch;
}

Copier::Ticket GpuCopier::Queue(Memory to, Memory from, size_t bytes, bool may_be_unfilled) {
  // One connection's buffers can lie in two GPUs, and only a stream keeps its copies in order.
  Batch& batch = BatchOf(SpaceOf(to, from));
  const auto is_other = [&](const Batch* one) { return one != &batch && one->is_open(); };
  const bool joins_two = to.space() != 0 && from.space() != 0 && to.space() != from.space();
  if (joins_two) Flush(from);
  if (joins_two || (may_be_unfilled && std::ranges::any_of(used_, is_other))) AwaitAll();

  Ticket ticket = 0;
  for (size_t done = 0; done < bytes; done += Batch::kLongestCopy) {
    const size_t count = std::min(bytes - done, Batch::kLongestCopy);
    if (!batch.has_room(count)) AwaitAll();
    batch.Add(to + done, from + done, count, may_be_unfilled);
    ticket = TakeTicket();
  }
  if (joins_two) AwaitAll();
  return ticket;
}

Copier::Ticket GpuCopier::Finish(Ticket ticket) {
  if (!uses_gpus_) return Crew::Finish(ticket);
  Status failure;
  for (Batch* batch : used_) {
    if (Status status = batch->Finish(); failure.ok()) failure = std::move(status);
  }
  if (!failure.ok()) throw CopyFailure(failure.error().message);
  return latest();
}

}  // namespace mprud::cuda
