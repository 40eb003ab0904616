#include "tools/program/folder/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "core/text/text.h"
#include "tools/program/draft.h"
#include "tools/setup/codec.h"

namespace mprud::tool {

template <typename Codec>
void Fields(Codec& codec, Digest& digest) {
  codec(digest.high, digest.low);
}

namespace folder {

template <typename Codec>
void Fields(Codec& codec, Attributes& own) {
  codec(own.mode, own.user, own.group, own.seconds, own.nanoseconds);
}

template <typename Codec>
void Fields(Codec& codec, Holding& holding) {
  codec(holding.file, holding.is_complete, holding.marks.length, holding.marks.digests);
}

template <typename Codec>
void Fields(Codec& codec, Answer& answer) {
  codec(answer.output, answer.holdings, answer.problems, answer.problems_not_shown);
}

namespace {

// A record begins with the length of its fields.
using RecordLength = uint16_t;
constexpr size_t kDataHeadBytes = sizeof(RecordLength) + sizeof(Record::Kind) + sizeof(uint64_t);

template <typename Codec, typename AnyRecord>
void RecordFields(Codec& codec, AnyRecord& record) {
  codec(record.kind);
  switch (record.kind) {
    case Record::Kind::kTop:
    case Record::Kind::kSame:
      return codec(record.attributes);
    case Record::Kind::kEnter:
    case Record::Kind::kFifo:
      return codec(record.name, record.attributes);
    case Record::Kind::kFile:
      return codec(record.name, record.attributes, record.size);
    case Record::Kind::kLink:
      return codec(record.name, record.attributes, record.text);
    case Record::Kind::kProblem:
      return codec(record.text);
    case Record::Kind::kBegin:
      return codec(record.attributes, record.has_holes, record.size);
    case Record::Kind::kData:
    case Record::Kind::kHole:
      return codec(record.size);
    case Record::Kind::kDone:
      return codec(record.digest);
    default:
      return;
  }
}

bool IsSoundProblem(const std::string& text) {
  return !text.empty() && text.size() <= kMostProblemBytes;
}

Status CheckRecord(const Record& record) {
  using enum Record::Kind;
  const Record::Kind kind = record.kind;
  if (kind > kEnd) return Breach("a record of an unknown kind");
  const bool has_name = kind == kEnter || kind == kFile || kind == kLink || kind == kFifo;
  if (has_name && !IsPlainName(record.name)) {
    return Breach(fmt::format("the name {}, which no entry may have", Quote(record.name)));
  }
  const uint32_t bits =
      kind == kTop || kind == kEnter ? Attributes::kFolderBits : Attributes::kFileBits;
  if ((record.attributes.mode & ~bits) != 0) return Breach("a mode that is not allowed");
  if (record.attributes.nanoseconds >= 1'000'000'000) return Breach("a time that does not exist");
  if (kind == kLink && (record.text.empty() || record.text.size() > kMostTextBytes ||
                        record.text.find('\0') != std::string::npos)) {
    return Breach("a target that no link may have");
  }
  if (kind == kProblem && !IsSoundProblem(record.text)) return Breach("an error of a wrong length");
  if (record.size > (kind == kHole ? Piece::kMostHoleBytes : INT64_MAX)) {
    return Breach("too large a size");
  }
  return {};
}

}  // namespace

Attributes Attributes::Of(const struct stat& found) {
  return {found.st_mode & (S_ISDIR(found.st_mode) ? kFolderBits : kFileBits), found.st_uid,
          found.st_gid, found.st_mtim.tv_sec, static_cast<uint32_t>(found.st_mtim.tv_nsec)};
}

bool Record::is_heavy() const {
  return kind == Kind::kLeave || (kind == Kind::kFile && IsResumable(size));
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() <= kMostNameBytes && name != "." && name != ".." &&
         name.find('/') == std::string_view::npos && name.find('\0') == std::string_view::npos &&
         !IsPassingDraftName(name) && !IsLastingDraftName(name);
}

Digest IdentityOf(const struct stat& found) {
  // Without the kernel's name for this boot, no other process is taken to be on this host.
  static const std::string boot = [] {
    std::string line;
    std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), line);
    return line.empty() ? PassingDraftName() : line;
  }();
  const std::string text = fmt::format("{} {} {}", boot, found.st_dev, found.st_ino);
  Checksum checksum;
  checksum.Add(std::as_bytes(std::span(text)));
  return checksum.digest();
}

Error Breach(std::string_view what) {
  return {Code::kProtocolError,
          fmt::format("the peer sent {}; run the same mprud on both sides", what)};
}

void RecordWriter::Put(const Record& record) {
  setup::Writer writer;
  RecordFields(writer, record);
  const std::string fields = writer.Finish();
  const auto length = static_cast<RecordLength>(fields.size());
  std::memcpy(&message_[size_], &length, sizeof(length));
  std::memcpy(&message_[size_ + sizeof(length)], fields.data(), length);
  size_ += sizeof(length) + length;
}

std::span<std::byte> RecordWriter::DataRoom() const {
  return message_.subspan(size_ + kDataHeadBytes, room() - kDataHeadBytes - 2 * kMostRecordBytes);
}

void RecordWriter::PutData(size_t bytes) {
  Put({.kind = Record::Kind::kData, .size = bytes});
  size_ += bytes;
}

Result<Record> TakeRecord(std::span<const std::byte>& message) {
  RecordLength length = 0;
  if (message.size() < sizeof(length)) return Breach("a part of a record");
  std::memcpy(&length, message.data(), sizeof(length));
  message = message.subspan(sizeof(length));
  if (length > std::min(message.size(), kMostRecordBytes)) return Breach("too long a record");
  setup::Reader reader({reinterpret_cast<const char*>(message.data()), length});
  message = message.subspan(length);
  Record record;
  RecordFields(reader, record);
  if (!reader.Finish()) return Breach("a record of a wrong length");
  if (const Status status = CheckRecord(record); !status.ok()) return status.error();
  if (record.kind == Record::Kind::kData) {
    if (record.size > message.size()) return Breach("less data than it announced");
    record.data = message.first(record.size);
    message = message.subspan(record.size);
  }
  return record;
}

Result<Answer> DecodeAnswer(std::string_view bytes) {
  if (bytes.size() > kMostAnswerBytes) return Breach("too long an answer");
  Answer answer;
  setup::Reader reader(bytes);
  reader(answer);
  const auto is_sound = [](const Holding& holding) {
    const size_t count = holding.marks.digests.size();
    return count > 0 && count <= (holding.is_complete ? 1 : Marks::kMostDigests);
  };
  if (!reader.Finish() || answer.holdings.size() > kBatchEntries ||
      answer.problems.size() > kMostProblemsShown || answer.problems_not_shown > UINT32_MAX ||
      !std::ranges::all_of(answer.holdings, is_sound) ||
      !std::ranges::all_of(answer.problems, IsSoundProblem)) {
    return Breach("an answer beyond the limits");
  }
  return answer;
}

std::string EncodeAnswer(const Answer& answer) {
  setup::Writer writer;
  writer(answer);
  return writer.Finish();
}

}  // namespace folder
}  // namespace mprud::tool
