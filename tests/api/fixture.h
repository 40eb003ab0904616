// Two endpoints on UDP loopback, seen only through the public headers. Each test of a suite made
// from Api runs with engine threads and without.

#ifndef MPRUD_TESTS_API_FIXTURE_H_
#define MPRUD_TESTS_API_FIXTURE_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mprud/mprud.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mprud::api_test {

using Bytes = std::vector<std::byte>;

inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr uint32_t kAllRights = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC;

// Adds the device, the address, and a peer timeout that a loaded machine does not reach.
mprud_endpoint_options OnLoopback(mprud_endpoint_options options);

Bytes Pattern(size_t size, uint64_t seed);
std::span<const std::byte> BytesOf(std::string_view text);
std::string TextOf(std::span<const std::byte> bytes);

// Also of the message of mprud_last_error(), which must hold `words`.
testing::AssertionResult Fails(int status, mprud_status wanted, std::string_view words);
inline testing::AssertionResult IsInvalid(int status, std::string_view words) {
  return Fails(status, MPRUD_ERR_INVALID, words);
}

struct Side {
  explicit Side(const mprud_endpoint_options& options) : endpoint(options), queue(endpoint) {}

  Endpoint endpoint;
  Queue queue;
  Connection connection = 0;  // The latest that Join() made.
};

struct Memory {
  Remote At(uint64_t address) const { return {region.key(), address}; }
  std::span<std::byte> Slice(size_t offset, size_t size) const {
    return bytes.subspan(offset, size);
  }
  Bytes Copy() const { return {bytes.begin(), bytes.end()}; }

  std::span<std::byte> bytes;
  Region region;
};

class Api : public testing::TestWithParam<uint32_t> {
 protected:
  Api() : client_(Add()), server_(Add()) { server_.queue.Listen(); }

  // What these return lasts as long as the test.
  Side& Add(mprud_endpoint_options options = {});
  std::span<std::byte> Keep(Bytes bytes) { return kept_.emplace_back(std::move(bytes)); }
  Memory& Register(const Side& side, Bytes bytes, const mprud_region_options& options = {});

  void Remove(const Side& side);

  // Gives each endpoint a turn, and takes no event.
  void Work();

  // These throw if it takes half a minute, or the event is another.
  void WorkUntil(const std::function<bool()>& done);
  mprud_event Next(const Queue& queue);
  mprud_event Await(const Queue& queue, mprud_kind kind, mprud_status status = MPRUD_OK);

  // Posts it, and waits for its event.
  mprud_event Do(const Side& side, const mprud_operation& operation,
                 mprud_status status = MPRUD_OK);

  // Whether no event comes for a while.
  bool StaysEmpty(const Queue& queue);

  // Connects to the server, by way of `address` if there is one.
  void Join(Side& side, const mprud_connection_options& own = {},
            const mprud_connection_options& servers = {}, const std::string& address = "");

 private:
  std::deque<Bytes> kept_;
  std::deque<Memory> memories_;
  std::list<Side> sides_;

 protected:
  Side& client_;
  Side& server_;
};

class Joined : public Api {
 protected:
  Joined() { Join(client_); }
};

std::string NameOfMode(const testing::TestParamInfo<uint32_t>& info);

#define IN_BOTH_MODES(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(0, MPRUD_ENGINE_THREAD), NameOfMode)

}  // namespace mprud::api_test

#endif  // MPRUD_TESTS_API_FIXTURE_H_
