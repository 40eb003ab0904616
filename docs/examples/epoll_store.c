/* A key-value server with one thread, which waits in epoll for its clients and for Ctrl-C.
 *
 *   cc epoll_store.c $(pkg-config --cflags --libs mprud) -o epoll_store
 *   ./epoll_store serve 0.0.0.0 7000 &
 *   ./epoll_store udp://localhost:7000 colour=blue colour
 *
 * A request is "KEY=VALUE" or "KEY", and the answer is the value that the key then has. */

#define _GNU_SOURCE
#include <mprud/mprud.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

enum { SLOTS = 64, SLOT_BYTES = 1024, KEYS = 1000 };

static char slots[SLOTS][SLOT_BYTES];
static char records[KEYS][SLOT_BYTES]; /* Each is "KEY=VALUE", or empty. */
static mprud_endpoint* endpoint;
static mprud_queue* queue;
static mprud_region* region;

static int check(int status) {
  if (status >= 0) return status;
  fprintf(stderr, "epoll_store: %s\n", mprud_last_error());
  exit(1);
}

static void start(const char* addresses, uint32_t port) {
  const mprud_endpoint_options options = {
      .struct_size = sizeof options, .device = "udp", .addresses = addresses, .port = port};
  check(mprud_endpoint_open(&options, &endpoint));
  check(mprud_queue_open(endpoint, 0, &queue));
  check(mprud_region_register(endpoint, slots, sizeof slots, NULL, &region));
}

/* It leaves room for a final zero. With connection 0, any client's message may take it. */
static void post_receive(mprud_connection connection, uint64_t slot) {
  const mprud_operation receive = {.struct_size = sizeof receive,
                                   .kind = MPRUD_RECEIVE,
                                   .connection = connection,
                                   .context = slot,
                                   .buffer = {slots[slot], SLOT_BYTES - 1, region}};
  check(mprud_post(queue, &receive));
}

static mprud_status send_text(mprud_connection connection, const char* text) {
  const mprud_operation send = {.struct_size = sizeof send,
                                .kind = MPRUD_SEND,
                                .flags = MPRUD_INJECT | MPRUD_QUIET,
                                .connection = connection,
                                .buffer = {text, strlen(text)}};
  return mprud_post(queue, &send);
}

static const char* look_up(const char* request) {
  const size_t key = strcspn(request, "=");
  for (int i = 0; i < KEYS; ++i) {
    char* record = records[i];
    if (*record != '\0' && (strncmp(record, request, key) != 0 || record[key] != '=')) continue;
    if (request[key] == '=') strcpy(record, request);
    return *record != '\0' ? record + key + 1 : "";
  }
  return "";
}

static void handle(const mprud_event* event) {
  const mprud_connection_options shared = {.struct_size = sizeof shared,
                                           .flags = MPRUD_SHARE_RECEIVES};
  char peer[MPRUD_MAX_ADDRESS];
  if (event->kind == MPRUD_CONNECT_REQUEST) {
    /* Both fail if the client has given up meanwhile. */
    if (mprud_peer_address(endpoint, event->connection, peer) == MPRUD_OK &&
        mprud_accept(queue, event->connection, &shared) == MPRUD_OK) {
      fprintf(stderr, "%s has connected\n", peer);
    }
  } else if (event->kind == MPRUD_RECEIVE || event->kind == MPRUD_NOTIFIED) {
    const int is_request = event->kind == MPRUD_RECEIVE && event->status == MPRUD_OK;
    char request[SLOT_BYTES] = {0};
    if (is_request) memcpy(request, slots[event->context], event->length);
    /* This comes first, since it takes the room in the queue that the event has just left. */
    post_receive(0, event->context);
    if (!is_request || send_text(event->connection, look_up(request)) != MPRUD_OK) {
      mprud_abort(endpoint, event->connection);
    }
  }
}

static int serve(const char* addresses, uint32_t port) {
  start(addresses, port);
  for (uint64_t slot = 0; slot < SLOTS; ++slot) post_receive(0, slot);
  check(mprud_listen(queue));

  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, NULL);
  const int poller = epoll_create1(0);
  int watched[2] = {signalfd(-1, &stop, 0)};
  check(mprud_queue_descriptor(queue, &watched[1]));
  for (int i = 0; i < 2; ++i) {
    struct epoll_event wish = {.events = EPOLLIN, .data.fd = watched[i]};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, watched[i], &wish) != 0) {
      perror("epoll_store: epoll_ctl");
      return 1;
    }
  }
  puts(mprud_endpoint_address(endpoint));
  fflush(stdout);

  for (struct epoll_event ready = {.data.fd = -1}; ready.data.fd != watched[0];) {
    mprud_event event;
    while (check(mprud_poll(queue, &event, 1, 0)) > 0) handle(&event);
    epoll_wait(poller, &ready, 1, -1);
  }
  mprud_endpoint_close(endpoint);
  return 0;
}

static int ask(const char* address, char** requests) {
  mprud_connection server;
  start(NULL, 0);
  check(mprud_connect(queue, address, NULL, &server));
  for (; *requests != NULL; ++requests) {
    post_receive(server, 0);
    check(send_text(server, *requests));
    mprud_event event;
    do check(mprud_poll(queue, &event, 1, -1));
    while (event.kind == MPRUD_CONNECTED);
    if (event.status != MPRUD_OK) {
      fprintf(stderr, "epoll_store: %s\n", mprud_strerror(event.status));
      return 1;
    }
    printf("%.*s\n", (int)event.length, slots[0]);
  }
  mprud_endpoint_close(endpoint);
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "serve") == 0) return serve(argv[2], (uint32_t)atoi(argv[3]));
  if (argc > 2 && strcmp(argv[1], "serve") != 0) return ask(argv[1], argv + 2);
  fputs("usage: epoll_store serve IP PORT, or epoll_store ADDRESS KEY[=VALUE]...\n", stderr);
  return 2;
}
