// The two ends of a file's copy, each with a worker for its disk and its checksum.
//
//   receiver  kReady, once its receives are posted, with the marks of an earlier draft
//   sender    if there are marks, kResume with how much of that draft agrees with its file
//   sender    the blocks and a kHole for each long hole; once all are delivered, kEnd with their
//             checksum
//   receiver  compares and syncs; then kStored
//   sender    checks that its file has not changed; then kKeep
//   receiver  renames; then kResult
//
// So a sender that succeeds knows that the file is complete under its name.

#ifndef MPRUD_TOOLS_PROGRAM_COPY_ENDS_H_
#define MPRUD_TOOLS_PROGRAM_COPY_ENDS_H_

#include <cstdint>
#include <optional>

#include "core/base/result.h"
#include "tools/program/channel.h"
#include "tools/program/folder/tally.h"
#include "tools/program/input_file.h"
#include "tools/program/output_file.h"

namespace mprud::tool {

struct Copied {
  Status status;
  Figures figures;
  Digest digest{};
  uint64_t bytes_in_holes = 0;           // Those that did not cross, and are not among the figures.
  uint64_t bytes_resumed = 0;            // Nor did these, which the receiver had.
  std::optional<folder::Counts> counts;  // Of a folder, which has no digest.
};

// Each runs to the end, and finishes the channel.
Copied Transfer(Channel& channel, InputFile& input);
Copied Transfer(Channel& channel, OutputFile& output);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_COPY_ENDS_H_
