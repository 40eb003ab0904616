// Times two MPI ranks, in the manner of OSU's benchmarks, and prints a line for each size.
//
//   mpi-pair lat SECONDS SIZE...   half of a round trip, in microseconds
//   mpi-pair bw SECONDS SIZE...    Mb/s, in windows of 64 messages from one buffer
//
// Each figure is the median of the batches that fit into that time.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWindow = 64, kMostBatches = 100000, kMostBytes = 1 << 26 };

static int rank;
static char out[kMostBytes], in[kMostBytes];

static void PingPong(int size) {
  for (int i = 0; i < kWindow / 2; ++i) {
    if (rank == 0) MPI_Send(out, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(in, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(out, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  }
}

static void Stream(int size) {
  MPI_Request requests[kWindow];
  for (int i = 0; i < kWindow; ++i) {
    if (rank == 0) MPI_Isend(out, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
    if (rank == 1) MPI_Irecv(in, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(kWindow, requests, MPI_STATUSES_IGNORE);
  if (rank == 1) MPI_Send(out, 0, MPI_CHAR, 0, 1, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(in, 0, MPI_CHAR, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int Compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// Returns the seconds of one message.
static double Measure(void (*batch)(int), int size, double seconds) {
  static double times[kMostBatches];
  int count = 0;
  batch(size);
  const double end = MPI_Wtime() + seconds;
  for (int goes_on = 1; goes_on; MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
    const double start = MPI_Wtime();
    batch(size);
    times[count++] = MPI_Wtime() - start;
    goes_on = count < kMostBatches && MPI_Wtime() < end;
  }
  qsort(times, count, sizeof(*times), Compare);
  return times[count / 2] / kWindow;
}

static void Require(int holds, const char* complaint) {
  if (holds) return;
  fprintf(stderr, "mpi-pair: %s\n", complaint);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Require(ranks == 2 && argc > 3, "run it on two ranks, as: mpi-pair lat|bw SECONDS SIZE...");
  const int streams = strcmp(argv[1], "bw") == 0;
  for (int i = 3; i < argc; ++i) {
    const long size = strtol(argv[i], NULL, 10);
    Require(size > 0 && size <= kMostBytes, "a size is from 1 to 67108864 bytes");
    for (long at = 0; at < size; ++at) out[at] = (char)((at + i) % 251);
    const double each = Measure(streams ? Stream : PingPong, (int)size, strtod(argv[2], NULL));
    Require(rank == 0 || memcmp(in, out, size) == 0, "wrong bytes arrived");
    if (rank == 0) printf("%.2f\n", streams ? 8e-6 * (double)size / each : 1e6 * each);
  }
  MPI_Finalize();
  return 0;
}
