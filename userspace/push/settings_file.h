#pragma once

#include <string>

namespace pybpfprof {

// The text of a file of up to 1 MiB that a person wrote, without its byte order mark. Throws Error.
std::string read_settings_file(const std::string& path);

}  // namespace pybpfprof
