/* Sends a greeting from one endpoint to another, over UDP on this host.
 *
 *   cc hello.c $(pkg-config --cflags --libs mprud) -o hello && ./hello */

#include <mprud/mprud.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
  if (status >= 0) return;
  fprintf(stderr, "hello: %s\n", mprud_last_error());
  exit(1);
}

/* Waits for an event of this kind, and passes over the others. */
static mprud_event await(mprud_queue* queue, mprud_kind kind) {
  mprud_event event;
  do {
    const int count = mprud_poll(queue, &event, 1, 30 * 1000 * 1000);
    check(count);
    if (count == 0 || event.status != MPRUD_OK) {
      fprintf(stderr, "hello: %s\n", count == 0 ? "no answer" : mprud_strerror(event.status));
      exit(1);
    }
  } while (event.kind != kind);
  return event;
}

int main(void) {
  /* With a thread each, one endpoint works while we wait on the other. */
  const mprud_endpoint_options options = {.struct_size = sizeof options,
                                          .flags = MPRUD_ENGINE_THREAD,
                                          .device = "udp",
                                          .addresses = "127.0.0.1"};
  mprud_endpoint *server, *client;
  mprud_queue *server_queue, *client_queue;
  check(mprud_endpoint_open(&options, &server));
  check(mprud_endpoint_open(&options, &client));
  check(mprud_queue_open(server, 0, &server_queue));
  check(mprud_queue_open(client, 0, &client_queue));
  check(mprud_listen(server_queue));

  /* Buffers this small need no region. */
  static const char greeting[] = "Hello over many paths";
  mprud_operation send = {
      .struct_size = sizeof send, .kind = MPRUD_SEND, .buffer = {greeting, sizeof greeting - 1}};
  check(mprud_connect(client_queue, mprud_endpoint_address(server), NULL, &send.connection));
  check(mprud_post(client_queue, &send));

  char text[64] = {0};
  const mprud_operation receive = {
      .struct_size = sizeof receive,
      .kind = MPRUD_RECEIVE,
      .connection = await(server_queue, MPRUD_CONNECT_REQUEST).connection,
      .buffer = {text, sizeof text}};
  check(mprud_accept(server_queue, receive.connection, NULL));
  check(mprud_post(server_queue, &receive));

  const int length = (int)await(server_queue, MPRUD_RECEIVE).length;
  await(client_queue, MPRUD_SEND);
  printf("%s received: %.*s\n", mprud_endpoint_address(server), length, text);

  mprud_endpoint_close(client);
  mprud_endpoint_close(server);
  return 0;
}
