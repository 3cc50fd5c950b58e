#include "os/proc.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sysmacros.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <sstream>

#include "base/error.h"
#include "base/unique_fd.h"

namespace pybpfprof {

std::optional<std::string> read_system_file(const std::string& path, size_t most) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 8192> block;
  while (const ssize_t size = read(file.get(), block.data(), block.size())) {
    if (size < 0) return std::nullopt;
    text.append(block.data(), size);
    if (text.size() >= most) break;
  }
  return text;
}

std::optional<std::string> read_proc_file(int pid, std::string_view name, size_t most) {
  return read_system_file(fmt::format("/proc/{}/{}", pid, name), most);
}

std::optional<long> field_of(std::string_view text, std::string_view name) {
  const std::string label = fmt::format("\n{}:", name);
  const std::string lines = fmt::format("\n{}", text);
  const size_t start = lines.find(label);
  if (start == std::string::npos) return std::nullopt;
  return std::strtol(lines.c_str() + start + label.size(), nullptr, 10);
}

std::optional<std::vector<Mapping>> executable_mappings(int pid) {
  const auto text = read_proc_file(pid, "maps");
  if (!text) return std::nullopt;
  std::vector<Mapping> mappings;
  std::istringstream lines(*text);
  for (std::string line; std::getline(lines, line);) {
    const size_t execute_flag = line.find(' ') + 3;
    if (execute_flag >= line.size() || line[execute_flag] != 'x') continue;
    Mapping mapping;
    unsigned major = 0;
    unsigned minor = 0;
    int path_start = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping.start,
                    &mapping.end, &mapping.file_offset, &major, &minor, &mapping.inode, &path_start) < 6) {
      continue;
    }
    mapping.device = makedev(major, minor);
    mapping.path = line.substr(path_start);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

void check_proc_mount() {
  // The line has an id for each namespace from the one that /proc shows down to ours.
  const std::string status = read_system_file("/proc/self/status").value_or("");
  if (status.find(fmt::format("\nNSpid:\t{}\n", getpid())) == std::string::npos) {
    throw Error("/proc is missing, or belongs to another PID namespace",
                "Mount it anew; with unshare, add --mount-proc.");
  }
}

}  // namespace pybpfprof
