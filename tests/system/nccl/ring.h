// A ring all-reduce that uses a plugin as NCCL does, with each of NCCL's threads as a function.

#ifndef MPRUD_TESTS_SYSTEM_NCCL_RING_H_
#define MPRUD_TESTS_SYSTEM_NCCL_RING_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "tests/system/nccl/fifo.h"
#include "tools/nccl/net.h"

namespace mprud::nccl::driver {

struct Job {
  Protocol protocol;
  std::vector<size_t> counts;  // Of the 32-bit values in each all-reduce of each channel.
  size_t channels = 2;
  bool marks = true;              // Without marks, a plugin takes LL and LL128 for Simple.
  int memory_kind = kHostMemory;  // In the simulator, any memory can stand for a GPU's.
};

// NCCL's own exchange, by which handles travel.
class Board {
 public:
  struct Place {
    Handle handle;
    std::atomic<bool> is_filled = false;
  };

  Board(size_t ranks, size_t channels) : ranks_(ranks), places_(ranks * channels) {}

  size_t ranks() const { return ranks_; }
  Place& at(size_t rank, size_t channel) { return places_[channel * ranks_ + rank]; }

 private:
  size_t ranks_;
  std::deque<Place> places_;
};

class Rank {
 public:
  Rank(const Net& net, const Job& job, Board& board, size_t rank);
  ~Rank();

  // A turn of the service thread, the progress thread and the GPU. True when it has finished.
  // A channel works as soon as it is connected, while later ones are being set up.
  bool Serve();
  bool Progress();
  bool Compute();

  size_t CountWrongSums() const;

 private:
  class Channel;

  std::vector<std::unique_ptr<Channel>> channels_;
};

// Between the turns of a thread. In the guest, threads that spin would starve the engines.
void Pause();
bool IsInGuest();

// Runs a rank on each, with its three threads, and returns how many sums are wrong.
size_t RunWithThreads(std::span<const Net* const> nets, const Job& job);

}  // namespace mprud::nccl::driver

#endif  // MPRUD_TESTS_SYSTEM_NCCL_RING_H_
