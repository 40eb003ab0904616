#include "tools/program/key.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <string_view>

#include "backends/os/descriptor.h"
#include "core/text/encoding.h"
#include "core/text/text.h"
#include "tools/program/file_error.h"

namespace mprud::tool {
namespace {

constexpr size_t kMostKeyFileBytes = 65536;

std::string ValueOf(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

// Without what editors and shells do to text. Random bytes make a key too.
std::string KeyIn(const std::string& bytes) {
  std::istringstream lines(DecodeText(bytes).value_or(bytes));
  std::string key;
  for (std::string line; std::getline(lines, line);) {
    key += Trim(line);
    key += '\n';
  }
  return std::string(Trim(key));
}

Error BadKeyFile(const std::string& fault) {
  return {Code::kInvalidArgument, "MPRUD_KEY_FILE: " + fault};
}

Result<std::string> ReadKeyFile(const std::string& name) {
  const os::Descriptor file(open(name.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
  if (!file.valid()) return BadKeyFile(FileError("read", name, errno).message);
  std::string bytes(kMostKeyFileBytes + 1, '\0');
  for (size_t filled = 0; filled < bytes.size();) {
    const ssize_t count = read(file.get(), &bytes[filled], bytes.size() - filled);
    if (count < 0) return BadKeyFile(FileError("read", name, errno).message);
    if (count == 0) bytes.resize(filled);
    filled += count;
  }
  if (bytes.size() > kMostKeyFileBytes) {
    return BadKeyFile(
        fmt::format("'{}' has more than {} bytes; name a file that holds only the key", name,
                    kMostKeyFileBytes));
  }
  std::string key = KeyIn(bytes);
  if (key.empty()) return BadKeyFile(fmt::format("'{}' is empty; write the key in it", name));
  return key;
}

}  // namespace

Result<std::optional<std::string>> ReadKey() {
  const std::string given = KeyIn(ValueOf("MPRUD_KEY"));
  const std::string name = ValueOf("MPRUD_KEY_FILE");
  if (name.empty()) return given.empty() ? std::nullopt : std::optional(given);
  const Result<std::string> stored = ReadKeyFile(name);
  if (!stored.ok()) return stored.error();
  if (given.empty() || given == *stored) return {*stored};
  return Error{Code::kInvalidArgument,
               "MPRUD_KEY and MPRUD_KEY_FILE give different keys; unset one of them"};
}

}  // namespace mprud::tool
