/* A peer that speaks version 1 of the wire format, byte by byte over a UDP socket, to an endpoint
 * of the library. Fields are in hexadecimal and little-endian. In what is expected, ".." is any
 * byte. */

#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <mprud/mprud.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(holds) check(holds, __LINE__)

/* Our connection's index, token and shared queue. */
#define ORIGIN "07000000 11223344 09000000"

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed; the last error was: %s\n", line, mprud_last_error());
  exit(1);
}

static int own_socket;
static struct sockaddr_in own_address, library_address;
static mprud_queue* queue;
static unsigned char heard[2048];
static char their_index[9] = "00000000", their_token[9] = "00000000";

static int byte_at(const char* text) {
  unsigned byte;
  return sscanf(text, "%2x", &byte) == 1 ? (int)byte : -1;
}

/* Sends the UDP header, the transport's header with this type and version, and then the body. */
static void say(const char* type_and_version, const char* body, ...) {
  char text[1024];
  unsigned char bytes[512];
  size_t length = 0;
  va_list arguments;
  const int used = sprintf(text, "d501 %04x 0100 0900 5552504d %s %s 0000 %s ",
                           own_address.sin_port, their_index, type_and_version, their_token);
  va_start(arguments, body);
  vsprintf(text + used, body, arguments);
  va_end(arguments);
  for (const char* at = text; *at != '\0'; at += *at == ' ' ? 1 : 2) {
    if (*at != ' ') bytes[length++] = (unsigned char)byte_at(at);
  }
  CHECK(sendto(own_socket, bytes, length, 0, (struct sockaddr*)&library_address,
               sizeof library_address) > 0);
}

static int matches(const char* text, const unsigned char* bytes, const unsigned char* end) {
  for (; *text != '\0'; text += *text == ' ' ? 1 : 2) {
    if (*text == ' ') continue;
    if (bytes == end || (*text != '.' && *bytes != byte_at(text))) return 0;
    ++bytes;
  }
  return 1;
}

/* Waits for a datagram to our connection that begins like this after the UDP header. */
static void expect(const char* text) {
  for (const time_t limit = time(NULL) + 30; time(NULL) < limit; mprud_poll(queue, NULL, 0, 0)) {
    const ssize_t length = recv(own_socket, heard, sizeof heard, MSG_DONTWAIT);
    if (length < 0) continue;
    CHECK(matches("d501 .... 0900 .... 5552504d 07000000", heard, heard + length));
    if (matches(text, heard + 16, heard + length)) return;
  }
  fprintf(stderr, "this never came: %s\n", text);
  exit(1);
}

static mprud_event await(mprud_kind kind) {
  mprud_event event;
  CHECK(mprud_poll(queue, &event, 1, 30000000) == 1 && event.kind == kind);
  CHECK(event.status == MPRUD_OK);
  return event;
}

static void post(mprud_kind kind, mprud_connection connection, const void* data, size_t length) {
  const mprud_operation operation = {.struct_size = sizeof operation,
                                     .kind = kind,
                                     .connection = connection,
                                     .buffer = {data, length}};
  CHECK(mprud_post(queue, &operation) == MPRUD_OK);
}

static mprud_endpoint* open_both(void) {
  const mprud_endpoint_options options = {.struct_size = sizeof options, .peer_timeout_ms = 60000};
  mprud_endpoint* endpoint;
  socklen_t size = sizeof own_address;
  CHECK(mprud_endpoint_open(&options, &endpoint) == MPRUD_OK);
  CHECK(mprud_queue_open(endpoint, 0, &queue) == MPRUD_OK && mprud_listen(queue) == MPRUD_OK);
  own_address.sin_family = AF_INET;
  own_address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  library_address = own_address;
  library_address.sin_port = htons(atoi(strrchr(mprud_endpoint_address(endpoint), ':') + 1));
  own_socket = socket(AF_INET, SOCK_DGRAM, 0);
  CHECK(bind(own_socket, (struct sockaddr*)&own_address, size) == 0);
  CHECK(getsockname(own_socket, (struct sockaddr*)&own_address, &size) == 0);
  return endpoint;
}

static mprud_connection shake_hands(void) {
  const mprud_connection_options answer = {
      .struct_size = sizeof answer, .private_data = "ho", .private_length = 2};
  mprud_event request;
  /* A connect of version 255 is rejected as another version. */
  say("01ff", ORIGIN);
  expect("03 .. 0000 11223344 01000000");

  /* 38 bytes of offer in one fragment, with a nonce. Numbers start at 0x100, the MTU is 256 and the
   * credit 32. There is one path, and one contact. */
  say("0101",
      ORIGIN
      "2600 00 00 0102030405060708  00010000 0001 2000  01 00 0100"
      "00000000000000000000ffff7f000001 09000000 %04x 00 00  6869",
      own_address.sin_port);
  request = await(MPRUD_CONNECT_REQUEST);
  CHECK(request.length == 2 && memcmp(request.data, "hi", 2) == 0);
  CHECK(mprud_accept(queue, request.connection, &answer) == MPRUD_OK);
  expect("0201 0000 11223344  ........ ........ ........  ........ .... ....  686f");
  for (int i = 0; i < 4; ++i) {
    sprintf(their_index + 2 * i, "%02x", heard[24 + i]);
    sprintf(their_token + 2 * i, "%02x", heard[28 + i]);
  }
  return request.connection;
}

int main(void) {
  mprud_endpoint* endpoint = open_both();
  const mprud_connection connection = shake_hands();
  const mprud_region_options rights = {
      .struct_size = sizeof rights, .flags = MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC, .key = 0x77};
  mprud_region* region;
  uint64_t words[2] = {40, 0};
  char message[8];
  mprud_event event;
  CHECK(mprud_region_register(endpoint, words, sizeof words, &rights, &region) == MPRUD_OK);

  /* A bundle of a write of two bytes at 8, and a send of three with an immediate. */
  post(MPRUD_RECEIVE, connection, message, sizeof message);
  say("0a01",
      "00010000 00010000  01 00 0200 7700000000000000 0800000000000000 3412"
      "00 01 0300 2a000000 616263");
  await(MPRUD_CONNECTED);
  event = await(MPRUD_RECEIVE);
  CHECK(event.length == 3 && event.value == 42 && memcmp(message, "abc", 3) == 0);
  CHECK(words[1] == 0x1234);
  /* A report that one segment has come, and two messages are delivered. */
  expect("0701 0000 11223344  ........ ........ 01010000 ........ 00010000 00010000 02010000");

  /* A send of five bytes as a segment, whose record holds the last two. */
  post(MPRUD_RECEIVE, connection, message, sizeof message);
  say("0401", "01010000 03000000 0300000000000000  00 00 0200 6465  616263");
  CHECK(await(MPRUD_RECEIVE).length == 5 && memcmp(message, "abcde", 5) == 0);

  /* A fetch-and-add of 2, and its answer on the other stream. */
  say("0a01",
      "02010000 03010000  03 00 1000 7700000000000000 0000000000000000"
      "0200000000000000 0000000000000000");
  expect("0a01 0001 11223344  ........ ........  00 00 0800 2800000000000000");
  CHECK(words[0] == 42);

  /* The library's own send, and its reset. */
  post(MPRUD_SEND, connection, "xyz", 3);
  expect("0a01 0000 11223344  ........ ........  00 00 0300 78797a");
  CHECK(mprud_abort(endpoint, connection) == MPRUD_OK);
  expect("0901 0000 11223344");
  mprud_endpoint_close(endpoint);
  return 0;
}
