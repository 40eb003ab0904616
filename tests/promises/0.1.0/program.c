/* A user's program: every function and every option of mprud.h, between two endpoints. */

#include <mprud/mprud.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) check(holds, __LINE__)
#define OK(call) CHECK((call) == MPRUD_OK)

enum { SIZE = 50000, BASE = 4096, KEY = 77 };

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed; the last error was: %s\n", line, mprud_last_error());
  exit(1);
}

static mprud_endpoint *client, *server;
static mprud_queue *near, *far;
static mprud_connection out, in;
static mprud_region *own_region, *far_region;
static unsigned char own[2 * SIZE];
static uint64_t far_words[2 * SIZE / 8];
static unsigned char* const far_bytes = (unsigned char*)far_words;

static mprud_event await(mprud_queue* queue, mprud_kind kind, mprud_status status) {
  mprud_event event;
  CHECK(mprud_poll(queue, &event, 1, 60000000) == 1);
  CHECK(event.kind == kind && event.status == status);
  return event;
}

static void post(mprud_queue* queue, mprud_operation operation) {
  operation.struct_size = sizeof operation;
  OK(mprud_post(queue, &operation));
}

static mprud_event request(mprud_operation operation, mprud_status status) {
  operation.connection = out;
  post(near, operation);
  return await(near, operation.kind, status);
}

static void open_both(void) {
  const mprud_endpoint_options options = {.struct_size = sizeof options,
                                          .flags = MPRUD_ENGINE_THREAD,
                                          .device = "udp",
                                          .addresses = "127.0.0.1,127.0.0.2",
                                          .paths = 3,
                                          .mtu = 1024,
                                          .peer_timeout_ms = 60000,
                                          .max_connections = 8,
                                          .max_operations = 16};
  const mprud_region_options rights = {
      .struct_size = sizeof rights,
      .flags = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC | MPRUD_COPY_ONLY,
      .base = BASE,
      .key = KEY};
  OK(mprud_endpoint_open(&options, &client));
  OK(mprud_endpoint_open(&options, &server));
  OK(mprud_queue_open(client, 4, &near));
  OK(mprud_queue_open(server, 0, &far));
  OK(mprud_region_register(client, own, sizeof own, NULL, &own_region));
  OK(mprud_region_register(server, far_words, sizeof far_words, &rights, &far_region));
  CHECK(mprud_region_key(far_region) == KEY);
  CHECK(strncmp(mprud_endpoint_address(server), "udp://127.0.0.1:", 16) == 0);
  OK(mprud_listen(far));
}

static void connect_both(void) {
  const mprud_connection_options asking = {.struct_size = sizeof asking,
                                           .context = 1,
                                           .private_data = "ask",
                                           .private_length = 3,
                                           .priority = 2};
  const mprud_connection_options answering = {
      .struct_size = sizeof answering, .flags = MPRUD_SHARE_RECEIVES, .context = 2};
  struct pollfd readable = {.events = POLLIN};
  mprud_event event;
  OK(mprud_queue_descriptor(far, &readable.fd));
  OK(mprud_connect(near, mprud_endpoint_address(server), NULL, &out));
  CHECK(poll(&readable, 1, 60000) == 1);
  OK(mprud_reject(server, await(far, MPRUD_CONNECT_REQUEST, MPRUD_OK).connection, "no", 2));
  CHECK(await(near, MPRUD_CLOSED, MPRUD_ERR_REJECTED).connection == out);

  OK(mprud_connect(near, mprud_endpoint_address(server), &asking, &out));
  event = await(far, MPRUD_CONNECT_REQUEST, MPRUD_OK);
  CHECK(event.length == 3 && memcmp(event.data, "ask", 3) == 0);
  OK(mprud_accept(far, in = event.connection, &answering));
  CHECK(await(near, MPRUD_CONNECTED, MPRUD_OK).context == 1);
  CHECK(await(far, MPRUD_CONNECTED, MPRUD_OK).context == 2);
}

static void send_and_receive(void) {
  const mprud_buffer parts[] = {{own, SIZE, own_region}, {"end", 3, NULL}};
  mprud_event event;
  post(far, (mprud_operation){
                .kind = MPRUD_RECEIVE, .context = 3, .buffer = {far_bytes, 2 * SIZE, far_region}});
  request((mprud_operation){.kind = MPRUD_SEND,
                            .flags = MPRUD_IMMEDIATE,
                            .parts = parts,
                            .part_count = 2,
                            .immediate = 4},
          MPRUD_OK);
  event = await(far, MPRUD_RECEIVE, MPRUD_OK);
  CHECK(event.connection == in && event.context == 3 && event.length == SIZE + 3);
  CHECK(event.flags == MPRUD_IMMEDIATE && event.value == 4);
  CHECK(memcmp(far_bytes, own, SIZE) == 0 && memcmp(far_bytes + SIZE, "end", 3) == 0);

  post(far, (mprud_operation){.kind = MPRUD_RECEIVE, .connection = in});
  request((mprud_operation){.kind = MPRUD_SEND, .buffer = {own, 1}}, MPRUD_ERR_TRUNCATED);
  await(far, MPRUD_RECEIVE, MPRUD_ERR_TRUNCATED);
  post(far, (mprud_operation){.kind = MPRUD_RECEIVE, .connection = in, .context = 5});
  OK(mprud_cancel(far, in, 5));
  await(far, MPRUD_RECEIVE, MPRUD_ERR_CANCELLED);
  CHECK(mprud_cancel(far, in, 5) == MPRUD_ERR_NOT_FOUND);
}

static void reach_the_region(void) {
  mprud_operation atomic = {.kind = MPRUD_FETCH_ADD, .key = KEY, .address = BASE, .operand = 2};
  mprud_region* sealed;
  const mprud_region_options none = {.struct_size = sizeof none, .flags = MPRUD_READ_ONLY};
  post(far, (mprud_operation){.kind = MPRUD_RECEIVE, .connection = in});
  post(near, (mprud_operation){.kind = MPRUD_WRITE,
                               .flags = MPRUD_QUIET | MPRUD_IMMEDIATE,
                               .connection = out,
                               .buffer = {own, SIZE, own_region},
                               .immediate = 6,
                               .key = KEY,
                               .address = BASE + SIZE});
  request((mprud_operation){.kind = MPRUD_READ,
                            .buffer = {own + SIZE, SIZE, own_region},
                            .key = KEY,
                            .address = BASE + SIZE},
          MPRUD_OK);
  CHECK(await(far, MPRUD_NOTIFIED, MPRUD_OK).value == 6 && memcmp(own, own + SIZE, SIZE) == 0);

  far_words[0] = 40;
  CHECK(request(atomic, MPRUD_OK).value == 40);
  atomic.kind = MPRUD_COMPARE_SWAP;
  atomic.expected = 42;
  CHECK(request(atomic, MPRUD_OK).value == 42 && far_words[0] == 2);

  atomic.address = 0;
  request(atomic, MPRUD_ERR_RANGE);
  OK(mprud_region_register(server, far_words, 8, &none, &sealed));
  atomic.key = mprud_region_key(sealed);
  request(atomic, MPRUD_ERR_ACCESS);
  OK(mprud_region_deregister(sealed));
  request(atomic, MPRUD_ERR_KEY);
}

static void read_counters(void) {
  const char* names[] = {"messages_sent",   "messages_received", "bytes_sent",
                         "bytes_received",  "retransmissions",   "duplicates",
                         "chunks_in_place", "chunks_copied",     "lanes_flushed"};
  uint64_t value;
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    OK(mprud_counter(client, out, names[i], &value));
  }
  OK(mprud_counter(client, 0, "bytes_sent", &value));
  CHECK(value >= 2 * SIZE);
}

static void close_both(void) {
  CHECK(mprud_queue_close(near) == MPRUD_ERR_BUSY);
  OK(mprud_disconnect(client, out));
  await(near, MPRUD_CLOSED, MPRUD_OK);
  await(far, MPRUD_CLOSED, MPRUD_OK);
  request((mprud_operation){.kind = MPRUD_SEND}, MPRUD_ERR_NOT_CONNECTED);
  connect_both();
  OK(mprud_abort(client, out));
  await(near, MPRUD_CLOSED, MPRUD_ERR_CANCELLED);
  await(far, MPRUD_CLOSED, MPRUD_ERR_RESET);
  OK(mprud_queue_close(near));
  mprud_region_destroy(own_region);
  mprud_queue_destroy(far);
  mprud_endpoint_close(client);
  mprud_endpoint_close(server);
}

int main(void) {
  unsigned major, minor, patch;
  CHECK(sscanf(mprud_version(), "%u.%u.%u", &major, &minor, &patch) == 3);
  CHECK(mprud_listen(NULL) == MPRUD_ERR_INVALID && *mprud_last_error() != '\0');
  CHECK(strcmp(mprud_strerror(MPRUD_ERR_FULL), mprud_strerror(MPRUD_OK)) != 0);
  for (size_t i = 0; i < SIZE; ++i) own[i] = (unsigned char)(i % 251);
  open_both();
  connect_both();
  send_and_receive();
  reach_the_region();
  read_counters();
  close_both();
  return 0;
}
