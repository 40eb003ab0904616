#include "tools/program/folder/walker.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <utility>

#include "tools/program/file_error.h"
#include "tools/program/folder/tally.h"

namespace mprud::tool::folder {

int ReadNames(int folder, std::vector<std::string>& names) {
  const int copy = fcntl(folder, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return errno;
  DIR* const stream = fdopendir(copy);
  if (stream == nullptr) {
    const int cause = errno;
    close(copy);
    return cause;
  }
  for (errno = 0; const dirent* entry = readdir(stream); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  const int cause = errno;
  closedir(stream);
  return cause;
}

Result<Walker> Walker::Open(const std::string& name) {
  Walker walker;
  const Result<Attributes> top = walker.Descend(AT_FDCWD, name, 0, ShownPath("", name));
  if (!top.ok()) return top.error();
  walker.top_ = *top;
  return walker;
}

Result<Attributes> Walker::Descend(int parent, const std::string& name, int flags,
                                   std::string path) {
  os::Descriptor folder(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
  struct stat found {};
  if (!folder.valid() || fstat(folder.get(), &found) != 0) return FileError("read", path, errno);
  std::vector<std::string> names;
  if (const int cause = ReadNames(folder.get(), names)) return FileError("read", path, cause);
  std::ranges::sort(names, std::greater());
  levels_.push_back(
      {std::make_shared<SourceFolder>(SourceFolder{std::move(folder), std::move(path)}),
       std::move(names)});
  return Attributes::Of(found);
}

Record Walker::Next() {
  if (top_) return {.kind = Record::Kind::kTop, .attributes = *std::exchange(top_, std::nullopt)};
  std::vector<std::string>& names = levels_.back().names;
  if (names.empty()) {
    levels_.pop_back();
    return {.kind = Record::Kind::kLeave};
  }
  const std::string name = std::move(names.back());
  names.pop_back();
  Result<Record> record = Describe(name);
  if (record.ok()) return *std::move(record);
  return {.kind = Record::Kind::kProblem, .text = record.error().message};
}

Result<Record> Walker::Describe(const std::string& name) {
  const SourceFolder& here = *folder();
  const int parent = here.descriptor.get();
  const auto unreadable = [&](int cause) {
    return FileError("read", ShownPath(here.path, name), cause);
  };
  const auto refuse = [&](std::string_view why) {
    return Error{Code::kDeviceFailure,
                 fmt::format("cannot copy '{}', which {}", ShownPath(here.path, name), why)};
  };
  if (name.size() > kMostNameBytes) return unreadable(ENAMETOOLONG);
  if (!IsPlainName(name)) return refuse("is the draft of an unfinished copy; finish or remove it");
  struct stat found {};
  if (fstatat(parent, name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) return unreadable(errno);
  Record record{.name = name, .attributes = Attributes::Of(found)};
  if (S_ISREG(found.st_mode)) {
    record.kind = Record::Kind::kFile;
    record.size = found.st_size;
  } else if (S_ISFIFO(found.st_mode)) {
    record.kind = Record::Kind::kFifo;
  } else if (S_ISLNK(found.st_mode)) {
    record.kind = Record::Kind::kLink;
    record.text.resize(kMostTextBytes + 1);
    const ssize_t count = readlinkat(parent, name.c_str(), record.text.data(), record.text.size());
    if (count < 0) return unreadable(errno);
    if (count == 0 || std::cmp_greater(count, kMostTextBytes)) return unreadable(ENAMETOOLONG);
    record.text.resize(count);
  } else if (S_ISDIR(found.st_mode)) {
    if (IdentityOf(found) == output_) return refuse("is the output; choose one outside the source");
    if (levels_.size() > kMostDepth) {
      return refuse(fmt::format("is more than {} folders deep; copy it by itself", kMostDepth));
    }
    const Result<Attributes> own = Descend(parent, name, O_NOFOLLOW, ShownPath(here.path, name));
    if (!own.ok()) return own.error();
    record.kind = Record::Kind::kEnter;
    record.attributes = *own;
  } else {
    return refuse(S_ISSOCK(found.st_mode) ? "is a socket" : "is a device");
  }
  return record;
}

}  // namespace mprud::tool::folder
