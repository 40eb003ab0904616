// Fetches a file with one-sided reads. The serving side only maps it and answers the request.
//
//   c++ -std=c++20 read_file.cc $(pkg-config --cflags --libs mprud) -o read_file
//   ./read_file serve FILE            prints an address, and serves until all who came have left
//   ./read_file fetch ADDRESS >COPY
//
// MPRUD_DEVICE and MPRUD_ADDRESS choose the network.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <mprud/mprud.hpp>
#include <optional>
#include <set>
#include <system_error>
#include <vector>

namespace {

constexpr uint64_t kBlock = 1 << 20;
constexpr uint64_t kDepth = 8;

// The private data of the answer.
struct Offer {
  uint64_t key;
  uint64_t size;
};

mprud_event AwaitKind(const mprud::Queue& queue, mprud_kind kind) {
  mprud_event event{};
  while (queue.Poll({&event, 1}, mprud::Queue::kForever).front().kind != kind &&
         event.status == MPRUD_OK) {
  }
  if (event.status != MPRUD_OK) throw std::runtime_error(mprud_strerror(event.status));
  return event;
}

std::span<const std::byte> MapFile(const char* path) {
  const int file = open(path, O_RDONLY);
  struct stat facts {};
  if (file >= 0 && fstat(file, &facts) == 0) {
    if (facts.st_size == 0) return {};
    const auto size = static_cast<size_t>(facts.st_size);
    void* bytes = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes != MAP_FAILED) return {static_cast<const std::byte*>(bytes), size};
  }
  throw std::system_error(errno, std::generic_category(), path);
}

void Serve(const char* path) {
  const std::span<const std::byte> file = MapFile(path);
  const mprud::Endpoint endpoint;
  std::optional<mprud::Region> region;  // A region cannot be empty.
  if (!file.empty()) region = mprud::Region::ReadOnly(endpoint, file, {.flags = MPRUD_REMOTE_READ});
  const mprud::Queue queue(endpoint);
  queue.Listen();
  std::cout << endpoint.address() << '\n' << std::flush;

  const Offer offer{region ? region->key() : 0, file.size()};
  const mprud_connection_options answer{.private_data = &offer, .private_length = sizeof offer};
  std::set<mprud::Connection> clients;
  // Polling is what serves the reads. A client that fails is no reason to drop the others.
  for (bool is_over = false; !is_over;) {
    mprud_event event{};
    if (queue.Poll({&event, 1}, mprud::Queue::kForever).front().kind == MPRUD_CONNECT_REQUEST) {
      if (queue.Accept(event.connection, answer)) clients.insert(event.connection);
    } else if (event.kind == MPRUD_CLOSED && clients.erase(event.connection) > 0) {
      if (event.status != MPRUD_OK) {
        std::cerr << "a client left: " << mprud_strerror(event.status) << '\n';
      }
      is_over = clients.empty();
    }
  }
}

void Fetch(const char* address) {
  std::vector<std::byte> blocks(kDepth * kBlock);
  // With an engine thread, reads go on while we write the output.
  const mprud::Endpoint endpoint({.flags = MPRUD_ENGINE_THREAD});
  const mprud::Region region(endpoint, blocks);
  const mprud::Queue queue(endpoint);
  const mprud::Connection server = queue.Connect(address);
  const auto answer = mprud::PrivateData(AwaitKind(queue, MPRUD_CONNECTED));
  Offer offer{};
  if (answer.size() != sizeof offer) throw std::runtime_error("the peer serves no file");
  std::memcpy(&offer, answer.data(), sizeof offer);

  const auto block_at = [&](uint64_t offset) {
    return std::span(blocks).subspan(offset % blocks.size(), std::min(kBlock, offer.size - offset));
  };
  for (uint64_t asked = 0, done = 0; done < offer.size; done += kBlock) {
    for (; asked < offer.size && asked < done + blocks.size(); asked += kBlock) {
      queue.Post(mprud::Read(server, block_at(asked), {offer.key, asked}).In(region));
    }
    // Reads end in the order posted.
    const auto length = static_cast<std::streamsize>(AwaitKind(queue, MPRUD_READ).length);
    std::cout.write(reinterpret_cast<const char*>(block_at(done).data()), length);
    if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  }
  endpoint.Disconnect(server);
  AwaitKind(queue, MPRUD_CLOSED);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string command = argc == 3 ? argv[1] : "";
  if (command != "serve" && command != "fetch") {
    std::cerr << "Usage: read_file serve FILE | read_file fetch ADDRESS\n";
    return 2;
  }
  (command == "serve" ? Serve : Fetch)(argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "read_file: " << error.what() << '\n';
  return 1;
}
