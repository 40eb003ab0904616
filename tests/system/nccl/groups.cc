#include "tests/system/nccl/groups.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <numeric>
#include <random>
#include <vector>

namespace mprud::nccl::driver {
namespace {

struct Member {
  Member(const Net& from, const Net& to, std::pair<void*, void*> comms, const Job& job, int number,
         size_t steps)
      : outgoing(from, comms.first, job.protocol, job.memory_kind, steps, 100 - number),
        incoming(to, comms.second, job.protocol, job.memory_kind, steps, 100 - number),
        messages(steps) {
    for (size_t step = 0; step < steps; ++step) {
      messages[step].resize(job.counts[(step + number) % job.counts.size()]);
      std::iota(messages[step].begin(), messages[step].end(),
                static_cast<uint32_t>(number << 24 | step << 16));
    }
  }

  // A turn of the sending side, and one of the receiving GPU. True when it has finished.
  bool Send() {
    if (sent < messages.size() && outgoing.TryPut(messages[sent])) ++sent;
    return outgoing.ProgressSends();
  }
  bool Read() {
    if (read == messages.size()) return true;
    seen.resize(messages[read].size());
    if (incoming.TryGet(seen)) wrong += seen != messages[read++] ? 1 : 0;
    return false;
  }

  Fifo outgoing;
  Fifo incoming;
  std::vector<std::vector<uint32_t>> messages;
  std::vector<uint32_t> seen;
  size_t sent = 0;
  size_t read = 0;
  size_t wrong = 0;
};

void Exchange(std::deque<Member>& members) {
  std::vector<Fifo*> group;
  group.reserve(members.size());
  for (Member& member : members) group.push_back(&member.incoming);
  std::atomic<bool> has_failed = false;
  const auto repeat = [&](auto turn) {
    try {
      while (!has_failed && !turn()) Pause();
    } catch (...) {
      has_failed = true;
      throw;
    }
  };
  const auto receive = [&] { return Fifo::ProgressGroup(group, true); };
  const auto read = [&] {
    return std::ranges::count_if(members, &Member::Read) == std::ssize(members);
  };
  auto receiver = std::async(std::launch::async, repeat, receive);
  auto gpu = std::async(std::launch::async, repeat, read);
  std::minstd_rand random;
  repeat([&] {
    size_t finished = 0;
    for (Member& member : members) {
      const bool dawdles = member.sent < member.messages.size() && random() % 2 == 0;
      finished += !dawdles && member.Send() ? 1 : 0;
    }
    return finished == members.size();
  });
  receiver.get();
  gpu.get();
}

}  // namespace

size_t CountWrongInGroups(const Net& from, const Net& to, const Job& job, size_t ranks) {
  const std::pair<void*, void*> comms = from.ConnectTo(to);
  std::deque<Member> members;
  for (size_t rank = 0; rank < ranks; ++rank) {
    members.emplace_back(from, to, comms, job, static_cast<int>(rank),
                         job.counts.size() + ranks - 1 - rank);
  }
  Exchange(members);
  size_t wrong = 0;
  for (const Member& member : members) wrong += member.wrong;
  members.clear();
  from.CloseSend(comms.first);
  to.CloseReceive(comms.second);
  return wrong;
}

}  // namespace mprud::nccl::driver
