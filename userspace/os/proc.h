#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapping.h"

namespace pybpfprof {

// A file of /proc or /sys. Empty if it cannot be read; errno then says why. Reading stops beyond `most`.
std::optional<std::string> read_system_file(const std::string& path, size_t most = SIZE_MAX);
std::optional<std::string> read_proc_file(int pid, std::string_view name, size_t most = SIZE_MAX);

// The number on the line of `text` that starts with "`name`:".
std::optional<long> field_of(std::string_view text, std::string_view name);

// In the order of their addresses. Empty as read_system_file().
std::optional<std::vector<Mapping>> executable_mappings(int pid);

// Throws Error unless /proc shows this process's own PID namespace.
void check_proc_mount();

}  // namespace pybpfprof
