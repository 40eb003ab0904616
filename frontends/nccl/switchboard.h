// Makes and ends the connections of one endpoint. Any thread may call it.
//
// An endpoint has one address, and NCCL has a listener for each connection. So a listener is a
// random token, which the connecting side sends as its private data.

#ifndef MPRUD_FRONTENDS_NCCL_SWITCHBOARD_H_
#define MPRUD_FRONTENDS_NCCL_SWITCHBOARD_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <mprud/mprud.hpp>
#include <mutex>
#include <optional>
#include <string>

namespace mprud::nccl {

class Switchboard {
 public:
  // From a receiver to its sender. See Strands.
  struct Note {
    int64_t tag;
    uint64_t token;
  };

  static constexpr uint32_t kMostNotes = 4096;  // Under way, or waited for.

  // Connections are accepted with those flags.
  Switchboard(const v1::Endpoint& endpoint, uint32_t receiver_flags);

  // Waits briefly for connections that are closing, so that peers learn of their last deliveries.
  ~Switchboard();

  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;

  uint64_t Listen();
  std::optional<v1::Connection> Accept(uint64_t token);
  void StopListening(uint64_t token);

  v1::Connection Connect(const std::string& address, uint64_t token);

  // MPRUD_OK once it has opened, or why it never will.
  std::optional<int> Answer(v1::Connection connection);

  bool HasEnded(v1::Connection connection);

  // False if there is no room yet.
  bool Tell(v1::Connection connection, const Note& note);

  // The next, once it has come.
  std::optional<Note> Hear(v1::Connection connection);

  // Each connection must be given back by this.
  void Close(v1::Connection connection);

 private:
  struct Line {
    std::optional<int> answer;
    bool has_ended = false;
    bool is_given_back = false;
    bool awaits_note = false;
    bool has_note = false;
    Note note{};
  };

  bool TakeEvents(std::chrono::microseconds timeout = {});
  void OnRequest(const mprud_event& request);
  static void OnEvent(Line& line, const mprud_event& event);
  void GiveBack(v1::Connection connection);

  const v1::Endpoint& endpoint_;
  uint32_t receiver_flags_;
  std::mutex mutex_;
  std::map<uint64_t, std::deque<v1::Connection>> callers_;  // By token.
  std::map<v1::Connection, Line> lines_;
  v1::Queue queue_;  // Its receives lie in the lines.
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_SWITCHBOARD_H_
