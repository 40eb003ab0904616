/* One side of a stream of batches in C, for ratio.py, which gives the arguments:
 *
 *   side engine|polled BYTES                                                    the target
 *   side engine|polled BYTES write|read BLOCK BATCH DEPTH SECONDS ADDRESS KEY   prints Gb/s */

#include <inttypes.h>
#include <mprud/mprud.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int check(int result) {
  if (result >= 0) return result;
  fprintf(stderr, "side: %s: %s\n", mprud_strerror(result), mprud_last_error());
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static uint64_t number(const char* text) { return strtoull(text, NULL, 10); }

static mprud_event next_event(mprud_queue* queue) {
  mprud_event event;
  while (check(mprud_poll(queue, &event, 1, -1)) == 0) continue;
  return event;
}

static const mprud_connection_options kOptions = {.struct_size = sizeof kOptions,
                                                  .flags = MPRUD_WHOLE_BUFFERS};

static void serve(mprud_queue* queue) {
  for (mprud_event event = {0}; event.kind != MPRUD_CLOSED;) {
    event = next_event(queue);
    if (event.kind == MPRUD_CONNECT_REQUEST)
      check(mprud_accept(queue, event.connection, &kOptions));
  }
}

static double stream(mprud_queue* queue, mprud_buffer memory, char** arguments) {
  const uint64_t block = number(arguments[1]), batch = number(arguments[2]);
  const uint64_t depth = number(arguments[3]), pages = memory.length / block;
  const double seconds = atof(arguments[4]);
  mprud_operation operation = {.struct_size = sizeof operation,
                               .kind = strcmp(arguments[0], "read") ? MPRUD_WRITE : MPRUD_READ,
                               .buffer = {.length = block, .region = memory.region},
                               .key = number(arguments[6])};
  check(mprud_connect(queue, arguments[5], &kOptions, &operation.connection));
  check(next_event(queue).status);
  uint64_t page = 0, open = 0;
  const double start = now();
  do {
    for (; open < depth && now() - start < seconds; ++open) {
      for (uint64_t left = batch; left > 0; --left, ++page) {
        operation.flags = left > 1 ? MPRUD_QUIET : 0;
        operation.buffer.data = (const char*)memory.data + page % pages * block;
        operation.address = page * 7 % pages * block;
        check(mprud_post(queue, &operation));
      }
    }
    check(next_event(queue).status);
  } while (--open > 0 || now() - start < seconds);
  return 8e-9 * (double)(page * block) / (now() - start);
}

int main(int count, char** arguments) {
  if (count != 3 && count != 10) return 2;
  const mprud_endpoint_options options = {
      .struct_size = sizeof options,
      .flags = strcmp(arguments[1], "engine") ? 0 : MPRUD_ENGINE_THREAD};
  const mprud_region_options rights = {.struct_size = sizeof rights,
                                       .flags = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE};
  const size_t bytes = number(arguments[2]);
  char* memory = memset(malloc(bytes), 1, bytes);
  mprud_endpoint* endpoint;
  mprud_queue* queue;
  mprud_region* region;
  check(mprud_endpoint_open(&options, &endpoint));
  check(mprud_queue_open(endpoint, 8192, &queue));
  check(mprud_region_register(endpoint, memory, bytes, &rights, &region));
  if (count == 3) {
    check(mprud_listen(queue));
    printf("%s %" PRIu64 "\n", mprud_endpoint_address(endpoint), mprud_region_key(region));
    fflush(stdout);
    serve(queue);
  } else {
    printf("%f\n", stream(queue, (mprud_buffer){memory, bytes, region}, arguments + 3));
  }
  mprud_endpoint_close(endpoint);
  free(memory);
  return 0;
}
