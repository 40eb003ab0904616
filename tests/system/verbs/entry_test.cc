// Ways into libibverbs and librdmacm that few programs take.

#include <dlfcn.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "tests/system/verbs/rig.h"

namespace mprud::preload {
namespace {

using Entry = Rig;

// The header may be too old to declare it.
template <typename Function>
Function* Exported(const char* name, void* library = RTLD_DEFAULT) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Function*>(symbol);
}

// ibv_mr_init_attr
struct Registration {
  size_t length;
  int access;
  uint64_t mask;
  uint64_t iova;
  void* data;
  std::array<uint64_t, 4> others;
};

TEST_F(Entry, EachDeviceListIsTheProgramsToFree) {
  int count = 0;
  ibv_device** first = ibv_get_device_list(&count);
  ibv_device** second = ibv_get_device_list(nullptr);
  EXPECT_EQ(count, 1);
  EXPECT_NE(first, second);
  std::free(first);  // As qperf does.
  EXPECT_EQ(second[0], context->device);
  EXPECT_EQ(second[1], nullptr);
  ibv_free_device_list(second);
}

// As NCCL does.
TEST_F(Entry, AProgramThatOpensTheLibrariesFindsTheDevice) {
  void* verbs = dlopen("libibverbs.so.1", RTLD_NOW);
  void* manager = dlopen("librdmacm.so", RTLD_LAZY);
  if (verbs == nullptr || manager == nullptr) throw std::runtime_error(dlerror());
  auto* list = reinterpret_cast<decltype(&ibv_get_device_list)>(
      dlvsym(verbs, "ibv_get_device_list", "IBVERBS_1.1"));
  ASSERT_NE(list, nullptr);
  ibv_device** devices = list(nullptr);
  EXPECT_STREQ(Exported<decltype(ibv_get_device_name)>("ibv_get_device_name", verbs)(devices[0]),
               "mprud0");
  ibv_free_device_list(devices);
  int count = 0;
  ibv_context** contexts = Exported<ibv_context**(int*)>("rdma_get_devices", manager)(&count);
  ASSERT_EQ(count, 1);
  EXPECT_EQ(contexts[0]->device, context->device);
  Exported<void(ibv_context**)>("rdma_free_devices", manager)(contexts);
  dlclose(manager);
  dlclose(verbs);
}

TEST_F(Entry, TheExtendedRegistrationMakesARegion) {
  const auto make = Exported<ibv_mr*(ibv_pd*, Registration*)>("ibv_reg_mr_ex");
  Connect();
  const uint64_t address = b_.Entry(500, 0).addr;
  for (const auto& [mask, base] : {std::pair<uint64_t, uint64_t>(2, address), {3, 0x7000}}) {
    Registration shape{500, kAllAccess, mask, 0x7000, &b_.memory[500]};
    ibv_mr* region = make(b_.domain, &shape);
    ASSERT_NE(region, nullptr);
    ibv_send_wr write = b_.Aim(IBV_WR_RDMA_WRITE);
    write.wr.rdma = {base + 16, region->rkey};
    ASSERT_EQ(a_.Post(write, {a_.Entry(static_cast<uint32_t>(mask), 200)}), 0);
    EXPECT_EQ(a_.Next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(b_.Bytes(516, 200), a_.Bytes(static_cast<uint32_t>(mask), 200));
    EXPECT_EQ(ibv_dereg_mr(region), 0);
  }
  Registration with_dma_handle{500, kAllAccess, 2 | 16, 0, b_.memory.data()};
  EXPECT_EQ(make(b_.domain, &with_dma_handle), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

TEST_F(Entry, AnAllocatedBufferTakesAMessage) {
  Connect();
  void* buffer = nullptr;
  auto* data =
      Exported<uint8_t*(ibv_pd*, size_t, void**)>("ibv_alloc_buf")(b_.domain, 300, &buffer);
  ASSERT_NE(data, nullptr);
  ibv_mr* region = Exported<ibv_mr*(ibv_pd*, void*, void*, size_t, int)>("ibv_reg_buf_mr")(
      b_.domain, buffer, data, 300, kAllAccess);
  ASSERT_NE(region, nullptr);
  ASSERT_EQ(b_.Receive(0, {{reinterpret_cast<uintptr_t>(data), 300, region->lkey}}), 0);
  ASSERT_EQ(a_.Post(b_.Aim(IBV_WR_SEND), {a_.Entry(0, 300)}), 0);
  EXPECT_EQ(b_.Next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(std::vector(data, data + 300), a_.Bytes(0, 300));
  EXPECT_EQ(Exported<int(void*)>("ibv_export_buf_dmabuf_fd")(buffer), -1);
  EXPECT_EQ(ibv_dereg_mr(region), 0);
  Exported<void(void*)>("ibv_free_buf")(buffer);
}

TEST_F(Entry, OtherRecentCallsAnswerOrRefuse) {
  const auto query = Exported<int(ibv_context*, uint32_t, uint64_t*)>("ibv_query_port_speed");
  uint64_t speed = 0;
  EXPECT_EQ(query(context, 1, &speed), 0);
  EXPECT_GT(speed, 0);
  EXPECT_EQ(query(context, 2, &speed), EINVAL);
  std::array<uint64_t, 8> shape{};
  for (const char* name : {"ibv_alloc_dmah", "ibv_create_comp_cntr"}) {
    errno = 0;
    EXPECT_EQ(Exported<void*(ibv_context*, void*)>(name)(context, &shape), nullptr);
    EXPECT_EQ(errno, EOPNOTSUPP) << name;
  }
  EXPECT_EQ(Exported<int(ibv_context*, void*, size_t)>("_ibv_query_comp_cntr_caps")(context, &shape,
                                                                                    sizeof shape),
            EOPNOTSUPP);
  EXPECT_EQ(
      Exported<int(ibv_qp*, void*, void*)>("ibv_qp_attach_comp_cntr")(a_.pair, nullptr, &shape),
      EOPNOTSUPP);
}

// So it is with a call that is newer than this library.
TEST_F(Entry, TheRealFunctionsRefuseOurObjects) {
  void* system = dlopen("libc.so.6", RTLD_NOW);
  void* real = Exported<void*(const char*, int)>("dlopen", system)("libibverbs.so.1", RTLD_NOW);
  ASSERT_NE(real, nullptr);
  errno = 0;
  EXPECT_EQ(
      Exported<decltype(ibv_reg_dmabuf_mr)>("ibv_reg_dmabuf_mr", real)(a_.domain, 0, 1, 0, -1, 0),
      nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
  ibv_ece options{};
  EXPECT_EQ(Exported<decltype(ibv_query_ece)>("ibv_query_ece", real)(a_.pair, &options),
            EOPNOTSUPP);
  dlclose(real);
}

}  // namespace
}  // namespace mprud::preload
