// A YAML document as a plain tree in which every node knows its origin. Aliases and merge keys
// are expanded, no map has a key twice, and the tree's depth and size are bounded.

#ifndef MPRUD_SIM_SCENARIO_DOCUMENT_H_
#define MPRUD_SIM_SCENARIO_DOCUMENT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/diagnostics.h"

namespace mprud::sim {

inline constexpr size_t kMaxDocumentDepth = 16;

struct DocumentNode {
  // kBlank is a value left out, which may be a slip; kNull is `null` or `~`, which is meant.
  enum class Kind : uint8_t { kBlank, kNull, kScalar, kList, kMap };

  bool absent() const { return kind == Kind::kBlank || kind == Kind::kNull; }

  Kind kind = Kind::kBlank;
  Origin origin;            // In a map, that of its key.
  std::string written_key;  // In a map, its key,
  std::string key;          // and the same folded.
  std::string text;         // Of a scalar.
  std::vector<DocumentNode> children;
};

// `bytes` may be in any encoding that DecodeText takes. After a failure the result is blank.
DocumentNode ParseDocument(std::string_view bytes, uint32_t override_number,
                           Diagnostics& diagnostics);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SCENARIO_DOCUMENT_H_
