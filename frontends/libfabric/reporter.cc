#include "frontends/libfabric/reporter.h"

#include <span>

namespace mprud::fabric {

void Reporter::Land(const Landing& landing, int status) const {
  Completion completion = landing.completion.After(status);
  Tray* tray = landing.tray.get();
  if (tray == nullptr || --tray->landing != 0 || !tray->last_word) return Report(completion);
  if (completion.wanted && completion.error == 0 && tray->last_word->error == 0) {
    completion.entry.flags |= FI_MULTI_RECV;
    return Report(completion);
  }
  Report(completion);
  Report(*tray->last_word);
}

void Reporter::Land(const Landing& landing, const Stash& stash) const {
  if (stash.status == MPRUD_OK) {
    landing.buffer.Write(0, std::span(stash.bytes.get(), landing.buffer.length));
  }
  Land(landing, stash.status.value_or(MPRUD_OK));
}

void Reporter::Close(Tray& tray, Completion last_word) const {
  last_word.entry.flags |= FI_MULTI_RECV;
  tray.last_word = last_word;
  if (tray.landing == 0) Report(last_word);
}

}  // namespace mprud::fabric
