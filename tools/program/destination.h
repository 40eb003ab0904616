// What a listener's --output is to each sender: a file, a folder's copy, or a folder for a file.

#ifndef MPRUD_TOOLS_PROGRAM_DESTINATION_H_
#define MPRUD_TOOLS_PROGRAM_DESTINATION_H_

#include <memory>
#include <string>
#include <utility>

#include "core/base/result.h"
#include "tools/program/output_file.h"
#include "tools/program/request.h"

namespace mprud::tool {

class Destination {
 public:
  // Refuses what no sender could be copied to. It makes nothing.
  static Result<Destination> Open(const std::string& name);

  // Whether this sender's source can go there.
  Status Vet(const CopyRequest& request) const;

  // For a file or stream that has been vetted. Nothing is begun.
  Result<std::unique_ptr<OutputFile>> TakeFile(const CopyRequest& request);

 private:
  explicit Destination(std::string name) : name_(std::move(name)) {}

  bool IsForEntries() const;

  std::string name_;
  std::unique_ptr<OutputFile> stream_;  // A FIFO's reader would take a close for the end.
};

// It follows links.
bool IsFolder(const std::string& name);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DESTINATION_H_
