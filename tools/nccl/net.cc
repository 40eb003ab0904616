#include "tools/nccl/net.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <thread>
#include <type_traits>

namespace mprud::nccl::driver {
namespace {

constexpr size_t kLargestGroup = 2 * kMostInGroup;  // So that a plugin can be given too many.

std::mutex log_mutex;
std::string log_text;
thread_local std::string last_warning;

// NOLINTNEXTLINE(google-runtime-int)
void Record(int level, unsigned long /*subsystems*/, const char* /*file*/, int /*line*/,
            const char* format, ...) {
  char line[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  if (level == kLogWarning) last_warning = line;
  const std::lock_guard lock(log_mutex);
  log_text += (level == kLogWarning ? "WARN " : "INFO ") + std::string(line) + "\n";
}

template <typename Calls>
constexpr bool kHasContext = requires(Calls calls) { calls.finalize; };

template <typename Calls>
constexpr bool kIsTen = std::is_same_v<Calls, Table10>;

template <typename Calls>
const Calls& CallsOf(const Calls* table) {
  return *table;
}
const auto& CallsOf(const Table9* table) { return table->common; }

template <size_t kMostMembers>
Properties12 Widen(const PropertiesSince9<kMostMembers>& old) {
  return {{old.identity,
           old.forces_flush,
           old.abilities,
           old.member_count,
           {old.members[0]},
           old.max_message_bytes,
           old.max_collective_bytes}};
}
Properties12 Widen(const Properties8& old) {
  return {{.identity = old.identity, .abilities = old.abilities}};
}
Properties12 Widen(const Properties11& old) {
  return {Widen(old.common).common, old.max_multi_requests};
}
Properties12 Widen(const Properties12& own) { return own; }

template <typename Properties>
Outcome DescribeWith(const DeviceCalls<Properties>& calls, int device, Properties12& wide) {
  Properties properties{};
  const Outcome outcome = calls.describe(device, &properties);
  wide = Widen(properties);
  return outcome;
}

}  // namespace

Table LoadTable(const std::string& path, int version) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const std::string name = "ncclNetPlugin_v" + std::to_string(version);
  const void* table = library != nullptr ? dlsym(library, name.c_str()) : nullptr;
  if (table == nullptr) throw std::runtime_error(dlerror());
  const Table tables[] = {static_cast<const Table8*>(table), static_cast<const Table9*>(table),
                          static_cast<const Table10*>(table), static_cast<const Table11*>(table),
                          static_cast<const Table12*>(table)};
  return tables[version - 8];
}

std::string TakeLog() {
  const std::lock_guard lock(log_mutex);
  return std::exchange(log_text, {});
}

template <typename Call>
void Net::Visit(const Call& call) const {
  const Outcome outcome = std::visit([&](auto* table) { return call(CallsOf(table)); }, table_);
  if (outcome != Outcome::kSuccess) throw Refusal(outcome, std::exchange(last_warning, {}));
}

Net::Net(Table table, CommConfig config) : table_(table), config_(config) {
  Visit([&]<typename Calls>(const Calls& calls) {
    if constexpr (kHasContext<Calls>) {
      const Outcome outcome = calls.init(&context_, 1, &config_, Record, nullptr);
      if (outcome != Outcome::kSuccess) calls.finalize(context_);
      return outcome;
    } else if constexpr (kIsTen<Calls>) {
      return calls.init(Record, nullptr);
    } else {
      return calls.init(Record);
    }
  });
}

Net::~Net() {
  Visit([&]<typename Calls>(const Calls& calls) {
    if constexpr (kHasContext<Calls>) calls.finalize(context_);
    return Outcome::kSuccess;
  });
}

std::string Net::name() const {
  return std::visit([](auto* table) { return CallsOf(table).name; }, table_);
}

int Net::CountDevices() const {
  int count = 0;
  Visit([&](const auto& calls) { return calls.devices.count(&count); });
  return count;
}

Properties12 Net::Describe(int device) const {
  Properties12 properties{};
  Visit([&](const auto& calls) { return DescribeWith(calls.devices, device, properties); });
  return properties;
}

void* Net::Listen(int device, Handle& handle) const {
  void* listener = nullptr;
  Visit([&]<typename Calls>(const Calls& calls) {
    if constexpr (kHasContext<Calls>) {
      return calls.listen(context_, device, handle.data(), &listener);
    } else {
      return calls.listen(device, handle.data(), &listener);
    }
  });
  return listener;
}

void* Net::Connect(int device, Handle& handle) const {
  void* comm = nullptr;
  Visit([&]<typename Calls>(const Calls& calls) {
    if constexpr (kHasContext<Calls>) {
      return calls.connect(context_, device, handle.data(), &comm, nullptr);
    } else if constexpr (kIsTen<Calls>) {
      return calls.connect(device, &config_, handle.data(), &comm, nullptr);
    } else {
      return calls.connect(device, handle.data(), &comm, nullptr);
    }
  });
  return comm;
}

void* Net::Accept(void* listener) const {
  void* comm = nullptr;
  Visit([&](const auto& calls) { return calls.accept(listener, &comm, nullptr); });
  return comm;
}

void* Net::Send(void* comm, Buffer message) const {
  void* request = nullptr;
  Visit([&]<typename Calls>(const Calls& calls) {
    const auto [bytes, registration, tag] = message;
    if constexpr (kHasContext<Calls> || kIsTen<Calls>) {
      return calls.posting.send(comm, bytes.data(), bytes.size(), tag, registration, nullptr,
                                &request);
    } else {
      using Size = std::conditional_t<std::is_same_v<Calls, Table8>, int, size_t>;
      return calls.posting.send(comm, bytes.data(), static_cast<Size>(bytes.size()), tag,
                                registration, &request);
    }
  });
  return request;
}

void* Net::Receive(void* comm, std::span<const Buffer> group, bool is_polled) const {
  const bool is_marked = is_polled && group.size() == 1 && version() >= 9;
  void* request = is_marked ? reinterpret_cast<void*>(kPolledReceive) : nullptr;
  Visit([&]<typename Calls>(const Calls& calls) {
    using Size = std::conditional_t<std::is_same_v<Calls, Table8>, int, size_t>;
    void* data[kLargestGroup] = {};
    Size sizes[kLargestGroup] = {};
    int tags[kLargestGroup] = {};
    void* registrations[kLargestGroup] = {};
    const int count = static_cast<int>(std::min(group.size(), kLargestGroup));
    for (int i = 0; i < count; ++i) {
      data[i] = group[i].bytes.data();
      sizes[i] = static_cast<Size>(group[i].bytes.size());
      tags[i] = group[i].tag;
      registrations[i] = group[i].registration;
    }
    if constexpr (kHasContext<Calls> || kIsTen<Calls>) {
      void* profiles[kLargestGroup] = {};
      return calls.posting.receive(comm, count, data, sizes, tags, registrations, profiles,
                                   &request);
    } else {
      return calls.posting.receive(comm, count, data, sizes, tags, registrations, &request);
    }
  });
  return request;
}

void* Net::Register(void* comm, std::span<std::byte> bytes, int kind) const {
  void* registration = nullptr;
  Visit([&](const auto& calls) {
    return calls.memory.add(comm, bytes.data(), bytes.size(), kind, &registration);
  });
  return registration;
}

void* Net::RegisterDmaBuf(void* comm, std::span<std::byte> bytes, int descriptor) const {
  void* registration = nullptr;
  Visit([&](const auto& calls) {
    return calls.memory.add_dma_buf(comm, bytes.data(), bytes.size(), kGpuMemory, 0, descriptor,
                                    &registration);
  });
  return registration;
}

void Net::Deregister(void* comm, void* registration) const {
  Visit([&](const auto& calls) { return calls.memory.remove(comm, registration); });
}

void* Net::Flush(void* comm, Buffer message) const {
  void* request = nullptr;
  void* data = message.bytes.data();
  int size = static_cast<int>(message.bytes.size());
  Visit([&](const auto& calls) {
    return calls.ending.flush(comm, 1, &data, &size, &message.registration, &request);
  });
  return request;
}

std::optional<size_t> Net::Test(void* request) const {
  const std::optional<GroupSizes> sizes = TestGroup(request);
  return sizes ? std::optional<size_t>(sizes->front()) : std::nullopt;
}

std::optional<GroupSizes> Net::TestGroup(void* request) const {
  int done = 0;
  GroupSizes sizes{};
  Visit([&](const auto& calls) { return calls.ending.test(request, &done, sizes.data()); });
  return done != 0 ? std::optional(sizes) : std::nullopt;
}

void Net::CloseSend(void* comm) const {
  Visit([&](const auto& calls) { return calls.ending.close_send(comm); });
}

void Net::CloseReceive(void* comm) const {
  Visit([&](const auto& calls) { return calls.ending.close_receive(comm); });
}

void Net::CloseListen(void* listener) const {
  Visit([&](const auto& calls) { return calls.ending.close_listen(listener); });
}

std::pair<void*, void*> Net::ConnectTo(const Net& peer, int device) const {
  Handle handle;
  void* listener = peer.Listen(device, handle);
  void* sender = nullptr;
  void* receiver = nullptr;
  while (sender == nullptr || receiver == nullptr) {
    if (sender == nullptr) sender = Connect(device, handle);
    if (receiver == nullptr) receiver = peer.Accept(listener);
    std::this_thread::yield();
  }
  peer.CloseListen(listener);
  return {sender, receiver};
}

}  // namespace mprud::nccl::driver
