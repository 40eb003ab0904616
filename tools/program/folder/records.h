// What the ends of a folder's copy say to each other, and its limits.
//
// The sender's messages are rows of whole records. It lists the tree, depth first, in batches. The
// receiver answers each batch with what it holds of those files. Then their contents follow, in the
// order of the listing, while later batches are already being listed:
//
//   listing   kTop, then kEnter, kLeave, kFile, kLink and kFifo; kAsk ends a batch and its message
//   a file    kSame; or kBegin, any kData and kHole, and kDone; kSkip gives it up at any point
//   the last  kEnd, once the top has been left, which is answered too
//
// There are no paths. A name is one entry of the folder that was entered last.

#ifndef MPRUD_TOOLS_PROGRAM_FOLDER_RECORDS_H_
#define MPRUD_TOOLS_PROGRAM_FOLDER_RECORDS_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "tools/program/marks.h"

namespace mprud::tool::folder {

inline constexpr size_t kMostNameBytes = 255;
inline constexpr size_t kMostTextBytes = 4095;  // A link's target.
inline constexpr size_t kMostProblemBytes = 1024;
inline constexpr size_t kMostRecordBytes = 4608;  // Without the bytes that follow a kData.
inline constexpr size_t kMostDepth = 2048;
inline constexpr size_t kMostAnswerBytes = size_t{192} << 10;
inline constexpr size_t kMostProblemsShown = 100;

// A batch ends at either limit. Heavy entries keep a descriptor open while they wait: the folders
// that have been left, and the files that may have a lasting draft.
inline constexpr size_t kBatchEntries = 1024;
inline constexpr size_t kBatchHeavyEntries = 64;
inline constexpr size_t kMostBatches = 4;  // That are listed, and whose files are not all sent.

struct Attributes {
  // A file's set-user-ID and set-group-ID bits stay behind.
  static constexpr uint32_t kFileBits = 01777;
  static constexpr uint32_t kFolderBits = 03777;

  static Attributes Of(const struct stat& found);

  uint32_t mode = 0;
  uint32_t user = 0;
  uint32_t group = 0;
  int64_t seconds = 0;  // The modification time.
  uint32_t nanoseconds = 0;
};

struct Record {
  enum class Kind : uint8_t {
    kTop,      // attributes
    kEnter,    // name, attributes
    kLeave,    //
    kFile,     // name, attributes, size
    kLink,     // name, attributes, text
    kFifo,     // name, attributes
    kProblem,  // text
    kAsk,      //
    kSame,     // attributes
    kBegin,    // attributes, has_holes, and the size of what is kept of the draft
    kData,     // size
    kHole,     // size
    kDone,     // digest
    kSkip,     //
    kEnd,      //
  };

  bool is_heavy() const;

  Kind kind = Kind::kEnd;
  std::string name;
  Attributes attributes;
  std::string text;
  uint64_t size = 0;
  bool has_holes = false;
  Digest digest{};
  std::span<const std::byte> data;  // Of a kData that has been read.
};

// A complete file of the listed size, or a draft.
struct Holding {
  uint32_t file = 0;  // Counted within the batch.
  bool is_complete = false;
  Marks marks;
};

// The first comes unasked.
struct Answer {
  Digest output{};  // The output folder's IdentityOf().
  std::vector<Holding> holdings;
  std::vector<std::string> problems;  // The receiver's own, since its last answer.
  uint64_t problems_not_shown = 0;
};

// Whether it can only be one entry of a folder, and is no draft.
bool IsPlainName(std::string_view name);

// The same for two folders only if they are one, on one host.
Digest IdentityOf(const struct stat& found);

// For a peer that has broken these rules.
Error Breach(std::string_view what);

// Fills a message. The caller sees to it that there is room.
class RecordWriter {
 public:
  explicit RecordWriter(std::span<std::byte> message) : message_(message) {}

  void Put(const Record& record);

  // Where the bytes of a kData go. It leaves room for two more records.
  std::span<std::byte> DataRoom() const;
  void PutData(size_t bytes);

  size_t size() const { return size_; }
  size_t room() const { return message_.size() - size_; }

 private:
  std::span<std::byte> message_;
  size_t size_ = 0;
};

// Takes the first record off a message. What these two return is within the limits.
Result<Record> TakeRecord(std::span<const std::byte>& message);
Result<Answer> DecodeAnswer(std::string_view bytes);

std::string EncodeAnswer(const Answer& answer);

}  // namespace mprud::tool::folder

#endif  // MPRUD_TOOLS_PROGRAM_FOLDER_RECORDS_H_
