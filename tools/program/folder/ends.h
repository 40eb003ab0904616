// The two ends of a folder's copy, each with a worker for its disk. They carry the messages and
// answers of records.h. After the last answer, the notes kEnd and kResult exchange their figures.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_ENDS_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_ENDS_H_

#include "tools/program/channel.h"
#include "tools/program/copy_ends.h"
#include "tools/program/folder/packer.h"
#include "tools/program/folder/unpacker.h"

namespace mprud::tool::folder {

// Each runs to the end, and finishes the channel.
Copied Transfer(Channel& channel, Packer& packer);
Copied Transfer(Channel& channel, Unpacker& unpacker);

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_ENDS_H_
