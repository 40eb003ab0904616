// Both ends of a folder's copy, in a scratch folder. An input is a receiver's answers for a real
// sender, or a sender's messages for a real receiver: raw bytes, or records from a few choices.
//
// The output holds links to what lies beside it. That must not change, and errors must be plain.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "tests/fuzz/input.h"
#include "tests/fuzz/scratch.h"
#include "tools/program/draft.h"
#include "tools/program/folder/packer.h"
#include "tools/program/folder/unpacker.h"

namespace mprud::fuzz {
namespace {

namespace fs = std::filesystem;
namespace folder = tool::folder;
using Kind = folder::Record::Kind;

constexpr uint64_t kLargeBytes = 1'100'000;

// It is deep, so that even a receiver that did climb out would stay in it.
class Place {
 public:
  Place() {
    home = scratch_.path() / "a/a/a/a/a/a/a/a";
    fs::create_directories(home / "outside");
    std::ofstream(home / "outside/file") << "text";
    std::ofstream(home / "outside/large") << "text";
    fs::resize_file(home / "outside/large", kLargeBytes);
  }

  std::string DescribeOutside() const {
    std::string text;
    for (const char* name : {".", "outside", "outside/file", "outside/large"}) {
      struct stat found {};
      Require(lstat((home / name).c_str(), &found) == 0, "it has gone", name);
      text += fmt::format("{:o} {} {} {}.{}\n", found.st_mode, found.st_uid, found.st_size,
                          found.st_mtim.tv_sec, found.st_mtim.tv_nsec);
    }
    return text;
  }

  fs::path home;

 private:
  Scratch scratch_;
};

folder::Record DrawRecord(Input& input, tool::Checksum& checksum) {
  folder::Record record{.kind = static_cast<Kind>(input.Below(static_cast<int>(Kind::kEnd) + 1))};
  record.name = input.OneOf<const char*>(
      {"new", "own", "hard", "soft", "folder", "large", "file", "..", "../outside", "folder/file"});
  record.text = input.OneOf<const char*>({"../outside", "../outside/file", "..", "new", "\x1b"});
  record.attributes = {input.OneOf<uint32_t>({0755, 0644, 0, 01777}), input.Below(2), 0, 1, 0};
  record.size = input.OneOf<uint64_t>({0, 4, 2, 5000, kLargeBytes});
  record.has_holes = input.Flag();
  if (record.kind == Kind::kBegin) checksum = {};
  if (record.kind == Kind::kData) record.size %= 8192;
  if (record.kind == Kind::kData || record.kind == Kind::kHole) checksum.AddZeros(record.size);
  record.digest = checksum.digest();
  return record;
}

void FeedReceiver(Input& input, const Place& place, const tool::Cancellation& cancellation) {
  const fs::path out = place.home / "out";
  RemoveAll(out);
  fs::create_directory(out);
  fs::create_symlink("../outside", out / "folder");
  fs::create_symlink("../outside/file", out / "soft");
  fs::create_symlink("../outside/file", out / tool::LastingDraftName("new"));
  fs::create_hard_link(place.home / "outside/file", out / "hard");
  std::ofstream(out / "own") << "text";
  std::ofstream(out / tool::LastingDraftName("large")) << "text";
  fs::permissions(out / tool::LastingDraftName("large"), fs::perms{0600});
  const std::string before = place.DescribeOutside();

  folder::Unpacker unpacker(*folder::OutputFolder::OpenTop(out), false, RequirePlain);
  tool::Checksum checksum;
  for (bool is_sound = true; is_sound && !input.empty();) {
    std::vector<std::byte> message(16384);
    if (input.Below(8) == 7) {
      const auto raw = std::as_bytes(std::span(input.Take(input.Below(256))));
      message = {raw.begin(), raw.end()};
    } else {
      const folder::Record record = DrawRecord(input, checksum);
      folder::RecordWriter writer(message);
      writer.Put(record);
      message.resize(writer.size() + (record.kind == Kind::kData ? record.size : 0));
    }
    const Result<std::string> answer = unpacker.Take(message, cancellation);
    is_sound = answer.ok();
    if (!is_sound) RequirePlain(answer.error().message);
    Require(!is_sound || answer->empty() || folder::DecodeAnswer(*answer).ok(), "a bad answer");
  }
  Require(place.DescribeOutside() == before, "it has reached outside", place.DescribeOutside());
}

std::string DrawAnswer(Input& input) {
  if (input.Flag()) return std::string(input.Take(input.Below(1024)));
  folder::Answer answer;
  while (input.Flag()) {
    const auto length = input.OneOf<uint64_t>({0, 4, kLargeBytes, kLargeBytes + 1, UINT64_MAX});
    tool::Checksum checksum;
    if (input.Flag()) checksum.Add(std::as_bytes(std::span("text", 4)));
    if (length == kLargeBytes) checksum.AddZeros(length - 4);
    answer.holdings.push_back(
        {input.Below(3), input.Flag(), {length, std::vector(input.Below(34), checksum.digest())}});
  }
  while (input.Flag()) answer.problems.emplace_back(input.Take(input.Below(8)));
  return EncodeAnswer(answer);
}

void FeedSender(Input& input, const Place& place, const tool::Cancellation& cancellation) {
  static std::vector<std::byte> message(size_t{1} << 20);
  folder::Packer packer(*folder::Walker::Open(place.home / "outside"), RequirePlain);
  while (!input.empty()) {
    if (const Status status = packer.TakeAnswer(DrawAnswer(input)); !status.ok()) {
      return RequirePlain(status.error().message);
    }
    while (const size_t size = *packer.Fill(message, cancellation)) {
      for (std::span<const std::byte> rest(message.data(), size); !rest.empty();) {
        Require(folder::TakeRecord(rest).ok(), "it has sent a bad record");
      }
    }
  }
}

}  // namespace

bool Try(std::string_view bytes) {
  static const Place place;
  static const tool::Cancellation cancellation;
  Input input(bytes);
  (input.Flag() ? FeedSender : FeedReceiver)(input, place, cancellation);
  return true;
}

}  // namespace mprud::fuzz
