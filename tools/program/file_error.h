// How trouble with a file is put to the user.

#ifndef MPRUD_TOOLS_PROGRAM_FILE_ERROR_H_
#define MPRUD_TOOLS_PROGRAM_FILE_ERROR_H_

#include <fmt/core.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "core/base/result.h"

namespace mprud::tool {

constexpr std::string_view AdviceOn(int cause) {
  switch (cause) {
    case ENOSPC:
    case EDQUOT:
      return "the disk is full, so free some space or write elsewhere";
    case EFBIG:
      return "raise `ulimit -f`, or use another file system";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions of the file and its folder";
    case EISDIR:
      return "name a file";
    case EPIPE:
      return "the program that read it has gone";
    case EIO:
      return "check the disk";
    case ESTALE:
      return "the file server has lost the file";
    case EMFILE:
      return "raise `ulimit -n`";
    case ENFILE:
      return "raise the sysctl fs.file-max";
    case ENOMEM:
      return "free some memory";
    case EBADF:
      return "it is closed, or open the other way";
    case EINTR:
    case ECANCELED:
      return "the program was interrupted";
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
      return "check the name";
    default:
      return "check the file and its file system";
  }
}

// Such as "cannot write 'a': No space left on device; ...". `cause` is an errno.
inline Error FileError(std::string_view verb, const std::string& name, int cause) {
  return {Code::kDeviceFailure,
          fmt::format("cannot {} '{}': {}; {}", verb, name, std::generic_category().message(cause),
                      AdviceOn(cause))};
}

inline constexpr Code kChangedFile = Code::kDataLost;

// For a change that shows by this sign.
inline Error ChangedError(const std::string& name, std::string_view sign) {
  return {
      kChangedFile,
      fmt::format("'{}' changed while it was read ({}); copy it again once nothing writes to it",
                  name, sign)};
}

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_FILE_ERROR_H_
