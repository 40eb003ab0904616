#include "frontends/verbs/async_events.h"

#include <bit>
#include <utility>

namespace mprud::preload {

void AsyncEvents::Raise(Source& source, ibv_event_type type) {
  if (source.waiting == 0) sources_.Push(&source);
  source.waiting |= 1U << type;
  bell_.Ring();
}

void AsyncEvents::Forget(Source& source) {
  if (std::exchange(source.waiting, 0) == 0) return;
  Source* previous = nullptr;
  for (Source* one = sources_.front(); one != &source; one = one->next) previous = one;
  sources_.RemoveAfter(previous);
  if (sources_.empty()) bell_.Clear();
}

// The types' numbers are in the order in which they can happen to one source.
std::optional<ibv_async_event> AsyncEvents::Take() {
  if (sources_.empty()) return std::nullopt;
  Source& source = *sources_.front();
  ibv_async_event event = source.about;
  event.event_type = static_cast<ibv_event_type>(std::countr_zero(source.waiting));
  source.waiting &= source.waiting - 1;
  ++source.taken;
  if (source.waiting == 0) sources_.Pop();
  if (sources_.empty()) bell_.Clear();
  return event;
}

}  // namespace mprud::preload
