// What the plugin tells NCCL: lines for its logger, and failures.

#ifndef MPRUD_FRONTENDS_NCCL_LOG_H_
#define MPRUD_FRONTENDS_NCCL_LOG_H_

#include <stdexcept>
#include <string>

#include "frontends/nccl/abi.h"

namespace mprud::nccl {

void SetLogger(Logger logger);

// NCCL_DEBUG=WARN shows the first, and NCCL_DEBUG=INFO both.
void Warn(const std::string& text, const char* file = __builtin_FILE(),
          int line = __builtin_LINE());
void Inform(const std::string& text, const char* file = __builtin_FILE(),
            int line = __builtin_LINE());

// The table's call logs it, and returns its outcome.
class Failure : public std::runtime_error {
 public:
  Failure(Outcome outcome, const std::string& text) : std::runtime_error(text), outcome_(outcome) {}

  Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

// For an mprud_status that is a failure.
Outcome OutcomeOf(int status);

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_LOG_H_
