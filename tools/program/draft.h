// The hidden files that a copy writes before they take their names.

#ifndef MPRUD_TOOLS_PROGRAM_DRAFT_H_
#define MPRUD_TOOLS_PROGRAM_DRAFT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "backends/os/descriptor.h"

namespace mprud::tool {

// Whether a file is worth a lasting draft, from which a later copy can go on.
constexpr bool IsResumable(uint64_t file_bytes) { return file_bytes > uint64_t{1} << 20; }

// A passing draft has a random name. A lasting one's follows from that of its file.
std::string PassingDraftName();
std::string LastingDraftName(std::string_view file_name);
bool IsPassingDraftName(std::string_view name);
bool IsLastingDraftName(std::string_view name);

// Opens and locks what an earlier copy has left. Anything that another user could have written, or
// that has a second name, is removed. Not valid if there is none, or another copy is using it.
os::Descriptor FindLastingDraft(int folder, const std::string& name);

// An empty one, private and locked. Not valid if the name is taken.
os::Descriptor MakeLastingDraft(int folder, const std::string& name);

void RemoveLastingDraft(int folder, const std::string& name);

// Pages of a file that are all zeros, or none of them.
struct PageRun {
  size_t bytes;
  bool is_hole;
};

// The first among `bytes`, which are not empty and belong at `position`.
PageRun FirstPageRun(std::span<const std::byte> bytes, uint64_t position);

// For a file that has just grown from one length to the other. It sets the disk to work now and
// then, so that the sync at the end has little left to do.
void WriteBehind(int file, uint64_t before, uint64_t after);

// A network file system tells of a failed write when any descriptor of the file is closed. Returns
// that errno, or zero.
int CauseOfLateFailure(int file);

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DRAFT_H_
