#include "tests/api/fixture.h"

#include <chrono>
#include <stdexcept>
#include <thread>

namespace mprud::api_test {

mprud_endpoint_options OnLoopback(mprud_endpoint_options options) {
  options.struct_size = sizeof options;
  options.device = "udp";
  if (options.addresses == nullptr) options.addresses = "127.0.0.1";
  if (options.peer_timeout_ms == 0) options.peer_timeout_ms = 60'000;
  return options;
}

Bytes Pattern(size_t size, uint64_t seed) {
  Bytes bytes(size);
  for (std::byte *at = bytes.data(), *end = at + size; at != end; ++at) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    *at = static_cast<std::byte>(seed >> 56);
  }
  return bytes;
}

std::span<const std::byte> BytesOf(std::string_view text) { return std::as_bytes(std::span(text)); }

std::string TextOf(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

testing::AssertionResult Fails(int status, mprud_status wanted, std::string_view words) {
  const std::string message = mprud_last_error();
  if (status == wanted && message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the status is " << status << ", after: " << message;
}

Side& Api::Add(mprud_endpoint_options options) {
  options.flags |= GetParam();
  return sides_.emplace_back(OnLoopback(options));
}

Memory& Api::Register(const Side& side, Bytes bytes, const mprud_region_options& options) {
  const std::span<std::byte> kept = Keep(std::move(bytes));
  return memories_.emplace_back(Memory{kept, Region(side.endpoint, kept, options)});
}

void Api::Remove(const Side& side) {
  sides_.remove_if([&side](const Side& one) { return &one == &side; });
}

void Api::Work() {
  for (const Side& side : sides_) mprud_poll(side.queue.get(), nullptr, 0, 0);
  if (GetParam() != 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

void Api::WorkUntil(const std::function<bool()>& done) {
  const auto until = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  for (; !done(); Work()) {
    if (std::chrono::steady_clock::now() > until) throw std::runtime_error("it never happened");
  }
}

mprud_event Api::Next(const Queue& queue) {
  mprud_event event{};
  const std::chrono::milliseconds timeout(GetParam() != 0 ? 100 : 0);
  WorkUntil([&] { return !queue.Poll({&event, 1}, timeout).empty(); });
  return event;
}

mprud_event Api::Await(const Queue& queue, mprud_kind kind, mprud_status status) {
  const mprud_event event = Next(queue);
  if (event.kind == kind && event.status == status) return event;
  throw std::runtime_error("awaited kind " + std::to_string(kind) + " with \"" +
                           mprud_strerror(status) + "\", and got " + std::to_string(event.kind) +
                           " with \"" + mprud_strerror(event.status) + '"');
}

mprud_event Api::Do(const Side& side, const mprud_operation& operation, mprud_status status) {
  side.queue.Post(operation);
  return Await(side.queue, static_cast<mprud_kind>(operation.kind), status);
}

bool Api::StaysEmpty(const Queue& queue) {
  mprud_event event{};
  for (int round = 0; round < 10; ++round) {
    Work();
    if (!queue.Poll({&event, 1}, std::chrono::milliseconds(1)).empty()) return false;
  }
  return true;
}

void Api::Join(Side& side, const mprud_connection_options& own,
               const mprud_connection_options& servers, const std::string& address) {
  side.connection = side.queue.Connect(address.empty() ? server_.endpoint.address() : address, own);
  server_.connection = Await(server_.queue, MPRUD_CONNECT_REQUEST).connection;
  server_.queue.Accept(server_.connection, servers);
  Await(side.queue, MPRUD_CONNECTED);
  Await(server_.queue, MPRUD_CONNECTED);
}

std::string NameOfMode(const testing::TestParamInfo<uint32_t>& info) {
  return info.param != 0 ? "Engine" : "Polled";
}

}  // namespace mprud::api_test
