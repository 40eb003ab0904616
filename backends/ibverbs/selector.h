// Which ports a name in the syntax of NCCL_IB_HCA stands for: a comma list of name prefixes, each
// with an optional `:port`. A leading `^` excludes them, and a `=` after that matches whole names.

#ifndef MPRUD_BACKENDS_IBVERBS_SELECTOR_H_
#define MPRUD_BACKENDS_IBVERBS_SELECTOR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace mprud::ibverbs {

class Selector {
 public:
  // An empty text allows everything.
  static Result<Selector> Parse(std::string_view text);

  bool Allows(std::string_view device, uint32_t port) const;

  // False if no port of the device could be allowed, so that it need not be opened.
  bool MayAllow(std::string_view device) const;

 private:
  struct Term {
    std::string name;
    std::optional<uint32_t> port;
  };

  bool Names(const Term& term, std::string_view device) const {
    return exact_ ? device == term.name : device.starts_with(term.name);
  }

  std::vector<Term> terms_;
  bool excludes_ = true;
  bool exact_ = false;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_SELECTOR_H_
