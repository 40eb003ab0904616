// A user's C++ source, which names all of mprud.hpp. It is only compiled.

#include <array>
#include <mprud/mprud.hpp>
#include <utility>

using namespace std::chrono_literals;

uint64_t Use(std::span<std::byte> bytes, std::span<const std::byte> constant) try {
  mprud::Endpoint first;
  mprud::Endpoint endpoint({.flags = MPRUD_ENGINE_THREAD, .device = "udp"});
  first = std::move(endpoint);
  const mprud::Queue queue(first);
  const mprud::Queue narrow(first, 4);
  const mprud::Region region(first, bytes, {.flags = MPRUD_REMOTE_READ});
  const mprud::Region sealed = mprud::Region::ReadOnly(first, constant);
  const std::string address = first.address();
  const mprud::Connection peer = queue.Connect(address, {.context = 1});
  const mprud::Remote remote{.key = region.key(), .address = 8};
  const std::array<mprud_buffer, 1> parts{sealed.Part(constant)};
  queue.Listen();
  for (const mprud::Operation& operation :
       {mprud::Send(peer, constant), mprud::Gather(peer, parts), mprud::Receive(peer, bytes),
        mprud::Write(peer, constant, remote), mprud::Read(peer, bytes, remote),
        mprud::FetchAdd(peer, remote, 1), mprud::CompareSwap(peer, remote, 1, 2)}) {
    queue.Post(operation.In(region).WithContext(1).WithImmediate(2).Quiet());
  }
  std::array<mprud_event, 4> events;
  const std::span<mprud_event> taken = queue.Poll(events, 1ms);
  const std::span<const std::byte> data = mprud::PrivateData(taken.front());
  const bool all = queue.Accept(peer) && queue.Accept(peer, {.priority = 1}) &&
                   queue.TryPost(mprud::Send(peer, {})) && queue.Cancel(peer, 1) &&
                   first.Reject(peer) && first.Reject(peer, data) && first.Disconnect(peer) &&
                   first.Abort(peer) && queue.Poll(events).empty() &&
                   queue.Poll(events, mprud::Queue::kForever).empty();
  mprud_region_destroy(region.get());
  mprud_queue_destroy(queue.get());
  mprud_endpoint_close(first.get());
  return all + queue.Descriptor() + first.Counter("bytes_sent") + first.Counter("bytes_sent", peer);
} catch (const mprud::Error& error) {
  const std::runtime_error& base = error;
  return error.status() == MPRUD_ERR_FULL ? 0 : *base.what();
}
