/* A peer that speaks version 1 of the wire format, byte by byte over a UDP socket, to an endpoint
 * of the library, which must refuse it in a way that it understands. Fields are in hexadecimal and
 * little-endian. In what is expected, ".." is any byte. */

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
  const int used = sprintf(text, "d501 %04x 0100 0900 5552504d 00000000 %s 0000 00000000 ",
                           own_address.sin_port, type_and_version);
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

int main(void) {
  mprud_endpoint* endpoint = open_both();
  mprud_event event;
  /* A whole Connect: 38 bytes of offer in one fragment, with one path and one contact. */
  say("0101",
      ORIGIN
      "2600 00 00 0102030405060708  00010000 0001 2000  01 00 0100"
      "00000000000000000000ffff7f000001 09000000 %04x 00 00  6869",
      own_address.sin_port);
  /* A Reject, whose reason is the version. The listener is not troubled with it. */
  expect("03 .. 0000 11223344 01000000");
  CHECK(mprud_poll(queue, &event, 1, 0) == 0);
  mprud_endpoint_close(endpoint);
  return 0;
}
