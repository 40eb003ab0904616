// A real file as the content of a flow, read a message at a time, and the copy that arrives.
//
// The copy grows under a temporary name and takes its own only when it is complete, so a run that
// fails leaves an existing file as it was.

#ifndef MPRUD_SIM_RUN_FILE_TRANSFER_H_
#define MPRUD_SIM_RUN_FILE_TRANSFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "sim/measure/content.h"

namespace mprud::sim {

class FileTransfer final : public Content {
 public:
  // Cuts `input` into messages of `sizes`, used in turn. With no `output` it is only checked.
  static Result<std::unique_ptr<FileTransfer>> Open(const std::string& input,
                                                    const std::optional<std::string>& output,
                                                    std::vector<uint64_t> sizes);
  ~FileTransfer() override;

  FileTransfer(const FileTransfer&) = delete;
  FileTransfer& operator=(const FileTransfer&) = delete;

  const std::vector<uint64_t>& sizes() const override { return sizes_; }
  uint64_t count() const override { return count_; }
  uint64_t SizeOf(uint64_t message) const override;
  void Fill(uint64_t message, uint64_t offset, std::span<std::byte> out) const override;
  void OnDelivered(uint64_t message, std::span<const std::byte> bytes) override;

  // Gives the copy its name. Fails, and says what became of the output, if a byte is missing.
  Status Finish();

  const std::string& temporary_path() const { return temporary_path_; }

 private:
  FileTransfer() = default;

  Status OpenInput(const std::string& path);
  Status OpenOutput(const std::string& path);
  Status Cut(std::vector<uint64_t> sizes);
  uint64_t OffsetOf(uint64_t message) const;
  void Flush();
  void Write(std::span<const std::byte> bytes);

  std::string input_path_;
  int input_ = -1;
  uint64_t length_ = 0;

  std::vector<uint64_t> sizes_;
  std::vector<uint64_t> starts_;  // Of each size within a round of them, then the round's length.
  uint64_t count_ = 0;

  std::string output_path_;
  std::string final_path_;      // With links resolved.
  std::string temporary_path_;  // Empty for a device or a pipe, which is written directly.
  int output_ = -1;
  uint64_t arrived_ = 0;  // Bytes, up to the first gap.
  std::vector<std::byte> unwritten_;

  mutable std::string error_;  // The first failure of a read or write.
};

// Whether two paths name one file, which need not exist yet.
bool SameFile(const std::string& one, const std::string& other);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_FILE_TRANSFER_H_
