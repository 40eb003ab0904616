#include "tools/program/folder/packer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "tools/program/file_error.h"

namespace mprud::tool::folder {
namespace {

// Such a file is read in one go.
constexpr size_t kSmallBytes = size_t{256} << 10;

// For any one step: a small file and its records.
constexpr size_t kStepBytes = kSmallBytes + 4 * kMostRecordBytes;

// Checksumming more would keep the receiver waiting, though the message is far from full.
constexpr uint64_t kMostHoleBytesInMessage = uint64_t{256} << 20;

}  // namespace

Packer::Packer(Walker walker, Tally::Show show)
    : walker_(std::move(walker)), tally_(std::move(show)), scratch_(kSmallBytes + 1) {}

Status Packer::TakeAnswer(std::string_view bytes) {
  Result<Answer> answer = DecodeAnswer(bytes);
  if (!answer.ok()) return answer.error();
  for (const std::string& problem : answer->problems) {
    tally_.AddProblem("the receiver says: " + problem);
  }
  tally_.problems += answer->problems_not_shown;
  if (!std::exchange(greeted_, true)) {
    walker_.Avoid(answer->output);
  } else if (answered_ < batches_.size()) {
    std::deque<File>& files = batches_[answered_++].files;
    for (Holding& holding : answer->holdings) {
      if (holding.file >= files.size()) return Breach("an answer about a file that is not listed");
      File& file = files[holding.file];
      file.holding = std::move(holding);
    }
  } else if (!ended_ || std::exchange(done_, true)) {
    return Breach("an answer that was not asked for");
  }
  return {};
}

Result<size_t> Packer::Fill(std::span<std::byte> message, const Cancellation& cancellation) {
  RecordWriter out(message);
  const uint64_t most_hole_bytes = tally_.hole_bytes + kMostHoleBytesInMessage;
  while (greeted_ && !ended_ && out.room() >= kStepBytes && tally_.hole_bytes < most_hole_bytes) {
    Status status;
    if (reading_ != nullptr) {
      status = ContinueLarge(out, cancellation);
    } else if (!walker_.done() && batches_.size() < kMostBatches) {
      if (List(out)) break;
    } else if (batches_.empty()) {
      out.Put({.kind = Record::Kind::kEnd});
      ended_ = true;
    } else if (answered_ == 0) {
      break;
    } else if (std::deque<File>& files = batches_.front().files; !files.empty()) {
      status = StartFile(files.front(), out, cancellation);
      files.pop_front();
    } else {
      batches_.pop_front();
      --answered_;
    }
    if (status.ok()) continue;
    if (cancellation.Pause(0) != 0) return status.error();
    reading_.reset();
    PutProblem(status.error().message, out);
    out.Put({.kind = Record::Kind::kSkip});
  }
  return out.size();
}

bool Packer::List(RecordWriter& out) {
  if (!listing_) listing_ = Batch{};
  Record record = walker_.Next();
  if (record.kind == Record::Kind::kProblem) {
    PutProblem(record.text, out);
  } else {
    out.Put(record);
  }
  if (record.kind == Record::Kind::kLeave) ++tally_.folders;
  if (record.kind == Record::Kind::kLink) ++tally_.links;
  if (record.kind == Record::Kind::kFifo) ++tally_.files;
  if (record.kind == Record::Kind::kFile) {
    listing_->files.push_back({walker_.folder(), std::move(record.name)});
  }
  if (record.is_heavy()) ++listing_->heavy_entries;
  if (++listing_->entries < kBatchEntries && listing_->heavy_entries < kBatchHeavyEntries &&
      !walker_.done()) {
    return false;
  }
  out.Put({.kind = Record::Kind::kAsk});
  batches_.push_back(*std::exchange(listing_, std::nullopt));
  return true;
}

void Packer::PutProblem(const std::string& text, RecordWriter& out) {
  tally_.AddProblem(text);
  out.Put({.kind = Record::Kind::kProblem, .text = text.substr(0, kMostProblemBytes)});
}

void Packer::PutSame(const struct stat& found, RecordWriter& out) {
  out.Put({.kind = Record::Kind::kSame, .attributes = Attributes::Of(found)});
  ++tally_.files;
  tally_.resumed_bytes += found.st_size;
}

// The file goes as it is now, which need not be as it was listed.
Status Packer::StartFile(const File& file, RecordWriter& out, const Cancellation& cancellation) {
  os::Descriptor opened(openat(file.folder->descriptor.get(), file.name.c_str(),
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat found {};
  if (!opened.valid() || fstat(opened.get(), &found) != 0) {
    const int cause = errno;
    return FileError("read", ShownPath(file.folder->path, file.name), cause);
  }
  if (!S_ISREG(found.st_mode)) {
    return ChangedError(ShownPath(file.folder->path, file.name), "it is no longer a file");
  }
  if (std::cmp_less_equal(found.st_size, kSmallBytes)) {
    return PackSmall(file, opened.get(), found, out);
  }
  return StartLarge(file, std::move(opened), found, out, cancellation);
}

Status Packer::PackSmall(const File& file, int descriptor, const struct stat& found,
                         RecordWriter& out) {
  const auto path = [&file] { return ShownPath(file.folder->path, file.name); };
  size_t size = 0;
  ssize_t count = 0;
  // A file of the kernel's is not of the size that it claims.
  do {
    count = read(descriptor, &scratch_[size], scratch_.size() - size);
    if (count > 0) size += count;
  } while (count > 0 && size <= kSmallBytes && std::cmp_not_equal(size, found.st_size));
  struct stat after {};
  if (count < 0 || fstat(descriptor, &after) != 0) {
    const int cause = errno;
    return FileError("read", path(), cause);
  }
  if (size > kSmallBytes || after.st_size != found.st_size ||
      !IsSameTime(after.st_mtim, found.st_mtim)) {
    return ChangedError(path(), "it has a new size or modification time");
  }
  Checksum checksum;
  checksum.Add(std::span(scratch_).first(size));
  const Digest digest = checksum.digest();
  const Marks& marks = file.holding.marks;
  if (file.holding.is_complete && marks.length == size && marks.digests[0] == digest) {
    PutSame(found, out);
    return {};
  }
  out.Put({.kind = Record::Kind::kBegin, .attributes = Attributes::Of(found)});
  std::memcpy(out.DataRoom().data(), scratch_.data(), size);
  out.PutData(size);
  out.Put({.kind = Record::Kind::kDone, .digest = digest});
  ++tally_.files;
  tally_.data_bytes += size;
  return {};
}

Status Packer::StartLarge(const File& file, os::Descriptor descriptor, const struct stat& found,
                          RecordWriter& out, const Cancellation& cancellation) {
  Result<InputFile> input =
      InputFile::Adopt(std::move(descriptor), found, ShownPath(file.folder->path, file.name));
  if (!input.ok()) return input.error();
  const Holding& holding = file.holding;
  Checksum checksum;
  Result<uint64_t> kept = uint64_t{0};
  if (!holding.is_complete || holding.marks.length == input->size()) {
    kept = MatchMarks(*input, holding.marks, checksum, scratch_, cancellation);
  }
  if (!kept.ok()) return kept.error();
  if (holding.is_complete && *kept > 0) {
    Status status = Recheck(*input, checksum.digest(), scratch_, cancellation);
    if (status.ok()) PutSame(found, out);
    return status;
  }
  input->SkipHoles();
  out.Put({.kind = Record::Kind::kBegin,
           .attributes = Attributes::Of(found),
           .size = *kept,
           .has_holes = input->has_holes()});
  tally_.resumed_bytes += *kept;
  reading_ = std::make_unique<Reading>(Reading{checksum, *std::move(input)});
  return {};
}

Status Packer::ContinueLarge(RecordWriter& out, const Cancellation& cancellation) {
  auto& [checksum, input] = *reading_;
  const std::span room = out.DataRoom();
  const Result<Piece> piece = input.Read(room, cancellation);
  if (!piece.ok()) return piece.error();
  checksum.Add(room.first(piece->data_bytes));
  checksum.AddZeros(piece->hole_bytes);
  if (piece->data_bytes > 0) out.PutData(piece->data_bytes);
  if (piece->hole_bytes > 0) out.Put({.kind = Record::Kind::kHole, .size = piece->hole_bytes});
  tally_.data_bytes += piece->data_bytes;
  tally_.hole_bytes += piece->hole_bytes;
  if (!piece->is_last) return {};
  const Digest digest = checksum.digest();
  if (Status status = Recheck(input, digest, scratch_, cancellation); !status.ok()) return status;
  out.Put({.kind = Record::Kind::kDone, .digest = digest});
  ++tally_.files;
  reading_.reset();
  return {};
}

}  // namespace mprud::tool::folder
