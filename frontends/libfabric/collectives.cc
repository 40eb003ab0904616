#include "frontends/libfabric/collectives.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

namespace mprud::fabric {
namespace {

// FNV-1a, which is the same on every host.
uint64_t Mix(std::span<const std::byte> bytes, uint64_t hash = 0xcbf29ce484222325) {
  for (const std::byte byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

Buffer PartOf(const void* whole, size_t index, size_t bytes) {
  return {static_cast<std::byte*>(const_cast<void*>(whole)) + index * bytes, bytes};
}

void CopyPart(const Buffer& to, const Buffer& from) {
  if (to.length != 0) std::memmove(to.data, from.data, to.length);
}

}  // namespace

class Collectives::Membership : public fid_mc, public Child {
 public:
  using Handle = fid_mc;

  Membership(Domain& domain, std::shared_ptr<Group> group, fi_addr_t address, void* context)
      : Child(domain), group_(std::move(group)) {
    static fi_ops basic = BasicCalls(CloseChild<Membership>);
    fid = {FI_CLASS_MC, context, &basic};
    fi_addr = address;
  }

 private:
  std::shared_ptr<Group> group_;
};

int Collectives::Join(const AddressVector& addresses, const AddressSet& set, const Peer& self,
                      EventQueue& events, fid_mc** handle, void* context) {
  const auto group = std::make_shared<Group>(Group{.addresses = set.members()});
  uint64_t hash = Mix({});
  for (const fi_addr_t address : group->addresses) {
    const Peer& peer = group->peers.emplace_back(addresses.PeerAt(address));
    if (peer == nullptr) return -FI_EINVAL;
    hash = Mix(std::as_bytes(std::span(peer.get(), 1)), hash);
  }
  group->rank = static_cast<size_t>(std::ranges::find(group->peers, self) - group->peers.begin());
  uint64_t& joins = joins_[hash];
  group->next_tag = Mix(std::as_bytes(std::span(&joins, 1)), hash);

  std::erase_if(groups_, [](const auto& entry) { return entry.second.expired(); });
  auto membership = std::make_unique<Membership>(domain_, group, ++next_group_, context);
  Operation operation = {.completion = {.entry = {.op_context = context}},
                         .events = &events,
                         .handle = &membership->fid};
  if (group->rank < group->peers.size()) {
    groups_[membership->fi_addr] = group;
    operation.steps = Plan(*group, 0, {.kind = FI_BARRIER});
  }
  Launch(*group, std::move(operation));
  ++joins;
  *handle = membership.release();
  return 0;
}

int Collectives::Start(const Collective& call, const Completion& completion,
                       CompletionQueue& queue) {
  const auto found = groups_.find(call.group);
  const std::shared_ptr<Group> group = found != groups_.end() ? found->second.lock() : nullptr;
  if (group == nullptr) return -FI_EINVAL;
  const size_t size = group->peers.size();
  size_t root = 0;
  if (call.kind == FI_BROADCAST || call.kind == FI_SCATTER) {
    root = static_cast<size_t>(std::ranges::find(group->addresses, call.root) -
                               group->addresses.begin());
  }
  const bool needs_data = call.kind != FI_SCATTER || group->rank == root;
  const bool lacks_buffer = call.result == nullptr || (needs_data && call.data == nullptr);
  if (root == size || (call.bytes != 0 && lacks_buffer)) return -FI_EINVAL;
  if (call.bytes > kMaxMessage / size) return -FI_EMSGSIZE;

  Operation operation = {.steps = Plan(*group, root, call),
                         .arithmetic = call.arithmetic,
                         .completion = completion,
                         .queue = &queue};
  const Buffer own = PartOf(call.result, call.kind == FI_ALLGATHER ? group->rank : 0, call.bytes);
  if (call.kind == FI_ALLREDUCE) operation.operands.resize(call.bytes);
  if (needs_data) CopyPart(own, PartOf(call.data, call.kind == FI_SCATTER ? root : 0, call.bytes));
  Launch(*group, std::move(operation));
  return 0;
}

// A binomial tree. Upward, each reduces its children's buffers into its own.
void Collectives::PlanTree(const Group& group, size_t root, Buffer buffer, bool is_upward,
                           std::vector<Step>& steps) {
  using Kind = Step::Kind;
  const size_t size = group.peers.size();
  const size_t place = (group.rank + size - root) % size;
  const size_t span = place == 0 ? std::bit_ceil(size) : size_t{1} << std::countr_zero(place);
  const auto at = [&](size_t other) { return group.peers[(other + root) % size]; };
  std::vector<Step> tree;
  if (place != 0) {
    tree.push_back({is_upward ? Kind::kSend : Kind::kReceive, at(place - span), buffer});
  }
  for (size_t gap = span / 2; gap != 0; gap /= 2) {
    if (place + gap >= size) continue;
    tree.push_back({is_upward ? Kind::kReduce : Kind::kSend, at(place + gap), buffer});
  }
  if (is_upward) std::ranges::reverse(tree);
  steps.insert(steps.end(), tree.begin(), tree.end());
}

std::vector<Collectives::Step> Collectives::Plan(const Group& group, size_t root,
                                                 const Collective& call) {
  using Kind = Step::Kind;
  const size_t size = group.peers.size();
  const bool gathers = call.kind == FI_ALLGATHER;
  const Buffer result = {call.result, call.bytes * (gathers ? size : 1)};
  std::vector<Step> steps;
  if (call.kind == FI_BARRIER || call.kind == FI_ALLREDUCE) {
    PlanTree(group, root, result, true, steps);
  } else if (call.kind != FI_BROADCAST && group.rank != root) {
    steps.push_back({gathers ? Kind::kSend : Kind::kReceive, group.peers[root],
                     PartOf(call.result, gathers ? group.rank : 0, call.bytes)});
  } else if (call.kind != FI_BROADCAST) {
    for (size_t rank = 0; rank < size; ++rank) {
      if (rank == root) continue;
      steps.push_back({gathers ? Kind::kReceive : Kind::kSend, group.peers[rank],
                       PartOf(gathers ? call.result : call.data, rank, call.bytes)});
    }
  }
  if (call.kind != FI_SCATTER) PlanTree(group, root, result, false, steps);
  return steps;
}

void Collectives::Launch(Group& group, Operation operation) {
  links_.AskForTurns();
  operation.tag = group.next_tag;
  operations_.push_back(std::move(operation));
  ++group.next_tag;
  domain_.transport().FinishOrStop([this] { Advance(); });
}

bool Collectives::Advance() {
  for (auto next = operations_.begin(); next != operations_.end();) {
    if (Advance(*next)) {
      ++next;
      continue;
    }
    Operation& ended = *next;
    ended.completion.error = ended.errand.error;
    if (ended.events != nullptr) {
      ended.events->Add(FI_JOIN_COMPLETE, {ended.handle, ended.completion.entry.op_context},
                        ended.errand.error);
    } else {
      ended.queue->Add(ended.completion);
    }
    next = operations_.erase(next);
  }
  return !operations_.empty();
}

// False once it has ended. Steps of one kind that follow one another are open together, unless they
// reduce.
bool Collectives::Advance(Operation& operation) {
  Errand& errand = operation.errand;
  for (size_t& begun = operation.begun;; ++begun) {
    if (errand.error == 0 && domain_.transport().has_stopped()) errand.error = FI_EIO;
    if (errand.error != 0) return errand.open != 0;
    const Step* last = begun != 0 ? &operation.steps[begun - 1] : nullptr;
    const Step* next = begun < operation.steps.size() ? &operation.steps[begun] : nullptr;
    const bool has_reduced = last != nullptr && last->kind == Step::Kind::kReduce;
    const bool is_alike =
        !has_reduced && next != nullptr && last != nullptr && next->kind == last->kind;
    if (errand.open != 0 && !is_alike) {
      return true;
    }
    if (has_reduced) {
      operation.arithmetic.Apply(static_cast<std::byte*>(last->buffer.data), last->buffer.length,
                                 operation.operands.data());
    }
    if (next == nullptr) return false;
    ++errand.open;
    if (const int error = Begin(operation, *next); error != 0) {
      --errand.open;
      errand.error = -error;
    }
  }
}

int Collectives::Begin(Operation& operation, const Step& step) {
  const bool sends = step.kind == Step::Kind::kSend;
  Request request = {.kind = FI_COLLECTIVE | (sends ? FI_SEND : FI_RECV),
                     .buffer = step.buffer,
                     .context = &operation.errand,
                     .flags = FI_COMPLETION,
                     .tag = operation.tag};
  if (step.kind == Step::Kind::kReduce) request.buffer.data = operation.operands.data();
  return sends ? sender_.Start(request, step.peer)
               : receiver_.Start({.request = request, .from = step.peer});
}

}  // namespace mprud::fabric
