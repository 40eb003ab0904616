// A temporary folder for a target that writes files.

#ifndef MPRUD_TESTS_FUZZ_SCRATCH_H_
#define MPRUD_TESTS_FUZZ_SCRATCH_H_

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/fuzz/input.h"

namespace mprud::fuzz {

// Whatever its permissions.
inline void RemoveAll(const std::filesystem::path& path) {
  if (is_directory(symlink_status(path))) {
    permissions(path, std::filesystem::perms::owner_all);
    for (const auto& entry : std::filesystem::directory_iterator(path)) RemoveAll(entry.path());
  }
  remove(path);
}

class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "mprud-fuzz-XXXXXX";
    Require(mkdtemp(name.data()) != nullptr, "cannot make a scratch folder");
    path_ = name;
    // A long hole would only cost time.
    const rlimit limit{rlim_t{64} << 20, rlim_t{64} << 20};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { RemoveAll(path_); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace mprud::fuzz

#endif  // MPRUD_TESTS_FUZZ_SCRATCH_H_
