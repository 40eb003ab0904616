#include "frontends/libfabric/poll_set.h"

#include <algorithm>
#include <vector>

#include "frontends/libfabric/completion_queue.h"
#include "frontends/libfabric/counter.h"

namespace mprud::fabric {
namespace {

class PollSet : public fid_poll, public Child {
 public:
  using Handle = fid_poll;

  explicit PollSet(Domain& domain) : Child(domain) {
    static fi_ops basic = BasicCalls(CloseChild<PollSet>);
    static fi_ops_poll calls = {sizeof calls, Poll, Add, Remove};
    fid = {FI_CLASS_POLL, nullptr, &basic};
    ops = &calls;
  }

  int PrepareToClose() {
    for (const Member& member : members_) ChildOf(member.handle)->Unbind();
    return 0;
  }

 private:
  struct Member {
    fid_t handle;
    uint64_t seen = 0;
  };

  static Child* ChildOf(fid_t handle) {
    if (handle->fclass == FI_CLASS_CQ) return &ObjectOf<CompletionQueue>(handle);
    return handle->fclass == FI_CLASS_CNTR ? &ObjectOf<Counter>(handle) : nullptr;
  }

  static int Poll(fid_poll* set, void** contexts, int count) {
    auto& self = *static_cast<PollSet*>(set);
    return self.domain().Locked([&] {
      self.domain().Progress(Program::kWaits);
      int found = 0;
      auto next = self.members_.begin();
      for (; next != self.members_.end() && found < count; ++next) {
        if (Watched::Of(next->handle)->HasNews(next->seen)) {
          contexts[found++] = next->handle->context;
        }
      }
      // Those that found no room come first next time.
      std::rotate(self.members_.begin(), next, self.members_.end());
      return found == 0 && self.domain().transport().has_stopped() ? -FI_EIO : found;
    });
  }

  static int Add(fid_poll* set, fid_t handle, uint64_t flags) {
    auto& self = *static_cast<PollSet*>(set);
    Child* child = ChildOf(handle);
    if (flags != 0) return -FI_EBADFLAGS;
    if (child == nullptr) return -FI_EINVAL;
    if (&child->domain() != &self.domain()) return -FI_EDOMAIN;
    return self.domain().Locked([&] {
      if (std::ranges::count(self.members_, handle, &Member::handle) != 0) return -FI_EALREADY;
      self.members_.push_back({handle});
      child->Bind();
      return 0;
    });
  }

  static int Remove(fid_poll* set, fid_t handle, uint64_t /*flags*/) {
    auto& self = *static_cast<PollSet*>(set);
    return self.domain().Locked([&] {
      const auto found = std::ranges::find(self.members_, handle, &Member::handle);
      if (found == self.members_.end()) return -FI_EINVAL;
      self.members_.erase(found);
      ChildOf(handle)->Unbind();
      return 0;
    });
  }

  std::vector<Member> members_;
};

}  // namespace

int OpenPollSet(fid_domain* domain, fi_poll_attr* attributes, fid_poll** set) {
  if (attributes->flags != 0) return -FI_EBADFLAGS;
  auto& parent = *static_cast<Domain*>(domain);
  return parent.Locked([&] {
    *set = new PollSet(parent);
    return 0;
  });
}

}  // namespace mprud::fabric
