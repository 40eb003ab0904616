// One folder of the output, and all that a copy does to the disk.
//
// Nothing outside the output can be reached from here. Every call takes one plain name in a folder
// that is held open, and follows no link. A file that was there is never written to, since it may
// have another name elsewhere: a draft takes its place.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_OUTPUT_FOLDER_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_OUTPUT_FOLDER_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/os/descriptor.h"
#include "core/base/result.h"
#include "tools/program/folder/records.h"

namespace mprud::tool::folder {

// An error with this code is the whole disk's, and not one entry's.
inline constexpr Code kDiskFailure = Code::kExhausted;

class OutputFolder {
 public:
  // Makes it if need be. This name is the user's, so a link is followed. An inbox is for many
  // copies, and none of them sets its attributes.
  static Result<std::unique_ptr<OutputFolder>> OpenTop(const std::string& name,
                                                       bool is_inbox = false);

  OutputFolder(os::Descriptor descriptor, std::string path, std::string passing_name);

  // Makes it if need be, in place of anything else of that name.
  Result<std::unique_ptr<OutputFolder>> Enter(const std::string& name);

  // For when nothing more is to be put in it.
  Status Close(const Attributes& attributes);

  Status MakeLink(const std::string& name, const std::string& target, const Attributes& attributes);
  Status MakeFifo(const std::string& name, const Attributes& attributes);

  // A file that could stay if its bytes are right: one of this size, which either has no other
  // name or has these attributes. Not valid if there is none.
  os::Descriptor FindComplete(const std::string& name, uint64_t size, const Attributes& attributes,
                              struct stat& found) const;

  // Gives it the attributes, unless it has changed since it was `found`.
  Status KeepComplete(const std::string& name, const struct stat& found,
                      const Attributes& attributes);

  // Of a file of that name. Not valid if there is none.
  os::Descriptor FindDraft(const std::string& name) const;

  // Puts its whole file system on the disk.
  Status Sync() const;

  const Digest& identity() const { return identity_; }
  std::string PathOf(const std::string& name) const;

 private:
  friend class FolderDraft;

  int descriptor() const { return descriptor_.get(); }
  Status TakeOver();
  bool HasAnotherWriter();
  Status Place(const std::string& draft, const std::string& name);
  Status Apply(int file, const std::string& name, const Attributes& attributes) const;
  Error Failure(const char* verb, const std::string& name, int cause) const;

  os::Descriptor descriptor_;
  std::string path_;          // For messages.
  std::string passing_name_;  // One is enough, since drafts are written one at a time.
  Digest identity_{};         // Only of the top.
  bool is_new_ = true;
  bool has_lasting_drafts_ = false;
  bool keeps_attributes_ = false;
};

// A file that is being written. If it is destroyed before Commit() or Drop(), a lasting one stays.
class FolderDraft {
 public:
  FolderDraft(OutputFolder& folder, std::string name, bool has_holes, bool writes_behind);
  ~FolderDraft();

  FolderDraft(const FolderDraft&) = delete;
  FolderDraft& operator=(const FolderDraft&) = delete;

  // Goes on from the first `kept` bytes of an earlier draft, if that is valid.
  Status Open(os::Descriptor earlier, uint64_t kept, bool lasts);

  Status Write(std::span<const std::byte> bytes);
  Status Skip(uint64_t bytes);
  Status Commit(const Attributes& attributes);
  void Drop();

 private:
  Status Failure(int cause) const { return folder_.Failure("write", name_, cause); }

  OutputFolder& folder_;
  std::string name_;
  std::string hidden_;  // While it has that name.
  os::Descriptor file_;
  uint64_t length_ = 0;
  bool has_holes_;
  bool writes_behind_;
  bool lasts_ = false;
};

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_OUTPUT_FOLDER_H_
