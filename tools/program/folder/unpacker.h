// Turns the sender's messages into a tree. It trusts nothing in them, and holds no more than the
// limits of records.h allow.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_UNPACKER_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_UNPACKER_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "tools/program/folder/output_folder.h"
#include "tools/program/folder/records.h"
#include "tools/program/folder/tally.h"

namespace mprud::tool::folder {

class Unpacker {
 public:
  Unpacker(std::unique_ptr<OutputFolder> top, bool syncs, Tally::Show show);

  // The answer that comes unasked.
  std::string Greet() const { return EncodeAnswer({.output = top_->identity()}); }

  // Returns the answer, or nothing if none is due. After an error it takes no more.
  Result<std::string> Take(std::span<const std::byte> message, const Cancellation& cancellation);

  // kEnd has been dealt with.
  bool done() const { return done_; }
  const Tally& tally() const { return tally_; }

 private:
  // Null for a folder that could not be made, whose entries are dropped.
  using Folder = std::shared_ptr<OutputFolder>;

  struct Level {
    Folder folder;
    Attributes attributes;
  };

  // A file whose contents are yet to come, or a folder that is closed after the files before it.
  struct Waiting {
    Folder folder;
    std::string name;  // Empty for a folder.
    Attributes attributes;
    bool is_heavy = false;
    std::optional<struct stat> complete;
    os::Descriptor draft;
    Held held;  // Of the draft.
  };

  Status OnRecord(const Record& record, const Cancellation& cancellation);
  Status OnEntry(const Record& record, const Cancellation& cancellation);
  Status OnEnter(const Record& record);
  void Survey(Waiting& file, uint64_t size, const Cancellation& cancellation);
  Status OnContents(const Record& record, const Cancellation& cancellation);
  Status Begin(Waiting& file, const Record& record);
  Status Write(const Record& record);
  Status EndFile();
  Status CloseFolders();
  Status OnEnd();

  // Only a failure of the disk is returned. Another becomes a problem, and success is counted.
  Status Weather(const Status& status, uint64_t* count = nullptr);

  Checksum checksum_;
  Folder top_;
  bool syncs_;
  Tally tally_;
  std::vector<Level> levels_;
  std::deque<Waiting> waiting_;
  size_t heavy_waiting_ = 0;
  size_t batch_entries_ = 0;
  uint32_t batch_files_ = 0;
  size_t files_answered_ = 0;  // Of those that wait.
  Answer answer_;
  uint64_t own_problems_ = 0;
  std::optional<FolderDraft> draft_;  // Nothing if the file's bytes are being dropped.
  std::vector<std::byte> scratch_;
  bool has_begun_ = false;  // The first file that waits.
  bool has_top_ = false;
  bool done_ = false;
};

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_UNPACKER_H_
