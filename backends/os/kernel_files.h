// Figures from files such as /proc/meminfo, which hold a name and a number on each line.

#ifndef MPRUD_BACKENDS_OS_KERNEL_FILES_H_
#define MPRUD_BACKENDS_OS_KERNEL_FILES_H_

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace mprud::os {

inline std::optional<uint64_t> ReadFigure(const char* path, std::string_view name, int base = 10) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name)) return std::strtoull(line.c_str() + name.size(), nullptr, base);
  }
  return std::nullopt;
}

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_KERNEL_FILES_H_
