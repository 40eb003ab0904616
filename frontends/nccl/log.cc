#include "frontends/nccl/log.h"

#include <mprud/mprud.h>

#include <atomic>

namespace mprud::nccl {
namespace {

std::atomic<Logger> nccl_logger = nullptr;

void Log(int level, const std::string& text, const char* file, int line) {
  if (const Logger logger = nccl_logger.load()) {
    logger(level, kLogInit | kLogNet, file, line, "NET/mprud : %s", text.c_str());
  }
}

}  // namespace

void SetLogger(Logger logger) { nccl_logger = logger; }

void Warn(const std::string& text, const char* file, int line) {
  Log(kLogWarning, text, file, line);
}

void Inform(const std::string& text, const char* file, int line) {
  Log(kLogInfo, text, file, line);
}

Outcome OutcomeOf(int status) {
  switch (status) {
    case MPRUD_ERR_INVALID:
      return Outcome::kInvalidArgument;
    case MPRUD_ERR_TRUNCATED:
    case MPRUD_ERR_VERSION:
    case MPRUD_ERR_AUTH:
      return Outcome::kInvalidUsage;
    case MPRUD_ERR_NOT_CONNECTED:
    case MPRUD_ERR_REJECTED:
    case MPRUD_ERR_TIMEOUT:
    case MPRUD_ERR_RESET:
    case MPRUD_ERR_PROTOCOL:
    case MPRUD_ERR_CANCELLED:
      return Outcome::kRemoteError;
    default:
      return Outcome::kSystemError;
  }
}

}  // namespace mprud::nccl
