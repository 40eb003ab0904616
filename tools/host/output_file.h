// A file that appears under its name only when it is complete.
//
// Until Commit() the bytes go to a file in the same folder that has no name, or where the file
// system cannot do that, a hidden one. Whatever has the name stays as it is, and nothing is left
// behind. A symbolic link is followed. A device or FIFO is never replaced, but written to directly.

#ifndef MPRUD_TOOLS_HOST_OUTPUT_FILE_H_
#define MPRUD_TOOLS_HOST_OUTPUT_FILE_H_

#include <sys/stat.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "backends/host/descriptor.h"
#include "core/base/result.h"
#include "tools/host/threads.h"

namespace mprud::tool {

class OutputFile {
 public:
  enum class Draft { kUnnamedIfPossible, kHidden };

  // Refuses what could not be written in the end. It does not wait for a FIFO's reader.
  static Result<std::unique_ptr<OutputFile>> Open(const std::string& name,
                                                  Draft draft = Draft::kUnnamedIfPossible);

  explicit OutputFile(std::string name);
  ~OutputFile();

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  Status Write(std::span<const std::byte> bytes, const Cancellation& cancellation);

  // Puts the bytes on the disk, and has Commit() do the same for the name.
  Status Sync(const Cancellation& cancellation);

  // The new file takes the permissions of the one that it replaces, and its owner if it may.
  Status Commit();

 private:
  Status OpenDraft(Draft draft, bool replaces);
  Status OpenStream();
  Status AwaitStream(const Cancellation& cancellation);
  Status InheritPermissions();
  Error Failure(int cause) const;
  std::string DescriptorPath() const;

  std::string name_;    // As the user wrote it.
  std::string target_;  // With links followed. Empty for a device or FIFO.
  std::string folder_;
  std::string hidden_;  // The draft's name, while it has one.
  host::Descriptor file_;
  bool is_fifo_ = false;
  bool synced_ = false;
};

// Whether two names lead to one file, or would once it is made.
bool IsSameFile(const std::string& one, const std::string& other);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_HOST_OUTPUT_FILE_H_
