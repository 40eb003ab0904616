// Collectives as messages between the ranks. Each channel of their plans is one flow for the whole
// run, under the same checkers as any other.

#ifndef MPRUD_SIM_RUN_HOST_COMMUNICATOR_H_
#define MPRUD_SIM_RUN_HOST_COMMUNICATOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "sim/collective/plan.h"
#include "sim/measure/content.h"
#include "sim/run/communicator.h"
#include "sim/run/flow.h"

namespace mprud::sim {

class HostCommunicator final : public Communicator {
 public:
  // The messages of one channel: its transfers in every collective, in turn.
  class Route final : public Content, public Pace {
   public:
    Route(HostCommunicator& owner, Channel channel) : owner_(owner), channel_(channel) {}

    FlowSpec Describe() const;
    void set_flow(Flow& flow) { flow_ = &flow; }

    const std::vector<uint64_t>& sizes() const override { return sizes_; }
    uint64_t count() const override { return sizes_.size() * owner_.group().job.count; }
    uint64_t SizeOf(uint64_t message) const override { return sizes_[message % sizes_.size()]; }
    void Fill(uint64_t message, uint64_t offset, std::span<std::byte> out) const override;
    void OnDelivered(uint64_t message, std::span<const std::byte> bytes) override;

    bool MayPost(uint64_t message) override;
    void OnBroken(Code cause) override;

   private:
    friend class HostCommunicator;

    static constexpr uint32_t kDepth = 8;

    // The transfers of one collective of a repeat.
    struct Stretch {
      uint64_t first_message;
      uint64_t collective;
      const std::vector<Transfer>* transfers;
    };

    // With the number of its collective.
    std::pair<const Transfer&, uint64_t> Find(uint64_t message) const;

    HostCommunicator& owner_;
    Channel channel_;
    Flow* flow_ = nullptr;
    std::vector<Stretch> stretches_;
    std::vector<uint64_t> sizes_;
    uint64_t ready_ = 0;                                  // Messages whose factors are known.
    std::array<uint32_t, size_t{2} * kDepth> factors_{};  // Of the latest of them.
  };

  // `servers` is by rank, as MakeRings() takes it.
  HostCommunicator(Group members, std::span<const std::optional<uint32_t>> servers);

  std::deque<Route>& routes() { return routes_; }

  void Abandon() override;

 private:
  void Begin() override;
  void Deliver(uint32_t rank, const Transfer& transfer, uint32_t factor);

  std::map<Collective, Plan> plans_;
  std::deque<Route> routes_;
  // By rank: the routes that wait for its next delivery, and its bytes of this collective so far.
  std::vector<std::vector<Route*>> waiting_;
  std::vector<uint64_t> given_;
  uint64_t undelivered_ = 0;
  Time last_delivery_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_HOST_COMMUNICATOR_H_
