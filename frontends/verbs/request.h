// One work request: how it becomes an MPRUD operation, and that operation's event a completion.

#ifndef MPRUD_FRONTENDS_VERBS_REQUEST_H_
#define MPRUD_FRONTENDS_VERBS_REQUEST_H_

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/fifo.h"
#include "frontends/include/mprud/mprud.h"
#include "frontends/verbs/call.h"
#include "frontends/verbs/hub.h"

namespace mprud::preload {

class Request {
 public:
  enum class Stage : uint8_t {
    kWaiting,
    kOpen,
    kStranded,  // Its connection ended under it.
    kEnded,
  };

  // Where the requests of a work queue return to.
  struct Home {
    Fifo<Request> spare;
    uint32_t unpolled = 0;  // Those in a completion queue.
  };

  Request(Hub& hub, Home& home, uint32_t number) : hub_(hub), home_(home), number_(number) {}

  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  // The one whose operation the event ends.
  static Request& Of(const mprud_event& event) {
    return *reinterpret_cast<Request*>(event.context);
  }

  // These return an errno for what a NIC's driver refuses at once, and throw if memory runs out.
  // What the NIC itself would find, such as a wrong lkey, is told by the completion.
  int Fill(const ibv_pd* domain, const ibv_qp_init_attr& shape, const ibv_send_wr& send);
  int Fill(const ibv_pd* domain, const ibv_qp_init_attr& shape, const ibv_recv_wr& receive);

  // False if it has ended instead.
  bool Issue(mprud_connection connection, const Terms& peer, uint16_t pool = 0);
  void OnEvent(const mprud_event& event);

  // On UD, in place of those two. `qkey` is the queue pair's own.
  void SendDatagram(uint32_t qkey);
  void TakeDatagram(const Datagram& datagram);

  // For a shared receive, which belongs to a queue pair only once it has a message.
  void set_taker(uint32_t number) { completion_.qp_num = number; }
  bool names_leaving_region() const;
  void Withdraw();  // It waits again, and lets go of regions that are leaving.

  // After either, it holds no region.
  void Strand();
  void End(ibv_wc_status status);

  Home& home() const { return home_; }
  uint32_t number() const { return number_; }  // Of its queue.
  Stage stage() const { return stage_; }
  const ibv_wc& completion() const { return completion_; }
  bool is_receive() const { return kind_ == MPRUD_RECEIVE; }
  bool fetches() const { return kind_ == MPRUD_READ || is_atomic(); }
  bool fenced() const { return (flags_ & IBV_SEND_FENCE) != 0; }
  bool signalled() const { return (flags_ & IBV_SEND_SIGNALED) != 0; }

  // Its share of the endpoint's max_operations.
  uint32_t cost() const {
    const auto parts = static_cast<uint32_t>(parts_.size());
    if (parts <= 1 || is_receive() || is_atomic()) return 1;
    return kind_ == MPRUD_READ ? parts : (parts + 1) / 2;
  }

  Request* next = nullptr;

 private:
  struct Part {
    mprud_buffer buffer;
    Region* region;
  };

  bool is_atomic() const { return kind_ == MPRUD_FETCH_ADD || kind_ == MPRUD_COMPARE_SWAP; }

  void Start(uint64_t id, mprud_kind kind, ibv_wc_opcode opcode, uint32_t flags);
  int TakeOpcode(const ibv_send_wr& send, uint32_t flags);
  int TakeDestination(const ibv_send_wr& send);
  int TakeInline(std::span<const ibv_sge> entries, uint32_t limit);
  int TakeEntries(const ibv_pd* domain, std::span<const ibv_sge> entries);
  mprud_operation Describe(const Terms& peer) const;
  Region::Users& UsersOf(Region& region) const {
    return is_receive() ? region.receivers : region.senders;
  }
  void Release();
  void Scatter(std::span<const std::byte> bytes, size_t offset = 0);

  Hub& hub_;
  Home& home_;
  const uint32_t number_;
  Stage stage_ = Stage::kWaiting;
  mprud_kind kind_ = MPRUD_SEND;
  uint32_t flags_ = 0;  // ibv_send_flags
  std::optional<uint32_t> immediate_;
  Name destination_;   // On UD.
  uint32_t rkey_ = 0;  // On UD, the qkey.
  uint64_t address_ = 0;
  uint64_t operand_ = 0;
  uint64_t expected_ = 0;

  uint64_t length_ = 0;
  std::vector<Part> parts_;        // Of the program's memory. None is empty.
  std::vector<std::byte> inline_;  // In their place. It may have to wait here for its turn.
  ibv_wc completion_{};
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_REQUEST_H_
