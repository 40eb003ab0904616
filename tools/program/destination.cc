#include "tools/program/destination.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/text/text.h"
#include "tools/program/file_error.h"
#include "tools/program/folder/records.h"

namespace mprud::tool {

bool IsFolder(const std::string& name) {
  struct stat found {};
  return stat(name.c_str(), &found) == 0 && S_ISDIR(found.st_mode);
}

Result<Destination> Destination::Open(const std::string& name) {
  if (name == "-" || IsSameFile(name, "/dev/stdout")) {
    return Error{Code::kInvalidArgument,
                 fmt::format("--output '{}' is standard output, where the result is printed; "
                             "name a file, a FIFO or >(COMMAND)",
                             name)};
  }
  Destination destination(name);
  struct stat found {};
  const bool exists = stat(name.c_str(), &found) == 0;
  if (!exists && errno != ENOENT) return FileError("write", name, errno);
  if (exists && S_ISDIR(found.st_mode)) {
    // The copy of a read-only folder is one too, and its owner may copy to it again.
    const bool is_usable = faccessat(AT_FDCWD, name.c_str(), W_OK | X_OK, AT_EACCESS) == 0 ||
                           (errno == EACCES && found.st_uid == geteuid());
    if (!is_usable) return FileError("write in", name, errno);
    return destination;
  }
  // Where a file can be made, so can a folder.
  auto file = OutputFile::Reserve(name.substr(0, name.find_last_not_of('/') + 1));
  if (!file.ok()) return file.error();
  if (exists && !S_ISREG(found.st_mode)) destination.stream_ = *std::move(file);
  return destination;
}

bool Destination::IsForEntries() const { return name_.ends_with('/') || IsFolder(name_); }

Status Destination::Vet(const CopyRequest& request) const {
  const auto refuse = [this](const std::string& why) {
    return Error{Code::kRejected, fmt::format("the output '{}' is {}", name_, why)};
  };
  if (request.source == CopyRequest::Source::kFolder) {
    if (IsFolder(name_) || access(name_.c_str(), F_OK) != 0) return {};
    return refuse("no folder, and the source is one; listen with a folder or a new name");
  }
  if (!IsForEntries() || folder::IsPlainName(request.name)) return {};
  if (request.name.empty()) {
    return refuse("a folder, and a stream has no name to take in it; listen with a file");
  }
  return refuse(fmt::format("a folder, in which no file may be named {}", Quote(request.name)));
}

Result<std::unique_ptr<OutputFile>> Destination::TakeFile(const CopyRequest& request) {
  if (stream_ != nullptr) return std::move(stream_);
  if (!IsForEntries()) return OutputFile::Reserve(name_);
  // It may have become a folder since.
  if (const Status status = Vet(request); !status.ok()) return status.error();
  if (mkdir(name_.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) {
    return FileError("make the folder", name_, errno);
  }
  return OutputFile::ReserveEntry(name_ + (name_.ends_with('/') ? "" : "/") + request.name);
}

}  // namespace mprud::tool
