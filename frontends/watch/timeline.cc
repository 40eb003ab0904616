#include "frontends/watch/timeline.h"

#include <fmt/format.h>

#include <iterator>

namespace mprud::watch {
namespace {

constexpr size_t kBytesInWrite = 65536;

std::string InMicroseconds(Duration time) {
  return fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000);
}

}  // namespace

Timeline::Timeline(TraceFile* file, uint32_t number, std::string_view name)
    : file_(file), number_(number) {
  if (!is_on()) return;
  Add('M', kEndpoint, "process_name", {}, fmt::format(R"("args":{{"name":{}}})", JsonString(name)));
  NameTrack(kEndpoint, "endpoint");
}

void Timeline::NameTrack(uint32_t track, std::string_view name) {
  Add('M', track, "thread_name", {}, fmt::format(R"("args":{{"name":{}}})", JsonString(name)));
}

void Timeline::AddInstant(uint32_t track, std::string_view name, Duration at,
                          std::string_view members) {
  Add('i', track, name, at, fmt::format(R"("s":"t","args":{{{}}})", members));
}

void Timeline::AddSpan(uint32_t track, std::string_view name, Duration from, Duration until) {
  Add('X', track, name, from, R"("dur":)" + InMicroseconds(until - from));
}

void Timeline::AddCounter(std::string_view name, Duration at, std::string_view members) {
  Add('C', kEndpoint, name, at, fmt::format(R"("args":{{{}}})", members));
}

void Timeline::Add(char phase, uint32_t track, std::string_view name, Duration at,
                   std::string_view rest) {
  events_ += ",\n";
  fmt::format_to(std::back_inserter(events_),
                 R"({{"ph":"{}","cat":"mprud","name":"{}","pid":{},"tid":{},"ts":{},{}}})", phase,
                 name, number_, track, InMicroseconds(at), rest);
  if (events_.size() >= kBytesInWrite) Flush();
}

void Timeline::Flush() {
  if (is_on()) file_->Append(events_);
  events_.clear();
}

}  // namespace mprud::watch
