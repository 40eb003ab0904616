// Learns what a command's endpoints have moved, from the lines that they add to MPRUD_COUNTERS.

#ifndef MPRUD_TOOLS_PROGRAM_RUN_TALLY_H_
#define MPRUD_TOOLS_PROGRAM_RUN_TALLY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace mprud::tool {

class Tally {
 public:
  struct Sum {
    size_t endpoints = 0;
    bool has_bytes = false;
  };

  // Unless the variable is set, sets it to a file that lasts as long as this object.
  Tally();
  ~Tally();

  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;

  // Of the lines that have been added since. Nothing if they cannot be read, as from a terminal.
  std::optional<Sum> Read() const;

 private:
  std::string name_;
  bool is_own_ = false;
  std::map<std::string, uintmax_t> sizes_before_;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_RUN_TALLY_H_
