// Lists a tree, depth first and by name. It follows no link below the top.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_WALKER_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_WALKER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/os/descriptor.h"
#include "core/base/result.h"
#include "tools/program/folder/records.h"

namespace mprud::tool::folder {

// Adds the names in an open folder, without "." and "..". Returns an errno, or zero.
int ReadNames(int folder, std::vector<std::string>& names);

struct SourceFolder {
  os::Descriptor descriptor;
  std::string path;  // For messages.
};

class Walker {
 public:
  static Result<Walker> Open(const std::string& name);

  // A folder that is not to be entered, since the copy is being written there.
  void Avoid(const Digest& identity) { output_ = identity; }

  // A record of the listing, or a kProblem. Only until done().
  Record Next();
  bool done() const { return levels_.empty(); }

  // Where the kFile that came last is.
  const std::shared_ptr<SourceFolder>& folder() const { return levels_.back().folder; }

 private:
  struct Level {
    std::shared_ptr<SourceFolder> folder;
    std::vector<std::string> names;  // Those yet to come, the next at the back.
  };

  Walker() = default;

  Result<Attributes> Descend(int parent, const std::string& name, int flags, std::string path);
  Result<Record> Describe(const std::string& name);

  std::vector<Level> levels_;
  std::optional<Attributes> top_;  // Until it has been listed.
  Digest output_{};
};

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_WALKER_H_
