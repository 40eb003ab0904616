// The time of a copy, from the meeting of its ends until the output is complete, by what held it
// up.
//
// The transport sees neither a wait before the first block nor one after the last, and a source or
// output that is a little slower than the network keeps that busy most of the time. So each end
// times its own waits, and the transport's account only divides the rest.

#ifndef MPRUD_TOOLS_PROGRAM_COPY_TIME_H_
#define MPRUD_TOOLS_PROGRAM_COPY_TIME_H_

#include <cstdint>

#include "core/base/limits.h"
#include "core/base/units.h"
#include "tools/program/figures.h"

namespace mprud::tool {

enum class Awaited : uint8_t { kNetwork, kSource, kOutput };

// Blocks gather in front of the slowest stage, so that is told by where most of an end's are.
inline bool IsMost(uint64_t blocks, uint64_t all) { return 2 * blocks > all; }

class CopyClock {
 public:
  explicit CopyClock(Time start) : start_(start), latest_(start) {}

  // For the time since the last call.
  void Charge(Awaited awaited, Time now);

  // The sender's time runs until its kEnd, and the receiver's from there.
  void OnEndHeard(Time now) { start_ = now; }

  // Each returns the channel's figures with this end's time in them.
  Figures OfSender(Figures own) const;
  Figures OfReceiver(Figures own) const;

 private:
  Time start_;
  Time latest_;
  LimitTimes waits_;
};

// From the figures of the two clocks. It is the same at both ends.
Figures WholeCopy(const Figures& sender, const Figures& receiver);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COPY_TIME_H_
