// Turns a tree into the sender's messages.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_PACKER_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_PACKER_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "tools/program/folder/records.h"
#include "tools/program/folder/tally.h"
#include "tools/program/folder/walker.h"

namespace mprud::tool::folder {

class Packer {
 public:
  Packer(Walker walker, Tally::Show show);

  // Returns how much of `message` it has filled: nothing while it lacks an answer, and after kEnd.
  // The buffer must have at least 512 KiB.
  Result<size_t> Fill(std::span<std::byte> message, const Cancellation& cancellation);

  Status TakeAnswer(std::string_view bytes);

  // The receiver has answered kEnd.
  bool done() const { return done_; }
  const Tally& tally() const { return tally_; }

 private:
  struct File {
    std::shared_ptr<SourceFolder> folder;
    std::string name;
    Holding holding;
  };

  struct Batch {
    std::deque<File> files;
    size_t entries = 0;
    size_t heavy_entries = 0;
  };

  // Of a file that takes more than one reading.
  struct Reading {
    Checksum checksum;
    InputFile input;
  };

  // True once the batch is whole.
  bool List(RecordWriter& out);
  Status StartFile(const File& file, RecordWriter& out, const Cancellation& cancellation);
  Status PackSmall(const File& file, int descriptor, const struct stat& found, RecordWriter& out);
  Status StartLarge(const File& file, os::Descriptor descriptor, const struct stat& found,
                    RecordWriter& out, const Cancellation& cancellation);
  Status ContinueLarge(RecordWriter& out, const Cancellation& cancellation);
  void PutSame(const struct stat& found, RecordWriter& out);
  void PutProblem(const std::string& text, RecordWriter& out);

  Walker walker_;
  Tally tally_;
  std::optional<Batch> listing_;
  std::deque<Batch> batches_;
  size_t answered_ = 0;  // Of those.
  std::unique_ptr<Reading> reading_;
  std::vector<std::byte> scratch_;
  bool greeted_ = false;
  bool ended_ = false;
  bool done_ = false;
};

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_PACKER_H_
