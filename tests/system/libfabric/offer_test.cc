// Offers that no honest provider makes. The library's own API plays the peer.

#include <gtest/gtest.h>

#include <mprud/mprud.hpp>
#include <span>
#include <string>

#include "frontends/libfabric/protocol.h"
#include "tests/system/libfabric/node.h"

// NOLINTNEXTLINE(readability-identifier-naming): otherwise ASan ends the program instead.
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }
// NOLINTNEXTLINE(readability-identifier-naming): otherwise TSan ends the program instead.
extern "C" const char* __tsan_default_options() { return "allocator_may_return_null=1"; }

namespace mprud::fabric::testing {
namespace {

TEST(Offers, OneTooLongToKeepFailsItsReceiveAndNothingElse) {
  Node node;
  const mprud::Endpoint other(
      {.flags = MPRUD_ENGINE_THREAD, .device = "udp", .addresses = "127.0.0.1"});
  const mprud::Queue queue(other);
  const Greeting greeting{.to = node.name().endpoint};
  const mprud::Connection connection =
      queue.Connect(node.name().Address().value_or(""),
                    {.private_data = &greeting, .private_length = sizeof greeting});
  const struct {
    Header header{
        .type = Header::Type::kOffer, .flags = Header::kTagged | Header::kUnawaited, .tag = 1};
    Offer offer{.ticket = 1, .length = uint64_t{1} << 48};
  } huge;
  const Header closing{.type = Header::Type::kClosing};
  const Header empty{.type = Header::Type::kWhole, .flags = Header::kTagged, .tag = 2};
  queue.Post(mprud::Send(connection, std::as_bytes(std::span(&huge, 1))));
  queue.Post(mprud::Send(connection, std::as_bytes(std::span(&closing, 1))));
  queue.Post(mprud::Send(connection, std::as_bytes(std::span(&empty, 1))));

  std::string buffer(8, 0);
  node.Receive(buffer, 2);
  ASSERT_EQ(node.Next().err, 0);
  node.Receive(buffer, 1);
  EXPECT_EQ(node.Next().err, FI_EIO);
}

}  // namespace
}  // namespace mprud::fabric::testing
