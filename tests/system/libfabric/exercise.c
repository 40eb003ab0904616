/* An MPI program that checks every result. It runs rounds of point-to-point, collective and
 * one-sided calls until the file named by its argument exists, and prints a line after each. */

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kMost = 1 << 16 };

/* In words: short messages, the two sides of the provider's limit for them, and long ones. */
static const int kCounts[] = {1, 300, 2045, 2046, kMost};

static int rank, ranks, round_number;
static uint64_t *out, *in;

static uint64_t Word(int from, int to, int index) {
  const uint64_t seed = ((round_number * 64ULL + from) * 64 + to) * kMost + index + 1;
  return seed * 0x9e3779b97f4a7c15;
}

static void Fill(uint64_t* words, int count, int to) {
  for (int i = 0; i < count; ++i) words[i] = Word(rank, to, i);
}

static void Require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d, round %d: wrong result of %s\n", rank, round_number, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Leaves the words zero, so that they cannot pass the next check. */
static void Check(uint64_t* words, int count, int from, int to, const char* what) {
  for (int i = 0; i < count; ++i) {
    Require(words[i] == Word(from, to, i), what);
    words[i] = 0;
  }
}

static void Ring(int count) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  MPI_Request request;
  Fill(out, count, next);
  MPI_Irecv(in, count, MPI_UINT64_T, previous, 1, MPI_COMM_WORLD, &request);
  MPI_Ssend(out, count, MPI_UINT64_T, next, 1, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  Check(in, count, previous, rank, "a synchronous send");
}

/* Everyone sends to everyone, itself too, and finds the messages by probing with wildcards. */
static void Probes(int count) {
  MPI_Request requests[ranks];
  for (int to = 0; to < ranks; ++to) {
    Fill(out + to * count, count, to);
    MPI_Isend(out + to * count, count, MPI_UINT64_T, to, 100 + rank, MPI_COMM_WORLD, &requests[to]);
  }
  uint64_t seen = 0;
  for (int i = 0; i < ranks; ++i) {
    MPI_Message message;
    MPI_Status status;
    int found;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
    MPI_Get_count(&status, MPI_UINT64_T, &found);
    Require(found == count && status.MPI_TAG == 100 + status.MPI_SOURCE, "a probe");
    MPI_Mrecv(in, count, MPI_UINT64_T, &message, MPI_STATUS_IGNORE);
    Check(in, count, status.MPI_SOURCE, rank, "a matched receive");
    seen |= 1ULL << status.MPI_SOURCE;
  }
  Require(seen == (1ULL << ranks) - 1, "the probes together");
  MPI_Waitall(ranks, requests, MPI_STATUSES_IGNORE);
}

static void Allreduce(int count) {
  Fill(out, count, 0);
  MPI_Allreduce(out, in, count, MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
  for (int i = 0; i < count; ++i) {
    for (int from = 0; from < ranks; ++from) in[i] ^= Word(from, 0, i);
    Require(in[i] == 0, "allreduce");
  }
}

static void AllToAll(int count) {
  for (int to = 0; to < ranks; ++to) Fill(out + to * count, count, to);
  MPI_Alltoall(out, count, MPI_UINT64_T, in, count, MPI_UINT64_T, MPI_COMM_WORLD);
  for (int from = 0; from < ranks; ++from) Check(in + from * count, count, from, rank, "alltoall");
}

static void PutAndGet(MPI_Win window, uint64_t* exposed, int count) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  Fill(out, count, next);
  MPI_Win_fence(0, window);
  MPI_Put(out, count, MPI_UINT64_T, next, 0, count, MPI_UINT64_T, window);
  MPI_Win_fence(0, window);
  MPI_Get(in, count, MPI_UINT64_T, previous, 0, count, MPI_UINT64_T, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  Check(exposed, count, previous, rank, "put");
  Check(in, count, (previous + ranks - 1) % ranks, previous, "get");
}

/* Under a lock, each rank draws a ticket from rank 0. No ticket may be drawn twice. */
static void Tickets(MPI_Win window) {
  const uint64_t one = 1;
  uint64_t ticket, all;
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, kMost, MPI_SUM, window);
  MPI_Win_unlock(0, window);
  ticket -= (uint64_t)round_number * ranks;
  Require(ticket < (uint64_t)ranks, "fetch-and-add");
  ticket = one << ticket;
  MPI_Allreduce(&ticket, &all, 1, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
  Require(all == (one << ranks) - 1, "the fetch-and-adds together");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  out = calloc((size_t)ranks * kMost, sizeof *out);
  in = calloc((size_t)ranks * kMost, sizeof *in);
  uint64_t* exposed = calloc(kMost + 1, sizeof *exposed);
  MPI_Win window;
  MPI_Win_create(exposed, (kMost + 1) * sizeof *exposed, sizeof *exposed, MPI_INFO_NULL,
                 MPI_COMM_WORLD, &window);

  for (int stop = 0; !stop; ++round_number) {
    for (size_t i = 0; i < sizeof kCounts / sizeof *kCounts; ++i) {
      Ring(kCounts[i]);
      Probes(kCounts[i]);
      Allreduce(kCounts[i]);
      AllToAll(kCounts[i]);
      PutAndGet(window, exposed, kCounts[i]);
    }
    Tickets(window);
    if (rank == 0) {
      printf("round %d is right on %d ranks\n", round_number, ranks);
      fflush(stdout);
      stop = argc < 2 || access(argv[1], F_OK) == 0;
    }
    MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Win_free(&window);
  return MPI_Finalize();
}
