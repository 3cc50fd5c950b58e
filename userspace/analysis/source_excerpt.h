#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"

// Profile::sources holds excerpts, not whole files: they keep a report small, and keep out code that never ran.
// An excerpt has the file's line numbers. A line that was left out is empty, and a blank line is one space.
namespace pybpfprof {

struct SampledFile {
  std::string path;
  std::map<int32_t, int32_t> lines;  // Each sampled line, and the first line of its function; 0 outside one.
};

// The Python files that have samples: own code first, then by the time spent in them.
std::vector<SampledFile> sampled_files(const Profile& profile, std::span<const Sample> samples);

// The sampled lines of `text`, with their functions' heads and some lines around them. Valid UTF-8.
std::string excerpt(std::string_view text, const SampledFile& file);

// The lines of both, or `first` alone if they come from different versions of the file.
std::string merge_excerpts(std::string_view first, std::string_view second);

// Drops the sources of files that have no samples any more.
void drop_unsampled_sources(Profile& profile);

}  // namespace pybpfprof
