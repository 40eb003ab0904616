#include "tools/bench/sealed.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <memory>
#include <span>
#include <vector>

#include "backends/sealed/gcm.h"
#include "tools/cli/program.h"

namespace mprud::bench {
namespace {

constexpr uint64_t kSealedRounds = 25;
constexpr size_t kSealedChunkBytes = memory::kMtu - wire::kSealBytes;

// Seals so many bytes into one buffer, a chunk at a time, going round `from`.
Duration TimeBareCipher(uint64_t bytes, std::span<const std::byte> from) {
  const std::unique_ptr<sealed::Gcm> gcm = sealed::MakeGcm({});
  const wire::Block associated{};
  alignas(64) std::array<std::byte, kSealedChunkBytes> out{};
  std::span<const std::byte> rest;
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t done = 0; done < bytes; done += out.size(), rest = rest.subspan(out.size())) {
    if (rest.size() < out.size()) rest = from;
    gcm->Seal(done, wire::BytesOf(associated), rest.first(out.size()), out.data());
  }
  return std::chrono::steady_clock::now() - start;
}

}  // namespace

int CompareWithCipher(Workload workload, bool json) {
  const uint64_t round = workload.count;
  workload.count *= kSealedRounds + 1;
  workload.has_key = true;
  Transfer transfer(workload);
  Status status = transfer.Open();
  if (status.ok()) status = transfer.RunUntil(round);

  double sender = 0;
  double receiver = 0;
  double bare = 0;
  double bare_in_memory = 0;
  const std::vector<std::byte> memory(std::max(workload.size * workload.depth, kSealedChunkBytes));
  for (uint64_t done = 1; status.ok() && done <= kSealedRounds; ++done) {
    const Figures before = transfer.figures();
    status = transfer.RunUntil((done + 1) * round);
    const Figures after = transfer.figures();
    const uint64_t bytes = (after.messages - before.messages) * workload.size;
    // The last round sends less than it completes.
    if (bytes == 0 || done == kSealedRounds) continue;
    const auto gbps = [bytes](Duration time) {
      return 8 * static_cast<double>(bytes) / static_cast<double>(time.count());
    };
    sender = std::max(sender, gbps(after.sender - before.sender));
    receiver = std::max(receiver, gbps(after.receiver - before.receiver));
    bare = std::max(bare, gbps(TimeBareCipher(bytes, {memory.data(), kSealedChunkBytes})));
    bare_in_memory = std::max(bare_in_memory, gbps(TimeBareCipher(bytes, memory)));
  }
  if (!status.ok()) {
    std::cerr << "error: " << status.error().message << '\n';
    return cli::kExitFailure;
  }
  const Figures figures = transfer.figures();
  const double ratio = std::min(sender, receiver) / bare;
  if (json) {
    std::cout << fmt::format(
        R"({{"version": 1, "device": "in-memory", "command": "sealed", "size": {}, "depth": {}, )"
        R"("verified": {}, "metrics": {{"sender_gbps": {:.1f}, "receiver_gbps": {:.1f}, )"
        R"("cipher_gbps": {:.1f}, "cipher_in_memory_gbps": {:.1f}, "ratio": {:.3f}, )"
        R"("chunks_in_place": {}, "chunks_copied": {}}}}})"
        "\n",
        workload.size, workload.depth, workload.verify, sender, receiver, bare, bare_in_memory,
        ratio, figures.chunks_in_place, figures.chunks_copied);
  } else {
    std::cout << fmt::format(
        "sealed on the in-memory device: one core's rate with a key, and no measurement of a NIC\n"
        "  messages  {} bytes; depth {}; real bytes; the best of {} rounds\n"
        "  chunks    {} opened in place, {} copied\n"
        "  sender    {:.1f} Gb/s\n"
        "  receiver  {:.1f} Gb/s\n"
        "  cipher    {:.1f} Gb/s for AES-256-GCM alone, on one chunk in the cache\n"
        "            {:.1f} Gb/s when it reads as much memory as is posted\n"
        "  ratio     {:.2f} of the first, at the slower end\n",
        workload.size, workload.depth, kSealedRounds - 1, figures.chunks_in_place,
        figures.chunks_copied, sender, receiver, bare, bare_in_memory, ratio);
  }
  return cli::kExitSuccess;
}

}  // namespace mprud::bench
