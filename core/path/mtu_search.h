// Finds how long a datagram the route carries, from what arrives alone.
//
// A router's word that a datagram is too long is often filtered, and never reaches a UD queue pair.
// What shows is that short probes pass while one datagram is lost again and again. The sender then
// sends rounds of padded datagrams, over one path after another: the present MTU, six sizes below
// it, and last the smallest, whose answer ends the round. The longest size answered narrows the
// next rounds.
//
// An answer at the present MTU, or any progress, ends the search, so mere loss changes nothing. A
// route that has shrunk is tried with longer datagrams now and then.

#ifndef MPRUD_CORE_PATH_MTU_SEARCH_H_
#define MPRUD_CORE_PATH_MTU_SEARCH_H_

#include <array>
#include <cstdint>
#include <optional>

#include "core/base/units.h"

namespace mprud {

class MtuSearch {
 public:
  // The lowest segment or chunk that has not arrived, if any has been sent or granted.
  using Gaps = std::array<std::optional<uint32_t>, 2>;

  // It tries for more than `mtu`, up to `most`, once in `interval`.
  MtuSearch(uint32_t mtu, uint32_t most, Duration interval, Time now);

  bool is_searching() const { return searching_; }

  // After a turn that sent repairs, and in every turn of a search. An answer takes up to `timeout`.
  void Watch(const Gaps& gaps, bool has_repaired, Duration timeout, Time now);

  Time deadline() const { return deadline_; }

  // The datagram to send, once the deadline has come.
  struct Trial {
    uint16_t bytes;
    uint8_t round;
    uint32_t turn;  // Chooses the path. A search keeps to one for as long as that answers.
  };
  Trial Next() const;
  void OnSent(Duration timeout, Time now);
  void Postpone(Time until) { deadline_ = until; }

  // Returns whether that has brought the search nearer to a smaller MTU.
  bool OnAnswer(uint32_t bytes, uint8_t round);

  // What the MTU should become.
  std::optional<uint32_t> found() const { return found_; }

 private:
  struct Gap {
    std::optional<uint32_t> number;
    uint32_t repairs = 0;
    Time since;
  };

  struct Round {
    void Add(uint32_t size) { sizes[count++] = static_cast<uint16_t>(size); }
    void AddBetween(uint32_t low, uint32_t high);

    std::array<uint16_t, 8> sizes{};
    uint32_t count = 0;
  };

  Round Plan() const;
  void Narrow();
  void GiveUp();

  Time deadline_;
  std::optional<uint32_t> found_;
  bool searching_ = false;
  bool is_spaced_ = false;  // A short queue on the way may be dropping the end of each burst.
  uint8_t round_ = 0;
  uint8_t sent_ = 0;  // Of this round.
  uint32_t turn_ = 1;
  uint32_t mtu_;
  uint32_t most_;
  Duration interval_;
  Time next_growth_;
  std::array<Gap, 2> gaps_{};
  uint32_t stuck_ = 0;       // Which of them began the search.
  uint32_t answered_ = 0;    // Rounds.
  uint32_t unanswered_ = 0;  // Since the last of those.
  uint32_t carried_ = 0;     // The longest that was answered.
  uint32_t low_ = 0;         // The sizes lie between these two.
  uint32_t high_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_MTU_SEARCH_H_
