// Turns what an endpoint shows its tracer into the log and the trace, in the simulator as on a
// device.

#ifndef MPRUD_FRONTENDS_WATCH_RECORDER_H_
#define MPRUD_FRONTENDS_WATCH_RECORDER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/base/result.h"
#include "core/transport/tracer.h"
#include "frontends/watch/log.h"
#include "frontends/watch/timeline.h"
#include "frontends/watch/trace_file.h"

namespace mprud::watch {

// What MPRUD_LOG and MPRUD_TRACE ask for.
struct Outputs {
  static Result<Outputs> Read();

  bool any() const { return level != Level::kOff || trace != nullptr; }

  Level level = Level::kOff;
  TraceFile* trace = nullptr;
};

class Recorder final : public Tracer {
 public:
  struct Subject {
    std::string name;     // In each line of the log.
    std::string title;    // In the trace.
    uint32_t number = 0;  // Of its tracks.

    // In a simulation, its time 0, which stands for all before it too. Without one, the log has
    // the time of day.
    const Time* origin = nullptr;

    // A peer's name, by its first contact. Without this it is the IP address.
    std::function<std::string(const Contact&)> name_peer;
  };

  Recorder(const Outputs& outputs, const Subject& subject);
  ~Recorder() override;

  Duration interval() const override;
  void OnLook(ConnectionId id, const ConnectionInfo& info, Time now) override;
  void OnEvent(const Event& event, Time now) override;
  void OnTurn(const RarePathCounts& rare, Time now) override;

  void Log(Level level, std::string_view text, Time now) const;

  // Says what has limited a connection that will not be closed.
  void SumUp(const ConnectionInfo& info, Time now);

  // Brings the file up to date.
  void Flush();

 private:
  struct Watched {
    std::string name;
    ConnectionInfo info;
    Time looked_at;
    std::optional<Limit> limit;  // The latest, and what of its span is not in the trace yet.
    Duration from{};
    Duration until{};
    bool has_opened = false;
  };

  Duration Elapsed(Time now) const;
  void NoteLimit(Watched& watched, const LimitTimes& added, Time now);
  void EndSpan(Watched& watched);
  void NotePaths(const Watched& watched, const ConnectionInfo& info, Time now);
  void Sample(const Watched& watched, const ConnectionInfo& info, Time now);
  void OnClosed(Watched& watched, Code code, Time now);
  void TellAccount(const Watched& watched, std::string_view what, Time now);
  void Tell(Level level, const Watched& watched, std::string_view what, std::string_view detail,
            Time now);

  Level level_;
  std::string name_;
  const Time* origin_;
  std::function<std::string(const Contact&)> name_peer_;
  Timeline timeline_;
  std::unordered_map<uint32_t, Watched> watched_;  // By index.
  RarePathCounts rare_;
  Time rare_noted_at_;
};

}  // namespace mprud::watch

#endif  // MPRUD_FRONTENDS_WATCH_RECORDER_H_
