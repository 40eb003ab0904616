#include "frontends/libfabric/completion_queue.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "frontends/libfabric/info.h"

namespace mprud::fabric {
namespace {

// Open MPI posts as it handles the entries of one read, and must not be made to read again then.
constexpr size_t kMaxOverdraft = 1024;

// Each format is the start of the next.
size_t EntryBytes(fi_cq_format format) {
  switch (format) {
    case FI_CQ_FORMAT_UNSPEC:
    case FI_CQ_FORMAT_CONTEXT:
      return sizeof(fi_cq_entry);
    case FI_CQ_FORMAT_MSG:
      return sizeof(fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA:
      return sizeof(fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED:
      return sizeof(fi_cq_tagged_entry);
  }
  return 0;
}

// MPRUD's codes are negative, and libfabric's positive.
const char* DescribeError(fid_cq*, int code, const void*, char* buffer, size_t length) {
  const char* text = code < 0 ? mprud_strerror(code) : fi_strerror(code);
  if (buffer != nullptr) std::snprintf(buffer, length, "%s", text);
  return text;
}

}  // namespace

int CompletionQueue::Open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue,
                          void* context) {
  const size_t entry_bytes = EntryBytes(attributes->format);
  if (entry_bytes == 0) return -FI_EINVAL;
  if (attributes->format == FI_CQ_FORMAT_UNSPEC) attributes->format = FI_CQ_FORMAT_CONTEXT;
  auto& parent = *static_cast<Domain*>(domain);
  return OpenWatched(parent, *attributes, queue, [&] {
    return new CompletionQueue(parent, entry_bytes, attributes->size, context);
  });
}

CompletionQueue::CompletionQueue(Domain& domain, size_t entry_bytes, size_t size, void* context)
    : Child(domain),
      Watched(&domain),
      entry_bytes_(entry_bytes),
      capacity_(std::max(size, kQueueSize)) {
  using Self = CompletionQueue;
  static fi_ops basic = BasicCalls(CloseWatched<Self>, Unsupported, Control);
  static fi_ops_cq calls = {
      .size = sizeof calls,
      .read = [](fid_cq* queue, void* entries,
                 size_t count) { return static_cast<Self*>(queue)->Read(entries, count, nullptr); },
      .readfrom =
          [](fid_cq* queue, void* entries, size_t count, fi_addr_t* sources) {
            return static_cast<Self*>(queue)->Read(entries, count, sources);
          },
      .readerr = [](fid_cq* queue, fi_cq_err_entry* entry,
                    uint64_t) { return static_cast<Self*>(queue)->ReadError(*entry); },
      .sread =
          [](fid_cq* queue, void* entries, size_t count, const void*, int timeout_ms) {
            return static_cast<Self*>(queue)->Await(entries, count, nullptr, timeout_ms);
          },
      .sreadfrom =
          [](fid_cq* queue, void* entries, size_t count, fi_addr_t* sources, const void*,
             int timeout_ms) {
            return static_cast<Self*>(queue)->Await(entries, count, sources, timeout_ms);
          },
      .signal =
          [](fid_cq* queue) {
            auto& self = static_cast<Self&>(*queue);
            self.signalled_ = true;
            self.Ring();
            return 0;
          },
      .strerror = DescribeError};
  fid = {FI_CLASS_CQ, context, &basic};
  ops = &calls;
}

bool CompletionQueue::Admit(bool wants_completion) {
  if ((wants_completion ? completions_.size() : errors_) < capacity_) return true;
  if (overdraft_ == kMaxOverdraft) return false;
  ++overdraft_;
  return true;
}

void CompletionQueue::Add(const Completion& completion) {
  if (!completion.wanted && completion.error == 0) return;
  completions_.push_back(completion);
  if (completion.is_unasked) ++unasked_;
  if (completion.error != 0) ++errors_;
  Ring();
}

void CompletionQueue::Pop() {
  if (completions_.front().is_unasked) --unasked_;
  if (completions_.front().error != 0) --errors_;
  if (overdraft_ != 0) --overdraft_;
  completions_.pop_front();
}

ssize_t CompletionQueue::Read(void* entries, size_t count, fi_addr_t* sources) {
  return domain().Locked([&]() -> ssize_t {
    if (count == 0 || (completions_.empty() && !domain().transport().SparesPoll())) {
      domain().Progress(completions_.empty() ? Program::kWaits : Program::kIsElsewhere);
    }
    if (completions_.empty()) return domain().transport().has_stopped() ? -FI_EIO : -FI_EAGAIN;
    if (const int error = completions_.front().error; error != 0) {
      if (!completions_.front().is_bare) return -FI_EAVAIL;
      Pop();
      return -error;
    }
    size_t taken = 0;
    for (; taken < count && !completions_.empty() && completions_.front().error == 0; ++taken) {
      const Completion& next = completions_.front();
      std::memcpy(static_cast<char*>(entries) + taken * entry_bytes_, &next.entry, entry_bytes_);
      if (sources != nullptr) sources[taken] = next.source;
      Pop();
    }
    return static_cast<ssize_t>(taken);
  });
}

ssize_t CompletionQueue::Await(void* entries, size_t count, fi_addr_t* sources, int timeout_ms) {
  ssize_t taken = 0;
  NapUntil(timeout_ms, [&] {
    taken = Read(entries, count, sources);
    return taken != -FI_EAGAIN || signalled_.exchange(false);
  });
  return taken;
}

ssize_t CompletionQueue::ReadError(fi_cq_err_entry& entry) {
  return domain().Locked([&]() -> ssize_t {
    if (completions_.empty()) return -FI_EAGAIN;
    const Completion& next = completions_.front();
    if (next.error == 0 || next.is_bare) return -FI_EAGAIN;
    std::memcpy(&entry, &next.entry, sizeof next.entry);
    entry.olen = next.overflow;
    entry.err = next.error;
    entry.prov_errno = next.status != 0 ? next.status : next.error;
    // Older programs' entries end before the size.
    const bool has_size = domain().api_version() >= FI_VERSION(1, 5);
    if (!has_size || entry.err_data_size == 0) entry.err_data = nullptr;
    if (has_size) entry.err_data_size = 0;
    Pop();
    return 1;
  });
}

}  // namespace mprud::fabric
