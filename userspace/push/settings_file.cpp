#include "push/settings_file.h"

#include <fmt/core.h>

#include <array>
#include <fstream>

#include "base/error.h"

namespace pybpfprof {

std::string read_settings_file(const std::string& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> block; file && text.size() <= kMaxBytes;) {
    text.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (text.size() > kMaxBytes) throw Error(path + " is larger than 1 MiB", "Check that it is the right file.");
  if (!file.eof()) throw os_error("cannot read " + path, "Check the name, and that this user may read it.");
  if (text.find('\0') != std::string::npos) throw Error(path + " is not UTF-8 text", "Save it as UTF-8.");
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace pybpfprof
