// A key as a program gives it to the library, over UDP on loopback.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mprud/mprud.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// One end, with MPRUD_KEY set to `variable` while it opens.
struct Side {
  explicit Side(const std::string& settings, const char* variable = "") {
    setenv("MPRUD_KEY", variable, 1);
    const mprud_endpoint_options options{.struct_size = sizeof options,
                                         .device = "udp",
                                         .addresses = "127.0.0.1",
                                         .peer_timeout_ms = 2000,
                                         .settings = settings.c_str()};
    mprud_endpoint* opened = nullptr;
    if (mprud_endpoint_open(&options, &opened) != MPRUD_OK) return;
    endpoint.reset(opened);
    EXPECT_EQ(mprud_queue_open(opened, 8, &queue), MPRUD_OK);
  }

  std::unique_ptr<mprud_endpoint, decltype(&mprud_endpoint_close)> endpoint{nullptr,
                                                                            mprud_endpoint_close};
  mprud_queue* queue = nullptr;
};

// Connects, and then the MTU of the connection, or the status that it ended with.
int64_t Meet(const Side& client, const Side& server) {
  mprud_connection connection = 0;
  EXPECT_EQ(mprud_listen(server.queue), MPRUD_OK);
  EXPECT_EQ(mprud_connect(client.queue, mprud_endpoint_address(server.endpoint.get()), nullptr,
                          &connection),
            MPRUD_OK);
  for (;;) {
    mprud_event event{};
    if (mprud_poll(server.queue, &event, 1, 0) == 1 && event.kind == MPRUD_CONNECT_REQUEST) {
      EXPECT_EQ(mprud_accept(server.queue, event.connection, nullptr), MPRUD_OK);
    }
    if (mprud_poll(client.queue, &event, 1, 1) != 1) continue;
    if (event.kind != MPRUD_CONNECTED) return event.status;
    uint64_t mtu = 0;
    mprud_counter(client.endpoint.get(), connection, "mtu", &mtu);
    return static_cast<int64_t>(mtu);
  }
}

TEST(LibraryKey, TheVariableTheSettingAndAFileGiveTheSame) {
  const std::string file = testing::TempDir() + "key";
  std::ofstream(file) << "\xef\xbb\xbfsesame \r\n";
  EXPECT_EQ(Meet(Side("mtu=1024", "sesame"), Side("key=sesame", "overridden")), 1024 - 32);
  EXPECT_EQ(Meet(Side("mtu=1024 key_file=" + file), Side("", "sesame")), 1024 - 32);
  setenv("MPRUD_KEY_FILE", file.c_str(), 1);
  const Side server("");
  unsetenv("MPRUD_KEY_FILE");
  EXPECT_EQ(Meet(Side("mtu=1024 key=sesame"), server), 1024 - 32);
  EXPECT_EQ(Meet(Side("mtu=1024"), Side("")), 1024);
}

TEST(LibraryKey, AccentsAndTheFilesNameMayBeWrittenAsAnySystemDoes) {
  const std::string file = testing::TempDir() + "accents";
  std::ofstream(file) << "se\u0301same";
  setenv("MPRUD_KEY_FILE", (file + "\r").c_str(), 1);
  const Side server("");
  unsetenv("MPRUD_KEY_FILE");
  ASSERT_NE(server.endpoint, nullptr) << mprud_last_error();
  EXPECT_EQ(Meet(Side("mtu=1024", "s\u00e9same"), server), 1024 - 32);
}

TEST(LibraryKey, AWrongOrMissingOneHasAStatusOfItsOwn) {
  EXPECT_EQ(Meet(Side("", "one"), Side("", "other")), MPRUD_ERR_AUTH);
  EXPECT_EQ(Meet(Side("", "one"), Side("")), MPRUD_ERR_AUTH);
  EXPECT_EQ(Meet(Side(""), Side("", "one")), MPRUD_ERR_AUTH);
  EXPECT_THAT(mprud_strerror(MPRUD_ERR_AUTH), HasSubstr("MPRUD_KEY"));
}

TEST(LibraryKey, WhereOneIsRequiredNoEndpointOpensWithout) {
  setenv("MPRUD_KEY_REQUIRED", "on", 1);
  EXPECT_EQ(Side("").endpoint, nullptr);
  EXPECT_THAT(mprud_last_error(), HasSubstr("set MPRUD_KEY_FILE"));
  EXPECT_EQ(Meet(Side("mtu=1024", "sesame"), Side("key=sesame")), 1024 - 32);
  setenv("MPRUD_KEY_REQUIRED", "perhaps", 1);
  EXPECT_EQ(Side("").endpoint, nullptr);
  setenv("MPRUD_KEY_REQUIRED", "off", 1);
  EXPECT_NE(Side("").endpoint, nullptr);
  unsetenv("MPRUD_KEY_REQUIRED");
}

TEST(LibraryKey, ABadSettingIsRefusedWithoutShowingTheKey) {
  for (const auto& [settings, cause] : {std::pair{"key=", "no value"},
                                        {"kye=sesame", "did you mean"},
                                        {"key=open sesame", "key_file"},
                                        {"key_file=my keys/k", "cannot hold a blank"},
                                        {"key=sesame key_file=my keys/k", "cannot hold a blank"},
                                        {"key_file=/nowhere", "No such file"},
                                        {"key=sesame mtu=256", "288 or more"}}) {
    EXPECT_EQ(Side(settings).endpoint, nullptr) << settings;
    EXPECT_THAT(mprud_last_error(), AllOf(HasSubstr(cause), Not(HasSubstr("sesame"))));
  }
}

}  // namespace
