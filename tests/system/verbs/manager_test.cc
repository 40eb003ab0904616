// librdmacm, with both sides in this process.

#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

// A channel with one identifier.
class End {
 public:
  End() { EXPECT_EQ(rdma_create_id(channel, &id, this, RDMA_PS_TCP), 0); }
  ~End() {
    Destroy();
    rdma_destroy_event_channel(channel);
  }

  End(const End&) = delete;
  End& operator=(const End&) = delete;

  void Destroy() {
    if (event_ != nullptr) rdma_ack_cm_event(std::exchange(event_, nullptr));
    if (id != nullptr) rdma_destroy_ep(std::exchange(id, nullptr));
  }

  // It lasts until the next.
  const rdma_cm_event& Expect(rdma_cm_event_type type) {
    if (event_ != nullptr) rdma_ack_cm_event(std::exchange(event_, nullptr));
    if (!HasEvent(20'000) || rdma_get_cm_event(channel, &event_) != 0) {
      throw std::runtime_error("no event came");
    }
    EXPECT_STREQ(rdma_event_str(event_->event), rdma_event_str(type));
    return *event_;
  }

  bool HasEvent(int timeout_ms) const {
    pollfd watched{channel->fd, POLLIN};
    return poll(&watched, 1, timeout_ms) == 1;
  }

  void MakePair() const {
    ibv_qp_init_attr shape{.cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
    ASSERT_EQ(rdma_create_qp(id, nullptr, &shape), 0);
  }

  void Take(rdma_cm_id* requested) {
    ASSERT_EQ(rdma_destroy_id(std::exchange(id, requested)), 0);
    ASSERT_EQ(rdma_migrate_id(id, channel), 0);
  }

  rdma_event_channel* const channel = rdma_create_event_channel();
  rdma_cm_id* id = nullptr;

 private:
  rdma_cm_event* event_ = nullptr;
};

void ExpectMessage(rdma_cm_id* from, rdma_cm_id* to) {
  std::array<char, 6> room{};
  std::string text = "hello";
  ibv_mr* region = rdma_reg_msgs(to, room.data(), room.size());
  ASSERT_EQ(rdma_post_recv(to, nullptr, room.data(), room.size(), region), 0);
  ASSERT_EQ(rdma_post_send(from, nullptr, text.data(), text.size(), nullptr,
                           IBV_SEND_INLINE | IBV_SEND_SIGNALED),
            0);
  ibv_wc completion{};
  ASSERT_EQ(rdma_get_recv_comp(to, &completion), 1);
  EXPECT_EQ(room.data(), text);
  ASSERT_EQ(rdma_get_send_comp(from, &completion), 1);
  EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
  EXPECT_EQ(rdma_dereg_mr(region), 0);
}

class Manager : public Rig {
 protected:
  void SetUp() override {
    ASSERT_EQ(rdma_bind_addr(listener_.id, address()), 0);
    address_.sin_port = rdma_get_src_port(listener_.id);
    ASSERT_EQ(rdma_resolve_addr(caller_.id, nullptr, address(), 1000), 0);
    caller_.Expect(RDMA_CM_EVENT_ADDR_RESOLVED);
    ASSERT_EQ(rdma_resolve_route(caller_.id, 1000), 0);
    caller_.Expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
    caller_.MakePair();
  }

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  const rdma_cm_event& Call(rdma_conn_param terms = {}) {
    EXPECT_EQ(rdma_listen(listener_.id, 1), 0);
    EXPECT_EQ(rdma_connect(caller_.id, &terms), 0);
    const rdma_cm_event& request = listener_.Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
    called_.Take(request.id);
    return request;
  }

  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  End listener_;
  End caller_;
  End called_;
};

TEST_F(Manager, TermsAndMessagesCrossAndBothSidesHearOfTheEnd) {
  const rdma_cm_event& request = Call({"ask", 4, 3, 5});
  EXPECT_EQ(request.listen_id, listener_.id);
  EXPECT_EQ(request.id->context, &listener_);
  EXPECT_STREQ(static_cast<const char*>(request.param.conn.private_data), "ask");
  EXPECT_EQ(request.param.conn.initiator_depth, 3);
  EXPECT_EQ(request.param.conn.responder_resources, 5);
  EXPECT_EQ(rdma_get_dst_port(called_.id), rdma_get_src_port(caller_.id));
  called_.MakePair();
  rdma_conn_param terms{"grant", 6};
  ASSERT_EQ(rdma_accept(called_.id, &terms), 0);
  EXPECT_STREQ(
      static_cast<const char*>(caller_.Expect(RDMA_CM_EVENT_ESTABLISHED).param.conn.private_data),
      "grant");
  called_.Expect(RDMA_CM_EVENT_ESTABLISHED);
  ExpectMessage(caller_.id, called_.id);
  ExpectMessage(called_.id, caller_.id);

  ASSERT_EQ(rdma_disconnect(called_.id), 0);
  EXPECT_EQ(called_.id->qp->state, IBV_QPS_ERR);
  called_.Expect(RDMA_CM_EVENT_DISCONNECTED);
  caller_.Expect(RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(rdma_disconnect(caller_.id), 0);
  EXPECT_FALSE(caller_.HasEvent(0));
}

TEST_F(Manager, ARejectionCarriesItsData) {
  Call();
  ASSERT_EQ(rdma_reject(called_.id, "busy", 5), 0);
  const rdma_cm_event& rejection = caller_.Expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejection.status, 28);
  EXPECT_STREQ(static_cast<const char*>(rejection.param.conn.private_data), "busy");
  EXPECT_EQ(caller_.id->qp->state, IBV_QPS_ERR);
  EXPECT_EQ(rdma_disconnect(caller_.id), 0);
}

TEST_F(Manager, WhatIsEstablishedEndsWithADisconnect) {
  Call();
  called_.MakePair();
  ASSERT_EQ(rdma_accept(called_.id, nullptr), 0);
  ASSERT_EQ(rdma_disconnect(called_.id), 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // The end comes first, as a rule.
  caller_.Expect(RDMA_CM_EVENT_ESTABLISHED);
  caller_.Expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Manager, ACallerWaitsUntilTheListenerHasADescriptorForIt) {
  ASSERT_EQ(rdma_listen(listener_.id, 1), 0);
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit few{3, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  EXPECT_EQ(rdma_connect(caller_.id, nullptr), 0);
  EXPECT_FALSE(listener_.HasEvent(50));
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  called_.Take(listener_.Expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
}

TEST_F(Manager, TheCallerOfASynchronousListenerOutlastsIt) {
  listener_.Destroy();
  rdma_cm_id* listener = nullptr;
  ASSERT_EQ(rdma_create_id(nullptr, &listener, nullptr, RDMA_PS_TCP), 0);
  ASSERT_EQ(rdma_bind_addr(listener, address()), 0);
  ASSERT_EQ(rdma_listen(listener, 1), 0);
  ASSERT_EQ(rdma_connect(caller_.id, nullptr), 0);
  rdma_cm_event* request = nullptr;
  ASSERT_EQ(rdma_get_cm_event(listener->channel, &request), 0);
  rdma_cm_id* called = request->id;
  ASSERT_NE(called->channel, listener->channel);
  rdma_ack_cm_event(request);
  rdma_destroy_id(listener);
  EXPECT_EQ(rdma_reject(called, nullptr, 0), 0);
  rdma_destroy_id(called);
  caller_.Expect(RDMA_CM_EVENT_REJECTED);
}

TEST_F(Manager, APortWhereNobodyListensRejects) {
  ASSERT_EQ(rdma_connect(caller_.id, nullptr), 0);
  EXPECT_EQ(caller_.Expect(RDMA_CM_EVENT_REJECTED).status, 8);
}

TEST_F(Manager, AListenerThatGoesRejectsThoseThatWait) {
  ASSERT_EQ(rdma_listen(listener_.id, 1), 0);
  ASSERT_EQ(rdma_connect(caller_.id, nullptr), 0);
  ASSERT_TRUE(listener_.HasEvent(20'000));
  listener_.Destroy();
  EXPECT_FALSE(listener_.HasEvent(0));
  caller_.Expect(RDMA_CM_EVENT_REJECTED);
}

TEST_F(Manager, ACallerThatGoesIsToldOf) {
  Call();
  caller_.Destroy();
  called_.Expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rdma_accept(called_.id, nullptr), -1);
}

TEST_F(Manager, AnotherKindOfProgramMakesNoEvent) {
  ASSERT_EQ(rdma_listen(listener_.id, 1), 0);
  const int stranger = socket(AF_INET, SOCK_STREAM, 0);
  ASSERT_EQ(connect(stranger, address(), sizeof address_), 0);
  ASSERT_EQ(write(stranger, "hello\n", 6), 6);
  char answer = 0;
  EXPECT_LE(read(stranger, &answer, 1), 0);
  close(stranger);
  EXPECT_FALSE(listener_.HasEvent(0));
}

// udp_test.sh runs these tests with a key too.
TEST_F(Manager, OnlyWithoutAKeyCanARequestBeReadOrReplayed) {
  const char* key = std::getenv("MPRUD_KEY");
  const bool is_plain = key == nullptr || *key == '\0';
  const auto dial = [this] {
    const int made = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(connect(made, address(), sizeof address_), 0);
    return made;
  };
  // A relay takes the port that the caller has resolved, and the listener another.
  listener_.Destroy();
  const int relay = socket(AF_INET, SOCK_STREAM, 0);
  ASSERT_EQ(bind(relay, address(), sizeof address_), 0);
  ASSERT_EQ(listen(relay, 1), 0);
  End listener;
  address_.sin_port = 0;
  ASSERT_EQ(rdma_bind_addr(listener.id, address()), 0);
  ASSERT_EQ(rdma_listen(listener.id, 1), 0);
  address_.sin_port = rdma_get_src_port(listener.id);

  rdma_conn_param terms{"a private word", 15};
  ASSERT_EQ(rdma_connect(caller_.id, &terms), 0);
  std::array<pollfd, 3> watched{{{accept(relay, nullptr, nullptr), POLLIN},
                                 {dial(), POLLIN},
                                 {listener.channel->fd, POLLIN}}};
  std::string recorded;
  std::array<char, 1024> bytes{};
  while (poll(watched.data(), watched.size(), 20'000) > 0 && watched[2].revents == 0) {
    const int from = watched[0].revents != 0 ? 0 : 1;
    const ssize_t count = read(watched[from].fd, bytes.data(), bytes.size());
    ASSERT_GT(count, 0);
    ASSERT_EQ(write(watched[1 - from].fd, bytes.data(), count), count);
    if (from == 0) recorded.append(bytes.data(), count);
  }
  const rdma_cm_event& request = listener.Expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_STREQ(static_cast<const char*>(request.param.conn.private_data), "a private word");
  called_.Take(request.id);
  EXPECT_EQ(recorded.find("a private word") != std::string::npos, is_plain);

  const int again = dial();
  ASSERT_EQ(write(again, recorded.data(), recorded.size()), std::ssize(recorded));
  while (!is_plain && read(again, bytes.data(), bytes.size()) > 0) continue;
  EXPECT_EQ(listener.HasEvent(is_plain ? 20'000 : 0), is_plain);
  for (const int opened : {relay, watched[0].fd, watched[1].fd, again}) close(opened);
}

TEST_F(Manager, CallsOutOfTurnAndATakenPortFail) {
  EXPECT_EQ(rdma_connect(called_.id, nullptr), -1);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(rdma_accept(caller_.id, nullptr), -1);
  EXPECT_EQ(rdma_disconnect(called_.id), -1);
  ASSERT_EQ(rdma_listen(listener_.id, 1), 0);
  EXPECT_EQ(rdma_bind_addr(called_.id, address()), -1);
  EXPECT_EQ(errno, EADDRINUSE);
}

TEST_F(Manager, SynchronousEndpoints) {
  ibv_qp_init_attr shape{.cap = {4, 4, 1, 1, 0}};
  const auto make = [&](int flags, const std::string& port) {
    const rdma_addrinfo hints{.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
    rdma_addrinfo* where = nullptr;
    rdma_cm_id* id = nullptr;
    EXPECT_EQ(rdma_getaddrinfo("127.0.0.1", port.c_str(), &hints, &where), 0);
    EXPECT_EQ(rdma_create_ep(&id, where, nullptr, &shape), 0);
    rdma_freeaddrinfo(where);
    return id;
  };
  rdma_cm_id* listener = make(RAI_PASSIVE, "0");
  ASSERT_EQ(rdma_listen(listener, 1), 0);
  rdma_cm_id* caller = make(0, std::to_string(ntohs(rdma_get_src_port(listener))));
  std::thread connecting([&] { EXPECT_EQ(rdma_connect(caller, nullptr), 0); });
  rdma_cm_id* called = nullptr;
  EXPECT_EQ(rdma_get_request(listener, &called), 0);
  EXPECT_EQ(rdma_accept(called, nullptr), 0);
  connecting.join();
  ExpectMessage(caller, called);
  for (rdma_cm_id* id : {caller, called}) EXPECT_EQ(rdma_disconnect(id), 0);
  for (rdma_cm_id* id : {caller, called, listener}) rdma_destroy_ep(id);
}

}  // namespace

}  // namespace mprud::preload
