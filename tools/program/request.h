// The details of a client's request, as JSON. What decodes is within a server's limits.

#ifndef MPRUD_TOOLS_PROGRAM_REQUEST_H_
#define MPRUD_TOOLS_PROGRAM_REQUEST_H_

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "tools/program/note.h"
#include "tools/program/options.h"

namespace mprud::tool {

struct PerfRequest {
  NoteKey key{};
  PerfPlan plan;  // The command, and not the details, says whether it is for latency.
};

struct CopyRequest {
  enum class Source : uint8_t { kFile, kFolder };

  NoteKey key{};
  std::optional<uint64_t> size;  // As a file claims it. A stream or folder has none.
  uint32_t mode = 0666;
  bool has_holes = false;
  Source source = Source::kFile;
  std::string name;  // A file's own, of any bytes, for an output that is a folder.
};

NoteKey DrawNoteKey();

std::string Encode(const PerfRequest& request);
std::string Encode(const CopyRequest& request);

Status Decode(const std::string& details, PerfRequest& request);
Status Decode(const std::string& details, CopyRequest& request);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_REQUEST_H_
