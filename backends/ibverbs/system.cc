#include "backends/ibverbs/system.h"

#include <dlfcn.h>
#include <net/if.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace mprud::ibverbs {
namespace {

class HostSystem final : public System {
 public:
  // Only recent versions of the library have the call.
  Rate QueryPortRate(ibv_context& context, uint8_t port) const override {
    constexpr uint64_t kUnit = 100'000'000;
    void* library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) return {};
    const auto query = reinterpret_cast<int (*)(ibv_context*, uint32_t, uint64_t*)>(
        dlsym(library, "ibv_query_port_speed"));
    uint64_t units = 0;
    if (query != nullptr && query(&context, port, &units) != 0) units = 0;
    dlclose(library);
    return {units * kUnit};
  }

  std::optional<int64_t> ReadInterface(uint32_t index, const std::string& file) const override {
    std::array<char, IF_NAMESIZE> name{};
    if (index == 0 || if_indextoname(index, name.data()) == nullptr) return std::nullopt;
    return ReadInterfaceFile(std::string("/sys/class/net/") + name.data(), file);
  }

  Neighbour FindNeighbour(const Hop& hop) const override { return ibverbs::FindNeighbour(hop); }
  bool CallNeighbour(const Hop& hop) const override { return ibverbs::CallNeighbour(hop); }
};

}  // namespace

const System& System::OfHost() {
  // Never destroyed, since an endpoint may be open while the process exits.
  static const System* host = new HostSystem();
  return *host;
}

std::optional<int64_t> ReadInterfaceFile(const std::string& folder, const std::string& file) {
  if (int64_t value = 0; std::ifstream(folder + "/" + file) >> value) return value;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with("lower_")) {
      return ReadInterfaceFile(entry->path(), file);
    }
  }
  return std::nullopt;
}

}  // namespace mprud::ibverbs
