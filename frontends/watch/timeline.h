// One endpoint's tracks in a trace: its own, and a few for each connection.

#ifndef MPRUD_FRONTENDS_WATCH_TIMELINE_H_
#define MPRUD_FRONTENDS_WATCH_TIMELINE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/units.h"
#include "frontends/watch/trace_file.h"

namespace mprud::watch {

class Timeline {
 public:
  // Tracks. Counters have theirs by name.
  static constexpr uint32_t kEndpoint = 1;
  static constexpr uint32_t EventsOf(uint32_t connection) { return 2 * connection + 2; }
  static constexpr uint32_t LimitsOf(uint32_t connection) { return 2 * connection + 3; }

  // Without a file, nothing may be added.
  Timeline(TraceFile* file, uint32_t number, std::string_view name);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline() { Flush(); }

  bool is_on() const { return file_ != nullptr; }

  // `members` are those of a JSON object, and names other than a track's need no escapes.
  void NameTrack(uint32_t track, std::string_view name);
  void AddInstant(uint32_t track, std::string_view name, Duration at, std::string_view members);
  void AddSpan(uint32_t track, std::string_view name, Duration from, Duration until);
  void AddCounter(std::string_view name, Duration at, std::string_view members);

  void Flush();

 private:
  void Add(char phase, uint32_t track, std::string_view name, Duration at, std::string_view rest);

  TraceFile* file_;
  uint32_t number_;
  std::string events_;
};

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_TIMELINE_H_
