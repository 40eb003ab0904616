#include "frontends/c/key.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <string_view>
#include <system_error>
#include <tuple>

#include "backends/os/descriptor.h"
#include "core/text/encoding.h"
#include "core/text/text.h"
#include "frontends/c/values.h"

namespace mprud::library {
namespace {

constexpr size_t kMostKeyFileBytes = 65536;

std::string ValueOf(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

// Without what editors and shells do to text. Random bytes make a key too.
std::string KeyIn(const std::string& bytes) {
  const std::optional<std::string> text = DecodeText(bytes);
  std::istringstream lines(text ? ComposeAccents(*text) : bytes);
  std::string key;
  for (std::string line; std::getline(lines, line);) {
    key += Trim(line);
    key += '\n';
  }
  return std::string(Trim(key));
}

Result<std::string> ReadKeyFile(std::string_view source, const std::string& name) {
  const auto refuse = [source](const std::string& fault) {
    return Error{Code::kInvalidArgument, fmt::format("{}: {}", source, fault)};
  };
  const auto cannot_read = [&](int error) {
    return refuse(fmt::format("cannot read '{}': {}; name a file that holds the key",
                              ShowText(name), std::generic_category().message(error)));
  };
  const os::Descriptor file(open(name.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
  if (!file.valid()) return cannot_read(errno);
  std::string bytes(kMostKeyFileBytes + 1, '\0');
  for (size_t filled = 0; filled < bytes.size();) {
    const ssize_t count = read(file.get(), &bytes[filled], bytes.size() - filled);
    if (count < 0) return cannot_read(errno);
    if (count == 0) bytes.resize(filled);
    filled += count;
  }
  if (bytes.size() > kMostKeyFileBytes) {
    return refuse(fmt::format("'{}' has more than {} bytes; name a file that holds only the key",
                              ShowText(name), kMostKeyFileBytes));
  }
  std::string key = KeyIn(bytes);
  if (key.empty()) return refuse(fmt::format("'{}' is empty; write the key in it", ShowText(name)));
  return key;
}

Result<std::string> ReadKeyFileOrPipe(std::string_view source, const std::string& name) {
  struct stat found {};
  if (stat(name.c_str(), &found) != 0 || S_ISREG(found.st_mode)) return ReadKeyFile(source, name);
  struct Pipes {
    std::mutex mutex;
    std::map<std::tuple<std::string, dev_t, ino_t>, std::string> keys;
  };
  static Pipes& pipes = *new Pipes;  // An endpoint may open while the process ends.
  const std::lock_guard lock(pipes.mutex);
  std::string& known = pipes.keys[{name, found.st_dev, found.st_ino}];
  if (!known.empty()) return known;
  Result<std::string> key = ReadKeyFile(source, name);
  if (key.ok()) known = *key;
  return key;
}

Status CheckRequirement(const KeySource& source, bool has_key) {
  if (Trim(source.required).empty()) return {};
  const Result<bool> is_required = ParseSwitch(Trim(source.required));
  if (!is_required.ok()) {
    return Error{Code::kInvalidArgument, "MPRUD_KEY_REQUIRED: " + is_required.error().message};
  }
  if (has_key || !*is_required) return {};
  return Error{Code::kInvalidArgument,
               "this job must have a key (MPRUD_KEY_REQUIRED is on), and this process has none; "
               "`mprud run` does not send MPRUD_KEY to other hosts, so put the key in a file on "
               "each, and set MPRUD_KEY_FILE"};
}

}  // namespace

KeySource KeySource::OfVariables() {
  return {.text = ValueOf("MPRUD_KEY"),
          .file = std::string(Trim(ValueOf("MPRUD_KEY_FILE"))),
          .required = ValueOf("MPRUD_KEY_REQUIRED")};
}

Result<std::optional<std::string>> ReadKey(const KeySource& source) {
  const std::string given = KeyIn(source.text);
  if (source.is_setting && !source.text.empty() && given.empty()) {
    return Error{Code::kInvalidArgument, "the setting key is blank; give the key"};
  }
  const Status met = CheckRequirement(source, !given.empty() || !source.file.empty());
  if (!met.ok()) return met.error();
  if (source.file.empty()) return given.empty() ? std::nullopt : std::optional(given);
  const Result<std::string> stored =
      ReadKeyFileOrPipe(source.is_setting ? "the setting key_file" : "MPRUD_KEY_FILE", source.file);
  if (!stored.ok()) return stored.error();
  if (given.empty() || given == *stored) return {*stored};
  return Error{Code::kInvalidArgument,
               source.is_setting
                   ? "the settings key and key_file give different keys; leave one of them out"
                   : "MPRUD_KEY and MPRUD_KEY_FILE give different keys; unset one of them"};
}

}  // namespace mprud::library
