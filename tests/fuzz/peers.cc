#include "tests/fuzz/peers.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <iterator>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

namespace mprud::fuzz {
namespace {

using Operations = std::deque<mprud_operation>;

struct Connection {
  enum class State : uint8_t { kAsking, kAsked, kOpen };

  State state = State::kAsked;
  mprud_connection_options options{};
  Operations receives;
  Operations others;
};

std::mutex mutex;  // Adapters have threads.
const char* next_address = nullptr;
mprud_endpoint* last_opened = nullptr;

}  // namespace
}  // namespace mprud::fuzz

using mprud::fuzz::Connection;
using mprud::fuzz::mutex;
using mprud::fuzz::Operations;
using mprud::fuzz::Require;

// NOLINTBEGIN(readability-identifier-naming): the C API has named them.
struct mprud_region {
  const char* data;
  size_t length;
  uint64_t key;
  size_t users = 0;
};

struct mprud_queue {
  mprud_endpoint& endpoint;
};

struct mprud_endpoint {
  // NOLINTEND(readability-identifier-naming)
  void Tell(mprud_connection number, uint16_t kind, int status, std::string data = "") {
    data.resize(std::min<size_t>(data.size(), MPRUD_MAX_PRIVATE_DATA));
    const mprud_event event{kind,       0, status, number, connections[number].options.context,
                            data.size()};
    events.emplace_back(event, std::move(data));
  }

  void End(const mprud_operation& operation, mprud_event event) {
    if (operation.buffer.region != nullptr) --operation.buffer.region->users;
    if ((operation.flags & MPRUD_QUIET) != 0 && event.status == MPRUD_OK) return;
    if (event.kind == 0) event.kind = operation.kind;
    if (event.connection == 0) event.connection = operation.connection;
    event.context = operation.context;
    events.emplace_back(event, "");
  }

  mprud_status Close(mprud_connection number, int status, std::string data = "") {
    const auto found = connections.find(number);
    if (found == connections.end()) return MPRUD_ERR_NOT_CONNECTED;
    const Connection& connection = found->second;
    for (const auto& other : connection.others) End(other, {.status = status});
    for (const auto& receive : connection.receives) {
      End(receive, {.status = status != MPRUD_OK ? status : MPRUD_ERR_CANCELLED});
    }
    if (connection.state != Connection::State::kAsked) {
      Tell(number, MPRUD_CLOSED, status, std::move(data));
    }
    connections.erase(found);
    return MPRUD_OK;
  }

  void Deliver(mprud_connection number, std::string_view message, mprud_event event) {
    Connection& connection = connections[number];
    const bool shares = (connection.options.flags & MPRUD_SHARE_RECEIVES) != 0;
    Operations& receives = shares && connection.receives.empty() ? pools[connection.options.pool]
                                                                 : connection.receives;
    if (receives.empty()) return;
    const mprud_buffer& buffer = receives.front().buffer;
    event.connection = number;
    event.length = message.size();
    if (event.kind == MPRUD_RECEIVE && message.size() > buffer.length) {
      event.status = MPRUD_ERR_TRUNCATED;
    } else if (event.kind == MPRUD_RECEIVE) {
      std::ranges::copy(message, static_cast<char*>(const_cast<void*>(buffer.data)));
    }
    End(receives.front(), event);
    receives.pop_front();
  }

  void Serve(Connection& connection, int status) {
    if (connection.others.empty()) return;
    const mprud_operation& operation = connection.others.front();
    if (operation.kind == MPRUD_READ && operation.buffer.length > 0) {
      std::memset(const_cast<void*>(operation.buffer.data), 'r', operation.buffer.length);
    }
    End(operation, {.status = status, .length = operation.buffer.length});
    connection.others.pop_front();
  }

  const char* address;
  const mprud_queue* listener = nullptr;  // Adapters take all their events from that one.
  bool is_deserted = false;
  uint64_t last_number = 0;
  std::map<mprud_connection, Connection> connections;
  std::map<uint64_t, Operations> pools;
  std::deque<std::pair<mprud_event, std::string>> events;
  std::deque<std::string> polled_data;
};

namespace mprud::fuzz {

mprud_endpoint& CatchEndpoint(const char* address, const std::function<void()>& open) {
  next_address = address;
  open();
  return *last_opened;
}

void Play(mprud_endpoint& endpoint, Input& input, const Speech& speech) {
  const std::lock_guard lock(mutex);
  endpoint.is_deserted = false;
  const uint32_t deed = input.Below(16);
  if (deed == 15 || endpoint.connections.empty()) {
    return endpoint.Tell(++endpoint.last_number, MPRUD_CONNECT_REQUEST, MPRUD_OK,
                         Spoiled(input, speech.request()));
  }
  auto& [number, connection] =
      *std::next(endpoint.connections.begin(), input.Below(endpoint.connections.size()));
  if (deed == 14) {
    endpoint.Close(number, input.OneOf({MPRUD_ERR_RESET, MPRUD_ERR_TIMEOUT, MPRUD_ERR_PROTOCOL}));
  } else if (connection.state == Connection::State::kAsking && deed % 2 == 1) {
    endpoint.Close(number, MPRUD_ERR_REJECTED, Spoiled(input, speech.rejection()));
  } else if (connection.state == Connection::State::kAsking) {
    connection.state = Connection::State::kOpen;
    endpoint.Tell(number, MPRUD_CONNECTED, MPRUD_OK, Spoiled(input, speech.acceptance()));
  } else if (connection.state == Connection::State::kAsked) {
    return;
  } else if (deed == 13) {
    endpoint.Close(number, MPRUD_OK);
  } else if (deed >= 10) {
    const int status = input.OneOf({MPRUD_OK, MPRUD_OK, MPRUD_ERR_KEY, MPRUD_ERR_TRUNCATED});
    for (int count = input.OneOf({1, 100}); count > 0; --count) endpoint.Serve(connection, status);
  } else {
    const uint16_t kind = deed == 9 ? MPRUD_NOTIFIED : MPRUD_RECEIVE;
    const uint16_t flags = deed >= 8 ? MPRUD_IMMEDIATE : 0;
    const std::string message = Spoiled(input, speech.message());
    // Enough of them spend any credit.
    for (int count = deed == 7 ? 24 : 1; count > 0; --count) {
      endpoint.Deliver(number, message, {kind, flags});
    }
  }
}

void Desert(mprud_endpoint& endpoint) {
  const std::lock_guard lock(mutex);
  endpoint.is_deserted = true;
  while (!endpoint.connections.empty()) {
    endpoint.Close(endpoint.connections.begin()->first, MPRUD_ERR_RESET);
  }
}

}  // namespace mprud::fuzz

int mprud_list_devices(const mprud_endpoint_options*, mprud_device*, int) { return 0; }

mprud_status mprud_endpoint_open(const mprud_endpoint_options*, mprud_endpoint** endpoint) {
  *endpoint = mprud::fuzz::last_opened = new mprud_endpoint{mprud::fuzz::next_address};
  return MPRUD_OK;
}

const char* mprud_endpoint_address(const mprud_endpoint* endpoint) { return endpoint->address; }
int mprud_endpoint_is_inherited(const mprud_endpoint*) { return 0; }
mprud_status mprud_append_counters(mprud_endpoint*) { return MPRUD_OK; }
mprud_status mprud_set_flags(mprud_endpoint*, mprud_connection, uint32_t) { return MPRUD_OK; }
mprud_status mprud_set_traffic_class(mprud_endpoint*, uint32_t, uint32_t) { return MPRUD_OK; }

mprud_status mprud_counter(mprud_endpoint*, mprud_connection, const char*, uint64_t* value) {
  *value = 0;
  return MPRUD_OK;
}

mprud_status mprud_region_register(mprud_endpoint*, void* data, size_t length,
                                   const mprud_region_options* options, mprud_region** region) {
  const uint64_t key = options != nullptr && options->key != 0 ? options->key : 77;
  *region = new mprud_region{static_cast<char*>(data), length, key};
  return MPRUD_OK;
}

mprud_status mprud_region_expose(mprud_region*, void* data, size_t length,
                                 const mprud_region_options* options, mprud_region** part) {
  return mprud_region_register(nullptr, data, length, options, part);
}

mprud_status mprud_region_deregister(mprud_region* region) {
  const std::lock_guard lock(mutex);
  Require(region == nullptr || region->users == 0, "a region is freed while it is in use");
  delete region;
  return MPRUD_OK;
}

void mprud_region_destroy(mprud_region* region) { mprud_region_deregister(region); }
uint64_t mprud_region_key(const mprud_region* region) { return region ? region->key : 0; }

mprud_status mprud_queue_open(mprud_endpoint* endpoint, uint32_t, mprud_queue** queue) {
  *queue = new mprud_queue{*endpoint};
  return MPRUD_OK;
}

mprud_status mprud_queue_close(mprud_queue* queue) {
  delete queue;
  return MPRUD_OK;
}

void mprud_queue_destroy(mprud_queue*) { Require(false, "a peer has stopped the adapter"); }
mprud_status mprud_queue_descriptor(mprud_queue*, int*) { return MPRUD_ERR_DEVICE; }

mprud_status mprud_listen(mprud_queue* queue) {
  queue->endpoint.listener = queue;
  return MPRUD_OK;
}

int mprud_poll(mprud_queue* queue, mprud_event* events, int count, int64_t) {
  const std::lock_guard lock(mutex);
  mprud_endpoint& endpoint = queue->endpoint;
  if (queue != endpoint.listener) return 0;
  endpoint.polled_data.clear();
  int given = 0;
  for (; given < count && !endpoint.events.empty(); endpoint.events.pop_front()) {
    auto& [event, data] = endpoint.events.front();
    if (!data.empty()) event.data = endpoint.polled_data.emplace_back(std::move(data)).data();
    events[given++] = event;
  }
  return given;
}

mprud_status mprud_connect(mprud_queue* queue, const char*, const mprud_connection_options* options,
                           mprud_connection* connection) {
  const std::lock_guard lock(mutex);
  mprud_endpoint& endpoint = queue->endpoint;
  *connection = ++endpoint.last_number;
  endpoint.connections[*connection] = {Connection::State::kAsking, *options};
  if (endpoint.is_deserted) endpoint.Close(*connection, MPRUD_ERR_REJECTED);
  return MPRUD_OK;
}

mprud_status mprud_accept(mprud_queue* queue, mprud_connection connection,
                          const mprud_connection_options* options) {
  const std::lock_guard lock(mutex);
  const auto found = queue->endpoint.connections.find(connection);
  if (found == queue->endpoint.connections.end()) return MPRUD_ERR_NOT_CONNECTED;
  found->second = {Connection::State::kOpen, *options};
  queue->endpoint.Tell(connection, MPRUD_CONNECTED, MPRUD_OK);
  return MPRUD_OK;
}

mprud_status mprud_reject(mprud_endpoint* endpoint, mprud_connection connection, const void*,
                          size_t private_length) {
  Require(private_length <= MPRUD_MAX_PRIVATE_DATA, "a rejection is too long");
  return mprud_abort(endpoint, connection);
}

mprud_status mprud_disconnect(mprud_endpoint* endpoint, mprud_connection connection) {
  const std::lock_guard lock(mutex);
  return endpoint->Close(connection, MPRUD_OK);
}

mprud_status mprud_abort(mprud_endpoint* endpoint, mprud_connection connection) {
  const std::lock_guard lock(mutex);
  return endpoint->Close(connection, MPRUD_ERR_CANCELLED);
}

mprud_status mprud_post(mprud_queue* queue, const mprud_operation* operation) {
  const std::lock_guard lock(mutex);
  mprud_endpoint& endpoint = queue->endpoint;
  const auto& [data, length, region] = operation->buffer;
  if (region != nullptr) {
    const size_t offset = static_cast<const char*>(data) - region->data;
    Require(offset <= region->length && length <= region->length - offset, "it leaves its region");
    ++region->users;
  }
  const auto found = endpoint.connections.find(operation->connection);
  if (operation->connection == 0) {
    endpoint.pools[operation->pool].push_back(*operation);
  } else if (found == endpoint.connections.end()) {
    endpoint.End(*operation, {.status = MPRUD_ERR_NOT_CONNECTED});
  } else if (operation->kind == MPRUD_RECEIVE) {
    found->second.receives.push_back(*operation);
  } else {
    found->second.others.push_back(*operation);
  }
  return MPRUD_OK;
}
