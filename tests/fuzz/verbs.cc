// The verbs adapter against peers that the input plays: the calls and answers of queue pairs, the
// headers of UD datagrams, and the frames of the connection manager.
//
// Each work request must complete once and in turn, with no more bytes than it has room for. With a
// key, the manager must tell the program of nothing that was said without it.
//
// The manager's private functions are called here in place of its thread, on a pair of sockets.

#include <infiniband/verbs.h>
#include <sys/socket.h>

#include <array>
#include <bit>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "frontends/verbs/call.h"
#include "frontends/verbs/cm/manager.h"
#include "frontends/verbs/cm/queues.h"
#include "frontends/verbs/datagrams.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/peers.h"

namespace mprud::fuzz {
namespace {

namespace cm = preload::cm;
using preload::Call;
using State = cm::Identifier::State;

constexpr uint32_t kDepth = 8;

struct Device {
  Device() : peers(CatchEndpoint("udp://10.0.0.2:7000", [this] { manager.Device(); })) {}

  cm::Manager manager;
  mprud_endpoint& peers;
  ibv_pd* domain = ibv_alloc_pd(manager.Device());
  std::vector<char> memory = std::vector<char>(5000);
  ibv_mr* region = ibv_reg_mr(domain, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE);
};

// The lower of two names dials.
preload::Name DrawPeer(Input& input) {
  return {
      {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, 0, 0, input.OneOf<uint8_t>({1, 3})}, 7000, 5};
}

class QueuePair {
 public:
  QueuePair(Device& device, ibv_qp_type type, const preload::Name& peer)
      : device_(device),
        queue_(ibv_create_cq(device.domain->context, 2 * kDepth, nullptr, nullptr, 0)),
        route_{.grh = {.dgid = std::bit_cast<ibv_gid>(peer.gid)},
               .dlid = static_cast<uint16_t>(peer.lid),
               .is_global = 1,
               .port_num = 1},
        handle_(ibv_create_ah(device.domain, &route_)) {
    ibv_qp_init_attr shape{nullptr, queue_, queue_, nullptr, {kDepth, kDepth, 1, 1, 0}, type, 1};
    pair = ibv_create_qp(device.domain, &shape);
    const bool is_ud = type == IBV_QPT_UD;
    MoveTo(IBV_QPS_INIT,
           IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
    MoveTo(IBV_QPS_RTR, is_ud ? 0
                              : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    MoveTo(IBV_QPS_RTS, is_ud ? IBV_QP_SQ_PSN
                              : IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  }

  // The buffer ends where the memory does, so that an overrun shows.
  void Post(Input& input) {
    const auto length = input.OneOf<uint32_t>({100, 0, 40, 4136});
    const auto end = reinterpret_cast<uintptr_t>(device_.memory.data() + device_.memory.size());
    ibv_sge entry{end - length, length, device_.region->lkey};
    const uint32_t sends = input.Below(2);
    const uint64_t id = (++posted_ * 2) + sends;
    ibv_recv_wr receive{id, nullptr, &entry, 1};
    ibv_send_wr send{id, nullptr, &entry, 1, input.OneOf({IBV_WR_SEND, IBV_WR_RDMA_READ})};
    if (pair->qp_type == IBV_QPT_UD) send.wr.ud = {handle_, 5, 0};
    const int error =
        sends != 0 ? ibv_post_send(pair, &send, nullptr) : ibv_post_recv(pair, &receive, nullptr);
    if (error == 0) open_[sends].emplace_back(id, length);
  }

  void Reap() {
    for (ibv_wc done{}; ibv_poll_cq(queue_, 1, &done) == 1;) {
      auto& open = open_[done.wr_id % 2];
      Require(!open.empty() && open.front().first == done.wr_id, "a completion out of turn");
      Require(done.status != IBV_WC_SUCCESS || done.opcode == IBV_WC_RECV_RDMA_WITH_IMM ||
                  done.byte_len <= open.front().second,
              "more bytes than there is room for");
      open.pop_front();
    }
  }

  void End() {
    MoveTo(IBV_QPS_ERR, 0);
    Reap();
    Require(open_[0].empty() && open_[1].empty(), "a work request never completes");
    Require(
        ibv_destroy_qp(pair) == 0 && ibv_destroy_cq(queue_) == 0 && ibv_destroy_ah(handle_) == 0,
        "something is still in use");
  }

  ibv_qp* pair = nullptr;

 private:
  void MoveTo(ibv_qp_state state, int mask) {
    ibv_qp_attr wanted{.qp_state = state,
                       .path_mtu = IBV_MTU_1024,
                       .dest_qp_num = 5,
                       .ah_attr = route_,
                       .port_num = 1};
    Require(ibv_modify_qp(pair, &wanted, IBV_QP_STATE | mask) == 0, "a step is refused");
  }

  Device& device_;
  ibv_cq* queue_;
  ibv_ah_attr route_;
  ibv_ah* handle_;
  uint64_t posted_ = 0;
  std::array<std::deque<std::pair<uint64_t, uint32_t>>, 2> open_;  // Receives, and sends.
};

void PlayQueuePairs(Device& device, Input& input) {
  const preload::Name peer = DrawPeer(input);
  std::array pairs{QueuePair(device, IBV_QPT_RC, peer), QueuePair(device, IBV_QPT_UD, peer)};
  const auto draw_number = [&] { return pairs[input.Below(2)].pair->qp_num; };
  const Speech speech{
      .request =
          [&] {
            return BytesOf(Call{input.OneOf({Call::kAsk, Call::kDial, Call::kDatagrams}),
                                draw_number(), peer, input.Below(256), input.Below(32)});
          },
      .acceptance = [] { return BytesOf(preload::Terms{}); },
      .rejection =
          [&] {
            return std::string{input.OneOf({'.', '+'}), input.OneOf({'r', 'u', 'f', 'g'}), 0} +
                   "udp://10.0.0.1:7000";
          },
      .message =
          [&] {
            const preload::Datagram datagram{.length = input.OneOf<uint16_t>({60, 0, 4096}),
                                             .to = draw_number()};
            return BytesOf(datagram).substr(0, datagram.bytes().size());
          }};
  while (!input.empty()) {
    const uint32_t turn = input.Below(5);
    turn >= 3 ? pairs[turn - 3].Post(input) : Play(device.peers, input, speech);
    if (turn == 2) continue;
    for (QueuePair& pair : pairs) pair.Reap();
  }
  Desert(device.peers);
  for (QueuePair& pair : pairs) pair.End();
}

}  // namespace

// One identifier in either role, and the other end of its socket.
class Conversation {
 public:
  Conversation(cm::Manager& manager, bool serves, bool has_key)
      : manager_(manager),
        listener_(manager.Add(&channel_, nullptr, RDMA_PS_TCP)),
        id_(manager.Add(&channel_, nullptr, RDMA_PS_TCP)) {
    static const sealed::Key secret = cm::Seal::SecretOf("sesame");
    manager.secret_ = has_key ? std::optional(secret) : std::nullopt;
    std::array<int, 2> ends{};
    Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "no sockets");
    id_.socket = os::Descriptor(ends[0]);
    socket_ = os::Descriptor(ends[1]);
    manager.Attach(id_);
    if (serves) {
      id_.state = State::kArriving;
      id_.listener = &listener_;
    } else {
      MakeQueuePair();
      manager.OnDialled(id_, 0);
    }
  }

  ~Conversation() {
    if (exists()) {
      cm::DestroyQueuePair(id_);
      manager_.Destroy(id_);
    }
    manager_.Destroy(listener_);
  }

  void ProveKey() {
    const bool serves = id_.state == State::kArriving;
    if (serves) Say(BytesOf(seal.Hello(*manager_.secret_)));
    cm::Frame heard;
    Require(recv(socket_.get(), &heard, sizeof heard, 0) == sizeof heard, "it says nothing");
    if (serves) return Require(seal.TakeWelcome(*manager_.secret_, heard), "a wrong welcome");
    Say(BytesOf(*seal.Welcome(*manager_.secret_, heard)));
  }

  void Say(const std::string& bytes) {
    send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (exists()) manager_.OnReady(id_);
  }

  void TakeEvents(Input& input) {
    while (!channel_.events.empty()) {
      rdma_cm_event* event = nullptr;
      manager_.TakeEvent(channel_, event);
      const rdma_cm_event_type type = event->event;
      Require(event->id == &id_ && (told_ & 1U << type) == 0, "an event comes twice");
      told_ |= 1U << type;
      const bool is_only_the_end =
          type == RDMA_CM_EVENT_REJECTED && event->param.conn.private_data == nullptr;
      Require(!manager_.secret_ || seal.is_agreed() || is_only_the_end, "a stranger is heard");
      manager_.Acknowledge(static_cast<cm::Event*>(event));
      if (type != RDMA_CM_EVENT_CONNECT_REQUEST) continue;
      MakeQueuePair();
      input.Flag() ? manager_.Reject(id_, "no", 2) : manager_.Accept(id_, nullptr);
    }
  }

  cm::Seal seal;  // The peer's.

 private:
  bool exists() const { return manager_.identifiers_.contains(serial_); }

  void MakeQueuePair() {
    ibv_qp_init_attr shape{.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    Require(cm::MakeQueuePair(id_, nullptr, shape) == 0, "no queue pair");
  }

  cm::Manager& manager_;
  cm::EventChannel channel_{manager_};
  cm::Identifier& listener_;
  cm::Identifier& id_;
  uint64_t serial_ = id_.serial;
  os::Descriptor socket_;
  uint32_t told_ = 0;  // A bit for each type of event.
};

namespace {

void PlayManager(Device& device, Input& input) {
  const bool serves = input.Flag();
  const bool has_key = input.Flag();
  Conversation conversation(device.manager, serves, has_key);
  if (has_key && input.Flag()) conversation.ProveKey();
  for (int frames = 0; frames < 8 && !input.empty(); ++frames) {
    const preload::Name peer = DrawPeer(input);
    std::string greeting =
        Spoiled(input, BytesOf(cm::Greeting{peer.number, peer.gid, static_cast<uint16_t>(peer.lid),
                                            static_cast<cm::Greeting::Kind>(input.Below(4))}));
    std::array<char, sizeof(cm::Greeting)> fitted{};
    greeting.copy(fitted.data(), fitted.size());
    const cm::Frame frame = conversation.seal.Wrap(std::bit_cast<cm::Greeting>(fitted));
    const std::string bytes = Spoiled(input, BytesOf(frame));
    const size_t cut = input.Below(bytes.size() + 1);
    conversation.Say(bytes.substr(0, cut));
    conversation.Say(bytes.substr(cut));
    if (!input.Flag()) conversation.TakeEvents(input);
  }
  conversation.TakeEvents(input);
  Desert(device.peers);
}

}  // namespace

bool Try(std::string_view bytes) {
  static Device& device = *new Device;
  Input input(bytes);
  (input.Flag() ? PlayManager : PlayQueuePairs)(device, input);
  return true;
}

}  // namespace mprud::fuzz
