// Who may use a file that is copied or replaced. A copy is never more open than its source.

#ifndef MPRUD_TOOLS_PROGRAM_PERMISSIONS_H_
#define MPRUD_TOOLS_PROGRAM_PERMISSIONS_H_

#include <sys/stat.h>

#include <string>

#include "core/base/result.h"

namespace mprud::tool {

// Of a file with no source, before the umask.
inline constexpr mode_t kPlainMode = 0666;

// The nine bits of an open file, with its group's own rights where it has an access list.
Result<mode_t> ReadMode(int file, const struct stat& found, const std::string& name);

// As far as its file system has permissions.
Status SetMode(int draft, const std::string& path, mode_t mode);

// Gives a private draft the permissions of the file at `path`, and its owner if it may. The group
// and the others each lose their rights if `source` does not let them read.
Status InheritPermissions(int draft, const std::string& path, const struct stat& old,
                          mode_t source);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERMISSIONS_H_
