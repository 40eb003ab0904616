// Calls every public symbol of the libibverbs and librdmacm that the loader finds, and fails if
// they have one that it does not know. LD_LIBRARY_PATH chooses another release.

#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

using Word = uintptr_t;

// Room for any struct, of any release.
using Zeros = std::array<Word, 128>;

class Symbols : public Rig {
 protected:
  // The real one, past this library's dlopen().
  static void* Real(const char* library) {
    auto* open = reinterpret_cast<void* (*)(const char*, int)>(
        dlsym(dlopen("libc.so.6", RTLD_NOW), "dlopen"));
    return open(library, RTLD_NOW);
  }

  template <typename Value>
  static Word WordOf(Value value) {
    if constexpr (std::is_pointer_v<Value>) {
      return reinterpret_cast<Word>(value);
    } else {
      return static_cast<Word>(value);
    }
  }

  // The header may be too old to declare it. All their arguments are integers or pointers.
  template <typename... Values>
  Word Call(const char* name, Values... values) {
    called_.insert(name);
    void* symbol = dlsym(RTLD_DEFAULT, name);
    errno = symbol == nullptr ? EOPNOTSUPP : 0;
    if (symbol == nullptr) return EOPNOTSUPP;
    return reinterpret_cast<Word (*)(decltype(WordOf(values))...)>(symbol)(WordOf(values)...);
  }

  template <typename... Values>
  void Succeeds(const char* name, Values... values) {
    EXPECT_EQ(static_cast<int>(Call(name, values...)), 0) << name;
  }

  template <typename Object = void, typename... Values>
  Object* Makes(const char* name, Values... values) {
    auto* made = reinterpret_cast<Object*>(Call(name, values...));
    if (made == nullptr) throw std::runtime_error(std::string(name) + " has failed");
    return made;
  }

  template <typename... Values>
  void Fails(int error, const char* name, Values... values) {
    const auto result = static_cast<int>(Call(name, values...));
    EXPECT_TRUE(result == error || (result <= 0 && errno == error))
        << name << ": " << result << ", " << errno;
  }

  template <typename... Values>
  void Refuses(const char* name, Values... values) {
    Fails(EOPNOTSUPP, name, values...);
  }

  // Of its public versions. The others are for providers, and for programs from before 2007.
  void ExpectAllCalled(const char* library, const std::string& prefix) {
    link_map* map = nullptr;
    ASSERT_EQ(dlinfo(Real(library), RTLD_DI_LINKMAP, &map), 0);
    setenv("LIBRARY", map->l_name, 1);
    FILE* list =
        popen(R"(nm -Dj --defined-only "$LIBRARY" | grep -v PRIVATE | sed -n 's/@@.*//p')", "r");
    int count = 0;
    for (std::array<char, 100> name{}; std::fscanf(list, "%99s", name.data()) == 1; ++count) {
      EXPECT_TRUE(!std::string(name.data()).starts_with(prefix) || called_.contains(name.data()))
          << name.data();
    }
    pclose(list);
    EXPECT_GT(count, 50);
    std::printf("%s has %d symbols\n", map->l_name, count);
  }

  void CallDevices();
  void CallMemory();
  void CallQueues();
  void CallHelpers();
  void CallUnsupported();
  void CallIdentifiers(rdma_cm_id* id);

  Zeros out_{};
  Zeros more_{};
  std::set<std::string> called_;
};

void Symbols::CallDevices() {
  auto* list = Makes<ibv_device*>("ibv_get_device_list", &out_);
  EXPECT_STREQ(Makes<char>("ibv_get_device_name", list[0]), "mprud0");
  EXPECT_NE(Call("ibv_get_device_guid", list[0]), 0);
  EXPECT_EQ(static_cast<int>(Call("ibv_get_device_index", list[0])), -1);
  auto* opened = Makes<ibv_context>("ibv_open_device", list[0]);
  Call("ibv_free_device_list", list);
  Succeeds("ibv_query_device", opened, &out_);
  Succeeds("ibv_query_port", opened, 1, &out_);
  Succeeds("ibv_query_port_speed", opened, 1, &out_);
  Succeeds("ibv_query_gid", opened, 1, 0, &out_);
  Succeeds("_ibv_query_gid_ex", opened, 1, 0, &out_, 0, sizeof(ibv_gid_entry));
  EXPECT_EQ(Call("_ibv_query_gid_table", opened, &out_, 1, 0, sizeof(ibv_gid_entry)), 1);
  Succeeds("ibv_query_pkey", opened, 1, 0, &out_);
  Succeeds("ibv_get_pkey_index", opened, 1, 0xffff);
  fcntl(opened->async_fd, F_SETFL, O_NONBLOCK);
  Fails(EAGAIN, "ibv_get_async_event", opened, &out_);
  ibv_async_event event{.event_type = IBV_EVENT_PORT_ACTIVE};
  Call("ibv_ack_async_event", &event);
  Succeeds("ibv_close_device", opened);
}

void Symbols::CallMemory() {
  void* domain = Makes("ibv_alloc_pd", context);
  void* buffer = nullptr;
  void* data = Makes("ibv_alloc_buf", domain, 8, &buffer);
  const Zeros shape = {8, 0, 2, 0, WordOf(data)};
  for (void* region :
       {Makes("ibv_reg_mr", domain, data, 8, 0), Makes("ibv_reg_mr_iova", domain, data, 8, 0, 0),
        Makes("ibv_reg_mr_iova2", domain, data, 8, 0, 0), Makes("ibv_reg_mr_ex", domain, &shape),
        Makes("ibv_reg_buf_mr", domain, buffer, data, 8, 0)}) {
    Succeeds("ibv_dereg_mr", region);
  }
  Fails(ENODATA, "ibv_export_buf_dmabuf_fd", buffer);
  Succeeds("ibv_dontfork_range", data, 8);
  Succeeds("ibv_dofork_range", data, 8);
  Call("ibv_free_buf", buffer);
  Succeeds("ibv_dealloc_pd", domain);
}

void Symbols::CallQueues() {
  auto* channel = Makes<ibv_comp_channel>("ibv_create_comp_channel", context);
  auto* queue = Makes<ibv_cq>("ibv_create_cq", context, 4, 0, channel, 0);
  Succeeds("ibv_resize_cq", queue, 8);
  fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  Fails(EAGAIN, "ibv_get_cq_event", channel, &out_, &more_);
  Call("ibv_ack_cq_events", queue, 0);
  Succeeds("ibv_destroy_cq", queue);
  Succeeds("ibv_destroy_comp_channel", channel);

  ibv_srq_init_attr size{.attr = {4, 1, 1}};
  void* shared = Makes("ibv_create_srq", a_.domain, &size);
  Succeeds("ibv_modify_srq", shared, &size.attr, IBV_SRQ_LIMIT);
  Succeeds("ibv_query_srq", shared, &out_);
  Succeeds("ibv_destroy_srq", shared);

  ibv_qp_init_attr shape = a_.Shape();
  void* pair = Makes("ibv_create_qp", a_.domain, &shape);
  ibv_qp_attr wanted{.qp_state = IBV_QPS_ERR};
  Succeeds("ibv_modify_qp", pair, &wanted, IBV_QP_STATE);
  Succeeds("ibv_query_qp", pair, &out_, 0, &more_);
  Succeeds("ibv_query_qp_data_in_order", pair, IBV_WR_SEND, 0);
  EXPECT_EQ(Call("ibv_qp_to_qp_ex", pair), 0);
  Succeeds("ibv_destroy_qp", pair);

  ibv_ah_attr route = a_.Route();
  ibv_grh header{.sgid = route.grh.dgid};
  ibv_wc completion{.wc_flags = IBV_WC_GRH};
  Succeeds("ibv_init_ah_from_wc", context, 1, &completion, &header, &out_);
  Succeeds("ibv_destroy_ah", Makes("ibv_create_ah", a_.domain, &route));
  Succeeds("ibv_destroy_ah", Makes("ibv_create_ah_from_wc", a_.domain, &completion, &header, 1));
}

// They take no object, and stay with libibverbs.
void Symbols::CallHelpers() {
  for (const char* name : {"ibv_event_type_str", "ibv_node_type_str", "ibv_port_state_str",
                           "ibv_wc_status_str", "ibv_get_sysfs_path"}) {
    Makes(name, 1);
  }
  for (const char* name : {"ibv_rate_to_mbps", "ibv_rate_to_mult", "mbps_to_ibv_rate",
                           "mult_to_ibv_rate", "ibv_is_fork_initialized", "ibv_fork_init"}) {
    Call(name, 2);
  }
  for (const char* name : {"ibv_copy_ah_attr_from_kern", "ibv_copy_path_rec_from_kern",
                           "ibv_copy_path_rec_to_kern", "ibv_copy_qp_attr_from_kern"}) {
    Call(name, &out_, &more_);
  }
  Fails(ENOENT, "ibv_read_sysfs_file", &context->device->ibdev_path[0], "board_id", &out_, 8);
}

void Symbols::CallUnsupported() {
  const Zeros zeros{};
  for (const char* name :
       {"ibv_attach_mcast", "ibv_detach_mcast", "ibv_set_ece", "ibv_qp_attach_comp_cntr"}) {
    Refuses(name, a_.pair, &zeros, &zeros);
  }
  Refuses("ibv_query_ece", a_.pair, &out_);
  for (const char* name : {"ibv_alloc_dmah", "ibv_create_comp_cntr", "_ibv_query_comp_cntr_caps",
                           "ibv_import_pd", "ibv_import_dm", "ibv_import_device"}) {
    Refuses(name, context, &out_, 8);
  }
  EXPECT_EQ(static_cast<int>(Call("ibv_resolve_eth_l2_from_gid", context, &zeros, &out_, &more_)),
            -EOPNOTSUPP);
  Refuses("ibv_import_mr", a_.domain, 0);
  Refuses("ibv_reg_dmabuf_mr", a_.domain, 0, 8, 0, -1, 0);
  Refuses("ibv_rereg_mr", a_.region, 0, 0, 0, 0, 0);
  Call("ibv_unimport_mr", a_.region);
  Call("ibv_unimport_pd", a_.domain);

  // None of what these take can be made, so it has only its context.
  Zeros object = {WordOf(context)};
  for (const char* name :
       {"ibv_dealloc_dmah", "ibv_destroy_comp_cntr", "ibv_inc_comp_cntr", "ibv_inc_err_comp_cntr",
        "ibv_read_comp_cntr", "ibv_read_err_comp_cntr", "ibv_set_comp_cntr",
        "ibv_set_err_comp_cntr", "ibv_dm_export_dmabuf_fd"}) {
    Refuses(name, &object, &out_);
  }
  Call("ibv_unimport_dm", &object);
}

TEST_F(Symbols, EachOfLibibverbsWorksOrFailsCleanly) {
  CallDevices();
  CallMemory();
  CallQueues();
  CallHelpers();
  CallUnsupported();
  ExpectAllCalled("libibverbs.so.1", "");
  Connect();
  ExpectDelivery();
}

// It is synchronous, and has a route.
void Symbols::CallIdentifiers(rdma_cm_id* id) {
  ibv_srq_init_attr_ex size{.attr = {4, 1}};
  ibv_qp_init_attr_ex shape{.cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
  Succeeds("rdma_create_srq_ex", id, &size);
  Succeeds("rdma_create_qp_ex", id, &shape);
  EXPECT_EQ(id->qp->srq, id->srq);
  Call("rdma_destroy_qp", id);
  Call("rdma_destroy_srq", id);
  shape = {.cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
  Succeeds("rdma_create_srq", id, 0, &size);
  Succeeds("rdma_create_qp", id, 0, &shape);
  ibv_qp_attr step{.qp_state = IBV_QPS_INIT};
  Succeeds("rdma_init_qp_attr", id, &step, &out_);
  Succeeds("rdma_set_option", id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &more_, 1);
  Succeeds("rdma_set_local_ece", id, &more_);
  Succeeds("rdma_get_remote_ece", id, &out_);
  Succeeds("rdma_notify", id, IBV_EVENT_COMM_EST);
  for (const char* name :
       {"rdma_accept", "rdma_reject", "rdma_reject_ece", "rdma_establish", "rdma_listen"}) {
    Fails(EINVAL, name, id, 0, 0);
  }
  for (const char* name :
       {"rdma_join_multicast", "rdma_join_multicast_ex", "rdma_leave_multicast"}) {
    Refuses(name, id, &more_, 0);
  }
  Fails(ECONNREFUSED, "rdma_connect", id, 0);
  Succeeds("rdma_disconnect", id);
}

// The calls of rsockets take what rsocket() refuses to make.
TEST_F(Symbols, EachOfLibrdmacmWorksOrFailsCleanly) {
  Call("rdma_free_devices", Makes("rdma_get_devices", &out_));
  auto* channel = Makes<rdma_event_channel>("rdma_create_event_channel");
  rdma_cm_id* bound = nullptr;
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  Succeeds("rdma_create_id", 0, &bound, 0, RDMA_PS_TCP);
  Succeeds("rdma_bind_addr", bound, &address);
  address.sin_port = static_cast<uint16_t>(Call("rdma_get_src_port", bound));
  const std::string port = std::to_string(ntohs(address.sin_port));

  rdma_addrinfo* where = nullptr;
  Succeeds("rdma_getaddrinfo", "127.0.0.1", port.c_str(), 0, &where);
  Call("rdma_freeaddrinfo", where);
  Succeeds("rdma_resolve_addrinfo", bound, "127.0.0.1", port.c_str(), 0);
  Succeeds("rdma_query_addrinfo", bound, &where);
  rdma_cm_id* id = nullptr;
  Succeeds("rdma_create_ep", &id, where, 0, 0);
  Call("rdma_freeaddrinfo", where);
  EXPECT_EQ(static_cast<uint16_t>(Call("rdma_get_dst_port", id)), address.sin_port);
  CallIdentifiers(id);
  Call("rdma_destroy_ep", id);

  Succeeds("rdma_resolve_addr", bound, 0, &address, 1000);
  Succeeds("rdma_resolve_route", bound, 1000);
  Succeeds("rdma_migrate_id", bound, channel);
  Fails(EINVAL, "rdma_get_request", bound, &id);
  constexpr int kUserEvent = 18;
  Succeeds("rdma_write_cm_event", bound, kUserEvent, 7, 0);
  rdma_cm_event* event = nullptr;
  Succeeds("rdma_get_cm_event", channel, &event);
  EXPECT_EQ(event->status, 7);
  EXPECT_STREQ(Makes<char>("rdma_event_str", kUserEvent), "RDMA_CM_EVENT_USER");
  Succeeds("rdma_ack_cm_event", event);
  Succeeds("rdma_destroy_id", bound);
  Call("rdma_destroy_event_channel", channel);
  ExpectAllCalled("librdmacm.so.1", "rdma_");
}

}  // namespace

}  // namespace mprud::preload
