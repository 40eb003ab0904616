/* An MPI program for two ranks that keeps very many requests open, and checks every byte. Then one
 * rank forks, and is stopped while no call is open.
 *
 * Its arguments are the number of requests, the bytes of each, and the seconds of the stop. */

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int (*Start)(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

static int rank, peer, count, size;
static char *out, *in; /* Message i is `size` bytes of `out`, from i on. */
static MPI_Request* requests;

static char* Room(int i) { return in + (size_t)i * size; }

/* It comes to each message once, far from the order of sending. */
static int Scattered(int i) { return (int)(i * 1000003LL % count); }

static void Finish(int open, const char* what) {
  MPI_Waitall(open, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < count; ++i) {
    if (memcmp(Room(i), out + i, size) == 0) continue;
    fprintf(stderr, "rank %d: message %d is wrong after %s\n", rank, i, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  memset(in, 0, (size_t)count * size);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("%s: right\n", what);
  fflush(stdout);
}

static void Expected(Start start, const char* what) {
  for (int i = 0; i < count; ++i) {
    const int tag = Scattered(i);
    MPI_Irecv(Room(tag), size, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = 0; i < count; ++i) {
    start(out + i, size, MPI_BYTE, peer, i, MPI_COMM_WORLD, &requests[count + i]);
  }
  Finish(2 * count, what);
}

static void Unexpected(Start start, const char* what) {
  for (int i = 0; i < count; ++i) {
    start(out + i, size, MPI_BYTE, peer, i, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < count; ++i) {
    const int tag = Scattered(i);
    MPI_Irecv(Room(tag), size, MPI_BYTE, i % 2 == 0 ? peer : MPI_ANY_SOURCE, tag, MPI_COMM_WORLD,
              &requests[count + i]);
  }
  Finish(2 * count, what);
}

static void Stop(unsigned seconds) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) MPI_Abort(MPI_COMM_WORLD, 1);
  if (child == 0) {
    kill(parent, SIGSTOP);
    sleep(seconds);
    kill(parent, SIGCONT);
    exit(0);
  }
  waitpid(child, NULL, 0);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc != 4) MPI_Abort(MPI_COMM_WORLD, 2);
  peer = 1 - rank;
  count = atoi(argv[1]);
  size = atoi(argv[2]);
  const unsigned seconds = atoi(argv[3]);
  out = malloc((size_t)count + size);
  in = calloc(count, size);
  requests = calloc(2 * (size_t)count, sizeof(MPI_Request));
  for (int i = 0; i < count + size; ++i) out[i] = (char)(1 + (i * 2654435761U >> 16) % 255);

  Expected(MPI_Isend, "expected sends");
  Unexpected(MPI_Isend, "unexpected sends");
  Expected(MPI_Issend, "expected synchronous sends");
  Unexpected(MPI_Issend, "unexpected synchronous sends");
  if (seconds != 0) {
    sleep(1);
    if (rank == 1) Stop(seconds);
    if (rank == 0) sleep(seconds);
    Expected(MPI_Isend, "a stop");
  }
  return MPI_Finalize();
}
