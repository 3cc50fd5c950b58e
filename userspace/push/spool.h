#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace pybpfprof {

// A spool is a folder that the agent fills and empties. These throw Error.

struct SpoolFile {
  std::string name;
  uint64_t bytes = 0;
};

// Creates it if it is missing, closed to other users. Under sudo it belongs to the invoking user.
void create_spool(const std::filesystem::path& folder);

// Creates it, checks that it can be written, clears away what a crash left half written, and lists its plain files.
std::vector<SpoolFile> open_spool(const std::filesystem::path& folder);

// Whole or not at all. Brings back a folder that somebody removed.
void write_to_spool(const std::filesystem::path& file, std::string_view content);

}  // namespace pybpfprof
