#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/output.h"

namespace CLI {
class App;
}

namespace pybpfprof {

struct OutputOptions {
  std::vector<std::string> paths;
  std::optional<Format> format;
  ViewOptions view;
};

// Adds -o, -f, --by, --granularity, --weight and --inverted. `options` must outlive `command`.
void add_output_options(CLI::App& command, OutputOptions& options);

// What is written when no -o is given.
enum class DefaultOutput {
  new_files,  // A .pb.gz and an .html in the current folder, or one file in the format of -f.
  table,      // On standard output, as a table or in the format of -f.
};

// Call it before the work starts: it throws Error for a name with no known format, or a file that cannot be written.
std::vector<Output> open_outputs(const OutputOptions& options, DefaultOutput fallback);

std::vector<const OutputFile*> files_of(const std::vector<Output>& outputs);

// Whether one of them needs Profile::timeline.
bool needs_timeline(const std::vector<Output>& outputs);

// Whether one of them keeps Profile::sources.
bool keeps_sources(const std::vector<Output>& outputs);

// Tries every output, so that one failure does not lose the recording. Then throws the first Error, if any.
void write_outputs(const Profile& profile, const std::vector<Output>& outputs, const ViewOptions& view);

}  // namespace pybpfprof
