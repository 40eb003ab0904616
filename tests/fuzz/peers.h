// The library as an adapter sees it, with peers that the input plays. It defines the functions of
// the C API that need a device, so nothing leaves the process, whatever address a peer gives.
//
// It keeps the API's promises, and demands that each buffer lie in its region.

#ifndef MPRUD_TESTS_FUZZ_PEERS_H_
#define MPRUD_TESTS_FUZZ_PEERS_H_

#include <functional>
#include <string>

#include "frontends/include/mprud/mprud.h"
#include "tests/fuzz/input.h"

namespace mprud::fuzz {

// What the peers say, before it is spoiled.
struct Speech {
  std::function<std::string()> request;
  std::function<std::string()> acceptance;
  std::function<std::string()> rejection;
  std::function<std::string()> message;
};

// Returns the endpoint that `open` opens, which gets that address.
mprud_endpoint& CatchEndpoint(const char* address, const std::function<void()>& open);

// A peer calls, answers, sends, serves an operation or leaves. The next poll tells of it.
void Play(mprud_endpoint& endpoint, Input& input, const Speech& speech);

// All connections end, and new ones are rejected until the next Play().
void Desert(mprud_endpoint& endpoint);

}  // namespace mprud::fuzz

#endif  // MPRUD_TESTS_FUZZ_PEERS_H_
