// The parts of mprud that a run over a sound network cannot show.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/resource.h>
#include <sys/xattr.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "backends/os/interfaces.h"
#include "frontends/watch/explain.h"
#include "tools/program/copy_ends.h"
#include "tools/program/copy_time.h"
#include "tools/program/draft.h"
#include "tools/program/file_error.h"
#include "tools/program/live_line.h"
#include "tools/program/perf_round.h"
#include "tools/program/request.h"
#include "tools/setup/tcp.h"

namespace mprud::tool {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr size_t kMiB = 1 << 20;

class FilesTest : public ::testing::Test {
 protected:
  FilesTest() {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
  }

  std::string Path(const std::string& name) const { return folder_ / name; }

  std::string Read(const std::string& name) const {
    std::string text;
    std::getline(std::ifstream(Path(name)), text);
    return text;
  }

  std::set<std::string> Listing() const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder_)) names.insert(entry.path().filename());
    return names;
  }

  std::unique_ptr<OutputFile> Draft(
      const std::string& name, OutputFile::Draft draft = OutputFile::Draft::kUnnamedIfPossible) {
    std::unique_ptr<OutputFile> file = *OutputFile::Open(Path(name), draft);
    EXPECT_TRUE(file->Write(std::as_bytes(std::span("new", 3)), cancellation_).ok());
    return file;
  }

  const fs::path folder_ = fs::path(::testing::TempDir()) / "files";
  Cancellation cancellation_;
};

TEST_F(FilesTest, EitherKindOfDraftReplacesAFileOnlyWhenCommitted) {
  for (const auto draft : {OutputFile::Draft::kUnnamedIfPossible, OutputFile::Draft::kHidden}) {
    std::ofstream(Path("out")) << "old";
    fs::permissions(Path("out"), fs::perms{0640});
    Draft("out", draft);
    EXPECT_EQ(Read("out"), "old");
    EXPECT_THAT(Listing(), ElementsAre("out"));

    EXPECT_TRUE(Draft("out", draft)->Commit().ok());
    EXPECT_EQ(Read("out"), "new");
    EXPECT_EQ(fs::status(Path("out")).permissions(), fs::perms{0640});
    EXPECT_THAT(Listing(), ElementsAre("out"));
  }
}

TEST_F(FilesTest, ADraftComesOnlyWithItsSourceAndIsNoMoreOpen) {
  for (const bool replaces : {false, true}) {
    if (replaces) fs::permissions(Path("out"), fs::perms{0666});
    const auto file = *OutputFile::Reserve(Path("out"), OutputFile::Draft::kHidden);
    EXPECT_EQ(Listing().size(), replaces ? 1 : 0);
    ASSERT_TRUE(file->Begin(0600, false).ok());
    ASSERT_THAT(*Listing().begin(), HasSubstr(".part"));
    EXPECT_EQ(fs::status(Path(*Listing().begin())).permissions(), fs::perms{0600});
    EXPECT_TRUE(file->Commit().ok());
    EXPECT_EQ(fs::status(Path("out")).permissions(), fs::perms{0600});
  }
}

TEST_F(FilesTest, AnAccessListIsKeptAndOpensNoCopyToTheGroup) {
  const struct {
    posix_acl_xattr_header header{POSIX_ACL_XATTR_VERSION};
    std::array<posix_acl_xattr_entry, 5> entries{
        {{ACL_USER_OBJ, 6}, {ACL_USER, 4}, {ACL_GROUP_OBJ, 0}, {ACL_MASK, 4}, {ACL_OTHER, 0}}};
  } list;
  const char* const name = "system.posix_acl_access";
  std::ofstream(Path("shared")) << "old";
  if (setxattr(Path("shared").c_str(), name, &list, sizeof(list), 0) != 0) {
    GTEST_SKIP() << "this file system has no access lists";
  }
  EXPECT_EQ(InputFile::Open(Path("shared"))->mode(), 0600);
  for (const mode_t source : {0640, 0600}) {
    const auto file = *OutputFile::Reserve(Path("shared"));
    ASSERT_TRUE(file->Begin(source, false).ok() && file->Commit().ok());
    EXPECT_EQ(getxattr(Path("shared").c_str(), name, nullptr, 0), sizeof(list));
    EXPECT_EQ(fs::status(Path("shared")).permissions(), fs::perms{source});
  }
}

TEST_F(FilesTest, ALackOfDescriptorsIsNotBlamedOnTheName) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const auto output = OutputFile::Open(Path("out"));
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(output.error().message, HasSubstr("Too many open files; raise `ulimit -n`"));
}

TEST_F(FilesTest, ALinkIsFollowedEvenToAFileThatIsYetToBe) {
  fs::create_symlink("target", Path("link"));
  EXPECT_TRUE(IsSameFile(Path("link"), Path("./target")));
  EXPECT_TRUE(Draft("link")->Commit().ok());
  EXPECT_TRUE(fs::is_symlink(Path("link")));
  EXPECT_EQ(Read("target"), "new");

  fs::create_symlink("loop", Path("loop"));
  EXPECT_FALSE(OutputFile::Open(Path("loop")).ok());
}

TEST_F(FilesTest, AFifoThatTakesTheNameMeanwhileIsNotReplaced) {
  const std::unique_ptr<OutputFile> file = Draft("out");
  ASSERT_EQ(mkfifo(Path("out").c_str(), 0600), 0);
  EXPECT_FALSE(file->Commit().ok());
  EXPECT_TRUE(fs::is_fifo(Path("out")));
}

TEST_F(FilesTest, AnInputThatIsRewrittenAtTheSameSizeIsAnError) {
  std::ofstream(Path("in")) << "old";
  fs::last_write_time(Path("in"), fs::last_write_time(Path("in")) - std::chrono::hours(1));
  Result<InputFile> input = InputFile::Open(Path("in"));
  std::ofstream(Path("in")) << "new";
  std::array<std::byte, 8> buffer{};
  EXPECT_THAT(input->Read(buffer, cancellation_).error().message, HasSubstr("changed"));
}

// A session that flips a bit in every long message that it receives, and misreports one atomic.
class FaultySession final : public Session {
 public:
  explicit FaultySession(std::unique_ptr<Session> sound) : sound_(std::move(sound)) {}

  mprud_endpoint* endpoint() const override { return sound_->endpoint(); }
  mprud_queue* queue() const override { return sound_->queue(); }
  mprud_connection connection() const override { return sound_->connection(); }
  size_t memory_left() const override { return 2 * kMiB; }
  void Wake() override { sound_->Wake(); }
  const std::string& device_name() const override { return sound_->device_name(); }
  const std::string& peer_name() const override { return sound_->peer_name(); }
  const std::vector<PathEnds>& paths() const override { return sound_->paths(); }
  const setup::Agreed& agreed() const override { return sound_->agreed(); }
  Result<Buffer> Allocate(size_t bytes, uint32_t flags) override {
    return sound_->Allocate(bytes, flags);
  }

  std::span<const mprud_event> Turn(Time until) override {
    const std::span<const mprud_event> events = sound_->Turn(until);
    events_.assign(events.begin(), events.end());
    for (mprud_event& event : events_) {
      const bool is_atomic = event.kind == MPRUD_FETCH_ADD || event.kind == MPRUD_COMPARE_SWAP;
      if (is_atomic && event.value == 3) event.value = 2;
      if (event.kind != MPRUD_RECEIVE || event.length <= sizeof(Note)) continue;
      reinterpret_cast<std::byte*>(event.context)[event.length - 1] ^= std::byte{4};
    }
    return events_;
  }

 private:
  std::unique_ptr<Session> sound_;
  std::vector<mprud_event> events_;
};

// Over UDP on loopback.
void RunFaultyPair(const std::function<void(Channel&, bool is_client)>& side) {
  const SessionOptions options{
      .device = {.name = "udp", .addresses = {*os::ParseGid("127.0.0.1")}, .can_sleep = true},
      .port = (*setup::Listener::Open("127.0.0.1", 0))->port(),
      .bind = "127.0.0.1"};
  const auto run = [&](bool is_client) {
    Result<std::unique_ptr<Session>> sound = is_client
                                                 ? Session::Dial(options, options.bind, {"test"})
                                                 : Session::Serve(options, "test", nullptr);
    ASSERT_TRUE(sound.ok()) << sound.error().message;
    FaultySession session(*std::move(sound));
    Monitor monitor("test", "");
    Channel channel(session, monitor, {1, 2});
    side(channel, is_client);
  };
  const std::jthread other(run, false);
  run(true);
}

TEST_F(FilesTest, OneWrongBitFailsACopyOnBothSidesAndKeepsTheOldFile) {
  std::ofstream(Path("in")) << std::string(100'000, 'x');
  std::ofstream(Path("out")) << "old";
  RunFaultyPair([this](Channel& channel, bool is_client) {
    Result<InputFile> input = InputFile::Open(Path("in"));
    const Copied copied =
        is_client ? Transfer(channel, *input) : Transfer(channel, **OutputFile::Open(Path("out")));
    EXPECT_THAT(copied.status.error().message, HasSubstr("the checksum of what arrived"));
  });
  EXPECT_EQ(Read("out"), "old");
  EXPECT_THAT(Listing(), ElementsAre("in", "out"));
}

TEST_F(FilesTest, ADraftOutlastsItsSendersFailureUnlessTheSourceHasChanged) {
  const std::string draft = LastingDraftName("out");
  std::ofstream(Path(draft)) << "much work";
  fs::permissions(Path(draft), fs::perms{0600});
  for (const Error& error : {FileError("read", "in", EIO), ChangedError("in", "it has grown")}) {
    RunFaultyPair([&](Channel& channel, bool is_client) {
      if (is_client) {
        channel.Fail(error);
        return channel.Finish();
      }
      const std::unique_ptr<OutputFile> output = *OutputFile::Reserve(Path("out"));
      ASSERT_TRUE(output->Begin(0600, false, 2 * kMiB).ok());
      EXPECT_THAT(Transfer(channel, *output).status.error().message, HasSubstr(error.message));
    });
    EXPECT_EQ(Read(draft), error.code == kChangedFile ? "" : "much work");
  }
}

TEST(ExplainTest, NeitherAPathThatStandsByNorOneWithAQueueIsCalledSlow) {
  using std::chrono::microseconds;
  const PathCounters loaded{
      .datagrams_sent = 1000, .bytes_sent = kMiB, .round_trip = microseconds(90)};
  const PathCounters unused{.round_trip = microseconds(10)};
  PathCounters dead = loaded;
  dead.up = false;
  dead.round_trip = unused.round_trip;
  LimitTimes times;
  times[Limit::kSlowPath] = 1;
  EXPECT_THAT(watch::ExplainLimits(times, {.bytes = kMiB},
                                   std::array{loaded, dead, loaded, unused, unused}),
              HasSubstr(": path 1 is down"));
}

TEST(ExplainTest, AFewBytesNameOnlyALongWait) {
  for (size_t index = 0; index < kLimitNames.size(); ++index) {
    const auto limit = static_cast<Limit>(index);
    SCOPED_TRACE(NameOf(limit));
    LimitTimes times;
    times[limit] = 156'000;
    EXPECT_EQ(watch::ExplainLimits(times, {1, 21}), "Too little has been sent to name a limit.");
    EXPECT_EQ(watch::MainLimit(times, {.bytes = 65536}), limit);
    EXPECT_EQ(watch::MainLimit(times, {.messages = 100}), limit);
    times[limit] = 1'000'000'000;
    EXPECT_EQ(watch::MainLimit(times, {1, 21}).has_value(),
              limit == Limit::kSender || limit == Limit::kReceiver || limit == Limit::kLoss);
  }
}

Time Second(int count) { return Time() + std::chrono::seconds(count); }

Figures AccountOf(Limit limit, uint64_t seconds) {
  Figures figures;
  figures.limited[limit] = seconds * 1'000'000'000;
  return figures;
}

TEST(CopyTimeTest, TheWaitsBeforeTheFirstBlockAndAfterTheLastCount) {
  CopyClock sender(Second(0));
  sender.Charge(Awaited::kSource, Second(3));
  sender.Charge(Awaited::kNetwork, Second(5));
  CopyClock receiver(Second(0));
  receiver.Charge(Awaited::kNetwork, Second(5));
  receiver.OnEndHeard(Second(5));
  receiver.Charge(Awaited::kOutput, Second(11));
  receiver.Charge(Awaited::kSource, Second(12));
  const Figures whole =
      WholeCopy(sender.OfSender(AccountOf(Limit::kLink, 2)), receiver.OfReceiver({}));
  EXPECT_EQ(whole.duration, std::chrono::seconds(12));
  EXPECT_EQ(whole.limited[Limit::kSender], 4'000'000'000);
  EXPECT_EQ(whole.limited[Limit::kLink], 2'000'000'000);
  EXPECT_EQ(whole.limited[Limit::kReceiver], 6'000'000'000);
}

TEST(CopyTimeTest, AnOutputThatIsBehindIsTheLimitThoughTheNetworkIsBusy) {
  CopyClock sender(Second(0));
  sender.Charge(Awaited::kOutput, Second(1));
  sender.Charge(Awaited::kNetwork, Second(10));
  CopyClock receiver(Second(0));
  receiver.Charge(Awaited::kOutput, Second(8));
  receiver.Charge(Awaited::kNetwork, Second(10));
  receiver.OnEndHeard(Second(10));
  const Figures whole =
      WholeCopy(sender.OfSender(AccountOf(Limit::kWindow, 9)), receiver.OfReceiver({}));
  EXPECT_EQ(whole.limited[Limit::kReceiver], 8'000'000'000);
  EXPECT_EQ(whole.limited[Limit::kWindow], 2'000'000'000);
}

TEST(PerfRoundTest, EveryWrongByteIsCountedOnBothSidesIfEitherVerifies) {
  RunFaultyPair([](Channel& channel, bool is_client) {
    const Session::Buffer memory = *channel.session().Allocate(2 * kMiB, 0);
    const PerfSide side{{.iterations = 25, .both_ways = true, .verify = !is_client},
                        is_client,
                        memory.bytes.first(kMiB),
                        memory.bytes.last(kMiB),
                        memory.region};
    EXPECT_EQ(PerfRound(channel, side, 0, 70'001, /*is_last=*/true).Run().bytes_wrong, 50);
    channel.Finish();
  });
}

TEST(PerfRoundTest, EveryOneSidedOperationIsChecked) {
  for (const PerfOp op : {PerfOp::kWrite, PerfOp::kWriteImm, PerfOp::kRead, PerfOp::kFetchAdd,
                          PerfOp::kCompareSwap}) {
    for (const bool latency : {false, true}) {
      RunFaultyPair([&](Channel& channel, bool is_client) {
        PerfSide side{{.latency = latency, .op = op, .iterations = 25, .verify = true}, is_client};
        const uint64_t size = side.plan.size = side.plan.is_atomic() ? 8 : 70'001;
        ASSERT_TRUE(Equip(side, channel.session()).ok());
        // Sides that disagree on the round expect other patterns, so nearly every byte is wrong.
        const Figures figures = PerfRound(channel, side, is_client ? 0 : 1, size, true).Run();
        if (side.plan.is_atomic()) {
          EXPECT_EQ(figures.bytes_wrong, 8);
        } else {
          EXPECT_GT(figures.bytes_wrong, figures.bytes_delivered() / 100 * 98);
        }
        channel.Finish();
      });
    }
  }
}

TEST(PerfMemoryTest, DepthGivesWayToTheMemoryThatThereIs) {
  EXPECT_EQ(*AreaFor(65536, 128, SIZE_MAX), 8 * kMiB);
  EXPECT_EQ(*AreaFor(kMiB, 65536, SIZE_MAX), 64 * kMiB);
  EXPECT_EQ(*AreaFor(100 * kMiB, 128, SIZE_MAX), 200 * kMiB);
  EXPECT_EQ(*AreaFor(1024 * kMiB, 128, SIZE_MAX), 1024 * kMiB);
  EXPECT_EQ(*AreaFor(kMiB, 128, 3 * kMiB + 5), 3 * kMiB);
  EXPECT_THAT(AreaFor(kMiB, 1, 1000).error().message,
              AllOf(HasSubstr("1048576"), HasSubstr("1000")));
}

TEST(RequestTest, AServerTakesNothingBeyondItsLimits) {
  PerfRequest request;
  EXPECT_TRUE(Decode(Encode(PerfRequest{.plan = {.size = 5}}), request).ok());
  EXPECT_EQ(request.plan.size, 5);
  for (const PerfPlan& plan : {PerfPlan{.size = PerfPlan::kMaxSize + 1}, PerfPlan{.iterations = 0},
                               PerfPlan{.duration = Duration(-1)}, PerfPlan{.rx_depth = 0},
                               PerfPlan{.op = static_cast<PerfOp>(kPerfOpNames.size())}}) {
    EXPECT_FALSE(Decode(Encode(PerfRequest{.plan = plan}), request).ok());
  }
  CopyRequest copy;
  EXPECT_FALSE(Decode(Encode(CopyRequest{.mode = 04755}), copy).ok());
  for (const char* details : {"", "[]", "{", R"({"key0": "a"})"}) {
    EXPECT_FALSE(Decode(details, request).ok()) << details;
  }
}

TEST(CountersTest, PrometheusGetsEscapedLabelsAndBaseUnits) {
  const Snapshot snapshot{"a\"b\\c\nd",
                          "peer",
                          {{"retransmissions", 7}},
                          {{.round_trip_ns = 250'000'000}},
                          {{"here", "there"}}};
  const std::string labels = R"({command="copy",device="a\"b\\c\nd",peer="peer")";
  EXPECT_THAT(FormatPrometheus("copy", RunState::kRunning, &snapshot),
              AllOf(HasSubstr("# TYPE mprud_connection_retransmissions_total counter\n"
                              "mprud_connection_retransmissions_total" +
                              labels + "} 7\n"),
                    HasSubstr("\nmprud_path_round_trip_seconds" + labels +
                              ",path=\"0\",local=\"here\",remote=\"there\"} 0.25\n")));
}

TEST(LiveLineTest, ShowsProgressAndEachPathsRateAndState) {
  const Snapshot before{.paths = {{}, {}}};
  const Snapshot now{.connection = {{"bytes_sent", 25'000'000}},
                     .paths = {{.up = 1, .bytes_sent = 12'500'000}, {.up = 0}}};
  EXPECT_EQ(FormatLiveLine(before, now, std::chrono::seconds(1), 100'000'000),
            "[###.........]  25% 25.0 MB 200 Mb/s  paths: up:100M down");
}

TEST(LiveLineTest, CountsPathsThatWouldNotFit) {
  Snapshot now{.paths = std::vector<mprud_path>(64, {.up = 1})};
  now.paths[63].up = 0;
  EXPECT_THAT(FormatLiveLine(now, now, std::chrono::seconds(1), std::nullopt),
              ::testing::EndsWith("paths: 63 up, 1 down"));
}

}  // namespace
}  // namespace mprud::tool
