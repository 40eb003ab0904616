#include "tools/program/folder/unpacker.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tools/program/file_error.h"

namespace mprud::tool::folder {
namespace {

constexpr size_t kSurveyBytes = size_t{256} << 10;

Error OutOfTurn() { return Breach("a record out of turn"); }

}  // namespace

Unpacker::Unpacker(std::unique_ptr<OutputFolder> top, bool syncs, Tally::Show show)
    : top_(std::move(top)), syncs_(syncs), tally_(std::move(show)), scratch_(kSurveyBytes) {}

Result<std::string> Unpacker::Take(std::span<const std::byte> message,
                                   const Cancellation& cancellation) {
  while (!message.empty()) {
    const Result<Record> record = TakeRecord(message);
    if (!record.ok()) return record.error();
    const bool asks = record->kind == Record::Kind::kAsk || record->kind == Record::Kind::kEnd;
    if (done_ || (asks && !message.empty())) return OutOfTurn();
    if (const Status status = OnRecord(*record, cancellation); !status.ok()) return status.error();
    if (asks) return EncodeAnswer(std::exchange(answer_, {}));
  }
  return std::string();
}

Status Unpacker::OnRecord(const Record& record, const Cancellation& cancellation) {
  using enum Record::Kind;
  switch (record.kind) {
    case kTop:
      if (std::exchange(has_top_, true)) return OutOfTurn();
      levels_.push_back({top_, record.attributes});
      return {};
    case kEnter:
    case kLeave:
    case kFile:
    case kLink:
    case kFifo:
      return OnEntry(record, cancellation);
    case kProblem:
      tally_.AddProblem("the sender says: " + record.text);
      return {};
    case kAsk:
      files_answered_ += std::exchange(batch_files_, 0);
      batch_entries_ = 0;
      return {};
    case kEnd:
      return OnEnd();
    default:
      return OnContents(record, cancellation);
  }
}

Status Unpacker::Weather(const Status& status, uint64_t* count) {
  if (status.ok() && count != nullptr) ++*count;
  if (status.ok() || status.code() == kDiskFailure) return status;
  const std::string& text = status.error().message;
  tally_.AddProblem(text);
  if (++own_problems_ <= kMostProblemsShown) {
    answer_.problems.push_back(text.substr(0, kMostProblemBytes));
  } else {
    ++answer_.problems_not_shown;
  }
  return {};
}

// No entry comes in the middle of a file, whose draft may have the one passing name.
Status Unpacker::OnEntry(const Record& record, const Cancellation& cancellation) {
  if (levels_.empty() || has_begun_) return OutOfTurn();
  if (record.is_heavy()) ++heavy_waiting_;
  if (++batch_entries_ > kBatchEntries || waiting_.size() >= kMostBatches * kBatchEntries ||
      heavy_waiting_ > kMostBatches * kBatchHeavyEntries) {
    return Breach("too many entries at a time");
  }
  const auto& [folder, attributes] = levels_.back();
  switch (record.kind) {
    case Record::Kind::kEnter:
      return OnEnter(record);
    case Record::Kind::kLeave:
      waiting_.push_back({folder, "", attributes, true});
      levels_.pop_back();
      return CloseFolders();
    case Record::Kind::kFile:
      waiting_.push_back({folder, record.name, record.attributes, record.is_heavy()});
      if (folder != nullptr) Survey(waiting_.back(), record.size, cancellation);
      ++batch_files_;
      return {};
    default:
      if (folder == nullptr) return {};
      return record.kind == Record::Kind::kLink
                 ? Weather(folder->MakeLink(record.name, record.text, record.attributes),
                           &tally_.links)
                 : Weather(folder->MakeFifo(record.name, record.attributes), &tally_.files);
  }
}

Status Unpacker::OnEnter(const Record& record) {
  if (levels_.size() > kMostDepth) return Breach("too deep a folder");
  const Folder parent = levels_.back().folder;
  levels_.push_back({nullptr, record.attributes});
  if (parent == nullptr) return {};
  Result<std::unique_ptr<OutputFolder>> inner = parent->Enter(record.name);
  if (!inner.ok()) return Weather(inner.error());
  levels_.back().folder = *std::move(inner);
  return {};
}

// A draft comes first, since it was begun because the file was not right.
void Unpacker::Survey(Waiting& file, uint64_t size, const Cancellation& cancellation) {
  struct stat found {};
  if (file.is_heavy) file.draft = file.folder->FindDraft(file.name);
  if (file.draft.valid()) {
    if (fstat(file.draft.get(), &found) != 0) return;
    const uint64_t length = std::min<uint64_t>(found.st_size, size);
    file.held = Held(file.draft.get(), length, Marks::kMostDigests, scratch_, cancellation);
    if (file.held.marks().digests.empty()) return;
    answer_.holdings.push_back({batch_files_, false, file.held.marks()});
    return;
  }
  const os::Descriptor complete =
      file.folder->FindComplete(file.name, size, file.attributes, found);
  if (!complete.valid()) return;
  const Held held(complete.get(), size, 1, scratch_, cancellation);
  if (held.marks().digests.empty()) return;
  file.complete = found;
  answer_.holdings.push_back({batch_files_, true, held.marks()});
}

Status Unpacker::OnContents(const Record& record, const Cancellation& cancellation) {
  using enum Record::Kind;
  const bool starts = record.kind == kSame || record.kind == kBegin;
  if (files_answered_ == 0 || (record.kind != kSkip && starts == has_begun_)) return OutOfTurn();
  Waiting& file = waiting_.front();
  Status status;
  if (record.kind == kSame) {
    if (!file.complete) return Breach("word to keep a file that is not here");
    status = Weather(file.folder->KeepComplete(file.name, *file.complete, record.attributes),
                     &tally_.files);
    tally_.resumed_bytes += file.complete->st_size;
    return status.ok() ? EndFile() : status;
  }
  if (record.kind == kBegin) {
    status = Begin(file, record);
    if (status.code() == Code::kProtocolError) return status;
  } else if (record.kind == kHole && cancellation.Pause(0) != 0) {
    return FileError("write", top_->PathOf(""), ECANCELED);
  } else if (record.kind == kData || record.kind == kHole) {
    status = Write(record);
  } else if (record.kind == kDone && draft_) {
    if (checksum_.digest() != record.digest) {
      draft_->Drop();
      return WrongChecksum(file.folder->PathOf(file.name), checksum_.digest(), record.digest);
    }
    status = draft_->Commit(file.attributes);
    if (status.ok()) ++tally_.files;
  }
  if (draft_ && (!status.ok() || record.kind == kSkip)) {
    draft_->Drop();
    draft_.reset();
  }
  status = Weather(status);
  return status.ok() && (record.kind == kDone || record.kind == kSkip) ? EndFile() : status;
}

Status Unpacker::Begin(Waiting& file, const Record& record) {
  const std::optional<Checksum> kept = file.held.ChecksumOfFirst(record.size);
  if (!kept) return Breach("word to keep bytes that are not here");
  checksum_ = *kept;
  has_begun_ = true;
  file.attributes = record.attributes;
  tally_.resumed_bytes += record.size;
  if (file.folder == nullptr) return {};
  draft_.emplace(*file.folder, file.name, record.has_holes, syncs_);
  return draft_->Open(std::move(file.draft), record.size, file.is_heavy);
}

Status Unpacker::Write(const Record& record) {
  const bool is_hole = record.kind == Record::Kind::kHole;
  (is_hole ? tally_.hole_bytes : tally_.data_bytes) += record.size;
  if (!draft_) return {};
  Status status = is_hole ? draft_->Skip(record.size) : draft_->Write(record.data);
  if (!status.ok()) return status;
  checksum_.Add(record.data);
  if (is_hole) checksum_.AddZeros(record.size);
  return {};
}

Status Unpacker::EndFile() {
  draft_.reset();
  has_begun_ = false;
  --files_answered_;
  if (waiting_.front().is_heavy) --heavy_waiting_;
  waiting_.pop_front();
  return CloseFolders();
}

// So the first that waits is always a file.
Status Unpacker::CloseFolders() {
  for (; !waiting_.empty() && waiting_.front().name.empty(); waiting_.pop_front()) {
    const Waiting& left = waiting_.front();
    --heavy_waiting_;
    if (left.folder == nullptr) continue;
    Status status = Weather(left.folder->Close(left.attributes), &tally_.folders);
    if (!status.ok()) return status;
  }
  return {};
}

Status Unpacker::OnEnd() {
  if (!has_top_ || !levels_.empty() || !waiting_.empty()) return OutOfTurn();
  Status status = syncs_ ? top_->Sync() : Status();
  done_ = status.ok();
  return status;
}

}  // namespace mprud::tool::folder
