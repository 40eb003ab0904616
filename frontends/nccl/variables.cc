#include "frontends/nccl/variables.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

// For NCCL, -1 means that it is not set.
std::optional<int> NumberOf(const char* variable, int most) {
  const std::string text = TextOf(variable);
  if (text.empty() || text == "-1") return std::nullopt;
  char* end = nullptr;
  const int64_t number = std::strtoll(text.c_str(), &end, 0);
  if (*end == '\0' && number >= 0 && number <= most) return static_cast<int>(number);
  throw Failure(Outcome::kInvalidArgument,
                fmt::format("{} is '{}'; give a number from 0 to {}", variable, text, most));
}

bool IsNotZero(const char* variable) {
  return std::strtoll(TextOf(variable).c_str(), nullptr, 0) != 0;
}

bool TakeMark(std::string_view& text, char mark) {
  const bool has_it = text.starts_with(mark);
  if (has_it) text.remove_prefix(1);
  return has_it;
}

}  // namespace

Variables Variables::Read() {
  Variables read;
  if (!IsSet("MPRUD_DEVICE")) {
    read.allows_rdma = !IsNotZero("NCCL_IB_DISABLE");
    read.rdma_ports = TextOf("NCCL_IB_HCA");
  }
  if (!IsSet("MPRUD_ADDRESS")) {
    read.interfaces = TextOf("NCCL_SOCKET_IFNAME");
    if (TextOf("NCCL_SOCKET_FAMILY") == "AF_INET") read.address_family = AF_INET;
    if (TextOf("NCCL_SOCKET_FAMILY") == "AF_INET6") read.address_family = AF_INET6;
  }
  if (!IsSet("MPRUD_GID_INDEX")) read.gid_index = NumberOf("NCCL_IB_GID_INDEX", UINT8_MAX);
  read.traffic_class = NumberOf("NCCL_IB_TC", UINT8_MAX);
  read.service_level = NumberOf("NCCL_IB_SL", 15);
  read.fails_over = NumberOf("NCCL_MPRUD_FAILOVER", 1) != 0;
  return read;
}

std::string TextOf(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? text : "";
}

bool IsListed(std::string_view name, std::string_view list) {
  const bool excludes = TakeMark(list, '^');
  const bool is_exact = TakeMark(list, '=');
  do {
    const std::string_view entry = list.substr(0, list.find(','));
    list.remove_prefix(entry.size());
    if (!entry.empty() && (is_exact ? name == entry : name.starts_with(entry))) return !excludes;
  } while (TakeMark(list, ','));
  return excludes;
}

bool MarksPolledReceives() {
  const char* variable = "NCCL_NET_OPTIONAL_RECV_COMPLETION";
  return !IsSet(variable) || IsNotZero(variable);
}

bool SendsMayUseLl() { return IsNotZero("NCCL_ALLOC_P2P_NET_LL_BUFFERS"); }

bool CopiesMayWaitForKernels() {
  return TextOf("CUDA_DEVICE_MAX_CONNECTIONS") == "1" ||
         TextOf("CUDA_DEVICE_MAX_COPY_CONNECTIONS") == "1" || IsNotZero("CUDA_LAUNCH_BLOCKING");
}

// Send and receive do not heed NCCL_PROTO, and a tuner may overrule it.
bool UsesOnlySimple() {
  std::string protocols = TextOf("NCCL_PROTO");
  std::ranges::transform(protocols, protocols.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return (protocols == "simple" || protocols == "^ll,ll128" || protocols == "^ll128,ll") &&
         !SendsMayUseLl() && !IsSet("NCCL_TUNER_PLUGIN");
}

}  // namespace mprud::nccl
