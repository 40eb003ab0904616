// A file that appears under its name only when it is complete.
//
// Until Commit() the bytes go to a file in the same folder that has no name, or where the file
// system cannot do that, a hidden one. Whatever has the name stays as it is, and nothing is left
// behind but by LeaveDraft(). A symbolic link is followed. A device or FIFO is never replaced, but
// written to directly.

#ifndef MPRUD_TOOLS_PROGRAM_OUTPUT_FILE_H_
#define MPRUD_TOOLS_PROGRAM_OUTPUT_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/os/descriptor.h"
#include "core/base/result.h"
#include "tools/program/permissions.h"
#include "tools/program/threads.h"

namespace mprud::tool {

class OutputFile {
 public:
  enum class Draft { kUnnamedIfPossible, kHidden };

  // Refuses what could not be written in the end. It does not wait for a FIFO's reader.
  static Result<std::unique_ptr<OutputFile>> Open(const std::string& name,
                                                  Draft draft = Draft::kUnnamedIfPossible);

  // The same for a copy whose source is not yet known. There is no draft until Begin().
  static Result<std::unique_ptr<OutputFile>> Reserve(const std::string& name,
                                                     Draft draft = Draft::kUnnamedIfPossible);

  // The same for a name that a peer has chosen. It takes only a new name or a regular file's.
  static Result<std::unique_ptr<OutputFile>> ReserveEntry(const std::string& name);

  OutputFile(std::string name, Draft draft);
  ~OutputFile();

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // A new file gets the source's mode, less the umask. If the source has holes, so will this file,
  // wherever a page holds only zeros. A large source gets a lasting draft, which may hold bytes of
  // an earlier copy.
  Status Begin(mode_t source_mode, bool source_has_holes, uint64_t source_bytes = 0);

  // How many those are, and where to read them. If there are any, KeepFirst() must come next.
  uint64_t earlier_bytes() const { return earlier_bytes_; }
  int descriptor() const { return file_.get(); }
  Status KeepFirst(uint64_t bytes);

  // For a later copy to go on from. False if the draft is not a lasting one, or is empty.
  bool LeaveDraft();

  // Leaves it to the system when the bytes reach the disk.
  void NeverSync() { syncs_ = false; }

  const std::string& name() const { return name_; }

  Status Write(std::span<const std::byte> bytes, const Cancellation& cancellation);

  // Only if makes_holes().
  Status Skip(uint64_t bytes);
  bool makes_holes() const { return makes_holes_; }

  // Puts the bytes on the disk, and has Commit() do the same for the name.
  Status Sync(const Cancellation& cancellation);

  // The new file inherits the permissions of the one that it replaces.
  Status Commit();

 private:
  Status OpenDraft();
  Status MakeDraftLast(uint64_t source_bytes);
  std::string LastingPath() const;
  Status DropDraft();
  Status OpenStream();
  Status AwaitStream(const Cancellation& cancellation);
  Status WriteAll(std::span<const std::byte> bytes, const Cancellation& cancellation);
  Status PrepareToReplace();
  Status SyncFolder() const;
  Error Failure(int cause) const;
  std::string DescriptorPath() const;

  std::string name_;    // As the user wrote it.
  std::string target_;  // With links followed. Empty for a device or FIFO.
  std::string folder_;
  std::string hidden_;  // The draft's name, while it has one.
  os::Descriptor file_;
  Draft draft_;
  mode_t source_mode_ = kPlainMode;
  uint64_t length_ = 0;
  uint64_t earlier_bytes_ = 0;
  std::optional<mode_t> new_mode_;  // Only of a lasting draft, which is private until the end.
  bool follows_links_ = true;
  bool syncs_ = true;
  bool makes_holes_ = false;
  bool is_fifo_ = false;
  bool synced_ = false;
};

// Whether two names lead to one file, or would once it is made.
bool IsSameFile(const std::string& one, const std::string& other);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_OUTPUT_FILE_H_
