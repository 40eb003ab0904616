#include "tools/program/permissions.h"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <span>

#include "tools/program/file_error.h"

namespace mprud::tool {
namespace {

constexpr const char* kAccessList = "system.posix_acl_access";

// As the kernel lays that attribute out.
struct AccessList {
  posix_acl_xattr_header header;
  std::array<posix_acl_xattr_entry, XATTR_SIZE_MAX / sizeof(posix_acl_xattr_entry) - 1> entries;

  std::span<posix_acl_xattr_entry> Within(ssize_t bytes) {
    if (bytes < static_cast<ssize_t>(sizeof(header))) return {};
    return std::span(entries).first((bytes - sizeof(header)) / sizeof(entries[0]));
  }
};

bool MeansNoList(int cause) { return cause == ENODATA || cause == ENOTSUP; }

// The user may not do that, or the file system has no such owners or permissions.
bool IsDenial(int cause) {
  return cause == EPERM || cause == EACCES || cause == EINVAL || cause == ENOTSUP ||
         cause == ENOSYS;
}

// The list has the final mode in it, so that the draft is never open to more.
Status InheritAccessList(int draft, const std::string& path, mode_t mode) {
  const auto list = std::make_unique<AccessList>();
  const ssize_t size = getxattr(path.c_str(), kAccessList, list.get(), sizeof(*list));
  if (size < 0 && !MeansNoList(errno)) return FileError("read the access list of", path, errno);
  for (posix_acl_xattr_entry& entry : list->Within(size)) {
    if (le16toh(entry.e_tag) == ACL_MASK) entry.e_perm = htole16(mode >> 3 & 07);
    if (le16toh(entry.e_tag) == ACL_OTHER) entry.e_perm = htole16(mode & 07);
  }
  // Without one, it must not keep what the folder gave it.
  const bool is_set = size > 0 ? fsetxattr(draft, kAccessList, list.get(), size, 0) == 0
                               : fremovexattr(draft, kAccessList) == 0 || MeansNoList(errno);
  return is_set ? Status() : FileError("keep the access list of", path, errno);
}

}  // namespace

Result<mode_t> ReadMode(int file, const struct stat& found, const std::string& name) {
  const auto list = std::make_unique<AccessList>();
  const ssize_t size = fgetxattr(file, kAccessList, list.get(), sizeof(*list));
  if (size < 0 && !MeansNoList(errno)) return FileError("read the access list of", name, errno);
  // With a list, the mode's group bits are the most that any entry has.
  mode_t mode = found.st_mode & 0777;
  for (const posix_acl_xattr_entry& entry : list->Within(size)) {
    if (le16toh(entry.e_tag) == ACL_GROUP_OBJ) mode &= 0707 | le16toh(entry.e_perm) << 3;
  }
  return mode;
}

Status SetMode(int draft, const std::string& path, mode_t mode) {
  if (fchmod(draft, mode) == 0 || IsDenial(errno)) return {};
  return FileError("set the permissions of", path, errno);
}

Status InheritPermissions(int draft, const std::string& path, const struct stat& old,
                          mode_t source) {
  mode_t mode = old.st_mode & 0777;
  if (fchown(draft, static_cast<uid_t>(-1), old.st_gid) != 0) {
    if (!IsDenial(errno)) return FileError("keep the group of", path, errno);
    mode = (mode & 0707) | (mode & 07) << 3;  // The old group's rights are not for another group.
  }
  if ((source & S_IRGRP) == 0) mode &= ~S_IRWXG;
  if ((source & S_IROTH) == 0) mode &= ~S_IRWXO;
  if (Status status = InheritAccessList(draft, path, mode); !status.ok()) return status;
  if (Status status = SetMode(draft, path, mode); !status.ok()) return status;
  if (fchown(draft, old.st_uid, static_cast<gid_t>(-1)) != 0 && !IsDenial(errno)) {
    return FileError("keep the owner of", path, errno);
  }
  return {};
}

}  // namespace mprud::tool
