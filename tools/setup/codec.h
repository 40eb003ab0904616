// Messages as bytes. A type's layout is stated once, by a Fields() function that both the writer
// and the reader call. Numbers are big-endian, and text and lists begin with a 32-bit count.

#ifndef MPRUD_TOOLS_SETUP_CODEC_H_
#define MPRUD_TOOLS_SETUP_CODEC_H_

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace mprud::setup {

template <typename T>
concept Number = std::integral<T> || std::is_enum_v<T>;

class Writer {
 public:
  template <typename... T>
  void operator()(const T&... values) {
    (Put(values), ...);
  }

  std::string Finish() { return std::move(bytes_); }

 private:
  template <Number T>
  void Put(const T& value) {
    for (size_t i = sizeof(T); i-- > 0;) {
      bytes_ += static_cast<char>(static_cast<uint64_t>(value) >> (8 * i));
    }
  }
  template <size_t kCount>
  void Put(const std::array<uint8_t, kCount>& bytes) {
    for (const uint8_t byte : bytes) Put(byte);
  }
  void Put(const std::string& text) {
    Put(static_cast<uint32_t>(text.size()));
    bytes_ += text;
  }
  template <typename T>
  void Put(const std::vector<T>& list) {
    Put(static_cast<uint32_t>(list.size()));
    for (const T& entry : list) Put(entry);
  }
  template <typename T>
  void Put(const T& value) {
    T copy = value;
    Fields(*this, copy);
  }

  std::string bytes_;
};

// Never reads past its bytes, and makes no more entries than they can hold.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  template <typename... T>
  void operator()(T&... values) {
    (Get(values), ...);
  }

  // True if the bytes were exactly enough.
  bool Finish() const { return ok_ && bytes_.empty(); }

 private:
  std::string_view Take(size_t count) {
    ok_ = ok_ && count <= bytes_.size();
    if (!ok_) return {};
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  uint64_t TakeNumber(size_t bytes) {
    uint64_t number = 0;
    for (const char byte : Take(bytes)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

  template <Number T>
  void Get(T& value) {
    value = static_cast<T>(TakeNumber(sizeof(T)));
  }
  template <size_t kCount>
  void Get(std::array<uint8_t, kCount>& bytes) {
    for (uint8_t& byte : bytes) Get(byte);
  }
  void Get(std::string& text) { text = Take(TakeNumber(sizeof(uint32_t))); }
  template <typename T>
  void Get(std::vector<T>& list) {
    const uint64_t count = TakeNumber(sizeof(uint32_t));
    for (uint64_t i = 0; i < count && ok_; ++i) Get(list.emplace_back());
  }
  template <typename T>
  void Get(T& value) {
    Fields(*this, value);
  }

  std::string_view bytes_;
  bool ok_ = true;
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_CODEC_H_
