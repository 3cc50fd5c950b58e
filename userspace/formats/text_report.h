#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "formats/view_options.h"
#include "profile/profile.h"

// Plain text for people. All of it is safe to print on a terminal.
namespace pybpfprof {

// A heading and the functions with the most self time, each with its total time; then the callers with the most
// total time among the rest. For the summary that closes a recording. Empty if there are no samples.
std::string top_functions_text(const Profile& profile, size_t rows = 10, Measure measure = Measure::threads);

// "pid 12, cpu mode at 997 Hz for 10.0 s, 3 processes". Empty where a file tells nothing.
std::string describe_recording(const Profile& profile);

size_t sampled_processes(const Profile& profile);

// A line for each kind of loss, each skipped process and each note.
std::vector<std::string> describe_gaps(const RecordingInfo& info);

// What `report` prints: the two descriptions above, and the functions or the call tree.
void write_table(std::ostream& out, const Profile& profile, const ViewOptions& view);
void write_tree(std::ostream& out, const Profile& profile, const ViewOptions& view);

}  // namespace pybpfprof
