// A folder's receiver and sender, facing a peer that breaks the rules.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "tools/program/draft.h"
#include "tools/program/folder/packer.h"
#include "tools/program/folder/unpacker.h"

namespace mprud::tool::folder {
namespace {

using ::testing::HasSubstr;
using enum Record::Kind;
using Records = std::vector<Record>;

class PeerTest : public ::testing::Test {
 protected:
  PeerTest() {
    std::filesystem::remove_all(home_);
    std::filesystem::create_directories(home_ / "outside");
  }

  // Returns the receiver's error, if it has one.
  std::string Receive(const Records& records) {
    Unpacker unpacker(*OutputFolder::OpenTop(home_ / "out"), false, [](const std::string&) {});
    std::vector<std::byte> message(kMostRecordBytes + 2);
    for (size_t i = 0; i <= records.size(); ++i) {
      RecordWriter writer(message);
      writer.Put(i == 0 ? Record{.kind = kTop, .attributes = {0700}} : records[i - 1]);
      const auto answer = unpacker.Take(std::span(message).first(writer.size()), cancellation_);
      if (!answer.ok()) return answer.error().message;
    }
    return "";
  }

  const std::filesystem::path home_ = std::filesystem::path(::testing::TempDir()) / "peer";
  Cancellation cancellation_;
};

TEST_F(PeerTest, OnlyAPlainNameIsTaken) {
  for (const std::string& name : std::vector<std::string>{
           "", ".", "..", "../outside/x", home_ / "outside/x", "a/b", std::string("..\0x", 4),
           std::string(256, 'x'), PassingDraftName(), LastingDraftName("x")}) {
    for (const Record::Kind kind : {kEnter, kFile, kLink, kFifo}) {
      EXPECT_THAT(Receive({{.kind = kind, .name = name, .text = "x"}}), HasSubstr("the name"));
    }
  }
  EXPECT_TRUE(std::filesystem::is_empty(home_ / "out"));
  EXPECT_TRUE(std::filesystem::is_empty(home_ / "outside"));
}

TEST_F(PeerTest, TheSendersOwnLinksAreNotFollowed) {
  EXPECT_EQ(Receive({{.kind = kLink, .name = "folder", .text = "../outside"},
                     {.kind = kEnter, .name = "folder", .attributes = {0700}},
                     {.kind = kFifo, .name = "fifo"},
                     {.kind = kLeave},
                     {.kind = kFile, .name = "file"},
                     {.kind = kLink, .name = "file", .text = "../outside/file"},
                     {.kind = kLeave},
                     {.kind = kAsk},
                     {.kind = kBegin},
                     {.kind = kDone, .digest = Checksum().digest()},
                     {.kind = kEnd}}),
            "");
  EXPECT_TRUE(std::filesystem::is_fifo(home_ / "out/folder/fifo"));
  EXPECT_TRUE(std::filesystem::is_regular_file(home_ / "out/file"));
  EXPECT_TRUE(std::filesystem::is_empty(home_ / "outside"));
}

TEST_F(PeerTest, OnlyTheDraftsOfACopyThatHasGoneAreSweptAway) {
  const std::filesystem::path draft = home_ / "out" / PassingDraftName();
  std::unique_ptr<OutputFolder> other = *OutputFolder::OpenTop(home_ / "out");
  std::ofstream(draft) << "text";
  EXPECT_EQ(Receive({}), "");
  EXPECT_TRUE(std::filesystem::exists(draft));
  other.reset();
  EXPECT_EQ(Receive({}), "");
  EXPECT_FALSE(std::filesystem::exists(draft));
}

TEST_F(PeerTest, ASenderIsHeldToTheRulesAndLimits) {
  const Record file{.kind = kFile, .name = "file"};
  const Record ask{.kind = kAsk};
  Records endless;
  for (size_t i = 0; i <= kMostBatches * kBatchEntries; ++i) {
    endless.insert(endless.end(), {file, ask});
  }
  for (const auto& [records, cause] : std::vector<std::pair<Records, std::string>>{
           {{{.kind = kLeave}, {.kind = kFifo, .name = "above"}}, "out of turn"},
           {{file, {.kind = kBegin}}, "out of turn"},
           {{file, ask, {.kind = kHole}}, "out of turn"},
           {{file, {.kind = kLeave}, ask, {.kind = kEnd}}, "out of turn"},
           {{file, ask, {.kind = kSame}}, "not here"},
           {{file, ask, {.kind = kBegin, .size = 1}}, "not here"},
           {{file, ask, {.kind = kBegin}, {.kind = kDone}}, "the checksum"},
           {{file, ask, {.kind = kBegin, .attributes = {04755}}}, "a mode"},
           {{{.kind = kData, .size = 1}}, "less data"},
           {{{.kind = kHole, .size = Piece::kMostHoleBytes + 1}}, "too large"},
           {Records(kBatchEntries + 1, file), "too many"},
           {endless, "too many"}}) {
    EXPECT_THAT(Receive(records), HasSubstr(cause));
    EXPECT_TRUE(std::filesystem::is_empty(home_ / "out")) << cause;
  }
}

TEST_F(PeerTest, AReceiverIsHeldToThemToo) {
  std::ofstream(home_ / "outside/file") << "text";
  std::vector<std::byte> message(1 << 20);
  const Marks one{4, {{}}};
  for (const Holding& holding :
       {Holding{1, true, one}, Holding{0, true, {}},
        Holding{0, false, {4, std::vector<Digest>(Marks::kMostDigests + 1)}}}) {
    Packer packer(*Walker::Open(home_ / "outside"), nullptr);
    ASSERT_TRUE(packer.TakeAnswer(EncodeAnswer({})).ok());
    EXPECT_FALSE(packer.TakeAnswer(EncodeAnswer({})).ok());
    ASSERT_GT(*packer.Fill(message, cancellation_), 0);
    EXPECT_EQ(packer.TakeAnswer(EncodeAnswer({.holdings = {holding}})).code(),
              Code::kProtocolError);
  }
}

}  // namespace
}  // namespace mprud::tool::folder
