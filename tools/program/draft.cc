#include "tools/program/draft.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>

namespace mprud::tool {
namespace {

constexpr std::string_view kPassingPrefix = ".mprud-";
constexpr std::string_view kLastingPrefix = ".mprud-resume-";
constexpr std::string_view kDraftSuffix = ".part";
constexpr size_t kDraftDigits = 16;
constexpr size_t kPageBytes = 4096;
constexpr uint64_t kWriteBehindBytes = uint64_t{8} << 20;
constexpr int kDraftFlags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

std::string DraftName(std::string_view prefix, uint64_t number) {
  return fmt::format("{}{:016x}{}", prefix, number, kDraftSuffix);
}

bool IsDraftName(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) &&
         name.find_first_not_of("0123456789abcdef", prefix.size()) ==
             prefix.size() + kDraftDigits &&
         name.substr(prefix.size() + kDraftDigits) == kDraftSuffix;
}

// Whoever had the lock before may have renamed the file.
bool LockDraft(int file, int folder, const std::string& name, struct stat& found) {
  struct stat named {};
  return flock(file, LOCK_EX | LOCK_NB) == 0 && fstat(file, &found) == 0 &&
         fstatat(folder, name.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         named.st_dev == found.st_dev && named.st_ino == found.st_ino;
}

bool IsZeros(std::span<const std::byte> bytes) {
  return bytes[0] == std::byte{0} &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

std::string PassingDraftName() {
  std::random_device random;
  return DraftName(kPassingPrefix, uint64_t{random()} << 32 | random());
}

// FNV-1a, since the file's own name may leave no room for more. Two files with one draft lose only
// time, because no byte of a draft is taken on trust.
std::string LastingDraftName(std::string_view file_name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : file_name) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return DraftName(kLastingPrefix, hash);
}

bool IsPassingDraftName(std::string_view name) { return IsDraftName(name, kPassingPrefix); }
bool IsLastingDraftName(std::string_view name) { return IsDraftName(name, kLastingPrefix); }

os::Descriptor FindLastingDraft(int folder, const std::string& name) {
  struct stat found {};
  if (fstatat(folder, name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) return {};
  os::Descriptor file;
  if (S_ISREG(found.st_mode)) {
    file = os::Descriptor(openat(folder, name.c_str(), kDraftFlags));
    if (file.valid() && !LockDraft(file.get(), folder, name, found)) return {};
    const bool is_private = (found.st_mode & (S_IFMT | S_IRWXG | S_IRWXO)) == S_IFREG;
    if (file.valid() && is_private && found.st_uid == geteuid() && found.st_nlink == 1) return file;
  }
  unlinkat(folder, name.c_str(), 0);
  return {};
}

os::Descriptor MakeLastingDraft(int folder, const std::string& name) {
  os::Descriptor file(openat(folder, name.c_str(), kDraftFlags | O_CREAT | O_EXCL, 0600));
  if (!file.valid()) return {};
  errno = 0;
  if (struct stat found{}; LockDraft(file.get(), folder, name, found)) return file;
  // A file system without locks has no lasting drafts.
  if (errno == ENOLCK || errno == ENOSYS || errno == ENOTSUP) unlinkat(folder, name.c_str(), 0);
  return {};
}

void RemoveLastingDraft(int folder, const std::string& name) {
  const os::Descriptor locked = FindLastingDraft(folder, name);
  if (locked.valid()) unlinkat(folder, name.c_str(), 0);
}

PageRun FirstPageRun(std::span<const std::byte> bytes, uint64_t position) {
  size_t run = std::min(kPageBytes - position % kPageBytes, bytes.size());
  const bool is_hole = IsZeros(bytes.first(run));
  while (run < bytes.size()) {
    const std::span page = bytes.subspan(run, std::min(kPageBytes, bytes.size() - run));
    if (IsZeros(page) != is_hole) break;
    run += page.size();
  }
  return {run, is_hole};
}

// It is only a hint. What fails here fails the sync too.
void WriteBehind(int file, uint64_t before, uint64_t after) {
  const auto begin = static_cast<off_t>(before - before % kWriteBehindBytes);
  const auto end = static_cast<off_t>(after - after % kWriteBehindBytes);
  if (end > begin) sync_file_range(file, begin, end - begin, SYNC_FILE_RANGE_WRITE);
}

int CauseOfLateFailure(int file) {
  const int spare = fcntl(file, F_DUPFD_CLOEXEC, 0);
  return spare < 0 || close(spare) != 0 ? errno : 0;
}

}  // namespace mprud::tool
