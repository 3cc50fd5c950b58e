#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace pybpfprof {

// A value travels between our own processes as its bytes, as its elements, or as the fields that
// `transfer_fields(message, value)` lists. That one list serves both directions.
template <typename T>
concept SequenceOfValues = requires(T sequence) { sequence.resize(0); };

class MessageWriter {
 public:
  template <typename... T>
  void operator()(T&... values) {
    (write(values), ...);
  }
  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  void write(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (SequenceOfValues<T>) {
      uint32_t count = value.size();
      write(count);
      for (auto& element : value) write(element);
    } else {
      transfer_fields(*this, value);
    }
  }

  std::string bytes_;
};

// Trusts nothing: the writer has been reading hostile files.
class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  template <typename... T>
  void operator()(T&... values) {
    (read(values), ...);
  }
  bool is_intact() const { return is_intact_; }

 private:
  template <typename T>
  void read(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      uint8_t byte = 0;
      read(byte);
      value = byte != 0;
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      if (!holds(sizeof value)) return;
      memcpy(&value, rest_.data(), sizeof value);
      rest_.remove_prefix(sizeof value);
    } else if constexpr (SequenceOfValues<T>) {
      uint32_t count = 0;
      read(count);
      if (!holds(count)) return;
      value.resize(count);
      for (auto& element : value) read(element);
    } else {
      transfer_fields(*this, value);
    }
  }

  bool holds(size_t size) { return is_intact_ = is_intact_ && size <= rest_.size(); }

  std::string_view rest_;
  bool is_intact_ = true;
};

}  // namespace pybpfprof
