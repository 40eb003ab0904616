#include "tools/program/run_tally.h"

#include <glob.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <string_view>
#include <system_error>

#include "backends/os/descriptor.h"
#include "core/text/text.h"

namespace mprud::tool {
namespace {

constexpr const char* kCountersVariable = "MPRUD_COUNTERS";

// The hosts of a cluster mostly share the home folder, so ranks on the others can be heard there.
// Empty if there is no place.
std::string MakeCountersFile() {
  const char* const folders[] = {std::getenv("HOME"), std::getenv("TMPDIR"), "/tmp"};
  for (const char* folder : folders) {
    if (folder == nullptr || *folder != '/') continue;
    std::string name = std::string(folder) + "/.mprud-run-XXXXXX";
    if (os::Descriptor(mkstemp(name.data())).valid()) return name;
  }
  return "";
}

// The regular files that the name stands for, in which "%p" is any process id.
std::map<std::string, uintmax_t> SizesOfFiles(std::string_view name) {
  std::string pattern;
  for (size_t at = 0; at < name.size(); ++at) {
    if (name.substr(at).starts_with("%p")) {
      pattern += "[0-9]*";
      ++at;
    } else {
      if (std::string_view("*?[\\").find(name[at]) != std::string_view::npos) pattern += '\\';
      pattern += name[at];
    }
  }
  std::map<std::string, uintmax_t> sizes;
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (!error) sizes[path] = size;
  }
  globfree(&found);
  return sizes;
}

// Over NFS, lines that hosts append at once can overwrite one another, and are then no JSON.
bool TellsOfBytes(std::string_view line) {
  for (const std::string_view key : {R"("bytes_sent":)", R"("bytes_received":)"}) {
    const size_t at = line.find(key);
    if (at != std::string_view::npos && !line.substr(at + key.size()).starts_with('0')) return true;
  }
  return false;
}

}  // namespace

Tally::Tally() {
  if (const char* given = std::getenv(kCountersVariable);
      given != nullptr && !Trim(given).empty()) {
    name_ = Trim(given);
    sizes_before_ = SizesOfFiles(name_);
    return;
  }
  name_ = MakeCountersFile();
  is_own_ = !name_.empty();
  if (is_own_) setenv(kCountersVariable, name_.c_str(), 1);
}

Tally::~Tally() {
  if (is_own_) unlink(name_.c_str());
}

std::optional<Tally::Sum> Tally::Read() const {
  std::error_code error;
  if (name_.empty() || std::filesystem::is_other(name_, error)) return std::nullopt;
  Sum sum;
  for (const auto& [path, size] : SizesOfFiles(name_)) {
    std::ifstream file(path);
    const auto before = sizes_before_.find(path);
    if (before != sizes_before_.end() && before->second <= size) {
      file.seekg(static_cast<std::streamoff>(before->second));
    }
    for (std::string line; std::getline(file, line); ++sum.endpoints) {
      sum.has_bytes = sum.has_bytes || TellsOfBytes(line);
    }
  }
  return sum;
}

}  // namespace mprud::tool
