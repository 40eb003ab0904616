#include "tools/program/run_verbs.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string_view>

#include "backends/os/descriptor.h"

namespace mprud::tool {
namespace {

std::vector<std::string> SplitAt(std::string_view separators, std::string_view text) {
  std::vector<std::string> parts;
  for (size_t first = 0; first < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, first), text.size());
    if (end > first) parts.emplace_back(text.substr(first, end - first));
    first = end + 1;
  }
  return parts;
}

// All zero if it is not within the file.
template <typename Record>
Record RecordAt(std::string_view file, uint64_t offset) {
  Record record{};
  if (offset <= file.size() && sizeof record <= file.size() - offset) {
    std::memcpy(&record, file.data() + offset, sizeof record);
  }
  return record;
}

// The libraries that an ELF file names. `ldd` would add theirs, and nearly every MPI links verbs.
std::vector<std::string_view> LibrariesOf(std::string_view file) {
  const auto header = RecordAt<Elf64_Ehdr>(file, 0);
  if (!file.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return {};
  const auto section = [&](uint64_t index) {
    return RecordAt<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::vector<std::string_view> libraries;
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr dynamic = section(index);
    if (dynamic.sh_type != SHT_DYNAMIC) continue;
    for (uint64_t at = dynamic.sh_offset;; at += sizeof(Elf64_Dyn)) {
      const auto entry = RecordAt<Elf64_Dyn>(file, at);
      if (entry.d_tag == DT_NULL) break;
      const uint64_t name = section(dynamic.sh_link).sh_offset + entry.d_un.d_val;
      if (entry.d_tag != DT_NEEDED || name >= file.size()) continue;
      libraries.push_back(file.substr(name, file.find('\0', name) - name));
    }
  }
  return libraries;
}

bool UsesOnlyVerbs(std::string_view file) {
  const std::vector<std::string_view> libraries = LibrariesOf(file);
  const auto links = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(libraries, [&](std::string_view library) {
      return std::ranges::any_of(names, [&](auto name) { return library.starts_with(name); });
    });
  };
  const auto holds = [&](std::string_view text) {
    return file.find(text) != std::string_view::npos;
  };
  // Debian's MPICH has only UCX. A program may link only its Fortran part, or such as
  // libhdf5_mpich.
  const bool is_for_mpich = std::ranges::any_of(
      libraries, [](auto library) { return library.find("mpich") != std::string_view::npos; });
  // A program that opens a library by itself holds its name.
  const bool uses_verbs = is_for_mpich || links({"libdat2.", "libucp.", "libuct."}) ||
                          holds("libibverbs.so") || holds("librdmacm.so");
  // A program with MPRUD or NCCL inside it, such as this one, has the name of their variables.
  return uses_verbs &&
         !links({"libfabric.", "libmpi.", "libmpi_", "libmpifort.", "libmprud.", "libnccl."}) &&
         !holds("MPRUD_COUNTERS") && !holds("NCCL_NET_PLUGIN");
}

bool IsVerbsProgram(const std::string& word) {
  std::vector<std::string> paths = {word};
  if (word.find('/') == std::string::npos) {
    const char* folders = std::getenv("PATH");
    paths = SplitAt(":", folders != nullptr ? folders : "/usr/bin");
    for (std::string& path : paths) path += "/" + word;
  }
  for (const std::string& path : paths) {
    struct stat about {};
    if (stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) continue;
    if (access(path.c_str(), X_OK) != 0) continue;
    const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const size_t size = about.st_size;
    void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (bytes == MAP_FAILED) return false;
    const bool uses_verbs = UsesOnlyVerbs({static_cast<const char*>(bytes), size});
    munmap(bytes, size);
    return uses_verbs;
  }
  return false;
}

}  // namespace

bool NamesVerbsProgram(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [](const std::string& argument) {
    return IsVerbsProgram(argument) ||
           std::ranges::any_of(SplitAt(" \t\n;&|()'\"", argument), IsVerbsProgram);
  });
}

}  // namespace mprud::tool
