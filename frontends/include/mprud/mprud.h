/* MPRUD: reliable messages and one-sided operations over many paths, on RDMA NICs or UDP.
 *
 * An endpoint owns a device and serves any number of connections. Operations are posted to a
 * queue, and each ends as one event on that queue. Until then its buffers belong to the endpoint.
 *
 * Calls that can fail return MPRUD_OK or a negative mprud_status, and then change nothing. But an
 * endpoint that runs out of memory in mid-work, or whose GPU fails, stops: what was open ends with
 * MPRUD_ERR_DEVICE, and after those events its polls fail with that too.
 *
 * A struct that the caller fills in begins with its own size, and zero is the default of every
 * other field. Fields are only ever added at the end, so a program keeps working with later
 * libraries:
 *
 *   mprud_endpoint_options options = {.struct_size = sizeof options, .device = "udp"};
 *
 * Each struct's flags have bits of their own, so that no kind or other flag passes for one.
 *
 * Without MPRUD_ENGINE_THREAD, an endpoint and all that is made from it belong to one thread at a
 * time, and it works only inside mprud_poll() and the calls that close or destroy. With it, any
 * thread may make any call, but a queue still belongs to one thread at a time.
 *
 * A forked child may close or destroy what it inherited, which does nothing. Its other calls on
 * those objects fail with MPRUD_ERR_INVALID. */

#ifndef MPRUD_FRONTENDS_INCLUDE_MPRUD_MPRUD_H_
#define MPRUD_FRONTENDS_INCLUDE_MPRUD_MPRUD_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

/* Later libraries may add codes. */
typedef enum mprud_status {
  MPRUD_OK = 0,
  MPRUD_ERR_INVALID = -1,        /* An argument, option or MPRUD_* variable is wrong. */
  MPRUD_ERR_FULL = -2,           /* A queue or pool is full. Poll, and try again. */
  MPRUD_ERR_DEVICE = -3,         /* The device or the system refused, or memory ran out. */
  MPRUD_ERR_NOT_CONNECTED = -4,  /* The connection is unknown, closing or closed. */
  MPRUD_ERR_REJECTED = -5,       /* The peer declined the connection, or nobody listens there. */
  MPRUD_ERR_VERSION = -6,        /* The peer speaks another version of the protocol. */
  MPRUD_ERR_TIMEOUT = -7,        /* Nothing got through for the peer timeout. */
  MPRUD_ERR_RESET = -8,          /* The peer aborted the connection, has gone, or has restarted. */
  MPRUD_ERR_PROTOCOL = -9,       /* The peer contradicted itself. */
  MPRUD_ERR_TRUNCATED = -10,     /* The message was larger than its receive. Both sides get it. */
  MPRUD_ERR_CANCELLED = -11,     /* It was cancelled, or its connection closed or stopped first. */
  MPRUD_ERR_KEY = -12,           /* The peer has no region with that key. */
  MPRUD_ERR_RANGE = -13,         /* Outside the peer's region, or an atomic that is not aligned. */
  MPRUD_ERR_ACCESS = -14,        /* The peer's region or connection lacks that right. */
  MPRUD_ERR_BUSY = -15,          /* Operations or connections still use it. */
  MPRUD_ERR_NOT_FOUND = -16,     /* No such receive or counter. */
  MPRUD_ERR_AUTH = -17,          /* The two ends do not have the same $MPRUD_KEY. */
  MPRUD_ERR_LOWEST = -0x7fffffff /* Never returned. It lets this type hold the later codes. */
} mprud_status;

/* What a code means. Never null. */
const char* mprud_strerror(int status);

/* Why this thread's latest failed call failed: the thing, its value, and what to do. */
const char* mprud_last_error(void);

/* Of the library that is loaded, as "MAJOR.MINOR.PATCH". */
const char* mprud_version(void);

/* ---- Endpoints ---- */

typedef struct mprud_endpoint mprud_endpoint;

enum {
  /* A thread of the library's does the work, and sleeps when idle. */
  MPRUD_ENGINE_THREAD = 1 << 24,
  /* Nothing ever sleeps: the least latency, for a whole core. */
  MPRUD_BUSY_POLL = 1 << 25,
  /* With nothing to do for 20 us, each turn of the loop offers its core to other threads. */
  MPRUD_YIELD_WHEN_IDLE = 1 << 23,
  /* A promise to poll again as soon as the events are handled. The acknowledgement of a message
   * then leaves behind the answer to it, and does not delay that. */
  MPRUD_ANSWERS_FIRST = 1 << 26,
  /* With that, a peer's one-sided operation is still acknowledged at once. It gives no event, so
   * this is for a program that polls again only when an event calls for it. */
  MPRUD_PROMPT_ONE_SIDED = 1 << 7,
  /* If `port` is taken, any free one is used. */
  MPRUD_PORT_IF_FREE = 1 << 27
};

enum { MPRUD_DEFAULT_PEER_TIMEOUT_MS = 600000 };

typedef struct mprud_endpoint_options {
  uint32_t struct_size;
  uint32_t flags;

  /* "udp", or RDMA devices as in NCCL_IB_HCA. By default $MPRUD_DEVICE, or the best there is. */
  const char* device;

  /* Local IP addresses, "10.0.0.1,10.0.1.1". Entry i pairs with the peer's entry i. By default
   * $MPRUD_ADDRESS, or they are found. "0.0.0.0" or "::" receives UDP on all of that family. */
  const char* addresses;

  uint32_t port;            /* Over UDP, the port to receive on. By default any free one. */
  uint32_t paths;           /* Of a connection, up to 64. By default $MPRUD_PATHS, or by device. */
  uint32_t mtu;             /* The most payload in a datagram. By default $MPRUD_MTU, or found. */
  uint32_t peer_timeout_ms; /* By default $MPRUD_PEER_TIMEOUT, or ten minutes. */
  uint32_t max_connections; /* By default 16384. */
  uint32_t max_operations;  /* Open at once, over all queues. By default 8192. */

  /* Values that win over MPRUD_* variables, named in lower case: "tclass=104 ecn=off".
   * With "key=SECRET" or "key_file=PATH" all traffic is encrypted and authenticated. */
  const char* settings;

  /* For a layer that runs other programs: its name in the line of $MPRUD_COUNTERS. */
  const char* adapter;

  /* How many connections receive large messages at once. Fewer pin less memory. By default many. */
  uint64_t bulk_connections;
} mprud_endpoint_options;

/* An address that an endpoint could use. Its size never changes. */
typedef struct mprud_device {
  char name[80];    /* For the option `device`: "udp", or an RDMA port such as "mlx5_0:1". */
  char address[48]; /* For the option `addresses`. */
  uint32_t is_rdma; /* Then registering memory pins its pages. */
  uint32_t mtu;     /* The most payload in a datagram. */
  uint64_t reserved[7];
} mprud_device;

/* Lists what `options` and the MPRUD_* variables allow, best first. Fills in up to `count`, and
 * returns how many there are, or a negative mprud_status if there is none. */
int mprud_list_devices(const mprud_endpoint_options* options, mprud_device* devices, int count);

/* `options` may be null. */
mprud_status mprud_endpoint_open(const mprud_endpoint_options* options, mprud_endpoint** endpoint);

/* Aborts its connections, and frees it with its queues and regions. No other call on any of them
 * may be under way. Afterwards nothing touches any buffer. Null is allowed. */
void mprud_endpoint_close(mprud_endpoint* endpoint);

/* What peers give to mprud_connect(), such as "udp://10.0.0.1:7000". It lasts as long as the
 * endpoint. */
const char* mprud_endpoint_address(const mprud_endpoint* endpoint);

/* Not zero in a forked child, if the endpoint is its parent's. It makes no system call. */
int mprud_endpoint_is_inherited(const mprud_endpoint* endpoint);

/* ---- Addresses ---- */

/* Room for any address, with its final zero. */
enum { MPRUD_MAX_ADDRESS = 4352 };

/* Writes the short form of an address that has no host name, and zeros after it. Returns its
 * length, which is 13 for one IPv4 address over UDP, or MPRUD_ERR_FULL if that is above `size`. */
int mprud_address_pack(const char* address, void* bytes, size_t size);

/* The reverse. An address has only one short form, so those can be compared as bytes. */
mprud_status mprud_address_unpack(const void* bytes, size_t size, char address[MPRUD_MAX_ADDRESS]);

/* ---- Regions ---- */

typedef struct mprud_region mprud_region;

/* A buffer of up to this many bytes needs no region. */
enum { MPRUD_MAX_UNREGISTERED = 128 };

enum {
  /* The memory is that of a CUDA GPU, so even the smallest buffer in it must name its region. When
   * an event tells of bytes, running kernels can see them: no flush is needed. It takes no atomics.
   * A part made by mprud_region_expose() is what its whole is. */
  MPRUD_GPU_MEMORY = 1 << 15,
  MPRUD_REMOTE_READ = 1 << 16,
  MPRUD_REMOTE_WRITE = 1 << 17,
  MPRUD_REMOTE_ATOMIC = 1 << 18,
  /* The default: peers' writes are copied in, so a byte is only ever old or new. */
  MPRUD_COPY_ONLY = 1 << 19,
  /* The memory cannot be written, so it serves only sends, writes and peers' reads. */
  MPRUD_READ_ONLY = 1 << 20,
  /* A promise that nobody looks at the range of a write until told that it has succeeded. Writes
   * then need no copy, but until then the range may hold other bytes of the same connection. */
  MPRUD_ZERO_COPY_WRITES = 1 << 21
};

typedef struct mprud_region_options {
  uint32_t struct_size;
  uint32_t flags;
  uint64_t base; /* The address that peers give for the first byte. */
  uint64_t key; /* By default 64 random bits. A key of your own is only as secret as you make it. */
} mprud_region_options;

/* With null `options`, peers have no rights. */
mprud_status mprud_region_register(mprud_endpoint* endpoint, void* data, size_t length,
                                   const mprud_region_options* options, mprud_region** region);

/* Makes a region of part of `whole`, with its own key, base and rights, and pins nothing anew. The
 * two may be freed in either order. */
mprud_status mprud_region_expose(mprud_region* whole, void* data, size_t length,
                                 const mprud_region_options* options, mprud_region** part);

/* Afterwards nothing touches the memory, and peers' unfinished writes fail with MPRUD_ERR_KEY.
 * Their reads that have begun are answered from a copy. If that cannot be made, or the copies would
 * exceed the region's size by 256 MiB, the reader's connection is reset with MPRUD_ERR_DEVICE.
 * MPRUD_ERR_BUSY while an operation of your own uses the region. Null is allowed. */
mprud_status mprud_region_deregister(mprud_region* region);

/* The same, but never busy: receives into it are cancelled, and connections with other operations
 * on it are aborted. A receive that a message has taken counts among those; if it is a shared one,
 * the call first waits up to half a second for it to end. */
void mprud_region_destroy(mprud_region* region);

/* Any connected peer that knows it has the region's rights. */
uint64_t mprud_region_key(const mprud_region* region);

/* ---- GPU memory ---- */

/* Loads the CUDA driver, and returns how many GPUs it has, or a negative mprud_status if none. */
int mprud_gpu_count(void);

/* Not zero for GPU memory that the device cannot reach, as over UDP. All operations work on it,
 * but every byte is copied through the host's memory. */
int mprud_region_is_staged(const mprud_region* region);

/* Copies to, from or within GPU memory, registered or not, and waits until that is done. It does
 * not wait for kernels. Any thread may call it. */
mprud_status mprud_gpu_copy(void* to, const void* from, size_t length);

/* ---- Queues and events ---- */

typedef struct mprud_queue mprud_queue;

/* Names a connection of one endpoint, and is never zero. After the end it names none, but for a
 * chance of one in 2^31 that an open connection has drawn it again. */
typedef uint64_t mprud_connection;

typedef enum mprud_kind {
  /* Operations, and the events that end them. */
  MPRUD_SEND = 1, /* Success means that the peer's receive has completed. */
  MPRUD_RECEIVE = 2,
  MPRUD_WRITE = 3,
  MPRUD_READ = 4,
  MPRUD_FETCH_ADD = 5,
  MPRUD_COMPARE_SWAP = 6,

  /* A peer's write with an immediate is in place. It ends a receive, whose buffer is untouched. */
  MPRUD_NOTIFIED = 32,

  /* Events of connections. */
  MPRUD_CONNECT_REQUEST = 64, /* Answer with mprud_accept() or mprud_reject(). */
  MPRUD_CONNECTED = 65,       /* On both sides. Operations may be posted before it. */
  MPRUD_CLOSED = 66           /* The last. Its status is MPRUD_OK after a graceful close. */
} mprud_kind;

/* Flags of operations and events. */
enum {
  /* A send or write carries `immediate`, which is the event's `value`. */
  MPRUD_IMMEDIATE = 1 << 8,
  /* No event on success. It has ended once a later operation of the connection has, other than a
   * receive. So make one in every so many an ordinary one, or a full queue has nothing to tell. */
  MPRUD_QUIET = 1 << 9,
  /* The bytes of a send or write are copied in the call. They need no region, and are free at once.
   */
  MPRUD_INJECT = 1 << 10,
  /* On MPRUD_CLOSED with MPRUD_ERR_TIMEOUT: the peer answered probes, but all data was lost. */
  MPRUD_DATA_LOST = 1 << 11
};

enum { MPRUD_MAX_INJECT = 16384 };

/* Its size never changes. */
typedef struct mprud_event {
  uint16_t kind; /* mprud_kind */
  uint16_t flags;
  int32_t status; /* mprud_status */
  mprud_connection connection;
  uint64_t context; /* The operation's, or else the connection's. */
  uint64_t length;  /* Of the message, write or read; or of `data`. */
  uint64_t value;   /* The immediate, what an atomic found, or the errno behind MPRUD_CLOSED. */

  /* For MPRUD_CONNECT_REQUEST, and for the answer that the connecting side gets: the peer's private
   * data. It lasts until the next poll of this queue. */
  const void* data;

  uint64_t reserved[2];
} mprud_event;

/* `depth` operations may be open or have events waiting. Zero for 1024. */
mprud_status mprud_queue_open(mprud_endpoint* endpoint, uint32_t depth, mprud_queue** queue);

/* MPRUD_ERR_BUSY while it has open operations or connections. Null is allowed. */
mprud_status mprud_queue_close(mprud_queue* queue);

/* The same, but never busy: its receives are cancelled, and its connections and those of its other
 * operations are aborted. Afterwards nothing touches their buffers. */
void mprud_queue_destroy(mprud_queue* queue);

/* Fills in up to `count` events and returns how many, or a negative mprud_status. It waits up to
 * `timeout_us` for the first: zero for not at all, negative for ever. */
int mprud_poll(mprud_queue* queue, mprud_event* events, int count, int64_t timeout_us);

/* For poll() and level-triggered epoll. Once mprud_poll() has found no event, it becomes readable
 * when the queue should be polled again: at an event, and without an engine thread also when the
 * endpoint has work or a timer is due. Do not read or close it. */
mprud_status mprud_queue_descriptor(mprud_queue* queue, int* descriptor);

/* Ends the wait of the queue's poll, or else of its next that finds no event, and until then makes
 * its descriptor readable. Any thread may call it, also without an engine thread. */
mprud_status mprud_queue_wake(mprud_queue* queue);

/* ---- Connections ---- */

enum { MPRUD_MAX_PRIVATE_DATA = 196 };

enum {
  /* All of the buffer of a receive or read may be overwritten: also past the end of its message,
   * and also if it fails. That saves each message a round trip, where sizes are known or repeat. */
  MPRUD_WHOLE_BUFFERS = 1 << 22,
  /* With no receive of its own, the connection takes a shared one from its `pool`. */
  MPRUD_SHARE_RECEIVES = 1 << 28,
  /* If either side sets it, nothing takes effect that was posted behind an operation that fails.
   * All of that ends with MPRUD_ERR_CANCELLED, as do the receives of the side that refused. */
  MPRUD_STOP_AT_FAILURE = 1 << 29,
  /* Silence ends the connection only while a message is under way. Receives wait for ever. */
  MPRUD_PATIENT = 1 << 30,
  /* The peer's operations of that kind fail with MPRUD_ERR_ACCESS, whatever the region allows. */
  MPRUD_NO_READS = 1 << 12,
  MPRUD_NO_WRITES = 1 << 13,
  MPRUD_NO_ATOMICS = 1 << 14
};

typedef struct mprud_connection_options {
  uint32_t struct_size;
  uint32_t flags;
  uint64_t context;
  const void* private_data;
  uint32_t private_length;
  uint32_t priority; /* 0 to 7, higher first. The connecting side's holds in both directions. */
  uint64_t pool;     /* With MPRUD_SHARE_RECEIVES, 0 to 65535. */
} mprud_connection_options;

/* Requests come to this queue from now on, in place of any other. Until then they are rejected. */
mprud_status mprud_listen(mprud_queue* queue);

/* The connection's events come to `queue`. `options` may be null. */
mprud_status mprud_connect(mprud_queue* queue, const char* address,
                           const mprud_connection_options* options, mprud_connection* connection);
mprud_status mprud_accept(mprud_queue* queue, mprud_connection connection,
                          const mprud_connection_options* options);

/* No event follows. Under loss, the peer may be told without the private data. */
mprud_status mprud_reject(mprud_endpoint* endpoint, mprud_connection connection,
                          const void* private_data, size_t private_length);

/* The IP header's DSCP and ECN, 0 to 255, for what this side sends on connections of that priority
 * that are made afterwards. It wins over $MPRUD_TCLASS and $MPRUD_PRIORITY_DSCP. */
mprud_status mprud_set_traffic_class(mprud_endpoint* endpoint, uint32_t priority,
                                     uint32_t traffic_class);

/* Replaces the connection's MPRUD_PATIENT and MPRUD_NO_* flags. It takes no others. */
mprud_status mprud_set_flags(mprud_endpoint* endpoint, mprud_connection connection, uint32_t flags);

/* What has been posted is still carried out; receives that no send meets are cancelled. */
mprud_status mprud_disconnect(mprud_endpoint* endpoint, mprud_connection connection);

/* Ends it at once, and cancels its operations. */
mprud_status mprud_abort(mprud_endpoint* endpoint, mprud_connection connection);

/* The peer's address, as mprud_connect() takes it. It is known from MPRUD_CONNECT_REQUEST on. */
mprud_status mprud_peer_address(mprud_endpoint* endpoint, mprud_connection connection,
                                char address[MPRUD_MAX_ADDRESS]);

/* ---- Counters ---- */

/* A counter such as "bytes_sent". With connection zero, the sum over all that there have been. */
mprud_status mprud_counter(mprud_endpoint* endpoint, mprud_connection connection, const char* name,
                           uint64_t* value);

/* The name of each counter in turn, from 0. Null after the last. */
const char* mprud_counter_name(uint32_t index);

/* The outgoing direction of one path. Its size never changes. */
typedef struct mprud_path {
  uint64_t up; /* Zero while it is not used because it carries nothing. */
  uint64_t round_trip_ns;
  uint64_t window_bytes; /* The most that may be in flight on it. */
  uint64_t datagrams_sent;
  uint64_t bytes_sent; /* Of messages, with repairs. */
  uint64_t datagrams_lost;
  uint64_t probes_sent;
  uint64_t ecn_marks;
  uint64_t relabels; /* Times that it took a new flow label, in search of another route. */
  uint64_t failures; /* Times that it was declared down, */
  uint64_t returns;  /* and came back. */
  uint64_t reserved[5];
} mprud_path;

enum { MPRUD_MAX_PATHS = 64 };

/* Fills in up to `count`, and returns how many paths there are, or a negative mprud_status. A
 * connection that is not open yet has none, and nor has one that has been idle for a second. */
int mprud_paths(mprud_endpoint* endpoint, mprud_connection connection, mprud_path* paths,
                int count);

enum { MPRUD_MAX_EXPLANATION = 16384 };

/* Why the connection sends no faster, for people: a sentence that names its main limit, and then a
 * line for each path. Connection zero is the one that has sent most. As snprintf(), it writes up to
 * `size` bytes and returns the whole length, or else a negative mprud_status. */
int mprud_explain(mprud_endpoint* endpoint, mprud_connection connection, char* text, int size);

/* Appends the endpoint's line to $MPRUD_COUNTERS now, and not when it closes. */
mprud_status mprud_append_counters(mprud_endpoint* endpoint);

/* ---- Operations ---- */

enum { MPRUD_MAX_PARTS = 16 };

/* Its size never changes. */
typedef struct mprud_buffer {
  const void* data; /* A receive or a read writes to it. */
  size_t length;
  mprud_region* region;
} mprud_buffer;

typedef struct mprud_operation {
  uint32_t struct_size;
  uint16_t kind; /* mprud_kind */
  uint16_t flags;
  mprud_connection connection; /* Zero for a shared receive. */
  uint64_t context;
  mprud_buffer buffer;

  /* In place of `buffer`, parts that follow one another. The array is needed only in the call. */
  const mprud_buffer* parts;
  uint32_t part_count;

  uint32_t immediate;
  uint64_t key;      /* Of the peer's region, */
  uint64_t address;  /* and where in it: its base, plus the offset. */
  uint64_t operand;  /* To add, or to swap in */
  uint64_t expected; /* if this is found. */
  uint64_t pool;     /* Of a shared receive. */
} mprud_operation;

/* The Nth send of a connection meets the peer's Nth receive. All but receives take effect at the
 * peer, and end here, in the order posted. One that the peer refuses fails alone, unless the
 * connection has MPRUD_STOP_AT_FAILURE. If the
 * connection has gone, that is told by the operation's event. */
mprud_status mprud_post(mprud_queue* queue, const mprud_operation* operation);

/* Ends this queue's oldest receive with that connection and context, with MPRUD_ERR_CANCELLED.
 * MPRUD_ERR_NOT_FOUND if a message has taken it already. */
mprud_status mprud_cancel(mprud_queue* queue, mprud_connection connection, uint64_t context);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif /* MPRUD_FRONTENDS_INCLUDE_MPRUD_MPRUD_H_ */
