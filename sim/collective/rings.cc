#include "sim/collective/rings.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace mprud::sim {

std::vector<Ring> MakeRings(std::span<const std::optional<uint32_t>> servers) {
  std::map<std::optional<uint32_t>, std::vector<uint32_t>> by_server;
  for (uint32_t rank = 0; rank < servers.size(); ++rank) by_server[servers[rank]].push_back(rank);
  const size_t width = by_server.begin()->second.size();
  const auto fits = [width](const auto& server) {
    return server.first && server.second.size() == width;
  };
  if (by_server.size() == 1 || width == 1 || !std::ranges::all_of(by_server, fits)) {
    Ring plain(servers.size());
    std::iota(plain.begin(), plain.end(), 0);
    return {plain};
  }

  // The rail on which ring 0 enters each server. Neighbours differ, so that it also leaves by
  // another.
  std::vector<size_t> entries(by_server.size());
  for (size_t server = 0; server < entries.size(); ++server) entries[server] = server % 2;
  if (entries.size() % 2 == 1) entries.back() = 2 % width;

  std::vector<Ring> rings(width);
  for (size_t number = 0; number < width; ++number) {
    size_t server = 0;
    for (const auto& [name, ranks] : by_server) {
      const size_t entry = (entries[server] + number) % width;
      size_t exit = (entries[++server % entries.size()] + number) % width;
      if (exit == entry) {
        exit = (entry + 1) % width;  // With two rails and an odd number of servers.
      }
      for (size_t step = 0; step < width; ++step) {
        if (const size_t rail = (entry + step) % width; rail != exit) {
          rings[number].push_back(ranks[rail]);
        }
      }
      rings[number].push_back(ranks[exit]);
    }
  }
  return rings;
}

}  // namespace mprud::sim
